"""A study's tables. Samples pass through one at a time, so memory does not grow with them."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from spotlane.batch.kinds import SIGNAL_COLUMNS, Kind
from spotlane.batch.workbook import write_workbook
from spotlane.io.files import printable
from spotlane.io.folder import REPORT, Stage, read_record
from spotlane.io.tables import csv_bytes, csv_line, free_titles, read_own_csv
from spotlane.report import render_html
from spotlane.report.page import Page
from spotlane.report.study import build_page

SUMMARY_SCHEMA = pl.Schema(
    {
        "sample": pl.String,
        "status": pl.String,
        "message": pl.String,
        "doubtful_share": pl.Float64,
        "warnings": pl.Int64,
        "edits": pl.Int64,
        "folder": pl.String,
    }
)


@dataclass(frozen=True)
class Member:
    """A sample as the study's run.json lists it.

    Attributes:
        folder: The name of its run folder.
        failure: Why that folder is not up to date, or None. Then its own record says the rest.
        metadata: The sample sheet's further columns.
    """

    name: str
    folder: str
    failure: str | None
    metadata: Mapping[str, str | None]


def summary_table(study: Path, kind: Kind, members: Sequence[Member]) -> pl.DataFrame:
    """One row per sample, with the sample sheet's further columns."""
    rows = [_summary_row(study, kind, member) for member in members]
    _warn_of_odd_designs(rows)
    table = pl.DataFrame(rows, SUMMARY_SCHEMA)
    # The report adds a flag to these columns.
    return table.hstack(_metadata(members, taken=[*table.columns, "flag"]).get_columns())


def write_totals(
    stage: Stage, study: Path, kind: Kind, members: Sequence[Member], summary: pl.DataFrame
) -> Page:
    """Write the summary, the long tables, the matrix, the workbook and the report."""
    good = [one for one, status in zip(members, summary["status"], strict=True) if status == "ok"]

    def results(rows: int | None = None) -> Iterator[pl.DataFrame]:
        return (read_own_csv(study / member.folder / kind.main_file, rows) for member in good)

    def signals() -> Iterator[pl.DataFrame]:
        return (kind.signals(study / member.folder) for member in good)

    columns = list(dict.fromkeys(title for header in results(rows=0) for title in header.columns))
    stage.write("summary.csv", csv_bytes(summary))
    _write_long(stage, "results.csv", good, results(), columns)
    _write_long(stage, "signals.csv", good, signals(), SIGNAL_COLUMNS)
    analytes = list(dict.fromkeys(label for table in signals() for label in _labels(table)))
    _write_matrix(stage, good, signals(), analytes)
    write_workbook(stage)
    page = build_page(
        printable(study.name), summary, reports=[one.failure is None for one in members]
    )
    stage.write(REPORT, render_html(page))
    return page


def _summary_row(study: Path, kind: Kind, member: Member) -> dict[str, Any]:
    row = {"sample": member.name, "folder": member.folder}
    record = None if member.failure else read_record(study / member.folder)
    if record is None:
        return {**row, "status": "failed", "message": member.failure or "Its folder is gone."}
    return {
        **row,
        "status": record["status"],
        "message": " ".join(record["warnings"]) or None,
        "doubtful_share": record["doubtful_share"],
        "warnings": len(record["warnings"]),
        "edits": record["edits"]["count"] if record["edits"] else 0,
        "design": kind.design(record) if record["status"] == "ok" else None,
    }


def _warn_of_odd_designs(rows: list[dict[str, Any]]) -> None:
    """Give a warning to each sample whose signals do not line up with those of most others."""
    designs = Counter(row["design"] for row in rows if row.get("design"))
    usual = max(designs, key=designs.__getitem__, default=None)
    for row in rows:
        if row.get("design") and row["design"] != usual:
            note = f"It has {row['design']}; others have {usual}. Its signals may not line up."
            row["message"] = f"{note} {row['message'] or ''}".strip()
            row["warnings"] += 1


def _metadata(members: Sequence[Member], taken: Collection[str]) -> pl.DataFrame:
    """The sheet's further columns. One that is titled like a result's gets the prefix "sheet_"."""
    titles = dict.fromkeys(title for member in members for title in member.metadata)
    return pl.DataFrame(
        pl.Series(name, [member.metadata.get(title) for member in members], pl.String)
        for title, name in free_titles(titles, taken, "sheet_").items()
    )


def _write_long(
    stage: Stage,
    name: str,
    members: Sequence[Member],
    tables: Iterable[pl.DataFrame],
    columns: list[str],
) -> None:
    """The samples' tables one below the other, between the sample's name and its metadata."""
    metadata = _metadata(members, taken=["sample", *columns])
    blank = pl.DataFrame(schema=dict.fromkeys(["sample", *columns, *metadata.columns], pl.String))
    with stage.open(name) as file:
        file.write(csv_bytes(blank))
        for index, (member, table) in enumerate(zip(members, tables, strict=True)):
            about = {"sample": member.name, **{c.name: c[index] for c in metadata.iter_columns()}}
            table = table.with_columns(pl.lit(v, pl.String).alias(k) for k, v in about.items())
            file.write(csv_bytes(pl.concat([blank, table], how="diagonal"), header=False))


def _labels(signals: pl.DataFrame) -> pl.Series:
    """The matrix's column titles: each analyte, with its channel where it has one."""
    label = pl.coalesce(pl.format("{} ({})", "analyte", "channel"), "analyte")
    return signals.select(label).to_series()


def _write_matrix(
    stage: Stage, members: Sequence[Member], tables: Iterable[pl.DataFrame], analytes: list[str]
) -> None:
    """A row per sample and a column per analyte; empty where a sample lacks that analyte."""
    with stage.open("matrix.csv") as file:
        file.write(csv_line(["sample", *analytes]))
        for member, table in zip(members, tables, strict=True):
            signal = dict(zip(_labels(table), table["signal"], strict=True))
            file.write(csv_line([member.name, *map(signal.get, analytes)]))
