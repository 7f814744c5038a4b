"""Cutting the image into one small square per position, with its channels in register."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from spotlane.io.images import Image
from spotlane.kernels import kernel, map_threads
from spotlane.microarray.grid import Grid
from spotlane.microarray.model import SpotModel

Outcome = TypeVar("Outcome")

# Small spots get a wider square than their size asks for, to hold enough background.
LEAST_REACH = 12
# Background begins this far from a centre: clear of a large spot and of its blurred edge.
CLEARANCE_RADII, CLEARANCE_PIXELS = 1.35, 2.0
# Where spots nearly touch, the background is this share of the area: the farthest from them.
LEAST_GLASS = 0.12
MOST_NEIGHBOURS = 48
# Per channel. A batch of cells then stays in the processor's cache.
BATCH_PIXELS = 2**18


@dataclass(frozen=True, eq=False)
class Cells:
    """The squares around n positions, each S pixels wide.

    Attributes:
        pixels: (n, channels, S, S), negated if the spots are dark, so that spots always rise.
        origin: (n, 2) the image's (x, y) of each square's first pixel.
        centre: (n, 2) the expected centre, within the square.
        radius: (n,) the expected radius.
        pinned: (n,) True where a person fixed the centre and the radius.
        own: (n, S, S) the pixels that are nearer to this position than to any other.
        glass: (n, S, S) the pixels that are clear of every position.
    """

    pixels: NDArray[np.float32]
    origin: NDArray[np.int64]
    centre: NDArray[np.float64]
    radius: NDArray[np.float64]
    pinned: NDArray[np.bool_]
    own: NDArray[np.bool_]
    glass: NDArray[np.bool_]

    def discs(self, scale: float = 1.0) -> NDArray[np.bool_]:
        """(n, S, S): the expected spots, with their radii multiplied by `scale`."""
        offsets = np.arange(self.own.shape[1]) - self.centre.T[:, :, None]
        across, down = np.square(offsets, dtype=np.float32)
        room = np.square(scale * self.radius, dtype=np.float32)[:, None] - down
        return np.asarray(across[:, None, :] < room[:, :, None])


class Cutter:
    """Cuts the cells of one grid out of one image.

    `pinned` is (n,): the radius that a person gave to each spot, or NaN.
    """

    def __init__(
        self, image: Image, grid: Grid, model: SpotModel, pinned: NDArray[np.float64]
    ) -> None:
        self.image, self.grid, self.model, self.pinned = image, grid, model, pinned
        self.reach = max(round(2 * model.radius + 1), LEAST_REACH)
        self.radius = np.where(np.isnan(pinned), model.radius, pinned)
        typical = CLEARANCE_RADII * model.radius + CLEARANCE_PIXELS
        typical = min(typical, _widest_clearance(grid))
        self.clearance = np.where(np.isnan(pinned), typical, pinned + CLEARANCE_PIXELS)
        self.tree = cKDTree(grid.xy, balanced_tree=False, compact_nodes=False)
        # Positions farther apart than this have no bearing on each other.
        corner = np.sqrt(2) * (self.reach + 0.5)
        self.influence = corner + max(2 * model.radius + CLEARANCE_PIXELS, grid.pitch / 2)
        crowd = np.pi * (corner + typical) ** 2 / abs(np.linalg.det(grid.steps))
        self.neighbours = int(np.clip(1.3 * crowd, 8, MOST_NEIGHBOURS))

    def map(
        self, function: Callable[[Cells, NDArray[np.intp]], Outcome], rows: NDArray[np.intp]
    ) -> list[Outcome]:
        """Call `function(cells, rows)` on batches of the grid's rows, in threads; once at least."""
        size = max(BATCH_PIXELS // (2 * self.reach + 1) ** 2, 1)
        batches = [rows[start : start + size] for start in range(0, len(rows), size)]
        return map_threads(lambda batch: function(self.cut(batch), batch), batches or [rows])

    def cut(self, rows: NDArray[np.intp]) -> Cells:
        """The cells of some of the grid's rows."""
        xy, side = self.grid.xy[rows], 2 * self.reach + 1
        origin = np.rint(xy).astype(np.int64) - self.reach
        pixels = np.empty((len(rows), len(self.image.pixels), side, side), np.float32)
        for channel, plane in enumerate(self.image.pixels):
            pixels[:, channel] = _shifted_squares(plane, origin, side, self.model.shift[channel])
        if self.grid.dark:
            np.negative(pixels, out=pixels)

        near = self.tree.query(xy, self.neighbours + 1, distance_upper_bound=self.influence)[1]
        near = np.where((near == rows[:, None]) | (near == self.tree.n), -1, near)
        own, glass = np.empty((2, len(rows), side, side), np.bool_)
        _mark_zones(self.tree.data, self.clearance, rows, near, origin, own, glass)
        self._leave_out_gaps(origin, own, glass)
        pinned = np.isfinite(self.pinned[rows])
        return Cells(pixels, origin, xy - origin, self.radius[rows], pinned, own, glass)

    def _leave_out_gaps(self, origin: NDArray[np.int64], *zones: NDArray[np.bool_]) -> None:
        """Take the pixels that are transparent or beyond the image out of the zones."""
        side = 2 * self.reach + 1
        x, y = origin.T[:, :, None] + np.arange(side)
        in_x, in_y = (x >= 0) & (x < self.image.shape[1]), (y >= 0) & (y < self.image.shape[0])
        cut = ~(in_x & in_y).all(1)
        for zone in zones:
            zone[cut] &= in_y[cut, :, None] & in_x[cut, None, :]
            if self.image.valid is not None:
                zone &= _squares(self.image.valid, origin, side)


def _widest_clearance(grid: Grid) -> float:
    """The distance from the nearest position that `LEAST_GLASS` of a regular block exceeds."""
    row, column = np.mgrid[-1:3, -1:3].reshape(2, -1)
    nodes = np.column_stack([column + grid.stagger * (row % 2), row]) @ grid.steps
    points = (np.indices((24, 24)).reshape(2, -1).T + 0.5) / 24 @ grid.steps
    distance = np.linalg.norm(points[:, None] - nodes, axis=2).min(1)
    return float(np.quantile(distance, 1 - LEAST_GLASS))


def _squares(plane: NDArray[Any], origin: NDArray[np.int64], side: int) -> NDArray[Any]:
    """(n, side, side) pieces of a plane, whose border repeats beyond it."""
    last = np.array(plane.shape[::-1]) - 1
    if (origin >= 0).all() and (origin + side - 1 <= last).all():
        return np.asarray(sliding_window_view(plane, (side, side))[origin[:, 1], origin[:, 0]])
    x, y = np.clip(origin.T[:, :, None] + np.arange(side), 0, last[:, None, None])
    return np.asarray(plane[y[:, :, None], x[:, None, :]])


def _shifted_squares(
    plane: NDArray[Any], origin: NDArray[np.int64], side: int, shift: NDArray[np.float64]
) -> NDArray[Any]:
    """Like `_squares`, from `shift` pixels further on. Cubic weights keep the edges sharp."""
    whole = np.floor(shift).astype(np.int64)
    if (whole == shift).all():
        return _squares(plane, origin + whole, side)
    wide = _squares(plane, origin + whole - 1, side + 3).astype(np.float32)
    catmull_rom = np.array([[0, 2, 0, 0], [-1, 0, 1, 0], [2, -5, 4, -1], [-1, 3, -3, 1]]) / 2
    across, down = (shift - whole)[:, None] ** np.arange(4) @ catmull_rom
    moved = cv2.sepFilter2D(wide.reshape(-1, side + 3), -1, across, down, anchor=(0, 0))
    return moved.reshape(wide.shape)[:, :side, :side]


@kernel
def _mark_zones(
    xy: NDArray[np.float64],
    clearance: NDArray[np.float64],
    rows: NDArray[np.intp],
    near: NDArray[np.intp],
    origin: NDArray[np.int64],
    own: NDArray[np.bool_],
    glass: NDArray[np.bool_],
) -> None:
    """Fill `own` and `glass` line by line: a cell is convex, and so is what a spot keeps clear."""
    side = own.shape[1]
    for n in range(len(rows)):
        x0, y0 = xy[rows[n], 0] - origin[n, 0], xy[rows[n], 1] - origin[n, 1]
        for y in range(side):
            first, last = 0.0, side - 1.0
            glass[n, y] = True
            _clear_chord(glass[n, y], x0, clearance[rows[n]] ** 2 - (y - y0) ** 2)
            for other in near[n]:
                if other < 0:
                    continue
                x1, y1 = xy[other, 0] - origin[n, 0], xy[other, 1] - origin[n, 1]
                _clear_chord(glass[n, y], x1, clearance[other] ** 2 - (y - y1) ** 2)
                # The line meets the bisector of the two centres where x (x1 - x0) = bound.
                bound = (x1**2 - x0**2 + (y - y1) ** 2 - (y - y0) ** 2) / 2
                if x1 > x0:
                    last = min(last, bound / (x1 - x0))
                elif x1 < x0:
                    first = max(first, bound / (x1 - x0))
                elif bound < 0:
                    last = -1.0
            for x in range(side):
                own[n, y, x] = (x >= first) & (x <= last)


@kernel
def _clear_chord(line: NDArray[np.bool_], middle: float, half_squared: float) -> None:
    if half_squared > 0:
        half = np.sqrt(half_squared)
        start, stop = int(np.ceil(middle - half)), int(np.floor(middle + half)) + 1
        for x in range(max(start, 0), min(stop, len(line))):
            line[x] = False
