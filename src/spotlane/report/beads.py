"""The reports of a bead array: one for its map, and one for a decoded read-out."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from spotlane.beads.decoding import Result
from spotlane.beads.flags import Flag
from spotlane.beads.maps import BeadMap
from spotlane.beads.summary import COUNTED
from spotlane.io.images import Image
from spotlane.report.page import (
    Chart,
    ChartList,
    Circles,
    Figure,
    Histogram,
    Layer,
    Lines,
    Page,
    Picture,
    Series,
    Table,
)
from spotlane.report.wording import counted

# These happen to some beads of every well, and call for no look.
_ORDINARY = (Flag.REJECTED.value, Flag.UNMAPPED.value, Flag.EDGE.value, Flag.WASHED_OFF.value)
# Residuals are a fraction of a pixel, so they are drawn this many times too long.
_MAGNIFIED = 20
# Beads span two decades or more in a read-out.
_FLUORESCENCE_GAMMA = 0.5
# In radii: the ring that shows a flag lies outside the one that shows the analyte.
_FLAG_RING = 1.35


def build_map_page(bead_map: BeadMap) -> Page:
    """The report of `encode`: the beads by analyte, and how the series was registered."""
    beads, analytes, series = bead_map.beads, bead_map.analytes, bead_map.series
    tables = [
        Table("Beads", beads, brief=("analyte", "batch", "flag")),
        Table("Analytes", analytes),
    ]
    batches = counted(len(analytes), "batch", "batches")
    doubtful = (beads["flag"] == Flag.UNCERTAIN_BATCH.value).sum()
    return Page(
        title=bead_map.well or _title(bead_map.image, "Bead map"),
        summary=[f"{len(bead_map.kept):,} beads in {batches}; {doubtful:,} of uncertain batch"],
        warnings=bead_map.warnings,
        image=_picture(bead_map.image, gamma=1.0) if bead_map.image else None,
        layers=_bead_layers(beads),
        tables=tables if series is None else [*tables, Table("Series", series)],
        figures=partial(_map_figures, bead_map),
        flags=Flag.explanations(),
        quiet_flags=_ORDINARY,
    )


def build_page(result: Result) -> Page:
    """The report of `decode`: the map over the image, the residuals, each analyte's spread."""
    beads, analytes, match = result.beads, result.analytes, result.match
    fit, foreign = match.transform, beads["batch"].null_count()
    flagged = (analytes["flag"] != Flag.OK.value).sum()
    start = beads.select("x", "y").to_numpy()
    miss = beads.select("residual_x", "residual_y").to_numpy()
    arrows = np.stack([start, start + _MAGNIFIED * miss], axis=1)[np.isfinite(miss[:, 0])]
    return Page(
        title=_title(result.image, "Bead read-out"),
        summary=[
            f"The image shows {result.well}: {len(beads) - foreign:,} mapped beads in view, "
            f"{foreign:,} not in the map",
            f"{counted(len(analytes), 'analyte')}, {flagged:,} flagged",
            f"Match: {len(match.pairs):,} pairs, odds 10^{match.log_odds:.0f} to 1, residual "
            f"{match.residual / fit.scale:.2f} px, {1 / fit.scale:.2f} times the map's scale"
            + ", mirrored"
            * fit.mirrored,
        ],
        warnings=result.warnings,
        image=_picture(result.image, _FLUORESCENCE_GAMMA),
        layers=[
            Lines(name=f"Residuals × {_MAGNIFIED}", points=arrows, visible=False),
            *_bead_layers(beads),
        ],
        tables=[
            Table("Beads", beads, brief=("analyte", "signal", "flag")),
            Table("Analytes", analytes),
        ],
        figures=partial(_readout_figures, result),
        flags=Flag.explanations(),
        quiet_flags=_ORDINARY,
    )


def _title(image: Image | None, fallback: str) -> str:
    return image.paths[0].name if image and image.paths else fallback


def _picture(image: Image, gamma: float) -> Picture:
    return Picture(image.pixels, image.channels, colour=image.colour, gamma=gamma)


def _bead_layers(beads: pl.DataFrame) -> list[Layer]:
    xy, radius = beads.select("x", "y").to_numpy(), beads["radius"].to_numpy()
    named = np.flatnonzero(beads["analyte"].is_not_null())
    flagged = np.flatnonzero(beads["flag"] != Flag.OK.value)
    return [
        Circles(
            name="Beads by analyte",
            table="Beads",
            rows=named,
            colour_by="analyte",
            xy=xy[named],
            radius=radius[named],
        ),
        Circles(
            name="Flagged beads",
            table="Beads",
            rows=flagged,
            xy=xy[flagged],
            radius=_FLAG_RING * radius[flagged],
        ),
    ]


def _map_figures(bead_map: BeadMap) -> Iterator[Figure]:
    analytes, series = bead_map.analytes, bead_map.series
    yield Chart(
        title="Beads of each batch",
        caption="A batch far larger than the rest may hold two, with a picture missing between.",
        series=[Series(analytes["batch"], analytes["count"], style="bars", table="Analytes")],
        x_label="batch",
        y_label="beads",
    )
    if series is not None and len(series) > 1:
        yield Chart(
            title="Registration",
            caption="The distance between a bead's centres in each picture and in the last one.",
            series=[Series(series["batch"], series["residual"].to_numpy(), table="Series")],
            x_label="picture",
            y_label="root mean square residual, px",
        )


def _readout_figures(result: Result) -> Iterator[Figure]:
    beads, analytes = result.beads, result.analytes
    yield Chart(
        title="Signal of each analyte",
        caption="The bars reach one standard error each way.",
        series=[
            Series(
                analytes["batch"],
                analytes["signal"].to_numpy(),
                error=analytes["standard_error"].fill_null(0).to_numpy(),
                table="Analytes",
            )
        ],
        x_label="batch",
        y_label="signal",
    )
    yield Chart(
        title="Spread of each analyte",
        caption="Every mapped bead, by its flag. Beads that read zero or less are not shown.",
        series=list(_strips(beads)),
        x_label="batch",
        y_label="signal",
        log_y=True,
        y_marks={"noise": result.noise},
        wide=True,
    )
    miss = beads.select("residual_x", "residual_y").to_numpy()
    yield Chart(
        title="Residuals of the fit",
        caption="Each detected bead's offset from where the map puts it, after a "
        f"{result.match.transform.model} fit. A good fit leaves one small, round cloud.",
        series=[Series(miss[:, 0], miss[:, 1], table="Beads")],
        x_label="x, px",
        y_label="y, px",
    )
    usable = beads.filter(pl.col("flag").is_in(COUNTED))
    groups = usable.group_by("batch", "analyte", maintain_order=True).agg("signal")
    yield ChartList(
        title="Counted beads of each analyte",
        charts=[
            Histogram(title=f"{batch}: {analyte}", values=signals, x_label="signal")
            for batch, analyte, signals in groups.rows()
        ],
    )


def _strips(beads: pl.DataFrame) -> Iterator[Series]:
    """One series per flag, with each analyte's beads fanned out around its batch number."""
    fan = (pl.int_range(pl.len()) + 0.5) / pl.len() - 0.5
    placed = beads.with_row_index().with_columns(place=pl.col("batch") + 0.6 * fan.over("batch"))
    for (flag,), part in placed.drop_nulls("batch").group_by("flag", maintain_order=True):
        yield Series(
            part["place"], part["signal"].to_numpy(), name=flag, table="Beads", rows=part["index"]
        )
