"""Straightening: each lane becomes a strip in which its bands lie level.

A strip has a few columns across the lane and keeps the image's rows. Its cells are sums of pixels,
with fractions at their edges, so that straightening neither adds nor loses signal.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats
from spotlane.gel.lanes import Gel, Lane
from spotlane.imaging.robust import MAD_TO_SIGMA
from spotlane.kernels import kernel

# A band's edges are soft: its signal reaches this many lane widths from the centre line.
REACH = 0.75
# Columns are as narrow as a speck of dust, and few enough to be cheap.
COLUMN_PIXELS, FEWEST_COLUMNS, MOST_COLUMNS = 3.0, 3, 11
# A lane of fewer columns is too narrow for the shape of its bands to show or to matter.
COLUMNS_FOR_SHAPE = 5
# Bands are tried at these slopes, and with their ends bent by these fractions of the lane's width.
SLOPES, BOWS = np.linspace(-0.3, 0.3, 13), np.linspace(-0.15, 0.15, 7)
# A cell holds a speck if it is this many times as bright as its row, and so many deviations more.
SPECK_RATIO, SPECK_DEVIATIONS = 1.8, 6.0


@dataclass(frozen=True)
class Aperture:
    """What is summed across a lane, in pixels from its centre line.

    Attributes:
        left, right: How far the sum reaches on each side.
        core: Half the width in which bands are looked for; the margins only add to volumes.
        slope: How far the lane's bands descend per pixel to the right.
        bow: How much lower a band is at the core's edges than at its middle.
    """

    left: float
    right: float
    core: float
    slope: float = 0.0
    bow: float = 0.0

    @property
    def columns(self) -> int:
        """The number of columns in the core."""
        return min(max(int(2 * self.core / COLUMN_PIXELS), FEWEST_COLUMNS), MOST_COLUMNS)

    @property
    def edges(self) -> Floats:
        """(columns + 3,): the borders of the left margin, the core's columns and the right one."""
        inner = np.arange(self.columns + 1) * (2 * self.core / self.columns) - self.core
        return np.concatenate([[-self.left], inner, [self.right]])

    @property
    def centres(self) -> Floats:
        """(columns + 2,): the middle of each column, margins included."""
        edges = self.edges
        return (edges[1:] + edges[:-1]) / 2

    def drop(self, across: Floats) -> Floats:
        """How far below its mean height a band lies, at each distance from the centre line."""
        bend = np.minimum((across / self.core) ** 2, 1.5) - 1 / 3
        return np.asarray(self.slope * across + self.bow * bend)


@dataclass(frozen=True, eq=False)
class Strip:
    """A straightened lane.

    Attributes:
        rows: (n,) the image rows that it covers.
        x: (n,) the centre line.
        cells: (C, columns + 2, n) summed signal; the first and last columns are the margins.
        clipped: (n,) the share of the core that is saturated.
    """

    rows: NDArray[np.int64]
    x: Floats
    aperture: Aperture
    cells: NDArray[np.float32]
    clipped: NDArray[np.float32]

    @cached_property
    def profile(self) -> NDArray[np.float32]:
        """(C, n): everything across the lane. Volumes are sums of this."""
        return np.asarray(self.cells.sum(axis=1))

    @cached_property
    def agreed(self) -> NDArray[np.float32]:
        """(C, n): the core's profile as most of its columns see it, and so without dust."""
        core = self.cells[:, 1:-1]
        # Light that falls off across the lane would make the same columns the middle ones always.
        offsets = (core - core.mean(axis=1, keepdims=True)).reshape(-1, len(self.rows))
        offsets = cv2.blur(offsets, (int(8 * self.aperture.core) + 64, 1))
        return _consensus(core - offsets.reshape(core.shape))

    @cached_property
    def specks(self) -> NDArray[np.float32]:
        """(C, n): the part of the profile that comes from cells far brighter than their row."""
        specks = np.zeros_like(self.profile)
        if self.aperture.columns < COLUMNS_FOR_SHAPE:
            return specks
        widths = np.diff(self.aperture.edges).astype(np.float32)[:, None]
        rows_about = np.ones((1, 2 * round(self.aperture.core / 12) + 1), np.uint8)
        for channel, cells in enumerate(self.cells / widths):
            above = cells - floor(cells, 2 * self.aperture.core)
            usual = np.sort(above[1:-1], axis=0)[self.aperture.columns // 2][None]
            noise = MAD_TO_SIGMA * np.median(abs(above - usual)[:, ::4])
            limit = SPECK_RATIO * cv2.dilate(abs(usual), rows_about) + SPECK_DEVIATIONS * noise
            specks[channel] = ((above > limit) * (above - usual) * widths).sum(axis=0)
        return specks


def floor_window(width: float) -> int:
    """More rows than the thickest band of a lane so wide covers."""
    return 2 * round(max(1.5 * width, 40)) + 1


def floor(profile: NDArray[np.float32], width: float) -> NDArray[np.float32]:
    """The opening of (C, n) profiles: what is left when the thickest band is taken off."""
    window = np.ones((1, floor_window(width)), np.uint8)
    opened = cv2.morphologyEx(cv2.blur(profile, (5, 1)), cv2.MORPH_OPEN, window)
    return np.asarray(cv2.blur(opened, (window.size // 8 | 1, 1)), np.float32)


def apertures(lanes: Sequence[Lane], tracks: Floats) -> list[Aperture]:
    """Each lane's reach, cut halfway to its neighbours so that no pixel counts twice."""
    sample = tracks[:, :: max(1, tracks.shape[1] // 64)]
    gaps = [np.inf]
    for apart in np.diff(sample, axis=0):
        apart = np.sort(apart[apart > 0])
        gaps.append(apart[len(apart) // 4] if len(apart) else np.inf)
    gaps.append(np.inf)
    found = []
    for lane, before, after in zip(lanes, gaps, gaps[1:], strict=False):
        left, right = (float(min(REACH * lane.width, gap / 2)) for gap in (before, after))
        found.append(Aperture(left, right, min(lane.width / 2, 0.85 * left, 0.85 * right)))
    return found


def straighten(gel: Gel, track: Floats, aperture: Aperture) -> Strip:
    """Sample a lane along `track` (H,), its x at every row, levelled as `aperture` says."""
    rows = np.flatnonzero(np.isfinite(track))
    x, edges = track[rows], aperture.edges
    cells = _sum_columns(gel.signal, rows[0], x, edges)
    if aperture.slope or aperture.bow:
        cells = _lift(cells, aperture.drop(aperture.centres))
    clipped = np.zeros(len(rows), np.float32)
    if gel.saturated is not None:
        start = int(np.clip(x.min() - aperture.core - 1, 0, gel.saturated.shape[1] - 1))
        mask = gel.saturated[None, :, start : max(start, int(x.max() + aperture.core)) + 2]
        counts = _sum_columns(
            mask.astype(np.float32, order="C"), rows[0], x - start, edges[[1, -2]]
        )
        clipped = counts[0, 0] / np.float32(2 * aperture.core)
    return Strip(rows, x, aperture, cells, clipped)


def level(gel: Gel, track: Floats, aperture: Aperture) -> Strip:
    """Straighten a lane with the slope and bow that make its bands sharpest."""
    strip = straighten(gel, track, aperture)
    if aperture.columns < COLUMNS_FOR_SHAPE:
        return strip
    step = max(1, round(aperture.core / 20))
    core = strip.cells[:, 1:-1].sum(axis=0)
    smooth = cv2.GaussianBlur(core, (8 * step + 1, 1), 1.2 * step)[None, :, ::step]
    rises = np.diff(smooth, prepend=smooth[..., :1]).astype(np.float32, order="C")
    across = aperture.centres[1:-1]

    def sharpness(slope: float, bow: float) -> float:
        drops = replace(aperture, slope=slope, bow=bow).drop(across) / step
        return float(np.square(_consensus(_lift(rises, drops)), dtype=np.float64).sum())

    slope = _best(SLOPES, [sharpness(trial, 0.0) for trial in SLOPES])
    bows = BOWS * 2 * aperture.core
    bow = _best(bows, [sharpness(slope, trial) for trial in bows])
    shaped = replace(aperture, slope=slope, bow=bow)
    return replace(strip, aperture=shaped, cells=_lift(strip.cells, shaped.drop(shaped.centres)))


def _best(trials: Floats, scores: Sequence[float]) -> float:
    """The top of the parabola through the best of evenly spaced trials; 0 if it is at an end."""
    k = int(np.argmax(scores))
    if k in (0, len(trials) - 1):
        return 0.0
    before, peak, after = scores[k - 1 : k + 2]
    step = trials[1] - trials[0]
    return float(trials[k] + step * (after - before) / (2 * (2 * peak - before - after)))


@kernel
def _sum_columns(
    signal: NDArray[np.float32], first: int, x: Floats, edges: Floats
) -> NDArray[np.float32]:
    """Sum each row between `x + edges`. Beyond the image, its outermost pixels go on."""
    last = signal.shape[2] - 1
    cells = np.empty((signal.shape[0], len(edges) - 1, len(x)), np.float32)
    for channel in range(signal.shape[0]):
        for row in range(len(x)):
            line = signal[channel, first + row]
            at = x[row] + edges[0] + 0.5
            pixel = int(np.floor(at))
            for column in range(len(edges) - 1):
                end = x[row] + edges[column + 1] + 0.5
                total = 0.0
                while pixel + 1 < end:
                    total += (pixel + 1 - at) * line[min(max(pixel, 0), last)]
                    pixel += 1
                    at = pixel
                cells[channel, column, row] = total + (end - at) * line[min(max(pixel, 0), last)]
                at = end
    return cells


@kernel
def _lift(cells: NDArray[np.float32], drops: Floats) -> NDArray[np.float32]:
    """Move each column up by its drop, a fraction of a row included."""
    last = cells.shape[2] - 1
    lifted = np.empty(cells.shape, np.float32)
    for channel in range(cells.shape[0]):
        for column in range(cells.shape[1]):
            whole = int(np.floor(drops[column]))
            part = drops[column] - whole
            for row in range(last + 1):
                upper = cells[channel, column, min(max(row + whole, 0), last)]
                lower = cells[channel, column, min(max(row + whole + 1, 0), last)]
                lifted[channel, column, row] = upper + part * (lower - upper)
    return lifted


@kernel
def _consensus(core: NDArray[np.float32]) -> NDArray[np.float32]:
    """The sum across columns, from the mean of all but the highest third and the lowest fifth."""
    channels, columns, rows = core.shape
    low, high = (columns + 2) // 5, columns - columns // 3
    ranked = np.empty((columns, rows), np.float32)
    agreed = np.zeros((channels, rows), np.float32)
    for channel in range(channels):
        # An insertion sort of all rows at once, which has no branches.
        for column in range(columns):
            for row in range(rows):
                ranked[column, row] = core[channel, column, row]
            for rank in range(column, 0, -1):
                below, above = ranked[rank - 1], ranked[rank]
                for row in range(rows):
                    a, b = below[row], above[row]
                    below[row], above[row] = min(a, b), max(a, b)
        for rank in range(low, high):
            for row in range(rows):
                agreed[channel, row] += ranked[rank, row] * (columns / (high - low))
    return agreed
