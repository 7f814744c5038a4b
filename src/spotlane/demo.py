"""The demo: simulate each assay, analyse its files as a user would, and compare with the truth."""

from collections.abc import Mapping
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import tifffile
from numpy.typing import ArrayLike, NDArray

from spotlane import gel, simulate
from spotlane.io.folder import staging
from spotlane.runs import Job, run

LADDER = "neb-1kb"


@dataclass(frozen=True)
class Verdict:
    """How close one assay's result came to the truth, and where its report is."""

    assay: str
    accuracy: str
    report: Path


def run_demo(folder: Path) -> list[Verdict]:
    """Write simulated inputs into `folder`/inputs, and a run folder for each assay beside it."""
    slide = simulate.spotted_slide((2, 4), (16, 16), rotation=2.0, dirt=2.0)
    well = simulate.bead_well(batches=6, mirrored=True)
    bench = simulate.bench_gel(wells=12, ladder=gel.LADDERS[LADDER].sizes, empty_wells=(6,))
    series = {f"batch{number}.tif": image for number, image in enumerate(well.series, 1)}
    images = {"slide.tif": slide.image, **series, "assay.tif": well.readout, "gel.tif": bench.image}
    inputs = folder / "inputs"
    _save(inputs, images, slide.gal())

    jobs = {
        "microarray": Job.of("microarray", image=inputs / "slide.tif", layout=inputs / "slide.gal"),
        "bead-map": Job.of("beads-encode", images=[inputs / name for name in series]),
        "beads": Job.of(
            "beads-decode", image=inputs / "assay.tif", map=folder / "bead-map/map.csv"
        ),
        "gel": Job.of("gel", image=inputs / "gel.tif", ladder=LADDER),
    }
    for name, job in jobs.items():
        run(job, folder / name)
    accuracies = {
        "microarray": _judge_spots(slide, pl.read_csv(folder / "microarray/spots.csv")),
        "beads": _judge_analytes(well, pl.read_csv(folder / "beads/analytes.csv")),
        "gel": _judge_bands(bench, pl.read_csv(folder / "gel/bands.csv")),
    }
    return [Verdict(name, text, folder / name / "report.html") for name, text in accuracies.items()]


def _save(folder: Path, images: Mapping[str, NDArray[Any]], gal: str) -> None:
    with staging(folder) as stage:
        for name, image in images.items():
            tiff = BytesIO()
            tifffile.imwrite(tiff, image, photometric="minisblack")
            stage.write(name, tiff.getvalue())
        stage.write("slide.gal", gal.encode())
        stage.commit({"assay": "demo"})


def _judge_spots(slide: simulate.Slide, spots: pl.DataFrame) -> str:
    usable = slide.spots["present"] & (spots["flag"] == "ok")
    truth, found = slide.spots.filter(usable), spots.filter(usable)
    distance = np.hypot(found["x"] - truth["x"], found["y"] - truth["y"])
    return (
        f"{len(found):,} of {slide.spots['present'].sum():,} printed spots are flagged ok. Median "
        f"errors: centre {np.median(distance):.2f} px, "
        f"signal {_error(found['signal_1'], truth['signal_1']):.1%}."
    )


def _judge_analytes(well: simulate.BeadWell, analytes: pl.DataFrame) -> str:
    present = well.levels > 0
    error = _error(analytes["signal"].filter(present), well.levels[present])
    return (
        f"{analytes['count'].sum():,} beads of {len(analytes)} analytes were read in a mirrored, "
        f"turned and magnified view. Median error of the signals: {error:.1%}."
    )


def _judge_bands(bench: simulate.BenchGel, bands: pl.DataFrame) -> str:
    pairs = bench.bands.sort("y").join_asof(
        bands.sort("y"), on="y", by="lane", strategy="nearest", tolerance=3, check_sortedness=False
    )
    pairs = pairs.drop_nulls(["size_right", "volume_right"])
    return (
        f"{len(pairs)} of {len(bench.bands)} bands were found and sized. Median errors: "
        f"size {_error(pairs['size_right'], pairs['size']):.1%}, "
        f"volume {_error(pairs['volume_right'], pairs['volume']):.1%}."
    )


def _error(found: ArrayLike, truth: ArrayLike) -> float:
    return float(np.median(np.abs(np.divide(found, truth) - 1)))
