import numpy as np
import pytest

from spotlane.simulate import spotted_slide


def test_the_same_seed_gives_the_same_slide():
    first, again, other = (spotted_slide((1, 1), (4, 4), seed=seed).image for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_the_truth_describes_the_pixels():
    slide = spotted_slide((1, 2), (10, 10), dirt=0, empty_rows=2)
    labels, spots = slide.labels.ravel(), slide.spots
    mean = np.bincount(labels, slide.image[1].ravel())[1:] / np.bincount(labels)[1:]
    slope, glass = np.polyfit(spots["signal_2"], mean, 1)
    assert slope == pytest.approx(1, abs=0.01) and 150 < glass < 400
    assert not spots.filter(spots["row"] > 8)["present"].any()
    assert (slide.dice(slide.labels) == 1).all()


def test_rotation_and_packing():
    slide = spotted_slide((1, 1), (2, 2), rotation=30, hexagonal=True, wander=0)
    first, along, below, _ = slide.spots.select("x", "y").to_numpy()
    assert along - first == pytest.approx([18 * np.sqrt(3) / 2, 9])
    assert below - first == pytest.approx([0, 18])
