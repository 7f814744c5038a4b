"""The map of a well, which says where each analyte's beads lie, and its file, map.csv."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from spotlane.beads.flags import Flag
from spotlane.beads.matching import Pattern
from spotlane.beads.settings import EncodeSettings
from spotlane.errors import InputError
from spotlane.io.files import PathLike
from spotlane.io.images import Image
from spotlane.io.tables import TITLE_ROWS_SEARCHED, Column, read_cells, read_table, title_key

MAP_FILE = "map.csv"
FORMAT_VERSION = 1
# A column, since a comment line or a second header would not survive a spreadsheet.
_VERSION = "format_version"
_COLUMNS = {
    "x": Column(float),
    "y": Column(float),
    "radius": Column(float),
    "batch": Column(int),
    "analyte": Column(str),
    "flag": Column(str),
    "well": Column(str, required=False),
    _VERSION: Column(int),
}
_MAP_FLAGS = (Flag.OK, Flag.UNCERTAIN_BATCH, Flag.REJECTED)
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
# Far finer than any centre is known. A map read from its file then equals the one in memory.
DECIMALS = 4


@dataclass(frozen=True, eq=False)
class BeadMap:
    """Where each bead of a well lies, and which analyte it carries.

    Attributes:
        beads: x, y and radius in the series' last picture, batch, analyte and flag.
        well: The well's name, if it was given one.
        path: The file that it was read from, if any.
        series: For a map fresh from `encode`, one row per picture: batch, image, detected,
            added, lost, and the shift, rotation, residual and log_odds of its registration.
        image: For such a map, the last picture.
    """

    beads: pl.DataFrame
    well: str | None = None
    path: Path | None = None
    series: pl.DataFrame | None = None
    image: Image | None = None
    settings: EncodeSettings | None = None
    warnings: tuple[str, ...] = ()
    timings: dict[str, float] = field(default_factory=dict)

    @property
    def name(self) -> str | None:
        """The well's own name, or else that of the map's file, or of the folder of a map.csv."""
        if self.well is not None or self.path is None:
            return self.well
        return self.path.resolve().parent.name if self.path.name == MAP_FILE else self.path.stem

    @cached_property
    def kept(self) -> pl.DataFrame:
        """The beads that were not rejected."""
        return self.beads.filter(pl.col("flag") != Flag.REJECTED.value)

    @cached_property
    def pattern(self) -> Pattern:
        """The kept beads, indexed for matching."""
        return Pattern(self.kept.select("x", "y").to_numpy(), "the map's beads")

    @property
    def analytes(self) -> pl.DataFrame:
        """In batch order: batch, analyte, and the count of its beads that are in no doubt."""
        usable = (pl.col("flag") == Flag.OK.value).sum().cast(pl.Int64)
        return self.beads.group_by("batch").agg(pl.first("analyte"), count=usable).sort("batch")

    def table(self) -> pl.DataFrame:
        """The rows of map.csv."""
        well = pl.lit(self.well, pl.String).alias("well")
        return self.beads.with_columns(well, pl.lit(FORMAT_VERSION).alias(_VERSION))

    def geometry(self) -> dict[str, Any]:
        """How the pictures of the series were registered."""
        return {"series": [] if self.series is None else self.series.to_dicts()}


MapSource = BeadMap | PathLike | Sequence[BeadMap | PathLike]


def read_map(path: PathLike) -> BeadMap:
    """Read a map.csv, also after a spreadsheet has saved it in its own way."""
    try:
        table = read_table(path, _COLUMNS)
    except InputError:
        if _has_version(path):  # a newer format may have other columns, and is the better reason
            _check_version(read_table(path, {_VERSION: Column(int)}), path)
        raise
    _check_version(table, path)
    table = table.with_columns(pl.col("flag").str.to_lowercase())
    _check_rows(table, path)
    wells = table["well"].drop_nulls().unique() if "well" in table.columns else pl.Series()
    if len(wells) > 1:
        raise InputError(f"{path} names {len(wells)} wells. Keep each well in a map of its own.")
    beads = table.drop("well", _VERSION, strict=False)
    return BeadMap(beads, wells[0] if len(wells) else None, Path(path))


def map_files(path: PathLike) -> list[Path]:
    """The file itself; or for a folder, the maps in it and every map.csv below it."""
    folder = Path(path)
    if not folder.is_dir():
        return [folder]
    # Spreadsheets and macOS leave lock and resource files beside the real ones.
    tables = [file for file in folder.glob("[!.~]*") if file.suffix.lower() in _TABLE_SUFFIXES]
    files = {*folder.rglob(MAP_FILE), *filter(_has_version, tables)}
    if not files:
        raise InputError(f"There is no bead map in {folder}. `spotlane beads encode` makes one.")
    return sorted(files)


def read_maps(source: MapSource) -> list[BeadMap]:
    """The maps that a map, a file, a folder or a list of those stands for, each once."""
    items: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
    if not items or not all(isinstance(item, BeadMap | str | os.PathLike) for item in items):
        raise InputError("Give a bead map, its file, a folder of maps, or a list of those.")
    maps: dict[object, BeadMap] = {}
    for item in items:
        if isinstance(item, BeadMap):
            maps[item] = item
        else:
            maps |= {file.resolve(): read_map(file) for file in map_files(item)}
    return list(maps.values())


def _has_version(path: PathLike) -> bool:
    try:
        rows = read_cells(path)[:TITLE_ROWS_SEARCHED]
    except InputError:
        return False
    return any(title_key(cell) == title_key(_VERSION) for row in rows for cell in row)


def _check_version(table: pl.DataFrame, path: PathLike) -> None:
    for version in table[_VERSION].unique().sort(descending=True):
        if version != FORMAT_VERSION:
            advice = "Upgrade spotlane" if version > FORMAT_VERSION else "Encode the series again"
            raise InputError(
                f"{path} is a map of format {version}, and this spotlane reads format "
                f"{FORMAT_VERSION}. {advice}."
            )


def _check_rows(table: pl.DataFrame, path: PathLike) -> None:
    faults = {
        "a batch below 1": pl.col("batch") < 1,
        "a radius that is not positive": pl.col("radius") <= 0,
        f"a flag other than {', '.join(_MAP_FLAGS)}": ~pl.col("flag").is_in(
            [flag.value for flag in _MAP_FLAGS]
        ),
        "another analyte than the first bead of its batch": pl.col("analyte")
        != pl.first("analyte").over("batch"),
        "a second row": pl.struct("x", "y").is_duplicated(),
    }
    for fault, wrong in faults.items():
        if len(rows := table.filter(wrong)):
            x, y = rows.select("x", "y").row(0)
            raise InputError(f"In {path}, the bead at ({x:g}, {y:g}) has {fault}. Correct it.")
