"""Make the README's pictures: the image and overlay of each demo report. Needs Chromium."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from spotlane.demo import run_demo

PICTURES = Path(__file__).resolve().parents[1] / "docs" / "pictures"
FLAGS = Path(__file__).with_name("chromium-flags.txt").read_text().split()
# Presses of the zoom key, so that single spots and beads show at the size of a thumbnail.
ZOOM_STEPS = {"microarray": 3, "beads": 1, "gel": 0}
SETTLE_MILLISECONDS = 1500


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page = browser.new_page(viewport={"width": 1100, "height": 700})
        for verdict in run_demo(Path(folder)):
            page.goto(verdict.report.as_uri())
            frame = page.wait_for_selector(".frame")
            for _ in range(ZOOM_STEPS[verdict.assay]):
                page.keyboard.press("+")
            page.wait_for_timeout(SETTLE_MILLISECONDS)
            frame.screenshot(path=PICTURES / f"{verdict.assay}.jpg", type="jpeg", quality=85)


if __name__ == "__main__":
    main()
