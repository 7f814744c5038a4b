"""Reports opened as files in a real browser. The `screen` fixture fails on any console error."""

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from spotlane import beads, calibration, simulate
from spotlane.report import calibration as calibration_report
from spotlane.report import render_html, training
from spotlane.report.page import Chart, Circles, Page, Picture, Series, Table

MARKUP = "<img src=x onerror=alert(1)>"
COUNT = 300


@pytest.fixture
def show(screen, tmp_path):
    def show(page):
        (tmp_path / "report.html").write_bytes(render_html(page))
        screen.open((tmp_path / "report.html").as_uri())

    return show


def look_at_everything(screen):
    for tab in screen.page.get_by_role("tab").all():
        tab.click()
    screen.settle()
    assert all(address.startswith(("file:", "data:")) for address in screen.requests)
    return screen.page.locator("figure").count()


@pytest.mark.parametrize("kind", ["microarray", "gel", "beads-encode", "beads-decode", "batch"])
def test_a_report_opens_offline_with_its_figures(screen, lab, kind):
    screen.open((lab.folder(kind) / "report.html").as_uri())
    assert screen.page.locator("tbody tr[aria-selected]").count() > 1
    assert look_at_everything(screen) > 0


@pytest.mark.parametrize("kind", ["microarray blank", "beads-decode blank"])
def test_the_report_of_a_declined_run_gives_the_reason(screen, lab, kind):
    screen.open((lab.folder(kind) / "report.html").as_uri())
    expect(screen.page.locator(".warnings")).to_contain_text("declined")
    assert look_at_everything(screen) == 0


def test_a_study_links_to_its_samples(screen, lab):
    screen.open((lab.folder("batch") / "report.html").as_uri())
    screen.page.get_by_role("link", name="second").click()
    expect(screen.page.locator("h1")).to_have_text("second.tif")


def test_the_reports_of_calibration_and_training_open(screen, show, lab):
    show(calibration_report.build_page(calibration.calibrate(simulate.assay_plate().signals)))
    assert look_at_everything(screen) > 1
    label = pl.when(pl.col("confidence") > 0.5).then(pl.lit("bead")).otherwise(pl.lit("other"))
    labels = beads.candidates(lab.well.series[-1]).with_columns(label=label)
    show(training.build_page(beads.train(labels, folds=2)))
    expect(screen.page.locator("tbody")).to_contain_text("sensitivity")


def spotted_page():
    """Spots along a diagonal, each on a square that is lit in the first channel."""
    index = np.arange(COUNT)
    xy = np.column_stack([20 + 4 * index, 20 + 2 * index])
    pixels = np.zeros((2, 700, 1300), np.uint16)
    pixels[0, 100:300, 900:1100] = pixels[1, 400:600, 100:300] = 4000
    flag = np.where(np.isin(index, [40, 250]), "dusty", np.where(index % 9, "ok", "empty"))
    spots = pl.DataFrame({"name": [f"{MARKUP}{k}" for k in index], "rank": -index, "flag": flag})
    return Page(
        title=MARKUP,
        warnings=[MARKUP],
        image=Picture(pixels, ("532", "635")),
        layers=[Circles(name=MARKUP, table="Spots", xy=xy, radius=1.8)],
        tables=[Table("Spots", spots)],
        figures=lambda: [Chart(title=MARKUP, series=[Series([1], [1], table="Spots", rows=[7])])],
        flags={"dusty": "A speck lies on it."},
        quiet_flags=["empty"],
    )


def test_the_table_the_figures_and_the_image_are_linked(screen, show):
    show(spotted_page())
    page, selected = screen.page, screen.page.locator("tr[aria-selected=true]")
    screen.click((20 + 4 * 200, 20 + 2 * 200))
    expect(selected).to_contain_text(f"{MARKUP}200")
    expect(selected).to_be_in_viewport()

    page.get_by_text(f"{MARKUP}203", exact=True).click()
    assert screen.ask("viewer.stage.centre") == pytest.approx([20 + 4 * 203, 20 + 2 * 203])
    page.mouse.move(*screen.place((20 + 4 * 204, 20 + 2 * 204)))
    expect(page.get_by_role("tooltip")).to_contain_text(f"{MARKUP}204")

    page.get_by_role("tab", name="Figures").click()
    screen.settle()
    box = page.locator(".chart").bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2 + 10, box["y"] + box["height"] / 2 - 8)
    assert screen.ask("viewer.selection.row") == 7
    assert page.locator("img").count() == 0


def test_a_key_goes_through_the_doubts_in_the_order_of_the_table(screen, show):
    show(spotted_page())

    def after(key):
        screen.type(key)
        return screen.ask("viewer.selection.row")

    assert [after(key) for key in ("n", "n", "n", "Shift+N")] == [40, 250, 40, 250]
    expect(screen.page.locator(".note")).to_contain_text("A speck lies on it.")
    screen.type("Escape")
    screen.page.get_by_role("columnheader", name="rank").click()
    assert after("n") == 250
    screen.page.get_by_placeholder("Search").fill(">25")
    expect(screen.page.locator(".sheet .bar")).to_contain_text(f"11 of {COUNT}")


def test_channels_contrast_and_overlay_change_the_picture(screen, show):
    show(spotted_page())
    green, red, spot = (1000, 200), (200, 500), (20 + 4 * 40, 20 + 2 * 40)
    assert screen.colour_at(green) == pytest.approx([0, 255, 0], abs=4)
    assert screen.colour_at(red) == pytest.approx([255, 0, 0], abs=4)
    assert screen.colour_at(spot) != [0, 0, 0]
    screen.type("o")
    assert screen.colour_at(spot) == [0, 0, 0]

    screen.page.get_by_text("Display").click()
    screen.page.get_by_label("Channel 635").uncheck()
    screen.page.get_by_label("Invert").check()
    screen.settle()
    assert screen.colour_at(red) == [255] * 3
    assert screen.colour_at(green) == pytest.approx([0] * 3, abs=4)
    screen.page.get_by_label("Background").first.fill("1")
    screen.settle()
    assert screen.colour_at(green) == [255] * 3
