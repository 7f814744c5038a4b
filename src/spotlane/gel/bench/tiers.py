"""Splitting a frame into its tiers or membranes, and finding where each one's lanes end."""

from itertools import pairwise

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from spotlane.gel.bench.network import LaneMaps, Plane


def split_tiers(maps: LaneMaps) -> list[tuple[int, int]]:
    """The first and the after-last map row of each tier, from the top."""
    filled = maps.centre > 0.5
    pitch = maps.typical(maps.pitch)
    cuts = [0]
    for start, stop in stretches(_dividedness(maps.divide, filled, pitch) > 0.5):
        columns = filled.any(axis=0)
        occupied = (maps.run + 3 * maps.centre)[start:stop, columns].mean(axis=1)
        cut = start + int(np.argmin(occupied))
        if filled[cuts[-1] : cut].any() and filled[cut:].any():
            cuts.append(cut)
    return list(pairwise([*cuts, len(filled)]))


def _dividedness(divide: Plane, filled: NDArray[np.bool_], pitch: float) -> NDArray[np.float64]:
    """Per row, the mean of `divide` over the columns that hold lanes above or below it."""
    lanes = cv2.dilate(filled.astype(np.uint8).max(axis=0)[None], np.ones((1, round(pitch) | 1)))
    return np.asarray((divide * lanes).sum(axis=1) / max(lanes.sum(), 1), np.float64)


def stretches(mask: NDArray[np.bool_]) -> NDArray[np.intp]:
    """(n, 2): the start and the stop of each unbroken stretch of True."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def lane_ends(centre: Plane, run: Plane) -> NDArray[np.float64]:
    """(lanes, 2): each lane's first and last row, from both maps sampled along it, (rows, lanes).

    A lane reaches as far as its neighbours do, and at least past everything that it holds.
    """
    held = centre >= np.minimum(centre.max(axis=0), 0.5)
    own, reach = _first_and_last(held), _first_and_last(held | (run > 0.5))
    near = sliding_window_view(np.pad(np.arange(len(own)), 2, mode="reflect"), 5)
    shared = np.median(reach[near], axis=1)
    top, bottom = np.minimum(shared[:, 0], own[:, 0] - 1), np.maximum(shared[:, 1], own[:, 1] + 1)
    ends = np.column_stack([top - 0.5, bottom + 0.5])
    return np.asarray(np.clip(ends, -0.5, len(centre) - 0.5), np.float64)


def _first_and_last(mask: NDArray[np.bool_]) -> NDArray[np.intp]:
    return np.column_stack([mask.argmax(axis=0), len(mask) - 1 - mask[::-1].argmax(axis=0)])
