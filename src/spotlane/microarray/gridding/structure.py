"""Choosing how the spots divide into blocks.

The projections propose a division. Where it leaves spots without a place, or has no real gaps, its
rivals are seated too, and the simplest one that places the spots wins.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from spotlane.microarray.gridding.arrangement import SEVERAL, Counts, arrange
from spotlane.microarray.gridding.deformation import HELD
from spotlane.microarray.gridding.extent import WELL_FILLED, line_excess, trim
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
# Up to this many lines are too few to measure the step between them.
FEW_LINES = 5
# From this many lines on, equal runs of lines between empty ones are no coincidence.
LONG_RUN = 8


def find_blocks(chart: Chart, lattice: Lattice, counts: Sequence[Counts], limit: Counts) -> Fit:
    """Find equal blocks, cut to the rows and columns that show.

    Args:
        counts: The possible numbers of blocks (across, down); None leaves one open.
        limit: A block's columns and rows, where known.
    """
    fit = _find_blocks(chart, lattice, counts, limit)
    # The outer lines of a part-filled block seem to lean away from their neighbours. Carried on
    # through its empty lines that error adds up, so the well-measured axis stands in for the other.
    for axis, size in enumerate(limit):
        across, along = _filled_lines(fit, axis), _filled_lines(fit, 1 - axis)
        part_filled = size and across <= min(FEW_LINES, size / 2, along / 2)
        if part_filled and (square := lattice.squared(axis)):
            rival = _find_blocks(Chart(chart.spots, square), square, counts, limit)
            return fit if fit.beats(rival) else rival
    return fit


def _filled_lines(fit: Fit, axis: int) -> float:
    """The number of full columns (`axis` 0) or rows (1) that the spots amount to."""
    spots = fit.line_spots(axis)
    return float(spots.sum() ** 2 / (spots @ spots + 1))


def _find_blocks(chart: Chart, lattice: Lattice, counts: Sequence[Counts], limit: Counts) -> Fit:
    best, found = _divide(chart, lattice, counts, limit)
    for axis in (0, 1) if counts == [OPEN] else ():
        shape = _with(limit, axis, limit[axis] or _equal_runs(best, axis))
        for count in _rival_counts(best, found, axis, limit):
            rival, number = _divide(chart, lattice, [_with(found, axis, count)], shape)
            mends = best.breaks_step(axis) and not rival.breaks_step(axis) and not best.beats(rival)
            better = rival.beats(best) or _is_leaner(rival, best) or mends
            parted = count != 1 and _are_parted(rival.blocks, number, axis) and better
            joined = count == 1 and not best.beats(rival) and not rival.breaks_step(axis)
            if parted or joined:
                best, found = rival, number
                break
    best = _best_shift(best)
    if counts == [OPEN] and any(_straddles_a_gap(best, found, axis) for axis in (0, 1)):
        best = replace(best, blocks=replace(best.blocks, confidence=best.blocks.confidence / 2))
    return _or_uneven(best, lattice, limit) if OPEN in counts or (1, 1) in counts else best


def _or_uneven(fit: Fit, lattice: Lattice, limit: Counts) -> Fit:
    """One block of uneven lines, if it places more spots, or as many as scant blocks do."""
    if fit.explained >= WELL_EXPLAINED and not fit.scant:
        return fit
    if (block := uneven_block(fit.chart, lattice, limit)) is None:
        return fit
    rival = replace(fit, blocks=block)
    return rival if rival.beats(fit) or (fit.scant and not fit.beats(rival)) else fit


def _divide(
    chart: Chart, lattice: Lattice, counts: Sequence[Counts], limit: Counts
) -> tuple[Fit, tuple[int, int]]:
    plan = arrange(chart.uv, chart.spots.support, lattice, counts, limit)
    origins = plan.centres.reshape(-1, 2) - (np.array(plan.size) - 1) / 2
    masks = np.ones((len(origins), plan.size[1], plan.size[0]), bool)
    blocks = trim(chart, Blocks.nominal(lattice, origins, masks), limit)
    found = plan.centres.shape[1], plan.centres.shape[0]
    return _without_overlap(Fit(chart, blocks), found, limit), found


def _rival_counts(fit: Fit, counts: tuple[int, int], axis: int, limit: Counts) -> Iterator[int]:
    """Other numbers of blocks along an axis that are worth seating."""
    count = counts[axis]
    if count == 1:
        seam = not limit[axis] and (_has_gap(fit, axis) or fit.breaks_step(axis))
        if seam or fit.explained < WELL_EXPLAINED:
            yield SEVERAL
        return
    if limit[axis]:
        return
    # Dilution series fade and start again without leaving the lattice.
    if _gap(fit.blocks, counts, axis) < NARROWEST_GAP or fit.scant:
        yield 1
    # Blocks that nearly touch can pass for one, which then fits only half of its spots.
    if fit.explained < POORLY_EXPLAINED or fit.breaks_step(axis):
        yield from (count * parts for parts in (2, 3, 4) if fit.blocks.size[axis] >= 2 * parts)


def _has_gap(fit: Fit, axis: int) -> bool:
    """Whether inner lines are empty, as between blocks that are in step, and not by chance."""
    spots = fit.line_spots(axis)
    plain = np.median(spots) > WELL_FILLED and spots[1:-1].min(initial=1) < 1
    return bool(plain or _equal_runs(fit, axis))


def _equal_runs(fit: Fit, axis: int) -> int | None:
    """The length of the runs into which empty lines divide a block, if all are long and equal."""
    edges = np.flatnonzero(np.diff(fit.line_spots(axis) > HELD, prepend=False, append=False))
    runs = edges[1::2] - edges[::2]
    return int(runs[0]) if len(runs) > 1 and runs.min() == runs.max() >= LONG_RUN else None


def _straddles_a_gap(fit: Fit, counts: tuple[int, int], axis: int) -> bool:
    """Whether blocks abut while the slide's gaps run through them, as when --spots is wrong."""
    if counts[axis] == 1 or _gap(fit.blocks, counts, axis) > NARROWEST_GAP:
        return False
    spots = fit.occupancy.sum(axis=1 + axis)
    full = spots > WELL_FILLED
    before, after = np.cumsum(full, axis=1), np.cumsum(full[:, ::-1], axis=1)[:, ::-1]
    return bool(((spots < 1) & (before > 0) & (after > 0)).any())


def _is_leaner(fit: Fit, other: Fit) -> bool:
    """Whether a fit places the same spots as another does, on fewer positions."""
    return fit.occupancy.size < other.occupancy.size and other.advantage(fit) < 1 and not fit.scant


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


def _with(counts: Counts, axis: int, count: int | None) -> Counts:
    return (count, counts[1]) if axis == 0 else (counts[0], count)


def _gap(blocks: Blocks, counts: tuple[int, int], axis: int) -> float:
    """The usual room between neighbouring blocks along an axis, in cells."""
    places = blocks.origins[:, axis].reshape(counts[::-1])
    return float(np.median(np.diff(places, axis=1 - axis))) - blocks.size[axis]
