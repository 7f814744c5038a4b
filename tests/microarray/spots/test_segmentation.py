from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spotlane import simulate
from spotlane.microarray.contrast import Contrast, contrast_degree
from spotlane.microarray.segmentation.clustering import two_means
from spotlane.microarray.selection import median_of
from spotlane.microarray.settings import Segmentation


def visible(slide):
    return slide.spots["signal_1"].to_numpy() > 150


@pytest.mark.parametrize(
    "kind",
    [
        {},
        {"pitch": 8, "diameter": 5.8},
        {"pitch": 28, "diameter": 14, "ragged": 2.5},
        {"pitch": 14, "diameter": 13},
        {"channels": 1, "dirt": 3},
        {"comets": 0.3},
    ],
    ids=["plain", "dense", "ragged", "touching", "dirty", "comets"],
)
def test_outlines_match_the_drops(measure, kind):
    slide = simulate.spotted_slide((1, 2), (14, 14), **kind)
    dice = slide.dice(measure(slide).labels)
    assert np.mean(dice[visible(slide)] >= 0.8) > 0.97


@pytest.mark.parametrize("method", get_args(Segmentation))
def test_every_method_measures_strong_spots(slide, measure, method):
    strong = slide.spots["signal_1"].to_numpy() > 1000
    result = measure(slide, segmentation=method)
    found = result.spots["signal_1"].to_numpy()[strong] / slide.spots["signal_1"].to_numpy()[strong]
    assert np.median(slide.dice(result.labels)[strong]) > 0.75
    assert np.median(found) == pytest.approx(1, abs=0.2)


def test_the_traced_outline_beats_circles_on_ragged_spots(measure):
    slide = simulate.spotted_slide((1, 1), (12, 12), pitch=28, diameter=14, ragged=2.5)
    fixed, adaptive, traced = (
        np.mean(slide.dice(measure(slide, segmentation=method).labels)[visible(slide)])
        for method in ("fixed-circle", "adaptive-circle", "adaptive-shape")
    )
    assert fixed < adaptive < traced


def test_shao_puts_a_circle_where_clustering_finds_too_little(measure):
    slide = simulate.spotted_slide((1, 1), (8, 8), absent=0.4, dirt=0)
    image, missing = slide.image.copy(), ~slide.spots["present"].to_numpy()
    for x, y in slide.spots.select("x", "y").to_numpy()[missing].astype(int):
        image[:, y - 1 : y + 2, x - 1 : x + 2] = 20000
    shao, plain = (measure(slide, image, segmentation=name).spots for name in ("shao", "k-means"))
    assert np.median(plain["diameter"].to_numpy()[missing]) < 6
    assert shao["diameter"].to_numpy()[missing].min() > 8


def test_a_thin_ring_is_measured_with_its_hole(measure):
    slide = simulate.spotted_slide(
        (1, 1), (6, 6), pitch=30, diameter=18, ragged=0, absent=1, dirt=0
    )
    image, (y, x) = slide.image.astype(np.float32), np.indices(slide.labels.shape)
    for cx, cy in slide.spots.select("x", "y").iter_rows():
        image += 3000 * np.exp(-((np.hypot(x - cx, y - cy) - 8) ** 2) / 1.5)
    spots = measure(slide, image).spots
    assert (spots["flag"] == "ok").all()
    assert spots["diameter"].to_numpy() == pytest.approx(18, abs=1)
    assert spots["dirt"].max() < 0.02


def test_moving_k_means_leaves_no_cluster_to_one_outlier():
    values = np.r_[np.linspace(0, 10, 40), np.linspace(90, 100, 40), 420.0]
    assert two_means(values[:, None], values, 0.0).sum() == 1
    assert two_means(values[:, None], values, 0.3).sum() == 41


def test_contrast_degree_of_normal_noise():
    noise = np.random.default_rng(0).normal(50, 10, 100_000)
    assert contrast_degree(noise) == pytest.approx(10 / 3**0.25, rel=0.01)


def test_enhancement_lifts_spots_and_leaves_the_glass():
    image = np.full((1, 200, 200), 100, np.float32)
    image[0, 50:60, 50:60], image[0, 150, 150] = 300, 65635
    enhanced = Contrast.of(image, dark=False).enhance(image)
    assert enhanced[0, 55, 55] > 10 * 200
    assert enhanced[0, 20, 20] == enhanced[0, 150, 150] == 0


@given(st.lists(st.integers(-4, 4) | st.floats(-1e6, 1e6, width=32), min_size=1, max_size=60))
def test_median_agrees_with_numpy(numbers):
    values = np.array(numbers, np.float32)
    assert median_of(values.copy(), len(values)) == np.median(values.astype(float))
