"""A person's corrections to a measured slide. Positions are image pixels."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveFloat

from spotlane.arrays import Floats
from spotlane.errors import InputError
from spotlane.limits import MAX_POSITIONS, check_limit
from spotlane.microarray.flags import Flag
from spotlane.microarray.placement import (
    block_between,
    block_rows,
    remeasure,
    replace_block,
    spot_rows,
)
from spotlane.microarray.result import MicroarrayResult
from spotlane.settings import Settings

Index = Annotated[int, Field(ge=1, le=MAX_POSITIONS)]
Point = tuple[float, float]
# A cell has room for the background of a spot up to this many times the typical size.
LARGEST_SPOT = 1.8
SMALLEST_DIAMETER = 2.0  # px


class PlaceBlock(Settings):
    """Put a block where its four corner spots are, or add a block.

    The corners go from the first spot along the first row, and on round the block. Without
    `block`, the layout's first unplaced block or else a new one is meant. Without `rows` and
    `columns`, those of the layout, the block, the `spots` option or the last block are taken.
    """

    kind: Literal["place_block"] = "place_block"
    corners: tuple[Point, Point, Point, Point]
    block: Index | None = None
    rows: Index | None = None
    columns: Index | None = None

    def apply(self, result: MicroarrayResult) -> MicroarrayResult:
        """The result with this edit made."""
        number = self.block or _next_block(result)
        rows, columns = self._shape(result, number)
        others = int(np.count_nonzero(result.grid.address[:, 0] != number))
        check_limit(others + rows * columns, MAX_POSITIONS, "positions", "Check rows and columns.")
        return replace_block(result, number, block_between(result, self.corners, rows, columns))

    def _shape(self, result: MicroarrayResult, number: int) -> tuple[int, int]:
        if result.layout:
            shapes = {block.number: (block.rows, block.columns) for block in result.layout.blocks}
            if number not in shapes:
                raise InputError(f"The layout has no block {number}. Move one that is placed.")
            rows, columns = shapes[number]
            if (self.rows or rows, self.columns or columns) != (rows, columns):
                raise InputError(f"In the layout, block {number} has {rows} x {columns} spots.")
            return rows, columns
        shapes = {n: (r, c) for n, r, c in result.blocks["block", "rows", "columns"].iter_rows()}
        usual = shapes.get(number) or result.settings.spots or [(0, 0), *shapes.values()][-1]
        rows, columns = self.rows or usual[0], self.columns or usual[1]
        if not rows or not columns:
            raise InputError("Say how many rows and columns of spots the block has.")
        return rows, columns


class MoveBlock(Settings):
    """Drag a block. It counts as checked afterwards, so a move by nothing accepts it as it is."""

    kind: Literal["move_block"] = "move_block"
    block: Index
    dx: float = 0.0
    dy: float = 0.0

    def apply(self, result: MicroarrayResult) -> MicroarrayResult:
        """The result with this edit made."""
        return replace_block(
            result, self.block, np.add(_positions(result, self.block), (self.dx, self.dy))
        )


class ShiftBlock(Settings):
    """Seat a block so many rows further down and columns further along."""

    kind: Literal["shift_block"] = "shift_block"
    block: Index
    rows: int = Field(default=0, ge=-MAX_POSITIONS, le=MAX_POSITIONS)
    columns: int = Field(default=0, ge=-MAX_POSITIONS, le=MAX_POSITIONS)

    def apply(self, result: MicroarrayResult) -> MicroarrayResult:
        """Each position takes the place of its neighbour; those past the edge go on in line."""
        xy = _positions(result, self.block)
        along, down = result.grid.steps
        if xy.shape[0] > 1 and not result.grid.stagger:
            down = np.diff(xy, axis=0).mean((0, 1))
        if xy.shape[1] > 1:
            along = np.diff(xy, axis=1).mean((0, 1))
        index = np.indices(xy.shape[:2])
        row, column = index + np.array([self.rows, self.columns])[:, None, None]
        nearest = row.clip(0, xy.shape[0] - 1), column.clip(0, xy.shape[1] - 1)
        # In orange packing, a shift by one row must go half a column sideways to keep the zigzag.
        zigzag = result.grid.stagger * (index[0] % 2 + np.fmod(self.rows, 2) - nearest[0] % 2)
        beyond = np.multiply.outer(column - nearest[1] + zigzag, along)
        beyond += np.multiply.outer(row - nearest[0], down)
        return replace_block(result, self.block, xy[nearest] + beyond)


class RemoveBlock(Settings):
    """Take a block away. The others keep their numbers."""

    kind: Literal["remove_block"] = "remove_block"
    block: Index

    def apply(self, result: MicroarrayResult) -> MicroarrayResult:
        """The result with this edit made."""
        return replace_block(result, self.block, _positions(result, self.block)[:0])


class PlaceSpot(Settings):
    """Fix a spot as a disc. Without `diameter`, it keeps its size."""

    kind: Literal["place_spot"] = "place_spot"
    block: Index
    row: Index
    column: Index
    x: float
    y: float
    diameter: PositiveFloat | None = None

    def apply(self, result: MicroarrayResult) -> MicroarrayResult:
        """The result with this edit made."""
        (index,) = spot_rows(result.grid, [(self.block, self.row, self.column)])
        largest = 2 * LARGEST_SPOT * result.model.radius
        if not SMALLEST_DIAMETER <= (self.diameter or largest) <= largest:
            raise InputError(
                f"A spot on this slide can be {SMALLEST_DIAMETER:g} to {largest:.0f} pixels wide. "
                "For larger ones, analyse it again with the spot_diameter option."
            )
        present = np.clip(result.spots["diameter"][int(index)], SMALLEST_DIAMETER, largest)
        xy, pinned = result.grid.xy.copy(), result.pinned.copy()
        xy[index], pinned[index] = (self.x, self.y), (self.diameter or present) / 2
        moved = replace(result, grid=replace(result.grid, xy=xy), pinned=pinned)
        return remeasure(moved, xy[[index]], result.grid.xy[[index]])


class FlagSpots(Settings):
    """Give spots, each as (block, row, column), a flag; None returns them to the automatic one."""

    kind: Literal["flag_spots"] = "flag_spots"
    spots: tuple[tuple[Index, Index, Index], ...] = Field(min_length=1)
    flag: Flag | None

    def apply(self, result: MicroarrayResult) -> MicroarrayResult:
        """The result with this edit made."""
        verdicts = result.verdicts.copy()
        code = -1 if self.flag is None else list(Flag).index(self.flag)
        verdicts[spot_rows(result.grid, self.spots)] = code
        return replace(result, verdicts=verdicts)


Edit = Annotated[
    PlaceBlock | MoveBlock | ShiftBlock | RemoveBlock | PlaceSpot | FlagSpots,
    Field(discriminator="kind"),
]


def apply_edits(result: MicroarrayResult, edits: Iterable[Edit]) -> MicroarrayResult:
    """Make the edits in order, measuring again only the spots that each one bears on.

    Moving a block drops the earlier edits of its spots, which were made on other pixels.

    Raises:
        InputError: An edit names a block or spot that is not there, or makes no sense.
    """
    for edit in edits:
        result = edit.apply(result)
    return result


def _positions(result: MicroarrayResult, number: int) -> Floats:
    """(rows, columns, 2): where a block's spots are expected."""
    rows = block_rows(result.grid, number)
    if rows.start == rows.stop:
        raise InputError(f"There is no block {number} to edit.")
    return result.grid.xy[rows].reshape(*result.grid.address[rows.stop - 1, 1:], 2)


def _next_block(result: MicroarrayResult) -> int:
    placed = result.grid.blocks.tolist()
    planned = [block.number for block in result.layout.blocks] if result.layout else []
    return int(min(set(planned) - set(placed), default=max(placed, default=0) + 1))
