from .finder import find_grid as find_grid
from .lattice import Lattice as Lattice
from .omt import orientation_matching as orientation_matching
