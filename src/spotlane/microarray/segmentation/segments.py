"""The interface that every segmentation method has."""

from collections.abc import Callable
from dataclasses import dataclass

from spotlane.arrays import Floats, Mask
from spotlane.microarray.background import Background
from spotlane.microarray.cells import Cells
from spotlane.microarray.model import SpotModel
from spotlane.microarray.segmentation.presence import Presence


@dataclass(frozen=True, eq=False)
class Segments:
    """The spots of n cells.

    Attributes:
        outline: (n, S, S) the pixels within each spot's outline.
        dirt: (n, S, S) those that must not be measured, if the method looks for any.
        mottle: (n,) how unevenly the colour is spread over the rest; 1 is photon noise.
        ground: (n, S, S) background pixels to average, if the method chooses its own.
    """

    outline: Mask
    dirt: Mask | None = None
    mottle: Floats | float = 1.0
    ground: Mask | None = None


Segmenter = Callable[[Cells, Background, Presence, SpotModel], Segments]
