"""The tables of a result: spots, replicates and blocks."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from spotlane.arrays import Floats, Mask
from spotlane.imaging.robust import MAD_TO_SIGMA
from spotlane.io.tables import free_titles
from spotlane.microarray.flags import Flag, find_doubts
from spotlane.microarray.grid import DOUBTFUL_BELOW, Grid
from spotlane.microarray.layout import ADDRESS, IS_EMPTY, Layout
from spotlane.microarray.measurement import Measurements
from spotlane.microarray.model import SpotModel
from spotlane.microarray.normalization import dye_bias
from spotlane.microarray.settings import MicroarraySettings

# In MADs, scaled to SDs: how far from their median replicates keep their full weight.
HUBER = 1.5
HUBER_ROUNDS = 3


def spot_table(
    grid: Grid,
    measured: Measurements,
    model: SpotModel,
    channels: Sequence[str],
    layout: Layout | None,
    verdicts: NDArray[np.int8],
    settings: MicroarraySettings,
) -> pl.DataFrame:
    """One row per position. `verdicts` is (n,): a person's flag as its index in `Flag`, or -1."""
    names = _names(grid, layout)
    doubts = find_doubts(measured, model) | {Flag.DOUBTFUL_GRID: grid.doubtful}
    if layout:
        doubts[Flag.EMPTY] = names.select(IS_EMPTY).to_series().to_numpy()
    raised = [doubts.get(flag, np.full(len(names), flag == Flag.OK)) for flag in Flag]
    codes = np.where(verdicts >= 0, verdicts, np.argmax(raised, axis=0))
    flag = pl.Series("flag", [flag.value for flag in Flag]).gather(codes)

    sign = -1 if grid.dark else 1
    per_channel = {
        "signal": measured.signal,
        "background": sign * measured.background,
        "signal_error": measured.error,
        "snr": measured.signal / measured.noise,
        "mean": sign * measured.mean,
        "median": sign * measured.median,
        "sd": measured.sd,
        "background_sd": measured.noise,
        "saturated": measured.saturated,
    }
    columns = {
        "x": measured.xy[:, 0],
        "y": measured.xy[:, 1],
        "diameter": 2 * np.sqrt(measured.area / np.pi),
        "flag": flag,
        **_ratios(measured, (flag == Flag.OK).to_numpy(), settings),
        **{
            f"{figure}_{channel}": values[:, c]
            for figure, values in per_channel.items()
            for c, channel in enumerate(channels)
        },
        "pixels": measured.pixels.astype(np.int64),
        "background_pixels": measured.ground_pixels.astype(np.int64),
        "dirt": 1 - measured.pixels / np.where(measured.area > 0, measured.area, np.nan),
        "roundness": np.minimum(measured.roundness, 1),
    }
    figures = pl.DataFrame(columns, nan_to_null=True)
    notes = names.drop(*ADDRESS, "id", "name")
    notes = notes.rename(free_titles(notes.columns, figures.columns, "layout_"))
    return names.select(*ADDRESS, "id", "name").hstack([*figures, *notes])


def _names(grid: Grid, layout: Layout | None) -> pl.DataFrame:
    """Each position's address, ID, name and annotations; empty text where there is none."""
    table = pl.DataFrame(dict(zip(ADDRESS, grid.address.T, strict=True)))
    if layout is None:
        return table.with_columns(id=pl.lit(""), name=pl.lit(""))
    table = table.join(layout.features, ADDRESS, "left", maintain_order="left")
    return table.with_columns(pl.col("id", "name").fill_null(""))


def _ratios(
    measured: Measurements, trusted: Mask, settings: MicroarraySettings
) -> dict[str, Floats]:
    """The first two channels compared; NaN unless both signals are positive."""
    if measured.mean.shape[1] == 1:
        return {"log2_ratio": np.full(len(trusted), np.nan)}
    signal = np.where(measured.signal[:, :2] > 0, measured.signal[:, :2], np.nan)
    first, second = np.log2(signal).T
    ratio, intensity = first - second, (first + second) / 2
    return {
        "log2_ratio": ratio,
        "log2_ratio_error": np.hypot(*(measured.error[:, :2] / signal).T) / np.log(2),
        "log2_ratio_normalized": ratio
        - dye_bias(intensity, ratio, trusted, settings.normalization),
        "log2_intensity": intensity,
    }


def replicate_table(
    spots: pl.DataFrame, channels: Sequence[str], *, by_block: bool = False
) -> pl.DataFrame:
    """One row per ID and name, with Huber's robust mean and the CV of its usable spots.

    Absent spots count: their readings are true, and leaving them out would raise a faint mean.
    A probe's dilutions often share their ID, or its placeholder, so the name must agree too.
    `by_block` keeps the blocks apart, as the wells of a slide hold different samples.
    """
    keys = ["block"] * by_block + ["id", "name"]
    signals = [f"signal_{channel}" for channel in channels]
    ratios = ["log2_ratio", "log2_ratio_normalized"] if len(channels) > 1 else []
    usable = pl.col("flag").is_in([Flag.OK.value, Flag.ABSENT.value])
    found = pl.col("flag") == Flag.OK.value
    table = spots.select(*keys, "flag", *signals, *ratios).filter(~IS_EMPTY)
    table = table.with_row_index("probe").with_columns(
        pl.when(usable).then(pl.col(signals)),
        pl.when(found).then(pl.col(ratios)),
        probe=pl.first("probe").over(keys).rank("dense").cast(pl.Int64) - 1,
        usable=usable.cast(pl.Int64),
        found=found.cast(pl.Int64),
    )
    summary = table.group_by("probe", maintain_order=True).agg(
        pl.first(*keys),
        pl.len().cast(pl.Int64).alias("spots"),
        pl.sum("usable").alias("count"),
        pl.sum("found"),
        pl.mean(*signals).name.prefix("mean_"),
        pl.col(signals + ratios[:1]).std().name.suffix("_sd"),
    )
    probe = table["probe"].to_numpy()
    robust = {name: _huber(table[name].to_numpy(), probe) for name in signals + ratios}
    return summary.select(
        *keys,
        "spots",
        "count",
        "found",
        *pl.DataFrame(robust, nan_to_null=True),
        *(
            (pl.col(f"{signal}_sd") / pl.when(mean > 0).then(mean)).alias(f"cv_{name}")
            for name, signal in zip(channels, signals, strict=True)
            for mean in [pl.col(f"mean_{signal}")]
        ),
        *(f"{ratio}_sd" for ratio in ratios[:1]),
    )


def _huber(values: Floats, probe: NDArray[np.int64]) -> Floats:
    """Each probe's mean with the values that are far out pulled in; NaN values do not count."""
    known, probes = np.isfinite(values), probe.max(initial=-1) + 1
    values, probe = values[known], probe[known]
    count = np.bincount(probe, minlength=probes)
    last = np.cumsum(count)

    def medians(numbers: Floats) -> Floats:
        order = np.argsort(numbers)  # then by probe: faster than lexsort
        order = order[np.sort(probe[order] * len(order) + np.arange(len(order))) % len(order)]
        ranked = np.append(numbers[order], np.nan)
        return np.asarray((ranked[last - count // 2 - 1] + ranked[last - (count + 1) // 2]) / 2)

    centre = medians(values)
    reach = (HUBER * MAD_TO_SIGMA * medians(np.abs(values - centre[probe])))[probe]
    for _ in range(HUBER_ROUNDS):
        pulled = np.clip(values, centre[probe] - reach, centre[probe] + reach)
        centre = np.bincount(probe, pulled, probes) / np.where(count, count, np.nan)
    return centre


def block_table(grid: Grid, spots: pl.DataFrame) -> pl.DataFrame:
    """One row per block: its shape, its middle, how many spots are ok, and its confidence."""
    blocks = spots.group_by("block", maintain_order=True).agg(
        pl.max("row").alias("rows"),
        pl.max("column").alias("columns"),
        pl.mean("x", "y"),
        (pl.col("flag") == Flag.OK.value).sum().cast(pl.Int64).alias("ok"),
    )
    flag = np.where(grid.confidence < DOUBTFUL_BELOW, Flag.DOUBTFUL_GRID.value, Flag.OK.value)
    return blocks.with_columns(confidence=grid.confidence, flag=pl.Series(flag, dtype=pl.String))
