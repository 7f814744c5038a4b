"""Masses, and corrections for loading."""

import numpy as np
import polars as pl
import pytest

from spotlane import gel, simulate

LOADS = [1.0, 0.5, 2.0, 1.5]
BLOT = simulate.bench_gel(
    "blot", 6, samples=[[(80, 0.4 * load), (40, load)] for load in LOADS], dust=0
)


def targets(result):
    return result.bands.filter(pl.col("lane").is_between(2, 5), pl.col("band") == 1)


def test_masses_come_from_the_ladder_and_follow_its_load():
    truth = simulate.bench_gel(samples=[[(2500, 1), (700, 0.3)]], dust=0)
    masses = tuple(truth.bands.filter(lane=1)["volume"] / 1e5)
    ladder = gel.Ladder("mine", truth.ladder, "bp", masses)
    expected = truth.bands.filter(lane=3)["volume"].to_numpy() / 1e5
    for load, factor in ((None, 1), (sum(masses) / 2, 0.5)):
        found = gel.analyze(truth.image, ladder, ladder_mass=load, ladder_lanes=[1]).bands
        assert found.filter(lane=3)["mass"].to_numpy() == pytest.approx(factor * expected, rel=0.04)


def test_ladder_lanes_with_unequal_loads_are_reported():
    image = simulate.bench_gel(dust=0).image.astype(np.float32)
    assert not gel.analyze(image, "neb-1kb").warnings
    image *= np.linspace(1, 3, image.shape[1], dtype=np.float32)
    assert "masses are in doubt" in gel.analyze(image, "neb-1kb").warnings[-1]


def test_without_known_masses_there_are_none():
    assert gel.analyze(BLOT.image, BLOT.ladder).bands["mass"].is_null().all()


@pytest.mark.parametrize(
    ("options", "ratio"),
    [
        ({"normalize": "control", "control_size": 40}, 0.4),
        ({"normalize": "control", "control_y": BLOT.bands.filter(size=40)["y"].mean()}, 0.4),
        ({"normalize": "total"}, 0.4 / 1.4),
    ],
)
def test_normalizing_cancels_the_load(options, ratio):
    result = gel.analyze(BLOT.image, BLOT.ladder, **options)
    assert targets(result)["normalized"].to_list() == pytest.approx([ratio] * 4, rel=0.04)
    assert result.bands.filter(lane=1)["normalized"].is_null().all()


def test_the_control_may_be_in_another_channel():
    target, control = (
        simulate.bench_gel(
            "blot", 6, samples=[[(size, share * load)] for load in LOADS], dust=0
        ).image
        for size, share in ((80, 0.4), (40, 1))
    )
    result = gel.analyze(np.stack([target, control]), normalize="control", control_channel=2)
    found = targets(result).filter(channel=1)["normalized"]
    assert found.to_list() == pytest.approx([0.4] * 4, rel=0.04)


def test_a_lane_without_its_control_is_flagged():
    truth = simulate.bench_gel("blot", 6, samples=[[(80, 1), (40, 1)], [(80, 1)]], dust=0)
    found = targets(gel.analyze(truth.image, truth.ladder, normalize="control", control_size=40))
    assert found["flag"].to_list() == ["ok", "bad_control"] * 2
    assert found["normalized"].is_null().to_list() == [False, True] * 2


def test_a_control_is_taken_from_its_own_channel_not_from_its_bleed_through():
    target = simulate.bench_gel("blot", samples=[[(80, 0.5), (42, 0.05)]])
    control = simulate.bench_gel("blot", samples=[[(42, 1)]], ladder_wells=(), seed=1)
    image = np.stack([target.image, control.image])
    bands = gel.analyze(image, target.ladder, normalize="control", control_size=42).bands
    assert bands.filter(lane=4, channel=1)["normalized"][0] == pytest.approx(0.5, rel=0.03)


def test_a_saturated_ladder_gives_no_masses_and_says_so():
    result = gel.analyze(simulate.bench_gel(level=200_000, dust=0).image, "neb-1kb")
    assert result.bands["mass"].is_null().all()
    assert any("no masses" in warning for warning in result.warnings)
