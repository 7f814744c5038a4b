import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree

from spotlane import AnalysisError, InputError, beads
from spotlane.beads.levels import fit_levels
from spotlane.io.tables import csv_bytes
from spotlane.report import render_html
from spotlane.report.beads import build_map_page, build_page
from spotlane.simulate import bead_well

SMALL = {"beads": 400, "side": 520, "readout_shape": (480, 520)}


def true_map(well, name=None):
    table = {"x": well.xy[:, 0], "y": well.xy[:, 1], "radius": well.radius, "batch": well.batch}
    named = pl.DataFrame(table).with_columns(analyte=pl.format("A{}", "batch"), flag=pl.lit("ok"))
    return beads.BeadMap(named, name)


def assert_levels(result, levels, tolerance=0.04):
    signal = result.analytes["signal"].to_numpy()
    np.testing.assert_allclose(signal[levels > 0], levels[levels > 0], rtol=tolerance)
    assert abs(signal[levels == 0]).max() < 0.05 * signal[levels > 0].min()


def rows_at(result, xy):
    distance, row = KDTree(result.beads.select("x", "y").to_numpy()).query(xy)
    return result.beads[row].with_columns(distance=distance)


def judged(bead, accept):
    return beads.JudgeBead(x=bead["x"], y=bead["y"], accept=accept)


@pytest.fixture(scope="module")
def well():
    return bead_well(0, mirrored=True, **SMALL)


@pytest.fixture(scope="module")
def result(well):
    return beads.decode(well.readout, true_map(well))


@pytest.mark.parametrize("matcher", ["triangles", "ghosh"])
def test_from_series_to_signals(well, matcher):
    bead_map = beads.encode(well.series, matcher=matcher)
    assert_levels(beads.decode(well.readout, bead_map, matcher=matcher), well.levels)


def test_every_bead_in_view_has_its_row_dark_or_not(well, result):
    rows = rows_at(result, well.readout_xy[well.in_view])
    assert rows["distance"].max() < 1.5
    assert rows["batch"].to_list() == well.batch[well.in_view].tolist()
    gone = (~well.present & (well.levels[well.batch - 1] > 0))[well.in_view]
    assert np.mean((rows["flag"] == "washed_off").to_numpy() == gone) > 0.98


def test_foreign_beads_are_listed_without_an_analyte(well, result):
    rows = rows_at(result, well.stray_xy)
    assert len(rows) and rows["distance"].max() < 1.5
    assert rows.select("batch", "analyte", "flag").unique().rows() == [(None, None, "unmapped")]


def test_spread_and_error(well, result):
    lit = result.analytes.filter(well.levels > 0)
    np.testing.assert_allclose(lit["cv"], 0.07, atol=0.03)
    expected = lit["cv"] * lit["signal"] / lit["count"].sqrt()
    np.testing.assert_allclose(lit["standard_error"], expected, rtol=0.03)
    assert set(result.analytes["flag"]) == {"ok"}


@settings(max_examples=4)
@given(turns=st.integers(0, 3), mirror=st.booleans(), gain=st.floats(0.01, 100))
def test_turning_and_rescaling_the_image(well, result, turns, mirror, gain):
    image = gain * np.rot90(well.readout.T if mirror else well.readout, turns)
    signal = beads.decode(image, result.bead_map).analytes["signal"] / gain
    np.testing.assert_allclose(signal, result.analytes["signal"], rtol=0.01, atol=1)


def test_heavy_washing_does_not_drag_an_analyte_down():
    well = bead_well(1, washed_off=0.55, strays=0.3, **SMALL)
    assert_levels(beads.decode(well.readout, true_map(well)), well.levels, 0.06)


def test_saturation_and_too_few_beads_are_flagged(well):
    clipped = beads.decode(np.minimum(well.readout, 16383), true_map(well)).analytes
    assert clipped.filter(flag="saturated")["batch"].to_list() == [well.levels.argmax() + 1]
    strict = beads.decode(well.readout, true_map(well), min_beads=1000).analytes
    assert set(strict["flag"]) == {"few_beads"}


def test_a_background_that_was_cut_off_is_warned_of(well, result):
    cut = well.readout.clip(450) - 450
    assert "clipped at zero" in beads.decode(cut, result.bead_map).warnings[0]
    assert result.warnings == ()


def test_an_analyte_out_of_view_keeps_its_row(well):
    table = true_map(well).beads
    far = table.head(1).with_columns(x=9e3, batch=pl.lit(9, pl.Int64), analyte=pl.lit("far"))
    row = beads.decode(well.readout, beads.BeadMap(table.vstack(far))).analytes.row(-1, named=True)
    assert [row[name] for name in ("analyte", "count", "signal")] == ["far", 0, None]


def test_a_part_that_left_the_map_does_not_count(well):
    torn = well.readout.copy()
    torn[:, 330:] = np.roll(torn[:, 330:], 25, axis=0)
    result = beads.decode(torn, true_map(well))
    beyond = result.beads.filter(pl.col("x") > 410, pl.col("batch").is_not_null())
    assert (beyond["flag"] == "unverified").mean() > 0.9
    assert "does not follow the map" in result.warnings[-1]
    assert_levels(result, well.levels, 0.06)


def test_the_well_is_identified_among_maps(well, tmp_path):
    other = true_map(bead_well(5, batches=1, absent=0, **SMALL))
    for name, bead_map in {"A1": other, "A2": true_map(well)}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "map.csv").write_bytes(csv_bytes(bead_map.table()))
    found = beads.decode(well.readout, tmp_path)
    assert json.loads(json.dumps(found.geometry(), allow_nan=False))["well"] == "A2"
    assert beads.decode(well.readout, [other, true_map(well)]).well == "map 2"
    with pytest.raises(AnalysisError, match="do not match the map"):
        beads.decode(well.readout, other)
    with pytest.raises(AnalysisError, match="both old and new"):
        beads.decode(well.readout, [true_map(well, "old"), true_map(well, "new")])


def test_images_without_beads_are_declined(result):
    for image in (np.zeros((64, 64)), np.random.default_rng(0).poisson(400, (200, 200))):
        with pytest.raises(AnalysisError, match="beads were found"):
            beads.decode(image, result.bead_map)


def test_edits_change_the_analyte_and_compose(result):
    gone = result.beads.filter(flag="washed_off").row(0, named=True)
    lit = result.beads.filter(flag="ok", batch=gone["batch"]).row(0, named=True)
    stray = result.beads.filter(flag="unmapped").row(0, named=True)
    edits = [judged(gone, True), judged(lit, False), judged(stray, True)]
    before = result.analytes.row(gone["batch"] - 1, named=True)
    first = beads.apply_edits(result, edits[:1])
    after = first.analytes.row(gone["batch"] - 1, named=True)
    assert after["count"] == before["count"] + 1
    assert after["signal"] == pytest.approx(before["signal"] * (1 - 1 / after["count"]), rel=0.005)

    edited = beads.apply_edits(result, edits)
    assert edited.analytes.equals(beads.apply_edits(first, edits[1:]).analytes)
    flags = rows_at(edited, [(edit.x, edit.y) for edit in edits])["flag"]
    assert flags.to_list() == ["ok", "rejected", "unmapped"]
    with pytest.raises(InputError, match="no bead at"):
        beads.apply_edits(result, [beads.JudgeBead(x=-99, y=0, accept=True)])


def test_rejecting_every_bead_leaves_no_signal(result):
    edits = [judged(bead, False) for bead in result.beads.iter_rows(named=True)]
    nothing = beads.apply_edits(result, edits)
    assert nothing.analytes.select("count", "signal", "flag").unique().rows() == [
        (0, None, "few_beads")
    ]
    assert len(render_html(build_page(nothing))) > 10_000


def test_reports(well, result):
    page = build_page(result)
    assert "mirrored" in page.summary[-1]
    assert "Residuals of the fit" in [figure.title for figure in page.figures()]
    for bead_map in (result.bead_map, beads.encode(well.series[:2])):
        map_page = build_map_page(bead_map)
        assert map_page.summary[0].startswith(f"{len(bead_map.beads)} beads")
        assert render_html(map_page).lower().startswith(b"<!doctype html")


@pytest.mark.parametrize("level", [0, 1, 3, 10, 1000])
def test_levels_are_unbiased_down_to_the_noise(level):
    rng = np.random.default_rng(level)
    group = np.repeat(np.arange(40), 100)
    truth = np.where(group < 20, level, 500)
    signal = truth * rng.normal(1, 0.1, 4000) * (rng.random(4000) > 0.2) + rng.normal(size=4000)
    signal += (rng.random(4000) < 0.05) * 10 ** rng.uniform(1, 4, 4000)
    fit = fit_levels(signal, group, 1.0, np.zeros(4000, bool))
    assert fit.level[:20].mean() == pytest.approx(level, rel=0.02, abs=0.08)


def test_marks_that_all_wells_share_are_no_match(well):
    marks = true_map(well).beads.filter(well.in_view & (well.levels[well.batch - 1] > 0))
    corner = marks.sort(pl.col("x") + pl.col("y")).head(16)
    other = true_map(bead_well(5, batches=1, absent=0, **SMALL)).beads
    other = other.filter(pl.col("x") + pl.col("y") > (corner["x"] + corner["y"]).max())
    bead_map = beads.BeadMap(other.vstack(corner))
    assert len(beads.match(bead_map.pattern, beads.detect(well.readout)["x", "y"]).pairs) >= 14
    with pytest.raises(AnalysisError, match="do not match"):
        beads.decode(well.readout, bead_map)
