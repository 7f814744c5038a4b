"""The lattice that all blocks share, and which of its directions are the rows and columns."""

from dataclasses import dataclass, replace
from itertools import product
from typing import get_args

import numpy as np

from spotlane.arrays import Floats
from spotlane.microarray.settings import Orientation

# Four quarter turns clockwise, then the same four of a mirrored slide.
ORIENTATIONS: tuple[str, ...] = get_args(Orientation)
# Rows and columns meet within about 20 degrees of a right angle.
LARGEST_COSINE = 0.35
# Up to this ratio of its sides, a rectangle with a point in its middle is a checkerboard's.
NEARLY_SQUARE = 1.25
# What tilt and skew count against a frame, beside the log of its box: enough to settle a tie.
TILT_COST, SKEW_COST = 0.25, 0.5
# As a share of the pitch: how far a few lines' spots can misstate the step from one to the next.
STEP_BIAS = 0.06


@dataclass(frozen=True, eq=False)
class Lattice:
    """A frame whose unit is the cell: u counts columns and v counts rows.

    Attributes:
        steps: (2, 2) in pixels: to the next column, and to the next row.
        stagger: In cells, how far every other row is shifted along u, and every other column
            along v. One of the two is 0.5 or -0.5 in hexagonal packing.
    """

    steps: Floats
    stagger: tuple[float, float] = (0.0, 0.0)

    def to_cells(self, xy: Floats) -> Floats:
        return np.asarray(xy @ np.linalg.inv(self.steps))

    def to_pixels(self, uv: Floats) -> Floats:
        return uv @ self.steps

    def offsets(self, columns: range, rows: range) -> Floats:
        """(rows, columns, 2) the (u, v) of a block's cells from that of cell (0, 0)."""
        u, v = np.meshgrid(columns, rows)
        return np.stack([u + self.stagger[0] * (v % 2), v + self.stagger[1] * (u % 2)], axis=-1)

    def restaggered(self) -> "Lattice":
        """The same lattice, starting from a row of the other kind."""
        return replace(self, stagger=(0.0 - self.stagger[0], 0.0 - self.stagger[1]))

    def squared(self, axis: int) -> "Lattice | None":
        """The square lattice on the other axis's step, or None if this one is clearly not it."""
        x, y = kept = self.steps[1 - axis]
        steps = self.steps.copy()
        steps[axis] = np.sign(steps[axis] @ (-y, x)) * np.array([-y, x])
        near = np.hypot(*(steps - self.steps)[axis]) < STEP_BIAS * np.hypot(*kept)
        return Lattice(steps) if near and not any(self.stagger) else None

    def oriented(self, orientation: str) -> "Lattice":
        """The frame in which a slide that lies so in the image counts its rows and columns."""
        mirrored, turns = divmod(ORIENTATIONS.index(orientation), 4)
        steps = np.linalg.matrix_power([[0, 1], [-1, 0]], turns) @ self.steps
        along, down = self.stagger
        stagger = (down, along) if turns % 2 else (along, down)
        return Lattice(steps * [[-1 if mirrored else 1], [1]], stagger)


def choose_axes(basis: Floats, spots: Floats, radius: float) -> Lattice:
    """Tell rows from diagonals, given the two shortest vectors and the (n, 2) spots found.

    The spots fill a smaller box along their true axes than along any others. Where that does not
    decide, the axes nearest to the image's win.
    """
    frames = [Lattice(basis)]
    a, b = basis
    # Lattices with a point in the middle of each rectangle: hexagonal packing or a checkerboard.
    for first, second in [(a + b, a - b)] + [
        (row, 2 * other + side * row) for (row, other), side in product([(a, b), (b, a)], (1, -1))
    ]:
        frames += _centred_frames(_upright(np.array([first, second])), radius)
    frames = [replace(frame, steps=_upright(frame.steps)) for frame in frames]
    return min(frames, key=lambda frame: _awkwardness(frame, spots))


def _upright(steps: Floats) -> Floats:
    """Order and sign two vectors so that the first points most nearly right, the second down."""
    level = np.abs(steps[:, 0]) / np.hypot(*steps.T)
    steps = steps if level[0] >= level[1] else steps[::-1]
    return np.asarray(steps * np.where(np.diag(steps) < 0, -1, 1)[:, None])


def _centred_frames(rectangle: Floats, radius: float) -> list[Lattice]:
    """How to count a lattice of `rectangle`s with a point in the middle of each."""
    width, height = np.hypot(*rectangle.T)
    if 1 / NEARLY_SQUARE < width / height < NEARLY_SQUARE and min(width, height) > 4 * radius:
        return [Lattice(rectangle / 2)]
    if width < NEARLY_SQUARE * height:
        return [Lattice(rectangle / [[1], [2]], (0.5, 0.0))]
    return [Lattice(rectangle / [[2], [1]], (0.0, 0.5))]


def _awkwardness(frame: Lattice, spots: Floats) -> float:
    """The log of the box that the spots fill in a frame, plus a little for its tilt and skew."""
    along, down = frame.steps / np.hypot(*frame.steps.T)[:, None]
    skew = abs(along @ down)
    low, high = np.quantile(frame.to_cells(spots), [0.005, 0.995], axis=0)
    area = np.prod(high - low + 1) * abs(np.linalg.det(frame.steps))
    tilt = abs(along[1]) + abs(down[0])
    return float(np.log(area) + TILT_COST * tilt + SKEW_COST * skew + 10 * (skew > LARGEST_COSINE))
