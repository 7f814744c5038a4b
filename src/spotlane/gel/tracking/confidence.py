"""How sure it is that a lane is followed from end to end.

A lane that has jumped its track lies as close to its peaks as any other, so closeness says little.
What does is how much evidence the gel offers, whether the peaks around a lane are where the others
foretell them, and whether rival readings of the peaks draw the same lane.
"""

import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats
from spotlane.gel.tracking.comb import USUAL_STRAYS, Comb, forecast_wells
from spotlane.gel.tracking.model import ModelLanes, index_peaks

# A peak this near a lane, in spacings, is taken to be its own; further than BESIDE it is in the
# margin or among empty wells, and says nothing of the lane.
OWN, BESIDE = 1 / 3, 1.5
# The comb's log-odds take its priors as exact, which they are not: a rival this far behind still
# counts for 1/e.
EVIDENCE_SCALE = 15.0
# The neighbourhood in which a lane's peaks are judged: Gaussian widths in wells and in runs.
PATCH_WELLS, PATCH_TIME = 2.5, 0.05
# Log-odds per unit of each sign of trouble. Their proportions come from a logistic regression on
# simulated gels, sparse and flawed enough to lose lanes on. The offset leans to caution: nine in
# ten wrong lanes fall below a half, at the price of doubting right lanes on such gels.
PER_EVIDENCE, PER_FIT, PER_DISSENT, OFFSET = 6.6, 5.0, -1.4, -17.2
# More evidence than this for each lane is no guard against a local fault.
AMPLE_EVIDENCE = 8.0
# A lane with less than this share of the usual number of peaks may be strays that happen to align.
THIN_LANE = 0.25


def lane_confidence(lanes: ModelLanes, peaks: Floats, combs: list[Comb], scatter: float) -> Floats:
    """(lanes,) from 0 to 1, given the peaks (x, t) that the rival `combs` were laid on."""
    indexed = index_peaks(peaks, lanes.x.shape[1])
    (nearest, miss), unsort = lanes.nearest(indexed), np.argsort(indexed.order)
    nearest, miss = nearest[unsort], miss[unsort]
    count = len(lanes.x)
    own = np.bincount(nearest, abs(miss) < OWN, count)
    # Peaks that keep to the loaded wells, and off the gel's edges, are evidence too.
    evidence = combs[0].evidence + own.sum() * np.log((np.ptp(lanes.wells) + 3) / count)
    agreement = _agreement(np.where(abs(miss) < 0.5, nearest, count), count, combs)
    odds = np.exp(
        PER_EVIDENCE * np.log(np.clip(evidence / count, 0.1, AMPLE_EVIDENCE))
        + PER_FIT * _worst_fit(lanes, peaks, nearest, abs(miss), scatter)
        + PER_DISSENT * np.log(1.01 - agreement)
        + OFFSET
    )
    support = np.minimum(own / max(THIN_LANE * float(np.median(own)), 1), 1) ** 2
    return np.asarray(odds / (1 + odds) * np.minimum(2 * agreement, 1) * support)


def _agreement(owner: NDArray[np.int64], count: int, combs: list[Comb]) -> Floats:
    """(lanes,) the weight of the readings that give one well to a lane's peaks, and to no others.

    `owner` is each peak's lane, or `count` for a peak on none.
    """
    weights = np.exp([(comb.evidence - combs[0].evidence) / EVIDENCE_SCALE for comb in combs])
    agreed = np.zeros(count)
    for comb, weight in zip(combs, weights, strict=True):
        read = ~np.isnan(comb.wells)
        if weight > 1e-3:
            numbers, well = np.unique(comb.wells[read], return_inverse=True)
            shared = np.zeros((count + 1, len(numbers)))
            np.add.at(shared, (owner[read], well), 1)
            own, most = shared[:-1].argmax(1), shared[:-1].max(1)
            agreed += weight * ((shared[:-1].sum(1) == most) & (shared.sum(0)[own] == most))
    return np.asarray(agreed / weights.sum())


def _worst_fit(
    lanes: ModelLanes, peaks: Floats, nearest: NDArray[np.int64], distance: Floats, scatter: float
) -> Floats:
    """(lanes,) the mean log-odds of the peaks around a lane, where along it that is lowest.

    Each peak is judged by a comb fitted to the others, so bending a lane to it earns nothing.
    """
    wells = lanes.wells[nearest]
    expected, variance = forecast_wells(peaks, wells, distance < OWN, scatter)
    misses = (expected[:, None] - lanes.wells) ** 2 / variance[:, None]
    density = np.exp(-misses / 2).sum(1) / np.sqrt(2 * np.pi * variance)
    log_odds = np.log(USUAL_STRAYS + (1 - USUAL_STRAYS) * density)

    across = np.exp(-0.5 * ((lanes.wells[:, None] - wells) / PATCH_WELLS) ** 2) * (
        distance < BESIDE
    )
    along = np.exp(-0.5 * ((peaks[:, 1:] - lanes.t) / PATCH_TIME) ** 2)
    # Two imagined peaks that fit fairly speak for a stretch that has no real ones.
    return np.asarray((((across * log_odds) @ along + 1.5) / (across @ along + 2)).min(1))
