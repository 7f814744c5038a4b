"""How bright a bead is, at a position that was detected or that a map predicts."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spotlane.imaging.robust import MAD_TO_SIGMA
from spotlane.kernels import in_chunks, kernel

# In radii. The disc stays clear of the blurred edge, where a small error of position or a
# touching neighbour would count most.
DISC = 0.75
# A bead's blurred skirt, which is no background, and the end of the background's annulus.
SKIRT, ANNULUS = 1.5, 2.8
# Diffraction spreads even the smallest bead by about this many pixels.
_SPREAD = 1.0
_FEWEST_BACKGROUND_PIXELS = 12
# The background of large beads is sampled on a coarser raster, of about this many steps a radius.
_STEPS = 4
_FREE, _COVERED, _INVALID = 0, 1, 2
# Holds the square around the widest annulus, in steps.
_POOL = (2 * int(ANNULUS * 1.5 * _STEPS + 2 * _SPREAD) + 1) ** 2


@dataclass(frozen=True)
class Photometry:
    """One value per bead, in the image's units; NaN for a bead off the image or its valid part.

    Attributes:
        signal: The mean contrast of the bead's inner disc; positive for dark beads too.
        background: The median of the surrounding pixels that belong to no bead.
        noise: The robust standard deviation of those pixels.
        peak: The highest pixel of the disc, to compare with the detector's ceiling.
        area: The number of pixels in the disc.
    """

    signal: NDArray[np.float64]
    background: NDArray[np.float64]
    noise: NDArray[np.float64]
    peak: NDArray[np.float64]
    area: NDArray[np.float64]


def measure_beads(
    plane: NDArray[np.float32],
    xy: NDArray[np.float64],
    radius: NDArray[np.float64] | float,
    sign: int = 1,
    valid: NDArray[np.bool_] | None = None,
    hollow: bool = False,
) -> Photometry:
    """Measure beads at `xy` (n, 2) on an (H, W) plane; `sign` is -1 for dark beads.

    List every bead, wanted or not: each is kept out of the others' background. Pixels that are
    False in `valid` count for nothing. A `hollow`, ring-shaped bead is measured to its edge.
    """
    plane = np.require(plane, np.float32, ["C", "W"])
    beads = np.empty((len(xy), 3))
    beads[:, :2], beads[:, 2] = xy, radius
    use = np.full(plane.shape, _FREE, np.uint8)
    _cover(use, beads)
    if valid is not None:
        use[~valid] = _INVALID
    values = np.full((len(beads), 5), np.nan)
    share = 1.0 if hollow else DISC
    in_chunks(lambda a, b: _measure(plane, use, beads[a:b], sign, share, values[a:b]), len(beads))
    return Photometry(*values.T)


@kernel
def _span(centre: float, reach: float, size: int) -> tuple[int, int]:
    return max(0, int(np.ceil(centre - reach))), min(size, int(np.floor(centre + reach)) + 1)


@kernel
def _cover(use: NDArray[np.uint8], beads: NDArray[np.float64]) -> None:
    for k in range(len(beads)):
        x, y, reach = beads[k, 0], beads[k, 1], SKIRT * beads[k, 2] + _SPREAD
        top, bottom = _span(y, reach, use.shape[0])
        for row in range(top, bottom):
            left, right = _span(x, np.sqrt(max(reach**2 - (row - y) ** 2, 0.0)), use.shape[1])
            for column in range(left, right):
                use[row, column] = _COVERED


@kernel
def _quantile(values: NDArray[np.float32], count: int, share: float) -> float:
    """Hoare's selection, which reorders the first `count` values and compiles far sooner than
    numba's own median. Interpolates between neighbouring ranks."""
    rank = int(share * (count - 1))
    low, high = 0, count - 1
    while low < high:
        pivot, i, j = values[rank], low, high
        while i <= j:
            while values[i] < pivot:
                i += 1
            while values[j] > pivot:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i, j = i + 1, j - 1
        if j < rank:
            low = i
        if rank < i:
            high = j
    following = values[count - 1]
    for i in range(rank + 1, count):
        following = min(following, values[i])
    return float(values[rank] + (share * (count - 1) - rank) * (following - values[rank]))


@kernel
def _measure(
    plane: NDArray[np.float32],
    use: NDArray[np.uint8],
    beads: NDArray[np.float64],
    sign: int,
    disc_share: float,
    out: NDArray[np.float64],
) -> None:
    height, width = plane.shape
    free, covered = np.empty(_POOL, np.float32), np.empty(_POOL, np.float32)
    for k in range(len(beads)):
        x, y, radius = beads[k, 0], beads[k, 1], beads[k, 2]
        disc = max(disc_share * radius, 1.0)
        total, area, peak = 0.0, 0.0, -np.inf
        top, bottom = _span(y, disc + 0.5, height)
        left, right = _span(x, disc + 0.5, width)
        for row in range(top, bottom):
            for column in range(left, right):
                weight = min(disc + 0.5 - np.sqrt((column - x) ** 2 + (row - y) ** 2), 1.0)
                if weight > 0 and use[row, column] != _INVALID:
                    total += weight * plane[row, column]
                    area += weight
                    peak = max(peak, plane[row, column])
        if area == 0:
            continue

        step = max(1, int(radius / _STEPS + 0.5))
        reach = ANNULUS * radius + 2 * _SPREAD
        steps, n_free, n_covered = int(reach / step), 0, 0
        for down in range(-steps, steps + 1):
            for across in range(-steps, steps + 1):
                row, column = int(np.rint(y)) + down * step, int(np.rint(x)) + across * step
                inside = 0 <= row < height and 0 <= column < width
                if not inside or (down**2 + across**2) * step**2 > reach**2:
                    continue
                if use[row, column] == _FREE:
                    free[n_free] = plane[row, column]
                    n_free += 1
                elif use[row, column] == _COVERED:
                    covered[n_covered] = plane[row, column]
                    n_covered += 1
        if n_free >= _FEWEST_BACKGROUND_PIXELS:
            pool, count, share = free, n_free, 0.5
        elif n_covered:  # inside a raft, only the gaps between beads show the background
            pool, count, share = covered, n_covered, 0.5 - 0.45 * sign
        else:
            continue
        background = _quantile(pool, count, share)
        for i in range(count):
            pool[i] = abs(pool[i] - background)
        out[k, 0] = sign * (total / area - background)
        out[k, 1], out[k, 2] = background, MAD_TO_SIGMA * _quantile(pool, count, 0.5)
        out[k, 3], out[k, 4] = peak, area
