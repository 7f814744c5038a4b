"""Sizing by the local Southern method, the usual one in fragment analysis."""

import numpy as np
from numpy.typing import ArrayLike

from spotlane.arrays import Floats


def local_southern(at: ArrayLike, positions: ArrayLike, sizes: ArrayLike) -> Floats:
    """The sizes (n,) of bands at positions `at`, from three or more rungs in either direction.

    Size and mobility are reciprocal: (size - a) (position - b) = c. A band's size is the mean of
    two such curves, through the two rungs round it and the next one on either side. A reciprocal
    curve can have its pole just outside the ladder, so there the end rungs are continued straight
    instead, in size or in its logarithm. The size is NaN where that would leave nothing of it.
    """
    order = np.argsort(positions)
    y, size = np.asarray(positions, np.float64)[order], np.asarray(sizes, np.float64)[order]
    where = np.atleast_1d(np.asarray(at, np.float64))
    inside = np.clip(where, y[0], y[-1])
    gap = np.clip(np.searchsorted(y, inside) - 1, 0, len(y) - 2)
    found = np.zeros(len(where))
    for middle in (np.maximum(gap, 1), np.minimum(gap + 1, len(y) - 2)):
        # On a reciprocal curve, distance over size difference from one rung is linear in distance.
        up, down = y[middle - 1] - y[middle], y[middle + 1] - y[middle]
        before = up / (size[middle - 1] - size[middle])
        after = down / (size[middle + 1] - size[middle])
        distance = inside - y[middle]
        ratio = before + (after - before) * (distance - up) / (down - up)
        found += (size[middle] + distance / ratio) / 2
    for outside, end in ((where < y[0], [0, 1, 2]), (where > y[-1], [-1, -2, -3])):
        if outside.any():
            found[outside] = _continue(where[outside], y[end], size[end])
    return found


def _continue(at: Floats, y: Floats, size: Floats) -> Floats:
    """Go on from the first of three rungs, on the scale on which they lie straighter."""
    linear, logarithmic = np.diff(size) / np.diff(y), np.diff(np.log(size)) / np.diff(y)
    if abs(np.log(linear[0] / linear[1])) < abs(np.log(logarithmic[0] / logarithmic[1])):
        found = size[0] + linear[0] * (at - y[0])
    else:
        found = size[0] * np.exp(np.minimum(logarithmic[0] * (at - y[0]), 20))
    return np.where(found > 0, found, np.nan)
