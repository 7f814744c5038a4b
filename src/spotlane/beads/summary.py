"""From the beads' signals to the table of analytes, and the flags that only a group can give."""

import numpy as np
import polars as pl

from spotlane.beads.flags import Flag
from spotlane.beads.levels import fit_levels

# An analyte is saturated if more than this share of its counted beads are.
_SATURATED_SHARE = 0.1
# Contamination does not explain more outliers than this share of the counted beads.
_SCATTERED_SHARE = 0.3
# In standard errors. The CV of a signal nearer to zero than this says nothing.
_DETECTABLE = 3.0
COUNTED = (Flag.OK.value, Flag.SATURATED.value)
_STATISTICS = {
    "batch": pl.Int64,
    "signal": pl.Float64,
    "spread": pl.Float64,
    "standard_error": pl.Float64,
    "ambiguous": pl.Boolean,
}


def summarise(
    measured: pl.DataFrame, analytes: pl.DataFrame, noise: float, min_beads: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The final tables of beads and of analytes.

    Args:
        measured: The beads with the flags that each has by itself, `clipped` and `accepted`.
        analytes: The map's batch and analyte, in order.
        noise: The standard deviation of an empty place's signal.
        min_beads: The count below which an analyte is flagged.
    """
    usable = measured["flag"].is_in(COUNTED).to_numpy()
    flags = measured["flag"].to_numpy().copy()
    statistics = pl.DataFrame(schema=_STATISTICS)
    if usable.any():
        used = measured.filter(usable)
        batches, group = np.unique(used["batch"].to_numpy(), return_inverse=True)
        fit = fit_levels(used["signal"].to_numpy(), group, noise, used["accepted"].to_numpy())
        rows = np.flatnonzero(usable)
        flags[rows[fit.outlier]] = Flag.OUTLIER.value
        flags[rows[fit.washed_off]] = Flag.WASHED_OFF.value
        columns = [batches, fit.level, fit.spread, fit.spread / np.sqrt(fit.weight), fit.ambiguous]
        statistics = pl.DataFrame(columns, _STATISTICS, orient="col").fill_nan(None)
    beads = measured.with_columns(flag=pl.Series(flags, dtype=pl.String)).drop(
        "clipped", "accepted"
    )
    return beads, _analyte_table(beads, analytes, statistics, min_beads)


def _analyte_table(
    beads: pl.DataFrame, analytes: pl.DataFrame, statistics: pl.DataFrame, min_beads: int
) -> pl.DataFrame:
    flag, count, signal = pl.col("flag"), pl.col("count"), pl.col("signal")
    tallies = {
        "count": flag.is_in(COUNTED),
        "in_view": flag.is_not_null(),
        "washed_off": flag == Flag.WASHED_OFF.value,
        "outliers": flag == Flag.OUTLIER.value,
        "saturated": flag == Flag.SATURATED.value,
    }
    counts = beads.group_by("batch").agg(**{name: test.sum() for name, test in tallies.items()})
    scattered = pl.col("outliers") > 1 + _SCATTERED_SHARE * count
    verdict = (
        pl.when(count < min_beads)
        .then(pl.lit(Flag.FEW_BEADS.value))
        .when(pl.col("saturated") > _SATURATED_SHARE * count)
        .then(pl.lit(Flag.SATURATED.value))
        .when(pl.col("ambiguous") | scattered | (pl.col("washed_off") > count))
        .then(pl.lit(Flag.INCONSISTENT.value))
        .otherwise(pl.lit(Flag.OK.value))
    )
    detectable = signal > _DETECTABLE * pl.col("standard_error")
    return (
        analytes.select("batch", "analyte")
        .join(counts, on="batch", how="left")
        .join(statistics, on="batch", how="left")
        .with_columns(pl.col(*tallies).fill_null(0).cast(pl.Int64))
        .select(
            "batch",
            "analyte",
            "count",
            pl.when(count > 0).then(signal),
            pl.when(detectable).then(pl.col("spread") / signal).alias("cv"),
            "standard_error",
            "in_view",
            "washed_off",
            "outliers",
            verdict.alias("flag"),
        )
        .sort("batch")
    )
