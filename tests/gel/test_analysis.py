"""Whole analyses, from image to tables."""

import json

import numpy as np
import polars as pl
import pytest

from spotlane import AnalysisError, InputError, gel, simulate

BENCH = simulate.bench_gel(ladder_wells=(1, 5, 10), seed=4)
SCAN = simulate.four_colour_scan(wells=12, empty_wells=(), seed=1)


def partners(found, truth, *names):
    apart = truth.select(names).to_numpy()[:, None] - found.select(names).to_numpy()
    return found[np.linalg.norm(apart, axis=2).argmin(axis=1)]


def test_a_bench_gel_gives_its_bands_sizes_and_volumes():
    result = gel.analyze(BENCH.image, BENCH.ladder)
    found = partners(result.bands, BENCH.bands, "x", "y")
    assert result.bands.height == BENCH.bands.height
    assert found["lane"].to_list() == BENCH.bands["lane"].to_list()
    assert (found["size"] / BENCH.bands["size"] - 1).abs().max() < 0.02
    assert (found["volume"] / BENCH.bands["volume"] - 1).abs().median() < 0.02
    assert result.tracks.shape == (10, BENCH.image.shape[0])
    assert json.loads(json.dumps(result.geometry(), allow_nan=False))["ladder_lanes"] == [1, 5, 10]


@pytest.mark.parametrize("channel", [4, None])
def test_a_scan_is_sized_by_the_standard_in_each_lane(channel):
    result = gel.analyze(SCAN.image, SCAN.ladder, channel)
    found = partners(result.bands, SCAN.bands, "x", "y", "channel")
    assert result.lanes["ladder"].all()
    assert result.bands.height == pytest.approx(SCAN.bands.height, rel=0.01)
    assert ((found["size"] - SCAN.bands["size"]).abs() < 0.5).mean() > 0.99


def test_a_lane_without_its_standard_borrows_and_says_so():
    result = gel.analyze(SCAN.image, SCAN.ladder, 4, ladder_lanes=[1, 2, 4, 5, 8, 12])
    assert result.lanes["flag"][2] == "borrowed_standard"
    found = result.bands.filter(lane=3, channel=4)
    assert found["flags"].str.contains("borrowed_standard").all()
    assert found["size"].to_list() == pytest.approx(sorted(SCAN.ladder), abs=4)


def test_crosstalk_that_is_a_little_off_makes_no_bands():
    matrix = np.eye(4) + 0.93 * (np.array(SCAN.crosstalk) - np.eye(4))
    result = gel.analyze(SCAN.image, crosstalk=matrix.tolist())
    assert (
        result.bands.filter(~pl.col("flag").is_in(["pull_up", "faint"])).height <= SCAN.bands.height
    )


def test_a_volume_is_the_sum_of_its_trace():
    result = gel.analyze(SCAN.image)
    band = result.bands.filter(channel=2, flag="ok").row(5, named=True)
    trace = result.traces.filter(
        pl.col("y").is_between(band["top"], band["bottom"]), lane=band["lane"]
    )
    assert trace["signal_2"].sum() == pytest.approx(band["volume"], rel=1e-4)
    assert result.traces["size"].is_null().all()


def test_lanes_of_one_result_measure_another_exposure():
    first = gel.analyze(BENCH.image)
    assert gel.measure(BENCH.image, first.gel.lanes).bands.equals(first.bands)
    dimmer = gel.measure(BENCH.image / 2, first.gel.lanes)
    assert dimmer.lanes["volume"].to_list() == pytest.approx(
        list(first.lanes["volume"] / 2), rel=0.01
    )


def test_an_empty_result_has_the_same_columns():
    full, empty = gel.analyze(BENCH.image), gel.empty_result(np.zeros((40, 40)), "neb-1kb")
    for name in ("bands", "lanes", "traces"):
        assert getattr(empty, name).schema == getattr(full, name).schema
        assert getattr(empty, name).is_empty()


@pytest.mark.parametrize("entry", [gel.analyze, gel.empty_result])
def test_every_setting_can_be_given_by_name(entry):
    assert entry(BENCH.image, **dict(gel.GelSettings())).settings == gel.GelSettings()


def test_noise_is_declined():
    with pytest.raises(AnalysisError):
        gel.analyze(np.random.default_rng(0).normal(500, 20, (300, 400)))


@pytest.mark.parametrize(
    "options",
    [
        {"ladder_channel": 1},
        {"ladder": "neb-1kb", "ladder_channel": 2},
        {"ladder": "neb-1kb", "ladder_lanes": [11]},
        {"ladder": "pageruler", "ladder_mass": 100},
        {"normalize": "control"},
        {"normalize": "control", "control_size": 40},
        {"normalize": "total", "control_channel": 3},
        {"control_y": 100},
    ],
)
def test_options_that_make_no_sense_are_refused(options):
    with pytest.raises(InputError):
        gel.analyze(BENCH.image, **options)


def test_dark_bands_clipped_above_zero_are_saturated():
    scene = simulate.bench_gel(wells=6, dust=0)
    ceiling = np.quantile(scene.image, 0.997).astype(np.uint16)
    clipped = np.minimum(scene.image, ceiling)
    bright = gel.analyze(clipped).bands.filter(flag="saturated")
    dark = gel.analyze(65535 - clipped).bands.filter(flag="saturated")
    assert len(dark) == len(bright) > 0
