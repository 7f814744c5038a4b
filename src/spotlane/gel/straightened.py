"""The gel as it should have run: straight lanes, level bands, and equal sizes on one row."""

import cv2
import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats
from spotlane.gel.bands.strips import straighten
from spotlane.gel.result import GelResult
from spotlane.gel.sizing.scale import Scale


def straightened_gel(result: GelResult, tier: int = 1) -> NDArray[np.float32]:
    """(C, rows, lanes * width): a tier's lanes side by side, each in a slot of the same width.

    It is a picture to look at, with bands bright. Nothing is measured on it.
    """
    members = [index for index, lane in enumerate(result.gel.lanes) if lane.tier == tier]
    if not members:
        return np.zeros((len(result.channels), 0, 0), np.float32)
    lanes = [result.measured[index] for index in members]
    width = max(round(np.median([lane.aperture.left + lane.aperture.right for lane in lanes])), 3)
    rows = np.arange(min(lane.rows[0] for lane in lanes), max(lane.rows[-1] for lane in lanes) + 1)
    model = result.sizing.scales[members[len(members) // 2]]
    slots = []
    for index, lane in zip(members, lanes, strict=True):
        strip = straighten(result.gel, result.tracks[index], lane.aperture)
        source = rows + _lag(rows, model, result.sizing.scales[index]) - lane.rows[0]
        taken = np.clip(np.rint(source).astype(int), 0, len(lane.rows) - 1)
        cells = strip.cells[:, :, taken] / np.diff(lane.aperture.edges).astype(np.float32)[:, None]
        slots.append(np.stack([cv2.resize(plane.T, (width, len(rows))) for plane in cells]))
    return np.concatenate(slots, axis=2, dtype=np.float32)


def _lag(rows: NDArray[np.int64], model: Scale | None, own: Scale | None) -> Floats:
    """How much lower in its own lane lies the size that the model lane has at each of `rows`."""
    if model is None or own is None:
        return np.zeros(len(rows))
    _, theirs, mine = np.intersect1d(model.sizes, own.sizes, return_indices=True)
    if not len(mine):
        return np.zeros(len(rows))
    order = np.argsort(model.y[theirs])
    return np.asarray(
        np.interp(rows, model.y[theirs][order], (own.y[mine] - model.y[theirs])[order])
    )
