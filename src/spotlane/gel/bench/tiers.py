"""Dividing a frame into its tiers: rows of wells, and gels or membranes that share the picture."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from spotlane.arrays import Plane
from spotlane.gel.bench.comb import CLOSEST, SURE
from spotlane.gel.bench.network import LaneMaps
from spotlane.gel.bench.straightening import Tier, straighten
from spotlane.gel.bench.warp import along

CONCEIVABLE, CLEAR = 0.3, 0.8
"""A cut whose chance lies between these is in doubt, whether or not it was made."""

SCRAP = 0.1
"""A part with less than this share of the other's ridges is rim or dirt: its cut is not a doubt."""

BARRED, BARRED_ODDS = (0.6, 0.9), 3.0
"""A line of clutter across all lanes is mostly a row of wells or the edge of a gel. Between these
shares of clutter, the odds of a divide rise to so many times the network's."""


@dataclass(frozen=True, eq=False)
class Cut:
    """Where a tier may really be two, as a point of the whole maps, and the chance that it is.

    An `upright` cut runs along the lanes and parts gels that lie side by side.
    """

    tier: Tier
    x: float
    y: int
    upright: bool
    chance: float

    @cached_property
    def parts(self) -> list[Tier]:
        """The two tiers that the cut leaves."""
        maps, top = self.tier.maps, self.tier.top
        if not self.upright:
            row = self.y - top
            return [straighten(maps.rows(0, row), top), straighten(maps.rows(row, None), self.y)]
        left = np.arange(maps.centre.shape[1]) < self.tier.courses(np.array([self.x]))
        return [straighten(replace(maps, centre=maps.centre * on), top) for on in (left, ~left)]


def divide(maps: LaneMaps, count: int | None = None) -> tuple[list[Tier], list[Cut]]:
    """The tiers that the likely cuts make, or else the `count` likeliest; and the cuts in doubt."""
    tiers = [straighten(maps, 0)]
    offered, made = _cuts(tiers[0]), []
    while offered and len(tiers) != count:
        best = max(offered, key=lambda cut: cut.chance)
        if count is None and best.chance <= 0.5:
            break
        tiers = [tier for tier in tiers if tier is not best.tier] + best.parts
        offered = [cut for cut in offered if cut.tier is not best.tier]
        offered += [cut for part in best.parts for cut in _cuts(part)]
        made.append(best)
    return tiers, [] if count else [cut for cut in made + offered if _is_in_doubt(cut)]


def _is_in_doubt(cut: Cut) -> bool:
    if not CONCEIVABLE <= cut.chance < CLEAR:
        return False
    less, more = sorted(float(part.ridges.weight.sum()) for part in cut.parts)
    return less > SCRAP * more


def _cuts(tier: Tier) -> list[Cut]:
    if tier.maps.centre.max() < SURE:
        return []
    return [cut for cut in (_level_cut(tier), _upright_cut(tier)) if cut]


def _level_cut(tier: Tier) -> Cut | None:
    """The emptiest row of the likeliest gap that has plain lanes above and below it."""
    chance, emptiness = _row_scores(tier.maps)
    plain = (tier.maps.centre >= SURE).any(axis=1)
    rows, untried = np.arange(len(chance)), np.ones(len(chance), bool)
    while untried.any():
        best = int(np.argmax(np.where(untried, chance, -1)))
        likely = untried & (chance >= chance[best] / 2)
        stretch = np.cumsum(~likely)
        gap = likely & (stretch == stretch[best])
        untried &= ~gap
        beside = rows[plain & ~gap]
        if beside.size and beside[0] < best < beside[-1]:
            row = tier.top + int(rows[gap][np.argmax(emptiness[gap])])
            return Cut(tier, tier.warp.middle[0], row, False, float(chance[best]))
    return None


def _row_scores(maps: LaneMaps) -> tuple[Plane, Plane]:
    """Per row, the chance that it divides two tiers, and how clear of lanes and gel it is."""
    pitch = round(maps.typical(maps.pitch)) | 1
    lanes = np.convolve((maps.centre >= SURE).any(axis=0), np.ones(pitch))[pitch // 2 :]
    columns = lanes[: maps.centre.shape[1]] > 0
    chance = maps.divide[:, columns].mean(axis=1)
    barred = cv2.dilate(maps.clutter, np.ones((3, 1), np.uint8))[:, columns].mean(axis=1)
    odds = np.interp(barred, BARRED, (1, BARRED_ODDS))
    chance = odds * chance / (odds * chance + 1 - chance)
    crossed = cv2.erode(maps.centre, np.ones((pitch, 1), np.uint8)).max(axis=1) > 0.5
    emptiness = -(maps.run + 3 * maps.centre)[:, columns].mean(axis=1)
    return np.where(crossed, chance / 2, chance).astype(np.float32), emptiness


def _upright_cut(tier: Tier) -> Cut | None:
    """The likeliest seam among the gaps that are wider than those between neighbouring lanes."""
    lanes = tier.candidates.places[tier.loaded]
    if len(lanes) < 2:
        return None
    places = np.arange(lanes[0], lanes[-1])
    places = places[abs(places[:, None] - lanes).min(axis=1) > CLOSEST * tier.pitch]
    if not places.size:
        return None
    filled = (tier.maps.centre >= SURE).any(axis=1)
    chance = along(tier.maps.seam, tier.courses(places))[filled].mean(axis=0)
    middle = tier.top + round(tier.warp.middle[1])
    return Cut(tier, float(places[chance.argmax()]), middle, True, float(chance.max()))
