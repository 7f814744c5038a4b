"""The interface that every segmentation method has."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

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

    outline: NDArray[np.bool_]
    dirt: NDArray[np.bool_] | None = None
    mottle: NDArray[np.float64] | float = 1.0
    ground: NDArray[np.bool_] | None = None


Segmenter = Callable[[Cells, Background, Presence, SpotModel], Segments]
