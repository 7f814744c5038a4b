"""From positions to sizes: ladders, their alignment to bands, and local Southern sizing."""
