"""Finding the lanes that hold the ladder. A wrong assignment is worse than none.

The lane that fits best leads. It must beat chance, every lane with another pattern, and every other
known ladder. Further ladder lanes are then those that repeat it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats
from spotlane.gel.bands.drawing import band_at
from spotlane.gel.bands.volumes import LaneBands
from spotlane.gel.sizing.alignment import Alignment, align, flawless_score
from spotlane.gel.sizing.catalogue import LADDERS, Ladder
from spotlane.gel.sizing.ladders import FEWEST_RUNGS
from spotlane.gel.sizing.smile import fill_from
from spotlane.gel.sizing.southern import local_southern

# The log odds that a lane needs: so much for each rung that tests the pattern, up to a most.
# Protein ladders are too irregular to give as much as DNA does.
EVIDENCE_PER_RUNG, PROTEIN_EVIDENCE_PER_RUNG, MOST_EVIDENCE = 0.8, 0.5, 8.0
# People load ladders at the edges: log odds against an inner lane of a bench gel.
INNER_LANE = 2.5
# The leader must be this far ahead of a lane with another pattern.
LEAD = 1.5
# Another ladder overrules the named one if it fits this much better, and sizes differ this much.
OVERRULE, OTHER_SIZE = 3.5, 0.08
# Sample lanes of real gels reach log odds of about this by chance.
BEYOND_CHANCE = 10.0
# A short ladder cannot give so much, and is clear with this much for each rung.
CLEAR_PER_RUNG = 1.4
# The share of the ladder that a lane must show.
LEAST_SHOWN = 0.4
# Ladder lanes of one tier are copies of each other but for a stretch, within this factor, and a
# shift and a residue, within these shares of the ladder's length.
STRETCH, SHIFT, RESIDUE = 1.3, 0.25, 0.0125
# A copy has at least this share of the leader's log odds.
COPY = 0.4
# Aligned to the leader itself, a copy fits more closely, and needs this many times the evidence.
COPY_EVIDENCE = 1.5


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
        pinned: Whether a person gave any of its sizes.
    """

    lane: int
    channel: int
    bands: NDArray[np.int64]
    rungs: NDArray[np.int64]
    y: Floats
    score: float
    pinned: bool

    def error(self, ladder: Ladder) -> float | None:
        """The median relative error of an inner rung when it is sized by the others."""
        sizes = np.array(ladder.sizes)[self.rungs]
        errors = [
            local_southern(self.y[k], np.delete(self.y, k), np.delete(sizes, k))[0] / sizes[k] - 1
            for k in range(1, len(sizes) - 1 if len(sizes) > FEWEST_RUNGS else 0)
        ]
        return float(np.median(np.abs(errors))) if errors else None


@dataclass(frozen=True)
class Verdict:
    """The ladder lanes of one tier, with the evidence for them and any doubt, as a clause."""

    standards: tuple[Standard, ...] = ()
    evidence: float = 0.0
    doubt: str | None = None


@dataclass(frozen=True)
class LadderSearch:
    """A search of one tier's `lanes`, by index, in one channel. `choices` are for all lanes."""

    lanes: Mapping[int, LaneBands]
    choices: Sequence[LadderChoice]
    ladder: Ladder
    channel: int
    time_scan: bool

    def verdict(self) -> Verdict:
        """Which lanes hold the ladder, or why none is taken to."""
        allowed = [index for index in self.lanes if self.choices[index].holds_ladder is not False]
        fits = [one for index in allowed if self._fits(one := self._standard(index))]
        fits.sort(key=lambda one: (one.pinned, self._odds(one)), reverse=True)
        declined = None
        while fits and (self._is_named(fits[0]) or self._odds(fits[0]) >= self._needed):
            leader = fits[0]
            copies = {one.lane: one for one in fits if one.pinned or _repeats(one, leader)}
            other = None if leader.pinned else self._better_ladder(leader)
            doubt = other and f"Lane {leader.lane + 1} looks more like the ladder {other}"
            if other and not self._is_named(leader):
                declined = declined or doubt
                fits = [one for one in fits[1:] if one.lane not in copies]
                continue
            for index in allowed:
                if index not in copies and (copy := self._copy(index, leader)):
                    copies[index] = copy
            return self._weigh(leader, copies, fits, doubt)
        return Verdict(doubt=declined)

    def _weigh(
        self,
        leader: Standard,
        copies: Mapping[int, Standard],
        fits: list[Standard],
        doubt: str | None,
    ) -> Verdict:
        if not self._is_named(leader):
            rival = next((one for one in fits if one.lane not in copies), None)
            if rival and self._odds(rival) > self._odds(leader) - LEAD:
                numbers = leader.lane + 1, rival.lane + 1
                both = f"Lanes {min(numbers)} and {max(numbers)}"
                return Verdict(doubt=f"{both} differ, but fit the ladder equally well")
            clear = min(BEYOND_CHANCE, CLEAR_PER_RUNG * (len(self.ladder.sizes) - 2))
            if self._odds(leader) < clear:
                doubt = f"Lane {leader.lane + 1} fits the ladder only loosely"
        evidence = sum(np.inf if one.pinned else 1 + one.score for one in copies.values())
        return Verdict(tuple(copies.values()), evidence, doubt)

    @property
    def _needed(self) -> float:
        each = PROTEIN_EVIDENCE_PER_RUNG if self.ladder.may_be_protein else EVIDENCE_PER_RUNG
        return min(each * (len(self.ladder.sizes) - 2), MOST_EVIDENCE)

    def _is_named(self, standard: Standard) -> bool:
        return bool(self.choices[standard.lane].holds_ladder)

    def _odds(self, standard: Standard) -> float:
        at_edge = standard.lane in (min(self.lanes), max(self.lanes))
        expected = at_edge or self.time_scan or self._is_named(standard)
        return standard.score - (0 if expected else INNER_LANE)

    def _fits(self, standard: Standard) -> bool:
        """Of a lane that a person named, it is asked only that it fits better than chance."""
        sizes, steps = self.ladder.sizes, np.diff(standard.y)
        usable = sum(sizes[rung] not in self.ladder.anomalous for rung in standard.rungs)
        if usable < FEWEST_RUNGS or not ((steps > 0).all() or (steps < 0).all()):
            return False
        enough = standard.score >= (0 if self._is_named(standard) else self._needed)
        return standard.pinned or (enough and len(standard.rungs) >= LEAST_SHOWN * len(sizes))

    def _standard(
        self, index: int, ladder: Ladder | None = None, model: Floats | None = None
    ) -> Standard:
        lane = self.lanes[index]
        mine = np.flatnonzero(lane.bands["channel"] == self.channel)
        pins = {
            int(band - mine[0]): None if size is None else self.ladder.sizes.index(size)
            for channel, row, size in (() if ladder else self.choices[index].pins)
            if channel == self.channel and (band := band_at(lane, channel, row)) is not None
        }
        y = lane.bands["y"][mine]
        found = align(
            *(y, lane.height[mine], lane.volume[mine], ladder or self.ladder),
            time_scan=self.time_scan,
            pins=pins,
            model=model,
        )
        bands, rungs = _with_pins(found, pins)
        pinned = any(rung is not None for rung in pins.values())
        return Standard(index, self.channel, mine[bands], rungs, y[bands], found.score, pinned)

    def _copy(self, index: int, leader: Standard) -> Standard | None:
        """Align a lane to the leader itself, whose quirks a true copy shares."""
        model = np.full(len(self.ladder.sizes), np.nan)
        model[leader.rungs] = leader.y
        copy = self._standard(index, model=fill_from(model, np.log(self.ladder.sizes)))
        convincing = self._is_named(copy) or copy.score >= COPY_EVIDENCE * self._needed
        repeats = convincing and self._fits(copy) and _repeats(copy, leader)
        return copy if repeats and (self._is_named(copy) or not self._better_ladder(copy)) else None

    def _better_ladder(self, named: Standard) -> str | None:
        """The name of a known ladder that fits a lane far better, and would give other sizes."""
        needed = max(named.score + OVERRULE, BEYOND_CHANCE)
        bands = np.count_nonzero(self.lanes[named.lane].bands["channel"] == self.channel)
        if flawless_score(int(bands), self.ladder.masses is not None) < needed:
            return None
        rivals = [
            ladder if self.ladder.masses else replace(ladder, masses=None)
            for ladder in LADDERS.values()
            if (ladder.unit == "nt") == self.time_scan
        ]
        tried = ((self._standard(named.lane, ladder), ladder) for ladder in rivals)
        best, ladder = max(tried, key=lambda pair: pair[0].score)
        if best.score < needed:
            return None
        _, mine, theirs = np.intersect1d(named.bands, best.bands, return_indices=True)
        ratios = (
            np.array(self.ladder.sizes)[named.rungs[mine]]
            / np.array(ladder.sizes)[best.rungs[theirs]]
        )
        # Sizes may be listed in kb, or in Da.
        differ = min((abs(np.log(ratios * unit)) > OTHER_SIZE).sum() for unit in (1, 1e3, 1e-3))
        return ladder.name if differ else None


def _with_pins(
    found: Alignment, pins: Mapping[int, int | None]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Pins hold even where no likely alignment passes through them: then they stand alone."""
    pairs = dict(zip(found.bands.tolist(), found.rungs.tolist(), strict=True))
    if found.score < 0 or any(pairs.get(band) != rung for band, rung in pins.items()):
        pairs = {band: rung for band, rung in pins.items() if rung is not None}
    bands = sorted(pairs, key=pairs.__getitem__)
    return np.array(bands, np.int64), np.array([pairs[band] for band in bands], np.int64)


def _repeats(standard: Standard, leader: Standard) -> bool:
    """Whether a lane shows the same rungs at about the same places as the leader does."""
    _, mine, theirs = np.intersect1d(standard.rungs, leader.rungs, return_indices=True)
    if len(mine) < FEWEST_RUNGS or standard.score < min(COPY * leader.score, leader.score):
        return False
    own, other = standard.y[mine], leader.y[theirs]
    shift, length = abs(own.mean() - other.mean()), np.ptp(leader.y)
    own, other = own - own.mean(), other - other.mean()
    stretch = own @ other / (other @ other)
    residue = np.sqrt(np.mean((own - stretch * other) ** 2))
    return bool(
        1 / STRETCH < stretch < STRETCH and shift < SHIFT * length and residue < RESIDUE * length
    )
