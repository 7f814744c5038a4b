"""The report of a calibration: its tables, and a plot of each standard curve."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from spotlane.calibration import Calibration, Curve, Flag
from spotlane.report.page import Chart, ChartList, Figure, Histogram, Page, Series, Table

_CURVE_POINTS = 48


def build_page(result: Calibration) -> Page:
    samples = result.concentrations.filter(pl.col("role") == "unknown")
    usable = result.curves["lloq"].is_not_null().sum()
    return Page(
        title="Concentrations",
        summary=[
            f"{usable:,} of {len(result.curves):,} standard curves are usable.",
            f"{(samples['flag'] == Flag.OK.value).sum():,} of {len(samples):,} sample values are "
            "quantified with no doubt.",
        ],
        warnings=result.warnings,
        tables=[
            Table("Concentrations", result.concentrations),
            Table("Curves", result.curves),
            Table("Standards", result.standards),
        ],
        figures=lambda: _figures(result),
        flags=Flag.explanations(),
        quiet_flags=[Flag.BELOW_LOD.value],
    )


def _figures(result: Calibration) -> Iterator[Figure]:
    def by_curve(table: pl.DataFrame) -> dict[tuple[Any, ...], pl.DataFrame]:
        return table.partition_by(result.keys, as_dict=True)

    number = pl.int_range(pl.len())
    standards = result.standards.with_columns(_row=number)
    samples = result.concentrations.with_columns(_row=number).filter(pl.col("role") == "unknown")
    standards_of, samples_of = by_curve(standards), by_curve(samples)
    charts = []
    for row, curve in zip(result.curves.iter_rows(named=True), result.fitted, strict=True):
        key = tuple(row[name] for name in result.keys)
        if key in standards_of:
            title = " ".join(str(part) for part in key if part is not None)
            own_samples = samples_of.get(key, samples.clear())
            charts.append(_curve_chart(title, row, curve, standards_of[key], own_samples))
    yield ChartList(
        title="Standard curves",
        caption="Concentrations are those in the well, before a dilution is undone.",
        charts=charts,
    )
    yield Histogram(
        title="Recovery of the standards",
        caption="Each standard's concentration as read from its curve; 100% is perfect.",
        values=standards["recovery"].drop_nulls().clip(0, 200).to_numpy(),
        x_label="recovery, % (up to 200)",
    )


def _curve_chart(
    title: str,
    row: dict[str, Any],
    curve: Curve | None,
    standards: pl.DataFrame,
    samples: pl.DataFrame,
) -> Chart:
    series = []
    if curve is not None:
        x = np.geomspace(row["lowest"], row["highest"], _CURVE_POINTS)
        series.append(Series(x, curve.signal(x), curve.model, "line"))
    in_well = samples["concentration"].to_numpy() / samples["dilution"].to_numpy()
    nominal, used = standards["nominal"].to_numpy(), standards["used"].to_numpy()
    for name, table, rows, places, shown in (
        ("sample", "Concentrations", samples, in_well, in_well > 0),
        ("standard", "Standards", standards, nominal, used & (nominal > 0)),
        ("left out", "Standards", standards, nominal, ~used & (nominal > 0)),
    ):
        if shown.any():
            signal, numbers = (rows[column].to_numpy()[shown] for column in ("signal", "_row"))
            series.append(Series(places[shown], signal, name, table=table, rows=numbers))
    blanks = standards["signal"].to_numpy()[used & (nominal == 0)]
    return Chart(
        title=title,
        caption="" if row["flag"] == Flag.OK else Flag(row["flag"]).explanation,
        series=series,
        x_label="concentration",
        y_label="signal",
        log_x=True,
        log_y=all((np.asarray(one.y) > 0).all() for one in series),
        x_marks={name.upper(): row[name] for name in ("lod", "lloq", "uloq") if row[name]},
        y_marks={"blank": float(blanks.mean())} if len(blanks) else {},
    )
