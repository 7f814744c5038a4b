def regrid_blocks(image, grid, method):
    return grid
