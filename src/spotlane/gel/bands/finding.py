"""Finding the bands of a straightened lane, from the curvature of its profile.

A band is a stretch where the profile is concave, with a convex stretch on each side. That holds for
a peak, for the shoulder that half of a doublet makes on the other, and for a flat saturated top,
but not for a slope or a step in the background. Curvature is taken at several scales and judged
against the lane's own noise at each, so that neither thickness nor brightness needs a setting.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats
from spotlane.gel.bands.strips import COLUMNS_FOR_SHAPE, Strip, floor
from spotlane.kernels import kernel

# A band's place in its lane. `top` and `bottom` bound it and `thickness` is the distance between
# its steepest points, all in image rows. `strength` is its curvature in deviations of the noise.
BAND = np.dtype(
    [
        ("channel", np.int64),
        ("y", np.float64),
        ("top", np.float64),
        ("bottom", np.float64),
        ("thickness", np.float64),
        ("strength", np.float64),
        ("edited", np.bool_),
    ]
)
Bands = NDArray[np.void]

# Stain and membrane are grainy in proportion to their brightness. With this much noise in the
# curvature, a second band must reach about a tenth of the height of the band that it sits on.
GRAIN = 0.004
# A background that is clipped or compressed flat shows no noise, and each step of one grey level
# would be a band. So noise is at least this much, kept within these shares of the highest band.
ROUNDING, ROUNDING_SHARES = 0.12, (0.00002, 0.0006)
# Backgrounds are mottled, by about this share of the highest band at a sixth of a lane's width.
# That is too coarse and patchy to measure along one lane, and it fades fast at finer scales.
MOTTLE = 0.0006
# The bands of a lane narrower than this, in pixels, are no thinner for it.
NARROW = 40
# A stretch is convex beyond so many deviations of the noise and this share of its height. A flat
# top that a camera has sharpened into two horns stays below that.
CONVEX, CONVEX_SHARE = 1.5, 0.025
# A concave stretch longer than this many scales is left to a coarser scale.
LONGEST = 9
# A band that is this many thresholds strong is placed well enough; a coarser look would blur it.
CLEAR = 3.0
# A band ends where its flank has flattened to this share of its steepest slope: 3 σ for a Gaussian.
FLAT = 0.03
# It ends at the latest this many half thicknesses beyond its steepest point.
LONGEST_TAIL = 5.0
# A shoulder that reaches this share of the threshold is cut off, if it begins so many thicknesses
# from the band's centre. Else the band's volume would jump as the shoulder passes the threshold.
SHOULDER, OWN_FLANK = 0.5, 0.65
# The mean |z| of a normal variable within 2.5 deviations, and the quartile of |z|.
CLIP, CLIPPED_MEAN, QUARTILE = 2.5, 0.7724, 0.3186
NOISE_SAMPLES = 600
# For white noise, the deviation of the curvature at scale 1 over that of the fourth difference.
WHITE_NOISE = 0.047
TINY = float(np.finfo(np.float32).tiny)


@dataclass(frozen=True, eq=False)
class Relief:
    """A lane's dust-free profile above its floor.

    Attributes:
        scales: (S,) the Gaussian widths, in rows, at which it is looked at.
        heights: (C, n) the profile less what is too wide to be a band.
    """

    strip: Strip
    scales: NDArray[np.int64]
    heights: NDArray[np.float32]

    @classmethod
    def of(cls, strip: Strip) -> "Relief":
        """Bands are from a fiftieth of their lane's width to about half as thick as it is wide."""
        width = 2 * strip.aperture.core
        scales = [max(1, round(width / 64))]
        while scales[-1] < max(width, NARROW) / 7:
            scales.append(2 * scales[-1])
        return cls(strip, np.array(scales), strip.agreed - floor(strip.agreed, width))

    @property
    def highest(self) -> Floats:
        """(C,): the highest band's brightness per pixel."""
        return np.asarray(self.heights.max(axis=1) / (2 * self.strip.aperture.core), np.float64)


def find_bands(relief: Relief, threshold: float, highest: Floats) -> tuple[Bands, Bands]:
    """The bands of one lane, by channel and then from the top: with their shoulders, and without.

    `highest` (C,) is the brightness of the whole gel's highest band in each channel.
    """
    strip, scales = relief.strip, relief.scales
    # The floor has corners of its own, so curvature is taken with it left in.
    profile = strip.agreed - strip.agreed[:, :1]
    smooth, curvature = _scale_space(profile, scales)
    smooth -= (profile - relief.heights)[:, None]
    width = 2 * strip.aperture.core
    rounding = np.clip(ROUNDING, *np.outer(ROUNDING_SHARES, highest))
    mottle = MOTTLE * np.outer(highest, np.minimum(6 * scales / max(width, NARROW), 1.3) ** 3)
    least = width * (rounding[:, None] + mottle)
    noise = np.maximum(_noise(strip, curvature, scales), least + TINY)
    whole, trimmed = [], []
    for channel in range(len(smooth)):
        space = smooth[channel], curvature[channel], noise[channel], scales
        rows = _find(*space, threshold)
        whole.append(_as_bands(rows, channel, strip.rows[0]))
        _end_at_shoulders(rows, _find(*space, SHOULDER * threshold))
        trimmed.append(_as_bands(rows, channel, strip.rows[0]))
    return np.concatenate(whole), np.concatenate(trimmed)


def _as_bands(rows: Floats, channel: int, first_row: int) -> Bands:
    bands = np.zeros(len(rows), BAND)
    bands["channel"] = channel
    bands["y"], bands["top"], bands["bottom"] = rows[:, :3].T + first_row
    bands["thickness"], bands["strength"] = rows[:, 3:].T
    return bands


def _scale_space(
    profile: NDArray[np.float32], scales: NDArray[np.int64]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """(C, S, n) each: the profile smoothed at every scale, and its concavity in units of height."""
    smooth = np.empty((len(profile), len(scales), profile.shape[1]), np.float32)
    curvature = np.zeros_like(smooth)
    for k, scale in enumerate(scales.tolist()):
        line = cv2.GaussianBlur(profile, (6 * scale + 1, 1), scale, borderType=cv2.BORDER_REPLICATE)
        smooth[:, k] = line
        line = cv2.copyMakeBorder(line, 0, 0, scale, scale, cv2.BORDER_REPLICATE)
        curvature[:, k] = 2 * smooth[:, k] - line[:, : -2 * scale] - line[:, 2 * scale :]
    return smooth, curvature


def _noise(strip: Strip, curvature: NDArray[np.float32], scales: NDArray[np.int64]) -> Floats:
    """(C, S): the deviation of the curvature where there is no band."""
    noise = _quiet_deviation(curvature)
    if strip.aperture.columns >= COLUMNS_FOR_SHAPE:
        # A crowded lane has no quiet stretch, but its two halves share bands and differ in noise.
        half = strip.aperture.columns // 2
        core = strip.cells[:, 1:-1]
        sides = core[:, :half].sum(axis=1) - core[:, -half:].sum(axis=1)
        apart = _scale_space(sides, scales)[1].astype(np.float64)
        power = np.square(curvature, dtype=np.float64).sum(axis=-1, keepdims=True) + TINY
        apart -= curvature * (apart * curvature).sum(axis=-1, keepdims=True) / power
        # They also share a scanner's flicker from row to row, which is finer than any band.
        flicker = _quiet_deviation(np.diff(strip.agreed, 4, append=strip.agreed[:, :-5:-1]))
        white = np.outer(flicker, WHITE_NOISE / np.sqrt(scales))
        noise = np.minimum(noise, np.maximum(2 * _quiet_deviation(apart), white))
    # Few samples are independent at a coarse scale. No noise falls faster than white noise does.
    for k in range(1, len(scales)):
        noise[:, k] = np.maximum(noise[:, k], noise[:, k - 1] / np.sqrt(2))
    return noise


def _quiet_deviation(values: NDArray[np.floating]) -> Floats:
    """The deviation along the last axis, grown from its smallest values so that bands stay out."""
    size = np.abs(values[..., :: max(1, values.shape[-1] // NOISE_SAMPLES)])
    quarter = size.shape[-1] // 4
    deviation = np.partition(size, quarter)[..., quarter] / QUARTILE
    for _ in range(3):
        quiet = size <= CLIP * deviation[..., None]
        deviation = (size * quiet).sum(axis=-1) / (CLIPPED_MEAN * quiet.sum(axis=-1))
    return np.asarray(deviation, np.float64)


@kernel
def _find(
    smooth: NDArray[np.float32],
    curvature: NDArray[np.float32],
    noise: Floats,
    scales: NDArray[np.int64],
    threshold: float,
) -> Floats:
    """(bands, 5): centre, top, bottom, thickness and strength, from one channel's scale space."""
    rows = smooth.shape[1]
    # At the row nearest to each band's centre: its steepest points, its strength and its scale.
    marks = np.zeros((rows, 4))
    for k in range(len(scales)):
        bend = curvature[k]
        first, last, strength, flanked = -1, -1, 0.0, False
        for row in range(rows):
            z = bend[row] / np.sqrt(noise[k] ** 2 + (GRAIN * smooth[k, row]) ** 2)
            if z > CONVEX:
                first, last, strength = row if first < 0 else first, row, max(strength, z)
            elif z < -CONVEX and -bend[row] > CONVEX_SHARE * smooth[k, row]:
                if flanked and strength >= threshold and last - first <= LONGEST * scales[k]:
                    upper, lower = _zero(bend, first, -1), _zero(bend, last, 1)
                    _mark(marks, upper, lower, strength, k, CLEAR * threshold)
                first, strength, flanked = -1, 0.0, True

    bands = np.empty((rows, 5))
    count = 0
    for row in range(rows):
        upper, lower, strength, k = marks[row, 0], marks[row, 1], marks[row, 2], int(marks[row, 3])
        if strength == 0:
            continue
        half = (lower - upper) / 2
        least = 1.7 * min(half, 4.0 * scales[k])
        top = _foot(smooth[k], upper, least, LONGEST_TAIL * half, -1)
        if count and top < bands[count - 1, 2]:
            dip = _dip(smooth[0], curvature[k], bands[count - 1, 0], upper + half)
            top = bands[count - 1, 2] = min(max(dip, top), bands[count - 1, 2])
        bands[count, 0], bands[count, 1] = upper + half, top
        bands[count, 2] = _foot(smooth[k], lower, least, LONGEST_TAIL * half, 1)
        bands[count, 3], bands[count, 4] = 2 * half, strength
        count += 1
    return bands[:count]


@kernel
def _end_at_shoulders(bands: Floats, weaker: Floats) -> None:
    """Draw the borders of `bands` in to the `weaker` bands on their flanks, both from `_find`."""
    for band in bands:
        centre, reach = band[0], OWN_FLANK * band[3]
        first, last = np.searchsorted(weaker[:, 0], band[1:3])
        for other in weaker[first:last]:
            if other[2] < centre - reach:
                band[1] = max(band[1], other[2])
            elif other[1] > centre + reach:
                band[2] = min(band[2], other[1])


@kernel
def _zero(bend: NDArray[np.float32], row: int, step: int) -> float:
    """Where the curvature first turns convex, going from a concave row in one direction."""
    while bend[row + step] > 0:
        row += step
    return float(row + step * bend[row] / (bend[row] - bend[row + step]))


@kernel
def _mark(marks: Floats, upper: float, lower: float, strength: float, k: int, clear: float) -> None:
    """Note a band, unless a finer scale has already found what lies there, and found it better."""
    held, count = 0, 0
    for row in range(max(int(2 * upper - lower), 0), min(int(2 * lower - upper) + 1, len(marks))):
        if (
            marks[row, 2] > 0
            and marks[row, 3] < k
            and marks[row, 0] < lower
            and marks[row, 1] > upper
        ):
            held, count = row, count + 1
    if count > 1:
        return
    if count == 1:
        if marks[held, 2] >= min(strength, clear) or marks[held, 3] < k - 1:
            return
        marks[held, 2] = 0
    row = int((upper + lower) / 2 + 0.5)
    marks[row, 0], marks[row, 1], marks[row, 2], marks[row, 3] = upper, lower, strength, k


@kernel
def _foot(
    line: NDArray[np.float32], steepest: float, least: float, most: float, step: int
) -> float:
    """Walk down a flank from its steepest point until it is flat, at `least` and `most` so far."""
    end = len(line) - 1
    row = min(max(int(steepest + 0.5), 1), end - 1)
    flat = FLAT * abs(line[row + 1] - line[row - 1]) / 2
    while 0 < row < end:
        gone = abs(row - steepest)
        if gone >= most or (gone + 0.5 >= least and line[row] - line[row + step] < flat):
            break
        row += step
    return row + 0.5 * step


@kernel
def _dip(line: NDArray[np.float32], bend: NDArray[np.float32], upper: float, lower: float) -> float:
    """The lowest point between two bands, or where a shoulder has none, the most convex."""
    start, stop = int(upper) + 1, int(np.ceil(lower)) - 1
    if stop <= start:
        return (upper + lower) / 2
    lowest = convex = start
    for row in range(start, stop + 1):
        lowest = row if line[row] < line[lowest] else lowest
        convex = row if bend[row] < bend[convex] else convex
    return float(lowest if start < lowest < stop else convex)
