"""The model lanes: splines that share their tie scans, and how stiff they are where."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats, Indices
from spotlane.gel.lanes import spline_basis
from spotlane.kernels import kernel

# Lanes curve most in the primer region: about this share of the run, fading exponentially.
PRIMER_LENGTH = 0.1
# Variances, over a whole run: of a lane's slope, and of its offset from the course that its
# neighbours suggest. An outer lane has one neighbour, from which it fans away.
CURVATURE_VARIANCE = 400.0
SIMILARITY_VARIANCE = 0.003
OUTER_VARIANCE = 0.1
# How many times larger those are at the very first scan.
PRIMER_CURVATURE, PRIMER_SIMILARITY = 60.0, 4.0
# Tie points of neighbouring lanes stay this many spacings apart.
MIN_GAP = 0.3


class Peaks(NamedTuple):
    """Peaks in the form that the kernels read: sorted by spline segment, then by x."""

    x: Floats
    t: Floats
    first: NDArray[np.int64]  # the first of the tie points that shape the spline at the peak's scan
    weights: Floats  # (n, up to 4) on that tie point and the following ones
    starts: NDArray[np.int64]  # (ties,) where each segment's peaks start, and the last one's end
    order: Indices  # each peak's index before sorting


class Stiffness(NamedTuple):
    """Inverse variances of the regularity errors, weaker where lanes are known to be irregular."""

    left_share: Floats  # (lanes,) the left neighbour's part in the interpolated step
    similarity: Floats  # (lanes, ties - 1)
    curvature: Floats  # (lanes, ties - 2)


def index_peaks(peaks: Floats, ties: int) -> Peaks:
    """Prepare peaks (x, t) for splines of `ties` evenly spaced tie points."""
    segment = (peaks[:, 1] * (ties - 1)).astype(np.int64).clip(0, ties - 2)
    order = np.lexsort((peaks[:, 0], segment))
    x, t, segment = peaks[order, 0], peaks[order, 1], segment[order]
    reach = min(4, ties)
    first = (segment - 1).clip(0, ties - reach)
    basis = spline_basis(np.linspace(0, 1, ties), t)
    weights = np.take_along_axis(basis, first[:, None] + np.arange(reach), axis=1)
    starts = np.searchsorted(segment, np.arange(ties)).astype(np.int64)
    return Peaks(x, t, first, weights, starts, order)


@kernel
def lane_x(x: Floats, lane: int, peaks: Peaks, n: int) -> float:
    """Where a lane is at the n-th peak's scan; infinitely far for a lane beyond the outer ones."""
    if lane < 0:
        return -np.inf
    if lane >= len(x):
        return np.inf
    total = 0.0
    for k in range(peaks.weights.shape[1]):
        total += peaks.weights[n, k] * x[lane, peaks.first[n] + k]
    return total


@kernel
def bound_peak(x: Floats, peaks: Peaks, n: int, lane: int) -> tuple[int, float, float]:
    """The next lane right of a peak, sought from `lane`; the distances Dp and Dn."""
    before, after = lane_x(x, lane - 1, peaks, n), lane_x(x, lane, peaks, n)
    while after < peaks.x[n]:
        lane += 1
        before, after = after, lane_x(x, lane, peaks, n)
    while before > peaks.x[n]:
        lane -= 1
        before, after = lane_x(x, lane - 1, peaks, n), before
    return lane, peaks.x[n] - before, after - peaks.x[n]


@kernel
def bound_peaks(x: Floats, peaks: Peaks) -> tuple[NDArray[np.int64], Floats, Floats]:
    """`bound_peak` for every peak."""
    count = len(peaks.x)
    following, before, after = np.empty(count, np.int64), np.empty(count), np.empty(count)
    for n in range(count):
        start = following[n - 1] if n else 0
        following[n], before[n], after[n] = bound_peak(x, peaks, n, start)
    return following, before, after


@dataclass(frozen=True)
class ModelLanes:
    """The tracker's state: `x` (lanes, ties) of every tie point, and each lane's `wells` number."""

    x: Floats
    wells: NDArray[np.int64]

    @property
    def t(self) -> Floats:
        """(ties,) the scans of the tie points."""
        return np.linspace(0, 1, self.x.shape[1])

    def nearest(self, peaks: Peaks) -> tuple[NDArray[np.int64], Floats]:
        """Each peak's nearest lane, and how far right of it the peak lies."""
        following, before, after = bound_peaks(self.x, peaks)
        return following - (before < after), np.where(before < after, before, -after)

    def moved(self, x: Floats) -> Self:
        """The same lanes at new tie points, pushed apart wherever they would meet.

        The gap between two lanes is itself a Catmull-Rom spline, whose negative weights are at most
        a ninth of its positive ones. It stays positive if no tie point's gap is 8 times another's.
        """
        gaps = np.diff(x, axis=0)
        least = np.maximum(MIN_GAP, gaps.max(axis=1, keepdims=True) / 8)
        push = np.cumsum(np.vstack([np.zeros_like(x[0]), np.maximum(least - gaps, 0)]), axis=0)
        return replace(self, x=np.ascontiguousarray(x + push - np.median(push, axis=0)))

    def stiffness(self) -> Stiffness:
        """The weights of the similarity and curvature errors."""
        gaps = np.diff(self.wells).astype(np.float64)
        left, right = gaps[:-1], gaps[1:]
        left_share, variance = np.zeros(len(self.x)), np.full(len(self.x), np.inf)
        if len(gaps):
            left_share[1:] = np.r_[right / (left + right), 1]
            # Interpolation across empty wells errs as a cubic spline's bending allows.
            variance[1:-1] = SIMILARITY_VARIANCE * 2 * (left * right) ** 2 / (left + right)
            variance[[0, -1]] = OUTER_VARIANCE * gaps[[0, -1]] ** 2
        t, dt = self.t, self.t[1]
        primer = np.exp(-t / PRIMER_LENGTH)
        outer = 1 + np.linspace(-1, 1, len(self.x))[:, None] ** 2
        return Stiffness(
            left_share,
            1 / (variance[:, None] * outer * dt * (1 + PRIMER_SIMILARITY * primer[1:])),
            1 / (CURVATURE_VARIANCE * outer * dt**3 * (1 + PRIMER_CURVATURE * primer[1:-1])),
        )
