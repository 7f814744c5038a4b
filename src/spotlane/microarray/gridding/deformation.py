"""Bending rigid blocks onto their spots: first smoothly, then spot by spot."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter

from spotlane.arrays import Floats, Indices, Plane
from spotlane.imaging.subpixel import peak_offsets
from spotlane.microarray.gridding.seating import Blocks, Chart

# In cells: the distance over which neighbours share a displacement.
SMOOTHNESS = 2.5
# In cells: how far from its place a spot can lie and still count.
WIDEST_MISS = 0.28
# In a print tighter than that, the same limit in median misses: no true spot lies further off.
MEDIAN_MISSES = 3.5
# The occupancy from which a cell's spot is sure enough to measure the print by.
HELD = 0.2


@dataclass(frozen=True, eq=False)
class Mesh:
    """Smoothly bent blocks, each with a margin of cells that might turn out to belong to it.

    Attributes:
        margin: Further columns and rows on each side.
        uv: (blocks, rows, columns, 2) the cells' places, margins included.
        spot: (blocks, rows, columns) the sighted spot on each cell, or -1.
        occupancy: Likewise, from 0 to 1: that spot's weight, less for one that is off centre.
        chance: Likewise: the occupancy of places between the cells, which only dirt can have.
    """

    margin: tuple[int, int]
    uv: Floats
    spot: Indices
    occupancy: Floats
    chance: tuple[Floats, Floats]

    @property
    def inner(self) -> tuple[slice, slice, slice]:
        """The index that leaves the margins out."""
        across, down = self.margin
        return slice(None), slice(down, -down or None), slice(across, -across or None)


def bend(chart: Chart, blocks: Blocks, margin: tuple[int, int] = (0, 0)) -> Mesh:
    """Let every cell follow the spots around it, whether or not it has one itself."""
    rigid = blocks.cells(margin)
    inside = np.pad(blocks.masks, [(0, 0), (margin[1],) * 2, (margin[0],) * 2])
    uv = rigid
    for _ in range(3):
        spot, occupancy = _look(chart, uv, WIDEST_MISS)
        # Where nothing was printed, dirt must not steer: it has little support from its neighbours.
        steers = np.minimum(occupancy, chart.spots.support[spot] ** 2) * inside
        uv = rigid + _smooth_shift(chart.uv[spot] - rigid, steers)
    # The better the print, the closer to its place a spot must be: that shuts out more dirt.
    misses = np.hypot(*(chart.uv[spot] - uv)[inside & (occupancy > HELD)].T)
    usual = float(np.median(misses)) if len(misses) else WIDEST_MISS
    tolerance = min(max(MEDIAN_MISSES * usual, WIDEST_MISS / 2), WIDEST_MISS)
    spot, occupancy = _look(chart, uv, tolerance)
    # A block's margin may lie over its neighbour, whose spots are not its to claim.
    taken = np.zeros(len(chart.uv) + 1, bool)
    taken[spot[inside & (occupancy > 0.1)]] = True
    occupancy[taken[spot] & ~inside] = 0
    between = (_look(chart, uv + half, tolerance) for half in np.eye(2)[::-1] / 2)
    down, across = (np.where(taken[other], 0, share) for other, share in between)
    return Mesh(margin, uv, spot, occupancy, (down, across))


def _look(chart: Chart, uv: Floats, tolerance: float) -> tuple[Indices, Floats]:
    spot = chart.spot_at(uv)
    du, dv = np.moveaxis(chart.uv[spot] - uv, -1, 0)
    # Flat-topped, so that ordinary scatter costs a spot nothing.
    near = np.exp(-np.square((du * du + dv * dv) / tolerance**2))
    return spot, np.where(spot >= 0, chart.spots.weight[spot] * near, 0)


def _smooth_shift(shift: Floats, weight: Floats) -> Floats:
    """An affine map for each block, plus what is left of the shifts, averaged over neighbours."""
    count, rows, columns = weight.shape
    v, u = np.indices((rows, columns)).reshape(2, -1)
    design = np.column_stack([np.ones(len(u)), u - u.mean(), v - v.mean()])
    weighted = design.T * weight.reshape(count, 1, -1)
    # A few spots in one corner must not swing the block: slopes beyond 1% need evidence.
    normal = weighted @ design + np.diag([0.1, 50, 50])
    affine = design @ np.linalg.solve(normal, weighted @ shift.reshape(count, -1, 2))
    affine = affine.reshape(shift.shape)
    stack = np.concatenate([shift - affine, np.ones((*weight.shape, 1))], axis=-1)
    sums = gaussian_filter(
        stack * weight[..., None], (0, SMOOTHNESS, SMOOTHNESS, 0), mode="constant", truncate=2.5
    )
    one_spot = 1 / (2 * np.pi * SMOOTHNESS**2)
    return np.asarray(affine + sums[..., :2] / (sums[..., 2:] + 2 * one_spot))


def map_deformation(omt: Plane, xy: Floats, deviation: float, reach: float) -> Floats:
    """Move each of (n, 2) positions to its maximum a posteriori place (Lipori 2005, section 2.3).

    Each minimises (distance / `deviation`)^2 + (1 - OMT)^2 on its own, by a visit to every pixel
    within `reach`. Lengths are in the pixels of `omt`, which is positive on spots.
    """
    half = max(int(reach + 0.5), 1)
    height, width = omt.shape
    start = np.rint(xy).astype(np.intp)
    visible = ((start > half) & (start < np.array([width, height]) - half - 1)).all(axis=1)
    x, y = start[visible].T
    part_x, part_y = (xy - start)[visible].T
    least, step = np.full(len(x), np.inf), np.zeros((len(x), 2), np.intp)
    for dy, dx in np.argwhere(np.ones((2 * half + 1,) * 2)) - half:
        cost = ((dx - part_x) ** 2 + (dy - part_y) ** 2) / deviation**2
        cost += (1 - omt[y + dy, x + dx]) ** 2
        step[cost < least] = dx, dy
        least = np.minimum(least, cost)
    best = start[visible] + step
    moved = xy.copy()
    moved[visible] = best + peak_offsets(omt, *best.T)
    return moved
