from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from spotlane import gel
from spotlane.gel.lanes import spline_basis
from spotlane.gel.tracking.annealing import Schedule, anneal
from spotlane.gel.tracking.energy import expected_spacing, patch_error, peak_error
from spotlane.gel.tracking.local_error import LocalErrors, reshape_bad_lanes
from spotlane.gel.tracking.model import ModelLanes, index_peaks
from spotlane.gel.tracking.spacing import space_map
from spotlane.gel.tracking.tracker import SCHEDULES
from spotlane.simulate import four_colour_scan

TIES = 10
WELLS = np.array([1, 2, 3, 5, 6, 7, 8])
TRUE = ModelLanes(WELLS[:, None] + 0.5 * np.linspace(0, 1, TIES) ** 2, WELLS)
T = np.linspace(0.01, 0.99, 30)
POINTS = np.vstack([np.c_[well + 0.5 * T**2, T] for well in WELLS])
PEAKS, SPACE = index_peaks(POINTS, TIES), space_map(POINTS)
WHOLE = (0, len(WELLS), 0, TIES)


def error(x, patch=WHOLE):
    return patch_error(x, patch, PEAKS, expected_spacing(TRUE, SPACE), TRUE.stiffness())


def astray(lane=4):
    """The true lanes, but for one that runs off toward the top."""
    x = TRUE.x.copy()
    x[lane, :3] += 0.45
    return TRUE.moved(x)


def test_peak_error_is_a_parabola_that_leaves_each_lane_with_slope_one():
    assert peak_error(0.0, 3.0) == 0
    assert peak_error(1.5, 1.5) == pytest.approx(3 / 4)
    for distance in (1.0, 4.0, np.inf):
        assert peak_error(1e-4, distance) == pytest.approx(1e-4, rel=1e-3)


def test_the_expected_distance_spans_empty_wells():
    expected = expected_spacing(TRUE, SPACE).expected
    np.testing.assert_allclose(expected, np.diff(TRUE.x, axis=0), atol=0.01)


def test_lanes_that_fan_evenly_have_no_similarity_error_even_across_a_gap():
    fanned = WELLS[:, None] * (1 + 0.1 * TRUE.t)
    share, step = TRUE.stiffness().left_share[1:-1, None], np.diff(fanned, axis=1)
    np.testing.assert_allclose(step[1:-1], share * step[:-2] + (1 - share) * step[2:])


@given(st.integers(0, len(WELLS) - 1), st.integers(0, TIES - 1), st.integers(1, 4), st.integers(0))
def test_the_error_of_a_patch_changes_as_the_whole_error_does(lane, tie, size, seed):
    rng = np.random.default_rng(seed)
    before = TRUE.x + rng.uniform(-0.15, 0.15, TRUE.x.shape)
    patch = (lane, min(lane + size, len(WELLS)), tie, min(tie + size, TIES))
    after = before.copy()
    after[lane : patch[1], tie : patch[3]] += rng.uniform(-0.3, 0.3)
    rise = error(after, patch) - error(before, patch)
    assert rise == pytest.approx(error(after) - error(before), abs=1e-6)


@given(arrays(float, (4, 6), elements=st.floats(-20, 20)))
def test_lanes_never_cross_between_tie_points_either(x):
    lanes = ModelLanes(x, np.arange(4)).moved(x)
    assert (np.diff(lanes.x @ spline_basis(lanes.t, np.linspace(0, 1, 300)).T, axis=0) > 0).all()


def test_attention_goes_where_the_tracking_is_poor_and_greed_elsewhere():
    errors = LocalErrors.of(astray(), PEAKS)
    lane, tie = np.unravel_index(errors.selection().argmax(), TRUE.x.shape)
    assert (lane, tie <= 2) == (4, True)
    assert errors.selection().min() > 0
    greedy = errors.well_tracked()
    assert not greedy[4, :3].any()
    assert greedy[:3].all()
    assert greedy[:, 6:].all()


def test_a_bad_lane_takes_the_shape_of_good_neighbours():
    reshaped = reshape_bad_lanes(astray(), LocalErrors.of(astray(), PEAKS))
    assert abs(reshaped.x - TRUE.x).max() < 0.2


def test_annealing_is_seeded_and_finds_the_lanes():
    first, again, other = (anneal(astray(), PEAKS, SPACE, Schedule(2, 20, 8), n) for n in (0, 0, 1))
    np.testing.assert_array_equal(first.x, again.x)
    assert (first.x != other.x).any()
    assert abs(first.x - TRUE.x).max() < 0.1


def test_the_papers_additions_track_what_plain_annealing_cannot():
    scan = four_colour_scan(wells=20, swing=3, wander=1.5, seed=1)
    assert scan.followed_by(gel.track(scan.peaks(), scan.shape, "annealing")).any(1).all()
    additions = dict.fromkeys(("tension", "selection", "reshaping", "greedy"), False)
    plain = replace(SCHEDULES["annealing"], **additions)
    lanes = gel.track_lanes(scan.peaks(), scan.shape, "annealing", schedule=plain)
    tracks = np.array([lane.x_at(np.arange(scan.shape[0])) for lane in lanes])
    assert not scan.followed_by(tracks).any(1).all()
