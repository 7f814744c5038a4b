"""Cutting the image into one small square per position, with its channels in register."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from spotlane.arrays import Floats, Indices, Mask
from spotlane.io.images import Image
from spotlane.kernels import kernel, map_threads
from spotlane.microarray.grid import Grid
from spotlane.microarray.model import SpotModel

Outcome = TypeVar("Outcome")

# Small spots get a wider square than their size asks for, to hold enough background.
LEAST_REACH = 15
# Background begins this far from a centre: clear of a large spot and of its blurred edge.
CLEARANCE_RADII, CLEARANCE_PIXELS = 1.35, 2.0
# Where spots nearly touch, the background is this share of the area: the farthest from them.
LEAST_GLASS = 0.18
GLARE_RING = np.pad(np.zeros((3, 3), np.float32), 1, constant_values=1 / 16)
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
    centre: Floats
    radius: Floats
    pinned: Mask
    own: Mask
    glass: Mask

    def discs(self, scale: float = 1.0) -> Mask:
        """(n, S, S): the expected spots, with their radii multiplied by `scale`."""
        offsets = np.arange(self.own.shape[1]) - self.centre.T[:, :, None]
        across, down = np.square(offsets, dtype=np.float32)
        room = np.square(scale * self.radius, dtype=np.float32)[:, None] - down
        return np.asarray(across[:, None, :] < room[:, :, None])


class Cutter:
    """Cuts the cells of one grid out of one image.

    `pinned` is (n,): the radius that a person gave to each spot, or NaN.
    """

    def __init__(self, image: Image, grid: Grid, model: SpotModel, pinned: Floats) -> None:
        self.image, self.grid, self.model, self.pinned = image, grid, model, pinned
        self.reach = max(round(2 * model.radius + 1), LEAST_REACH)
        self.radius = np.where(np.isnan(pinned), model.radius, pinned)
        typical = CLEARANCE_RADII * model.radius + CLEARANCE_PIXELS
        room = _widest_clearance(grid)
        self.crowded, typical = room < typical, min(room, typical)
        self.clearance = np.where(np.isnan(pinned), typical, pinned + CLEARANCE_PIXELS)
        self.tree = cKDTree(grid.xy, balanced_tree=False, compact_nodes=False)
        # Positions farther apart than this have no bearing on each other.
        corner = np.sqrt(2) * (self.reach + 0.5)
        self.influence = corner + max(2 * model.radius + CLEARANCE_PIXELS, grid.pitch / 2)
        crowd = np.pi * (corner + typical) ** 2 / abs(np.linalg.det(grid.steps))
        self.neighbours = int(np.clip(1.3 * crowd, 8, MOST_NEIGHBOURS))

    def map(self, function: Callable[[Cells, Indices], Outcome], rows: Indices) -> list[Outcome]:
        """Call `function(cells, rows)` on batches of the grid's rows, in threads; once at least."""
        size = max(BATCH_PIXELS // (2 * self.reach + 1) ** 2, 1)
        batches = [rows[start : start + size] for start in range(0, len(rows), size)]
        return map_threads(lambda batch: function(self.cut(batch), batch), batches or [rows])

    def cut(self, rows: Indices) -> Cells:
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
        own = np.zeros((len(rows), side, side), np.bool_)
        glass = ~own
        _mark_zones(self.tree.data, self.clearance, rows, near, origin, own, glass)
        self._leave_out_gaps(origin, own, glass)
        if self.crowded and len(rows):
            # Noise that is tied over many pixels does not average out along the ring.
            ties = np.minimum(self.model.correlation, np.count_nonzero(GLARE_RING))
            glass &= _away_from_glare(pixels.sum(1), glass, float(self.model.noise @ np.sqrt(ties)))
        pinned = np.isfinite(self.pinned[rows])
        return Cells(pixels, origin, xy - origin, self.radius[rows], pinned, own, glass)

    def _leave_out_gaps(self, origin: NDArray[np.int64], *zones: Mask) -> None:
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


def _away_from_glare(light: NDArray[np.float32], glass: Mask, noise: float) -> Mask:
    """Which glass is not beside a bright spot; at least the better half of each cell's.

    Between close spots, glass catches the fringes of the bright ones. A pixel is judged by a ring
    around it and not by itself, which would pick the dips of the noise.
    """
    glare = cv2.filter2D(light.reshape(-1, light.shape[2]), -1, GLARE_RING).reshape(light.shape)
    # The squares were filtered as one tall strip, so their first and last lines saw each other.
    glare[:, :2] = glare[:, -2:] = np.inf
    ranked = np.sort(np.where(glass, glare, np.inf).reshape(len(glass), -1), axis=1)
    count = (ranked < np.inf).sum(1)
    dim, middle = (ranked[np.arange(len(glass)), count // part] for part in (8, 2))
    return np.asarray(glare <= np.maximum(middle, dim + noise)[:, None, None])


def _squares(plane: NDArray[Any], origin: NDArray[np.int64], side: int) -> NDArray[Any]:
    """(n, side, side) pieces of a plane, whose border repeats beyond it."""
    last = np.array(plane.shape[::-1]) - 1
    if (origin >= 0).all() and (origin + side - 1 <= last).all():
        return np.asarray(sliding_window_view(plane, (side, side))[origin[:, 1], origin[:, 0]])
    x, y = np.clip(origin.T[:, :, None] + np.arange(side), 0, last[:, None, None])
    return np.asarray(plane[y[:, :, None], x[:, None, :]])


def _shifted_squares(
    plane: NDArray[Any], origin: NDArray[np.int64], side: int, shift: Floats
) -> NDArray[Any]:
    """Like `_squares`, from `shift` pixels further on. Cubic weights keep the edges sharp."""
    whole = np.floor(shift).astype(np.int64)
    if (whole == shift).all() or not len(origin):
        return _squares(plane, origin + whole, side)
    wide = _squares(plane, origin + whole - 1, side + 3).astype(np.float32)
    catmull_rom = np.array([[0, 2, 0, 0], [-1, 0, 1, 0], [2, -5, 4, -1], [-1, 3, -3, 1]]) / 2
    across, down = (shift - whole)[:, None] ** np.arange(4) @ catmull_rom
    moved = cv2.sepFilter2D(wide.reshape(-1, side + 3), -1, across, down, anchor=(0, 0))
    return moved.reshape(wide.shape)[:, :side, :side]


@kernel
def _mark_zones(
    xy: Floats,
    clearance: Floats,
    rows: Indices,
    near: Indices,
    origin: NDArray[np.int64],
    own: Mask,
    glass: Mask,
) -> None:
    """Set `own` within each cell, which is convex, and clear `glass` around every position."""
    side = own.shape[1]
    first, last = np.empty(side), np.empty(side)
    for n in range(len(rows)):
        x0, y0 = xy[rows[n], 0] - origin[n, 0], xy[rows[n], 1] - origin[n, 1]
        _clear_disc(glass[n], x0, y0, clearance[rows[n]])
        for y in range(side):
            first[y], last[y] = 0.0, side - 1.0
        for other in near[n]:
            if other < 0:
                continue
            x1, y1 = xy[other, 0] - origin[n, 0], xy[other, 1] - origin[n, 1]
            _clear_disc(glass[n], x1, y1, clearance[other])
            for y in range(side):
                # The line meets the bisector of the two centres where x (x1 - x0) = bound.
                bound = (x1**2 - x0**2 + (y - y1) ** 2 - (y - y0) ** 2) / 2
                if x1 > x0:
                    last[y] = min(last[y], bound / (x1 - x0))
                elif x1 < x0:
                    first[y] = max(first[y], bound / (x1 - x0))
                elif bound < 0:
                    last[y] = -1.0
        for y in range(side):
            start, stop = int(np.ceil(min(first[y], side))), int(max(last[y], -1.0) + 1)
            for x in range(np.uint32(start), np.uint32(stop)):
                own[n, y, x] = True


@kernel
def _clear_disc(mask: Mask, x0: float, y0: float, radius: float) -> None:
    side = len(mask)
    for y in range(max(int(np.ceil(y0 - radius)), 0), min(int(y0 + radius + 1), side)):
        half = np.sqrt(max(radius**2 - (y - y0) ** 2, 0.0))
        start, stop = max(int(np.ceil(x0 - half)), 0), min(max(int(x0 + half + 1), 0), side)
        for x in range(np.uint32(start), np.uint32(stop)):
            mask[y, x] = False
