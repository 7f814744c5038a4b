"""Gels that lie side by side, and writing on a gel: what else shares the picture with a lane."""

import cv2
import numpy as np
import pytest

from spotlane import gel, simulate
from spotlane.report.gel_figure import marked_ladders


def side_by_side(kind, right_ladders, drop):
    """Two gels that ran unequally far, the right one `drop` pixels lower; and their truths."""
    left = simulate.bench_gel(kind, 7, ladder_wells=[1], tilt=1, seed=1)
    right = simulate.bench_gel(kind, 7, ladder_wells=right_ladders, tilt=-1, length=440, seed=2)
    tops = (40, 0) if drop < 0 else (0, drop)
    parts = [
        np.pad(one.image, ((top, 700 - top - len(one.image)), (0, 0)), "edge")
        for one, top in zip((left, right), tops, strict=True)
    ]
    return np.hstack(parts), left, right


@pytest.mark.parametrize(("kind", "drop"), [("agarose", 0), ("protein", 40), ("blot", -40)])
def test_gels_side_by_side_are_each_sized_by_their_own_ladder(kind, drop):
    image, left, right = side_by_side(kind, [1], drop)
    result = gel.analyze(image, left.ladder)
    assert result.lanes.select("tier", "well").rows() == [
        (tier, well) for tier in (1, 2) for well in range(1, 8)
    ]
    assert marked_ladders(result) == [1]
    for first, truth in ((0, left), (7, right)):
        for lane, size in truth.bands.select("lane", "size").iter_rows():
            found = result.bands.filter(lane=first + lane)["size"]
            assert (found / size - 1).abs().min() < 0.04


def test_a_gel_does_not_borrow_the_ladder_of_the_one_beside_it():
    image, left, _ = side_by_side("blot", [], 30)
    assert gel.analyze(image, left.ladder).lanes["flag"][7:].to_list() == ["unsized"] * 7
    assert gel.analyze(image, left.ladder, tiers=1).bands["size"].null_count() == 0


def test_a_drawn_lane_joins_the_nearer_gel_and_keeps_their_order():
    result = gel.analyze(side_by_side("agarose", [1], -40)[0])
    points = [tuple(point) for point in result.gel.lanes[9].tie_points.tolist()]
    again = gel.apply_edits(result, [gel.RemoveLane(lane=10), gel.AddLane(tie_points=points)])
    assert again.lanes.select("tier", "well").equals(result.lanes.select("tier", "well"))


@pytest.mark.parametrize("kind", ["agarose", "protein", "blot"])
def test_empty_wells_do_not_part_a_gel(kind):
    scene = simulate.bench_gel(kind, 14, empty_wells=(6, 7, 8), seed=4)
    assert gel.analyze(scene.image).lanes["well"].equals(scene.lanes["well"])


def test_writing_across_the_lanes_gives_no_trusted_band():
    scene = simulate.bench_gel("blot", 8, ladder_wells=(), dust=0, seed=2)
    ink = np.zeros(scene.image.shape, np.uint8)
    cv2.putText(ink, "GAPDH 5 min", (120, 470), cv2.FONT_HERSHEY_SIMPLEX, 1.2, 255, 3)
    bands = gel.analyze(scene.image + np.uint16(25) * ink).bands
    assert len(bands) > len(scene.bands)
    assert bands.filter(flag="ok")["y"].to_list() == pytest.approx(scene.bands["y"], abs=2)
