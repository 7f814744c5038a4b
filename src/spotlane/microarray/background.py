"""The glass under each spot: a plane through the clean pixels around it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats, Mask
from spotlane.imaging.robust import MAD_TO_SIGMA
from spotlane.kernels import kernel
from spotlane.microarray.cells import Cells
from spotlane.microarray.selection import list_pixels, median_of, sample_pixels

# Pixels this many SDs from the median, in any channel, are dust, a fibre, a tail or a scratch.
CLIP = 3.0
CLIPPED_SD = 0.987  # of a normal distribution that is cut there
# Added to the pixels' positional variance (px^2), so that a sliver of glass gives no wild slope.
SLOPE_RESTRAINT = 1.0
FEWEST_PIXELS = 6


@dataclass(frozen=True, eq=False)
class Background:
    """The background of n cells.

    Attributes:
        level: (n, channels) at the cell's centre; NaN where no glass is in view.
        noise: (n, channels) the SD of a pixel about the plane.
        count: (n,) how many pixels were averaged.
        clean: (n, S, S) the glass without its dirt.
        net: (n, channels, S, S) the cells' pixels less the plane.
    """

    level: Floats
    noise: Floats
    count: NDArray[np.int64]
    clean: Mask
    net: NDArray[np.float32]


def fit_background(cells: Cells, noise_floor: Floats) -> Background:
    """Fit each cell's background. A plane stays right on a slope where the glass is one-sided."""
    level, noise = np.empty((2, *cells.pixels.shape[:2]))
    count = np.empty(len(level), np.int64)
    clean, net = cells.glass.copy(), np.empty_like(cells.pixels)
    _fit_planes(cells.pixels, cells.centre, noise_floor, level, noise, count, clean, net)
    return Background(level, noise, count, clean, net)


@kernel
def _fit_planes(
    pixels: NDArray[np.float32],
    centre: Floats,
    noise_floor: Floats,
    level: Floats,
    noise: Floats,
    used: NDArray[np.int64],
    clean: Mask,
    net: NDArray[np.float32],
) -> None:
    side = pixels.shape[2]
    places, values = np.empty(side**2 + 1, np.uint32), np.empty(side**2, np.float32)
    xs, ys = np.empty(side**2), np.empty(side**2)
    for place in range(side**2):
        ys[place], xs[place] = divmod(place, side)
    for n in range(len(pixels)):
        count = list_pixels(clean[n], places)
        for c in range(pixels.shape[1]):
            count = _drop_outliers(pixels[n, c], noise_floor[c], clean[n], places, count, values)
        used[n] = count
        for c in range(pixels.shape[1]):
            base, slope_x, slope_y, scatter = _plane(pixels[n, c], xs, ys, places, count)
            level[n, c] = base + slope_x * centre[n, 0] + slope_y * centre[n, 1]
            if count < FEWEST_PIXELS:
                level[n, c], base, slope_x, slope_y, scatter = np.nan, 0.0, 0.0, 0.0, 0.0
            noise[n, c] = max(scatter / CLIPPED_SD, noise_floor[c])
            source, target = pixels[n, c].ravel(), net[n, c].ravel()
            for place in range(side**2):
                target[place] = source[place] - (base + slope_x * xs[place] + slope_y * ys[place])


@kernel
def _drop_outliers(
    square: NDArray[np.float32],
    noise_floor: float,
    clean: Mask,
    places: NDArray[np.uint32],
    count: int,
    values: NDArray[np.float32],
) -> int:
    """Take outliers off `clean` and off the list of `places`; return how many pixels are left."""
    flat, flags = square.ravel(), clean.ravel()
    sampled = sample_pixels(flat, places, count, values)
    middle = median_of(values, sampled)
    for i in range(sampled):
        values[i] = abs(values[i] - middle)
    tolerance = CLIP * max(MAD_TO_SIGMA * median_of(values, sampled), noise_floor)
    kept = 0
    for place in places[:count]:
        places[kept] = place
        flags[place] = abs(flat[place] - middle) <= tolerance
        kept += flags[place]
    return kept


@kernel
def _plane(
    square: NDArray[np.float32],
    xs: Floats,
    ys: Floats,
    places: NDArray[np.uint32],
    count: int,
) -> tuple[float, float, float, float]:
    """Least squares: the value at (0, 0), the slopes in x and y, and the SD about the plane."""
    flat = square.ravel()
    x = y = v = xx = xy = yy = xv = yv = vv = 0.0
    for place in places[:count]:
        px, py, pv = xs[place], ys[place], np.float64(flat[place])
        x, y, v = x + px, y + py, v + pv
        xx, xy, yy = xx + px * px, xy + px * py, yy + py * py
        xv, yv, vv = xv + px * pv, yv + py * pv, vv + pv * pv
    x, y, v = x / count, y / count, v / count
    xx, yy = xx / count - x * x + SLOPE_RESTRAINT, yy / count - y * y + SLOPE_RESTRAINT
    xy, xv, yv = xy / count - x * y, xv / count - x * v, yv / count - y * v
    slope_x = (yy * xv - xy * yv) / (xx * yy - xy * xy)
    slope_y = (xx * yv - xy * xv) / (xx * yy - xy * xy)
    variance = (vv / count - v * v - slope_x * xv - slope_y * yv) * count / max(count - 3, 1)
    return v - slope_x * x - slope_y * y, slope_x, slope_y, np.sqrt(max(variance, 0.0))
