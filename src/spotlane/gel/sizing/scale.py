"""The size at every point of every lane, from the ladder lanes of its tier."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spotlane.arrays import Floats, Mask
from spotlane.errors import InputError
from spotlane.gel.bands.volumes import LaneBands
from spotlane.gel.lanes import Gel
from spotlane.gel.sizing.catalogue import Ladder
from spotlane.gel.sizing.ladders import FEWEST_RUNGS
from spotlane.gel.sizing.smile import Smile, fill_rungs, place, rungs_at
from spotlane.gel.sizing.southern import local_southern
from spotlane.gel.sizing.standards import LadderChoice, LadderSearch, Standard, Verdict

# A band of the last rung's own size falls outside it half the time; this much is not extrapolation.
LEEWAY = 0.02
# A rung that is left out is sized over twice the gap, and so about twice as badly as a band is.
# A ladder too short for that test is taken to be this far off.
LEFT_OUT, UNTESTED = 2.0, 0.05
# Beyond the last rung, the logarithm of a size is in error by this share of the way beyond it.
BEYOND = 0.3
# The slope of a scale is taken over this many rows.
NUDGE = 0.1


@dataclass(frozen=True, eq=False)
class Scale:
    """Where the ladder's rungs would run in one lane.

    Attributes:
        y, sizes: (k,) their rows and their sizes, largest first.
        y_error: (k,) the standard error of those rows; 0 in a lane that holds the ladder.
        curve_error: The relative error of the curve between them.
    """

    y: Floats
    sizes: Floats
    y_error: Floats
    curve_error: float

    def size_at(self, y: Floats) -> Floats:
        """The sizes at rows `y` (n,)."""
        return local_southern(y, self.y, self.sizes)

    def relative_error(self, y: Floats, centring: Floats) -> Floats:
        """The standard error over the size, of bands at rows `y` (n,) give or take `centring`."""
        order = np.argsort(self.y)
        rows = np.hypot(np.interp(y, self.y[order], self.y_error[order]), centring)
        size, next_size = np.log(self.size_at(np.r_[y, y + NUDGE])).reshape(2, -1)
        beyond = size - np.clip(size, *np.log(self.sizes[[-1, 0]]))
        misplaced = rows * (next_size - size) / NUDGE
        return np.asarray(np.sqrt(misplaced**2 + self.curve_error**2 + (BEYOND * beyond) ** 2))

    def covers(self, size: Floats) -> Mask:
        """Whether each size lies within the rungs."""
        least, most = float(self.sizes[-1]), float(self.sizes[0])
        return (size >= least * (1 - LEEWAY)) & (size <= most * (1 + LEEWAY))


@dataclass(frozen=True, eq=False)
class Sizing:
    """What the ladder gave.

    Attributes:
        standards: The lanes that hold it, by the lane's index.
        scales: For every lane; None where its tier has no such lane.
        doubtful: The lanes whose scale rests on a fit that is in doubt.
    """

    ladder: Ladder | None
    standards: dict[int, Standard]
    scales: tuple[Scale | None, ...]
    doubtful: frozenset[int] = frozenset()
    warnings: tuple[str, ...] = ()


def tiers(gel: Gel) -> dict[int, list[int]]:
    """The indices of each tier's lanes."""
    members: dict[int, list[int]] = {}
    for index, lane in enumerate(gel.lanes):
        members.setdefault(lane.tier, []).append(index)
    return members


def size_lanes(
    gel: Gel,
    lanes: Sequence[LaneBands],
    choices: Sequence[LadderChoice],
    ladder: Ladder | None,
    channel: int | None,
) -> Sizing:
    """Find the ladder in each tier, in `channel` (from 1) or in any, and give each lane a scale."""
    scales: list[Scale | None] = [None] * len(lanes)
    if ladder is None:
        return Sizing(None, {}, tuple(scales))
    channels = range(len(gel.channels)) if channel is None else [channel_index(gel, channel)]
    standards: dict[int, Standard] = {}
    doubtful: set[int] = set()
    warnings = []
    for tier, members in tiers(gel).items():
        measured = {index: lanes[index] for index in members}
        verdicts = [
            LadderSearch(measured, choices, ladder, one, gel.crosstalk is not None).verdict()
            for one in channels
        ]
        found = max(verdicts, key=lambda verdict: (verdict.evidence, verdict.doubt is not None))
        standards |= {standard.lane: standard for standard in found.standards}
        if found.standards:
            doubtful.update(members if found.doubt else ())
            for index, scale in _scales(measured, found.standards, ladder).items():
                scales[index] = scale
        warnings += _warnings(found, f"tier {tier}" if len(members) < len(lanes) else "the gel")
    warnings += [
        f"Lane {index + 1} was named as a ladder lane, but it does not fit and was not used."
        for index, choice in enumerate(choices)
        if choice.holds_ladder and index not in standards
    ]
    return Sizing(ladder, standards, tuple(scales), frozenset(doubtful), tuple(warnings))


def _warnings(verdict: Verdict, where: str) -> list[str]:
    if verdict.standards:
        advice = "Check its sizes on the image; ladder_lanes or review can confirm them."
        return [f"{verdict.doubt}. {advice}"] if verdict.doubt else []
    return [
        f"{verdict.doubt or 'No lane fits the ladder'}, so the bands of {where} have no size. "
        "Check the ladder, name its lanes with ladder_lanes, or assign its bands in review."
    ]


def channel_index(gel: Gel, channel: int) -> int:
    """The index of a channel that a user counts from 1."""
    if channel > len(gel.channels):
        raise InputError(f"There is no channel {channel}: this gel has {len(gel.channels)}.")
    return channel - 1


def _scales(
    lanes: dict[int, LaneBands], standards: Sequence[Standard], ladder: Ladder
) -> dict[int, Scale | None]:
    standards = sorted(standards, key=lambda standard: place(lanes[standard.lane]))
    sizes = np.array(ladder.sizes, np.float64)
    positions = np.full((len(standards), len(sizes)), np.nan)
    for row, standard in zip(positions, standards, strict=True):
        row[standard.rungs] = standard.y
    positions = fill_rungs(positions)
    positions[:, np.isin(sizes, ladder.anomalous)] = np.nan
    left_out = max(standards, key=lambda standard: len(standard.rungs)).error(ladder)
    curve_error = UNTESTED if left_out is None else left_out / LEFT_OUT
    scales = {
        standard.lane: _usable(Scale(y, sizes, np.zeros(len(y)), curve_error))
        for standard, y in zip(standards, positions, strict=True)
    }
    if len(scales) == len(lanes):
        return scales

    direction = np.sign(standards[0].y[-1] - standards[0].y[0])
    smile, shared = Smile.of(list(lanes.values()), direction), np.isfinite(positions).all(axis=0)
    places = np.array([place(lanes[standard.lane]) for standard in standards])
    levelled = np.array(
        [y - smile.sag(x, y) for x, y in zip(places, positions[:, shared], strict=True)]
    )
    for index in lanes.keys() - scales.keys():
        x, width = place(lanes[index]), 2 * lanes[index].aperture.core
        level = rungs_at(x, places, levelled)
        y = level + smile.sag(x, level + smile.sag(x, level))
        y_error = smile.carrying_error(x, y, places, width)
        scales[index] = _usable(Scale(y, sizes[shared], y_error, curve_error))
    return scales


def _usable(draft: Scale) -> Scale | None:
    """Drop the rungs that are missing, and those that crossed as they were carried over."""
    kept = np.flatnonzero(np.isfinite(draft.y))
    if len(kept) >= FEWEST_RUNGS:
        run = draft.y[kept] * np.sign(draft.y[kept[-1]] - draft.y[kept[0]])
        kept = kept[np.r_[True, run[1:] > np.maximum.accumulate(run)[:-1]]]
    if len(kept) < FEWEST_RUNGS:
        return None
    return Scale(draft.y[kept], draft.sizes[kept], draft.y_error[kept], draft.curve_error)
