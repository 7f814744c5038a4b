"""The size at every point of every lane, from the ladder lanes of its tier."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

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


@dataclass(frozen=True, eq=False)
class Scale:
    """Where the ladder's rungs would run in one lane: (k,) rows and their sizes, largest first."""

    y: NDArray[np.float64]
    sizes: NDArray[np.float64]

    def size_at(self, y: NDArray[np.float64]) -> NDArray[np.float64]:
        """The sizes at rows `y` (n,)."""
        return local_southern(y, self.y, self.sizes)

    def covers(self, size: NDArray[np.float64]) -> NDArray[np.bool_]:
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
    smile = Smile.of(list(lanes.values()))
    standards = sorted(standards, key=lambda standard: place(lanes[standard.lane]))
    places = np.array([place(lanes[standard.lane]) for standard in standards])
    sizes = np.array(ladder.sizes, np.float64)
    positions = np.full((len(standards), len(sizes)), np.nan)
    for row, standard in zip(positions, standards, strict=True):
        row[standard.rungs] = standard.y
    positions = fill_rungs(positions)
    usable = ~np.isin(sizes, ladder.anomalous)
    own = {standard.lane: row for standard, row in zip(standards, positions, strict=True)}
    levelled = np.array([row - smile.sag(x, row) for x, row in zip(places, positions, strict=True)])
    shared = np.isfinite(positions).all(axis=0)

    scales = {}
    for index, lane in lanes.items():
        y = own.get(index)
        if y is None:
            level = rungs_at(place(lane), places, levelled[:, shared])
            y = np.full(len(sizes), np.nan)
            y[shared] = level + smile.sag(place(lane), level + smile.sag(place(lane), level))
        scales[index] = _scale(y[usable & np.isfinite(y)], sizes[usable & np.isfinite(y)])
    return scales


def _scale(y: NDArray[np.float64], sizes: NDArray[np.float64]) -> Scale | None:
    """Rungs that were carried over from other lanes can cross where they are crowded: drop them."""
    if len(y) < FEWEST_RUNGS:
        return None
    run = y * np.sign(y[-1] - y[0])
    ordered = np.r_[True, run[1:] > np.maximum.accumulate(run)[:-1]]
    return Scale(y[ordered], sizes[ordered]) if ordered.sum() >= FEWEST_RUNGS else None
