"""How bright a bead is, at a position that was detected or that a map predicts."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats, Mask
from spotlane.imaging.robust import MAD_TO_SIGMA
from spotlane.kernels import kernel

# In radii. The disc stays clear of the blurred edge, where a small error of position or a
# touching neighbour would count most.
DISC = 0.75
# A bead's blurred skirt, which is no background, and the circles on which background is sampled.
_SKIRT, _CIRCLES = 1.5, np.array([1.7, 2.05, 2.4, 2.75])
_BACKGROUND_POINTS = np.outer(_CIRCLES, np.exp(2j * np.pi * np.arange(32) / 32)).ravel()
# Diffraction spreads even the smallest bead by about this many pixels.
_SPREAD = 1.0
# With fewer free points than this a bead lies in a raft, where only the gaps between beads show
# the background: the dimmest points, at this share.
_FEWEST_FREE_POINTS, _GAP_SHARE = 12, 0.05
_FREE, _COVERED, _INVALID = 0, 1, 2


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

    signal: Floats
    background: Floats
    noise: Floats
    peak: Floats
    area: Floats


def measure_beads(
    plane: NDArray[np.float32],
    xy: Floats,
    radius: Floats | float,
    sign: int = 1,
    valid: Mask | None = None,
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
    points = np.empty((len(beads), len(_BACKGROUND_POINTS)), np.float32)
    point_use = np.empty(points.shape, np.uint8)
    _sample_surroundings(plane, use, beads, points, point_use)
    mean, peak, area = _measure_discs(plane, use, beads, 1.0 if hollow else DISC).T

    free = point_use == _FREE
    crowded = free.sum(1) < _FEWEST_FREE_POINTS
    counted = (free | crowded[:, None] & (point_use == _COVERED)) & (area > 0)[:, None]
    points[~counted] = np.nan
    background = sign * row_quantiles(sign * points, np.where(crowded, _GAP_SHARE, 0.5))
    noise = MAD_TO_SIGMA * row_quantiles(abs(points - background[:, None].astype("f4")), 0.5)
    return Photometry(sign * (mean - background), background, noise, peak, area)


def skirt(radius: Floats | float) -> Floats:
    """How far a bead's blurred light reaches from its centre."""
    return np.asarray(_SKIRT * radius + _SPREAD)


def row_quantiles(values: NDArray[np.floating], share: Floats | float) -> Floats:
    """Each row's quantile without its NaNs, far faster than `np.nanquantile`."""
    rank = share * np.maximum(np.isfinite(values).sum(1) - 1, 0)
    around = np.column_stack([np.floor(rank), np.ceil(rank)]).astype(int)
    return np.asarray(np.take_along_axis(np.sort(values), around, 1).mean(1, dtype=float))


@kernel
def _span(centre: float, reach: float, size: int) -> tuple[int, int]:
    return max(0, int(np.ceil(centre - reach))), min(size, int(np.floor(centre + reach)) + 1)


@kernel
def _cover(use: NDArray[np.uint8], beads: Floats) -> None:
    for k in range(len(beads)):
        x, y, reach = beads[k, 0], beads[k, 1], _SKIRT * beads[k, 2] + _SPREAD
        top, bottom = _span(y, reach, use.shape[0])
        for row in range(top, bottom):
            left, right = _span(x, np.sqrt(max(reach**2 - (row - y) ** 2, 0.0)), use.shape[1])
            for column in range(left, right):
                use[row, column] = _COVERED


@kernel
def _sample_surroundings(
    plane: NDArray[np.float32],
    use: NDArray[np.uint8],
    beads: Floats,
    points: NDArray[np.float32],
    point_use: NDArray[np.uint8],
) -> None:
    for k in range(len(beads)):
        for i in range(len(_BACKGROUND_POINTS)):
            offset = _BACKGROUND_POINTS[i] * (beads[k, 2] + _SPREAD / _SKIRT)
            x, y = np.rint(beads[k, 0] + offset.real), np.rint(beads[k, 1] + offset.imag)
            if 0 <= y < plane.shape[0] and 0 <= x < plane.shape[1]:
                points[k, i], point_use[k, i] = plane[int(y), int(x)], use[int(y), int(x)]
            else:
                point_use[k, i] = _INVALID


@kernel
def _measure_discs(
    plane: NDArray[np.float32], use: NDArray[np.uint8], beads: Floats, share: float
) -> Floats:
    """Each disc's mean, peak and area. A pixel on its edge counts in part."""
    out = np.empty((len(beads), 3))
    for k in range(len(beads)):
        x, y, reach = beads[k, 0], beads[k, 1], max(share * beads[k, 2], 1.0) + 0.5
        total, area, peak = 0.0, 0.0, -np.inf
        top, bottom = _span(y, reach, plane.shape[0])
        left, right = _span(x, reach, plane.shape[1])
        for row in range(top, bottom):
            for column in range(left, right):
                weight = min(reach - np.sqrt((column - x) ** 2 + (row - y) ** 2), 1.0)
                if weight > 0 and use[row, column] != _INVALID:
                    total += weight * plane[row, column]
                    area += weight
                    peak = max(peak, plane[row, column])
        out[k, 0], out[k, 1], out[k, 2] = total / area, peak if area else np.nan, area or np.nan
    return out
