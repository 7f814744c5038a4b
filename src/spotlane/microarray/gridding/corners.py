"""The lattice of one block of known shape, from the markers at its four corners.

A well in which nothing bound shows little but its markers. They are too few and too far apart to
show a period, but four spots seldom form the block's very rectangle by chance.
"""

from itertools import permutations

import numpy as np

from spotlane.microarray.gridding.candidates import Candidates
from spotlane.microarray.gridding.periodicity import LONGEST_PITCH, TOUCHING, Periodicity

# So that dirt does not pass, only the strongest candidates are tried, and the block must hold one
# of them besides its corners.
STRONGEST, FEWEST_MARKERS = 12, 5
# How far a marker may lie from its place, in cells and at most in spot radii.
MISS_CELLS, MISS_RADII = 0.12, 0.6


def find_corners(points: Candidates, radius: float, shape: tuple[int, int]) -> Periodicity | None:
    """The square lattice whose block of (rows, columns) has a spot of `radius` at each corner.

    Its evidence is the summed weight of the spots on it. None if there is no such lattice.
    """
    if min(shape) < 2:
        return None
    strongest = np.argsort(-points.weight * points.contrast, kind="stable")[:STRONGEST]
    # As complex numbers, one division turns and scales the points into cells.
    places = points.xy[strongest] @ np.array([1, 1j])
    last = complex(shape[1] - 1, shape[0] - 1)
    corners = {0, last.real, 1j * last.imag, last}
    found = []
    for first, opposite in permutations(places, 2):
        step = (opposite - first) / last
        if not TOUCHING < abs(step) / radius < LONGEST_PITCH:
            continue
        exact = (places - first) / step
        cells = np.round(exact)
        miss = np.abs(exact - cells) * abs(step)
        on = miss < min(MISS_CELLS * abs(step), MISS_RADII * radius)
        on &= (cells.real.clip(0, last.real) + 1j * cells.imag.clip(0, last.imag)) == cells
        if on.sum() >= FEWEST_MARKERS and corners <= set(cells[on]):
            members = np.bincount(strongest, points.weight[strongest] * on, len(points.xy))
            basis = np.array([[step.real, step.imag], [-step.imag, step.real]])
            found.append(Periodicity(basis, float(members.sum()), members.astype(float)))
    return max(found, key=lambda lattice: lattice.evidence, default=None)
