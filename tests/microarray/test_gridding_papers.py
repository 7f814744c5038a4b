"""The steps of Lipori's and Shao's gridding, each on its own."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import grey_dilation

from spotlane import AnalysisError
from spotlane.io.images import read_image
from spotlane.microarray import MicroarraySettings
from spotlane.microarray.gridding import (
    find_grid,
    lipori,
    map_deformation,
    orientation_matching,
    shao,
)
from spotlane.simulate import spotted_slide


def dome(x=20.0, y=20.0):
    rows, columns = np.indices((41, 41))
    return np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 50).astype(np.float32)


def block(**recipe):
    slide = spotted_slide((1, 1), (9, 10), margin=1.0, dirt=0, **recipe)
    return slide.image.sum(axis=0, dtype=np.float32), slide.spots["x", "y"].to_numpy()


@given(st.floats(1e-3, 1e3))
def test_the_transform_is_one_on_a_disc_whatever_its_contrast(contrast):
    assert orientation_matching(contrast * dome(), 4, 7)[20, 20] == pytest.approx(1, abs=0.01)
    assert orientation_matching(-contrast * dome(), 4, 7)[20, 20] == pytest.approx(-1, abs=0.01)


def test_radon_projections_find_turned_and_skewed_axes():
    plane, xy = block(rotation=8, skew=4, wander=0)
    directions = [np.degrees(np.arctan2(*(xy[k] - xy[0])[::-1])) for k in (9, 80)]
    assert lipori.radon_axes(orientation_matching(plane, 4, 7)) == pytest.approx(
        directions, abs=0.5
    )


def test_the_map_step_weighs_the_spot_against_the_prior():
    omt, start = orientation_matching(dome(23, 20), 4, 7), np.array([[20.0, 20.0]])
    assert map_deformation(omt, start, 1e4, 5)[0] == pytest.approx((23, 20), abs=0.1)
    assert map_deformation(omt, start, 0.5, 5)[0] == pytest.approx((20, 20), abs=0.5)


def test_liporis_method_grids_a_turned_block():
    plane, xy = block(rotation=8, skew=2)
    assert np.median(np.abs(lipori.grid_block(plane, 4, 7).reshape(-1, 2) - xy)) < 0.6


def test_liporis_method_detects_that_it_has_lost_a_row():
    plane, xy = block(wander=0)
    row = round(xy[40, 1])
    plane[row - 9 : row + 10] = plane.min()
    with pytest.raises(AnalysisError, match="not evenly spaced"):
        lipori.grid_block(plane, 4, 7)


@given(st.lists(st.integers(0, 50), min_size=2, max_size=30), st.integers(0, 20))
def test_reconstruction_equals_repeated_dilation(values, depth):
    mask = np.array(values, float)
    expected = mask - depth
    for _ in values:
        expected = np.minimum(grey_dilation(expected, 3), mask)
    np.testing.assert_array_equal(shao.reconstruct(mask - depth, mask), expected)


def test_shaos_lines_pass_between_the_spots_and_round_a_missing_one():
    x = np.arange(100)
    projection = (
        np.maximum(np.cos(2 * np.pi * (x - 10) / 16), 0) * (abs(x - 42) > 8) * (x > 2) * (x < 98)
    )
    np.testing.assert_allclose(shao.grid_lines(projection), 2 + 16 * np.arange(7), atol=0.5)


@pytest.mark.parametrize("method", ["lipori", "shao"])
def test_a_papers_method_can_be_chosen_and_flags_the_blocks_that_it_loses(method):
    slide = spotted_slide((1, 2), (9, 10), dirt=0, wander=0.5)
    xy, image = slide.spots["x", "y"].to_numpy(), slide.image.copy()
    left, top = (xy[170] - 9).astype(int)
    image[:, top:, left:] = image[:, top - 2 : top, left:].min()
    grid = find_grid(read_image(image), MicroarraySettings(gridding=method))
    assert np.abs(grid.xy - xy).max() < 0.3 * grid.pitch
    assert set(grid.address[grid.doubtful, 0]) == {2}
    assert "failed on 1 of 2 blocks" in grid.warnings[-1]
