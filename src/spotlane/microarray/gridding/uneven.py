"""One block whose rows and columns are not evenly spaced.

Antibody membranes set their reference spots and groups of probes apart by a fraction of a pitch.
No lattice holds them all, but they still share rows and columns.
"""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from spotlane.arrays import Floats
from spotlane.microarray.gridding.arrangement import Counts
from spotlane.microarray.gridding.lattice import Lattice
from spotlane.microarray.gridding.seating import Blocks, Chart
from spotlane.microarray.gridding.sightings import ANCHOR

SAMPLES = 20  # of the projection, per cell
# In cells: the scatter of spots about their line, and the least distance between lines.
SCATTER, CLOSEST_LINES = 0.12, 0.75
# One well-supported spot makes a line: a membrane may have no more in it.
LEAST_SUPPORT = 0.55
# An outer line moves the numbering of all the others, so one doubtful speck does not make it.
OUTER_SUPPORT = 0.8
# Freely placed lines can fit anything, so they are tried only on arrays as small as membranes are.
MOST_LINES = 48


def uneven_block(chart: Chart, lattice: Lattice, limit: Counts) -> Blocks | None:
    """A block with a line wherever spots line up, or None if that exceeds `limit`."""
    if any(lattice.stagger):
        return None
    # Reference spots are set out of step, which costs them support, but they outshine the rest.
    spots = chart.spots
    strong = spots.contrast > np.median(spots.contrast[spots.support > ANCHOR])
    support = np.where(strong & (spots.weight > ANCHOR / 2), 1, spots.support)
    columns, rows = lines = [_lines(along, support) for along in chart.uv.T]
    if not all(
        0 < len(found) <= (most or MOST_LINES) for found, most in zip(lines, limit, strict=True)
    ):
        return None
    across, down = (found - found[0] - np.arange(len(found)) for found in lines)
    masks = np.ones((1, len(rows), len(columns)), bool)
    block = Blocks.nominal(lattice, np.array([[columns[0], rows[0]]]), masks)
    return replace(block, spacing=(across, down))


def _lines(along: Floats, support: Floats) -> Floats:
    """Where the spots line up, with empty lines put into the gaps that have room for them."""
    start = along.min() - 1
    votes = np.bincount(np.rint((along - start) * SAMPLES).astype(int), support)
    deviation = SCATTER * SAMPLES
    count = gaussian_filter1d(votes, deviation, mode="constant") * deviation * np.sqrt(2 * np.pi)
    peak = count >= maximum_filter1d(count, 2 * int(CLOSEST_LINES * SAMPLES) + 1)
    sure = np.flatnonzero(peak & (count > OUTER_SUPPORT))
    if not len(sure):
        return np.empty(0)
    between = (peak & (count > LEAST_SUPPORT))[sure[0] : sure[-1] + 1]
    seen = start + (sure[0] + np.flatnonzero(between)) / SAMPLES
    number = np.concatenate([[0], np.cumsum(np.floor(np.diff(seen) + 1 - CLOSEST_LINES))])
    return np.asarray(np.interp(np.arange(number[-1] + 1), number, seen))
