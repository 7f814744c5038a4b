"""Simulated runs to review, and a headless browser to review them in."""

import shutil
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import tifffile
from playwright.sync_api import sync_playwright

from spotlane import AnalysisError, batch, gel, review, runs, simulate

QUIET_CHROMIUM = (Path(__file__).parents[2] / "scripts/chromium-flags.txt").read_text().split()


class Lab:
    """Makes each kind of run once, and gives each test a copy of its folder."""

    def __init__(self, root):
        self.root = root
        self.slide = simulate.spotted_slide((1, 2), (7, 8), dirt=0, absent=0)
        self.gel = simulate.bench_gel(
            wells=6, ladder=gel.LADDERS["neb-1kb"].sizes, ladder_wells=[1], dust=0
        )
        self.well = simulate.bead_well(beads=200, batches=2, side=460, readout_shape=(420, 420))
        self.folder = cache(self._make)

    def file(self, name, pixels):
        tifffile.imwrite(self.root / f"{name}.tif", pixels, photometric="minisblack")
        return self.root / f"{name}.tif"

    def _make(self, kind):
        folder = self.root / kind
        if kind == "batch":
            images = [self.file(name, self.gel.image) for name in ("first", "second")]
            batch.run("gel", images, folder, workers=1)
            return folder
        with suppress(AnalysisError):
            runs.run(self._job(kind), folder)
        return folder

    def _job(self, kind):
        noise = np.random.default_rng(0).normal(500, 10, (300, 300)).astype(np.uint16)
        assay, _, blank = kind.partition(" ")
        if assay == "beads-encode":
            series = [self.file(f"batch{k}", one) for k, one in enumerate(self.well.series)]
            return runs.Job.of(assay, images=series)
        pixels = {"microarray": self.slide.image, "gel": self.gel.image}.get(
            assay, self.well.readout
        )
        files = {"image": self.file(kind, noise if blank else pixels)}
        if assay == "beads-decode":
            files["map"] = self.folder("beads-encode") / "map.csv"
        return runs.Job.of(assay, **files)


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    return Lab(tmp_path_factory.mktemp("lab"))


@pytest.fixture
def run_folder(lab, tmp_path):
    """Gives the folder of a run: "gel", "gel blank", "batch" and so on."""
    return lambda kind: shutil.copytree(lab.folder(kind), tmp_path / kind)


@pytest.fixture
def serve():
    """Serves a folder until the test ends, and gives its address."""
    with ExitStack() as stack:
        yield lambda folder: stack.enter_context(review.serving(folder))


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("Chromium is not on the PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET_CHROMIUM)


class Screen:
    """A browser page, with the mouse aimed in image pixels."""

    def __init__(self, page):
        self.page = page
        self.errors, self.requests = [], []
        page.on("pageerror", lambda error: self.errors.append(error.message))
        page.on("console", lambda line: line.type == "error" and self.errors.append(line.text))
        page.on("request", lambda request: self.requests.append(request.url))

    def open(self, address):
        self.module = "review" if address.startswith("http") else "report"
        self.page.goto(address)
        self.page.wait_for_selector("h1")
        self.settle()

    def settle(self):
        """Wait until no edit is under way and the whole picture is drawn."""
        self.page.wait_for_selector("body:not([aria-busy=true])")
        self.page.evaluate("new Promise(requestAnimationFrame)")
        self.page.wait_for_selector(".frame canvas:not([aria-busy=false])", state="detached")

    def ask(self, expression):
        """The value of a JavaScript expression about `viewer`."""
        return self.page.evaluate(
            f"import('{self.module}/main.js').then(({{viewer}}) => {expression})"
        )

    def place(self, point):
        view, box = self.ask("viewer.stage.view"), self.page.locator(".frame").bounding_box()
        x, y = view["scale"] * np.asarray(point, float)
        return box["x"] + view["left"] + x, box["y"] + view["top"] + y

    def colour_at(self, point):
        x, y = map(float, point)
        return self.ask(f"""{{
            const {{left, top, scale}} = viewer.stage.view;
            const [x, y] = [left + {x} * scale, top + {y} * scale];
            return [...viewer.stage.context.getImageData(x, y, 1, 1).data].slice(0, 3);
        }}""")

    def click(self, point, times=1):
        self.page.mouse.click(*self.place(point), click_count=times)
        self.settle()

    def drag(self, start, end):
        start, end = self.place(start), self.place(end)
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=2)
        self.page.mouse.up()
        self.settle()

    def press(self, name):
        """Click the button of that name."""
        self.page.get_by_role("button", name=name, exact=True).click()
        self.settle()

    def type(self, key):
        self.page.keyboard.press(key)
        self.settle()


@pytest.fixture
def screen(browser, serve):
    """Asking for `serve` makes the page close before its server does."""
    page = browser.new_page(viewport={"width": 1200, "height": 800})
    screen = Screen(page)
    yield screen
    page.close()
    assert screen.errors == []
