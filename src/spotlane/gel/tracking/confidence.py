"""How sure it is that a lane is followed from end to end."""

import numpy as np
from numpy.typing import NDArray

from spotlane.gel.tracking.comb import Comb
from spotlane.gel.tracking.model import ModelLanes, Peaks

# The comb's log-odds take the peaks as independent and its priors as exact. Neither is so, and a
# rival this far behind still counts for 1/e.
EVIDENCE_SCALE = 6.0
# A peak further than this from its nearest lane, in spacings, is an orphan.
ORPHAN = 0.25
# Orphans are counted in patches of this many lanes and spline segments to either side.
PATCH_LANES, PATCH_SEGMENTS = 1, 2
# In a patch where the lanes are lost, this share of the peaks are orphans; and the odds of that
# being so anywhere along a lane, before any peak is seen.
LOST_ORPHANS = 0.4
LOST_ODDS = 0.003


def agreement(lanes: ModelLanes, peaks: Peaks, combs: list[Comb]) -> NDArray[np.float64]:
    """(lanes,) the weight of the readings that group each lane's peaks as the lanes do.

    `peaks` are those that the combs were laid on.
    """
    owner, miss = lanes.nearest(peaks)
    count = len(lanes.x)
    weights = np.exp([(comb.evidence - combs[0].evidence) / EVIDENCE_SCALE for comb in combs])
    agreed = np.zeros(count)
    for comb, weight in zip(combs, weights, strict=True):
        if weight < 1e-3:
            break
        wells = comb.wells[peaks.order]
        read = ~np.isnan(wells)
        numbers, well = np.unique(wells[read], return_inverse=True)
        on = abs(miss[read]) < 2 * ORPHAN
        shared = np.zeros((count, len(numbers)))
        np.add.at(shared, (owner[read][on], well[on]), 1)
        own, most = shared.argmax(1), shared.max(1)
        agreed += weight * ((shared.sum(1) == most) & (np.bincount(well)[own] == most))
    share: NDArray[np.float64] = agreed / weights.sum()
    return share


def closeness(lanes: ModelLanes, peaks: Peaks) -> NDArray[np.float64]:
    """(lanes,) the probability that the orphans near a lane are only strays."""
    owner, miss = lanes.nearest(peaks)
    count, ties = lanes.x.shape
    orphan = abs(miss) > ORPHAN
    strays = float(np.clip(orphan.mean(), 0.02, 0.1))
    odds = np.where(orphan, LOST_ORPHANS / strays, (1 - LOST_ORPHANS) / (1 - strays))
    segment = np.repeat(np.arange(ties - 1), np.diff(peaks.starts))
    cell = owner * (ties - 1) + segment
    near = abs(miss) < 1.5
    cells = np.bincount(cell, np.log(odds) * near, count * (ties - 1)).reshape(count, -1)
    padded = np.pad(cells, [[PATCH_LANES], [PATCH_SEGMENTS]])
    window = (2 * PATCH_LANES + 1, 2 * PATCH_SEGMENTS + 1)
    patches = np.lib.stride_tricks.sliding_window_view(padded, window).sum((2, 3))
    sure: NDArray[np.float64] = 1 / (1 + LOST_ODDS * np.exp(patches.clip(max=50)).mean(1))
    return sure
