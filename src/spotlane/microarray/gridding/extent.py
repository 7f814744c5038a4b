"""Which rows and columns are printed, from the evidence of all blocks together.

Lipori counts the rows of each block alone, and loses those whose last rows are empty. Here a row
that is printed in any block exists in all.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from spotlane.microarray.gridding.arrangement import best_run
from spotlane.microarray.gridding.deformation import Mesh, bend
from spotlane.microarray.gridding.pyramid import Floats
from spotlane.microarray.gridding.seating import Blocks, Chart, seat

MARGIN = 3  # lines looked at beyond each side of a block
# A line exists if its spots exceed chance by all of: half a spot, three deviations of chance, and
# this share of a typical line, since tails and ghosts come with the spots.
LEAST_SPOTS, DEVIATIONS, LEAST_SHARE = 0.5, 3.0, 0.02
# In spots: what it takes to believe in a line beyond an empty one.
EMPTY_LINE_COST = 0.25

Limit = tuple[int | None, int | None]


def trim(chart: Chart, blocks: Blocks, limit: Limit) -> Blocks:
    """Seat equal blocks and cut them to the lines that show, at most `limit` (columns, rows)."""
    for _ in range(4):
        blocks = seat(chart, blocks)
        across, down = (
            MARGIN + max((most or 0) - size, 0)
            for most, size in zip(limit, blocks.size, strict=True)
        )
        mesh = bend(chart, blocks, (across, down))
        columns, rows = (_printed(line_excess(mesh, axis), limit[axis]) for axis in (0, 1))
        first = (columns.start - across, rows.start - down)
        if first == (0, 0) and (len(columns), len(rows)) == blocks.size:
            break
        blocks = blocks.recut(first, np.ones((len(blocks.origins), len(rows), len(columns)), bool))
    return blocks


def line_excess(mesh: Mesh, axis: int) -> Floats:
    """For each column (`axis` 0) or row (1), margins included: its spots beyond reasonable doubt."""
    lines, inner = list(mesh.inner), mesh.inner[2 - axis]
    lines[2 - axis] = slice(None)
    on, off = (
        values[tuple(lines)].sum(axis=(0, 1 + axis))
        for values in (mesh.occupancy, mesh.chance[axis])
    )
    # Dirt is counted between the cells of the same line, so that a scratch or an edge cancels.
    chance = np.maximum(off, np.median(off))
    doubt = np.maximum(DEVIATIONS * np.sqrt(chance / 2), LEAST_SHARE * np.median(on[inner]))
    return np.asarray(on - chance - np.maximum(doubt, LEAST_SPOTS))


def _printed(excess: Floats, limit: int | None) -> range:
    gain = np.maximum(excess, -EMPTY_LINE_COST)
    start, stop = best_run(gain)
    if limit and stop - start > limit:
        first = int(np.convolve(gain, np.ones(limit), "valid").argmax())
        start, stop = (first + end for end in best_run(gain[first : first + limit]))
    return range(start, stop)


def pad(chart: Chart, blocks: Blocks, masks: NDArray[np.bool_], image: tuple[int, int]) -> Blocks:
    """Extend blocks that were cut to their visible lines to the full shape of `masks`.

    The masks' empty positions decide where the lines lie in that shape, then the edges of the
    (H, W) image. Where neither does, the empty lines are the last.
    """
    mesh = bend(chart, blocks)
    columns, rows = blocks.size
    windows = np.lib.stride_tricks.sliding_window_view(masks, (rows, columns), axis=(1, 2))
    named = np.einsum("bvurc,brc->vu", windows, mesh.occupancy)
    shifts = np.argwhere(named > named.max() - 1.5 * LEAST_SPOTS)
    options = [
        blocks.recut((-int(u), -int(v)), masks)
        for v, u in shifts[np.argsort(shifts.sum(axis=1), kind="stable")]
    ]
    chosen = next((option for option in options if _in_view(option, image)), options[0])
    if chosen is options[0]:
        return chosen
    # An image cut off through the array would look the same.
    return replace(chosen, confidence=chosen.confidence / 2)


def _in_view(blocks: Blocks, image: tuple[int, int]) -> bool:
    corners = (np.array(blocks.size) - 1) * np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    xy = blocks.lattice.to_pixels(blocks.origins[:, None] + corners)
    return bool(((xy >= 0) & (xy < image[::-1])).all())
