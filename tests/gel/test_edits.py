"""Correcting a gel by hand."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from spotlane import InputError, gel, simulate

TRUTH = simulate.bench_gel(wells=6, samples=[[(4000, 1), (1200, 0.5)]], dust=0)


@pytest.fixture(scope="module")
def result():
    return gel.analyze(TRUTH.image, TRUTH.ladder)


def edited(result, *edits):
    return gel.apply_edits(result, edits)


def band(result, lane, number):
    return result.bands.filter(lane=lane, band=number).row(0, named=True)


def points(result, lane, shift=0.0):
    return (result.gel.lanes[lane - 1].tie_points + np.array([shift, 0])).tolist()


def test_no_edit_changes_nothing(result):
    assert edited(result).bands.equals(result.bands)


def test_a_removed_band_can_be_added_again(result):
    old = band(result, 2, 2)
    without = edited(result, gel.RemoveBand(lane=2, y=old["y"]))
    assert without.bands.filter(lane=2)["share"].to_list() == [1.0]
    new = band(edited(without, gel.AddBand(lane=2, y=old["y"] + 2)), 2, 2)
    assert new["edited"]
    assert (new["volume"], new["size"]) == pytest.approx((old["volume"], old["size"]), rel=0.03)


def test_splitting_keeps_the_volume_and_resizing_merges_again(result):
    old = band(result, 3, 1)
    split = edited(result, gel.SplitBand(lane=3, y=old["y"]))
    halves = split.bands.filter(lane=3)["volume"][:2]
    assert halves.sum() == pytest.approx(old["volume"])
    assert halves[0] == pytest.approx(halves[1], rel=0.1)
    merged = edited(split, gel.ResizeBand(lane=3, y=old["y"], top=old["top"], bottom=old["bottom"]))
    assert merged.bands.height == result.bands.height
    assert band(merged, 3, 1)["volume"] == pytest.approx(old["volume"])


def test_narrowing_a_band_leaves_its_background(result):
    old = band(result, 3, 1)
    edit = gel.ResizeBand(lane=3, y=old["y"], top=old["top"], bottom=old["y"])
    assert band(edited(result, edit), 3, 1)["volume"] == pytest.approx(old["volume"] / 2, rel=0.05)


def test_a_removed_lane_leaves_an_empty_well_and_can_be_drawn_again(result):
    without = edited(result, gel.RemoveLane(lane=3))
    assert without.lanes["well"].to_list() == [1, 2, 4, 5, 6]
    again = edited(without, gel.AddLane(tie_points=points(result, 3)))
    assert again.lanes["well"].to_list() == [1, 2, 3, 4, 5, 6]
    assert again.bands["volume"].to_list() == pytest.approx(
        result.bands["volume"].to_list(), rel=0.02
    )
    assert edited(result, gel.RemoveLane(lane=1)).lanes["well"][0] == 1


def test_moving_a_lane_keeps_its_corrections_and_spares_distant_lanes(result):
    removal = gel.RemoveBand(lane=2, y=band(result, 2, 2)["y"])
    moved = edited(result, removal, gel.SetLane(lane=2, tie_points=points(result, 2, 3)))
    assert moved.bands.filter(lane=2)["x"].to_list() == pytest.approx([band(result, 2, 1)["x"] + 3])
    assert moved.measured[4] is result.measured[4]


def test_lanes_can_be_drawn_where_there_were_none(result):
    empty = gel.empty_result(TRUTH.image, TRUTH.ladder)
    drawn = edited(empty, *(gel.AddLane(tie_points=points(result, k)[::-1]) for k in (6, 1, 3, 2)))
    assert drawn.lanes["well"].to_list() == [1, 2, 3, 6]
    assert drawn.lanes["width"][0] == pytest.approx(TRUTH.width, rel=0.15)
    assert drawn.bands.filter(lane=3)["size"].to_list() == pytest.approx([4000, 1200], rel=0.03)


def test_a_lane_above_the_others_starts_a_tier():
    upper, lower = ([(100, top), (100, top + 150)] for top in (20, 250))
    drawn = edited(
        gel.empty_result(TRUTH.image),
        *(gel.AddLane(tie_points=p, width=30) for p in (lower, upper)),
    )
    assert drawn.lanes.select("tier", "top").rows() == [(1, 20), (2, 250)]


def test_the_ladder_and_its_lanes_can_be_chosen():
    chosen = edited(gel.analyze(TRUTH.image), gel.ChooseLadder(lanes=[6], ladder="neb-1kb"))
    assert chosen.lanes["ladder"].to_list() == [False] * 5 + [True]
    assert edited(chosen, gel.ChooseLadder()).lanes["ladder"].sum() == 2


def test_an_assigned_size_holds_and_the_others_follow(result):
    shifted = edited(result, gel.AssignSize(lane=1, y=band(result, 1, 1)["y"], size=8000))
    rungs = shifted.bands.filter(lane=1)["rung"]
    assert rungs[0] == 8000
    assert rungs.drop_nulls().is_sorted(descending=True)
    unset = edited(result, gel.AssignSize(lane=1, y=band(result, 1, 4)["y"], size=None))
    assert unset.bands.filter(lane=1)["rung"].to_list() == [
        *TRUTH.ladder[:3],
        None,
        *TRUTH.ladder[4:],
    ]


def test_three_assigned_sizes_overrule_a_declined_ladder():
    declined = gel.analyze(
        TRUTH.image, (5000, 4900, 4800, 4700, 4600, 2000, 1990, 1980, 1970, 1000)
    )
    assert declined.bands["size"].is_null().all()
    pins = [
        gel.AssignSize(lane=1, y=band(declined, 1, k)["y"], size=s)
        for k, s in ((4, 5000), (7, 2000), (9, 1000))
    ]
    assert band(edited(declined, *pins), 2, 2)["size"] == pytest.approx(1200, rel=0.1)


def test_edits_that_do_not_fit_are_refused(result):
    y, rungs = band(result, 2, 1)["y"], result.bands.filter(lane=1)["y"]
    for edits in (
        [gel.RemoveLane(lane=7)],
        [gel.RemoveBand(lane=2, y=y + 40)],
        [gel.RemoveBand(lane=2, y=y, channel=2)],
        [gel.AddBand(lane=2, y=y)],
        [gel.AddBand(lane=2, y=-5)],
        [gel.ResizeBand(lane=2, y=y, top=y + 5, bottom=y - 5)],
        [gel.SetLane(lane=2, tie_points=[points(result, 1, -10)[0], points(result, 3, 10)[-1]])],
        [gel.AddLane(tie_points=[(5000, 0), (5000, 300)])],
        [gel.AddLane(tie_points=[(50, 100), (60, 100)])],
        [gel.ChooseLadder(ladder="sizes.csv")],
        [gel.AssignSize(lane=1, y=rungs[0], size=7000)],
        [gel.AssignSize(lane=1, y=rungs[k], size=s) for k, s in enumerate((8000, 500, 3000))],
    ):
        with pytest.raises(InputError):
            edited(result, *edits)


LANES, ROWS = st.integers(1, 6), st.sampled_from(TRUTH.bands["y"].round().to_list())
ANY_EDIT = st.one_of(
    *(st.builds(kind, lane=LANES, y=ROWS) for kind in (gel.AddBand, gel.RemoveBand, gel.SplitBand)),
    st.builds(gel.ResizeBand, lane=LANES, y=ROWS, top=ROWS, bottom=ROWS),
    st.builds(gel.AssignSize, lane=LANES, y=ROWS, size=st.sampled_from([None, *TRUTH.ladder])),
    st.builds(gel.RemoveLane, lane=LANES),
    st.builds(gel.AddLane, tie_points=st.floats(0, 400).map(lambda x: [(x, 80), (x, 450)])),
)


@given(edits=st.lists(ANY_EDIT, min_size=2, max_size=6))
@settings(max_examples=20)
def test_saved_edits_replay_at_once_as_they_did_one_by_one(result, edits):
    stepwise, taken = result, []
    for edit in edits:
        try:
            stepwise = edited(stepwise, edit)
        except InputError:
            continue
        taken.append(TypeAdapter(gel.Edit).validate_json(edit.model_dump_json()))
    assert edited(result, *taken).bands.equals(stepwise.bands)
