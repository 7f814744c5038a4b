"""Splitting a frame into its tiers or membranes, and finding where each one's lanes end."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spotlane.arrays import Floats, Indices, Mask, Plane
from spotlane.gel.bench.comb import SURE
from spotlane.gel.bench.network import LaneMaps

CONCEIVABLE = 0.3
"""A gap with a lower chance of dividing two tiers is not worth a mention."""

CLEAR_RUN = 0.8
"""A lane starts only where it is this surely on the gel: the doubt begins at the wells' rims."""


@dataclass(frozen=True)
class Cut:
    """A map row that may divide two tiers, and the chance that it does."""

    row: int
    chance: float


def find_cuts(maps: LaneMaps, count: int | None = None) -> list[Cut]:
    """The conceivable cuts, or else the `count` likeliest, the likeliest first.

    Each has plain lanes on both sides, between its own gap and those of the likelier cuts.
    """
    chance, emptiness = _row_scores(maps)
    plain = (maps.centre >= SURE).any(axis=1)
    rows, untried = np.arange(len(chance)), np.ones(len(chance), bool)
    cuts: list[Cut] = []
    while len(cuts) != count and untried.any():
        best = int(np.argmax(np.where(untried, chance, -1)))
        if count is None and chance[best] < CONCEIVABLE:
            break
        likely = untried & (chance >= chance[best] / 2)
        stretch = np.cumsum(~likely)
        gap = likely & (stretch == stretch[best])
        untried &= ~gap
        part = np.searchsorted(sorted(cut.row for cut in cuts), rows)
        beside = rows[plain & ~gap & (part == part[best])]
        if beside.size and beside[0] < best < beside[-1]:
            cuts.append(Cut(int(rows[gap][np.argmax(emptiness[gap])]), float(chance[best])))
            plain &= ~gap
    return cuts


def _row_scores(maps: LaneMaps) -> tuple[Plane, Plane]:
    """Per row, the chance that it divides two tiers, and how clear of lanes and gel it is."""
    pitch = round(maps.typical(maps.pitch)) | 1
    lanes = np.convolve((maps.centre >= SURE).any(axis=0), np.ones(pitch))[pitch // 2 :]
    columns = lanes[: maps.centre.shape[1]] > 0
    chance = maps.divide[:, columns].mean(axis=1)
    crossed = cv2.erode(maps.centre, np.ones((pitch, 1), np.uint8)).max(axis=1) > 0.5
    emptiness = -(maps.run + 3 * maps.centre)[:, columns].mean(axis=1)
    return np.where(crossed, chance / 2, chance).astype(np.float32), emptiness


def lane_ends(centre: Plane, run: Plane) -> Floats:
    """(lanes, 2): each lane's first and last row, from both maps sampled along it, (rows, lanes).

    A lane reaches as far as its neighbours do, and at least past everything that it holds.
    """
    held = centre >= np.minimum(centre.max(axis=0), 0.5)
    own, reach = _first_and_last(held), _first_and_last(held | (run > CLEAR_RUN * run.max(axis=0)))
    reach[:, 1] = _first_and_last(held | (run > 0.5))[:, 1]
    near = sliding_window_view(np.pad(np.arange(len(own)), 2, mode="reflect"), 5)
    shared = np.median(reach[near], axis=1)
    # Wells and labels crowd the start, but at the far end a faint lane goes as far as the others.
    shared[:, 1] = np.maximum(shared[:, 1], np.quantile(reach[:, 1], 0.75, method="higher"))
    top, bottom = np.minimum(shared[:, 0], own[:, 0] - 1), np.maximum(shared[:, 1], own[:, 1] + 1)
    ends = np.column_stack([top - 0.5, bottom + 0.5])
    return np.asarray(np.clip(ends, -0.5, len(centre) - 0.5), np.float64)


def _first_and_last(mask: Mask) -> Indices:
    return np.column_stack([mask.argmax(axis=0), len(mask) - 1 - mask[::-1].argmax(axis=0)])
