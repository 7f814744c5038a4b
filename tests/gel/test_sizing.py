"""Aligning ladders and sizing by them."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spotlane import gel, simulate
from spotlane.gel.sizing.alignment import align
from spotlane.gel.sizing.smile import fill_rungs, rungs_at

LADDER = gel.read_ladder(gel.LADDERS["generuler-1kb-plus"].sizes)
SIZES = np.array(LADDER.sizes)
RUN = 900 / (1 + (SIZES / 1500) ** 0.9)


def aligned(y, ladder=LADDER, heights=None, **options):
    heights = np.ones(len(y)) if heights is None else heights
    found = align(y, heights, heights, ladder, **options)
    return dict(zip(found.bands.tolist(), found.rungs.tolist(), strict=True))


def size_errors(result, truth):
    samples = truth.bands.filter(~pl.col("ladder"))
    apart = samples.select("x", "y").to_numpy()[:, None] - result.bands.select("x", "y").to_numpy()
    nearest = np.hypot(*apart.T).argmin(axis=0)
    return abs(result.bands["size"].to_numpy()[nearest] / samples["size"].to_numpy() - 1)


@given(pole=st.floats(10, 5000), way=st.sampled_from([1, -1]), size=st.floats(75, 20000))
def test_local_southern_is_exact_on_a_reciprocal_curve(pole, way, size):
    found = gel.local_southern(way * 1e6 / (size + pole), way * 1e6 / (SIZES + pole), SIZES)
    assert found[0] == pytest.approx(size, rel=1e-6)


@given(st.lists(st.floats(1, 100), min_size=len(SIZES), max_size=len(SIZES)))
@settings(max_examples=30)
def test_sizes_fall_along_any_lane_and_pass_through_the_rungs(gaps):
    y = np.cumsum(gaps)
    assert gel.local_southern(y, y, SIZES) == pytest.approx(SIZES)
    along = gel.local_southern(np.linspace(y[0] - 20, y[-1] + 20, 500), y, SIZES)
    assert (np.diff(along[np.isfinite(along)]) < 0).all()


@given(missing=st.sets(st.integers(1, len(SIZES) - 2), max_size=1), extra=st.floats(100, 800))
@settings(max_examples=40)
def test_missing_and_extra_bands_give_no_wrong_rung(missing, extra):
    rungs = np.array([*(k for k in range(len(SIZES)) if k not in missing), -1])
    y = np.r_[RUN[rungs[:-1]], extra]
    order = np.argsort(y)
    pairs = aligned(y[order], heights=np.where(rungs[order] < 0, 0.3, 1.0))
    assert len(pairs) >= len(SIZES) - 5
    assert all(abs(y[order][band] - RUN[rung]) < 12 for band, rung in pairs.items())


def test_merged_bands_leave_the_others_right():
    for j in np.argsort(np.diff(RUN))[:2]:
        pairs = aligned(np.r_[RUN[:j], RUN[j : j + 2].mean(), RUN[j + 2 :]])
        assert len(pairs) >= 11
        assert all(rung == band + (band > j) for band, rung in pairs.items() if band != j)


def test_the_pattern_tells_the_direction():
    assert aligned(1000 - RUN[::-1]) == {k: len(SIZES) - 1 - k for k in range(len(SIZES))}


def test_part_of_an_even_ladder_is_not_guessed_but_bright_rungs_or_a_pin_settle_it():
    named = gel.LADDERS["generuler-100bp"]
    even, y = gel.read_ladder([100 * 1.5**k for k in range(10)]), 50.0 * np.arange(6)
    assert aligned(y, even, pins={0: 2}) == {k: k + 2 for k in range(6)}
    assert len(aligned(y, even)) == 0
    y, masses = -200 * np.log(named.sizes[1:8]), np.array(named.masses[1:8], float)
    assert aligned(y, named, masses) == {k: k + 1 for k in range(7)}


def test_three_ladders_give_a_parabola_and_two_are_not_extrapolated():
    places = np.array([0.0, 300, 1000])
    positions = (places[:, None] / 100 - 4) ** 2 + [10, 50]
    assert rungs_at(700, places, positions) == pytest.approx([19, 59])
    assert rungs_at(900, places[:2], positions[:2]) == pytest.approx(positions[1])


def test_a_rung_that_one_ladder_lacks_comes_from_the_others():
    filled = fill_rungs(np.array([[10, 20, 40, np.nan], [np.nan, 45, 85, 125], [5, 15, 35, 55]]))
    assert filled[:2] == pytest.approx(np.array([[10, 20, 40, 60], [25, 45, 85, 125]]))


@pytest.mark.parametrize(("wells", "error"), [((1, 6, 11), 0.01), ((1, 11), 0.015), ((1,), 0.03)])
def test_smile_and_tilt_cancel(wells, error):
    truth = simulate.bench_gel(wells=11, ladder_wells=wells, smile=0.06, tilt=2, seed=3)
    result = gel.analyze(truth.image, truth.ladder)
    assert result.lanes.filter("ladder")["well"].to_list() == list(wells)
    assert size_errors(result, truth).mean() < error


def test_the_error_grows_away_from_one_ladder_and_covers_the_truth():
    truth = simulate.bench_gel(
        wells=16, ladder_wells=(1,), smile=0.06, samples=[[(2500, 1)]], dust=0
    )
    samples = gel.analyze(truth.image, truth.ladder).bands.filter(pl.col("lane") > 1)
    assert ((samples["size"] - 2500).abs() < 2 * samples["size_error"]).all()
    assert samples["size_error"][-1] > 3 * samples["size_error"][0]
    assert samples["flag"].gather([0, -1]).to_list() == ["ok", "rough_size"]


def level_bands(lanes):
    """A gel and its lanes, from each lane's rows. The bands lie level, and so hide any smile."""
    y, x = np.mgrid[:480, : 50 * len(lanes)]
    image = np.random.default_rng(0).normal(1000, 20, x.shape)
    for k, rows in enumerate(lanes):
        across = np.exp(-(((x - 25 - 50 * k) / 18) ** 8))
        image += 2000 * across * sum(np.exp(-0.5 * ((y - row) / 2.5) ** 2) for row in rows)
    return image, [gel.Lane([[x, 0], [x, 479]], 36) for x in 25 + 50 * np.arange(len(lanes))]


def test_a_pattern_common_to_the_lanes_carries_the_ladder():
    sizes = np.array([6000, 3300, 1800, 1200, 700])
    ladder = np.array(gel.LADDERS["neb-1kb"].sizes)
    rows = [1150 - 115 * np.log(sizes if k else ladder) - 1.5 * k for k in range(9)]
    result = gel.measure(*level_bands(rows), ladder, polarity="bright")
    # Taken as level, the last lane's sizes would be 11% too large.
    assert result.bands.filter(lane=9)["size"].to_numpy() == pytest.approx(sizes, rel=0.04)


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize("ladders", [{0}, {0, 6}])
def test_the_error_allows_for_a_smile_that_level_bands_hide(ladders, way):
    ladder, lag = np.array(gel.LADDERS["neb-1kb"].sizes), 1 - 0.025 * np.linspace(-1, 1, 7) ** 2
    sizes = [ladder if k in ladders else np.array([700]) for k in range(7)]
    rows = [(1150 - 115 * np.log(some)) * share for some, share in zip(sizes, lag, strict=True)]
    image, lanes = level_bands(rows)
    bands = gel.measure(image[::way], lanes, ladder, polarity="bright").bands.filter(lane=4)
    assert abs(bands["size"][0] - 700) < 2 * bands["size_error"][0]


def test_single_bands_that_differ_a_little_in_size_are_not_taken_for_a_tilt():
    sizes, ladder = np.geomspace(2000, 2200, 8), np.array(gel.LADDERS["neb-1kb"].sizes)
    rows = [1150 - 115 * np.log(some) for some in (ladder, *sizes[:, None])]
    found = gel.measure(*level_bands(rows), ladder, polarity="bright").bands["size"][-8:]
    assert found.to_numpy() == pytest.approx(sizes, rel=0.01)


def test_each_tier_has_its_own_ladder():
    truth = simulate.bench_gel(tiers=2, seed=1)
    assert size_errors(gel.analyze(truth.image, truth.ladder), truth).mean() < 0.02


@pytest.mark.parametrize(
    "wrong", ["neb-100bp", "precision-plus", "genescan-500", range(100, 1100, 100)]
)
def test_a_wrong_ladder_is_declined(wrong):
    result = gel.analyze(simulate.bench_gel(seed=2).image, wrong)
    assert result.bands["size"].is_null().all()
    assert result.bands["flags"].str.contains("unsized").all()
    assert any("no size" in warning for warning in result.warnings)


@pytest.mark.parametrize("seed", range(3))
def test_samples_are_not_taken_for_a_ladder(seed):
    truth = simulate.bench_gel(ladder_wells=(), seed=seed)
    assert not gel.analyze(truth.image, "neb-1kb").lanes["ladder"].any()


def test_sizes_beyond_the_ladder_are_flagged():
    truth = simulate.bench_gel(samples=[[(2500, 1), (400, 1)]], dust=0)
    lane = gel.analyze(truth.image, truth.ladder).bands.filter(lane=4)
    assert lane["flag"].to_list() == ["ok", "extrapolated"]
    assert lane["size"].to_list() == pytest.approx([2500, 400], rel=0.08)


def test_a_named_lane_that_holds_no_ladder_is_reported():
    truth = simulate.bench_gel(samples=[[(2500, 1)]])
    result = gel.analyze(truth.image, truth.ladder, ladder_lanes="1,3")
    assert result.geometry()["ladder_lanes"] == [1]
    assert any(warning.startswith("Lane 3") for warning in result.warnings)
