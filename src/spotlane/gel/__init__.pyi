from .lanes import Gel as Gel
from .lanes import Lane as Lane
from .settings import GelSettings as GelSettings
