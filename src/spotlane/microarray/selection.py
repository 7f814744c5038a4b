"""Picking a cell's pixels and taking their median, inside compiled loops that must not allocate."""

import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Mask
from spotlane.kernels import kernel

# A median that only sets a threshold is good enough from about this many pixels.
SAMPLE = 100


@kernel
def list_pixels(mask: Mask, places: NDArray[np.uint32]) -> int:
    """Write the flat indices of a 2-D mask into `places`, which has a slot to spare; count them."""
    flat = mask.ravel()
    count = 0
    for place in range(flat.size):
        places[count] = place
        count += flat[place]
    return count


@kernel
def median_of(values: NDArray[np.float32], count: int) -> float:
    """The median of the first `count` values, which are reordered; NaN if there are none."""
    if count == 0:
        return np.nan
    middle = count // 2
    low, high = 0, count
    while high - low > 1:
        pivot = values[(low + high) // 2]
        split = _partition(values, low, high, pivot)
        if split == low:  # the pivot is the least value: set all its copies apart
            split = _partition(values, low, high, np.nextafter(pivot, np.float32(np.inf)))
            if middle < split or split == low:
                break
        if middle < split:
            high = split
        else:
            low = split
    lower = values[middle]
    if count % 2 == 0:
        lower = values[0]
        for i in range(1, middle):
            lower = max(lower, values[i])
    return 0.5 * (np.float64(lower) + values[middle])  # type: ignore[no-any-return]


@kernel
def sample_pixels(
    flat: NDArray[np.float32], places: NDArray[np.uint32], count: int, values: NDArray[np.float32]
) -> int:
    """Copy an even sample of the first `count` listed pixels into `values`; return its size."""
    stride = max(count // SAMPLE, 1)
    for i in range(count // stride):
        values[i] = flat[places[i * stride]]
    return count // stride


@kernel
def _partition(values: NDArray[np.float32], low: int, high: int, pivot: np.float32) -> int:
    """Move the values below the pivot to the front. No branch, as noise defeats prediction."""
    split = np.uint64(low)
    for i in range(np.uint64(low), np.uint64(high)):
        value = values[i]
        values[i] = values[split]
        values[split] = value
        split += np.uint64(value < pivot)
    return int(np.int64(split))
