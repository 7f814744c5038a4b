import numpy as np
import pytest

from spotlane import microarray, simulate
from spotlane.report import render_html
from spotlane.report.microarray import build_page


def test_the_page_shows_maps_ratios_replicates_and_flagged_spots(result):
    result = microarray.apply_edits(result, [microarray.FlagSpots(spots=[(1, 2, 3)], flag="bad")])
    page = build_page(result)
    figures = {figure.title: figure for figure in page.figures()}
    assert page.summary[0].startswith("480 spots in 4 blocks of 10 x 12")
    assert [table.name for table in page.tables] == ["Spots", "Blocks", "Replicates"]
    assert {"Signal, channel 2", "MA plot", "Replicate CVs, channel 1"} <= set(figures)
    background = np.nanmean(figures["Background, channel 1"].values)
    assert background == pytest.approx(result.spots["background_1"].mean(), rel=0.05)
    assert figures["Bad: 1 of 1"].labels == ["1: 2, 3"]
    assert b"<html" in render_html(page)


def test_a_page_needs_no_layout_ratio_or_spot(measure):
    slide = simulate.spotted_slide((1, 1), (4, 4), channels=1, dirt=0)
    assert [figure.title for figure in build_page(measure(slide)).figures()] == [
        "Background",
        "Signal",
    ]
    page = build_page(microarray.empty_result(slide.image))
    assert page.summary == ["No block has been placed."]
    assert b"<html" in render_html(page)
