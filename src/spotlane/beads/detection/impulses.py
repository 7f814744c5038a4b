"""Repair of hot pixels and of salt-and-pepper noise, which leaves every other pixel as it is."""

import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Mask
from spotlane.kernels import kernel

# An impulse stands clear of its neighbours by this many times the typical step between pixels,
# and this many times their own spread: more sharply than a lens can focus a bead.
_LEAST_STEPS, _LEAST_SHARPNESS = 8.0, 8.0
# A value is stuck if it makes up this share of the impulses, and those this share of the image.
_STUCK_SHARE, _STUCK_DENSITY = 0.2, 1e-3
# A pixel with this many stuck neighbours lies in a saturated patch, which is no noise.
_PATCH = 5


def repair_impulses(plane: NDArray[np.float32]) -> NDArray[np.float32]:
    """An (H, W) plane with its impulses replaced by their neighbours' level."""
    plane = np.require(plane, np.float32, ["C", "W"])
    rows = plane[:: max(1, len(plane) // 64)]
    steps = abs(np.diff(rows))
    if not steps.any():
        return plane
    least = np.float32(_LEAST_STEPS * max(np.median(steps), steps[steps > 0].min() / 2))
    repaired = _without_isolated(plane, least)

    # Dense salt forms clumps and falls on beads too, where only its constant value betrays it.
    values, counts = np.unique(plane[repaired != plane], return_counts=True)
    stuck = values[counts > max(_STUCK_SHARE * counts.sum(), _STUCK_DENSITY * plane.size)]
    if not stuck.size:
        return repaired
    return _without_isolated(_filled(plane, np.isin(plane, stuck)), least)


@kernel
def _without_isolated(plane: NDArray[np.float32], least: np.float32) -> NDArray[np.float32]:
    out = plane.copy()
    for y in range(1, plane.shape[0] - 1):
        above, row, below, new = plane[y - 1], plane[y], plane[y + 1], out[y]
        for x in range(plane.shape[1] - 2):
            value = row[x + 1]
            low, high = _middle_two(row[x], row[x + 2], above[x + 1], below[x + 1])
            corner_low, corner_high = _middle_two(above[x], above[x + 2], below[x], below[x + 2])
            spread = max(high, corner_high) - min(low, corner_low)
            excess = max(value - high, low - value)
            isolated = excess > max(least, np.float32(_LEAST_SHARPNESS) * spread)
            new[x + 1] = (low + high) * np.float32(0.5) if isolated else value
    return out


@kernel
def _middle_two(a: float, b: float, c: float, d: float) -> tuple[float, float]:
    first, second = max(min(a, b), min(c, d)), min(max(a, b), max(c, d))
    return min(first, second), max(first, second)


@kernel
def _filled(plane: NDArray[np.float32], stuck: Mask) -> NDArray[np.float32]:
    out = plane.copy()
    height, width = plane.shape
    for y in range(height):
        for x in range(width):
            if not stuck[y, x]:
                continue
            total, weights, lost = 0.0, 0.0, -1
            for row in range(max(y - 1, 0), min(y + 2, height)):
                for column in range(max(x - 1, 0), min(x + 2, width)):
                    weight = (1 - stuck[row, column]) * (3 if row == y or column == x else 1)
                    total += weight * plane[row, column]
                    weights += weight
                    lost += stuck[row, column]
            if weights and lost < _PATCH:
                out[y, x] = total / weights
    return out
