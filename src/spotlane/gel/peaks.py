"""The centres of the bands in a scan, found before anything is known of the lanes.

These peaks feed the tracker and the crosstalk estimate. The bands that are reported are found
afterwards, along each lane.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats, Indices, Mask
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
# Background and noise are measured in upright strips this many smoothing widths long, which takes
# streaks and a lane's own smear away too. A strip's lowest value lies FLOOR deviations low.
STRIP, FLOOR = 64, 1.9
# In pure noise, the deviation that the share QUIET of the strips stay below is this much too low.
QUIET, QUIET_TO_USUAL = 0.05, 1.35


@dataclass(frozen=True)
class BandCentres:
    """Where the bands are and how large, in pixels.

    Attributes:
        xy: (n, 2) centres.
        size: (n, 2) full width and thickness at half height, after smoothing.
        height: (n,) above the background.
    """

    xy: Floats
    size: Floats
    height: Floats

    def __getitem__(self, kept: Mask | slice) -> "BandCentres":
        return BandCentres(self.xy[kept], self.size[kept], self.height[kept])

    @property
    def usual_size(self) -> Floats:
        """The median width and thickness of the brighter half of the bands."""
        bright = self.height >= np.median(self.height)
        return np.asarray(np.median(self.size[bright], axis=0))


def find_band_centres(plane: NDArray[np.float32]) -> BandCentres:
    """Find the bright bands of an (H, W) plane whose lanes run from top to bottom."""
    bands, noise = _detect(plane, np.array(LEAST_SMOOTHING))
    if len(bands.xy):
        # Smoothing to the bands' own size finds the most, but merges close lanes: so only at need.
        faint = np.median(bands.height) < 3 * THRESHOLD * noise
        sigma = np.maximum(bands.usual_size / ((4, 2.5) if faint else (8, 8)), LEAST_SMOOTHING)
        if (sigma > 1.3 * np.array(LEAST_SMOOTHING)).any():
            bands, _ = _detect(plane, sigma)
    if not len(bands.xy):
        return bands
    width = bands.size[:, 0] / bands.usual_size[0]
    return bands[(width > NARROWEST) & (width < WIDEST)]


def _detect(plane: NDArray[np.float32], sigma: Floats) -> tuple[BandCentres, float]:
    """The bands after Gaussian smoothing by sigma (x, y), and the noise that is left after it."""
    smooth = np.asarray(cv2.GaussianBlur(plane, (0, 0), sigma[0], sigmaY=sigma[1]), np.float32)
    smooth -= cv2.morphologyEx(
        smooth, cv2.MORPH_OPEN, np.ones((round(STRIP * sigma[1]) | 1, 1), np.uint8)
    )
    noise = _smoothed_noise(plane, smooth, sigma)
    smooth -= np.float32(FLOOR * noise)

    highest = cv2.dilate(smooth, np.ones((3, 3), np.uint8))
    summits = np.flatnonzero((smooth > THRESHOLD * noise) & (smooth >= highest))
    found = _centre_bands(smooth.ravel(), plane.shape[1], summits, noise)
    found = found[np.isfinite(found).all(1)]
    return BandCentres(found[:, :2], found[:, 2:4], found[:, 4]), noise


def _smoothed_noise(
    plane: NDArray[np.float32], smooth: NDArray[np.float32], sigma: Floats
) -> float:
    """The deviation in the quietest strips, which on a full gel lie only in its margins.

    It is at least what independent pixels would leave. In case the gel has no margins, it is at
    most a few times that, or a small part of the bright bands' height.
    """
    rough = np.diff(plane[1::16] - plane[:-1:16])
    white = MAD_TO_SIGMA * np.median(abs(rough)) / 2 / np.sqrt(4 * np.pi * sigma.prod())
    length = min(len(smooth), round(STRIP * sigma[1]))
    strips = smooth[: len(smooth) // length * length, ::3].reshape(
        -1, length, -(-smooth.shape[1] // 3)
    )
    quiet = QUIET_TO_USUAL * np.quantile(strips.std(axis=1), QUIET)
    rounding = 1e-5 * max(abs(plane[::16]).max(), smooth.max())  # all that a drawing has
    most = max(4 * white, np.quantile(strips[:, ::4], 0.999) / 40)
    return float(max(np.clip(quiet, white, most), rounding))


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
    pixels: NDArray[np.float32], width: int, summits: Indices, noise: float
) -> Floats:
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
