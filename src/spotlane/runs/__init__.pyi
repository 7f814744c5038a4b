from .execution import open_run as open_run
from .execution import run as run
from .job import Job as Job
from .state import Run as Run
