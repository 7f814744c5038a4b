from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from pydantic import TypeAdapter

from spotlane import InputError, microarray, simulate
from spotlane.microarray import (
    FlagSpots,
    MoveBlock,
    PlaceBlock,
    PlaceSpot,
    RemoveBlock,
    ShiftBlock,
    apply_edits,
)
from spotlane.microarray.cells import Cutter
from spotlane.microarray.measurement import measure_rows

BLOCKS, STEPS = st.integers(1, 4), st.integers(-1, 1)
ADDRESSES = {"block": BLOCKS, "row": st.integers(1, 10), "column": st.integers(1, 12)}
EDITS = st.one_of(
    st.builds(MoveBlock, block=BLOCKS, dx=st.floats(-70, 70), dy=st.floats(-70, 70)),
    st.builds(ShiftBlock, block=BLOCKS, rows=STEPS, columns=STEPS),
    st.builds(
        PlaceSpot, **ADDRESSES, x=st.floats(0, 500), y=st.floats(0, 450), diameter=st.floats(2, 19)
    ),
    st.builds(FlagSpots, spots=st.tuples(st.tuples(*ADDRESSES.values())), flag=st.just("bad")),
)


def share_right(result, slide):
    """The share of the strong spots whose signal is within 10%."""
    truth = slide.spots.filter(slide.spots["signal_1"] > 600)
    both = truth.join(result.spots, ["block", "row", "column"])
    return ((both["signal_1_right"] / both["signal_1"] - 1).abs() < 0.1).mean()


def test_a_block_that_sits_a_row_off_is_put_right(slide, result):
    wrong = apply_edits(result, [ShiftBlock(block=2, rows=1, columns=-1)])
    wrong = replace(wrong, grid=replace(wrong.grid, confidence=np.array([1, 0.1, 1, 1])))
    assert share_right(wrong, slide) < 0.8
    for edit in (
        ShiftBlock(block=2, rows=-1, columns=1),
        MoveBlock(block=2, dx=19, dy=-17),
        PlaceBlock(block=2, corners=(result.corners[1] + 1).tolist()),
    ):
        fixed = apply_edits(wrong, [edit])
        assert share_right(fixed, slide) > 0.97
        assert "doubtful_grid" not in fixed.spots["flag"]


@pytest.mark.parametrize("rows", [1, -1, 2])
def test_shifting_keeps_orange_packing_on_its_spots(measure, rows):
    slide = simulate.spotted_slide((1, 1), (8, 8), hexagonal=True)
    start = measure(slide, stagger=0.5)
    there = apply_edits(start, [ShiftBlock(block=1, rows=rows)])
    back = apply_edits(there, [ShiftBlock(block=1, rows=-rows)])
    distance = np.linalg.norm(there.grid.xy[:, None] - start.grid.xy, axis=2).min(1)
    assert np.median(distance) < 0.5
    assert abs(back.grid.xy - start.grid.xy).max() < 4


@pytest.mark.parametrize("dark", [False, True])
def test_blocks_are_placed_where_the_analysis_declined(slide, layout, result, dark):
    empty = microarray.empty_result(65535 - slide.image if dark else slide.image, layout)
    assert empty.spots.is_empty() and empty.spots.schema == result.spots.schema
    edits = [PlaceBlock(corners=corners) for corners in result.corners.tolist()]
    assert "not placed: 3" in apply_edits(empty, edits[:1]).warnings[-1]
    placed = apply_edits(empty, edits)
    assert placed.grid.dark == dark
    assert placed.spots["id"].to_list() == slide.spots["id"].to_list()
    assert share_right(placed, slide) > 0.95


def test_blocks_come_and_go_without_a_layout(slide, result):
    first, second = result.corners[:2].tolist()
    edits = [PlaceBlock(corners=first, rows=10, columns=12), PlaceBlock(corners=second)]
    placed = apply_edits(microarray.empty_result(slide.image), [*edits, RemoveBlock(block=1)])
    assert placed.blocks.select("block", "rows", "columns").rows() == [(2, 10, 12)]
    assert apply_edits(placed, [RemoveBlock(block=2)]).spots.is_empty()


def test_a_placed_spot_stays_where_it_was_put(result):
    x, y = result.spots.select("x", "y").row(13)
    edit = PlaceSpot(block=1, row=2, column=2, x=x + 2, y=y, diameter=8)
    spot = apply_edits(result, [edit]).spots.row(13, named=True)
    assert (spot["x"], spot["y"]) == pytest.approx((x + 2, y))
    assert spot["diameter"] == pytest.approx(8, abs=0.3)


def test_a_flag_reaches_the_replicates_and_can_be_taken_back(result):
    flagged = apply_edits(result, [FlagSpots(spots=[(1, 1, 1)], flag="bad")])
    assert flagged.replicates["count"][0] == result.replicates["count"][0] - 1
    cleared = apply_edits(flagged, [FlagSpots(spots=[(1, 1, 1)], flag=None)])
    assert_frame_equal(cleared.spots, result.spots)


@settings(max_examples=8)
@given(st.lists(EDITS, min_size=1, max_size=3))
def test_saved_edits_replay_to_what_measuring_everything_gives(result, edits):
    adapter = TypeAdapter(list[microarray.Edit])
    edited = apply_edits(result, adapter.validate_json(adapter.dump_json(edits)))
    cutter = Cutter(edited.image, edited.grid, edited.model, edited.pinned)
    everything = measure_rows(cutter, np.arange(len(edited.spots)), "adaptive-shape")
    assert_frame_equal(edited.spots, replace(edited, measured=everything).spots)


@pytest.mark.parametrize(
    ("edit", "complaint"),
    [
        (MoveBlock(block=5), "no block 5"),
        (MoveBlock(block=1, dx=1e30), "outside the image"),
        (FlagSpots(spots=[(1, 11, 1)], flag="bad"), "no spot at"),
        (PlaceSpot(block=1, row=1, column=1, x=50, y=50, diameter=90), "pixels wide"),
        (PlaceBlock(corners=[(0, 0), (200, 0), (200, 200), (0, 200)]), "no block 5"),
        (PlaceBlock(block=1, corners=[(0, 0), (9, 0), (9, 9), (0, 9)]), "no room"),
        (PlaceBlock(block=1, corners=[(0, 0), (900, 0), (0, 900), (900, 900)]), "go round"),
        (PlaceBlock(block=1, corners=[(0, 0), (200, 0), (200, 200), (0, 200)], rows=3), "10 x 12"),
    ],
)
def test_an_edit_that_does_not_fit_is_refused(result, edit, complaint):
    with pytest.raises(InputError, match=complaint):
        apply_edits(result, [edit])
