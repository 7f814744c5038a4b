"""How sure it is that a lane is followed from end to end.

A lane that has jumped its track lies as close to its peaks as any other, so closeness says little.
What does is whether rival readings of the peaks draw the same lane, whether its first and last
peaks could be read otherwise, and whether the peaks around it are where the others foretell them.
"""

import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats
from spotlane.gel.tracking.comb import Comb, forecast_wells, reread_end
from spotlane.gel.tracking.counting import comb_places
from spotlane.gel.tracking.model import ModelLanes, index_peaks

# A peak this near a lane, in spacings, is taken to be its own; further than BESIDE it is in the
# margin or among empty wells, and says nothing of the lane.
OWN, BESIDE = 1 / 3, 1.5
# A reading that puts a peak this many wells from where the lanes do has moved them.
MOVED = 0.4
# The comb's log-odds take its priors as exact, which they are not: a rival this far behind still
# counts for 1/e.
EVIDENCE_SCALE = 15.0
# Lanes bend together, so dissent about one also falls on the others, fading over this many wells.
DISSENT_REACH = 1.0
# The neighbourhood in which a lane's peaks are judged: Gaussian widths in wells and in runs.
PATCH_WELLS, PATCH_TIME = 4.0, 0.04
# So many imagined peaks that fit this well speak for a stretch that has no real ones.
IMAGINED, USUAL_FIT = 2.0, 0.8
# Log-odds per unit of each sign of trouble, from a logistic regression on simulated gels that are
# sparse and flawed enough to lose lanes on. The offset leans to caution: a lane falls below a half
# when its chance of being wrong passes about 3%.
PER_FIT, PER_DISSENT, PER_SLIP, OFFSET = 12.7, -0.7, -0.87, -11.1
# Dissent and the chance of a slip that are smaller than these tell no more than none at all.
LEAST_DISSENT, LEAST_SLIP = 0.01, 0.05
# Log-odds for each lane. Chance alignments stay well below the first; above the second, the ends
# have too many peaks to slip unnoticed.
SOUND_EVIDENCE, AMPLE_EVIDENCE = 4.0, 15.0
# A lane with less than this share of the usual number of peaks may be strays that happen to align.
THIN_LANE = 0.5


def lane_confidence(lanes: ModelLanes, peaks: Floats, combs: list[Comb], scatter: float) -> Floats:
    """(lanes,) from 0 to 1, given the peaks (x, t) that the rival `combs` were laid on."""
    indexed = index_peaks(peaks, lanes.x.shape[1])
    (nearest, miss), unsort = lanes.nearest(indexed), np.argsort(indexed.order)
    nearest, distance = nearest[unsort], abs(miss[unsort])
    place, count = comb_places(lanes, indexed)[unsort], len(lanes.x)
    own = np.bincount(nearest, distance < OWN, count)
    if not own.any():
        return np.zeros(count)
    wells = np.where(distance < OWN, lanes.wells[nearest], np.nan)
    # Peaks that keep to the loaded wells, and off the gel's edges, are evidence too.
    evidence = (combs[0].evidence + own.sum() * np.log((np.ptp(lanes.wells) + 3) / count)) / count
    agreement = _agreement(np.where(distance < 0.5, nearest, count), count, combs)
    nearness = np.exp(-abs(lanes.wells[:, None] - lanes.wells) / DISSENT_REACH)
    slip = _slip_chance(lanes, peaks, wells, place, scatter) if evidence < AMPLE_EVIDENCE else 0
    among_lanes = np.where(distance < BESIDE, place, np.inf)
    odds = np.exp(
        PER_FIT * _worst_fit(lanes, peaks, wells, among_lanes, scatter)
        + PER_DISSENT * np.log((nearness * (LEAST_DISSENT + 1 - agreement)).max(1))
        + PER_SLIP * np.log(LEAST_SLIP + slip)
        + OFFSET
    )
    support = np.minimum(own / max(THIN_LANE * float(np.median(own)), 1), 1)
    support *= np.clip(evidence / SOUND_EVIDENCE, 0, 1)
    return np.asarray(odds / (1 + odds) * np.minimum(2 * agreement, 1) * support**2)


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


def _slip_chance(
    lanes: ModelLanes, peaks: Floats, wells: Floats, place: Floats, scatter: float
) -> Floats:
    """(lanes,) the chance that a lane gains or loses a peak when the run's ends are read again."""
    chance = np.zeros(len(lanes.x))
    for step in (1, -1):
        others, chances = reread_end(peaks, wells, scatter, step)
        reading, peak = np.nonzero(abs(others - place) > MOVED)
        gains = others[reading, peak, None] == lanes.wells
        loses = abs(place[peak, None] - lanes.wells) < MOVED
        changed = np.zeros((len(others), len(chance)), np.bool_)
        np.logical_or.at(changed, reading, gains | loses)
        chance += chances @ changed
    return chance


def _worst_fit(
    lanes: ModelLanes, peaks: Floats, wells: Floats, place: Floats, scatter: float
) -> Floats:
    """(lanes,) how well the peaks around a lane fit, from 0 to 1, where along it that is least.

    Each peak is judged by a comb fitted to the others, so bending a lane to it earns nothing.
    """
    expected, variance = forecast_wells(peaks, wells, scatter)
    fit = np.exp(-0.5 * (expected[:, None] - lanes.wells) ** 2 / variance[:, None]).sum(1)
    across = np.exp(-0.5 * ((lanes.wells[:, None] - place) / PATCH_WELLS) ** 2)
    along = np.exp(-0.5 * ((peaks[:, 1:] - lanes.t) / PATCH_TIME) ** 2)
    total = (across * fit) @ along + IMAGINED * USUAL_FIT
    return np.asarray((total / (across @ along + IMAGINED)).min(1))
