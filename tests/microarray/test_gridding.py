"""Finding grids on simulated slides, with nothing or only counts given."""

from functools import cache

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spotlane import AnalysisError
from spotlane.io.images import read_image
from spotlane.microarray import MicroarraySettings
from spotlane.microarray.gridding import find_grid
from spotlane.simulate import bead_field, bench_gel, spotted_slide


def grid_of(image, **options):
    return find_grid(read_image(image), MicroarraySettings.build(**options))


def truth(slide):
    return slide.spots["block", "row", "column"].to_numpy(), slide.spots["x", "y"].to_numpy()


def assert_seated(grid, address, xy):
    np.testing.assert_array_equal(grid.address, address)
    assert np.hypot(*(grid.xy - xy).T).max() < 0.35 * grid.pitch


def discs(xy, shape, level=1000.0, radius=5):
    """Plain spots on a noisy ground, for prints that the simulator does not make."""
    image = np.zeros(shape, np.float32)
    for (x, y), value in zip(xy, np.broadcast_to(level, len(xy)), strict=True):
        cv2.circle(image, (round(16 * x), round(16 * y)), 16 * radius, float(value), -1, shift=4)
    noise = np.random.default_rng(0).normal(200, 15, shape).astype(np.float32)
    return cv2.GaussianBlur(image, (0, 0), 0.7) + noise


def crossings(columns, rows, pitch=18):
    return np.stack(np.meshgrid(columns, rows), axis=-1).reshape(-1, 2) * pitch + 50.0


@cache
def small_slide():
    return spotted_slide((2, 3), (7, 9), pitch=14, seed=1)


@pytest.mark.parametrize(
    "recipe",
    [
        {},
        {"rotation": 25},
        {"rotation": -6, "skew": 6, "aspect": 1.4},
        {"hexagonal": True},
        {"dark": True, "channels": 1},
        {"absent": 0.55},
        {"dirt": 5},
        {"level": 120},
        {"gap": 1.2},
        {"gap": 12},
        {"pitch": 7},
        {"margin": 0.5},
        {"blocks": (1, 1), "spots": (4, 5), "pitch": 110, "diameter": 45},
    ],
    ids=str,
)
def test_a_slide_is_gridded_with_no_parameter(recipe):
    slide = spotted_slide(**recipe)
    grid = grid_of(slide.image)
    assert_seated(grid, *truth(slide))
    assert not grid.doubtful.any()
    assert grid.dark == recipe.get("dark", False)
    assert grid.radius == pytest.approx(slide.spots["diameter"].median() / 2, rel=0.2)


def test_centres_follow_the_spots_to_a_fraction_of_a_pixel():
    slide = spotted_slide(wander=1.5, ragged=0.5)
    error = np.hypot(*(grid_of(slide.image).xy - truth(slide)[1]).T)
    assert np.median(error[slide.spots["present"]]) < 0.5


@settings(max_examples=8)
@given(gain=st.floats(1e-3, 1e3), offset=st.floats(-1e3, 1e3), left=st.integers(0, 20))
def test_rescaling_and_cropping_only_move_the_grid(gain, offset, left):
    address, xy = truth(small_slide())
    image = ((small_slide().image[:, :, left:] + offset) * gain).astype(np.float32)
    assert_seated(grid_of(image), address, xy - (left, 0))


@pytest.mark.parametrize(
    ("orientation", "mirror", "turns"),
    [("turned-right", 1, -1), ("upside-down", 1, 2), ("mirrored-turned-left", -1, 1)],
)
def test_an_orientation_numbers_the_spots_as_if_the_slide_were_upright(orientation, mirror, turns):
    slide = small_slide()
    image, labels = (
        np.rot90(a[..., ::mirror], turns, (-2, -1)) for a in (slide.image, slide.labels)
    )
    x, y = np.rint(grid_of(image, orientation=orientation).xy).astype(int).T
    np.testing.assert_array_equal(labels[y, x], np.arange(len(slide.spots)) + 1)


def test_a_row_that_is_printed_in_one_block_exists_in_all():
    slide = spotted_slide((3, 3), (10, 12), dirt=0)
    address, xy = truth(slide)
    unprinted = np.r_[False, (address[:, 1] > 8) & (address[:, 0] != 5)][slide.labels]
    unprinted = cv2.dilate(unprinted.astype(np.uint8), np.ones((5, 5), np.uint8)) > 0
    bare = spotted_slide((3, 3), (10, 12), dirt=0, absent=1).image
    assert_seated(grid_of(np.where(unprinted, bare, slide.image)), address, xy)


def test_rows_that_show_nowhere_are_the_last_and_are_reported():
    slide = spotted_slide(empty_rows=3)
    grid = grid_of(slide.image, spots=(12, 12))
    assert_seated(grid, *truth(slide))
    assert "3 of the 12 rows" in grid.warnings[0]


def test_a_mostly_dark_slide_is_gridded_from_its_counts():
    slide = spotted_slide((3, 3), (16, 16), absent=0.8, replicates=1)
    assert_seated(grid_of(slide.image, blocks=(3, 3), spots=(16, 16)), *truth(slide))


@pytest.mark.parametrize(("side", "lines", "seed"), [(2, 16, 13), (2, 16, 23), (3, 12, 14)])
def test_a_sparse_block_is_right_or_doubted(side, lines, seed):
    slide = spotted_slide((side, side), (lines, lines), absent=0.85, channels=1, seed=seed)
    grid = grid_of(slide.image, blocks=(side, side), spots=(lines, lines))
    error = np.hypot(*(grid.xy - truth(slide)[1]).T)
    assert error[~grid.doubtful].max() < 0.35 * grid.pitch


def test_specks_that_pull_a_block_out_of_pattern_put_it_in_doubt():
    lines = (14 * np.arange(3)[:, None] + np.arange(10)).ravel()
    xy = crossings(lines, lines)
    unprinted = (xy[:, :, None] == crossings(range(10), 9).T).all(axis=1).any(axis=1)
    specks = crossings([1, 3, 6, 8], -1)
    grid = grid_of(discs(np.vstack([xy[~unprinted], specks]), (760, 760)), spots=(10, 10))
    assert set(grid.address[grid.doubtful, 0]) == {1}


@pytest.mark.parametrize("counts", [{}, {"spots": (16, 16)}])
def test_a_sparse_array_whose_first_row_is_dark_is_doubted(counts):
    slide = spotted_slide((1, 1), (16, 16), absent=0.85, channels=1, seed=1)
    assert grid_of(slide.image, **counts).doubtful.all()


def test_series_that_fade_toward_a_dark_first_column_are_doubted():
    xy = np.vstack([crossings(range(2, 6), range(40)), crossings(1, range(0, 40, 3))])
    assert grid_of(discs(xy, (800, 220)), spots=(40, 6)).doubtful.all()


@pytest.mark.parametrize(("before", "columns"), [(200, 6), (2000, 5)], ids=["series", "tails"])
def test_a_few_faint_spots_make_a_column_unless_they_trail_strong_ones(before, columns):
    xy = np.vstack([crossings(range(5), range(80)), crossings(5, range(30, 35))])
    level = np.r_[np.tile([2000, 2000, 2000, 1000, before], 80), np.full(5, 150)]
    assert grid_of(discs(xy, (1520, 220), level)).address.max(axis=0).tolist() == [1, 80, columns]


def test_blocks_of_few_rows_are_parted_at_their_empty_column():
    xy = crossings([*range(12), *range(13, 25)], range(3))
    grid = grid_of(discs(xy, (140, 540)))
    assert grid.address.max(axis=0).tolist() == [2, 3, 12]
    assert not grid.doubtful.any()


def test_markers_beside_an_array_are_doubted_until_its_shape_is_given():
    xy = crossings(range(3, 11), range(8))
    image = discs(np.vstack([xy, crossings([0, 13], [2, 4, 5])]), (230, 340))
    grid = grid_of(image)
    assert grid.doubtful.all()
    assert "--spots" in grid.warnings[0]
    grid = grid_of(image, spots=(8, 8))
    assert np.abs(grid.xy - xy).max() < 2
    assert not grid.doubtful.any()


def test_a_few_clusters_of_spots_are_not_trusted_as_blocks():
    xy = np.vstack([crossings(0, range(6)), crossings([3, 4, 7], [0, 5]), crossings([1, 6], 2)])
    grid = grid_of(discs(xy, (200, 230)))
    assert grid.address.max(axis=0).tolist() == [1, 6, 8]


def test_blocks_are_not_bent_into_one_across_a_break_in_step():
    slide = spotted_slide((2, 1), (15, 6), gap=0.4, wander=0.2, channels=1)
    assert_seated(grid_of(slide.image), *truth(slide))


def test_blocks_without_gaps_are_divided_as_given():
    grid = grid_of(discs(crossings(range(12), range(8)), (230, 300)), blocks=(2, 3))
    assert grid.address.max(axis=0).tolist() == [6, 4, 4]


@pytest.mark.parametrize("counts", [{"spots": (10, 12)}, {"blocks": (1, 2), "spots": (12, 12)}])
def test_counts_that_leave_spots_out_are_obeyed_but_doubted(counts):
    grid = grid_of(spotted_slide().image, **counts)
    assert tuple(grid.address.max(axis=0)[1:]) == counts["spots"]
    assert grid.doubtful.all()


def test_counts_that_cannot_fit_the_image_are_refused():
    with pytest.raises(AnalysisError, match="has room for"):
        grid_of(small_slide().image, blocks=(1000, 1000), spots=(100, 100))


def test_a_block_with_no_spots_is_the_only_doubtful_one():
    slide = spotted_slide((3, 3), (8, 8), dirt=0)
    (left, top), (right, bottom) = truth(slide)[1][[4 * 64, 5 * 64 - 1]].astype(int)
    image = slide.image.copy()
    image[:, top - 15 : bottom + 15, left - 15 : right + 15] = 250
    grid = grid_of(image)
    assert set(grid.address[grid.doubtful, 0]) == {5}


def test_dilution_series_are_one_block():
    xy = crossings(range(30), range(10))
    grid = grid_of(discs(xy, (270, 630), 3000 / 3 ** (np.arange(300) % 5)))
    assert grid.address.max(axis=0).tolist() == [1, 10, 30]


def test_a_checkerboard_print_keeps_its_empty_positions():
    xy = crossings(range(9), range(7))
    grid = grid_of(discs(xy[::2], (210, 250)))
    assert np.abs(grid.xy - xy).max() < 2


def test_blocks_that_nearly_touch_are_told_apart_by_their_step():
    columns = (6.4 * np.arange(5)[:, None] + np.arange(6)).ravel()
    grid = grid_of(discs(crossings(columns, range(5)), (180, 660)))
    assert grid.address.max(axis=0).tolist() == [5, 5, 6]


@pytest.mark.parametrize("seed", [6, 9])
def test_two_row_blocks_in_step_are_parted_at_their_empty_column(seed):
    slide = spotted_slide((4, 2), (2, 12), gap=1, wander=0.2, channels=1, seed=seed)
    assert_seated(grid_of(slide.image), *truth(slide))


@pytest.mark.parametrize("seed", [1, 3, 4])
def test_sparse_blocks_that_nearly_touch_start_where_their_spots_do(seed):
    slide = spotted_slide(
        (4, 12), (4, 6), gap=0.3, margin=6, wander=0.2, absent=0.4, dirt=6, channels=1, seed=seed
    )
    assert_seated(grid_of(slide.image, blocks=(4, 12), spots=(4, 6)), *truth(slide))


def test_a_few_rows_are_carried_on_straight_through_the_empty_ones():
    slide = spotted_slide((1, 2), (16, 24), empty_rows=13, dirt=5, channels=1, seed=9)
    assert_seated(grid_of(slide.image, blocks=(1, 2), spots=(16, 24)), *truth(slide))


def test_a_well_that_shows_only_its_markers_is_gridded_from_its_counts():
    xy = crossings(range(8), range(6), pitch=30)
    grid = grid_of(discs(xy[[0, 2, 7, 40, 47]], (250, 310)), spots=(6, 8))
    assert np.abs(grid.xy - xy).max() < 2


def test_a_last_column_of_one_spot_is_doubted():
    grid = grid_of(discs(np.vstack([crossings(range(6), range(5)), crossings(6, 4)]), (180, 220)))
    assert grid.address.max(axis=0).tolist() == [1, 5, 7]
    assert grid.doubtful.all()


def test_spots_left_out_of_a_grid_with_no_counts_put_it_in_doubt():
    markers = crossings([0, 1], [0, 1]) + np.array([0, 40])
    xy = crossings([*range(12, 17), *range(20, 25)], range(6))
    grid = grid_of(discs(np.vstack([xy, markers]), (300, 530)), blocks=(1, 2))
    assert "were not measured" in grid.warnings[0]
    assert grid.doubtful.all()


def test_a_membrane_with_uneven_rows_has_every_spot_measured():
    xy = crossings(range(8), [0, 1.5, 2.5, 3.5, 4.5, 6])
    grid = grid_of(discs(xy, (210, 230)))
    assert np.abs(grid.xy - xy).max() < 2
    assert "unevenly spaced" in grid.warnings[0]


def test_a_membranes_outer_lines_are_made_by_its_reference_spots():
    columns = [1.5, 2.5, 3.5, 4.5, 6, 7, 8, 9]
    probes, references = crossings(columns, [0, 1, 2, 3, 4.5]), crossings([1.5, 2.5], 6)
    level = np.r_[np.full(len(probes), 300), 9000, 9000]
    grid = grid_of(discs(np.vstack([probes, references]), (230, 270), level))
    assert grid.address.max(axis=0).tolist() == [1, 6, 8]


def test_a_barcode_and_the_slides_edge_are_ignored():
    slide = spotted_slide(dark=True, channels=1)
    image = np.pad(slide.image[0], [(0, 0), (0, 200)], "median")
    for x in np.flatnonzero(np.random.default_rng(0).random(35) < 0.5):
        image[40:-40, -170 + 4 * x : -166 + 4 * x] = 0
    image[8:14] = image[:, 8:14] = 0
    assert_seated(grid_of(image), *truth(slide))


@pytest.mark.parametrize(
    "image",
    [
        np.eye(10, dtype=np.uint8),
        np.full((80, 90), 7, np.uint8),
        np.random.default_rng(0).normal(size=(300, 300)).astype(np.float32),
        spotted_slide(absent=1, dirt=8).image,
        discs(np.random.default_rng(0).uniform(0, 400, (120, 2)), (400, 400)),
    ],
    ids=["tiny", "flat", "noise", "dirt", "scattered discs"],
)
def test_no_grid_is_invented(image):
    with pytest.raises(AnalysisError, match="No grid"):
        grid_of(image, spots=(5, 5))


@pytest.mark.parametrize("seed", [0, 1, 8])
@pytest.mark.parametrize("simulate", [bench_gel, bead_field])
def test_another_assay_gets_no_grid(simulate, seed):
    with pytest.raises(AnalysisError, match="No grid"):
        grid_of(simulate(seed=seed).image)


def test_marks_like_bands_are_declined_or_with_counts_doubted():
    xy = crossings(range(12), 0.85 * np.arange(8), pitch=30)
    xy[:, 1] += np.random.default_rng(0).normal(0, 2.5, len(xy))
    xy[::6, 1] += 13
    image = cv2.resize(discs(xy, (280, 430), radius=4), None, fx=1.3, fy=1)
    with pytest.raises(AnalysisError, match="gel's bands"):
        grid_of(image)
    assert grid_of(image, spots=(8, 12)).doubtful.all()


@pytest.mark.parametrize("seed", range(3))
def test_a_few_specks_that_line_up_among_many_are_no_grid(seed):
    rng = np.random.default_rng(seed)
    in_line = rng.permutation(crossings(range(5), range(5), pitch=24))[:10] + 300
    image = discs(np.vstack([in_line, rng.uniform(0, 900, (70, 2))]), (900, 900), radius=3)
    with pytest.raises(AnalysisError, match="No grid"):
        grid_of(image)
