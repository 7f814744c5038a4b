"""The viewer on a 50 Mpx slide with 50,000 spots, in headless Chromium without a graphics card."""

import shutil
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import tifffile
from playwright.sync_api import Page, sync_playwright

from benchmarks.harness import Bench, WrongAnswer, blur_seconds
from spotlane import review, runs, simulate
from spotlane.report import render_html

BLOCKS, SPOTS, PITCH = (12, 4), (32, 33), 28.7
WINDOW = {"width": 1600, "height": 900}
QUIET_CHROMIUM = (Path(__file__).parents[1] / "scripts/chromium-flags.txt").read_text().split()
# Rings cost the most at 0.35, where they have just taken over from dots.
ZOOMS = {"whole slide": None, "35%": 0.35, "100%": 1.0}
PATIENCE_MS = 180_000
MOVED_BLOCKS = (6, 14, 22, 30, 38)

# Pans at 12 px a frame into parts not yet seen, and gives the frames drawn in each second.
PAN = """async ([entry, zoom]) => {
  const { stage } = (await import(entry)).viewer;
  const frame = () => new Promise(requestAnimationFrame);
  stage.fit();
  if (zoom) stage.look([1500, 2000], zoom);
  do await frame(); while (stage.canvas.ariaBusy === "true");
  const [frames, start] = [120, await frame()];
  for (let count = 1; count < frames; count++) {
    stage.look([stage.centre[0], stage.centre[1] + (zoom ? 12 : 2) / stage.scale]);
    await frame();
  }
  return (1000 * frames) / ((await frame()) - start);
}"""
# From letting go of a block to the frame after the one that shows its new numbers.
MOVE = """async (edit) => {
  const { editor } = await import("review/main.js");
  const start = performance.now();
  await editor.edit(edit);
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - start;
}"""


def run(bench: Bench) -> None:
    """Time the first picture, panning and a moved block, and the writing of the report."""
    slide = simulate.spotted_slide(BLOCKS, SPOTS, pitch=PITCH, seed=bench.seed)
    size = f"2 x {slide.image[0].size / 1e6:.0f} Mpx, {len(slide.spots):,} spots"
    with tempfile.TemporaryDirectory() as scratch:
        scan, folder = Path(scratch, "slide.tif"), Path(scratch, "run")
        tifffile.imwrite(scan, slide.image, photometric="minisblack")
        runs.run(runs.Job.of("microarray", image=scan), folder)
        page = runs.open_run(folder).page()
        bench.time(
            "write the report",
            size,
            lambda: render_html(page),
            lambda html: html.endswith(b"</html>\n"),
            blur_seconds(slide.image),
        )
        if chromium := shutil.which("chromium"):
            bench.table(f"In the browser (simulated, {size})", _in_browser(chromium, folder))
        else:
            print("Chromium is not on the PATH, so nothing was measured in the browser.")


def _in_browser(chromium: str, folder: Path) -> list[dict[str, object]]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET_CHROMIUM)
        page = browser.new_page(viewport=WINDOW)
        page.set_default_timeout(PATIENCE_MS)
        report = folder / "report.html"
        rows = [
            ("report: file size", report.stat().st_size / 1e6, "MB"),
            ("report: first picture", _first_picture(page, report.as_uri()), "s"),
            *_panning(page, "report"),
        ]
        start = time.perf_counter()
        with review.serving(folder) as address:
            _first_picture(page, address)
            rows += [("review: first picture, from starting", time.perf_counter() - start, "s")]
            page.wait_for_selector(".tools")
            rows += [("review: ready to edit, from starting", time.perf_counter() - start, "s")]
            rows += _panning(page, "review")
            rows += [("review: moved block shown again", _moving(page, folder), "ms")]
    return [dict(zip(("measure", "value", "unit"), row, strict=True)) for row in rows]


def _first_picture(page: Page, address: str) -> float:
    start = time.perf_counter()
    page.goto(address)
    page.wait_for_function("() => document.querySelector('.frame canvas')?.ariaBusy === 'false'")
    return time.perf_counter() - start


def _panning(page: Page, package: str) -> list[tuple[str, float, str]]:
    return [
        (
            f"{package}: panning, {name}",
            page.evaluate(PAN, [f"{package}/main.js", zoom]),
            "frames/s",
        )
        for name, zoom in ZOOMS.items()
    ]


def _moving(page: Page, folder: Path) -> float:
    """The median milliseconds to move a block down by a row, with that checked on disk."""
    before = pl.read_csv(folder / "spots.csv")
    edits = [{"kind": "move_block", "block": block, "dy": PITCH} for block in MOVED_BLOCKS]
    times = [page.evaluate(MOVE, edit) for edit in edits]
    page.evaluate("import('review/main.js').then(({ editor }) => editor.secure())")
    moved = pl.col("block").is_in(MOVED_BLOCKS)
    after = pl.read_csv(folder / "spots.csv").filter(moved, pl.col("row") < SPOTS[0])
    ratio = after["signal_1"] / before.filter(moved, pl.col("row") > 1)["signal_1"]
    if not np.isclose(ratio.median(), 1, atol=0.02) or not (ratio - 1).abs().median() < 0.05:
        raise WrongAnswer("a moved block")
    return statistics.median(times)
