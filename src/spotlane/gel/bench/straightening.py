"""One tier of the network's maps, straightened so that its lanes can be counted."""

from dataclasses import dataclass

import numpy as np

from spotlane.arrays import Floats, Mask
from spotlane.gel.bench.comb import POSSIBLE, SAMPLES, Candidates, find_candidates, loaded
from spotlane.gel.bench.network import LaneMaps
from spotlane.gel.bench.warp import Ridges, Warp, along, first_warp

LANE_REACH = 0.35
"""A ridge point belongs to a lane that passes within this many pitches."""


@dataclass(frozen=True, eq=False)
class Tier:
    """A tier's share of the maps, which begins at map row `top`. Lengths are in map pixels."""

    maps: LaneMaps
    top: int
    pitch: float
    ridges: Ridges
    warp: Warp
    candidates: Candidates

    @property
    def loaded(self) -> Mask:
        """Which of the candidates are lanes."""
        return loaded(self.candidates, self.pitch)

    def courses(self, places: Floats) -> Floats:
        """(rows, places): the x of the lanes at `places` in each of the tier's rows."""
        return self.warp.x(places, np.arange(len(self.maps.centre), dtype=np.float64))


def straighten(maps: LaneMaps, top: int) -> Tier:
    """Find the warp and the candidate lanes of a tier's share of the maps, each from the other."""
    pitch = maps.typical(maps.pitch)
    ridges = Ridges.of(maps.centre)
    warp = first_warp(ridges, pitch)
    candidates = _candidates(maps, warp, pitch)
    for _ in range(3):
        places = candidates.places[candidates.strength > POSSIBLE]
        if not places.size:
            break
        away = abs(warp.place(ridges.x, ridges.y)[:, None] - places)
        lane = np.where(away.min(axis=1) < LANE_REACH * pitch, away.argmin(axis=1), -1)
        warp = warp.refitted(ridges, ridges.by_majority(lane), pitch)
        candidates = _candidates(maps, warp, pitch)
    return Tier(maps, top, pitch, ridges, warp, candidates)


def _candidates(maps: LaneMaps, warp: Warp, pitch: float) -> Candidates:
    height, width = maps.centre.shape
    x = warp.x(np.arange(width * SAMPLES) / SAMPLES, np.arange(height, dtype=np.float64))
    return find_candidates(along(maps.centre, x), pitch)
