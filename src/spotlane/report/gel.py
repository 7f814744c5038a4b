"""The report of a gel: lanes and bands on the image, profiles, the ladder's fit."""

from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np
import polars as pl
from numpy.typing import NDArray

from spotlane.arrays import Floats
from spotlane.gel.flags import Flag
from spotlane.gel.result import GelResult
from spotlane.gel.sizing.scale import tiers
from spotlane.gel.straightened import straightened_gel
from spotlane.report.page import (
    Chart,
    ChartList,
    Figure,
    Labels,
    Layer,
    Lines,
    Page,
    Photo,
    Picture,
    Series,
    Table,
)

TRACK_POINTS = 60
# More ladder lanes than this hide each other in one chart; those shown are spread over the gel.
LADDER_LANES_SHOWN = 8
# Fluorescence spans decades, and this lets weak bands show beside strong ones.
FLUORESCENCE_GAMMA = 0.6
# The width and height in pixels of the cells on which a scan's background is drawn.
FOG_CELL = 4, 8
# What is lower than this share of a trace's highest band is drawn with few points.
TRACE_DETAIL, TRACE_POINTS = 0.04, 500


def build_page(result: GelResult) -> Page:
    """The page that the report and the review screen show."""
    paths, optional = result.image.paths, ("size", "size_error", "mass", "normalized")
    known = [name for name in optional if result.bands[name].is_not_null().any()]
    channel = ["channel"] if len(result.channels) > 1 else []
    return Page(
        title=", ".join(path.name for path in paths) or "Gel",
        summary=_summary(result),
        warnings=result.warnings,
        image=gel_picture(result),
        layers=_layers(result),
        tables=[
            Table(
                "Bands",
                result.bands,
                ("lane", *channel, "band", *known, "volume", "share", "flags"),
            ),
            Table("Lanes", result.lanes, ("lane", "well", "confidence", "bands", "ladder")),
        ],
        figures=partial(_figures, result),
        flags=Flag.explanations(),
        # None is a mistake that a person could put right.
        quiet_flags=(Flag.OVERLAP.value, Flag.EXTRAPOLATED.value, Flag.ROUGH_SIZE.value),
    )


def gel_picture(result: GelResult) -> Picture:
    """The image as it was taken; of a four-colour scan, the unmixed dyes."""
    image, gel = result.image, result.gel
    if gel.crosstalk is not None:
        return Picture(_above_background(gel.signal), gel.channels, gamma=FLUORESCENCE_GAMMA)
    if gel.dark or image.colour:
        return Picture(image.pixels, image.channels, "dark" if gel.dark else "bright", image.colour)
    return Picture(image.pixels, image.channels, gamma=FLUORESCENCE_GAMMA)


def _above_background(dyes: NDArray[np.float32]) -> NDArray[np.float32]:
    """Unmixing magnifies the detectors' slow drifts into a coloured fog. This clears it to view."""
    _, height, width = dyes.shape
    coarse = max(width // FOG_CELL[0], 1), max(height // FOG_CELL[1], 1)
    clear = np.empty_like(dyes)
    for plane, out in zip(dyes, clear, strict=True):
        cells = cv2.resize(plane, coarse, interpolation=cv2.INTER_AREA)
        fog = cv2.blur(cv2.morphologyEx(cells, cv2.MORPH_OPEN, np.ones((9, 3), np.uint8)), (3, 5))
        np.subtract(plane, cv2.resize(fog, (width, height)), out=out)
    return clear


def track_lines(result: GelResult) -> list[Floats]:
    """Each lane's centre line as (m, 2) points."""
    picks = [
        np.linspace(0, len(lane.rows) - 1, TRACK_POINTS).astype(int) for lane in result.measured
    ]
    return [np.c_[lane.x[k], lane.rows[k]] for lane, k in zip(result.measured, picks, strict=True)]


def size_text(size: float) -> str:
    """A size with about the digits that a gel can tell."""
    return f"{size:.0f}" if size >= 100 else f"{size:.3g}"


def _summary(result: GelResult) -> list[str]:
    lanes, bands, sizing = result.lanes, result.bands, result.sizing
    where = f" in {count} tiers" if (count := lanes["tier"].n_unique()) > 1 else ""
    counts = dict(bands["flag"].value_counts().rows())
    flags = ", ".join(f"{counts[flag]:,} {flag}" for flag in Flag if flag in counts)
    lines = [f"Lanes: {lanes.height}{where}. Bands: {flags or 'none'}."]
    if sizing.ladder is not None and sizing.standards:
        numbers = [str(index + 1) for index in sorted(sizing.standards)]
        held = (
            f"{len(numbers)} lanes"
            if len(numbers) > LADDER_LANES_SHOWN
            else f"lane{'s' * (len(numbers) > 1)} {', '.join(numbers)}"
        )
        found = np.median([len(standard.rungs) for standard in sizing.standards.values()])
        name, rungs = sizing.ladder.name, len(sizing.ladder.sizes)
        lines.append(f"Ladder {name} in {held}: {found:.0f} of {rungs} rungs found.")
    return lines


def _layers(result: GelResult) -> list[Layer]:
    tracks, bands = track_lines(result), result.bands.with_row_index()
    heads = np.array([track[0] for track in tracks]).reshape(-1, 2)
    sized = bands.filter(pl.col("size").is_not_null())
    rungs, samples = (sized.filter(pl.col("rung").is_null() == free) for free in (False, True))
    in_lane = result.gel.crosstalk is not None
    return [
        Lines(name="Lanes", table="Lanes", points=tracks),
        Labels(
            name="Lane numbers",
            table="Lanes",
            xy=heads,
            text=[str(k) for k in result.lanes["lane"]],
        ),
        Lines(name="Bands", table="Bands", points=result.outlines, closed=True),
        *(
            Labels(
                name=name,
                table="Bands",
                rows=part["index"].to_numpy(),
                xy=np.c_[result.outlines[part["index"].to_numpy(), :, 0].max(axis=1), part["y"]],
                side="right",
                text=[size_text(size) for size in part[column]],
                visible=visible,
            )
            for name, part, column, visible in (
                ("Ladder", rungs, "rung", not in_lane),
                ("Sizes", samples, "size", False),
            )
            if part.height
        ),
    ]


def _figures(result: GelResult) -> Iterator[Figure]:
    members = tiers(result.gel)
    for tier, lanes in members.items():
        pixels = straightened_gel(result, tier)
        if result.gel.crosstalk is not None:
            pixels = _above_background(pixels)
        slot = pixels.shape[2] / len(lanes)
        yield Photo(
            title="Straightened gel" + (f", tier {tier}" if len(members) > 1 else ""),
            caption="Each lane along its track. With a ladder, equal sizes lie on one row.",
            picture=Picture(pixels, result.channels, gamma=FLUORESCENCE_GAMMA),
            x_marks={str(index + 1): (k + 0.5) * slot - 0.5 for k, index in enumerate(lanes)},
        )
    if result.sizing.standards:
        yield _ladder_fit(result)
    if result.bands["mass"].is_not_null().any():
        yield _mass_fit(result)
    if members:
        yield ChartList(
            title="Lane profiles",
            caption="Summed across the lane. A band's volume is its area above the background.",
            charts=[_profile(result, index) for index in range(len(result.measured))],
            wide=True,
        )


def _ladder_fit(result: GelResult) -> Chart:
    sizing, bands = result.sizing, result.bands.with_row_index()
    assert sizing.ladder is not None
    lanes = sorted(sizing.standards)
    shown = lanes[:: -(-len(lanes) // LADDER_LANES_SHOWN)]
    series = []
    for index in shown:
        name, scale = f"Lane {index + 1}", sizing.scales[index]
        rungs = bands.filter(pl.col("lane") == index + 1, pl.col("rung").is_not_null())
        if scale is not None:
            y = np.linspace(scale.y[0], scale.y[-1], 100)
            series.append(Series(y, scale.size_at(y), name, "line"))
        y, size, rows = (rungs[column].to_numpy() for column in ("y", "rung", "index"))
        series.append(Series(y, size, name, table="Bands", rows=rows))
    errors = [error for index in shown if (error := sizing.standards[index].error(sizing.ladder))]
    check = f" Sized by the others, a rung is off by {np.median(errors):.1%}." if errors else ""
    return Chart(
        title="Ladder fit",
        caption=f"A wrong assignment shows as a kink.{check}",
        series=series,
        x_label="y (px)",
        y_label=f"Size ({sizing.ladder.unit})" if sizing.ladder.unit else "Size",
        log_y=result.gel.crosstalk is None,
    )


def _mass_fit(result: GelResult) -> Chart:
    ladder = result.sizing.ladder
    assert ladder is not None
    rungs = result.bands.with_row_index().drop_nulls(["rung", "mass"])
    masses = dict(zip(ladder.sizes, ladder.masses_at(result.settings.ladder_mass), strict=True))
    known = np.array([masses[rung] for rung in rungs["rung"]])
    return Chart(
        title="Ladder masses",
        caption="The scatter round the line is the error to expect in a band's mass.",
        series=[
            Series([0, known.max()], [0, known.max()], style="dashes"),
            Series(known, rungs["mass"].to_numpy(), table="Bands", rows=rungs["index"].to_numpy()),
        ],
        x_label="Known mass (ng)",
        y_label="Measured mass (ng)",
    )


def _profile(result: GelResult, index: int) -> Chart:
    """One channel is drawn with its background; several are drawn above theirs, as traces."""
    lane, channels = result.measured[index], result.channels
    net = lane.profile - lane.background
    drawn = lane.profile if len(channels) == 1 else net
    sparse = np.arange(len(lane.rows)) % max(len(lane.rows) // TRACE_POINTS, 1) == 0
    series = []
    for name, line, own in zip(channels, drawn, net, strict=True):
        keep = sparse | (np.convolve(own > TRACE_DETAIL * net.max(), np.ones(3), "same") > 0)
        series.append(
            Series(lane.rows[keep], line[keep], name if len(channels) > 1 else "Profile", "line")
        )
    if len(channels) == 1:
        series.append(Series(lane.rows[sparse], lane.background[0, sparse], "Background", "dashes"))
    y = lane.bands["y"]
    peaks = drawn[lane.bands["channel"], np.rint(y).astype(int) - lane.rows[0]]
    first = sum(len(earlier.bands) for earlier in result.measured[:index])
    series.append(Series(y, peaks, "Bands", table="Bands", rows=first + np.arange(len(y))))
    return Chart(title=f"Lane {index + 1}", series=series, x_label="y (px)", y_label="Signal")
