from .grid import Grid as Grid
from .layout import BlockLayout as BlockLayout
from .layout import Layout as Layout
from .settings import MicroarraySettings as MicroarraySettings
