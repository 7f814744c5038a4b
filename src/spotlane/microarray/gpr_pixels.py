"""The figures of a GPR that need another look at the pixels. Nothing else uses them."""

import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats, Indices, Mask
from spotlane.kernels import kernel
from spotlane.microarray.background import fit_background
from spotlane.microarray.cells import Cells, Cutter
from spotlane.microarray.photometry import measure_brightness
from spotlane.microarray.result import MicroarrayResult
from spotlane.microarray.selection import list_pixels, median_of

Figures = dict[str, Floats]
RATIOS = ("median", "geometric_mean", "geometric_sd", "slope", "r_squared")


def pixel_figures(result: MicroarrayResult) -> Figures:
    """By name, for n spots. Brightnesses are negated for dark spots.

    (n, channels): `ground_median`, `ground_mean`, `ground_sd`, and the shares of a spot's pixels
    `above_1` and `above_2` SDs of the background. (n,), for two channels or more: `RATIOS`.
    """

    def look(cells: Cells, rows: Indices) -> Figures:
        clean = fit_background(cells, result.model.noise_floor).clean
        ground = measure_brightness(cells.pixels, clean, result.model.ceiling)
        masks, level = result.measured.masks(rows), result.measured.background[rows]
        above = np.empty((2, *level.shape))
        _shares_above(cells.pixels, masks, level, ground.sd, above)
        ratios = np.empty((len(RATIOS), len(rows)))
        if level.shape[1] > 1:
            region = masks | (clean & cells.discs(2))
            _compare_channels(cells.pixels, masks, region, level, ratios)
        return {
            "ground_median": ground.median,
            "ground_mean": ground.mean,
            "ground_sd": ground.sd,
            "above_1": above[0],
            "above_2": above[1],
            **dict(zip(RATIOS, ratios, strict=True)),
        }

    cutter = Cutter(result.image, result.grid, result.model, result.pinned)
    parts = cutter.map(look, np.arange(len(result.grid.xy)))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


@kernel
def _shares_above(
    pixels: NDArray[np.float32],
    masks: Mask,
    level: Floats,
    sd: Floats,
    above: Floats,
) -> None:
    places = np.empty(masks.shape[1] ** 2 + 1, np.uint32)
    for n in range(len(masks)):
        count = list_pixels(masks[n], places)
        for c in range(pixels.shape[1]):
            flat, once, twice = pixels[n, c].ravel(), 0.0, 0.0
            for place in places[:count]:
                once += flat[place] > level[n, c] + sd[n, c]
                twice += flat[place] > level[n, c] + 2 * sd[n, c]
            above[0, n, c], above[1, n, c] = once / count, twice / count


@kernel
def _compare_channels(
    pixels: NDArray[np.float32],
    masks: Mask,
    region: Mask,
    level: Floats,
    ratios: Floats,
) -> None:
    """Pixel by pixel ratios of the first two channels, and the major axis of their scatter."""
    size = masks.shape[1] ** 2
    places, values = np.empty(size + 1, np.uint32), np.empty(size, np.float32)
    for n in range(len(masks)):
        first, second = pixels[n, 0].ravel(), pixels[n, 1].ravel()
        used, total, squares = 0, 0.0, 0.0
        for place in places[: list_pixels(masks[n], places)]:
            a, b = first[place] - level[n, 0], second[place] - level[n, 1]
            if a > 0 and b > 0:
                values[used] = np.log(np.float32(a / b))
                total += values[used]
                squares += np.float64(values[used]) ** 2
                used += 1
        ratios[0, n] = np.exp(median_of(values, used))
        ratios[1, n] = np.exp(total / used)
        ratios[2, n] = np.exp(np.sqrt(abs(squares - total**2 / used) / max(used - 1, 1)))

        count = list_pixels(region[n], places)
        sum_a = sum_b = aa = ab = bb = 0.0
        for place in places[:count]:
            a, b = first[place] - level[n, 0], second[place] - level[n, 1]
            sum_a, sum_b, aa, ab, bb = sum_a + a, sum_b + b, aa + a * a, ab + a * b, bb + b * b
        aa, ab, bb = aa - sum_a**2 / count, ab - sum_a * sum_b / count, bb - sum_b**2 / count
        ratios[3, n] = (aa - bb + np.sqrt((aa - bb) ** 2 + 4 * ab**2)) / (2 * ab)
        ratios[4, n] = ab**2 / (aa * bb)
