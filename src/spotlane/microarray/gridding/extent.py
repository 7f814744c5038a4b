"""Which rows and columns are printed, from the evidence of all blocks together.

Lipori counts the rows of each block alone, and loses those whose last rows are empty. Here a row
that is printed in any block exists in all.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats, Mask
from spotlane.microarray.gridding.arrangement import Counts, best_run
from spotlane.microarray.gridding.deformation import HELD, Mesh, bend
from spotlane.microarray.gridding.fit import Fit
from spotlane.microarray.gridding.seating import Blocks, Chart, seat
from spotlane.microarray.gridding.sightings import DISTINCT

MARGIN = 3  # lines looked at beyond each side of a block
# A line exists if its spots exceed chance by three deviations. Tails and ghosts come with the
# spots, so it also needs a least number of them, fewer if they are distinct, and a share of a
# typical line's, more if they look like tails.
DEVIATIONS = 3.0
FAINT_SPOTS, DISTINCT_SPOTS = 1.7, 0.5
LEAST_SHARE, TAIL_SHARE = 0.03, 0.08
# In spots: what it takes to believe in a line beyond an empty one.
EMPTY_LINE_COST = 0.25
# A line that should hold this many spots is not empty by chance.
WELL_FILLED = 6


def trim(chart: Chart, blocks: Blocks, limit: Counts) -> Blocks:
    """Seat equal blocks and cut them to the lines that show, at most `limit` (columns, rows)."""
    blocks = seat(chart, blocks)
    for _ in range(4):
        across, down = (
            MARGIN + max((most or 0) - size, 0)
            for most, size in zip(limit, blocks.size, strict=True)
        )
        mesh = bend(chart, blocks, (across, down))
        columns, rows = (_printed(line_excess(chart, mesh, axis), limit[axis]) for axis in (0, 1))
        cut = _cut(blocks, (columns.start - across, rows.start - down), (len(columns), len(rows)))
        if cut.size == blocks.size and np.array_equal(cut.origins, blocks.origins):
            cut = _narrower(chart, blocks, mesh)
            if cut is blocks:
                break
        blocks = seat(chart, cut)
    return blocks


def _cut(blocks: Blocks, first: tuple[int, int], size: tuple[int, int]) -> Blocks:
    return blocks.recut(first, np.ones((len(blocks.origins), size[1], size[0]), bool))


def _narrower(chart: Chart, blocks: Blocks, mesh: Mesh) -> Blocks:
    """Blocks a line smaller, if those hold the same spots; else the same blocks.

    In a comb that is too wide some blocks sit left and some right, so that both outer lines show.
    """
    occupancy = mesh.occupancy[mesh.inner]
    for axis in (0, 1):
        lines = occupancy.sum(axis=(0, 1 + axis))
        weaker = min(lines[0], lines[-1])
        if (
            len(blocks.origins) == 1
            or lines[0] + lines[-1] > 1.6 * np.median(lines)
            or len(lines) < 3
        ):
            continue
        step = np.eye(2, dtype=int)[axis]
        first = step * (lines[0] == weaker)
        narrow = seat(chart, _cut(blocks, tuple(first), tuple(blocks.size - step)))
        if occupancy.sum() - bend(chart, narrow).occupancy.sum() < weaker / 2:
            return narrow
    return blocks


def line_excess(chart: Chart, mesh: Mesh, axis: int) -> Floats:
    """The spots beyond doubt in each column (`axis` 0) or row (1), margins included."""
    distinct, contrast = chart.spots.distinct[mesh.spot], chart.spots.contrast[mesh.spot]
    # Each becomes (lines, blocks, the line's cells within the block).
    occupancy, clear, between, contrast = (
        np.moveaxis(values, 2 - axis, 0)[..., mesh.inner[1 + axis]]
        for values in (mesh.occupancy, mesh.occupancy * distinct, mesh.chance[axis], contrast)
    )
    inside = occupancy[mesh.inner[2 - axis]]
    # Dirt is counted between the cells of the same line, so that a scratch or an edge cancels.
    chance = between.sum(axis=(1, 2))
    chance = np.maximum(chance, np.median(chance))
    doubt, typical = DEVIATIONS * np.sqrt(chance / 2), np.median(inside.sum(axis=(1, 2)))
    # In a well-filled array, a spot alone in its line is dirt, unless it marks a corner.
    beside = np.pad(occupancy > 0.3, [(0, 0), (0, 0), (1, 1)], constant_values=True)
    belief = np.where(beside[..., :-2] | beside[..., 2:], 1, 1 - 0.8 * inside.mean())

    def excess(spots: Floats, least: float, share: float | Floats) -> Floats:
        enough = (spots * belief).sum(axis=(1, 2)) - least
        significant = spots.sum(axis=(1, 2)) - np.maximum(doubt, share * typical)
        return np.asarray(np.minimum(enough, significant))

    tails = _tail_share(occupancy, contrast)
    faint = excess(occupancy, FAINT_SPOTS, LEAST_SHARE + tails * (TAIL_SHARE - LEAST_SHARE))
    return np.asarray(np.maximum(faint, excess(clear, DISTINCT_SPOTS, LEAST_SHARE)) - chance)


def _tail_share(occupancy: Floats, contrast: Floats) -> Floats:
    """(lines,) the share of each line's spots that lie next to a far stronger one in another line.

    The last step of a dilution series is faint too, but so is the step before it.
    """
    lit = np.pad(contrast * (occupancy > HELD), [(1, 1), (0, 0), (0, 0)])
    tails = occupancy * (contrast < DISTINCT * np.maximum(lit[:-2], lit[2:]))
    return np.asarray(tails.sum(axis=(1, 2)) / np.maximum(occupancy.sum(axis=(1, 2)), 1))


def _printed(excess: Floats, limit: int | None) -> range:
    gain = np.maximum(excess, -max(EMPTY_LINE_COST, LEAST_SHARE * excess.max()))
    start, stop = best_run(gain)
    if limit and stop - start > limit:
        first = int(np.convolve(gain, np.ones(limit), "valid").argmax())
        start, stop = (first + end for end in best_run(gain[first : first + limit]))
    return range(start, stop)


def pad(fit: Fit, masks: Mask, image: tuple[int, ...]) -> Fit:
    """Extend blocks that were cut to their visible lines to the full shape of `masks`.

    The masks' empty positions decide where the lines lie in that shape, then the edges of the
    (H, W) image. Where neither does, the empty lines are the last.
    """
    named = overlaps(masks, bend(fit.chart, fit.blocks).occupancy).sum(axis=0)
    options = [fit.blocks.recut((-u, -v), masks) for u, v in _best_shifts(named)]
    chosen = next((option for option in options if _in_view(option, image)), options[0])
    if chosen is not options[0]:
        # An image cut off through the array would look the same.
        chosen = replace(chosen, confidence=chosen.confidence / 2)
    return Fit(fit.chart, chosen)


def slide_to_names(chart: Chart, blocks: Blocks) -> Blocks:
    """Shift all blocks by the whole cells that put most spots on printed positions."""
    named = overlaps(bend(chart, blocks, (MARGIN, MARGIN)).occupancy, blocks.masks).sum(axis=0)
    u, v = _best_shifts(named[::-1, ::-1])[0]
    return blocks.recut((MARGIN - u, MARGIN - v), blocks.masks)


def overlaps(large: NDArray[Any], small: NDArray[Any]) -> Floats:
    """(blocks, v, u) the product of two (blocks, rows, columns) arrays, summed at each shift."""
    windows = np.lib.stride_tricks.sliding_window_view(large, small.shape[1:], (1, 2))
    return np.asarray(np.einsum("bvurc,brc->bvu", windows, small))


def _best_shifts(named: Floats) -> list[tuple[int, int]]:
    """The (u, v) of the counts that are within a spot of the highest, from the least shift on."""
    return sorted(((int(u), int(v)) for v, u in np.argwhere(named > named.max() - 0.75)), key=sum)


def _in_view(blocks: Blocks, image: tuple[int, ...]) -> bool:
    corners = (np.array(blocks.size) - 1) * np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    xy = blocks.lattice.to_pixels(blocks.origins[:, None] + corners)
    return bool(((xy >= 0) & (xy < image[::-1])).all())
