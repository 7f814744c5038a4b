from .slide import Slide as Slide
from .slide import spotted_slide as spotted_slide
from .microscope import Microscope as Microscope
from .well import BeadField as BeadField
from .well import BeadWell as BeadWell
from .well import bead_field as bead_field
from .well import bead_well as bead_well
from .well import scatter_beads as scatter_beads
