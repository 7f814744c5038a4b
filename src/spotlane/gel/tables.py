"""The tables of a gel: bands, lanes and traces."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from spotlane.arrays import Mask
from spotlane.gel.amounts import loading, mass_per_volume
from spotlane.gel.bands.finding import NARROW
from spotlane.gel.bands.survey import ECHO, dye_share
from spotlane.gel.bands.volumes import LaneBands
from spotlane.gel.flags import DOUBTFUL_BELOW, Flag, flag_names
from spotlane.gel.lanes import Gel
from spotlane.gel.settings import GelSettings
from spotlane.gel.sizing.scale import Sizing

# A band is faint below this many detection thresholds.
FAINT = 1.6
# A band may be pull-up below this many times the share at which it is taken for one.
MAYBE_ECHO = 1.5
# On a bench gel, a band is diffuse if it is thicker than this share of its width, or its
# borders are so many widths apart.
DIFFUSE, SPREAD = 0.65, 2.5
# A band is truncated if this share of its half width is not on the image, or this share is holes.
MOST_OF_THE_WIDTH, HOLES = 0.8, 0.05
# A band's centre is known to this share of its thickness.
CENTRING = 0.1
# A size is rough if its standard error is above this share of it.
ROUGH = 0.05

BAND_COLUMNS = pl.Schema(
    dict.fromkeys(("lane", "band", "channel"), pl.Int64())
    | dict.fromkeys(("x", "y", "size", "size_error"), pl.Float64())
    | dict.fromkeys(("volume", "share", "mass", "normalized"), pl.Float64())
    | {"flag": pl.String(), "flags": pl.String()}
    | dict.fromkeys(("top", "bottom", "height", "background", "rung"), pl.Float64())
    | {"edited": pl.Boolean()}
)
LANE_COLUMNS = pl.Schema(
    dict.fromkeys(("lane", "tier", "well"), pl.Int64())
    | dict.fromkeys(("confidence", "x", "top", "bottom", "width"), pl.Float64())
    | {"bands": pl.Int64(), "volume": pl.Float64(), "ladder": pl.Boolean(), "flag": pl.String()}
)


def band_table(
    gel: Gel,
    lanes: Sequence[LaneBands],
    artefacts: Sequence[Mask],
    sizing: Sizing,
    settings: GelSettings,
    valid: Mask | None,
) -> pl.DataFrame:
    """One row per band: by lane, then channel, then from the top. `valid` is the image's mask."""
    if not lanes:
        return pl.DataFrame(schema=BAND_COLUMNS)
    parts = [
        _measured(gel, index, lane, artefacts[index], settings) | _sized(gel, index, lane, sizing)
        for index, lane in enumerate(lanes)
    ]
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    cell = columns["lane"] - 1, columns["channel"] - 1
    control, bad_control = loading(gel, lanes, artefacts, sizing, settings)
    columns["mass"] = (
        columns["volume"] * mass_per_volume(gel, lanes, sizing, settings.ladder_mass)[cell]
    )
    columns["normalized"] = columns["volume"] / control[cell]
    doubts = columns["doubts"] | columns["size_doubts"] | Flag.BAD_CONTROL.bit * bad_control[cell]
    if valid is not None:
        doubts |= Flag.TRUNCATED.bit * np.concatenate([_has_holes(lane, valid) for lane in lanes])
    masks, which = np.unique(doubts, return_inverse=True)
    names = [flag_names(mask) for mask in masks.tolist()]
    flags = {
        "flag": pl.Series([some[0] for some in names], dtype=pl.String).gather(which),
        "flags": pl.Series([" ".join(some) for some in names], dtype=pl.String).gather(which),
    }
    table = {name: flags[name] if name in flags else columns[name] for name in BAND_COLUMNS}
    return pl.DataFrame(table, schema=BAND_COLUMNS, nan_to_null=True)


def _measured(
    gel: Gel, index: int, lane: LaneBands, artefact: Mask, settings: GelSettings
) -> dict[str, NDArray[Any]]:
    bands, aperture = lane.bands, lane.aperture
    channel, y = bands["channel"], bands["y"]
    x = np.interp(y, lane.rows, lane.x)
    totals = np.bincount(channel, np.maximum(lane.volume, 0) * ~artefact)[channel]
    inside = np.minimum(x + 0.5, gel.signal.shape[2] - 0.5 - x) >= MOST_OF_THE_WIDTH * aperture.core
    doubts = (
        lane.doubts
        | Flag.DOUBTFUL_LANE.bit * (gel.lanes[index].confidence < DOUBTFUL_BELOW)
        | Flag.TRUNCATED.bit * ~inside
        | Flag.ARTEFACT.bit * artefact
        | Flag.FAINT.bit * (bands["strength"] < FAINT * settings.band_threshold)
    )
    if gel.crosstalk is not None:
        share = dye_share(lane.profile - lane.background, bands, lane.rows[0])
        doubts |= Flag.PULL_UP.bit * (share < MAYBE_ECHO * ECHO)
    else:
        thick = bands["thickness"] > DIFFUSE * max(2 * aperture.core, NARROW)
        long = bands["bottom"] - bands["top"] > SPREAD * max(2 * aperture.core, NARROW / 2)
        doubts |= Flag.DIFFUSE.bit * (thick | long)
    under = lane.background[channel, np.rint(y).astype(int) - lane.rows[0]]
    return {
        "lane": np.full(len(y), index + 1),
        "band": np.arange(len(y)) - np.searchsorted(channel, channel) + 1,
        "channel": channel + 1,
        "x": x,
        "y": y,
        "volume": lane.volume,
        "share": lane.volume / np.where((totals > 0) & ~artefact, totals, np.nan),
        "top": bands["top"],
        "bottom": bands["bottom"],
        "height": lane.brightness,
        "background": under.astype(np.float64) / (aperture.left + aperture.right),
        "edited": bands["edited"],
        "doubts": doubts,
    }


def _has_holes(lane: LaneBands, valid: Mask) -> Mask:
    """The bands that lie partly on transparent or missing pixels."""
    grid, bands = np.linspace(-1, 1, 9), lane.bands
    y = bands["y"][:, None, None] + bands["thickness"][:, None, None] * grid[:, None]
    x = np.interp(y, lane.rows, lane.x) + MOST_OF_THE_WIDTH * lane.aperture.core * grid
    row, column = (
        np.clip(np.rint(at).astype(int), 0, size - 1)
        for at, size in zip((y, x), valid.shape, strict=True)
    )
    return np.asarray(valid[row, column].mean(axis=(1, 2)) < 1 - HOLES)


def _sized(gel: Gel, index: int, lane: LaneBands, sizing: Sizing) -> dict[str, NDArray[Any]]:
    size, error, rung = np.full((3, len(lane.bands)), np.nan)
    doubts = np.zeros(len(lane.bands), np.int64)
    scale, standard = sizing.scales[index], sizing.standards.get(index)
    if scale is not None:
        size = scale.size_at(lane.bands["y"])
        doubts |= Flag.EXTRAPOLATED.bit * ~scale.covers(size)
        error = scale.relative_error(lane.bands["y"], CENTRING * lane.bands["thickness"])
        doubts |= Flag.ROUGH_SIZE.bit * (error > ROUGH)
    if sizing.ladder is not None:
        doubts |= _sizing_doubt(gel, index, sizing)
        if standard is not None:
            rung[standard.bands] = np.array(sizing.ladder.sizes)[standard.rungs]
    return {"size": size, "size_error": size * error, "rung": rung, "size_doubts": doubts}


def _sizing_doubt(gel: Gel, index: int, sizing: Sizing) -> int:
    if sizing.ladder is None:
        return 0
    if sizing.scales[index] is None:
        return Flag.UNSIZED.bit
    borrowed = gel.crosstalk is not None and index not in sizing.standards
    return Flag.BORROWED_STANDARD.bit * borrowed | Flag.DOUBTFUL_LADDER.bit * (
        index in sizing.doubtful
    )


def lane_table(
    gel: Gel, lanes: Sequence[LaneBands], artefacts: Sequence[Mask], sizing: Sizing
) -> pl.DataFrame:
    """One row per loaded lane."""
    rows = [
        (
            *(index + 1, lane.tier, lane.well, float(lane.confidence)),
            *(float(measured.x[len(measured.x) // 2]), lane.top, lane.bottom, float(lane.width)),
            *(len(measured.bands), float(measured.volume[~artefacts[index]].sum())),
            index in sizing.standards,
            flag_names(
                Flag.DOUBTFUL_LANE.bit * (lane.confidence < DOUBTFUL_BELOW)
                | _sizing_doubt(gel, index, sizing)
            )[0],
        )
        for index, (lane, measured) in enumerate(zip(gel.lanes, lanes, strict=True))
    ]
    return pl.DataFrame(rows, schema=LANE_COLUMNS, orient="row")


def trace_table(gel: Gel, lanes: Sequence[LaneBands], sizing: Sizing) -> pl.DataFrame:
    """One row per lane and image row, with each channel's signal and background across the lane."""
    names = [
        f"{kind}_{k + 1}" for kind in ("signal", "background") for k in range(len(gel.channels))
    ]
    schema = pl.Schema(
        {"lane": pl.Int64(), "y": pl.Int64(), "x": pl.Float32(), "size": pl.Float32()}
        | dict.fromkeys(names, pl.Float32())
    )
    parts = [pl.DataFrame(schema=schema)]
    for number, (lane, scale) in enumerate(zip(lanes, sizing.scales, strict=True), 1):
        size = np.full(len(lane.rows), np.nan)
        if scale is not None:
            size = scale.size_at(lane.rows.astype(np.float64))
            size[~scale.covers(size)] = np.nan
        columns = [np.full(len(size), number), lane.rows, lane.x, size]
        columns += [*(lane.profile - lane.background), *lane.background]
        parts.append(pl.DataFrame(columns, schema=schema, orient="col", nan_to_null=True))
    return pl.concat(parts)
