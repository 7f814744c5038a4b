"""The signals of an immunoassay plate, with standards, blanks and known samples."""

from dataclasses import dataclass

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Plate:
    """`signals` is a table for `calibrate`; its column `truth` is each row's real concentration.
    `curves` holds each analyte's true zero, span, midpoint, slope and asymmetry."""

    signals: pl.DataFrame
    curves: pl.DataFrame


def assay_plate(
    seed: int = 0,
    *,
    analytes: int = 3,
    samples: int = 20,
    levels: int = 8,
    replicates: int = 2,
    cv: float = 0.04,
    noise: float = 3.0,
    asymmetric: bool = False,
    competitive: bool = False,
    hook: float | None = None,
) -> Plate:
    """A plate of `levels` threefold standards from 10,000 down, blanks, and unknown samples.

    Each signal errs by `noise` and by the share `cv` of itself. Every other sample is diluted
    tenfold. `hook` is the concentration at which excess analyte halves the signal.
    """
    rng = np.random.default_rng(seed)
    series = 10_000 / 3.0 ** np.arange(levels)
    known = np.repeat(np.r_[series, 0], replicates)
    dilution = np.r_[np.ones(len(known)), 10.0 ** (np.arange(samples) % 2)]
    unknown = np.exp(
        rng.uniform(np.log(series[-1] / 3), np.log(3 * series[0]), (analytes, samples))
    )
    in_well = np.c_[np.tile(known, (analytes, 1)), unknown]

    zero, span = rng.uniform(10, 40, (analytes, 1)), rng.uniform(8e3, 25e3, (analytes, 1))
    if competitive:
        zero, span = zero + span, -span
    midpoint = (200 if competitive else 2000) * rng.lognormal(0, 0.4, (analytes, 1))
    slope = rng.uniform(0.9, 1.3, (analytes, 1))
    asymmetry = rng.lognormal(0, 0.5 * asymmetric, (analytes, 1))
    dose = (in_well / midpoint) ** slope
    rise = (dose / (1 + dose)) ** asymmetry / (1 + (in_well / (hook or np.inf)) ** 2)
    signal = zero + span * rise
    signal += np.hypot(noise, cv * signal) * rng.standard_normal(signal.shape)

    roles = ["standard" if amount else "blank" for amount in known] + ["sample"] * samples
    names = [f"analyte {number + 1}" for number in range(analytes)]
    signals = {
        "sample": [f"{role} {number + 1}" for number, role in enumerate(roles)] * analytes,
        "analyte": np.repeat(names, len(roles)),
        "signal": signal.ravel(),
        "role": roles * analytes,
        "concentration": np.tile(np.r_[known, np.full(samples, np.nan)], analytes),
        "dilution": np.tile(dilution, analytes),
        "truth": (in_well * dilution).ravel(),
    }
    curves = pl.DataFrame(
        np.hstack([zero, span, midpoint, slope, asymmetry]),
        ["zero", "span", "midpoint", "slope", "asymmetry"],
        orient="row",
    )
    return Plate(
        pl.DataFrame(signals, nan_to_null=True),
        curves.insert_column(0, pl.Series("analyte", names)),
    )
