"""From a study's signals to its concentrations."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from spotlane.arrays import Floats, Mask
from spotlane.calibration.curves import Curve
from spotlane.calibration.flags import Flag
from spotlane.calibration.reading import CODE, Readings, read_off
from spotlane.calibration.settings import CalibrationSettings
from spotlane.calibration.sheet import BLANK, STANDARD, UNKNOWN, TableSource, read_signals
from spotlane.calibration.standards import StandardCurve, fit_study
from spotlane.errors import InputError
from spotlane.io.tables import title_key
from spotlane.progress import Stopwatch

# The assays' flags that say only that a signal is low, as a blank's should be.
SOUND_SIGNAL_FLAGS = ("ok", "absent", "empty")
_PARAMETERS = ("zero", "span", "midpoint", "slope", "asymmetry")
_LIMITS = ("lod", "lloq", "uloq", "lowest", "highest")
_CURVE_SCHEMA = {
    "model": pl.String,
    **dict.fromkeys(_PARAMETERS + _LIMITS, pl.Float64),
    "points": pl.Int64,
    "flag": pl.String,
}
_RESULT_COLUMNS = ("cv", "limit", "recovery", "nominal", "found", "used")
_FLAG_NAMES = pl.Series("flag", [flag.value for flag in Flag])


@dataclass(frozen=True)
class Calibration:
    """Concentrations, and the curves that they were read from.

    Attributes:
        concentrations: A row for each signal, with `concentration` (dilution undone), its `cv`
            in %, the `limit` that it lies beyond if it has no value, and `flag`.
        curves: A row for each analyte: model, parameters, lod, lloq, uloq and flag.
        standards: A row for each standard and blank: `nominal` and `found` concentration in the
            well, `recovery` in %, whether it was `used`, and `flag`.
        keys: The columns that name a curve in all three tables.
        fitted: The curve of each row of `curves`, if it has one.
    """

    concentrations: pl.DataFrame
    curves: pl.DataFrame
    standards: pl.DataFrame
    keys: tuple[str, ...]
    fitted: tuple[Curve | None, ...]
    settings: CalibrationSettings
    warnings: tuple[str, ...]
    timings: dict[str, float]

    def geometry(self) -> dict[str, Any]:
        """The number of curves with each flag, for run.json."""
        return {"curves": dict(self.curves["flag"].value_counts().sort("flag").rows())}


def calibrate(
    signals: TableSource, standards: TableSource | None = None, **options: Any
) -> Calibration:
    """Fit a standard curve for each analyte, and read every sample's concentration from it.

    Args:
        signals: A table or its file, with sample, analyte and signal, and optionally channel,
            flag, role ("standard", "blank" or anything else), concentration and dilution.
        standards: Sample, analyte and concentration, where a standard's analytes differ.
        options: Fields of `CalibrationSettings`.
    """
    settings, watch = CalibrationSettings.build(**options), Stopwatch()
    with watch.step("Reading the signals"):
        table = read_signals(signals, standards)
        keys = _curve_keys(table, settings.curve_per)
        groups = (
            table.with_columns(_row=pl.int_range(pl.len()))
            .group_by(keys, maintain_order=True)
            .agg("_row")
        )

    signal = table["signal"].to_numpy()
    nominal = (table["expected"] / table["dilution"]).to_numpy()
    saturated = (table["signal_flag"] == "saturated").to_numpy()
    doubtful = ~table["signal_flag"].is_in(SOUND_SIGNAL_FLAGS).to_numpy()
    is_standard = (table["role"] != UNKNOWN).to_numpy() & ~np.isnan(nominal)
    usable = is_standard & ~doubtful & ~np.isnan(signal)

    count = len(table)
    readings = Readings(np.empty(count), np.empty(count), np.empty(count), np.empty(count, int))
    back, outlier, hooked = np.full(count, np.nan), np.zeros(count, bool), np.zeros(count, bool)
    members = [rows.to_numpy() for rows in groups["_row"]]
    fitted_rows = [rows[usable[rows]] for rows in members]
    with watch.step("Fitting the standard curves"):
        curves = fit_study([(nominal[rows], signal[rows]) for rows in fitted_rows], settings)
    with watch.step("Reading the concentrations"):
        for rows, known, found in zip(members, fitted_rows, curves, strict=True):
            outlier[known], hooked[known] = found.outlier, found.hooked
            part = read_off(found, signal[rows], saturated[rows], doubtful[rows])
            for column, values in zip(readings, part, strict=True):
                column[rows] = values
            if found.fit is not None:
                back[rows] = found.fit.curve.concentration(signal[rows])

    left_out = [
        (Flag.NO_SIGNAL, np.isnan(signal)),
        (Flag.SATURATED, saturated),
        (Flag.DOUBTFUL_SIGNAL, doubtful),
        (Flag.HOOK, hooked),
        (Flag.OUTLIER, outlier),
    ]
    curve_table = groups.select(keys).hstack(pl.DataFrame(map(_curve_row, curves), _CURVE_SCHEMA))
    recoveries = _standards_table(table, keys, nominal, back, left_out, settings.tolerance)
    return Calibration(
        _concentration_table(table, readings),
        curve_table,
        recoveries.filter(is_standard),
        keys,
        tuple(found.fit.curve if found.fit else None for found in curves),
        settings,
        _warnings(table, curve_table),
        watch.timings,
    )


def _curve_keys(table: pl.DataFrame, curve_per: str | None) -> tuple[str, ...]:
    keys: list[str] = [name for name in ("analyte", "channel") if name in table.columns]
    if curve_per is not None:
        titles = {title_key(title): title for title in table.columns}
        if title_key(curve_per) not in titles:
            raise InputError(f"The signals have no column {curve_per!r} to make curves per.")
        keys.append(titles[title_key(curve_per)])
        if keys[-1] in (*_CURVE_SCHEMA, *_RESULT_COLUMNS):
            raise InputError(f"The results have a column {keys[-1]!r} of their own. Rename yours.")
    return tuple(dict.fromkeys(keys))


def _finite(numbers: pl.Expr) -> pl.Expr:
    return pl.when(numbers.is_finite()).then(numbers)


def _curve_row(found: StandardCurve) -> dict[str, Any]:
    limits = {name: getattr(found, name) for name in _LIMITS}
    row: dict[str, Any] = {name: float(v) for name, v in limits.items() if np.isfinite(v)}
    row |= {"points": int(found.used.sum()), "flag": found.flag.value}
    if found.fit is not None:
        curve = found.fit.curve
        names = _PARAMETERS[:2] if curve.model == "linear" else _PARAMETERS
        row |= {name: getattr(curve, name) for name in ("model", *names)}
    return row


def _concentration_table(table: pl.DataFrame, readings: Readings) -> pl.DataFrame:
    concentration = pl.lit(pl.Series(readings.concentration)) * pl.col("dilution")
    results = table.select(
        concentration=_finite(concentration),
        cv=_finite(pl.lit(pl.Series(readings.cv))),
        limit=_finite(pl.lit(pl.Series(readings.limit)) * pl.col("dilution")),
        flag=_FLAG_NAMES.gather(readings.flag),
        recovery=_finite(100 * concentration / pl.col("expected")),
    )
    naming = table.columns[: table.columns.index("role") + 1]
    return pl.concat(
        [table.select(naming), results, table.drop(*naming, *results.columns, strict=False)],
        how="horizontal",
    )


def _standards_table(
    table: pl.DataFrame,
    keys: tuple[str, ...],
    nominal: Floats,
    back: Floats,
    left_out: list[tuple[Flag, Mask]],
    tolerance: float,
) -> pl.DataFrame:
    recovery = 100 * back / np.where(nominal > 0, nominal, np.nan)
    doubts = [
        *left_out,
        (Flag.NO_CURVE, np.isnan(back)),
        (Flag.POOR_RECOVERY, abs(recovery - 100) > tolerance),
    ]
    flag = np.select([mask for _, mask in doubts], [CODE[f] for f, _ in doubts], CODE[Flag.OK])
    return table.select(
        *dict.fromkeys(("sample", *keys, "role", "signal")),
        nominal=pl.Series(nominal),
        found=_finite(pl.lit(pl.Series(back))),
        recovery=_finite(pl.lit(pl.Series(recovery))),
        used=pl.Series(~np.any([mask for _, mask in left_out], axis=0)),
        flag=_FLAG_NAMES.gather(flag),
    )


def _warnings(table: pl.DataFrame, curves: pl.DataFrame) -> tuple[str, ...]:
    def some(names: pl.Series) -> str:
        names = names.unique(maintain_order=True).cast(pl.String).fill_null("")
        return ", ".join(names.head(5)) + (f" and {len(names) - 5} more" if len(names) > 5 else "")

    warnings = [
        f"{some(flagged['analyte'])}: {Flag(flagged['flag'][0]).explanation}"
        for flagged in curves.filter(pl.col("flag") != Flag.OK.value).partition_by("flag")
    ]
    if len(unset := table.filter(pl.col("role") == STANDARD, pl.col("expected").is_null())):
        warnings.append(f"Standards with no concentration were not used: {some(unset['sample'])}.")
    if BLANK not in table["role"]:
        warnings.append("There is no blank, so the limits of detection rest on the curves alone.")
    return tuple(warnings)
