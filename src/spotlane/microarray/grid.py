"""Where the positions of an array lie in its image."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats, Mask

# A block's confidence estimates the chance that it is seated on the right rows and columns.
DOUBTFUL_BELOW = 0.9


@dataclass(frozen=True, eq=False)
class Grid:
    """Every position of an array, whether or not a spot shows there.

    Attributes:
        address: (n, 3) block, row and column, counted from 1 and sorted in that order.
        xy: (n, 2) centres in pixels. Empty positions follow their neighbours.
        steps: (2, 2) lattice vectors in pixels: `steps[0]` leads to the next column and
            `steps[1]` to the next row. In hexagonal packing, `steps[1]` leaves out the stagger.
        radius: The typical radius of a spot, in pixels.
        dark: Whether the spots are darker than their background.
        confidence: (blocks,) from 0 to 1, in the order of `blocks`.
        stagger: How far even rows lie to the right of odd ones, in columns: 0, 0.5 or -0.5.
        warnings: What a reader should know before trusting the grid.
    """

    address: NDArray[np.int64]
    xy: Floats
    steps: Floats
    radius: float
    dark: bool
    confidence: Floats
    stagger: float = 0.0
    warnings: tuple[str, ...] = ()

    @property
    def pitch(self) -> float:
        """The distance between nearest neighbours, in pixels."""
        along, down = self.steps
        diagonals = (down + side * self.stagger * along for side in (-1, 1))
        return float(min(np.hypot(*step) for step in (along, *diagonals)))

    @property
    def blocks(self) -> NDArray[np.int64]:
        """The block numbers, ascending."""
        return np.unique(self.address[:, 0])

    @property
    def doubtful(self) -> Mask:
        """(n,) True at the positions of blocks that may be wrongly seated."""
        block = np.searchsorted(self.blocks, self.address[:, 0])
        return self.confidence[block] < DOUBTFUL_BELOW
