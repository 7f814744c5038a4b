import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree

from spotlane import InputError, beads, simulate
from spotlane.beads.detection import measure_beads, regions
from spotlane.beads.detection.impulses import repair_impulses

FIELD = simulate.bead_field(1, beads=60, shape=(256, 256))


def centres(table):
    return table.select("x", "y").to_numpy()


def agreement(field, table):
    """Sensitivity, precision, and the median error of the centres."""
    distance, radius = KDTree(centres(table)).query(field.xy)[0], np.median(field.radius)
    hit = distance < 0.6 * radius
    inner = np.minimum(field.xy, field.image.shape[::-1] - field.xy).min(1) > radius
    return hit[inner].mean(), hit.sum() / len(table), np.median(distance[hit])


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"radius": 2.5, "beads": 300},
        {"radius": 20, "beads": 25, "shape": (600, 600)},
        {"radius": 1.0, "blur": 1.2, "level": 600, "bits": 16, "dust": 0, "fibres": 0},
        {"salt": 0.1, "ramp": 0.5},
        {"hot_pixels": 0.01},
        {"dust": 400, "fibres": 10},
        {"clumping": 0.9, "beads": 300},
        {"microwells": True, "beads": 600},
        {"look": "dark", "background": 200},
        {"look": "ring", "background": 170, "radius": 9, "beads": 80},
        {"level": 150, "level_range": 100, "bits": 16, "halo": 0.005},
    ],
    ids=str,
)
def test_beads_are_found_with_no_parameter(seed, options):
    field = simulate.bead_field(seed, **options)
    table = beads.detect(field.image)
    sensitivity, precision, error = agreement(field, table)
    assert sensitivity >= 0.95
    assert precision >= 0.97
    assert error < (0.4 if "clumping" in options else max(0.2, 0.05 * np.median(field.radius)))
    assert table["signal"].median() > 0
    if options.get("radius", 5) > 2:
        assert table["radius"].median() == pytest.approx(np.median(field.radius), rel=0.15)


def test_signals_follow_the_truth_over_two_decades():
    field = simulate.bead_field(level=200, level_range=100, bits=16, dome=0, vignette=0, halo=0)
    table = beads.detect(field.image)
    gain = table["signal"].to_numpy() / field.level[KDTree(field.xy).query(centres(table))[1]]
    assert np.quantile(gain, [0.1, 0.9]) == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize(("radius", "blur"), [(3.5, 0.6), (6, 0.6), (6, 1.4), (12, 0.8)])
@pytest.mark.parametrize("microwells", [False, True])
def test_the_signal_is_the_whole_beads_mean_at_any_size_and_focus(radius, blur, microwells):
    optics = {"blur": blur, "bits": 16, "vignette": 0, "halo": 0, "microwells": microwells}
    shape = (int(40 * radius),) * 2
    field = simulate.bead_field(beads=70, shape=shape, radius=radius, level=3000, **optics)
    signal = beads.detect(field.image)["signal"].median()
    assert signal == pytest.approx(np.median(field.level), rel=0.05)


def test_a_few_beads_are_found_in_the_corner_of_a_large_picture():
    field = simulate.bead_field(beads=6, shape=(150, 150), dust=0, fibres=0, mottle=0, vignette=0)
    image = np.random.default_rng(0).normal(30, 3.4, (1100, 1100)).round()
    image[:150, :150] = field.image
    assert agreement(field, beads.detect(image))[:2] == (1, 1)


@pytest.mark.parametrize("detector", ["rings", "ghosh"])
@pytest.mark.parametrize("kind", ["flat", "ramp", "photons", "dark", "smooth", "hot", "narrow"])
def test_a_blank_picture_has_no_beads(kind, detector):
    rng = np.random.default_rng(0)
    image = {
        "flat": np.full((64, 64), 9.0),
        "ramp": np.add.outer(np.arange(90.0), np.arange(120)),
        "photons": rng.poisson(400, (256, 256)),
        "dark": rng.poisson(0.2, (256, 256)),
        "smooth": cv2.GaussianBlur(rng.normal(size=(256, 256)), (0, 0), 2),
        "hot": rng.poisson(50, (256, 256)) + 3000 * (rng.random((256, 256)) < 0.002),
        "narrow": rng.poisson(50, (8, 300)),
    }[kind]
    table = beads.detect(image, detector=detector)
    assert table.is_empty()
    assert table.columns == ["x", "y", "radius", "signal", "confidence"]


@pytest.mark.parametrize("seed", range(8))
def test_noise_as_smooth_as_a_bead_is_still_blank(seed):
    noise = np.random.default_rng(seed).normal(size=(400, 400))
    assert beads.detect(cv2.GaussianBlur(noise, (0, 0), (0.7, 3)[seed % 2])).is_empty()


def test_the_thread_count_changes_no_number(monkeypatch):
    image, tables = simulate.bead_field(beads=1200, shape=(700, 700), radius=3).image, []
    for threads in "13":
        monkeypatch.setenv("SPOTLANE_THREADS", threads)
        tables.append(beads.detect(image))
    assert tables[0].equals(tables[1])


def test_nan_padding_hides_no_bead_and_adds_none():
    padded = np.pad(FIELD.image.astype(float), 70, constant_values=np.nan)
    table = beads.detect(padded)
    table = table.with_columns(table["x"] - 70, table["y"] - 70)
    assert min(agreement(FIELD, table)[:2]) >= 0.96


@pytest.mark.parametrize("sizes", [(3, 7), (5, 7), (4, 14)])
def test_beads_of_two_sizes_are_all_found(sizes):
    rng = np.random.default_rng(0)
    xy, radius = simulate.scatter_beads(rng, 80, (420, 420), sizes[1]), np.tile(sizes, 40) * 1.0
    level = np.full(80, 120.0)
    image = simulate.Microscope().photograph(rng, (420, 420), xy, radius, level)
    assert (
        min(agreement(simulate.BeadField(image, xy, radius, level), beads.detect(image))[:2]) > 0.94
    )


def test_a_frame_of_padding_changes_nothing_but_the_coordinates():
    expected, found = beads.detect(FIELD.image), beads.detect(np.pad(FIELD.image, 3))
    np.testing.assert_allclose(centres(found), centres(expected) + 3, atol=0.01)


def test_discs_on_a_noiseless_background_are_beads():
    image = np.zeros((120, 160), np.uint8)
    places = [[20, 15], [130, 40], [70, 60], [30, 90], [100, 100]]
    for place in places:
        cv2.circle(image, place, 6, 200, -1)
    table = beads.detect(image)
    np.testing.assert_allclose(centres(table), places, atol=0.05)
    np.testing.assert_allclose(table["signal"], 200, rtol=0.01)


def test_options_choose_among_two_kinds_of_bead():
    large = simulate.bead_field(2, beads=15, shape=(256, 256), radius=12, dust=0, fibres=0)
    image = np.hstack([FIELD.image, large.image])
    assert abs((beads.detect(image, radius=5)["x"] < 256).sum() - 60) <= 2
    assert abs((beads.detect(image, radius=12)["x"] > 256).sum() - 15) <= 1
    assert len(beads.detect(FIELD.image, polarity="dark")) <= 1
    with pytest.raises(InputError, match="radius"):
        beads.detect(image, radius=0)


@settings(max_examples=12)
@given(st.integers(0, 3), st.booleans(), st.floats(-25, 25), st.floats(0, 500), st.booleans())
def test_turning_mirroring_and_rescaling_change_only_what_they_should(
    turns, mirror, power, offset, invert
):
    expected = beads.detect(FIELD.image)
    image, xy = FIELD.image.astype(float), centres(expected)
    for _ in range(turns):
        image, xy = np.rot90(image), np.c_[xy[:, 1], 255 - xy[:, 0]]
    if mirror:
        image, xy = image.T, xy[:, ::-1]
    found = beads.detect(10**power * (offset + (255 - image if invert else image)))
    distance, partner = KDTree(centres(found)).query(xy)
    assert len(found) == len(expected)
    assert np.median(distance) < 0.001
    ratio = found["signal"].to_numpy()[partner] / expected["signal"].to_numpy()
    assert np.median(ratio) == pytest.approx(10**power, rel=1e-3, abs=0)


def test_only_impulses_are_repaired():
    y, x = np.mgrid[:40, :40]
    tiny_bead = 900 * np.exp(-((x - 10) ** 2 + (y - 10) ** 2) / (2 * 0.7**2))
    clean = (np.random.default_rng(0).normal(100, 2, x.shape) + tiny_bead).astype(np.float32)
    plane = clean.copy()
    plane[30, 30], plane[5, 25] = 4000, 0
    repaired = repair_impulses(plane)
    assert np.argwhere(repaired != clean).tolist() == [[5, 25], [30, 30]]
    assert abs(repaired - clean).max() < 10


def test_photometry_ignores_neighbours_padding_and_polarity():
    plane = np.full((60, 60), 10, np.float32)
    xy = np.array([[20.0, 20], [31, 20], [20, 31], [-40, 5]])
    for (x, y), level in zip(xy.astype(int).tolist(), (15, 900, 900, 0), strict=True):
        cv2.circle(plane, (x, y), 5, level, -1)
    valid = np.ones(plane.shape, bool)
    plane[:, :13], valid[:, :13] = 500, False
    light = measure_beads(plane, xy, 5.0, valid=valid)
    np.testing.assert_allclose(light.signal, [5, 890, 890, np.nan])
    np.testing.assert_allclose(light.background[:3], 10)
    np.testing.assert_allclose(measure_beads(-plane, xy, 5.0, -1, valid).signal, light.signal)


@pytest.mark.parametrize("options", [{}, {"ramp": 0.5}, {"look": "dark", "background": 200}])
def test_the_papers_detector_finds_separate_beads(options):
    field = simulate.bead_field(3, beads=70, **options)
    sensitivity, precision, _ = agreement(field, beads.detect(field.image, detector="ghosh"))
    assert sensitivity >= 0.8
    assert precision >= 0.97


def test_each_patch_keeps_its_own_brightest_twentieth():
    plane = np.random.default_rng(0).random((40, 80), np.float32)
    plane[:, 40:] += 100
    mask = regions.threshold_patches(plane, radius=2)[1]
    assert mask[:, :40].mean() == mask[:, 40:].mean() == 0.05


def test_the_twelve_features_describe_a_disc_and_a_rod():
    plane = np.zeros((100, 200), np.float32)
    for x in (30, 80):
        cv2.circle(plane, (x, 50), 9, 70, -1)
    plane[30:71, 148:153] = 140
    grown = regions.grow_regions(plane, *regions.contour_seeds(plane, plane > 0), radius=9)
    order = np.argsort(grown.xy[:, 0])
    disc, _, rod = (dict(zip(regions.FEATURES, row, strict=True)) for row in grown.features[order])
    np.testing.assert_allclose(grown.xy[order], [[30, 50], [80, 50], [150, 50]])
    assert disc["area"] == pytest.approx(np.pi, rel=0.08)
    assert disc["radius_mean"] == pytest.approx(1, rel=0.05)
    assert (disc["intensity_min"], disc["intensity_max"], rod["intensity_max"]) == (0, 1, 2)
    assert rod["radius_variance"] > 50 * disc["radius_variance"]
