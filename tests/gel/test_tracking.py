from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spotlane import AnalysisError, InputError, gel
from spotlane.gel.flags import DOUBTFUL_BELOW
from spotlane.gel.lanes import Lane, lane_tracks
from spotlane.gel.tracking.comb import Comb
from spotlane.gel.tracking.model import index_peaks
from spotlane.gel.tracking.spacing import space_map, well_spacing
from spotlane.gel.tracking.tracker import SCHEDULES, _best_guides, refine_lanes
from spotlane.simulate import four_colour_scan


def assert_followed(scan, tracks):
    np.testing.assert_array_equal(scan.followed_by(tracks), np.eye(len(scan.wells), dtype=bool))


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(
    ("recipe", "detector"),
    [
        ({"kind": "sequencing", "bubbles": 3}, {}),
        ({"wells": 48, "swing": 4, "empty_wells": 0.3}, {}),
        ({"wells": 36, "bubbles": 5}, {}),
        ({"wells": 36, "kind": "sparse"}, {}),
        ({"wells": 36}, {"false": 0.3}),
        ({"wells": 36}, {"scatter": 0.11}),
        ({"wells": 24}, {"scatter": 0, "missed": 0, "false": 0}),
        ({"wells": 36, "empty_wells": range(7, 22)}, {}),
        ({"wells": 4, "swing": 0.3, "empty_wells": [3]}, {}),
        ({"wells": 1, "swing": 0}, {}),
    ],
    ids=str,
)
def test_every_lane_is_followed_and_numbered(recipe, detector, seed):
    scan = four_colour_scan(seed=seed, **recipe)
    lanes = gel.track_lanes(scan.peaks(**detector), scan.shape)
    tracks = lane_tracks(lanes, scan.shape[0])
    assert_followed(scan, tracks)
    assert (np.diff(tracks, axis=0) > 0).all()
    assert tuple(lane.well for lane in lanes) == scan.wells
    assert np.median([lane.confidence for lane in lanes]) > 0.7


def test_two_groups_of_lanes_far_apart_are_not_two_lanes():
    scan = four_colour_scan(wells=48, empty_wells=range(7, 42))
    assert_followed(scan, gel.track(scan.peaks(), scan.shape))


@pytest.mark.parametrize("seed", [102, 104])
def test_nor_are_two_groups_of_sparse_lanes(seed):
    scan = four_colour_scan("sparse", 36, empty_wells=range(9, 29), swing=2, seed=seed)
    assert_followed(scan, gel.track(scan.peaks(), scan.shape))


@pytest.mark.parametrize("spacing", [8, 20, 60])
@pytest.mark.parametrize("kind", ["fragment", "sequencing"])
def test_peaks_rounded_to_whole_pixels_show_no_finer_comb(kind, spacing):
    scan = four_colour_scan(kind, 8, spacing=spacing, swing=1)
    assert_followed(scan, gel.track(scan.peaks().round(), scan.shape))


@pytest.mark.parametrize("seed", [1018, 1027])
def test_a_gel_that_drifts_by_half_its_width_is_followed(seed):
    scan = four_colour_scan(wells=32, wander=6, swing=6, seed=seed)
    assert_followed(scan, gel.track(scan.peaks(), scan.shape))


def test_lanes_off_the_comb_are_followed():
    scan = four_colour_scan(wells=30)
    shift = 0.5 * scan.spacing * (pl.col("lane") > 14)
    scan = replace(scan, bands=scan.bands.with_columns(pl.col("x") + shift))
    assert_followed(scan, gel.track(scan.peaks(), scan.shape))


@settings(max_examples=8)
@given(st.integers(0, 99), st.floats(0.6, 9), st.floats(0, 300), st.booleans())
def test_scaling_shifting_and_mirroring_carry_the_tracks_along(seed, scale, shift, mirror):
    scan = four_colour_scan(wells=16, swing=1, seed=seed)
    x, y = scan.peaks().T
    height, width = scan.shape
    x = (width - 1 - x if mirror else x) * scale + shift
    tracks = gel.track(np.c_[x, y], (height, int(width * scale + shift) + 1))
    tracks = (tracks - shift) / scale
    assert_followed(scan, width - 1 - tracks[::-1] if mirror else tracks)


def test_neither_the_order_of_the_peaks_nor_the_threads_change_a_number(monkeypatch):
    scan = four_colour_scan()
    monkeypatch.setenv("SPOTLANE_THREADS", "1")
    first = gel.track(scan.peaks(), scan.shape)
    monkeypatch.setenv("SPOTLANE_THREADS", "3")
    np.testing.assert_array_equal(gel.track(scan.peaks()[::-1], scan.shape), first)


def test_a_stiff_comb_that_slipped_in_a_flaw_gives_way_to_a_supple_one():
    wells, t = np.tile(np.arange(20.0), 200), np.repeat(np.linspace(0, 1, 200), 20)
    push = 1.2 * np.exp(-0.5 * ((wells - 10) / 3) ** 2 - 0.5 * ((t - 1) / 0.1) ** 2)
    peaks = np.c_[wells + push, t]
    stiff = Comb(np.where(push > 0.2, np.nan, wells), evidence=100, flaws=0.05)
    supple = Comb(wells, evidence=90, flaws=0.2)
    guides = _best_guides(peaks, [stiff, supple], index_peaks(peaks, 25))
    np.testing.assert_allclose(guides.x[:, -1], peaks[-20:, 0], atol=0.1)


def test_the_space_map_sees_the_lanes_fan_out():
    t = np.repeat(np.linspace(0, 1, 200), 20)
    spacing = 1.05 - 0.1 * t
    peaks = np.c_[np.tile(np.arange(20), 200) * spacing + 0.001, t]
    assert well_spacing(peaks * [7, 1]) == pytest.approx(7, rel=0.02)
    at = np.array([0.2, 0.5, 0.8])
    np.testing.assert_allclose(space_map(peaks).at(np.full(3, 9), at), 1.05 - 0.1 * at, atol=0.01)


def test_wrong_lanes_are_the_doubtful_ones():
    right, confidence = [], []
    for seed in range(4):
        scan = four_colour_scan(wells=24, swing=3, seed=seed)
        # Without annealing, the outer lanes of the paper's first tracking run off at the top.
        unannealed = replace(SCHEDULES["annealing"], stages=0)
        for options in ({}, {"tracking": "annealing", "schedule": unannealed}):
            lanes = gel.track_lanes(scan.peaks(), scan.shape, **options)
            right.extend(scan.followed_by(lane_tracks(lanes, scan.shape[0])).any(0))
            confidence.extend(lane.confidence for lane in lanes)
    right, doubtful = np.array(right), np.array(confidence) < DOUBTFUL_BELOW
    assert (~right).sum() > 20
    assert doubtful[~right].mean() > 0.9
    assert doubtful[right].mean() < 0.25


@pytest.mark.parametrize("seed", [106, 108])
def test_lanes_whose_last_bands_slip_in_a_flaw_are_doubtful_and_few_others(seed):
    scan = four_colour_scan("sparse", 36, bubbles=6, swing=3, seed=seed)
    lanes = gel.track_lanes(scan.peaks(scatter=0.07, missed=0.1, false=0.06), scan.shape)
    right = scan.followed_by(lane_tracks(lanes, scan.shape[0])).any(0)
    doubtful = np.array([lane.confidence for lane in lanes]) < DOUBTFUL_BELOW
    assert (right | doubtful).all()
    assert doubtful[right].mean() < 0.3


def test_a_lane_of_three_strays_is_doubtful():
    scan = four_colour_scan("sparse", 48, swing=2, empty_wells=0.45, seed=149)
    lanes = gel.track_lanes(scan.peaks(), scan.shape)
    right = scan.followed_by(lane_tracks(lanes, scan.shape[0])).any(0)
    assert [lane.confidence > DOUBTFUL_BELOW for lane in lanes] == right.tolist()


@pytest.mark.parametrize("tie_points", [2, 3, 6])
def test_rough_lanes_are_bent_to_their_bands_and_a_bare_one_follows(tie_points):
    rows = np.linspace(100, 900, 12)
    slant = 0.012 * (rows - 500)
    peaks = np.vstack([np.c_[50 * well + slant, rows] for well in (1, 2, 4, 5)])
    rough = [Lane([[50 * well, 100], [50 * well, 900]], 40, 2, well) for well in range(1, 6)]
    for lane in refine_lanes(rough, peaks, 50, tie_points):
        np.testing.assert_allclose(lane.x_at(rows), 50 * lane.well + slant, atol=2)
        assert (lane.tier, lane.width, len(lane.tie_points)) == (2, 40, tie_points)


@pytest.mark.parametrize("count", [0, 3, 40, 400, 4000])
def test_scattered_peaks_hold_no_lanes(count):
    peaks = np.random.default_rng(count).random((count, 2)) * [300, 2000]
    with pytest.raises(AnalysisError):
        gel.track(peaks, (2000, 300))


@settings(max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 39), st.integers(0, 19)), max_size=30))
def test_any_peaks_give_lanes_that_never_cross_or_a_refusal(peaks):
    try:
        tracks = gel.track(peaks, (20, 40))
    except AnalysisError:
        return
    assert np.isfinite(tracks).all()
    assert (np.diff(tracks, axis=0) > 0).all()


@pytest.mark.parametrize(
    ("peaks", "shape", "message"),
    [
        ([1, 2, 3], (9, 9), r"\(n, 2\)"),
        ([[1, np.nan]], (9, 9), "finite"),
        ([["a", "b"]], (9, 9), "numbers"),
        ([[1, 1]], (4, 9, 9), "height, width"),
        ([[500, 1]], (900, 9), "x then y"),
        ([[0, 0]], (1, 1), "too small"),
        ([[0, 0]], (10**6, 10**6), "limit"),
    ],
)
def test_input_that_makes_no_sense_is_explained(peaks, shape, message):
    with pytest.raises(InputError, match=message):
        gel.track(peaks, shape)
