"""Finding and measuring bands on lanes that are given."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spotlane import gel
from spotlane.gel.bands.strips import Aperture, straighten

HEIGHT, WIDTH, BAND_WIDTH = 400, 100, 44
LANE = gel.Lane(np.array([[50.0, 0], [50, HEIGHT - 1]]), BAND_WIDTH)
ROWS, COLUMNS = np.mgrid[:HEIGHT, :WIDTH]


def band(y, height=2000, sigma=3.0, slope=0.0, bow=0.0, x=50, width=BAND_WIDTH):
    across = (COLUMNS - x) / (width / 2)
    along = ROWS - y - slope * (COLUMNS - x) - bow * (np.minimum(across**2, 1.5) - 1 / 3)
    return height * np.exp(-(across**10) - 0.5 * (along / sigma) ** 2)


def photo(light, seed=0, noise=30):
    return (1000 + light + np.random.default_rng(seed).normal(0, noise, light.shape)).astype("f4")


def bands_of(image, lanes=(LANE,), **options):
    return gel.measure(image, lanes, **{"polarity": "bright"} | options).bands


def test_straightening_sums_fractions_of_pixels_exactly():
    signal = np.random.default_rng(0).random((2, 30, 40), np.float32)
    track = np.linspace(15.2, 22.9, 30)
    strip = straighten(gel.Gel(signal, ("a", "b")), track, Aperture(9.3, 7.1, 6.0))
    pixel = np.arange(40)
    right, left = track[:, None] + 7.1, track[:, None] - 9.3
    share = np.clip(np.minimum(pixel + 0.5, right) - np.maximum(pixel - 0.5, left), 0, 1)
    assert strip.profile == pytest.approx((signal * share).sum(axis=2), rel=1e-5)


@given(
    y=st.floats(80, 320), sigma=st.floats(1.2, 9), slope=st.floats(-0.2, 0.2), bow=st.floats(-4, 4)
)
@settings(max_examples=25)
def test_a_band_of_any_shape_has_its_place_and_volume(y, sigma, slope, bow):
    light = band(y, sigma=sigma, slope=slope, bow=bow)
    found = bands_of(photo(light + 2.0 * ROWS + 3.0 * COLUMNS))
    assert found["y"].to_list() == pytest.approx([y], abs=0.5)
    assert found["volume"][0] == pytest.approx(light.sum(), rel=0.03)


@given(gain=st.floats(0.2, 50), offset=st.floats(0, 5000), mirrored=st.booleans())
@settings(max_examples=10)
def test_gain_offset_and_mirroring_change_only_what_they_should(gain, offset, mirrored):
    image = photo(band(100, slope=0.1) + band(220, 400, 5, slope=0.1))
    lane = gel.Lane(np.array([[49.0, 0], [49, HEIGHT - 1]]), BAND_WIDTH) if mirrored else LANE
    before = bands_of(image)
    after = bands_of(gain * (image[:, ::-1] if mirrored else image) + offset, [lane])
    assert after["y"].to_list() == pytest.approx(before["y"].to_list(), abs=0.02)
    assert after["volume"].to_list() == pytest.approx(list(before["volume"] * gain), rel=2e-3)


@pytest.mark.parametrize("other", [band(9, 500, 2), band(300, 500, width=4 * WIDTH)])
def test_a_well_or_a_front_is_flagged(other):
    found = bands_of(photo(band(150) + band(200, 500) + other))
    assert sorted(found["flag"]) == ["artefact", "ok", "ok"]
    assert found.filter(flag="ok")["y"].to_list() == pytest.approx([150, 200], abs=1)


def test_a_strong_front_across_close_lanes_is_flagged():
    light = sum(band(y, x=x, width=26) for x in (20, 50, 80) for y in range(50, 290, 50))
    lanes = [gel.Lane([[x, 0], [x, 399]], 26) for x in (20, 50, 80)]
    found = bands_of(photo(light + band(330, 2500, 4, width=4 * WIDTH)), lanes)
    assert found["flag"].to_list() == (5 * ["ok"] + ["artefact"]) * 3


def test_an_overloaded_control_that_fuses_across_lanes_is_no_artefact():
    light = sum(band(y, 300, x=x, width=26) for x in (20, 50, 80) for y in (100, 200))
    lanes = [gel.Lane([[x, 0], [x, 399]], 26) for x in (20, 50, 80)]
    found = bands_of(photo(light + band(330, 4000, 6, width=4 * WIDTH)), lanes)
    assert found["flag"].to_list() == ["ok"] * 9


def test_the_main_band_of_a_close_crop_is_no_artefact():
    assert bands_of(photo(band(13, sigma=2)))["flag"].to_list() == ["ok"]


def test_a_band_on_missing_pixels_is_truncated():
    image = photo(band(150) + band(250))
    image[140:160, 55:] = np.nan
    assert bands_of(image)["flag"].to_list() == ["truncated", "ok"]


def test_an_unused_channel_is_not_taken_for_a_clipped_background():
    image = photo(band(150))
    assert not gel.measure(np.stack([image, 0 * image]), [LANE], polarity="bright").warnings


def test_dark_bands_have_positive_volumes():
    light = band(150)
    found = bands_of(9000 - photo(light), polarity="dark")
    assert found["volume"].to_list() == pytest.approx([light.sum()], rel=0.02)


def test_volumes_are_linear_over_a_hundredfold_range():
    heights = [100, 300, 1000, 3000, 10000]
    found = bands_of(photo(sum(band(60 + 70 * k, h) for k, h in enumerate(heights)), noise=15))
    expected = [band(200, height).sum() for height in heights]
    assert found["volume"].to_list() == pytest.approx(expected, rel=0.06)
    assert found["share"].sum() == pytest.approx(1)


def test_weak_sharp_bands_are_found_beside_one_five_hundred_times_as_high():
    light = band(60, 50000) + sum(band(y, 100, 2) for y in range(150, 350, 25))
    assert bands_of(photo(light, noise=5)).height == 9


@pytest.mark.parametrize(("apart", "ratio"), [(2.8, 1.0), (3.3, 0.3), (4.0, 0.12)])
def test_doublets_are_split(apart, ratio):
    light = band(200) + band(200 + 3 * apart, 2000 * ratio)
    found = bands_of(photo(light))
    assert found["y"].to_list() == pytest.approx([200, 200 + 3 * apart], abs=1.5)
    assert found["volume"].sum() == pytest.approx(light.sum(), rel=0.02)
    assert found["share"][1] == pytest.approx(ratio / (1 + ratio), rel=0.2)
    assert found["flag"][1] == "overlap"


def test_a_clipped_band_is_one_band_and_flagged():
    image = np.minimum(photo(band(120, 20000, 5) + band(280, 1500)), 4095).astype(np.uint16)
    found = bands_of(image)
    assert found["y"].to_list() == pytest.approx([120, 280], abs=0.5)
    assert found["flag"].to_list() == ["saturated", "ok"]


@pytest.mark.parametrize("blur", [0.1, 1.0, 2.5])
def test_noise_of_any_grain_holds_no_band(blur):
    for seed in range(4):
        image = cv2.GaussianBlur(photo(band(200), seed, noise=200), (0, 0), blur)
        assert bands_of(image).height == 1


def test_flicker_from_row_to_row_holds_no_band():
    flicker = np.random.default_rng(1).normal(0, 40, (HEIGHT, 1))
    assert bands_of(photo(band(200) + flicker)).height == 1


def test_a_background_clipped_to_black_is_reported():
    result = gel.measure(np.maximum(photo(band(200)) - 1300, 0), [LANE], polarity="bright")
    assert result.bands.height == 1
    assert "background is clipped" in result.warnings[0]


def test_steps_of_one_grey_level_are_no_bands():
    ripple = (0.5 + 0.3 * np.sin(ROWS / 5)) * (ROWS > 250)
    assert bands_of(np.rint(20 + band(120, 200) + ripple).astype(np.uint8)).height == 1


def test_a_step_and_a_weak_stripe_across_the_gel_are_no_bands():
    stripe = 50 * np.exp(-0.5 * ((ROWS - 200) / 8) ** 2)
    assert bands_of(photo(band(100) + 800.0 * (ROWS > 300) + stripe)).height == 1


def test_the_edge_of_a_membrane_does_not_pull_down_the_background():
    light = band(330, 1000, 4)
    found = bands_of(photo(light + 700 / (1 + np.exp((ROWS - 362) / 3))))
    assert found["volume"].to_list() == pytest.approx([light.sum()], rel=0.04)


def test_dust_is_no_band_and_spoils_none_unnoticed():
    light = band(100, 600) + band(200, 600)
    dusty = light.copy()
    for y, x in [(98, 40), (212, 55), (300, 50), (340, 33)]:
        dusty[y : y + 4, x : x + 4] += 9000
    found = bands_of(photo(dusty))
    assert found["flag"][0] == "uneven"
    assert found.height == 2
    assert found["flag"][1] == "uneven" or found["volume"][1] == pytest.approx(
        light.sum() / 2, rel=0.1
    )


def test_a_band_on_a_smear_is_measured_above_it():
    light = band(200, 1500)
    found = bands_of(photo(light + band(200, 600, 90)))
    assert found["volume"].to_list() == pytest.approx([light.sum()], rel=0.04)


def test_touching_lanes_count_no_pixel_twice():
    light = band(200, x=30, width=40) + band(200, 500, x=70, width=40)
    lanes = [gel.Lane(np.array([[x, 0.0], [x, HEIGHT - 1]]), 40) for x in (70, 30)]
    found = bands_of(photo(light), lanes)
    assert found["x"].to_list() == pytest.approx([30, 70])
    assert found["volume"].sum() == pytest.approx(light.sum(), rel=0.02)


def test_a_band_cut_by_the_side_of_the_image_is_flagged():
    lane = gel.Lane(np.array([[10.0, 0], [10, HEIGHT - 1]]), BAND_WIDTH)
    assert bands_of(photo(band(200, x=10)), [lane])["flag"].to_list() == ["truncated"]


def test_outlines_hold_their_bands():
    light = band(200, slope=0.15)
    result = gel.measure(photo(light), [LANE], polarity="bright")
    mask = cv2.fillPoly(np.zeros(light.shape, np.uint8), np.rint(result.outlines).astype("i4"), 1)
    assert light[mask > 0].sum() > 0.99 * light.sum()
    assert mask.sum() < 30 * 1.6 * BAND_WIDTH


@given(
    top=st.floats(-50, 380), length=st.floats(20, 500), x=st.floats(0, 99), width=st.floats(1, 200)
)
@settings(max_examples=25)
def test_any_lane_on_the_image_gives_finite_numbers(top, length, x, width):
    lane = gel.Lane(np.array([[x, top], [99 - x, max(top, 0) + length]]), width)
    found = bands_of(photo(band(10) + band(200) + band(392)), [lane])
    assert np.isfinite(found.select("x", "y", "volume", "share", "height").to_numpy()).all()
    assert ((found["top"] <= found["y"]) & (found["y"] < found["bottom"])).all()


def five_lanes(each_lane):
    lanes = [gel.Lane([[x, 0], [x, 399]], BAND_WIDTH) for x in range(50, 500, 100)]
    return photo(np.tile(each_lane, 5)), lanes


@pytest.mark.parametrize("upward", [False, True])
def test_wells_that_the_lanes_overrun_are_flagged_with_what_lies_beyond(upward):
    well = band(63, 300, 1.5) - band(67, 400, 1.5) + band(71, 300, 1.5)
    light = band(35, 300) + well + band(150, 300) + band(250)
    image, lanes = five_lanes(light[::-1] if upward else light)
    found = bands_of(image, lanes)
    run = 399 - found["y"] if upward else found["y"]
    assert (run < 100).sum() >= 10
    assert (found["flag"] == "artefact").to_list() == (run < 100).to_list()


def test_the_valley_of_a_doublet_near_the_top_is_no_well():
    image, lanes = five_lanes(band(60, 400, 1.5) + band(68, 400, 1.5) + band(250))
    assert "artefact" not in bands_of(image, lanes)["flag"]


def test_a_band_in_clutter_is_left_out_of_shares_and_totals():
    lane = gel.Lane(LANE.tie_points, BAND_WIDTH, clutter=[[290, 310]])
    image = photo(band(100, 3000) + band(200, 1000) + band(300))
    result = gel.measure(image, [lane], polarity="bright", normalize="total")
    assert result.bands["flag"].to_list() == ["ok", "ok", "artefact"]
    assert result.bands["share"].to_list() == pytest.approx([0.75, 0.25, None], abs=0.01)
    assert result.bands["normalized"].to_list() == pytest.approx([0.75, 0.25, 0.5], abs=0.01)
    assert result.lanes["volume"][0] == pytest.approx(result.bands["volume"][:2].sum())


def test_a_volume_does_not_depend_on_whether_its_shoulder_is_reported():
    image = photo(band(200, 5000, 6) + band(222, 600, 7), noise=10)
    found = [bands_of(image, band_threshold=threshold) for threshold in np.geomspace(3, 60, 12)]
    alone = next(bands for bands in found if len(bands) == 1)
    assert len(found[0]) == 2
    assert alone["volume"][0] == pytest.approx(found[0]["volume"][0], rel=0.03)
