"""Choosing how the spots divide into blocks.

The projections propose a division. Where it leaves spots without a place, or has no real gaps, its
rivals are seated too, and the simplest one that places the spots wins.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from spotlane.microarray.gridding.arrangement import SEVERAL, Counts, arrange
from spotlane.microarray.gridding.extent import line_excess, trim
from spotlane.microarray.gridding.fit import Fit
from spotlane.microarray.gridding.lattice import Lattice
from spotlane.microarray.gridding.seating import Blocks, Chart, seat
from spotlane.microarray.gridding.uneven import uneven_block

OPEN: Counts = (None, None)
# A fit that places the first share of the spots needs no rival; one under the second needs many.
WELL_EXPLAINED, POORLY_EXPLAINED = 0.95, 0.85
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
        for count in _rival_counts(best, found, axis, limit):
            rival, number = _divide(chart, lattice, [_with(found, axis, count)], limit)
            parted = count != 1 and _are_parted(rival.blocks, number, axis) and rival.beats(best)
            if parted or (count == 1 and not best.beats(rival)):
                best, found = rival, number
                break
    best = _best_shift(_without_overlap(best, found, limit))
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


def _rival_counts(fit: Fit, counts: tuple[int, int], axis: int, limit: Counts) -> Iterator[int]:
    """Other numbers of blocks along an axis that are worth seating."""
    count = counts[axis]
    if count == 1:
        yield from [SEVERAL] * (fit.explained < WELL_EXPLAINED)
        return
    if limit[axis]:
        return
    # Dilution series fade and start again without leaving the lattice.
    if _gap(fit.blocks, counts, axis) < NARROWEST_GAP:
        yield 1
    # Blocks that nearly touch can pass for one, which then fits only half of its spots.
    if fit.explained < POORLY_EXPLAINED:
        yield from (count * parts for parts in (2, 3, 4) if fit.blocks.size[axis] >= 2 * parts)


def _best_shift(fit: Fit) -> Fit:
    """Move all blocks by a line if that places more spots. Blocks that nearly touch can each take
    their neighbour's last column for their own first."""
    for axis, step in enumerate(np.eye(2, dtype=int)):
        for side in np.flatnonzero(line_excess(fit.chart, fit.mesh, axis)[[0, -1]] > 0):
            moved = fit.blocks.recut(tuple(step * (2 * side - 1)), fit.blocks.masks)
            rival = replace(fit, blocks=seat(fit.chart, moved))
            if rival.advantage(fit) > 1:
                return rival
    return fit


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


def _are_parted(blocks: Blocks, counts: tuple[int, int], axis: int) -> bool:
    """Whether a gap, or a break in step, lies between the blocks along an axis."""
    gap = _gap(blocks, counts, axis) if counts[axis] > 1 else 0.0
    return gap > NARROWEST_GAP or abs(gap - round(gap)) > OVERLAP


def _with(counts: tuple[int, int], axis: int, count: int) -> Counts:
    return (count, counts[1]) if axis == 0 else (counts[0], count)


def _gap(blocks: Blocks, counts: tuple[int, int], axis: int) -> float:
    """The usual room between neighbouring blocks along an axis, in cells."""
    places = blocks.origins[:, axis].reshape(counts[::-1])
    return float(np.median(np.diff(places, axis=1 - axis))) - blocks.size[axis]
