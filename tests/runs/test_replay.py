"""Saved edits meet an analysis that finds something else, as a later release's may."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import tifffile

from spotlane import InputError, simulate
from spotlane.runs import Job, open_run, run
from spotlane.runs.assays import find_assay


@pytest.fixture
def later_release(monkeypatch):
    """Makes an assay's analysis end with a change to its result."""

    def patch(name, change):
        assay = find_assay(name)
        changed = replace(assay, analyze=lambda **arguments: change(assay.analyze(**arguments)))
        monkeypatch.setattr(f"spotlane.runs.assays.{name.replace('-', '_')}.ASSAY", changed)

    return patch


def analysed(assay, image, folder):
    tifffile.imwrite(folder / "image.tif", image, photometric="minisblack")
    run(Job.of(assay, image=folder / "image.tif"), folder / "out")
    return open_run(folder / "out")


@pytest.fixture
def gel_run(tmp_path):
    return analysed("gel", simulate.bench_gel(wells=6).image, tmp_path)


def left_out(saved):
    return [edit.kind for edit in open_run(saved.folder).left_out]


def test_a_rerun_stops_and_changes_nothing_if_a_lane_has_another_number(gel_run, later_release):
    gel_run.with_edit({"kind": "remove_lane", "lane": 2}).save()
    files = {path: path.read_bytes() for path in gel_run.folder.iterdir()}
    later_release("gel", lambda _: gel_run.with_edit({"kind": "remove_lane", "lane": 1}).result)
    with pytest.raises(InputError, match=r"1 of the saved corrections \(remove lane\)"):
        run(gel_run.job, gel_run.folder)
    assert {path: path.read_bytes() for path in gel_run.folder.iterdir()} == files


def test_the_edits_that_fit_are_replayed_and_saving_keeps_the_others(gel_run, later_release):
    gel_run.with_edits({"kind": "remove_lane", "lane": lane} for lane in (5, 1)).save()
    original = (gel_run.folder / "edits.json").read_bytes()
    later_release("gel", lambda _: gel_run.with_edit({"kind": "remove_lane", "lane": 5}).result)
    opened = open_run(gel_run.folder)
    assert opened.result.lanes["x"].to_list() == gel_run.result.lanes["x"][[1, 2, 3, 5]].to_list()
    assert "cannot be replayed" in opened.save()["warnings"][0]
    assert run(gel_run.job, gel_run.folder)["edits"]["count"] == 1
    assert [path.read_bytes() for path in gel_run.folder.glob("edits-*.json")] == [original]


def test_a_band_that_has_merged_with_its_neighbour_is_not_removed(gel_run, later_release):
    y = gel_run.result.bands.filter(lane=2).sort("volume")["y"][-1]
    split = gel_run.with_edit({"kind": "split_band", "lane": 2, "y": y})
    later_release("gel", lambda _: split.result)
    open_run(gel_run.folder).with_edit({"kind": "remove_band", "lane": 2, "y": y + 1}).save()
    assert left_out(gel_run) == []
    later_release("gel", lambda _: gel_run.result)
    assert left_out(gel_run) == ["remove_band"]


def test_an_edit_stays_with_a_lane_whose_ends_have_moved(gel_run, later_release):
    lane, y = gel_run.result.gel.lanes[1], gel_run.result.bands.filter(lane=2)["y"]
    rows = np.array([max(y.min() - 20, lane.top), min(y.max() + 20, lane.bottom)])
    assert np.ptp(rows) < 0.6 * (lane.bottom - lane.top)
    points = np.c_[lane.x_at(rows), rows].tolist()
    shorter = gel_run.with_edit({"kind": "set_lane", "lane": 2, "tie_points": points})
    gel_run.with_edit({"kind": "remove_lane", "lane": 2}).save()
    later_release("gel", lambda _: shorter.result)
    assert left_out(gel_run) == []


def test_a_drawn_lane_is_not_added_beside_itself_once_it_is_found(gel_run, later_release):
    points = [[x + 4, y] for x, y in gel_run.result.gel.lanes[2].tie_points]
    later_release("gel", lambda _: gel_run.with_edit({"kind": "remove_lane", "lane": 3}).result)
    open_run(gel_run.folder).with_edit({"kind": "add_lane", "tie_points": points}).save()
    later_release("gel", lambda _: gel_run.result)
    assert left_out(gel_run) == ["add_lane"]


@pytest.mark.parametrize(
    ("change", "fits"),
    [
        ({"kind": "move_block", "block": 1, "dx": 1}, True),
        ({"kind": "shift_block", "block": 2, "rows": 1}, True),
        ({"kind": "shift_block", "block": 1, "rows": 1}, False),
        ({"kind": "place_block", "block": 1, "rows": 9}, False),
        ({"kind": "remove_block", "block": 1}, False),
    ],
)
def test_a_flag_stays_with_its_spot(tmp_path, later_release, change, fits):
    slide = analysed("microarray", simulate.spotted_slide((1, 2), (8, 8)).image, tmp_path)
    slide.with_edit({"kind": "flag_spots", "spots": [[1, 4, 4]], "flag": "bad"}).save()
    if change["kind"] == "place_block":
        change = {**change, "corners": slide.result.corners[0].tolist()}
    later_release("microarray", lambda _: slide.with_edit(change).result)
    assert left_out(slide) == ([] if fits else ["flag_spots"])


def test_edits_outlast_a_corrected_layout_only_if_they_fit(tmp_path):
    slide = simulate.spotted_slide((1, 2), (8, 8))
    saved = analysed("microarray", slide.image, tmp_path)
    saved.with_edit({"kind": "flag_spots", "spots": [[1, 4, 4]], "flag": "bad"}).save()
    job = Job.of("microarray", image=tmp_path / "image.tif", layout=tmp_path / "print.gal")
    (tmp_path / "print.gal").write_text(slide.gal())
    assert run(job, saved.folder)["edits"]["count"] == 1
    (tmp_path / "print.gal").write_text(simulate.spotted_slide((1, 2), (9, 8)).gal())
    with pytest.raises(InputError, match="other input files"):
        run(job, saved.folder)


def test_a_bead_is_not_accepted_for_another_batch(tmp_path, series, later_release):
    run(Job.of("beads-encode", images=series(0)), tmp_path / "chip")
    chip = open_run(tmp_path / "chip")
    x, y = chip.result.beads["x", "y"].row(0)
    chip.with_edit({"kind": "judge_bead", "x": x, "y": y, "accept": True}).save()
    assert left_out(chip) == []
    moved = chip.result.beads.with_columns(pl.col("batch") + 1)
    later_release("beads-encode", lambda found: replace(found, beads=moved))
    assert left_out(chip) == ["judge_bead"]
