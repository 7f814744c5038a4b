import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spotlane import InputError
from spotlane.gel.lanes import Lane, lane_tracks


@st.composite
def lanes(draw):
    steps = draw(st.lists(st.integers(1, 30), min_size=2, max_size=7))
    x = draw(st.lists(st.integers(0, 500), min_size=len(steps), max_size=len(steps)))
    return Lane(np.c_[x, np.cumsum(steps)], width=8)


@given(lanes())
def test_a_lane_passes_through_its_tie_points_and_ends_with_them(lane):
    x, y = lane.tie_points.T
    np.testing.assert_allclose(lane.x_at(y), x, atol=1e-9)
    assert np.isnan(lane.x_at([lane.top - 0.01, lane.bottom + 0.01])).all()


@given(lanes())
def test_the_tangent_is_parallel_to_the_chord_between_the_neighbours(lane):
    x, y = lane.tie_points.T
    slope = (lane.x_at(y[1:-1] + 1e-7) - lane.x_at(y[1:-1] - 1e-7)) / 2e-7
    np.testing.assert_allclose(slope, (x[2:] - x[:-2]) / (y[2:] - y[:-2]), atol=1e-3)


@given(st.lists(lanes(), max_size=3))
def test_tracks_are_the_lanes_at_every_row_and_survive_json(several):
    again = [Lane(**lane.geometry()) for lane in several]
    expected = np.reshape([lane.x_at(np.arange(60)) for lane in several], (-1, 60))
    np.testing.assert_allclose(lane_tracks(again, 60), expected, atol=1e-9)


def test_even_tie_points_follow_a_parabola_exactly_and_two_a_line():
    ties, rows = np.linspace(0, 100, 5), np.arange(101)
    np.testing.assert_allclose(Lane(np.c_[ties**2, ties], 5).x_at(rows), rows**2, atol=1e-9)
    np.testing.assert_allclose(Lane([[3, 0], [53, 100]], 5).x_at(rows), 3 + rows / 2)


@pytest.mark.parametrize(
    ("points", "width"),
    [([[1, 2]], 5), ([[1, 9], [1, 2]], 5), ([[np.nan, 0], [1, 2]], 5), ([[1, 0], [1, 2]], 0)],
)
def test_a_lane_that_makes_no_sense_is_refused(points, width):
    with pytest.raises(InputError):
        Lane(points, width)
