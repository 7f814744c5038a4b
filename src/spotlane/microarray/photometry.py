"""Statistics of the pixels under masks."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats, Mask
from spotlane.kernels import kernel
from spotlane.microarray.selection import list_pixels, median_of


class Brightness(NamedTuple):
    """(n, channels) statistics, NaN for an empty mask.

    `saturated` is the share of pixels at the ceiling.
    """

    mean: Floats
    median: Floats
    sd: Floats
    saturated: Floats


class Shape(NamedTuple):
    """(n,) figures: the centroid, the pixel count, and a roundness that is 1 only for a disc."""

    x: Floats
    y: Floats
    area: Floats
    roundness: Floats


def measure_brightness(pixels: NDArray[np.float32], masks: Mask, ceiling: float) -> Brightness:
    """Summarise (n, channels, S, S) pixels under (n, S, S) masks."""
    figures = np.empty((len(Brightness._fields), *pixels.shape[:2]))
    # Interpolating a shifted channel can round a clipped plateau down by a hair.
    _brightness(pixels, masks, ceiling - 1e-6 * min(abs(ceiling), 1e30), figures)
    return Brightness(*figures)


def measure_shape(masks: Mask) -> Shape:
    """Describe (n, S, S) masks by their moments."""
    figures = np.empty((len(Shape._fields), len(masks)))
    _shape(masks, figures)
    return Shape(*figures)


@kernel
def _brightness(
    pixels: NDArray[np.float32],
    masks: Mask,
    ceiling: float,
    figures: Floats,
) -> None:
    side = masks.shape[1]
    places, values = np.empty(side**2 + 1, np.uint32), np.empty(side**2, np.float32)
    for n in range(len(masks)):
        count = list_pixels(masks[n], places)
        for c in range(pixels.shape[1]):
            flat = pixels[n, c].ravel()
            clipped = total = squares = 0.0
            for i in range(count):
                values[i] = flat[places[i]]
                total += values[i]
                squares += np.float64(values[i]) ** 2
                clipped += values[i] >= ceiling
            figures[0, n, c] = total / count
            figures[1, n, c] = median_of(values, count)
            figures[2, n, c] = np.sqrt(abs(squares - total**2 / count) / max(count - 1, 1))
            figures[3, n, c] = clipped / count


@kernel
def _shape(masks: Mask, figures: Floats) -> None:
    for n in range(len(masks)):
        area = sum_x = sum_y = squares = 0
        for y in range(masks.shape[1]):
            for x in range(masks.shape[2]):
                inside = 1 if masks[n, y, x] else 0
                area += inside
                sum_x += inside * x
                sum_y += inside * y
                squares += inside * (x * x + y * y)
        x0, y0 = np.float64(sum_x) / area, np.float64(sum_y) / area
        inertia = np.float64(squares) / area - x0**2 - y0**2 + 1 / 6  # a pixel's own is 1/6
        figures[0, n], figures[1, n], figures[2, n] = x0, y0, area
        figures[3, n] = area / (2 * np.pi * inertia)
