"""Choosing how the spots divide into blocks.

The projections propose a division. Where it leaves spots without a place, or has no real gaps, its
rivals are seated too, and the simplest one that places the spots wins.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spotlane.microarray.gridding.arrangement import SEVERAL, Counts, arrange
from spotlane.microarray.gridding.extent import trim
from spotlane.microarray.gridding.fit import Fit
from spotlane.microarray.gridding.lattice import Lattice
from spotlane.microarray.gridding.seating import Blocks, Chart
from spotlane.microarray.gridding.uneven import uneven_block

OPEN: Counts = (None, None)
# A fit that places this share of the spots needs no rival.
WELL_EXPLAINED = 0.95
# In cells. Blocks with less room than this between them may be one.
NARROWEST_GAP = 0.6
# In cells: what blocks that abut can seem to overlap by.
OVERLAP = 0.2


def find_blocks(chart: Chart, lattice: Lattice, counts: Sequence[Counts], limit: Counts) -> Fit:
    """Find equal blocks, cut to the rows and columns that show.

    Args:
        counts: The possible numbers of blocks (across, down); None leaves one open.
        limit: A block's columns and rows, where known.
    """
    best, found = _divide(chart, lattice, counts, limit)
    for axis in (0, 1) if counts == [OPEN] else ():
        if found[axis] == 1 and best.explained < WELL_EXPLAINED:
            rival, number = _divide(chart, lattice, [_with(found, axis, SEVERAL)], limit)
            if rival.beats(best):
                best, found = rival, number
        elif found[axis] > 1 and not limit[axis] and _gap(best.blocks, found, axis) < NARROWEST_GAP:
            # Dilution series fade and start again without leaving the lattice.
            rival, number = _divide(chart, lattice, [_with(found, axis, 1)], limit)
            if not best.beats(rival):
                best, found = rival, number
    best = _without_overlap(best, found, limit)
    if best.explained < WELL_EXPLAINED and (OPEN in counts or (1, 1) in counts):
        block = uneven_block(chart, lattice, limit)
        if block is not None and (rival := replace(best, blocks=block)).beats(best):
            return rival
    return best


def _divide(
    chart: Chart, lattice: Lattice, counts: Sequence[Counts], limit: Counts
) -> tuple[Fit, tuple[int, int]]:
    plan = arrange(chart.uv, chart.spots.support, lattice, counts, limit)
    origins = plan.centres.reshape(-1, 2) - (np.array(plan.size) - 1) / 2
    masks = np.ones((len(origins), plan.size[1], plan.size[0]), bool)
    blocks = trim(chart, Blocks.nominal(lattice, origins, masks), limit)
    return Fit(chart, blocks), (plan.centres.shape[1], plan.centres.shape[0])


def _without_overlap(fit: Fit, counts: tuple[int, int], limit: Counts) -> Fit:
    """Cut blocks back to their period, if smears between them passed for a line."""
    room = [_gap(fit.blocks, counts, axis) if counts[axis] > 1 else 0 for axis in (0, 1)]
    if min(room) > -OVERLAP:
        return fit
    across, down = (
        max(int(size + gap + OVERLAP), 1) if gap <= -OVERLAP else most
        for size, gap, most in zip(fit.blocks.size, room, limit, strict=True)
    )
    return replace(fit, blocks=trim(fit.chart, fit.blocks, (across, down)))


def _with(counts: tuple[int, int], axis: int, count: int) -> Counts:
    return (count, counts[1]) if axis == 0 else (counts[0], count)


def _gap(blocks: Blocks, counts: tuple[int, int], axis: int) -> float:
    """The usual room between neighbouring blocks along an axis, in cells."""
    places = blocks.origins[:, axis].reshape(counts[::-1])
    return float(np.median(np.diff(places, axis=1 - axis))) - blocks.size[axis]
