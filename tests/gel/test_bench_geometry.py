"""The steps between the network's maps and the lanes, on maps drawn by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import correlate

from spotlane.gel.bench import network
from spotlane.gel.bench.comb import Candidates, confidence, loaded, number_wells
from spotlane.gel.bench.network import LaneMaps
from spotlane.gel.bench.straightening import straighten
from spotlane.gel.bench.tiers import divide
from spotlane.gel.bench.window import Window

PITCH = 7.5


def maps_of(courses, shown, gap=0.0, seam=0.0, clutter=0.0):
    """Maps with a ridge along each column of `courses` (rows, lanes), where `shown`."""
    away = np.arange(120)[None, :, None] - courses[:, None, :]
    centre = (np.exp(-0.5 * (away / 1.5) ** 2) * shown[:, None, :]).max(axis=2).astype(np.float32)
    even = np.ones_like(centre)
    sizes = even * PITCH, even * 0.8 * PITCH
    return LaneMaps(centre, even, even * gap, even * clutter, even * seam, *sizes)


@pytest.mark.parametrize(("name", "stride"), [("read1", 1), ("down1", 2), ("head", 1)])
def test_convolution_agrees_with_scipy(name, stride):
    weights, bias = (network._weights()[f"{name}_{part}"] for part in ("weights", "bias"))
    x = np.random.default_rng(0).normal(size=(8, 10, weights.shape[2])).astype(np.float32)
    planes = [
        correlate(x[..., n], weights[..., n, 0], mode="constant", origin=1 - stride)
        for n in range(x.shape[2])
    ]
    expected = sum(planes)[::stride, ::stride] + bias[0]
    np.testing.assert_allclose(network._convolve(name, x, stride)[..., 0], expected, atol=1e-4)


@given(st.floats(-40, 40), st.integers(40, 200))
def test_a_window_knows_where_its_pixels_came_from(degrees, width):
    y, x = np.mgrid[:150, :200]
    spot = np.exp(-((x - 140) ** 2 + (y - 40) ** 2) / 128).astype(np.float32)
    window = Window(spot).turned(degrees).resized(96, width)
    middle = [np.average(axis, weights=window.grey) for axis in np.indices((96, width))[::-1]]
    np.testing.assert_allclose((window.to_image @ [*middle, 1])[:2], [140, 40], atol=0.2)


def test_scattered_bands_are_joined_along_fanning_bent_lanes():
    t = np.linspace(-1, 1, 100)[:, None]
    courses = 60 + PITCH * np.arange(-5, 6) * (1 + 0.08 * t) + 4 * t + 3 * t * t
    shown = np.repeat(np.random.default_rng(1).random((20, 11)) < 0.3, 5, axis=0)
    tier = straighten(maps_of(courses, shown), 0)
    found = tier.courses(tier.candidates.places[tier.loaded])
    np.testing.assert_allclose(found[shown], courses[shown], atol=0.1 * PITCH)


@given(st.sets(st.integers(2, 20), max_size=6), st.floats(0.88, 1.12))
def test_empty_wells_are_counted_despite_a_rough_pitch(empty, error):
    wells = np.array([well for well in range(1, 22) if well not in empty])
    numbers, off_comb = number_wells(10 + PITCH * wells, PITCH * error)
    np.testing.assert_array_equal(numbers, wells)
    assert off_comb.max() < 0.05


def test_a_faint_candidate_counts_only_on_the_comb_and_stays_doubtful():
    places = PITCH * np.array([1, 2, 3, 4, 5, 6.5, 9])
    strength = np.array([0.95, 0.95, 0.7, 0.95, 0.95, 0.7, 0.7])
    assert loaded(Candidates(places, strength), PITCH).tolist() == [1, 1, 1, 1, 1, 0, 0]
    sureness = confidence(strength[:5], np.array([0, 0, 0, 0, 0.4]))
    assert (sureness > 0.5).tolist() == [1, 1, 0, 1, 0]


def test_only_a_divide_between_contents_splits_tiers():
    rows = np.arange(100)[:, None]
    courses = np.tile(20 + PITCH * np.arange(8), (100, 1))
    shown = np.tile((abs(rows - 25) < 5) | (abs(rows - 70) < 5), 8)
    assert len(divide(maps_of(courses, shown))[0]) == 1
    assert len(divide(maps_of(courses, shown, rows > 85))[0]) == 1
    gap = 0.9 * (abs(rows - 48) < 10)
    (_, lower), unsure = divide(maps_of(courses, shown, gap))
    assert 30 <= lower.top <= 65
    assert not unsure
    assert len(divide(maps_of(courses, shown, gap / 2))[0]) == 1
    assert len(divide(maps_of(courses, shown, gap / 2, clutter=rows == 50))[0]) == 2  # wells
    shown[25:70, 0] = True  # a lane that runs through the gap speaks against a cut
    (_,), (cut,) = divide(maps_of(courses, shown, gap))
    assert cut.chance == pytest.approx(0.45)


@pytest.mark.parametrize(
    ("chance", "count", "lanes", "doubts"),
    [(0.1, None, [7], 0), (0.4, None, [7], 1), (0.9, None, [3, 4], 0), (0.1, 2, [3, 4], 0)],
)
def test_a_seam_between_lanes_parts_two_gels(chance, count, lanes, doubts):
    courses = np.tile(20 + PITCH * np.array([0, 1, 2, 5, 6, 7, 8]), (100, 1))
    seam = chance * (abs(np.arange(120) - 46) < 6)
    tiers, unsure = divide(maps_of(courses, courses > 0, seam=seam), count)
    assert [tier.loaded.sum() for tier in tiers] == lanes
    assert len(unsure) == doubts


@given(st.floats(0, 1))
def test_lanes_are_placed_between_the_columns_of_the_map(shift):
    places = 20 + shift + 7.3 * np.arange(8)
    courses = np.tile(places, (30, 1))
    tier = straighten(maps_of(courses, courses > 0), 0)
    np.testing.assert_allclose(tier.candidates.places[tier.loaded], places, atol=0.1)
