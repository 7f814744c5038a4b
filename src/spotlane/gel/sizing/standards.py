"""Finding the lanes that hold the ladder. A wrong assignment is worse than none."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spotlane.gel.bands.drawing import band_at
from spotlane.gel.bands.volumes import LaneBands
from spotlane.gel.sizing.alignment import Alignment, align
from spotlane.gel.sizing.catalogue import Ladder
from spotlane.gel.sizing.ladders import FEWEST_RUNGS
from spotlane.gel.sizing.southern import local_southern

# The log odds that a lane needs: so much for each rung that tests the pattern, up to a most.
EVIDENCE_PER_RUNG, MOST_EVIDENCE = 0.45, 6.0
# The share of the ladder that a lane must show.
LEAST_SHOWN = 0.4
# Ladder lanes of one tier are copies of each other but for a stretch, within this factor, and a
# residue of this share of the ladder's length.
STRETCH, RESIDUE = 1.3, 0.02
# A lane with less than this share of the best one's log odds is a sample that happens to fit.
RIVAL = 0.3


@dataclass(frozen=True)
class LadderChoice:
    """What a person has said about one lane.

    Attributes:
        holds_ladder: None leaves it to the pattern.
        pins: A band's channel (from 0) and y, and its rung's size or None if it is no rung.
    """

    holds_ladder: bool | None = None
    pins: tuple[tuple[int, float, float | None], ...] = ()


@dataclass(frozen=True, eq=False)
class Standard:
    """A lane that holds the ladder.

    Attributes:
        lane, channel: Indices, from 0.
        bands, rungs: (k,) indices into the lane's bands and the ladder's sizes.
        y: (k,) where those rungs are.
        score: Log odds of the alignment against chance.
    """

    lane: int
    channel: int
    bands: NDArray[np.int64]
    rungs: NDArray[np.int64]
    y: NDArray[np.float64]
    score: float

    def error(self, ladder: Ladder) -> float | None:
        """The median relative error of an inner rung when it is sized by the others."""
        sizes = np.array(ladder.sizes)[self.rungs]
        errors = [
            local_southern(self.y[k], np.delete(self.y, k), np.delete(sizes, k))[0] / sizes[k] - 1
            for k in range(1, len(sizes) - 1 if len(sizes) > FEWEST_RUNGS else 0)
        ]
        return float(np.median(np.abs(errors))) if errors else None


def find_standards(
    lanes: Mapping[int, LaneBands],
    choices: Sequence[LadderChoice],
    ladder: Ladder,
    channels: Sequence[int],
    time_scan: bool,
) -> list[Standard]:
    """Those of one tier's `lanes` that hold the ladder, in the channel where it fits best."""
    needed = min(EVIDENCE_PER_RUNG * (len(ladder.sizes) - 2), MOST_EVIDENCE)
    best: list[Standard] = []
    for channel in channels:
        tried = (
            _standard(index, lane, choices[index], ladder, channel, time_scan)
            for index, lane in lanes.items()
            if choices[index].holds_ladder is not False
        )
        fits = [one for one in tried if _fits(one, choices[one.lane], ladder, needed)]
        if fits:
            leader = max(fits, key=lambda one: _weight(one, choices))
            fits = [one for one in fits if _is_backed(one, leader, choices[one.lane])]
        if sum(_weight(one, choices) for one in fits) > sum(_weight(one, choices) for one in best):
            best = fits
    return best


def _standard(
    index: int, lane: LaneBands, choice: LadderChoice, ladder: Ladder, channel: int, time_scan: bool
) -> Standard:
    mine = np.flatnonzero(lane.bands["channel"] == channel)
    y = lane.bands["y"][mine]
    pins = {
        int(band - mine[0]): None if size is None else ladder.sizes.index(size)
        for where, row, size in choice.pins
        if where == channel and (band := band_at(lane, channel, row)) is not None
    }
    found = align(y, lane.height[mine], lane.volume[mine], ladder, time_scan=time_scan, pins=pins)
    bands, rungs = _with_pins(found, pins)
    return Standard(index, channel, mine[bands], rungs, y[bands], found.score)


def _with_pins(
    found: Alignment, pins: Mapping[int, int | None]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Pins hold even where no smooth alignment passes through them: then they stand alone."""
    pairs = dict(zip(found.bands.tolist(), found.rungs.tolist(), strict=True))
    if any(pairs.get(band) != rung for band, rung in pins.items()):
        pairs = {band: rung for band, rung in pins.items() if rung is not None}
    bands = sorted(pairs, key=pairs.__getitem__)
    return np.array(bands, np.int64), np.array([pairs[band] for band in bands], np.int64)


def _fits(standard: Standard, choice: LadderChoice, ladder: Ladder, needed: float) -> bool:
    steps = np.diff(standard.y)
    usable = sum(ladder.sizes[rung] not in ladder.anomalous for rung in standard.rungs)
    if usable < FEWEST_RUNGS or not ((steps > 0).all() or (steps < 0).all()):
        return False
    if _has_sizes(choice, standard):
        return True
    # Of a lane that a person chose, it is asked only that the ladder fits better than chance.
    enough = standard.score >= (0 if choice.holds_ladder else needed)
    return enough and len(standard.rungs) >= LEAST_SHOWN * len(ladder.sizes)


def _has_sizes(choice: LadderChoice, standard: Standard) -> bool:
    return any(size is not None and where == standard.channel for where, _, size in choice.pins)


def _weight(standard: Standard, choices: Sequence[LadderChoice]) -> float:
    """The evidence of a lane; a person's assignment outweighs any pattern."""
    return 1e6 if _has_sizes(choices[standard.lane], standard) else 1 + standard.score


def _is_backed(standard: Standard, leader: Standard, choice: LadderChoice) -> bool:
    """Whether a lane shows the same rungs at about the same places as the best lane does."""
    if standard is leader or _has_sizes(choice, standard):
        return True
    _, mine, theirs = np.intersect1d(standard.rungs, leader.rungs, return_indices=True)
    if len(mine) < FEWEST_RUNGS:
        return False
    if not choice.holds_ladder and standard.score < RIVAL * leader.score:
        return False
    own, other = standard.y[mine], leader.y[theirs]
    own, other = own - own.mean(), other - other.mean()
    stretch = own @ other / (other @ other)
    residue = np.sqrt(np.mean((own - stretch * other) ** 2))
    return bool(1 / STRETCH < stretch < STRETCH and residue < RESIDUE * np.ptp(leader.y))
