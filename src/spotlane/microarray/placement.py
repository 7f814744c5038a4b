"""Putting positions where a person says, and measuring again what that bears on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial import cKDTree

from spotlane.arrays import Floats
from spotlane.errors import InputError
from spotlane.microarray.analysis import measure
from spotlane.microarray.cells import Cutter
from spotlane.microarray.grid import Grid
from spotlane.microarray.measurement import measure_rows
from spotlane.microarray.result import MicroarrayResult
from spotlane.microarray.survey import rough_contrast

CLOSEST_SPOTS = 3.0  # px
USUAL_RADIUS = 0.3  # pitches: where the search for the spots' size begins


def block_rows(grid: Grid, number: int) -> slice:
    """The grid's rows of a block, or the empty slice where they would go."""
    return slice(*np.searchsorted(grid.address[:, 0], [number, number + 1]).tolist())


def spot_rows(grid: Grid, addresses: Sequence[tuple[int, int, int]]) -> list[int]:
    """The grid's row of each (block, row, column)."""
    found, extents = [], {block: block_rows(grid, block) for block in {a[0] for a in addresses}}
    for block, row, column in addresses:
        start, stop = extents[block].start, extents[block].stop
        rows, columns = grid.address[stop - 1, 1:].tolist() if stop > start else (0, 0)
        if row > rows or column > columns:
            raise InputError(f"There is no spot at block {block}, row {row}, column {column}.")
        found.append(start + (row - 1) * columns + column - 1)
    return found


def block_between(result: MicroarrayResult, corners: ArrayLike, rows: int, columns: int) -> Floats:
    """(rows, columns, 2): evenly spaced positions with the given four corner spots."""
    first, along, last, below = np.asarray(corners, np.float64)
    down = np.linspace(0, 1, rows)[:, None, None]
    # The corner spots of an even last row are themselves staggered.
    zigzag = _stagger(result) * (np.arange(rows)[:, None, None] % 2 - down * ((rows - 1) % 2))
    across = (np.arange(columns)[:, None] + zigzag) / max(columns - 1, 1)
    top, bottom = first + across * (along - first), below + across * (last - below)
    xy: Floats = top + down * (bottom - top)
    steps = [np.diff(xy, axis=axis) for axis in (1, 0)]
    if any(step.size and np.linalg.norm(step, axis=2).min() < CLOSEST_SPOTS for step in steps):
        raise InputError(f"These corners leave no room for {rows} x {columns} spots.")
    turn = steps[0][1:, :, 0] * steps[1][:, 1:, 1] - steps[0][1:, :, 1] * steps[1][:, 1:, 0]
    if turn.size and turn.min() <= 0 <= turn.max():
        raise InputError("The corners must go round the block, starting along its first row.")
    return xy


def replace_block(result: MicroarrayResult, number: int, xy: Floats) -> MicroarrayResult:
    """Give a block, new or not, the (rows, columns, 2) positions; no rows remove it."""
    old, rows = result.grid, block_rows(result.grid, number)
    index = np.indices(xy.shape[:2]).reshape(2, -1).T + 1
    points = xy.reshape(-1, 2)

    def spliced(array: NDArray[Any], new: ArrayLike) -> NDArray[Any]:
        middle = np.broadcast_to(np.asarray(new, array.dtype), (len(points), *array.shape[1:]))
        return np.concatenate([array[: rows.start], middle, array[rows.stop :]])

    confidence = dict(zip(old.blocks.tolist(), old.confidence, strict=True)) | {number: 1.0}
    address = spliced(old.address, np.insert(index, 0, number, axis=1))
    grid = replace(old, address=address, xy=spliced(old.xy, points))
    grid = replace(grid, confidence=np.array([confidence[n] for n in grid.blocks.tolist()]))
    if not grid.doubtful.any() and old.doubtful.any():  # what was in doubt has been checked
        grid = replace(grid, warnings=())
    if not len(old.xy):
        _require_in_image(result, points)
        return measure(result.image, _first_grid(result, grid, xy), result.settings, result.layout)
    edited = replace(
        result,
        grid=grid,
        measured=result.measured.take(spliced(np.arange(len(old.xy)), 0)),
        pinned=spliced(result.pinned, np.nan),
        verdicts=spliced(result.verdicts, -1),
    )
    return remeasure(edited, points, old.xy[rows])


def remeasure(result: MicroarrayResult, placed: Floats, vacated: Floats) -> MicroarrayResult:
    """Measure the spots at, and around, (n, 2) places where positions have come or gone."""
    _require_in_image(result, placed)
    cutter = Cutter(result.image, result.grid, result.model, result.pinned)
    changed = np.concatenate([placed, vacated])
    xy, reach = result.grid.xy, cutter.influence
    near = np.flatnonzero(((xy >= changed.min(0) - reach) & (xy <= changed.max(0) + reach)).all(1))
    rows = near[cKDTree(changed).query(xy[near])[0] <= reach]
    fresh = measure_rows(cutter, rows, result.settings.segmentation)
    return replace(result, measured=result.measured.updated(rows, fresh))


def _require_in_image(result: MicroarrayResult, points: Floats) -> None:
    size = np.array(result.image.shape[::-1])
    inside = ((points > -0.5) & (points < size - 0.5)).all(1)
    if len(points) and (not inside.any() or (np.abs(points - size / 2) > 2 * size).any()):
        raise InputError("That place is outside the image.")


def _stagger(result: MicroarrayResult) -> float:
    packed = result.layout is not None and result.layout.blocks[0].hexagonal
    return result.grid.stagger or 0.5 * packed


def _first_grid(result: MicroarrayResult, grid: Grid, xy: Floats) -> Grid:
    """Complete the grid of a first block with its lattice, a guess at the radius, and polarity."""
    rows, columns = xy.shape[:2]
    if rows == columns == 1:
        raise InputError("The first block needs at least two spots, to give the scale.")
    stagger, quarter_turn = _stagger(result), np.array([[0, 1], [-1, 0]])
    along = (xy[:, -1] - xy[:, 0]).mean(0) / max(columns - 1, 1)
    down = ((xy[-1] - xy[0]).mean(0) - stagger * ((rows - 1) % 2) * along) / max(rows - 1, 1)
    steps = [
        along if columns > 1 else -down @ quarter_turn,
        down if rows > 1 else along @ quarter_turn,
    ]
    grid = replace(grid, steps=np.array(steps), stagger=stagger)
    grid = replace(grid, radius=USUAL_RADIUS * grid.pitch)
    if result.settings.polarity != "auto":
        return grid
    return replace(grid, dark=bool(rough_contrast(result.image, grid).mean() < 0))
