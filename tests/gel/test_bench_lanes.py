"""Lanes of bench gels and blots, from the picture to `Lane`s."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spotlane import AnalysisError, InputError
from spotlane.gel.bench import find_bench_lanes, prepare_bench, turn_upright
from spotlane.gel.flags import DOUBTFUL_BELOW
from spotlane.gel.settings import GelSettings
from spotlane.io.images import Image, read_image
from spotlane.simulate import bench_gel, four_colour_scan

PLAIN = bench_gel(wells=8, empty_wells=[3], pitch=32, length=260)
ONE_ROW = {"kind": "blot", "ladder_wells": (), "samples": [[(50, 1)], [(50, 0.4)]]}


def find(pixels, **options):
    chosen = GelSettings.build(**options)
    image = turn_upright(read_image(pixels, chosen), chosen)
    return find_bench_lanes(prepare_bench(image, chosen), chosen)


def assert_follows(gel, scene, shift=(0, 0), zoom=1):
    assert len(gel.lanes) == len(scene.lanes)
    for lane, x, y in scene.bands.select("lane", "x", "y").iter_rows():
        found = gel.lanes[lane - 1].x_at(zoom * y + shift[1])[0]
        assert found == pytest.approx(zoom * x + shift[0], abs=0.12 * zoom * scene.pitch)
    places = [(lane.tier, lane.well) for lane in gel.lanes]
    assert places == scene.lanes.select("tier", "well").rows()


@pytest.mark.parametrize(
    "recipe",
    [
        {"wells": 14, "empty_wells": (2, 5, 6, 11), "labels": True},
        {"dark": True},
        {"tilt": -12},
        {"tilt": 17},
        {"wells": 16, "smile": 0.1, "fan": 0.15},
        {"level": 600, "dust": 200},
        {"wells": 40, "pitch": 24},
        {"wells": 1},
        {"wells": 12, "tiers": 2, "length": 300},
        {"kind": "protein", "fill": 0.97},
        {"kind": "blot", "tiers": 2, "length": 240},
        ONE_ROW,
    ],
    ids=str,
)
def test_every_lane_is_found_and_trusted(recipe):
    scene = bench_gel(**recipe, seed=3)
    gel = find(scene.image)
    assert_follows(gel, scene)
    assert min(lane.confidence for lane in gel.lanes) > DOUBTFUL_BELOW
    assert np.median([lane.width for lane in gel.lanes]) == pytest.approx(scene.width, rel=0.2)


def test_lanes_start_below_the_wells_and_their_labels():
    scene = bench_gel(labels=True)
    wells = np.isfinite(scene.tracks).argmax(axis=1)
    tops = np.array([lane.top for lane in find(scene.image).lanes])
    assert (tops > wells + 0.1 * scene.pitch).all()


@settings(max_examples=5)
@given(st.floats(1e-3, 1e3), st.floats(0, 1e3), st.booleans())
def test_gain_offset_and_polarity_do_not_move_the_lanes(gain, offset, dark):
    pixels = gain * (PLAIN.image * (-1.0 if dark else 1.0) + offset)
    gel = find(pixels)
    assert gel.dark == dark
    np.testing.assert_allclose(gel.tracks[:, 150], find(PLAIN.image).tracks[:, 150], atol=0.3)


@settings(max_examples=6)
@given(st.tuples(*[st.integers(0, 200)] * 4), st.sampled_from([0, 65535]), st.floats(0.5, 3))
def test_margins_and_magnification_only_move_the_lanes(margins, level, zoom):
    left, top, right, bottom = margins
    pixels = cv2.resize(PLAIN.image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    pixels = np.pad(pixels, ((top, bottom), (left, right)), constant_values=level)
    assert_follows(find(pixels), PLAIN, (left, top), zoom)


def test_a_mirrored_gel_has_mirrored_lanes():
    mirrored = PLAIN.image.shape[1] - 1 - find(PLAIN.image[:, ::-1]).tracks[::-1, 150]
    np.testing.assert_allclose(mirrored, find(PLAIN.image).tracks[:, 150], atol=1)


def test_long_bending_lanes_are_followed_by_the_tracker():
    scan = four_colour_scan(kind="sequencing", wells=12, seed=1)
    gel = find(scan.image.sum(axis=0, dtype=np.float32))
    lane, x, y = scan.bands.select("lane", "x", "y").to_numpy().T
    error = abs(gel.tracks[lane.astype(int) - 1, y.round().astype(int)] - x)
    assert len(gel.lanes) == len(scan.tracks)
    assert np.mean(error < 0.5) > 0.98


def test_a_strip_cut_round_one_row_of_bands():
    scene = bench_gel(**ONE_ROW, wells=5, tilt=0, smile=0)
    top = int(scene.bands["y"].mean()) - 12
    assert_follows(find(scene.image[top : top + 24]), scene, (0, -top))


def test_the_stain_colour_is_read_and_the_lamp_colour_is_not():
    stain = np.uint8(PLAIN.image / PLAIN.image.max() * 250)
    lamp = np.broadcast_to(np.linspace(100, 300, stain.shape[1]).clip(0, 255), stain.shape)
    pixels = np.stack([stain, stain // 3, np.uint8(lamp)])
    gel = find(Image(pixels, ("red", "green", "blue"), colour=True, saturation=255))
    assert_follows(gel, PLAIN)
    assert gel.saturated is None


def test_lanes_show_in_whichever_channel_holds_them():
    markers = bench_gel("blot", 6, samples=[[]], seed=1).image
    scene = bench_gel("blot", 6, seed=1)
    targets = bench_gel("blot", 6, empty_wells=(1, 6), seed=1).image
    gel = find(np.stack([markers // 20, targets]))
    assert_follows(gel, scene)
    assert gel.channels == ("1", "2")


@pytest.mark.parametrize("dark", [False, True])
def test_clipped_bands_are_marked_and_units_are_kept(dark):
    scene = bench_gel(wells=5, level=90_000, dust=0, dark=dark)
    gel = prepare_bench(read_image(scene.image), GelSettings())
    assert gel.dark == dark
    np.testing.assert_array_equal(gel.saturated, scene.image == (0 if dark else 65535))
    assert np.ptp(gel.signal) == np.ptp(scene.image)


@pytest.mark.parametrize("shape", [(40, 40), (300, 400), (12, 3000), (3000, 12)])
@pytest.mark.parametrize("smoothing", [None, 0.1, 3])
def test_noise_and_blanks_are_declined(shape, smoothing):
    pixels = np.zeros(shape)
    if smoothing:
        pixels = cv2.GaussianBlur(np.random.default_rng(0).normal(size=shape), (0, 0), smoothing)
    with pytest.raises(AnalysisError, match="No lanes"):
        find(pixels)


def test_an_unloaded_gel_is_declined():
    with pytest.raises(AnalysisError, match="No lanes"):
        find(bench_gel(empty_wells=range(1, 11), labels=True, dust=60).image)


def test_a_sideways_gel_needs_its_rotation():
    sideways = np.rot90(PLAIN.image)
    with pytest.raises(AnalysisError, match="rotation"):
        find(sideways)
    assert_follows(find(sideways, rotation=90), PLAIN)


def test_a_steep_gel_is_found_with_its_rotation_in_image_coordinates():
    scene = bench_gel(tilt=30)
    assert_follows(find(scene.image, rotation=28), scene)


def test_a_crop_picks_one_gel_and_keeps_image_coordinates():
    height, width = PLAIN.image.shape
    both = np.hstack([PLAIN.image, PLAIN.image])
    assert_follows(find(both, crop=f"{width},0,{2 * width},{height}"), PLAIN, (width, 0))
    with pytest.raises(InputError, match="crop"):
        find(both, crop=(5000, 0, 6000, 100))


def test_a_given_number_of_tiers_overrules_the_picture():
    two = bench_gel(wells=6, tiers=2, length=240, pitch=32).image
    assert {lane.tier for lane in find(two, tiers=1).lanes} == {1}
    rows = bench_gel("blot", 6, ladder_wells=()).image
    assert [lane.tier for lane in find(rows, tiers=2).lanes] == [1] * 6 + [2] * 6


def test_a_given_count_fills_an_empty_well_with_a_doubtful_lane():
    gel = find(PLAIN.image, lanes=8)
    assert [lane.well for lane in gel.lanes] == list(range(1, 9))
    assert [lane.well for lane in gel.lanes if lane.confidence < DOUBTFUL_BELOW] == [3]
    assert len(find(PLAIN.image, lanes=5).lanes) == 5
    with pytest.raises(AnalysisError, match="of the 30 lanes"):
        find(PLAIN.image, lanes=30)
