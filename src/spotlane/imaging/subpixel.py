"""Placing a maximum between pixels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats, Indices


def peak_offsets(plane: NDArray[np.floating[Any]], x: Indices, y: Indices) -> Floats:
    """(n, 2) offsets from pixels to the tops of the parabolas through them and their neighbours.

    An offset is at most half a pixel, and zero across the plane's edge.
    """
    return np.column_stack([_along_rows(plane, y, x), _along_rows(plane.T, x, y)])


def _along_rows(plane: NDArray[np.floating[Any]], row: Indices, column: Indices) -> Floats:
    last = plane.shape[1] - 1
    before, after = plane[row, np.maximum(column - 1, 0)], plane[row, np.minimum(column + 1, last)]
    bend = np.maximum(2.0 * plane[row, column] - before - after, 1e-9)  # a plateau has no bend
    offset = np.clip((after - before) / (2 * bend), -0.5, 0.5)
    return np.where((column > 0) & (column < last), offset, 0.0).astype(np.float64)
