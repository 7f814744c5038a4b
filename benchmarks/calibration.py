"""Standard curves: speed, accuracy on simulated plates, and agreement with published fits."""

import json
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import Bench
from spotlane import simulate
from spotlane.calibration import Calibration, Curve, calibrate


def quantified(result: Calibration) -> pl.DataFrame:
    """The unknown samples that are flagged ok, with their relative error."""
    samples = result.concentrations.filter(role="unknown", flag="ok")
    return samples.with_columns(error=(pl.col("concentration") / pl.col("truth") - 1).abs())


def run(bench: Bench) -> None:
    for analytes in (30, 1000):
        plate = simulate.assay_plate(bench.seed, analytes=analytes, samples=78).signals
        bench.time(
            "calibrate",
            f"96 wells, {analytes:,} analytes",
            lambda plate=plate: calibrate(plate),
            lambda result: quantified(result)["error"].median() < 0.06,
        )
    accuracy(bench)
    if bench.data is not None:
        dnase(bench, bench.data / "bead" / "r-dnase")
        xponent(bench, bench.data / "bead" / "drlumi")


def accuracy(bench: Bench) -> None:
    plate = simulate.assay_plate(bench.seed, analytes=200, samples=50, asymmetric=True).signals
    rows = []
    for curve, weighting in (("auto", "auto"), ("4pl", "auto"), ("5pl", "1/y2"), ("5pl", "none")):
        result = calibrate(plate, curve=curve, weighting=weighting)
        good = quantified(result)
        rows.append(
            {
                "curve": curve,
                "weighting": weighting,
                "share quantified": len(good) / len(result.concentrations.filter(role="unknown")),
                "median error, %": 100 * good["error"].median(),
                "share within 2 CV": (100 * good["error"] < 2 * good["cv"]).mean(),
                "share off by over 40%": (good["error"] > 0.4).mean(),
            }
        )
    bench.table("Concentrations on a simulated plate of 200 analytes", rows)


def dnase(bench: Bench, folder: Path) -> None:
    """R's nls with SSfpl is an unweighted 4PL, in terms of log(midpoint) and 1 / slope."""
    published = json.loads((folder / "ssfpl_run1.json").read_text(encoding="utf-8"))
    run = pl.read_csv(folder / "DNase.csv", infer_schema_length=None).filter(run=published["run"])
    signals = run.select(sample="conc", analyte="run", concentration="conc", signal="density")
    (curve,) = calibrate(signals, curve="4pl", weighting="none", keep_outliers=True).fitted
    ours = {
        "A": curve.zero,
        "B": curve.zero + curve.span,
        "xmid": np.log(curve.midpoint),
        "scal": 1 / curve.slope,
        "rss": ((curve.signal(run["conc"].to_numpy()) - run["density"].to_numpy()) ** 2).sum(),
    }
    rows = [
        {"quantity": name, "R": f"{published[name]:.6f}", "spotlane": f"{value:.6f}"}
        for name, value in ours.items()
    ]
    bench.table("A real DNase ELISA: R's published fit", rows)


def xponent(bench: Bench, folder: Path) -> None:
    """Each well is read from our curve and from xPONENT's, within our range of quantification."""
    wells = pl.read_csv(folder / "xponent_standards.csv", infer_schema=False)
    signals = wells.select(
        "analyte", sample="well", role="sample", concentration="expected_ecdata", signal="net_mfi"
    )
    # The plate's controls were diluted twofold.
    signals = signals.with_columns(dilution=1 + pl.col("role").str.starts_with("Control"))
    published = {
        name: Curve("5pl", a, b - a, c, -d, f)
        for name, a, b, c, d, f in pl.read_csv(folder / "xponent_5pl.csv").iter_rows()
    }
    rows = []
    for curve, weighting in (("auto", "auto"), ("5pl", "auto"), ("5pl", "1/y2")):
        result = calibrate(signals, curve=curve, weighting=weighting)
        good = result.concentrations.filter(pl.col("role") != "blank", flag="ok")
        theirs = np.array(
            [
                dilution * published[analyte].concentration(np.array([signal]))[0]
                for analyte, signal, dilution in good["analyte", "signal", "dilution"].iter_rows()
            ]
        )
        ours, expected = good["concentration"].to_numpy(), good["expected"].to_numpy()
        difference, control = 100 * abs(ours / theirs - 1), (good["role"] == "unknown").to_numpy()
        rows.append(
            {
                "curve": curve,
                "weighting": weighting,
                "usable curves": f"{result.curves['lloq'].count()} of {len(result.curves)}",
                "wells quantified": len(good),
                "median difference, %": np.median(difference),
                "95th percentile, %": np.quantile(difference, 0.95),
                "controls' error, %": 100 * np.median(abs(ours / expected - 1)[control]),
                "xPONENT's, %": 100 * np.median(abs(theirs / expected - 1)[control]),
            }
        )
    bench.table("A real 30-plex Luminex plate: xPONENT's published 5PL fits", rows)
