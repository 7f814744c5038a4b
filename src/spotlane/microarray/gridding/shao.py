"""Shao's gridding of one upright, cropped block, from its two projections.

G. Shao et al. (2015), PLoS ONE 10(8): e0133025, section "Gridding".
"""

import cv2
import numpy as np

from spotlane.arrays import Floats, Plane
from spotlane.errors import AnalysisError


def grid_block(enhanced: Plane) -> Floats:
    """The (rows, columns, 2) cell centres of a contrast-enhanced block of bright spots."""
    x, y = (grid_lines(enhanced.mean(axis=axis, dtype=np.float64)) for axis in (0, 1))
    return np.stack(np.meshgrid((x[:-1] + x[1:]) / 2, (y[:-1] + y[1:]) / 2), axis=-1)


def grid_lines(projection: Floats) -> Floats:
    """The lines between the spots of one projection, and one beyond each end."""
    # What the reconstruction cannot reach are the peaks' domes, each at most the mean high.
    height = projection - projection.min()
    domes = height - reconstruct(height - height.mean(), height)
    levels = np.rint(255 * domes / max(domes.max(), 1e-12)).astype(np.uint8)
    binary = cv2.threshold(levels[None], 0, 1, cv2.THRESH_BINARY | cv2.THRESH_OTSU)[1][0]
    hops = np.flatnonzero(np.diff(binary > 0, prepend=False, append=False))
    centres = (hops[::2] + hops[1::2] - 1) / 2
    if len(centres) < 2:
        raise AnalysisError("The block's projection shows no rows or columns.")
    centres = _refine(centres)
    half = np.median(np.diff(centres)) / 2
    return np.concatenate(
        [[centres[0] - half], (centres[:-1] + centres[1:]) / 2, [centres[-1] + half]]
    )


def reconstruct(marker: Floats, mask: Floats) -> Floats:
    """Morphological reconstruction: `marker` dilated under `mask` until it is stable."""
    values, ceiling = np.minimum(marker, mask).tolist(), mask.tolist()
    # In one dimension a pass each way is enough.
    for _ in range(2):
        for k in range(1, len(values)):
            values[k] = min(max(values[k], values[k - 1]), ceiling[k])
        values.reverse()
        ceiling.reverse()
    return np.array(values)


def _refine(centres: Floats) -> Floats:
    """Merge peaks that split one line and fill in lines that were missed, by the median spacing.

    The paper names a refinement by the lines' statistics, but does not give its rules.
    """
    steps = np.diff(centres)
    number = np.concatenate([[0], np.cumsum(np.rint(steps / np.median(steps)))]).astype(int)
    seen = np.unique(number)
    merged = np.bincount(number, centres)[seen] / np.bincount(number)[seen]
    return np.asarray(np.interp(np.arange(number[-1] + 1), seen, merged))
