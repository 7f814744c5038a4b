"""Reading images and tables, and writing tables."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image as Pillow

from benchmarks.harness import Bench, blur_seconds
from spotlane import read_image, simulate
from spotlane.io.tables import Column, csv_bytes, read_table

JPEG_TOLERANCE = 3  # grey levels, on average


def run(bench: Bench) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for blocks in ((1, 1), (8, 4)):
            slide = simulate.spotted_slide(blocks, (24, 24), pitch=26, seed=bench.seed)
            _images(bench, slide.image, Path(folder))
            _tables(bench, slide, Path(folder))


def _images(bench: Bench, scan: np.ndarray, folder: Path) -> None:
    grey = np.sqrt(scan[:1]).astype(np.uint8)
    files = {
        "plain.tif": (scan, partial(tifffile.imwrite, data=scan)),
        "lzw.tif": (scan, partial(tifffile.imwrite, data=scan, compression="lzw")),
        "grey.png": (grey, Pillow.fromarray(grey[0]).save),
        "grey.jpg": (grey, partial(Pillow.fromarray(grey[0]).save, quality=95)),
    }
    for name, (pixels, save) in files.items():
        save(folder / name)
        tolerance = JPEG_TOLERANCE if name.endswith("jpg") else 0
        bench.time(
            f"read {name}",
            f"{len(pixels)} x {pixels[0].size / 1e6:.1f} Mpx",
            partial(read_image, folder / name),
            lambda image, p=pixels, t=tolerance: np.abs(image.pixels - p.astype(int)).mean() <= t,
            blur_seconds(pixels),
        )


def _tables(bench: Bench, slide: simulate.Slide, folder: Path) -> None:
    table = slide.spots.select("block", "name", "x", "y")
    columns = {"block": Column(int), "name": Column(), "x": Column(float), "y": Column(float)}
    size = f"{len(table):,} rows"
    bench.time("write CSV", size, lambda: csv_bytes(table), lambda b: b.count(b"\n") > len(table))
    (folder / "table.csv").write_bytes(csv_bytes(table))
    table.write_excel(folder / "table.xlsx")
    for name in ("table.csv", "table.xlsx"):
        bench.time(
            f"read {name}",
            size,
            partial(read_table, folder / name, columns),
            lambda read: np.allclose(read["x"], table["x"]) and read["name"].equals(table["name"]),
        )
