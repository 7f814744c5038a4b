import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from spotlane import AnalysisError, InputError
from spotlane.gel import GelSettings
from spotlane.gel.peaks import find_band_centres
from spotlane.gel.scan import find_scan_lanes, is_scan, prepare_scan
from spotlane.gel.unmixing import unmix
from spotlane.io.images import read_image
from spotlane.simulate import bench_gel, four_colour_scan

SCAN = four_colour_scan(wells=16, scans=1500, swing=1)


def prepared(pixels, **options):
    return prepare_scan(read_image(pixels), GelSettings.build(**options))


def tracked(pixels, **options):
    return find_scan_lanes(prepared(pixels, **options), GelSettings.build(**options))


def assert_right(scan, found, crosstalk_error=0.012):
    assert (scan.followed_by(found.tracks) == np.eye(len(scan.wells))).all()
    assert tuple(lane.well for lane in found.lanes) == scan.wells
    np.testing.assert_allclose(found.crosstalk, scan.crosstalk, atol=crosstalk_error)


def specks(count, rng, sigma=(2.0, 1.7)):
    plane = np.zeros(SCAN.shape, np.float32)
    plane[tuple(rng.integers(0, SCAN.shape, (count, 2)).T)] = 30000
    return cv2.GaussianBlur(plane, (0, 0), sigma[0], sigmaY=sigma[1])


def test_band_centres_are_found_to_a_fraction_of_a_pixel():
    truth = SCAN.bands.filter(ladder=True).select("x", "y").to_numpy()
    found = find_band_centres(SCAN.image.sum(0, dtype=np.float32)).xy
    assert 0.85 * len(SCAN.bands) < len(found) <= len(SCAN.bands)  # co-migrating bands are one
    assert np.quantile(np.linalg.norm(truth[:, None] - found, axis=2).min(1), 0.85) < 0.25


@pytest.mark.parametrize(
    ("recipe", "crosstalk_error"),
    [
        ({}, 0.01),
        ({"spacing": 4}, 0.01),
        ({"spacing": 30, "wells": 8, "swing": 0.5}, 0.01),
        ({"kind": "sequencing"}, 0.03),
        ({"level": 100}, 0.06),
        ({"level": 60000}, 0.01),
        ({"crosstalk": np.eye(4)}, 0.01),
        ({"crosstalk": 0.7 ** abs(np.subtract.outer(range(4), range(4))) ** 1.5}, 0.015),
    ],
    ids=["usual", "narrow", "wide", "sequencing", "faint", "clipped", "unmixed", "mixed"],
)
def test_a_raw_scan_gives_its_lanes_and_its_crosstalk(recipe, crosstalk_error):
    scan = four_colour_scan(**{"wells": 20, "scans": 1500, "swing": 1} | recipe)
    found = tracked(scan.image)
    assert_right(scan, found, crosstalk_error)
    assert found.warnings == ()
    assert (found.saturated is not None) == (scan.image.max() == 65535)
    assert 0.6 < found.lanes[0].width / scan.spacing < 1


@settings(max_examples=6)
@given(st.floats(1e-4, 1e4), st.floats(0, 5000), st.booleans())
def test_gain_offset_and_polarity_change_neither_lanes_nor_dyes(gain, offset, dark):
    pixels = 20000.0 - SCAN.image if dark else SCAN.image
    found = tracked(gain * (pixels + offset))
    assert_right(SCAN, found)
    assert found.dark == dark


def test_primer_blobs_streaks_spikes_and_dust_are_no_lanes_and_no_dyes():
    rng = np.random.default_rng(0)
    pixels = SCAN.image + specks(40, rng)
    pixels[:, 20:55] += 40000
    pixels[:, :, 70] += 1500
    pixels[:, 700] += 2000
    pixels[:, *rng.integers(0, SCAN.shape, (100, 2)).T] += 5000
    assert_right(SCAN, tracked(pixels))


def test_noise_that_is_smoothed_already_gives_no_false_bands():
    assert_right(SCAN, tracked([cv2.GaussianBlur(plane, (0, 0), 1.3) for plane in SCAN.image]))


def test_a_band_on_no_lane_is_pointed_out():
    pixels = SCAN.image.copy()
    pixels[0, 1200:1204, 1:7] += 3000
    (warning,) = tracked(pixels).warnings
    assert "1 in all" in warning


@pytest.mark.parametrize(
    ("recipe", "doubt"),
    [
        ({"kind": "sparse", "wells": 20, "empty_wells": range(5, 17), "seed": 1}, "after lane 4"),
        ({"wells": 12, "empty_wells": range(2, 12)}, "No two lanes"),
        ({"wells": 12, "empty_wells": range(2, 13, 2)}, "No two lanes"),
    ],
)
def test_lanes_far_apart_are_followed_but_their_well_numbers_doubted(recipe, doubt):
    scan = four_colour_scan(**recipe)
    found = tracked(scan.image)
    np.testing.assert_array_equal(scan.followed_by(found.tracks), np.eye(len(scan.wells)))
    assert doubt in found.warnings[-1]


def test_an_unused_dye_is_named_and_leaves_the_others_right():
    scan = four_colour_scan("sparse", scans=1500)
    found = prepared(scan.image)
    np.testing.assert_allclose(found.crosstalk[:3], scan.crosstalk[:3], atol=0.01)
    assert [warning[:5] for warning in found.warnings] == ["Dye 4"]


def test_a_dye_may_be_brighter_in_its_neighbours_channel():
    gains = np.array([1, 3, 0.5, 1])
    expected = SCAN.crosstalk * gains / gains[:, None]
    found = prepared(SCAN.image * gains[:, None, None])
    np.testing.assert_allclose(found.crosstalk, expected, atol=0.04)


@given(arrays(np.float32, (3, 5, 4), elements=st.floats(0, 1000, width=32)), st.floats(0, 0.4))
def test_unmixing_undoes_mixing(dyes, leak):
    crosstalk = np.eye(3) + leak * np.eye(3, k=1) + leak / 2 * np.eye(3, k=-1)
    mixed = np.einsum("dc,dhw->chw", crosstalk, dyes).astype(np.float32)
    np.testing.assert_allclose(unmix(mixed, crosstalk), dyes, atol=0.01)


def test_a_given_matrix_is_used_at_any_scale_and_in_any_form():
    typed = ";".join(",".join(map(str, row)) for row in SCAN.crosstalk)
    for matrix in (typed, SCAN.crosstalk, SCAN.crosstalk.ravel().tolist(), 7 * SCAN.crosstalk):
        np.testing.assert_allclose(prepared(SCAN.image, crosstalk=matrix).crosstalk, SCAN.crosstalk)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [(np.eye(3), "16 numbers"), (np.ones((4, 4)), "apart"), (np.eye(4)[::-1], "positive")],
)
def test_an_unusable_matrix_is_explained(matrix, message):
    with pytest.raises(InputError, match=message):
        prepared(SCAN.image, crosstalk=matrix)


@pytest.mark.parametrize("noise", [0, 20])
@pytest.mark.parametrize("shape", [(4, 16, 8), (4, 900, 120)])
def test_a_blank_scan_is_declined(shape, noise):
    with pytest.raises(AnalysisError):
        tracked(np.random.default_rng(0).normal(500, noise, shape))


def test_options_for_bench_gels_are_not_silently_ignored():
    with pytest.raises(InputError, match="bench"):
        prepared(SCAN.image, lanes=12)


def test_scans_are_told_from_pictures_of_gels():
    assert is_scan(read_image(SCAN.image))
    assert is_scan(read_image(four_colour_scan(wells=80, scans=700).image))
    blot = read_image([bench_gel("protein").image // k for k in (1, 2, 3, 4)])
    assert not is_scan(blot)
    assert is_scan(blot, GelSettings(kind="scan"))
    assert not is_scan(read_image(SCAN.image), GelSettings(kind="bench"))
