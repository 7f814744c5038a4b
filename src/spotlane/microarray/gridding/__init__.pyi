from . import lipori as lipori
from . import shao as shao
from .deformation import map_deformation as map_deformation
from .finder import find_grid as find_grid
from .omt import orientation_matching as orientation_matching
