"""The lane tracker: from band centres to numbered lanes, without being told how many there are."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from spotlane.arrays import Floats
from spotlane.errors import AnalysisError, InputError
from spotlane.gel.lanes import Lane, lane_tracks
from spotlane.gel.tracking.annealing import Schedule, anneal
from spotlane.gel.tracking.comb import FEWEST_PEAKS, TOO_FEW, Comb, lay_combs
from spotlane.gel.tracking.confidence import OWN, lane_confidence
from spotlane.gel.tracking.counting import NO_LANES, count_lanes, lanes_on_comb
from spotlane.gel.tracking.fitting import settle_lanes
from spotlane.gel.tracking.model import ModelLanes, Peaks, index_peaks
from spotlane.gel.tracking.spacing import (
    MIN_SPACING,
    space_map,
    spacing_from_scatter,
    thin_peaks,
    well_spacing,
)
from spotlane.limits import MAX_BANDS, MAX_PIXELS, MAX_WELLS, check_limit

Tracking = Literal["comb", "annealing"]

SCHEDULES: dict[Tracking, Schedule] = {
    # The comb leaves only local faults, and a hot start would melt what it got right.
    "comb": Schedule(hottest=0.5, stages=4, moves=2),
    "annealing": Schedule(hottest=3.0, stages=30, moves=10),
}
# Enough to follow the swing of the primer region, which fades within a tenth of the run.
TIE_POINTS = 25
# Rows of the peak images that the comb and the annealer see.
COMB_ROWS, ANNEALING_ROWS = 32, 64
# The middle scans hold this share of the peaks.
MIDDLE = 0.6
# The log-odds that a comb needs. On peaks placed at random, the best one stays below zero.
MIN_EVIDENCE = 3.0
# Failing that, the confidence that some lane needs. Chance alignments get almost none.
MIN_CONFIDENCE = 0.2
# Two sound trackings may differ by this many peaks on no lane, beside their counting noise.
CHANCE_ORPHANS = 15
# Bands leave a gap to the next lane's; where only their centres are known, assume this share.
BAND_WIDTH = 0.8
# In band widths. A longer distance lies between far lanes or groups of them, and spans many wells.
WIDEST_SPACING = 4.0


def track(peaks: ArrayLike, shape: tuple[int, int], tracking: Tracking = "comb") -> Floats:
    """Follow the lanes of a gel through its band centres.

    Args:
        peaks: (n, 2) x and y of the band centres in pixels. A few may be missing or false.
        shape: The image's height and width. Lanes run from top to bottom.
        tracking: "comb" lays one warped comb over the whole run and then anneals it briefly.
            "annealing" tracks only the middle scans first, and anneals the rest from there.

    Returns:
        (lanes, height): each loaded lane's x at every row, from left to right.

    Raises:
        AnalysisError: The peaks do not line up in lanes.
    """
    return lane_tracks(track_lanes(peaks, shape, tracking), shape[0])


def track_lanes(
    peaks: ArrayLike,
    shape: tuple[int, int],
    tracking: Tracking = "comb",
    *,
    band_width: float | None = None,
    schedule: Schedule | None = None,
) -> tuple[Lane, ...]:
    """Like `track`, but gives each lane as a spline with its well number and confidence.

    `band_width` in pixels, if known, becomes the lanes' width and helps on a gel of few lanes.
    `schedule` replaces the annealing schedule that goes with `tracking`.
    """
    if tracking not in SCHEDULES:
        raise InputError(f"tracking cannot be {tracking!r}. Choose {' or '.join(SCHEDULES)}.")
    if band_width is not None and not 0 < band_width < np.inf:
        raise InputError("band_width must be a positive number of pixels.")
    points = _checked(peaks, shape) / [1, shape[0] - 1]
    spacing = _spacing(points, shape[1], band_width)
    points /= [spacing, 1]
    check_limit(int(np.ptp(points[:, 0])), MAX_WELLS, "wells across the gel", "Crop the image.")
    space = space_map(thin_peaks(points, 2 * ANNEALING_ROWS))
    few, thinned = thin_peaks(points, COMB_ROWS), thin_peaks(points, ANNEALING_ROWS)
    every, many = index_peaks(points, TIE_POINTS), index_peaks(thinned, TIE_POINTS)

    combs = lay_combs(few, space.scatter)
    schedule = schedule or SCHEDULES[tracking]
    if tracking == "comb":
        lanes = count_lanes(_best_guides(few, combs, every), every)
        lanes = anneal(lanes, many, space, schedule)
    else:  # the whole comb then serves only to judge the result
        lanes = _track_middle(points, space.scatter)
        for seed in range(2):  # count again in between: a lane may be bare in the middle scans
            lanes = count_lanes(anneal(lanes, many, space, schedule, seed), every)
    lanes = settle_lanes(lanes, many)

    confidence = lane_confidence(lanes, few, combs, space.scatter).round(3)
    # One or two lanes make a poor comb, so a lane that is trusted on other grounds also counts.
    if combs[0].evidence < MIN_EVIDENCE and confidence.max() < MIN_CONFIDENCE:
        raise AnalysisError(NO_LANES)
    rows, width = lanes.t * (shape[0] - 1), band_width or BAND_WIDTH * spacing
    return tuple(
        Lane(np.c_[x * spacing, rows], width, well=int(well), confidence=float(sure))
        for x, well, sure in zip(lanes.x, lanes.wells, confidence, strict=True)
    )


def _spacing(peaks: Floats, width: int, band_width: float | None) -> float:
    """The distance between wells in pixels. Too few lanes show none, and then a rough one does."""
    if band_width:
        rough = band_width / BAND_WIDTH
        seen = well_spacing(peaks, max(MIN_SPACING, band_width / 2)) or rough
        return seen / round(seen / rough) if seen > WIDEST_SPACING * band_width else seen
    if spacing := well_spacing(peaks) or spacing_from_scatter(peaks, width):
        return spacing
    raise AnalysisError(NO_LANES)


def _best_guides(few: Floats, combs: list[Comb], every: Peaks) -> ModelLanes:
    """Lanes along the likeliest comb, unless a suppler one's leave clearly fewer peaks off them.

    A supple comb pays for its freedom all over the gel, so it can lose to a stiff one that slips in
    a single deep flaw. The peaks that the combs were not shown give that away.
    """
    best = {comb.flaws: comb for comb in reversed(combs) if comb.flaws >= combs[0].flaws}
    guides = [lanes_on_comb(few, best[flaws].wells, TIE_POINTS) for flaws in sorted(best)]
    # A lane more, laid through strays, would always leave fewer.
    guides = [lanes for lanes in guides if len(lanes.x) <= len(guides[0].x)]
    orphans = np.array([(abs(lanes.nearest(every)[1]) > OWN).sum() for lanes in guides])
    return guides[np.argmax(orphans <= orphans.min() + CHANCE_ORPHANS + 2 * np.sqrt(orphans.min()))]


def _track_middle(peaks: Floats, scatter: float) -> ModelLanes:
    """Count and track the lanes in the middle scans only, and continue them in straight lines."""
    margin = int(len(peaks) * (1 - MIDDLE) / 2)
    middle = peaks[margin : len(peaks) - margin]
    few = thin_peaks(middle, COMB_ROWS)
    guides = lanes_on_comb(few, lay_combs(few, scatter)[0].wells, TIE_POINTS)
    return count_lanes(guides, index_peaks(middle, TIE_POINTS))


def refine_lanes(
    lanes: Sequence[Lane], peaks: ArrayLike, spacing: float, tie_points: int = 4
) -> tuple[Lane, ...]:
    """Bend one tier's lanes, already counted and roughly placed, to the band centres near them.

    Args:
        lanes: From left to right, with rising well numbers. A lane without a band of its own
            follows its neighbours. All come back spanning the rows that any of them spans.
        peaks: (n, 2) x and y of the band centres in pixels.
        spacing: The distance between wells in pixels.
        tie_points: In each lane; 2 gives straight lanes.
    """
    top, bottom = min(lane.top for lane in lanes), max(lane.bottom for lane in lanes)
    points = (np.asarray(peaks, np.float64).reshape(-1, 2) - [0, top]) / [spacing, bottom - top]
    points = points[(points[:, 1] >= 0) & (points[:, 1] <= 1)]
    if not len(points):
        return tuple(lanes)
    rows = np.linspace(top, bottom, tie_points)
    x = np.array([lane.x_at(rows.clip(lane.top, lane.bottom)) for lane in lanes]) / spacing
    model = ModelLanes(x, np.array([lane.well for lane in lanes], np.int64)).moved(x)
    indexed = index_peaks(points, tie_points)
    model = anneal(settle_lanes(model, indexed), indexed, space_map(points), SCHEDULES["comb"])
    return tuple(
        replace(lane, tie_points=np.c_[x * spacing, rows])
        for lane, x in zip(lanes, settle_lanes(model, indexed).x, strict=True)
    )


def _checked(peaks: ArrayLike, shape: tuple[int, int]) -> Floats:
    """The peaks as an (n, 2) array sorted by y, so that the order they came in does not matter."""
    try:
        points = np.asarray(peaks, np.float64)
        height, width = map(operator.index, shape)
    except (TypeError, ValueError):
        raise InputError(
            "Give the peaks as (n, 2) numbers, and the shape as (height, width)."
        ) from None
    if points.size and (points.ndim != 2 or points.shape[1] != 2 or not np.isfinite(points).all()):
        raise InputError("The peaks must be an (n, 2) array of finite x and y.")
    if height < 2 or width < 1:
        raise InputError(f"An image of shape {shape} is too small to hold a lane.")
    check_limit(height * width, MAX_PIXELS, "pixels in the gel", "Crop or bin the image.")
    check_limit(len(points), MAX_BANDS, "peaks", "Keep only the clear ones.")
    if points.size and ((points < -1) | (points > [width, height])).any():
        raise InputError(
            f"Some peaks lie outside an image of {height} rows and {width} columns. "
            "Give each peak as x then y, and the shape as height then width."
        )
    if points.size < 2 * FEWEST_PEAKS:
        raise AnalysisError(TOO_FEW)
    return points[np.lexsort(points.T)]
