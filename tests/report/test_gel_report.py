"""The report page and the annotated figure of a gel."""

import io

import numpy as np
import pytest
from PIL import Image

from spotlane import gel, report, simulate
from spotlane.report.gel import build_page
from spotlane.report.gel_figure import BAND, figure_png

TRUTH = simulate.bench_gel(samples=[[(2500, 1)]], smile=0.06, tilt=2, dust=0)


@pytest.fixture(scope="module")
def bench():
    return gel.analyze(TRUTH.image, "neb-1kb")


def test_the_page_shows_bands_ladder_and_profiles(bench):
    page = build_page(bench)
    layers, figures = {layer.name: layer for layer in page.layers}, list(page.figures())
    assert len(layers["Bands"].points) == bench.bands.height
    assert layers["Ladder"].text[-1] == "500"
    titles = ["Straightened gel", "Ladder fit", "Ladder masses", "Lane profiles"]
    assert [figure.title for figure in figures] == titles
    assert len(figures[-1].charts) == 10
    assert report.render_html(page).lower().startswith(b"<!doctype html>")


def test_equal_sizes_lie_on_one_row_of_the_straightened_gel(bench):
    picture = gel.straightened_gel(bench)[0]
    rows = picture.reshape(len(picture), 10, -1).sum(axis=2).argmax(axis=0)[1:-1]
    assert np.ptp(rows) <= 2 < np.ptp(TRUTH.bands.filter(size=2500)["y"].to_numpy()) / 3


def test_a_scan_shows_a_trace_for_each_dye():
    scan = simulate.four_colour_scan(wells=8)
    result = gel.analyze(scan.image, scan.ladder, 4)
    chart = list(build_page(result).figures())[-1].charts[0]
    assert [series.name for series in chart.series] == [*result.channels, "Bands"]
    assert Image.open(io.BytesIO(figure_png(result))).height > 1000


def test_the_figure_outlines_the_bands(bench):
    pixels = np.asarray(Image.open(io.BytesIO(figure_png(bench))), int)
    assert (abs(pixels - BAND).max(axis=2) < 50).sum() > 100 * bench.bands.height


def test_a_gel_without_lanes_has_a_page_and_a_figure():
    empty = gel.empty_result(np.zeros((30, 50)))
    page = build_page(empty)
    assert [table.rows.height for table in page.tables] == [0, 0]
    assert report.render_html(page).lower().startswith(b"<!doctype html>")
    assert figure_png(empty).startswith(b"\x89PNG")
