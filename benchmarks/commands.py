"""Whole processes with every output written: usual and tenfold inputs, first runs, and batches."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import psutil
import tifffile

from benchmarks.harness import Bench, WrongAnswer, blur_seconds, fastest
from spotlane import beads, gel, runs, simulate
from spotlane.batch.local import THREAD_VARIABLES
from spotlane.io.tables import csv_bytes

IMPORTS = "import numpy, scipy.ndimage, scipy.spatial, cv2"
BATCH_IMAGES = 96
MEMORY_POLL_SECONDS = 0.01
ONE_THREAD = dict.fromkeys([*THREAD_VARIABLES, "OPENBLAS_NUM_THREADS"], "1")


@dataclass(frozen=True)
class Case:
    """A command, and about how many rows one of its tables must have."""

    name: str
    size: str
    words: tuple[object, ...]
    table: str
    rows: int
    images: tuple[Path, ...] = ()


def run(bench: Bench) -> None:
    imports = fastest(lambda: subprocess.run([sys.executable, "-c", IMPORTS], check=True))
    rows = [{"command": "--help", "s": (s := _spotlane("--help")[0]), "imports": s / imports}]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for scale in (1, 10):
            for cases in (_slides, _gels, _wells, _plates):
                for case in cases(folder, scale, bench.seed):
                    rows.append(_measure(case, folder, imports, first_run=scale == 1))
        bench.table("Whole commands (simulated inputs)", rows)
        bench.table(f"A batch of {BATCH_IMAGES} simulated gels", _batches(folder, bench.seed))


def _spotlane(*words: object, **environment: str) -> tuple[float, float]:
    """Run the command. Returns its seconds and the peak memory of its main process, in MB."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen(
        [sys.executable, "-m", "spotlane", *map(str, words)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | environment,
    ) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(MEMORY_POLL_SECONDS)
    if process.returncode:
        raise WrongAnswer(f"{words} exited with {process.returncode}")
    return time.perf_counter() - start, peak / 1e6


def _measure(case: Case, folder: Path, imports: float, first_run: bool) -> dict[str, object]:
    words = (*case.words, "-o", folder / "out")
    _spotlane(*words)
    if abs(len(pl.read_csv(folder / "out" / case.table)) / case.rows - 1) > 0.1:
        raise WrongAnswer(f"{case.name} on {case.size}")
    seconds, peak = min(_spotlane(*words) for _ in range(2))
    blur = sum(blur_seconds(tifffile.imread(path)) for path in case.images)
    row = {"command": case.name, "input": case.size, "s": seconds, "imports": seconds / imports}
    row |= {"blurs": seconds / blur if blur else None, "peak MB": peak}
    if first_run:
        with tempfile.TemporaryDirectory() as empty:
            row["compiling, s"] = max(0.0, _spotlane(*words, NUMBA_CACHE_DIR=empty)[0] - seconds)
    shutil.rmtree(folder / "out")
    return row


def _save(path: Path, image: object) -> Path:
    tifffile.imwrite(path, image, photometric="minisblack")
    return path


def _slides(folder: Path, scale: int, seed: int) -> Iterator[Case]:
    slide = simulate.spotted_slide((4 * scale, 4), (21, 23), pitch=24, seed=seed)
    path, count = _save(folder / "slide.tif", slide.image), len(slide.spots)
    (folder / "slide.gal").write_text(slide.gal())
    size = f"2 x {slide.image[0].size / 1e6:.0f} Mpx, {count:,} spots"
    words = ("microarray", path, "--layout", folder / "slide.gal")
    yield Case("microarray", size, words, "spots.csv", count, (path,))


def _gels(folder: Path, scale: int, seed: int) -> Iterator[Case]:
    zoom, sizes = scale**0.5, gel.LADDERS["neb-1kb"].sizes
    photo = simulate.bench_gel(
        wells=15, ladder=sizes, pitch=64 * zoom, length=700 * zoom, seed=seed
    )
    path = _save(folder / "gel.tif", photo.image)
    words = ("gel", path, "--ladder", "neb-1kb")
    size = f"{photo.image.size / 1e6:.1f} Mpx photo"
    yield Case("gel", size, words, "bands.csv", len(photo.bands), (path,))
    scan = simulate.four_colour_scan(wells=24 * scale, seed=seed)
    path = _save(folder / "scan.tif", scan.image)
    size = f"4 x {scan.image[0].size / 1e6:.1f} Mpx scan, {len(scan.tracks)} lanes"
    yield Case("gel", size, ("gel", path), "lanes.csv", len(scan.tracks), (path,))


def _wells(folder: Path, scale: int, seed: int) -> Iterator[Case]:
    side = round(1400 * scale**0.5)
    well = simulate.bead_well(seed, beads=2000 * scale, side=side, readout_shape=(side, side))
    series = tuple(_save(folder / f"batch{k}.tif", image) for k, image in enumerate(well.series))
    size = f"{len(well.xy):,} beads, {side**2 / 1e6:.0f} Mpx"
    words = ("beads", "encode", *series)
    yield Case("beads encode", f"{size} x {len(series)}", words, "map.csv", len(well.xy), series)
    (folder / "map.csv").write_bytes(csv_bytes(beads.encode(series).table()))
    path = _save(folder / "assay.tif", well.readout)
    words = ("beads", "decode", path, "--map", folder / "map.csv")
    yield Case("beads decode", size, words, "beads.csv", int(well.in_view.sum()), (path,))
    if scale == 1:
        labels = beads.candidates(series[-1])
        (folder / "labels.csv").write_bytes(csv_bytes(labels))
        words = ("beads", "train", folder / "labels.csv")
        yield Case("beads train", f"{len(labels):,} candidates", words, "scores.csv", 4)


def _plates(folder: Path, scale: int, seed: int) -> Iterator[Case]:
    signals = simulate.assay_plate(analytes=100 * scale, seed=seed).signals
    (folder / "signals.csv").write_bytes(csv_bytes(signals))
    words = ("calibrate", folder / "signals.csv")
    yield Case("calibrate", f"{100 * scale:,} analytes", words, "curves.csv", 100 * scale)


def _batches(folder: Path, seed: int) -> list[dict[str, object]]:
    (folder / "gels").mkdir()
    paths = [
        _save(folder / f"gels/{n}.tif", simulate.bench_gel(wells=12, seed=seed + n).image)
        for n in range(BATCH_IMAGES)
    ]

    def in_process() -> float:
        code = "import sys, benchmarks.commands as c; c.print_loop_seconds(sys.argv[1:])"
        command = [sys.executable, "-c", code, *map(str, paths)]
        return float(subprocess.check_output(command, env=os.environ | ONE_THREAD))

    def in_batch(workers: int) -> float:
        words = ("batch", "gel", folder / "gels", "--workers", workers, "-o", folder / str(workers))
        return _spotlane(*words, SPOTLANE_THREADS=str(workers))[0]

    seconds = {
        "a loop in one process, one thread": in_process(),
        "one worker, one thread": in_batch(1),
        "two workers, one thread each": in_batch(2),
    }
    one = seconds["one worker, one thread"]
    return [
        {"run": name, "ms an image": 1000 * s / BATCH_IMAGES, "throughput": one / s}
        for name, s in seconds.items()
    ]


def print_loop_seconds(paths: list[str]) -> None:
    """Write each gel's run folder in this process, after a warm-up, and print how long it took."""
    with tempfile.TemporaryDirectory() as folder:
        runs.run(runs.Job.of("gel", image=paths[0]), Path(folder, "warm-up"))
        start = time.perf_counter()
        for number, path in enumerate(paths):
            runs.run(runs.Job.of("gel", image=path), Path(folder, str(number)))
        print(time.perf_counter() - start)
