"""Fitting layouts to slides, and refusing those that do not belong."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from spotlane import AnalysisError, InputError
from spotlane.io.images import read_image
from spotlane.microarray import BlockLayout, Layout, MicroarraySettings
from spotlane.microarray.gridding import find_grid

PITCH = 14


def layout_of(masks, origins=None):
    """A layout from one printed mask a block, and origins in pitches if it is to have geometry."""
    rows = [
        (block, row + 1, column + 1, *["probe" if mask[row, column] else "empty"] * 2)
        for block, mask in enumerate(masks, 1)
        for row, column in np.ndindex(mask.shape)
    ]
    blocks = [BlockLayout(number, *mask.shape) for number, mask in enumerate(masks, 1)]
    if origins is not None:
        blocks = [
            replace(block, origin=(140.0 * u + 9000, 140.0 * v - 2000), pitch=(140.0, 140.0))
            for block, (u, v) in zip(blocks, origins, strict=True)
        ]
    features = pl.DataFrame(rows, ["block", "row", "column", "id", "name"], orient="row")
    return Layout(features, tuple(blocks))


def scan(masks, origins, lit=0.9):
    """The image of a print, and the centres of all its positions."""
    rng = np.random.default_rng(0)
    cells = [
        np.argwhere(np.ones_like(mask))[:, ::-1] + o for mask, o in zip(masks, origins, strict=True)
    ]
    xy = PITCH * (np.vstack(cells) + 5.0)
    shows = np.concatenate([mask.ravel() for mask in masks]) & (rng.random(len(xy)) < lit)
    width, height = (xy.max(axis=0) + 5 * PITCH).astype(int)
    image = rng.normal(200, 20, (height, width)).astype(np.float32)
    y, x = np.mgrid[-6:7, -6:7]
    for column, row in np.rint(xy[shows]).astype(int):
        disc = np.clip(4.5 - np.hypot(x, y), 0, 1)
        image[row - 6 : row + 7, column - 6 : column + 7] += rng.uniform(400, 1500) * disc
    return image, xy


def fit(image, layout, **options):
    settings = MicroarraySettings.build(**options)
    return find_grid(read_image(image, settings), settings, layout)


def assert_named_right(grid, xy):
    assert np.abs(grid.xy - xy).max() < 0.3 * PITCH
    assert not grid.doubtful.any()


def full(rows, columns, count=4):
    return [np.ones((rows, columns), bool)] * count


def coded(count=4):
    """Square blocks that only their empty positions orient."""
    mask = np.ones((8, 8), bool)
    mask[-1, 3:] = mask[1, 0] = False
    return [mask] * count


TWO_BY_TWO = np.array([(0, 0), (12.3, 0), (0, 11.4), (12.3, 11.4)])


@pytest.mark.parametrize("geometry", [TWO_BY_TWO, None], ids=["far origins", "no geometry"])
def test_a_layout_is_fitted_wherever_it_says_it_lies(geometry):
    image, xy = scan(full(7, 9), TWO_BY_TWO + np.array([(0, 0), (0.6, -0.4), (-0.3, 0.5), (0, 0)]))
    assert_named_right(fit(image, layout_of(full(7, 9), geometry)), xy)


def test_blocks_may_differ_in_shape_and_lie_in_any_order():
    masks = [np.ones(shape, bool) for shape in [(6, 9), (4, 5), (8, 6)]]
    origins = np.array([(9.5, 12.2), (0, 0), (13.3, 1)])
    image, xy = scan(masks, origins)
    assert_named_right(fit(image, layout_of(masks, origins + 0.6 * np.eye(3, 2))), xy)


def test_empty_first_rows_are_taken_from_the_layout():
    mask = np.ones((8, 9), bool)
    mask[:2] = False
    image, xy = scan([mask] * 4, TWO_BY_TWO)
    grid = fit(image, layout_of([mask] * 4, TWO_BY_TWO))
    assert_named_right(grid, xy)
    assert not grid.warnings


def test_a_mostly_dark_slide_is_fitted():
    origins = 1.8 * TWO_BY_TWO
    image, xy = scan(full(16, 16), origins, lit=0.2)
    assert np.abs(fit(image, layout_of(full(16, 16), origins)).xy - xy).max() < 0.3 * PITCH


def test_the_layouts_pitch_reveals_columns_that_were_left_out():
    mask = np.zeros((8, 15), bool)
    mask[:, ::2] = True
    image, xy = scan([mask], [(0, 0)])
    assert_named_right(fit(image, layout_of([mask], [(0, 0)])), xy)


def test_a_turned_slide_is_told_by_the_shape_of_its_blocks():
    image, _ = scan(full(7, 9), TWO_BY_TWO)
    with pytest.raises(AnalysisError, match="turned-right or turned-left"):
        fit(np.rot90(image), layout_of(full(7, 9), TWO_BY_TWO))


@pytest.mark.parametrize(
    ("orientation", "mirror", "turns"),
    [("upside-down", 1, 2), ("mirrored", -1, 0), ("turned-left", 1, 1)],
)
def test_empty_positions_tell_how_a_slide_lies_and_the_option_mends_it(orientation, mirror, turns):
    image, _ = scan(coded(), TWO_BY_TWO)
    image, layout = np.rot90(image[:, ::mirror], turns), layout_of(coded(), TWO_BY_TWO)
    with pytest.raises(AnalysisError, match=f"--orientation {orientation}\\."):
        fit(image, layout)
    grid = fit(image, layout, orientation=orientation)
    x, y = np.rint(grid.xy[~np.ravel(coded())]).astype(int).T
    assert image[y, x].max() < 300
    assert not grid.doubtful.any()


def scattered(seed):
    return list(np.random.default_rng(seed).random((4, 8, 8)) < 0.7)


@pytest.mark.parametrize(
    ("printed", "origins"),
    [
        (full(10, 11), TWO_BY_TWO * 1.2),
        (full(6, 6), TWO_BY_TWO * 0.75),
        (full(8, 8, 6), [*TWO_BY_TWO, (0, 22.8), (12.3, 22.8)]),
        (scattered(1), TWO_BY_TWO),
    ],
    ids=["larger blocks", "smaller blocks", "more blocks", "other empty positions"],
)
def test_another_slides_layout_is_refused(printed, origins):
    described = scattered(2) if not np.all(printed) else full(8, 8)
    with pytest.raises(AnalysisError, match="another slide"):
        fit(scan(printed, origins)[0], layout_of(described, TWO_BY_TWO))


def test_a_pitch_that_contradicts_the_pixel_size_is_doubted():
    image, _ = scan(full(7, 9), TWO_BY_TWO)
    layout = layout_of(full(7, 9), TWO_BY_TWO)
    assert not fit(image, layout, pixel_size=10).doubtful.any()
    assert fit(image, layout, pixel_size=13).doubtful.all()


def test_counts_that_contradict_the_layout_are_an_input_error():
    with pytest.raises(InputError, match="4 blocks"):
        fit(scan(full(7, 9), TWO_BY_TWO)[0], layout_of(full(7, 9)), blocks=(3, 2))
