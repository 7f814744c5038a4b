"""The report of a microarray: the spots on their scan, and the figures that judge a slide."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from spotlane.arrays import Floats
from spotlane.microarray.flags import Flag
from spotlane.microarray.result import MicroarrayResult
from spotlane.report.page import (
    Chart,
    Circles,
    Figure,
    Gallery,
    HeatMap,
    Histogram,
    Labels,
    Layer,
    Lines,
    Page,
    Picture,
    Series,
    Table,
)
from spotlane.report.wording import counted

QUIET_FLAGS = (Flag.ABSENT.value, Flag.EMPTY.value)
GALLERY_SPOTS_PER_FLAG = 24
LONGEST_MAP_SIDE = 120  # cells


def build_page(result: MicroarrayResult) -> Page:
    """Everything that the report and the review screen show of a result."""
    signals = [f"signal_{channel}" for channel in result.channels]
    brief = ["name", "id"] if result.layout else []
    brief += ["block", "row", "column", "flag", *signals] + ["log2_ratio"] * (len(signals) > 1)
    tables = [Table("Spots", result.spots, brief), Table("Blocks", result.blocks)]
    if result.layout:
        tables.append(Table("Replicates", result.replicates))
    dark = result.grid.dark
    return Page(
        title=", ".join(path.name for path in result.image.paths) or "Microarray",
        summary=_summary(result),
        warnings=result.warnings,
        image=Picture(
            result.image.pixels,
            result.channels,
            "dark" if dark else "bright",
            gamma=0.5 if result.image.linear and not dark else 1.0,
        ),
        layers=_layers(result),
        tables=tables,
        figures=lambda: _figures(result),
        flags=Flag.explanations(),
        quiet_flags=QUIET_FLAGS,
    )


def _summary(result: MicroarrayResult) -> list[str]:
    if result.spots.is_empty():
        return ["No block has been placed."]
    shapes = result.blocks.select("rows", "columns").unique().rows()
    shape = " of {} x {}".format(*shapes[0]) if len(shapes) == 1 else ""
    blocks = counted(len(result.blocks), "block") + shape
    counts = dict(result.spots["flag"].value_counts().iter_rows())
    diameter = 2 * result.model.radius
    order = [Flag.OK, *(flag for flag in Flag if flag != Flag.OK)]
    lines = [
        f"{counted(len(result.spots), 'spot')} in {blocks}, about {diameter:.0f} px wide",
        ", ".join(f"{counts[flag]:,} {flag.replace('_', ' ')}" for flag in order if flag in counts),
    ]
    shifts = [
        f"channel {name} by ({x:.1f}, {y:.1f}) px"
        for name, (x, y) in zip(result.channels, result.model.shift, strict=True)
        if x or y
    ]
    return lines + [f"Corrected a shift of {' and '.join(shifts)}"] * bool(shifts)


def _layers(result: MicroarrayResult) -> list[Layer]:
    outward = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) @ result.grid.steps
    frames = result.corners + 0.75 * outward
    tops = np.column_stack([frames[..., 0].mean(1), frames[..., 1].min(1)])
    # Above its frame, a number would lie in the block before and pass for that one's.
    stacked = len(frames) and tops[:, 1].max() > frames[..., 1].mean(1).min()
    radius = result.spots["diameter"].to_numpy() / 2
    return [
        Lines(name="Blocks", table="Blocks", points=frames, closed=True),
        Labels(
            name="Block numbers",
            table="Blocks",
            xy=tops,
            text=[*map(str, result.grid.blocks)],
            side="below" if stacked else "above",
        ),
        Circles(name="Spots", table="Spots", xy=result.measured.xy, radius=radius),
    ]


def _figures(result: MicroarrayResult) -> Iterator[Figure]:
    if result.spots.is_empty():
        return
    for channel in result.channels:
        suffix = f", channel {channel}" * (len(result.channels) > 1)
        yield HeatMap(
            title=f"Background{suffix}",
            caption="Patches and streaks point to uneven washing or drying.",
            values=_slide_map(result, result.spots[f"background_{channel}"].to_numpy()),
            label="background",
        )
        signal = pl.max_horizontal(f"signal_{channel}", f"signal_error_{channel}")  # to take logs
        yield HeatMap(
            title=f"Signal{suffix}",
            caption="Unless the layout groups its probes, no region should stand out.",
            values=_slide_map(result, result.spots.select(signal).to_series().to_numpy()),
            label="signal",
            log=True,
        )
    if len(result.channels) > 1:
        yield _ma_plot(result)
    yield from _replicate_cvs(result)
    yield from _galleries(result)


def _slide_map(result: MicroarrayResult, values: Floats) -> Floats:
    """The mean of the values in squares laid over the slide, a little wider than the pitch."""
    known = np.isfinite(values)
    xy = result.grid.xy - result.grid.xy.min(0)
    side = max(1.2 * np.abs(result.grid.steps).sum(0).max(), xy.max() / LONGEST_MAP_SIDE)
    column, row = np.rint(xy / side).astype(np.intp).T
    total, count = np.zeros((2, row.max() + 1, column.max() + 1))
    np.add.at(total, (row[known], column[known]), values[known])
    np.add.at(count, (row[known], column[known]), 1)
    return np.asarray(total / np.where(count, count, np.nan))


def _ma_plot(result: MicroarrayResult) -> Chart:
    spots = result.spots.with_row_index("spot_row").drop_nulls("log2_ratio")
    spots = spots.filter(~pl.col("flag").is_in(QUIET_FLAGS))
    groups = spots.partition_by("flag", as_dict=True)
    series = [
        Series(
            part["log2_intensity"], part["log2_ratio"], flag, table="Spots", rows=part["spot_row"]
        )
        for flag in reversed([flag.value for flag in Flag])
        if (part := groups.get((flag,))) is not None
    ]
    trend = spots.sort("log2_intensity").gather_every(len(spots) // 200 + 1)
    bias = trend["log2_ratio"] - trend["log2_ratio_normalized"]
    return Chart(
        title="MA plot",
        caption="Raw ratios. The line is the dye bias that normalisation takes out.",
        series=[*series, Series(trend["log2_intensity"], bias, "dye bias", "line")],
        x_label="A: mean log2 signal",
        y_label="M: log2 ({} / {})".format(*result.channels),
    )


def _replicate_cvs(result: MicroarrayResult) -> Iterator[Histogram]:
    for channel in result.channels:
        cv = result.replicates.filter(pl.col("found") > 1)[f"cv_{channel}"].drop_nulls().to_numpy()
        if len(cv):
            yield Histogram(
                title="Replicate CVs" + f", channel {channel}" * (len(result.channels) > 1),
                caption=f"The median is {np.median(cv):.1%}, over {len(cv):,} probes that show.",
                values=100 * cv,
                x_label="CV (%)",
            )


def _galleries(result: MicroarrayResult) -> Iterator[Gallery]:
    for flag in Flag:
        rows = (result.spots["flag"] == flag.value).arg_true().to_numpy()
        if flag in (Flag.OK, *QUIET_FLAGS) or not len(rows):
            continue
        shown = rows[:: -(-len(rows) // GALLERY_SPOTS_PER_FLAG)]
        yield Gallery(
            title=f"{flag.replace('_', ' ').capitalize()}: {len(shown)} of {len(rows):,}",
            caption=flag.explanation,
            wide=True,
            xy=result.measured.xy[shown],
            size=max(5 * result.model.radius, 16),
            labels=["{}: {}, {}".format(*address) for address in result.grid.address[shown]],
            table="Spots",
            rows=shown,
        )
