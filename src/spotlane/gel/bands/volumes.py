"""The background along a lane, and each band's volume above it."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats, Mask
from spotlane.gel.bands.finding import Bands
from spotlane.gel.bands.strips import COLUMNS_FOR_SHAPE, Aperture, Strip, floor, floor_window
from spotlane.gel.flags import Flag
from spotlane.kernels import kernel

# Shares of a band's height: at its border with a neighbour, for the two to overlap; still left at
# the lane's end, for it to be cut off.
OVERLAP, CUT_OFF = 0.3, 0.25
# A band is saturated if this share of any of its rows is. One hot pixel in a wide lane is not.
SATURATED = 0.05
# A band is uneven if this share of its volume lies in specks.
UNEVEN = 0.1
# The lane's level beside a group of bands is taken over a quarter of its length, within these.
SHORE_ROWS = 3, 12
# A band's rise is its middle less its flanks, which lie so many thicknesses from its centre.
RISE_SAMPLES = np.r_[-1.05:-0.65:5j, -0.3:0.3:7j, 0.65:1.05:5j]


@dataclass(frozen=True, eq=False)
class LaneBands:
    """One lane, measured.

    Attributes:
        rows, x: (n,) the centre line.
        profile, background: (C, n) sums across the lane.
        covered: (C, n), True where the background cannot be seen, as a band lies or lay there.
        sunken: (n,) how much darker, per pixel, the lane's core is than both its margins.
        bands: Where the bands are, by channel and then from the top.
        volume: Each band's signal above the background, summed.
        height: Its highest row above the background.
        stray: The part of its volume that lies in specks.
        slope: How far it descends per pixel to the right.
        beside: (bands, 2) how far it rises in the left and right margin, over its rise in the core.
        doubts: A bit mask of its flags.
        corrected: Whether a person has changed the lane's bands.
    """

    aperture: Aperture
    rows: NDArray[np.int64]
    x: Floats
    profile: NDArray[np.float32]
    background: NDArray[np.float32]
    covered: Mask
    sunken: NDArray[np.float32]
    bands: Bands
    volume: Floats
    height: Floats
    stray: Floats
    slope: Floats
    beside: Floats
    doubts: NDArray[np.int64]
    corrected: bool = False

    @property
    def brightness(self) -> Floats:
        """Each band's height per pixel."""
        return self.height / (2 * self.aperture.core)

    def outlines(self, points: int = 5) -> Floats:
        """(bands, 2 * points, 2): x and y round what was summed, clockwise from the top left."""
        across = np.linspace(-self.aperture.left, self.aperture.right, points)
        across = np.concatenate([across, across[::-1]])
        border = np.repeat(np.c_[self.bands["top"], self.bands["bottom"]], points, axis=1)
        y = border + self.aperture.drop(across)
        return np.stack([np.interp(y, self.rows, self.x) + across, y], axis=-1)


def measure_bands(strip: Strip, bands: Bands, covered: Mask | None = None) -> LaneBands:
    """Measure bands at given places, whether they were found or drawn.

    `covered` carries over from an earlier measurement, so that narrowing or removing one band
    does not lift the background onto what was left out.
    """
    bands = bands[np.lexsort((bands["y"], bands["channel"]))]
    first, profile = strip.rows[0], strip.profile
    spans = np.c_[bands["channel"], bands["top"] - first, bands["bottom"] - first]
    covered = np.zeros(profile.shape, bool) if covered is None else covered.copy()
    background = _background(profile - strip.specks, strip.aperture.core, spans, covered)

    net = profile - background
    core = strip.cells[:, 1:-1]
    across = strip.aperture.centres[1:-1]
    lean = np.einsum("cjr,j->cr", core, (across * len(across) / (across @ across)).astype("f4"))
    volume, height, border, stray, clipped, tilt = _describe(
        net, strip.specks, lean, strip.agreed, strip.clipped, spans
    ).T

    touches = np.logical_or(*touching(bands))
    at_end = (spans[:, 1] <= 0) | (spans[:, 2] >= len(strip.rows) - 1)
    doubts = (
        Flag.SATURATED.bit * (clipped > SATURATED)
        | Flag.TRUNCATED.bit * (at_end & (border > CUT_OFF * height))
        | Flag.OVERLAP.bit * (touches & (border > OVERLAP * height))
        | Flag.UNEVEN.bit * (stray > UNEVEN * volume)
    )
    slope = strip.aperture.slope + tilt
    return LaneBands(
        strip.aperture, strip.rows, strip.x, profile, background, covered, _sunken(strip),
        bands, volume, height, stray, slope, _beside(strip, bands), doubts,
    )  # fmt: skip


def touching(bands: Bands) -> tuple[Mask, Mask]:
    """Whether each of a lane's sorted bands borders on another above it, and below it."""
    joined = (np.diff(bands["channel"]) == 0) & (bands["top"][1:] <= bands["bottom"][:-1])
    padded = np.concatenate([[False], joined, [False]])
    return padded[: len(bands)], padded[1 : len(bands) + 1]


def _sunken(strip: Strip) -> NDArray[np.float32]:
    levels = strip.cells.sum(axis=0) / np.diff(strip.aperture.edges).astype(np.float32)[:, None]
    return np.asarray(np.minimum(levels[0], levels[-1]) - levels[1:-1].mean(axis=0), np.float32)


def _beside(strip: Strip, bands: Bands) -> Floats:
    """(bands, 2): see `LaneBands.beside`. It is 0 in a lane too narrow to tell."""
    if strip.aperture.columns < COLUMNS_FOR_SHAPE:
        return np.zeros((len(bands), 2))
    rows = bands["y"][:, None] + np.outer(bands["thickness"], RISE_SAMPLES) - strip.rows[0]
    rows = np.clip(np.rint(rows).astype(int), 0, len(strip.rows) - 1)
    cells = strip.cells[bands["channel"][:, None], :, rows] / np.diff(strip.aperture.edges)
    middle = abs(RISE_SAMPLES) < 0.5
    rise = cells[:, middle].mean(axis=1) - cells[:, ~middle].mean(axis=1)
    core = np.median(rise[:, 1:-1], axis=1, keepdims=True)
    return np.asarray(rise[:, [0, -1]] / np.where(core > 0, core, np.inf))


def _background(
    profile: NDArray[np.float32],
    core: float,
    spans: Floats,
    covered: Mask,
) -> NDArray[np.float32]:
    """(C, n): the floor, raised to the lane's level beside its bands. `covered` gains the spans."""
    under = floor(profile, 2 * core)
    _bridge(under, spans, covered, floor_window(2 * core))
    above = np.asarray(cv2.blur(profile - under, (2 * round(core / 20) + 3, 1)), np.float32)
    thread = _baseline(above, covered)
    in_the_open = np.minimum(thread, cv2.blur(above, (2 * round(core / 2) + 41, 1)))
    return np.add(under, np.where(covered, thread, in_the_open), dtype=np.float32)


@kernel
def _bridge(under: NDArray[np.float32], spans: Floats, covered: Mask, longest: int) -> None:
    """Mark the spans as covered, and straighten the floor under each short group of them.

    On a slope, a band leaves a ledge in the opening.
    """
    channels, rows = under.shape
    for band in range(len(spans)):
        for row in range(int(spans[band, 1] + 0.5), min(int(spans[band, 2] + 1), rows)):
            covered[int(spans[band, 0]), row] = True
    for channel in range(channels):
        line, shore = under[channel], -1
        for row in range(rows):
            if not covered[channel, row]:
                if shore >= 0 and row - shore <= longest:
                    slope = (line[row] - line[shore]) / (row - shore)
                    for k in range(shore + 1, row):
                        line[k] = line[shore] + slope * (k - shore)
                shore = row


@kernel
def _baseline(above: NDArray[np.float32], covered: Mask) -> NDArray[np.float32]:
    """A thread stretched under each group of bands, held at the level of the lane on both sides.

    `above` is the profile less its floor. The floor follows the illumination, but it lies under the
    noise and under any smear that the bands sit on.
    """
    channels, rows = above.shape
    baseline = np.zeros((channels, rows), np.float32)
    knots = np.empty((rows + 2, 2))  # row and level
    for channel in range(channels):
        line, hidden = above[channel], covered[channel]
        count = start = 0
        while start < rows:
            stop = start
            while stop < rows and hidden[stop]:
                stop += 1
            if stop > start:
                reach = min(max((stop - start) // 4, SHORE_ROWS[0]), SHORE_ROWS[1])
                at, level = _shore(line, hidden, start - 1, -1, reach)
                if count == 0 or at > knots[count - 1, 0]:  # else two groups share this shore
                    knots[count, 0], knots[count, 1] = at, level
                    count += 1
                held = count
                for row in range(start + reach, stop - reach):
                    count = _tie(knots, count, held, float(row), np.float64(line[row]))
                at, level = _shore(line, hidden, stop, 1, reach)
                count = _tie(knots, count, held, at, level)
            start = stop + 1
        knot = 0
        for row in range(rows if count else 0):
            while knot < count - 2 and knots[knot + 1, 0] < row:
                knot += 1
            part = min(max((row - knots[knot, 0]) / (knots[knot + 1, 0] - knots[knot, 0]), 0), 1)
            baseline[channel, row] = (1 - part) * knots[knot, 1] + part * knots[knot + 1, 1]
    return baseline


@kernel
def _tie(knots: Floats, count: int, held: int, at: float, level: float) -> int:
    """Add a knot to a lower convex hull, dropping any but the first `held` that it passes under."""
    while count > held:
        run = knots[count - 1, 0] - knots[count - 2, 0]
        rise = knots[count - 1, 1] - knots[count - 2, 1]
        if rise * (at - knots[count - 2, 0]) < (level - knots[count - 2, 1]) * run:
            break
        count -= 1
    knots[count, 0], knots[count, 1] = at, level
    return count + 1


@kernel
def _shore(
    line: NDArray[np.float32], hidden: Mask, row: int, step: int, reach: int
) -> tuple[float, float]:
    """The middle and the level of up to `reach` open rows from `row` on; the floor if none.

    The level is their median, since dust may lie there.
    """
    count = 0
    while count < reach and 0 <= row + count * step < len(line) and not hidden[row + count * step]:
        count += 1
    level = 0.0
    for a in range(count):
        lower = 0
        for b in range(count):
            here, other = line[row + a * step], line[row + b * step]
            lower += 1 if other < here or (other == here and b < a) else 0
        level += line[row + a * step] * ((lower == count // 2) + (lower == (count - 1) // 2)) / 2
    return row + step * max(count - 1, 0) / 2, level


@kernel
def _describe(
    net: NDArray[np.float32],
    dust: NDArray[np.float32],
    lean: NDArray[np.float32],
    agreed: NDArray[np.float32],
    clipped: NDArray[np.float32],
    spans: Floats,
) -> Floats:
    """(bands, 6): volume, height, height at the higher border, dust, clipped share and slope.

    A band that descends to the right makes the gradient across the lane, `lean`, a multiple of
    the gradient along it.
    """
    end = net.shape[1] - 1
    found = np.zeros((len(spans), 6))
    for band in range(len(spans)):
        channel, top, bottom = int(spans[band, 0]), spans[band, 1], spans[band, 2]
        first, last = int(top + 0.5), min(int(np.ceil(bottom - 0.5)), end)
        steepness = 1e-30
        for row in range(first, last + 1):
            part = min(bottom, row + 0.5) - max(top, row - 0.5)
            rise = (agreed[channel, min(row + 1, end)] - agreed[channel, max(row - 1, 0)]) / 2.0
            steepness += rise * rise
            found[band, 0] += part * net[channel, row]
            found[band, 1] = max(found[band, 1], net[channel, row])
            found[band, 3] += part * dust[channel, row]
            found[band, 4] = max(found[band, 4], clipped[row])
            found[band, 5] -= rise * (lean[channel, row] - lean[channel, first])
        found[band, 2] = max(net[channel, first], net[channel, last])
        found[band, 5] /= steepness
    return found
