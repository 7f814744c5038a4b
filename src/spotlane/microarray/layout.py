"""What was printed where: the description of a slide that its arrayer or its maker gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import polars as pl

from spotlane.limits import MAX_POSITIONS, check_limit

ADDRESS = ("block", "row", "column")

# How arrayers say that nothing was printed: a word in either field, or no text in both.
_TEXTS = pl.col("id", "name").str.to_lowercase()
IS_EMPTY = pl.any_horizontal(_TEXTS.is_in(["empty", "emptywell"])) | pl.all_horizontal(
    _TEXTS.is_in(["", "-", "null"])
)


@dataclass(frozen=True)
class BlockLayout:
    """One block's shape and, where the file gives it, its nominal geometry in micrometres.

    `origin` is the (x, y) of the first spot's centre and can be many pitches off. `pitch` is
    (between columns, between rows). If `hexagonal`, rows 2, 4, ... lie half a pitch to the right.
    """

    number: int
    rows: int
    columns: int
    origin: tuple[float, float] | None = None
    pitch: tuple[float, float] | None = None
    diameter: float | None = None
    hexagonal: bool = False


@dataclass(frozen=True, eq=False)
class Layout:
    """The names of a slide's positions and the shapes of its blocks.

    Attributes:
        features: One row per row of the file: block, row, column (from 1), id and name (text,
            never null), then the file's further annotation columns as text.
        blocks: In order of their numbers.
        header: The file's `Key=Value` records, with the keys in lower case.
        path: The file that was read, if any.
        warnings: What the reader had to assume.
        wells: Whether the blocks are copies of one print, each with a sample of its own.
    """

    features: pl.DataFrame
    blocks: tuple[BlockLayout, ...]
    header: Mapping[str, str] = field(default_factory=dict)
    path: Path | None = None
    warnings: tuple[str, ...] = ()
    wells: bool = False

    def in_wells(self, count: int) -> Self:
        """This layout's one block in each of `count` wells, whose places the image must show."""
        (block,) = self.blocks
        positions = count * block.rows * block.columns
        check_limit(positions, MAX_POSITIONS, "positions", "Check the number of blocks.")
        numbers = range(1, count + 1)
        return replace(
            self,
            features=pl.DataFrame({"block": numbers}).join(
                self.features.drop("block"), how="cross", maintain_order="left_right"
            ),
            blocks=tuple(replace(block, number=number, origin=None) for number in numbers),
            wells=True,
        )

    def printed_features(self) -> pl.DataFrame:
        """The features that stand for something printed."""
        return self.features.filter(~IS_EMPTY)
