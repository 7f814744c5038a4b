"""Where each lane of a tier begins and ends, from the network's maps sampled along it."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spotlane.arrays import Floats, Indices, Mask, Plane

CLEAR_RUN = 0.8
"""A lane starts only where it is this surely on the gel: the doubt begins at the wells' rims."""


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
