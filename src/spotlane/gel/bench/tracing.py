"""From a tier's chosen candidates to lanes in the image, each with its confidence."""

from dataclasses import replace

import numpy as np

from spotlane.arrays import Floats, Mask, Plane
from spotlane.gel.bench.comb import OFF_COMB, Candidates, confidence, number_wells
from spotlane.gel.bench.extent import lane_ends
from spotlane.gel.bench.straightening import Tier
from spotlane.gel.bench.warp import Ridges, along
from spotlane.gel.bench.window import Window
from spotlane.gel.lanes import Lane

TIE_POINTS = 4
"""Of a short lane: enough for its slight bend, and few enough to drag by hand."""

MOST_TIE_POINTS = 16

LONG = 25
"""Lanes of more than this many pitches, as on a sequencing gel, bend more than the warp can."""

PLAIN = 0.4
"""The weight from which a ridge point is beyond doubt."""

ASTRAY = 0.15
"""The share of the ridges about a lane that may miss it before it is doubtful."""

CLUTTERED = 0.5
"""The share of clutter in a lane's relief from which a band there is in doubt."""


def trace_lanes(
    window: Window, tier: Tier, chosen: Candidates, number: int, height: int
) -> list[Lane]:
    """The chosen candidates as the lanes of tier `number`, in an image `height` rows tall."""
    points = window.from_map(np.c_[tier.ridges.x, tier.ridges.y + tier.top])
    plain = points[tier.ridges.weight > PLAIN]
    pitch = tier.pitch * window.map_step
    length = np.ptp(plain[:, 1]) / pitch
    ties = min(round(length / 5), MOST_TIE_POINTS) if length > LONG else TIE_POINTS
    lanes = _along_warp(window, tier, chosen, number, height, ties)
    if length > LONG and len(lanes) > 1:
        lanes = _annealed(lanes, plain, pitch, ties)
    astray = _shares_astray(lanes, tier.ridges, points, pitch)
    return [
        replace(lane, confidence=lane.confidence / (1 + (share / ASTRAY) ** 4))
        for lane, share in zip(lanes, astray, strict=True)
    ]


def _annealed(lanes: list[Lane], points: Floats, pitch: float, ties: int) -> list[Lane]:
    """The lanes bent to the ridge `points` by the tracker, each keeping its own ends."""
    # Imported late: its compiled kernels take longer to load than a short gel takes to analyse.
    from spotlane.gel.tracking.tracker import refine_lanes

    annealed = []
    for lane, bent in zip(lanes, refine_lanes(lanes, points, pitch, ties), strict=True):
        y = np.linspace(lane.top, lane.bottom, ties)
        annealed.append(replace(lane, tie_points=np.c_[bent.x_at(y), y]))
    return annealed


def _shares_astray(lanes: list[Lane], ridges: Ridges, points: Floats, pitch: float) -> list[float]:
    """Per lane, the share of the ridge points nearest to it that it misses or takes from another.

    This is what gives away a wrong warp, or two membranes that were taken for one.
    """
    x, y = points.T
    away = abs(np.array([np.interp(y, *lane.tie_points.T[::-1]) for lane in lanes]) - x) / pitch
    nearest, distance = away.argmin(axis=0), away.min(axis=0)
    counted = (distance < 0.6) & (ridges.weight > PLAIN)
    wrong = (distance > OFF_COMB) | (nearest != ridges.by_majority(nearest))
    about = np.bincount(nearest, counted, len(lanes))
    missed = np.bincount(nearest, counted & wrong, len(lanes))
    return [float(share) for share in missed / (about + 1)]


def _along_warp(
    window: Window, tier: Tier, chosen: Candidates, number: int, height: int, ties: int
) -> list[Lane]:
    """The chosen candidates as lanes of an image that is `height` rows tall."""
    x = tier.courses(chosen.places)
    centre, clutter = along(tier.maps.centre, x), along(tier.maps.clutter, x)
    ends = lane_ends(centre, along(tier.maps.run, x))
    wells, off_comb = number_wells(chosen.places, tier.pitch)
    sureness = confidence(chosen.strength, off_comb)
    widths = _widths(tier, x, centre) * window.map_step
    lanes = []
    for n, place in enumerate(chosen.places):
        rows = np.linspace(ends[n, 0], ends[n, 1], 3 * len(centre))
        line = window.from_map(np.c_[tier.warp.x(np.array([place]), rows), rows + tier.top])
        y = np.linspace(max(line[0, 1], 0), min(line[-1, 1], height - 1), ties)
        points = np.c_[np.interp(y, line[:, 1], line[:, 0]), y]
        lane = Lane(points, float(widths[n]), number, int(wells[n]), float(sureness[n]))
        shares = np.interp(rows, np.arange(len(clutter)), clutter[:, n])
        lanes.append(replace(lane, clutter=_stretches(line[:, 1], shares > CLUTTERED)))
    return lanes


def _stretches(y: Floats, marked: Mask) -> tuple[tuple[float, float], ...]:
    """The first and last `y` of each run of marked rows."""
    changes = np.flatnonzero(np.diff(marked, prepend=False, append=False))
    borders = np.interp(changes - 0.5, np.arange(len(y)), y).tolist()
    return tuple(zip(borders[::2], borders[1::2], strict=True))


def _widths(tier: Tier, x: Floats, centre: Plane) -> Floats:
    """Each lane's band width; that of the whole tier where the lane shows little."""
    weight = centre.astype(np.float64) ** 4
    summed = (weight * along(tier.maps.width, x)).sum(axis=0)
    return np.asarray((summed + tier.maps.typical(tier.maps.width)) / (weight.sum(axis=0) + 1))
