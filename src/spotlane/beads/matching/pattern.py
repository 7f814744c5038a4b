"""A set of bead centres with the index that matching needs, which is built once and kept.

Inside this package a point is the complex number x + iy. A turn with a change of scale is then a
product, and a mirror image is the conjugate.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial import KDTree

from spotlane.arrays import Floats, Indices
from spotlane.errors import InputError
from spotlane.limits import MAX_BEADS, check_limit

Points = NDArray[np.complex128]

# Fewer beads than this fit somewhere in any pattern.
FEWEST_BEADS = 6
# The error of a bead's position that a search first expects, as a share of the spacing.
USUAL_NOISE = 0.02
# In spacings, the furthest that a partner is looked for: beyond it, any bead would do.
WIDEST_GATE = 0.35
# Far beyond any picture, in any unit, and far below where a squared distance overflows.
_LARGEST_COORDINATE = 1e15
# The neighbour whose distance gives the spacing: past a touching partner or two, yet still local.
_SPACING_NEIGHBOUR = 5
_SPACING_SAMPLE = 128


def as_points(xy: ArrayLike, name: str = "the positions") -> Points:
    """(n, 2) coordinates as n complex numbers."""
    advice = f"Give {name} as an array of x and y, shaped (n, 2)"
    try:
        array = np.array(xy, float, order="C")
    except (TypeError, ValueError):
        raise InputError(f"{advice}; these are not all numbers.") from None
    if array.size and (array.ndim != 2 or array.shape[1] != 2):
        raise InputError(f"{advice}; this has the shape {array.shape}.")
    return array.reshape(-1).view(complex)


def as_xy(points: Points) -> Floats:
    """Complex points as (n, 2) coordinates."""
    return np.ascontiguousarray(points).view(float).reshape(-1, 2)


def evenly(count: int, most: int) -> Indices:
    """At most `most` indices, spread evenly over `range(count)`."""
    taken = min(count, most)
    return np.arange(taken) * count // max(taken, 1)


@dataclass(frozen=True)
class Guess:
    """A few neighbouring beads that may be the same in both patterns.

    `pairs` is (k, 2): reference index, query index.
    """

    pairs: Indices
    mirrored: bool

    def reversed(self) -> "Guess":
        """The same guess with the two patterns in each other's role."""
        return Guess(self.pairs[:, ::-1], self.mirrored)


class Pattern:
    """(n, 2) bead centres, ready to be matched any number of times."""

    def __init__(self, xy: ArrayLike, name: str = "the beads") -> None:
        self.points = as_points(xy, name)
        check_limit(len(self), MAX_BEADS, "beads in one pattern", "Match one well at a time.")
        if not (abs(as_xy(self.points)) < _LARGEST_COORDINATE).all():
            raise InputError(f"Some positions of {name} are NaN or far too large. Remove them.")
        self._neighbours = np.empty((len(self), 0), np.intp)

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(as_xy(self.points), balanced_tree=False, compact_nodes=False)

    def nearest(self, points: Points, count: int = 1) -> tuple[Floats, Indices]:
        """The distances and indices, each (m, count), of the beads nearest to some points."""
        distance, index = self._tree.query(as_xy(points), count)
        return distance.reshape(-1, count), index.reshape(-1, count)

    def count_near(self, points: Points, reach: float) -> int:
        """How many of the points have a bead within reach."""
        return int(
            np.isfinite(self._tree.query(as_xy(points), distance_upper_bound=reach)[0]).sum()
        )

    def neighbours(self, count: int) -> Indices:
        """(n, count): each bead's nearest other beads, or all of them if there are fewer."""
        count = min(count, len(self) - 1)
        if self._neighbours.shape[1] < count:
            self._neighbours = self.nearest(self.points, count + 1)[1][:, 1:]
        return np.ascontiguousarray(self._neighbours[:, :count])

    @cached_property
    def _outward(self) -> Indices:
        return np.argsort(abs(self.points - self.points.mean()), kind="stable")

    def sample(self, count: int) -> Indices:
        """Beads from the middle to the rim, chosen whatever the pattern's order, turn or scale."""
        return self._outward[evenly(len(self), count)]

    @cached_property
    def spacing(self) -> float:
        """The side of the square that a typical bead has to itself."""
        rank = min(_SPACING_NEIGHBOUR, len(self) - 1)
        distance = self.nearest(self.points[self.sample(_SPACING_SAMPLE)], rank + 1)[0][:, -1]
        # Among random points, the median circle out to the k-th neighbour holds k - 1/3 shares.
        return float(np.median(distance) * np.sqrt(np.pi / (rank - 1 / 3)))

    @property
    def matchable(self) -> bool:
        """Whether there are enough beads, in enough different places."""
        return len(self) >= FEWEST_BEADS and self.spacing > 0
