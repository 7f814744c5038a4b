"""Reading layouts: GAL and GPR files, tables of positions, and plate-style grids of names."""
