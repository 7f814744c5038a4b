from .study import Study as Study
from .study import refresh as refresh
from .study import run as run
from .study import sample_folders as sample_folders
