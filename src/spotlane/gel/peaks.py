"""The centres of the bands in a scan, found before anything is known of the lanes.

These peaks feed the tracker and the crosstalk estimate. The bands that are reported are found
afterwards, along each lane.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from spotlane.imaging.robust import MAD_TO_SIGMA
from spotlane.kernels import kernel

# In deviations of the smoothed noise: none of a scan's millions of pixels gets there by chance.
THRESHOLD = 6.5
# Gaussian smoothing (x, y) in pixels that still leaves a valley between lanes four pixels apart.
LEAST_SMOOTHING = (0.6, 1.0)
# A dip this deep, as a share of the band's height, parts two bands that touch.
VALLEY = 0.15
# Spikes, dust and bright scan lines are narrower or wider than this many times the usual band.
NARROWEST, WIDEST = 0.55, 1.7
# The background is taken from tiles of this many pixels a side, which hold several lanes.
TILE = 96


@dataclass(frozen=True)
class BandCentres:
    """Where the bands are and how large, in pixels.

    Attributes:
        xy: (n, 2) centres.
        size: (n, 2) full width and thickness at half height, after smoothing.
        height: (n,) above the background.
    """

    xy: NDArray[np.float64]
    size: NDArray[np.float64]
    height: NDArray[np.float64]

    def __getitem__(self, kept: NDArray[np.bool_] | slice) -> "BandCentres":
        return BandCentres(self.xy[kept], self.size[kept], self.height[kept])

    @property
    def usual_size(self) -> NDArray[np.float64]:
        """The median width and thickness of the brighter half of the bands."""
        bright = self.height >= np.median(self.height)
        return np.asarray(np.median(self.size[bright], axis=0))


def find_band_centres(plane: NDArray[np.float32]) -> BandCentres:
    """Find the bright bands of an (H, W) plane whose lanes run from top to bottom."""
    bands = _detect(plane, np.array(LEAST_SMOOTHING))
    if len(bands.xy) and (bands.usual_size / 8 > LEAST_SMOOTHING).any():
        bands = _detect(plane, np.maximum(bands.usual_size / 6, LEAST_SMOOTHING))
    if not len(bands.xy):
        return bands
    width = bands.size[:, 0] / bands.usual_size[0]
    return bands[(width > NARROWEST) & (width < WIDEST)]


def _detect(plane: NDArray[np.float32], sigma: NDArray[np.float64]) -> BandCentres:
    smooth = np.asarray(cv2.GaussianBlur(plane, (0, 0), sigma[0], sigmaY=sigma[1]), np.float32)
    smooth -= _lower_quartile(smooth)
    # Bands never reach into the lowest values, so those show the noise: unless the gel is so full
    # that they are the valleys between bands. Pixel noise then bounds it, allowing for some blur.
    low, quartile = np.quantile(smooth[::7, ::3], [0.05, 0.25])
    rough = np.diff(plane[1::16] - plane[:-1:16])
    white = MAD_TO_SIGMA * np.median(abs(rough)) / 2 / np.sqrt(4 * np.pi * sigma.prod())
    noise = max(min((quartile - low) / 0.97, 3 * white), 1e-4 * smooth.max())
    smooth -= np.float32(0.67 * noise)  # from the noise's lower quartile to its median

    summits = (smooth > THRESHOLD * noise) & (
        smooth >= cv2.dilate(smooth, np.ones((3, 3), np.uint8))
    )
    found = _centre_bands(smooth.ravel(), plane.shape[1], np.flatnonzero(summits), float(noise))
    found = found[np.isfinite(found).all(1)]
    return BandCentres(found[:, :2], found[:, 2:4], found[:, 4])


def _lower_quartile(plane: NDArray[np.float32]) -> NDArray[np.float32]:
    """A smooth surface through the lower quartile of each tile."""
    side = TILE // 4
    rows, columns = (max(1, round(length / TILE)) for length in plane.shape)
    sample = cv2.resize(plane, (columns * side, rows * side), interpolation=cv2.INTER_NEAREST)
    tiles = np.quantile(sample.reshape(rows, side, columns, side), 0.25, axis=(1, 3))
    return np.asarray(cv2.resize(tiles.astype(np.float32), plane.shape[::-1]), np.float32)


@kernel
def _reach(pixels: NDArray[np.float32], summit: int, stride: int, room: int, noise: float) -> float:
    """How far a band extends from its summit in one direction: to half height, or to a valley.

    NaN if the summit is only a ripple on the side of a higher one.
    """
    height = pixels[summit]
    dip = max(VALLEY * height, 3 * noise)
    lowest, valley = height, 0
    for step in range(1, room + 1):
        value = pixels[summit + step * stride]
        if value < height / 2:
            inside = pixels[summit + (step - 1) * stride]
            return float(step - (height / 2 - value) / (inside - value))
        if value < lowest:
            lowest, valley = value, step
        elif lowest < height - dip and value > lowest + noise:
            return valley
        elif value > height or (value == height and stride < 0):
            return np.nan
    return room


@kernel
def _centre_bands(
    pixels: NDArray[np.float32], width: int, summits: NDArray[np.intp], noise: float
) -> NDArray[np.float64]:
    """(summits, 5): x, y, width, thickness and height of each band in a flattened image.

    A band's top is flat, so its centre is taken halfway between its edges, not at its summit.
    """
    found = np.empty((len(summits), 5))
    for n in range(len(summits)):
        y, x = divmod(summits[n], width)
        for axis, stride, at, length in ((0, 1, x, width), (1, width, y, len(pixels) // width)):
            back = _reach(pixels, summits[n], -stride, at, noise)
            on = _reach(pixels, summits[n], stride, length - 1 - at, noise)
            found[n, axis], found[n, 2 + axis] = at + (on - back) / 2, on + back
        found[n, 4] = pixels[summits[n]]
    return found
