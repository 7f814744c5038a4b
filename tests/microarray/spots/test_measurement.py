import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from polars.testing import assert_frame_equal

from spotlane import InputError, microarray, simulate
from spotlane.microarray.tables import replicate_table


def column(table, *names):
    return table.select(names).to_numpy().squeeze()


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_signals_are_near_the_noise_limit_and_their_errors_are_honest(measure, channels):
    slide = simulate.spotted_slide((1, 2), (14, 14), channels=channels, level=150, dirt=0)
    spots = measure(slide).spots
    ok = column(spots, "flag") == "ok"
    for c in range(1, channels + 1):
        miss = (column(spots, f"signal_{c}") - column(slide.spots, f"signal_{c}"))[ok]
        assert 1.48 * np.median(abs(miss) / column(slide.spots, f"error_{c}")[ok]) < 1.7
        assert 0.7 < 1.48 * np.median(abs(miss) / column(spots, f"signal_error_{c}")[ok]) < 1.4


@pytest.mark.parametrize("kind", [{}, {"pitch": 9, "diameter": 6}])
def test_empty_positions_read_zero(measure, kind):
    slide = simulate.spotted_slide((1, 1), (26, 26), absent=0.5, **kind)
    empty = ~column(slide.spots, "present")
    spots = measure(slide).spots.filter(empty)
    assert abs(np.median(column(spots, "signal_1") / column(spots, "signal_error_1"))) < 0.3
    assert (spots["flag"] == "ok").mean() < 0.02


def test_the_few_hits_of_a_screen_still_give_size_and_noise(measure):
    slide = simulate.spotted_slide((1, 1), (30, 30), pitch=32, diameter=19, absent=0.99, dirt=0.3)
    model = measure(slide).model
    assert model.radius == pytest.approx(9.5, rel=0.1)
    assert model.gain == pytest.approx([10, 10], rel=0.5)


def test_centres_are_refined(slide, result):
    strong = column(slide.spots, "signal_1") > 300
    miss = column(result.spots, "x", "y") - column(slide.spots, "x", "y")
    assert np.hypot(*miss[strong].T).mean() < 0.2


def test_dirt_hardly_moves_the_ratios_that_pass(measure):
    slide = simulate.spotted_slide((2, 2), (14, 14), dirt=6)
    spots = measure(slide).spots
    soiled = column(slide.spots, "soiled") & (column(slide.spots, "signal_1") > 300)
    passed = soiled & (column(spots, "flag") == "ok")
    first, second = column(slide.spots, "signal_1", "signal_2")[passed].T
    assert passed.sum() > 0.5 * soiled.sum() > 10
    with_dirt = measure(slide, segmentation="adaptive-circle").spots
    ours, theirs = (
        np.mean(abs(column(table, "log2_ratio")[passed] - np.log2(first / second)))
        for table in (spots, with_dirt)
    )
    assert ours < min(0.1, 0.7 * theirs)


def test_each_fault_gets_its_flag(measure):
    slide = simulate.spotted_slide(
        (1, 1), (8, 8), pitch=26, diameter=12, absent=0, dirt=0, ragged=0
    )
    image, (y, x) = slide.image.astype(np.float32), np.indices(slide.labels.shape)
    dx, dy = (
        grid - slide.spots[axis].to_numpy()[:, None, None] for grid, axis in ((x, "x"), (y, "y"))
    )
    for k in (10, 12, 14):
        image[:, np.hypot(dx[k], dy[k]) < 9] = np.median(image, axis=(1, 2))[:, None]
    image[:, slide.labels == 2] = 65535
    image[1, (slide.labels == 5) & (dx[4] > 0.5)] += 20000
    image[:, np.hypot(dx[12] / 9.5, dy[12] / 3.5) < 1] += 3000
    image[:, np.hypot(dx[14], dy[14]) < 2.3] += 3000
    image[:, slide.labels == 31] = np.nan
    flags = measure(slide, image).spots["flag"]
    expected = ["saturated", "contaminated", "absent", "misshapen", "out_of_view"]
    assert flags.gather([1, 4, 10, 12, 30]).to_list() == expected
    assert flags[14] != "ok"


def test_glare_beside_a_strong_spot_is_no_spot(measure):
    slide = simulate.spotted_slide((1, 1), (7, 7), absent=1, dirt=0, channels=1)
    image, (y, x) = slide.image.astype(np.float32), np.indices(slide.labels.shape)
    lit = (column(slide.spots, "row", "column") % 3 == 1).all(1)
    for cx, cy in slide.spots.filter(lit).select("x", "y").iter_rows():
        distance = np.hypot(x - cx, y - cy)
        image += 30000 * (distance < 5.4) + 6000 * np.exp(-distance / 5)
    ok = column(measure(slide, image).spots, "flag") == "ok"
    assert ok[lit].all() and ok[~lit].mean() < 0.1


def test_a_doubtful_block_flags_its_spots(slide, true_grid):
    grid = replace(true_grid(slide), confidence=np.array([1, 0.2, 1, 1]))
    result = microarray.measure(slide.image, grid)
    assert ((result.spots["flag"] == "doubtful_grid") == (result.spots["block"] == 2)).all()
    assert result.blocks["flag"].to_list() == ["ok", "doubtful_grid", "ok", "ok"]


def test_a_shift_between_channels_is_undone(measure):
    slide = simulate.spotted_slide((1, 1), (16, 16), channel_shift=(2.4, -1.3), dirt=0, absent=0)
    truth = np.log2(column(slide.spots, "signal_1") / column(slide.spots, "signal_2"))
    aligned, raw = measure(slide), measure(slide, align_channels=False)
    assert aligned.model.shift[1] == pytest.approx([2.4, -1.3], abs=0.15)
    errors = [np.nanmedian(abs(column(r.spots, "log2_ratio") - truth)) for r in (aligned, raw)]
    assert errors[0] < 0.04 < errors[1]


def test_loess_removes_a_dye_bias_that_the_median_leaves(measure):
    slide = simulate.spotted_slide((1, 1), (26, 26), dye_bias=1.5, replicates=1)
    slopes = {}
    for method in ("loess", "median"):
        spots = measure(slide, normalization=method).spots.filter(flag="ok").drop_nulls()
        intensity, ratio = column(spots, "log2_intensity", "log2_ratio_normalized").T
        slopes[method] = np.polyfit(intensity, ratio, 1)[0]
        assert abs(np.median(ratio)) < 0.06
    assert abs(slopes["loess"]) < 0.04 and slopes["median"] > 0.25


def test_replicates_resist_an_outlier_and_leave_out_doubtful_spots():
    spots = pl.DataFrame(
        {
            "id": ["a"] * 6 + ["b", "empty"],
            "name": "",
            "flag": ["ok"] * 5 + ["contaminated", "absent", "empty"],
            "signal_1": [98.0, 100, 102, 100, 1000, 5000, -3, 7],
        }
    )
    a, b = replicate_table(spots, ["1"]).to_dicts()
    assert (a["spots"], a["count"], a["found"], b["count"], b["found"]) == (6, 5, 5, 1, 0)
    assert a["signal_1"] == pytest.approx(101, abs=1)
    assert a["cv_1"] == pytest.approx(402.5 / 280, rel=0.001)
    assert (b["signal_1"], b["cv_1"]) == (-3, None)


def test_names_come_from_the_layout(slide, result):
    assert result.spots["id"].to_list() == slide.spots["id"].to_list()
    assert ((result.spots["flag"] == "empty") == (result.spots["row"] == 10)).all()
    assert len(result.replicates) == 4 * 9 * 12 / 2


def test_labels_are_the_pixels_that_were_averaged(slide, result):
    labels = result.labels.ravel()
    count, total = np.bincount(labels)[1:], np.bincount(labels, slide.image[0].ravel())[1:]
    assert count.tolist() == result.spots["pixels"].to_list()
    assert total / count == pytest.approx(column(result.spots, "mean_1"))


def test_dark_spots_give_the_same_positive_signals(slide, result, measure):
    dark = measure(slide, 65535 - slide.image, dark=True).spots
    assert column(dark, "signal_1") == pytest.approx(column(result.spots, "signal_1"), abs=0.1)
    assert column(dark, "background_1") == pytest.approx(
        65535 - column(result.spots, "background_1")
    )


@pytest.mark.parametrize(("gain", "offset"), [(2.0**-16, 0), (0.3, -500), (64, 2000)])
def test_rescaling_intensity_rescales_signals(slide, result, measure, gain, offset):
    spots = measure(slide, gain * (slide.image.astype(np.float32) + offset)).spots
    miss = column(spots, "signal_2") / gain - column(result.spots, "signal_2")
    assert np.quantile(abs(miss) / column(result.spots, "signal_error_2"), 0.98) < 0.05


@settings(max_examples=8)
@given(st.booleans(), st.booleans(), st.integers(0, 9))
def test_turning_mirroring_and_shifting_change_little(slide, result, swap, mirror, pad):
    image, xy = np.pad(slide.image, [(0, 0), (pad, 0), (pad, 0)], "edge"), result.grid.xy + pad
    if swap:
        image, xy = image.mT, xy[:, ::-1]
    if mirror:
        image, xy = image[..., ::-1], xy * [-1, 1] + [image.shape[2] - 1, 0]
    spots = microarray.measure(image, replace(result.grid, xy=xy)).spots
    miss = column(spots, "signal_1") - column(result.spots, "signal_1")
    assert np.quantile(abs(miss) / column(result.spots, "signal_error_1"), 0.95) < 0.5


def test_threads_do_not_change_the_numbers(slide, measure, monkeypatch):
    tables = []
    for threads in "13":
        monkeypatch.setenv("SPOTLANE_THREADS", threads)
        tables.append(measure(slide).spots)
    assert_frame_equal(*tables, check_exact=True)


def test_a_grid_may_run_off_the_image(slide, measure):
    left = int(slide.spots.filter(block=2, column=6)["x"].mean())
    spots = measure(slide, slide.image[:, :, :left]).spots
    assert (spots.filter(pl.col("x") > left + 8)["flag"] == "out_of_view").all()
    assert spots.filter(pl.col("x") > left + 8)["signal_1"].is_null().all()
    assert "out_of_view" not in spots.filter(pl.col("x") < left - 8)["flag"]


@pytest.mark.parametrize("method", ["adaptive-shape", "shao", "threshold", "edge"])
def test_a_flat_image_has_only_absent_spots(slide, measure, method):
    result = measure(slide, np.full_like(slide.image, 7), segmentation=method)
    assert set(result.spots["flag"]) == {"absent"}
    assert result.spots["signal_1"].abs().max() < 1e-6


def test_colour_pictures_are_reduced_to_their_dyes(slide, result, measure, tmp_path):
    red, green = (slide.image // 64).clip(0, 255).astype(np.uint8)
    Image.fromarray(np.dstack([red, green, 0 * red])).save(tmp_path / "scan.jpg", quality=80)
    Image.fromarray(255 - np.dstack([red // 2, red, red])).save(tmp_path / "photo.png")
    scan, photo = (
        measure(slide, tmp_path / "scan.jpg"),
        measure(slide, tmp_path / "photo.png", dark=True),
    )
    assert (scan.channels, photo.channels) == (("red", "green"), ("grey",))
    for found in (scan.spots["signal_red"], photo.spots["signal_grey"]):
        assert np.corrcoef(found, result.spots["signal_1"].clip(0, 16000))[0, 1] > 0.95


def test_a_diameter_is_obeyed_unless_it_is_absurd(slide, measure):
    spots = measure(slide, segmentation="fixed-circle", spot_diameter=7).spots
    assert spots["diameter"].mean() == pytest.approx(7, abs=0.1)
    with pytest.raises(InputError, match="in pixels"):
        measure(slide, spot_diameter=110)


def test_analyze_goes_from_files_to_named_spots(slide, layout):
    result = microarray.analyze(slide.image, layout.path)
    assert result.spots["name"].to_list() == slide.spots["name"].to_list()
    assert abs(column(result.spots, "x", "y") - column(slide.spots, "x", "y")).max() < 5
    assert len(json.loads(json.dumps(result.geometry(), allow_nan=False))["blocks"]) == 4
