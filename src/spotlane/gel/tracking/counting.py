"""Which wells were loaded, and how many empty ones lie between them."""

import math

import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats, Indices
from spotlane.errors import AnalysisError
from spotlane.gel.tracking.fitting import fit_lanes, settle_lanes
from spotlane.gel.tracking.model import ModelLanes, Peaks, bound_peaks, index_peaks
from spotlane.gel.tracking.spacing import MAP_CELL, SHORT_GAP

# A lane's peaks lie within this many spacings of it, and two lanes at least this far apart.
ON_LANE = 0.2
APART = 0.6
# The chance that stray peaks alone make an empty well look loaded.
FALSE_LANE = 1e-4

NO_LANES = (
    "The bands do not line up in lanes. Check that the lanes run from top to bottom, "
    "or draw them with `spotlane review`."
)


def lanes_on_comb(peaks: Floats, wells: Floats, ties: int) -> ModelLanes:
    """A lane through the peaks (x, t) of each well; `wells` (n,) is NaN for strays."""
    numbers, counts = np.unique(wells[~np.isnan(wells)], return_counts=True)
    if not len(numbers):
        raise AnalysisError(NO_LANES)
    # Wells with far fewer peaks than most are left to `count_lanes`, which can test them.
    numbers = numbers[counts >= np.median(np.repeat(counts, counts)) / 4]
    kept = np.isin(wells, numbers)
    peaks, owner = peaks[kept], np.searchsorted(numbers, wells[kept])
    centres = np.bincount(owner, peaks[:, 0]) / np.bincount(owner)
    straight = ModelLanes(np.repeat(centres[:, None], ties, axis=1), numbers.astype(np.int64))
    indexed = index_peaks(peaks, ties)
    lanes = fit_lanes(straight, indexed, owner[indexed.order], np.ones(len(owner)))
    return settle_lanes(lanes, indexed)


def count_lanes(guides: ModelLanes, peaks: Peaks) -> ModelLanes:
    """The loaded lanes: wherever more peaks line up along the guides than strays would.

    A lane need not sit on the comb: one that is off it is found between its neighbours.
    """
    place = np.sort(comb_places(guides, peaks))
    centres = _summits(place)
    least = _least_count(_stray_rate(place, guides.wells) * 2 * ON_LANE)
    centres = centres[_count_near(place, centres) >= least]
    if not len(centres):
        raise AnalysisError(NO_LANES)
    beyond = centres - centres.clip(guides.wells[0], guides.wells[-1])
    x = np.column_stack([np.interp(centres, guides.wells, tie) + beyond for tie in guides.x.T])
    # A flaw widens a gap for a while, so gaps are measured all along the run but for its ends.
    first, last = (np.quantile(peaks.t, [0.1, 0.9]) * (x.shape[1] - 1)).round().astype(int)
    return ModelLanes(x, _number_wells(x[:, first : last + 1].mean(1)))


def comb_places(guides: ModelLanes, peaks: Peaks) -> Floats:
    """Each peak's well number, with a fraction, as the lanes that bound it give it."""
    following, before, after = bound_peaks(guides.x, peaks)
    wells = guides.wells
    place = np.where(following == 0, wells[0] - after, wells[-1] + before)
    inner = (following > 0) & (following < len(wells))
    share = before[inner] / (before + after)[inner]
    place[inner] = np.interp(following[inner] - 1 + share, np.arange(len(wells)), wells)
    return np.asarray(place)


def _summits(place: Floats) -> Floats:
    """The centres of the densest groups among sorted places, no two closer than APART."""
    free = np.ones(len(place), np.bool_)
    centres = []
    for n in np.argsort(-_count_near(place, place), kind="stable"):
        if free[n]:
            start, stop = np.searchsorted(place, place[n] + np.array([-ON_LANE, ON_LANE]))
            centres.append(place[start:stop].mean())
            start, stop = np.searchsorted(place, centres[-1] + np.array([-APART, APART]))
            free[start:stop] = False
    return np.sort(centres)


def _number_wells(x: Floats) -> NDArray[np.int64]:
    """Well numbers for lanes at x: each gap over the spacing that the small gaps near it show."""
    gaps, middle = np.diff(x), (x[1:] + x[:-1]) / 2
    wells = np.maximum(gaps.round(), 1)
    near = np.exp(-0.5 * ((middle[:, None] - middle) / (gaps[:, None] + MAP_CELL)) ** 2)
    near *= wells <= SHORT_GAP
    # Where no small gap is near, a tenth of an imagined one at the usual spacing takes over.
    spacing = ((near * gaps).sum(1) + 0.1) / ((near * wells).sum(1) + 0.1)
    return np.cumsum(np.r_[1, np.maximum(np.round(gaps / spacing), 1)]).astype(np.int64)


def _stray_rate(place: Floats, wells: NDArray[np.int64]) -> float:
    """Stray peaks per spacing, from those that lie about halfway between the comb's teeth."""
    halfway = np.arange(wells[0] - 1, wells[-1] + 1) + 0.5
    counts = _count_near(place, halfway)
    # A lane off the comb must not pass for strays.
    seen = np.minimum(counts, 3 * np.median(counts) + 3).sum()
    # A small count may be low by chance, though not by more than a few percent of all peaks.
    unseen = min(1 + math.sqrt(seen), 0.015 * len(place))
    return float((seen + unseen) / len(counts) / (2 * ON_LANE))


def _count_near(place: Floats, centres: Floats) -> Indices:
    """How many of the sorted places lie within ON_LANE of each centre."""
    return np.searchsorted(place, centres + ON_LANE) - np.searchsorted(place, centres - ON_LANE)


def _least_count(expected: float) -> int:
    """The fewest peaks that a Poisson count with this mean reaches less often than FALSE_LANE."""
    count, tail = 0, 1.0
    while tail > FALSE_LANE:
        tail -= math.exp(count * math.log(expected) - expected - math.lgamma(count + 1))
        count += 1
    return count
