"""The assays that a batch runs, and how each one's table becomes a signal per analyte."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from spotlane.errors import InputError
from spotlane.io.folder import listed_outputs
from spotlane.io.tables import read_own_csv

SIGNAL_COLUMNS = ["analyte", "channel", "signal", "flag"]
NO_CHANNEL = pl.lit(None, pl.String)


@dataclass(frozen=True)
class Kind:
    """One assay in a batch.

    Attributes:
        assay: The name of each sample's run.
        main_file: The table that the study's long table is made of.
        signals: Reads `SIGNAL_COLUMNS`, as text, from a sample's folder.
        design: From a sample's record, in words, what must agree between samples for their signals
            to be those of the same things; None if nothing must.
    """

    assay: str
    main_file: str
    signals: Callable[[Path], pl.DataFrame]
    design: Callable[[Mapping[str, Any]], str | None] = lambda record: None


def _spot_signals(folder: Path) -> pl.DataFrame:
    """Each probe's replicates together, or without a layout, each position by itself."""
    if "replicates.csv" in listed_outputs(folder):
        table = read_own_csv(folder / "replicates.csv")
        name = pl.coalesce(pl.col("name").replace("", None), "id")
        if "block" in table:  # the wells of a multi-well slide
            name = pl.format("B{} {}", "block", name)
        flag = pl.when(pl.col("count") == "0").then(pl.lit("no_usable_spot"))
        table = table.with_columns(analyte=_distinct(name, "id"), flag=flag.otherwise(pl.lit("ok")))
    else:
        table = read_own_csv(folder / "spots.csv")
        table = table.with_columns(analyte=pl.format("B{} R{} C{}", "block", "row", "column"))
    # A layout may bring columns whose titles begin alike.
    channels = [t.removeprefix("signal_") for t in table.columns if t.startswith("signal_")]
    channels = [c for c in channels if f"cv_{c}" in table or f"signal_error_{c}" in table]
    return pl.concat(
        table.select(
            "analyte",
            channel=pl.lit(channel) if len(channels) > 1 else NO_CHANNEL,
            signal=table[f"signal_{channel}"],
            flag="flag",
        )
        for channel in channels
    )


def _slide_design(record: Mapping[str, Any]) -> str:
    """The channels and, where no layout names the spots, the grid that gives them addresses."""
    geometry = record["geometry"]
    channels = f"the channel(s) {', '.join(geometry['channel_shift'])}"
    if "layout" in record["inputs"]:
        return channels
    shapes = sorted({"{rows} x {columns}".format(**block) for block in geometry["blocks"]})
    return f"{channels} and {len(geometry['blocks'])} block(s) of {' or '.join(shapes)}"


def _lane_signals(folder: Path) -> pl.DataFrame:
    """Each lane's summed band volume. Unlike its number, its well survives an empty neighbour."""
    return read_own_csv(folder / "lanes.csv").select(
        analyte=_distinct(pl.format("tier {} well {}", "tier", "well"), "lane"),
        channel=NO_CHANNEL,
        signal="volume",
        flag="flag",
    )


def _bead_signals(folder: Path) -> pl.DataFrame:
    return read_own_csv(folder / "analytes.csv").select(
        analyte=_distinct(pl.col("analyte"), "batch"),
        channel=NO_CHANNEL,
        signal="signal",
        flag="flag",
    )


def _distinct(name: pl.Expr, key: str) -> pl.Expr:
    """A name, followed by the `key` column where several rows share it."""
    longer = pl.format("{} [{}]", name, pl.col(key).fill_null(""))
    return pl.when(name.is_duplicated()).then(longer).otherwise(name)


KINDS = {
    "microarray": Kind("microarray", "spots.csv", _spot_signals, _slide_design),
    "gel": Kind("gel", "bands.csv", _lane_signals),
    "beads": Kind("beads-decode", "beads.csv", _bead_signals),
}


def find_kind(name: str) -> Kind:
    """The kind of batch with that name."""
    if name not in KINDS:
        raise InputError(f"There is no batch of {name!r}. Use {', '.join(KINDS)}.")
    return KINDS[name]
