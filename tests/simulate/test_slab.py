"""The bench-gel simulator tells the truth about its own pictures."""

import numpy as np
import pytest

from spotlane.simulate import bench_gel


def test_a_band_has_its_stated_place_and_volume():
    recipe = {"wells": 3, "ladder_wells": (), "dust": 0, "tilt": 4}
    scene = bench_gel(samples=[[], [(2000, 3)], []], **recipe)
    added = scene.image.astype(float) - bench_gel(samples=[[]], **recipe).image
    (band,) = scene.bands.iter_rows(named=True)
    y, x = np.indices(added.shape)
    added *= np.hypot(x - band["x"], y - band["y"]) < 35
    assert added.sum() == pytest.approx(band["volume"], rel=0.01)
    assert np.average(x, weights=added) == pytest.approx(band["x"], abs=0.2)
    assert np.average(y, weights=added) == pytest.approx(band["y"], abs=0.2)


@pytest.mark.parametrize("kind", ["agarose", "protein", "blot"])
def test_bands_lie_on_their_tracks_with_small_fragments_lowest(kind):
    scene = bench_gel(kind, 6, tiers=2, empty_wells=[1, 4], length=200)
    assert scene.lanes["well"].to_list() == [1, 2, 4, 5] * 2
    for (lane,), bands in scene.bands.sort("y").group_by("lane"):
        x = scene.tracks[lane - 1, bands["y"].round().cast(int)]
        np.testing.assert_allclose(x, bands["x"], atol=0.1)
        assert bands["size"].is_sorted(descending=True)


def test_the_seed_decides_the_picture():
    first, again, other = (bench_gel(wells=3, length=100, seed=seed).image for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
