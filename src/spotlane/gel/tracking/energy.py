"""The annealer's error function: peak, spacing, similarity and curvature errors.

A move changes a few tie points, so the error is only ever summed over the patch that they reach.
"""

from typing import NamedTuple

import numpy as np

from spotlane.arrays import Floats
from spotlane.gel.tracking.fitting import PEAK_SCATTER
from spotlane.gel.tracking.model import PRIMER_LENGTH, ModelLanes, Peaks, Stiffness, bound_peak
from spotlane.gel.tracking.spacing import SpaceMap
from spotlane.kernels import kernel

# How far two neighbouring lanes may be from the space map's distance at no cost, in spacings. It
# doubles toward the first scan and toward the outer lanes.
SPACING_TOLERANCE = 0.12
SPACING_WEIGHT = 100.0
# With the weights that suit the finished lanes, a single tie point could hardly move.
REGULARITY_WEIGHT = 0.2
# A peak beyond an outer lane has no second bounding lane. It pulls only from this near.
OUTER_REACH = 1.0
# A spline strays this little from the span of a segment's two tie points.
OVERSHOOT = 0.25


class Spacing(NamedTuple):
    """For each tie point (lanes - 1, ties): the distance to expect to the next lane's."""

    expected: Floats
    tolerance: Floats


def expected_spacing(lanes: ModelLanes, space: SpaceMap) -> Spacing:
    """Step through the space map from each lane, once for each well up to the next lane."""
    wells = np.diff(lanes.wells)[:, None]
    reached = lanes.x[:-1].copy()
    for well in range(wells.max(initial=0)):
        reached += np.where(well < wells, space.at(reached + 0.5, lanes.t), 0)
    outer = np.linspace(-1, 1, len(wells))[:, None] ** 4
    tolerance = SPACING_TOLERANCE * wells * (1 + outer) * (1 + np.exp(-lanes.t / PRIMER_LENGTH))
    return Spacing(reached - lanes.x[:-1], tolerance)


@kernel
def peak_error(before: float, after: float) -> float:
    """Dp Dn / D for a peak at these distances from its bounding lanes: zero on either lane."""
    near, far = min(before, after), max(before, after)
    if far == np.inf:
        near = min(near, OUTER_REACH)
        far = 2 * OUTER_REACH - near
    return near * far / (near + far)


@kernel
def patch_error(
    x: Floats,
    patch: tuple[int, int, int, int],
    peaks: Peaks,
    spacing: Spacing,
    stiffness: Stiffness,
) -> float:
    """All errors that depend on the tie points x[left:right, top:bottom] of `patch`.

    A few more are included, but which ones does not depend on those tie points.
    """
    left, right, top, bottom = patch
    lanes, ties = x.shape
    misses = 0.0
    for segment in range(max(top - 2, 0), min(bottom + 1, ties - 1)):
        low, high = -np.inf, np.inf
        if left > 0:
            low = min(x[left - 1, segment], x[left - 1, segment + 1]) - OVERSHOOT
        if right < lanes:
            high = max(x[right, segment], x[right, segment + 1]) + OVERSHOOT
        n, stop = peaks.starts[segment], peaks.starts[segment + 1]
        while n < stop and peaks.x[n] < low:
            n += 1
        lane = left
        while n < stop and peaks.x[n] < high:
            lane, before, after = bound_peak(x, peaks, n, lane)
            misses += peak_error(before, after)
            n += 1

    gaps, irregularity = 0.0, 0.0
    for lane in range(max(left - 1, 0), min(right, lanes - 1)):
        for tie in range(top, bottom):
            off = abs(x[lane + 1, tie] - x[lane, tie] - spacing.expected[lane, tie])
            gaps += max(off - spacing.tolerance[lane, tie], 0.0) ** 2
    for lane in range(max(left - 1, 0), min(right + 1, lanes)):
        share = stiffness.left_share[lane]
        previous, following = max(lane - 1, 0), min(lane + 1, lanes - 1)
        for tie in range(max(top - 1, 0), min(bottom, ties - 1)):
            step = x[lane, tie + 1] - x[lane, tie]
            step -= share * (x[previous, tie + 1] - x[previous, tie])
            step -= (1 - share) * (x[following, tie + 1] - x[following, tie])
            irregularity += stiffness.similarity[lane, tie] * step**2
    for lane in range(left, right):
        for tie in range(max(top - 2, 0), min(bottom, ties - 2)):
            bend = x[lane, tie] - 2 * x[lane, tie + 1] + x[lane, tie + 2]
            irregularity += stiffness.curvature[lane, tie] * bend**2
    return misses / PEAK_SCATTER + (SPACING_WEIGHT * gaps + REGULARITY_WEIGHT * irregularity) / 2


def total_error(lanes: ModelLanes, peaks: Peaks, space: SpaceMap) -> float:
    """The error of the whole gel."""
    whole = (0, len(lanes.x), 0, len(lanes.t))
    return patch_error(lanes.x, whole, peaks, expected_spacing(lanes, space), lanes.stiffness())
