import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spotlane.report.page import Picture
from spotlane.report.tiles import TILE, Pyramid, choose_scale, finest_level, tile_files


def decoded(codes, scale):
    return scale.start + (codes / 255) ** scale.power * (scale.stop - scale.start)


@pytest.mark.parametrize("dark", [False, True])
def test_faint_objects_survive_eight_bits_beside_strong_ones(dark):
    values = np.array([[[1000, 1000, 1100, 1200, 61000]]], np.uint16)
    values = 65535 - values if dark else values
    scale = choose_scale(values, dark)
    codes = scale.encode(values[0])[0]
    assert codes[0] == 0 < codes[2] < codes[3] < codes[4] == 255
    assert decoded(codes, scale) == pytest.approx(values.ravel(), abs=12)


def test_a_lone_bright_object_is_not_clipped_to_the_noise():
    pixels = np.random.default_rng(0).normal(100, 3, (1, 2000, 2000)).astype(np.float32)
    pixels[0, 1001:1004, 1001:1004] = 5000  # between the pixels that are sampled
    scale = choose_scale(pixels, dark=False)
    assert scale.stop == 5000
    white = scale.start + scale.white * (scale.stop - scale.start)
    assert white > 100 + 10 * 3


@pytest.mark.parametrize("value", [0, 7, 1e30])
def test_a_flat_image_has_a_scale(value):
    pixels = np.full((1, 3, 3), value, np.float32)
    assert not choose_scale(pixels, dark=False).encode(pixels[0]).any()


@given(st.integers(1, 2200), st.integers(1, 1100))
def test_every_level_has_the_tiles_that_the_browser_asks_for(height, width):
    pyramid = Pyramid(Picture(np.zeros((1, height, width), np.uint8)))
    for level in range(pyramid.coarsest + 1):
        last = [max(0, side - 2**level) // (TILE * 2**level) for side in (height, width)]
        assert pyramid.codes(0, level, *last).size
    assert [a for a in pyramid.addresses if a[1] == pyramid.coarsest] == [
        (0, pyramid.coarsest, 0, 0)
    ]


def test_coarse_levels_stay_in_register_when_sides_are_odd():
    pixels = np.zeros((1, 1539, 2045), np.uint8)
    pixels[0, 1520:1524, 2032:2036] = 255
    codes = Pyramid(Picture(pixels)).codes(0, 2, 0, 0)
    assert np.argwhere(codes).tolist() == [[380, 508]]


def test_a_large_image_is_halved_until_it_fits_the_budget():
    picture = Picture(np.tile(np.arange(1200, dtype=np.uint16), (2, 900, 1)))
    assert finest_level(picture, picture.pixels.size) == 0
    assert finest_level(picture, picture.pixels.size - 1) == 1
    pyramid = Pyramid(picture, finest=1)
    files = tile_files(pyramid)
    assert set(files) == {f"{c}/{rest}" for c in (0, 1) for rest in ("1/0/0", "1/0/1", "2/0/0")}
    tile = cv2.imdecode(files["1/1/0/1"], cv2.IMREAD_UNCHANGED)
    assert decoded(tile[0], pyramid.scales[1]) == pytest.approx(np.arange(1024, 1200, 2), abs=12)
