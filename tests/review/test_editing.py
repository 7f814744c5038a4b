"""Edits made with the mouse in a real browser reach the numbers on disk."""

import base64

import cv2
import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from spotlane import beads, runs


@pytest.fixture
def start(screen, run_folder, serve):
    def start(kind):
        folder = run_folder(kind)
        screen.open(serve(folder))
        return folder

    return start


def saved(screen, path):
    screen.press("Save")
    expect(screen.page.get_by_role("button", name="Saved")).to_be_visible()
    return pl.read_csv(path, infer_schema_length=None)


def pixels_of(data_address):
    file = np.frombuffer(base64.b64decode(data_address.partition(",")[2]), np.uint8)
    return cv2.imdecode(file, cv2.IMREAD_COLOR).astype(int)


def xy(table, **where):
    return (table.filter(**where) if where else table)["x", "y"].to_numpy()


def test_a_block_is_dragged_shifted_and_placed_by_a_corner(screen, start):
    folder = start("microarray")
    before, gpr = pl.read_csv(folder / "spots.csv"), (folder / "spots.gpr").read_bytes()
    first, second, third = (xy(before, block=1, row=row, column=3)[0] for row in (1, 2, 3))
    screen.press("Blocks")
    screen.click(second)
    screen.drag(second, third)
    after = saved(screen, folder / "spots.csv")
    moved, was = after.filter(block=1, row=1), before.filter(block=1, row=2)
    assert xy(moved) == pytest.approx(xy(was), abs=0.5)
    assert moved["signal_1"].to_numpy() == pytest.approx(was["signal_1"].to_numpy(), rel=0.1)
    assert xy(after, block=2) == pytest.approx(xy(before, block=2))
    assert (folder / "spots.gpr").read_bytes() != gpr
    shown = screen.ask("[...viewer.tables.get('Spots').byName.get('signal_1').values]")
    assert shown == pytest.approx(after["signal_1"].to_list(), rel=1e-4)
    repaired = screen.ask("viewer.stage.canvas.toDataURL()")
    afresh = "(viewer.overlay.refresh(), viewer.stage.paint(), viewer.stage.canvas.toDataURL())"
    assert np.abs(pixels_of(repaired) - pixels_of(screen.ask(afresh))).max() < 64

    screen.type("ArrowUp")
    assert xy(saved(screen, folder / "spots.csv"))[2] == pytest.approx(first, abs=0.5)

    corner = xy(before, block=1)[-1]
    screen.drag(corner, corner + np.array([0, 2.5]) * (third - second))
    assert xy(saved(screen, folder / "spots.csv"), block=1)[-1, 1] > corner[1] + 30
    kinds = [edit.kind for edit in runs.open_run(folder).edits]
    assert kinds == ["move_block", "shift_block", "place_block"]


def test_spots_are_moved_resized_and_flagged_and_undo_takes_it_back(screen, start):
    folder = start("microarray")
    before = pl.read_csv(folder / "spots.csv")
    centres = xy(before)
    screen.press("Spots")
    screen.drag(centres[0], centres[0] - 9)
    scale = screen.ask("viewer.stage.scale")
    handle = centres[0] - 9 + [before["diameter"][0] / 2 + 4 / scale, 0]
    screen.drag(handle, handle + np.array([3, 0]))
    screen.press("Flag spots")
    screen.drag(centres[9] - 5, centres[18] + 5)
    after = saved(screen, folder / "spots.csv")
    assert xy(after)[0] == pytest.approx(centres[0] - 9, abs=0.5)
    assert after["diameter"][0] == pytest.approx(before["diameter"][0] + 6, abs=1)
    assert after["signal_1"][0] < 0.6 * before["signal_1"][0]
    assert (after["flag"] == "bad").arg_true().to_list() == [9, 10, 17, 18]

    for _ in range(3):
        screen.page.keyboard.press("Control+z")
    screen.settle()
    assert saved(screen, folder / "spots.csv").equals(before)
    assert not (folder / "edits.json").exists()


def press_at_once(screen, *keys):
    """All before the server can answer the first."""
    screen.page.evaluate(
        """keys => keys.forEach(key => document.activeElement.dispatchEvent(
            new KeyboardEvent("keydown", {key, bubbles: true, cancelable: true})))""",
        keys,
    )
    screen.settle()


def test_quick_keys_all_count_or_are_refused_aloud(screen, start):
    folder = start("microarray")
    screen.press("Blocks")
    screen.page.get_by_role("tab", name="Blocks").click()
    screen.page.locator("tbody tr[aria-selected]").first.click()  # the table has the focus
    press_at_once(screen, "ArrowDown", "ArrowDown", "Delete")
    expect(screen.page.get_by_role("status")).to_contain_text("was not made")
    saved(screen, folder / "spots.csv")
    edits = runs.open_run(folder).edits
    assert [(edit.kind, edit.block, edit.rows) for edit in edits] == [("shift_block", 1, 1)] * 2


def test_saving_by_key_includes_what_is_being_typed(screen, start):
    folder = start("gel")
    screen.press("Lanes")
    screen.click(xy(pl.read_csv(folder / "bands.csv"), lane=2)[0])
    screen.page.get_by_label("width in pixels").fill("21")
    screen.type("Control+s")
    assert pl.read_csv(folder / "lanes.csv")["width"][1] == 21


def test_a_grid_is_placed_where_the_analysis_declined(screen, start):
    folder = start("microarray blank")
    expect(screen.page.locator(".warnings")).to_contain_text("declined")
    expect(screen.page.locator(".hint")).to_contain_text("choose New block")
    expect(screen.page.get_by_text("Nothing doubtful")).to_be_hidden()
    screen.press("New block")
    screen.page.get_by_label("rows").fill("3")
    screen.page.get_by_label("columns").fill("5")
    screen.drag((50, 60), (210, 140))
    spots = saved(screen, folder / "spots.csv")
    assert xy(spots, row=2, column=4)[0] == pytest.approx((170, 100), abs=2)
    assert spots["background_1"].to_numpy() == pytest.approx([500] * 15, abs=5)


def test_lanes_are_bent_removed_and_drawn(screen, start):
    folder = start("gel")
    before = pl.read_csv(folder / "lanes.csv")
    lane = runs.open_run(folder).result.gel.lanes[2]
    screen.press("Lanes")
    screen.click(lane.tie_points[0] + [0, 20])
    screen.drag(lane.tie_points[1], lane.tie_points[1] + [16, 0])
    assert saved(screen, folder / "lanes.csv")["volume"][2] != before["volume"][2]
    bent = runs.open_run(folder).result.gel.lanes[2].tie_points
    assert bent[1] == pytest.approx(lane.tie_points[1] + [16, 0], abs=1)

    screen.type("Delete")
    assert saved(screen, folder / "lanes.csv")["well"].to_list() == [1, 2, 4, 5, 6]
    screen.press("New lane")
    screen.drag(lane.tie_points[0], lane.tie_points[-1])
    volumes = saved(screen, folder / "lanes.csv")["volume"].to_numpy()
    assert volumes == pytest.approx(before["volume"].to_numpy(), rel=0.1)


def test_bands_are_removed_added_resized_and_split(screen, start):
    folder = start("gel")

    def lane():
        return saved(screen, folder / "bands.csv").filter(lane=2)

    before = pl.read_csv(folder / "bands.csv").filter(lane=2)
    row = before["volume"].arg_max()
    x, y, volume = before["x", "y", "volume"].row(row)
    screen.press("Bands")
    screen.click((x, y))
    screen.press("Remove band")
    assert len(lane()) == len(before) - 1
    screen.click((x, y), times=2)
    added = lane().row(row, named=True)
    assert added["volume"] == pytest.approx(volume, rel=0.1)
    screen.click((x, y))
    screen.drag((x, added["bottom"]), (x, y))
    assert lane()["volume"][row] == pytest.approx(volume / 2, rel=0.25)
    screen.press("Undo")
    screen.click((x, y), times=2)
    assert lane()["volume"][row : row + 2].to_list() == pytest.approx([volume / 2] * 2, rel=0.3)


def test_the_ladder_is_named_and_a_rung_corrected(screen, start):
    folder = start("gel")
    screen.press("Ladder")
    screen.page.get_by_label("Ladder").fill("neb-1kb")
    screen.type("Enter")
    rungs = saved(screen, folder / "bands.csv").filter(lane=1)
    assert rungs["rung"][-1] == 500
    screen.click(xy(rungs)[-1])
    expect(screen.page.get_by_label("Lane 1 holds it")).to_be_checked()
    screen.page.get_by_label("This band is").select_option("no rung")
    screen.settle()
    assert saved(screen, folder / "bands.csv").filter(lane=1)["rung"][-1] is None
    screen.page.get_by_label("Lane 1 holds it").click()
    screen.settle()
    assert saved(screen, folder / "bands.csv")["size"].is_null().all()


def test_a_lane_is_drawn_where_the_analysis_declined(screen, start):
    folder = start("gel blank")
    screen.press("New lane")
    screen.drag((100, 260), (104, 30))
    lanes = saved(screen, folder / "lanes.csv")
    assert lanes["x", "top", "bottom"].row(0) == pytest.approx((102, 30, 260), abs=2)


def test_a_rejected_bead_leaves_its_analyte_and_an_accepted_one_returns(screen, start):
    folder = start("beads-decode")
    count = pl.read_csv(folder / "analytes.csv")["count"][1]
    screen.press("Beads")
    screen.click(xy(pl.read_csv(folder / "beads.csv"), batch=2, flag="ok")[0])
    screen.press("Reject")
    assert saved(screen, folder / "analytes.csv")["count"][1] == count - 1
    screen.type("a")
    assert saved(screen, folder / "analytes.csv")["count"][1] == count


def test_labelling_saves_the_table_that_training_reads(screen, start):
    folder = start("beads-encode")
    screen.press("Label for training")
    expect(screen.page.locator(".edit-bar")).to_contain_text("0 of")
    for key in ["b", "x", "s", "x", "Backspace", "b"]:
        screen.page.keyboard.press(key)
    screen.ask("viewer.stage.tool.saving")
    labels = pl.read_csv(folder / "labels.csv")
    assert labels["label"][:4].to_list() == ["bead", "other", None, "bead"]
    assert (labels["labelled_by"] == "person").sum() == 3

    rest = pl.when(pl.col("confidence") > 0.5).then(pl.lit("bead")).otherwise(pl.lit("other"))
    assert beads.train(labels.with_columns(label=rest), folds=2).scores["mean"].min() > 0.5


def test_going_to_the_next_sample_saves_and_the_totals_follow(screen, start):
    folder = start("batch")
    before = pl.read_csv(folder / "signals.csv")
    screen.press("Bands")
    screen.click(xy(pl.read_csv(next(folder.glob("**/first/bands.csv"))), lane=2)[0])
    screen.type("Delete")
    screen.page.get_by_label("Next sample").click()
    expect(screen.page.locator("h1")).to_have_text("second.tif")
    after = pl.read_csv(folder / "signals.csv")
    assert (
        after.filter(sample="first")["signal"].sum() < before.filter(sample="first")["signal"].sum()
    )
    assert after.filter(sample="second").equals(before.filter(sample="second"))
