"""What spotlane 0.1.0 stored must open in every later release.

Never change the files in v1/: where a test fails, make the reader accept them. They hold drawn
images, and runs with every kind of edit but without most of their outputs.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from spotlane import InputError, batch, beads, runs
from spotlane.beads.detection.svm import read_model
from spotlane.review.desk import Desk


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parent / "v1", tmp_path / "v1")


@pytest.mark.parametrize(
    ("name", "edits"), [("study/digest", 9), ("slide", 6), ("chip", 1), ("assay", 1)]
)
def test_a_run_is_reviewed_saved_and_run_again_with_all_its_edits(stored, name, edits):
    session = Desk(stored / name).session(1)
    assert (len(session.run.edits), session.run.left_out) == (edits, ())
    session.save()
    assert runs.run(session.run.job, stored / name)["edits"]["count"] == edits


def test_the_edits_of_a_gel_mean_what_they_meant(stored):
    result = runs.open_run(stored / "study/digest").result
    assert result.lanes["bands"].to_list() == [5, 3, 4, 3, 3]
    assert result.lanes["x"][3:].to_list() == pytest.approx([138, 174])
    assert result.bands.filter(lane=1)["rung"].to_list() == [4000, 2000, 1000, 450, 225]
    assert result.bands.filter(lane=2)["top"][0] > 60
    assert result.bands.filter(lane=4)["top", "bottom"].row(-1) == pytest.approx((140, 160), abs=1)


def test_the_edits_of_a_slide_mean_what_they_meant(stored):
    spots = runs.open_run(stored / "slide").result.spots
    assert spots["x", "y", "diameter"].row(0) == pytest.approx((25, 25, 7), abs=0.2)
    assert spots["x", "y"].row(1) == pytest.approx((38, 24), abs=0.5)
    assert spots["x", "y"].row(-1) == pytest.approx((206, 94), abs=0.5)
    assert spots.filter(flag="bad")["block", "row", "column"].rows() == [(2, 3, 4)]


def test_a_map_is_read_whole_and_decodes(stored):
    bead_map = beads.read_map(stored / "chip/map.csv")
    assert (bead_map.well, len(bead_map.beads)) == ("A1", 60)
    assert bead_map.beads.row(0) == (93.4525, 21.3335, 4.108, 1, "IL-6", "ok")
    assert bead_map.analytes.rows() == [(1, "IL-6", 29), (2, "TNF-α", 30)]
    assert runs.open_run(stored / "assay").result.beads.filter(flag="rejected").height == 1


def test_a_study_gathers_its_totals_from_stored_tables(stored):
    summary = batch.refresh(stored / "study").summary
    assert summary["sample", "status", "edits", "group"].rows() == [
        ("digest", "ok", 9, "007"),
        ("lost", "failed", None, "wt"),
    ]
    lanes = pl.read_csv(stored / "study/digest/lanes.csv")
    assert pl.read_csv(stored / "study/signals.csv")["signal"].equals(lanes["volume"])


def test_a_bead_model_decides_as_it_did(stored):
    model = read_model(stored / "model.json")
    points = np.add(model.centre, np.outer([0, 1, -1], model.scale))
    assert model.margins(points)[:, 0] == pytest.approx([1.1588883, 0.8132376, 0.8362165])
    assert len(beads.detect(stored / "batch2.png", model=stored / "model.json")) == 60


@pytest.mark.parametrize(
    ("name", "opens"),
    [
        ("slide/run.json", lambda path: runs.open_run(path.parent)),
        ("slide/edits.json", lambda path: runs.open_run(path.parent)),
        ("study/run.json", lambda path: batch.refresh(path.parent)),
        ("model.json", read_model),
    ],
)
def test_a_newer_format_is_refused_whatever_it_holds(stored, name, opens):
    kind = json.loads((stored / name).read_text(encoding="utf-8")).get("format")
    (stored / name).write_text(json.dumps({"format": kind, "format_version": 2}))
    with pytest.raises(InputError, match=rf"{Path(name).name} .* a newer spotlane\. Upgrade"):
        opens(stored / name)


def test_a_newer_map_is_refused_whatever_its_columns(tmp_path):
    (tmp_path / "map.csv").write_text("u,v,format_version\n1.5,2.5,2\n")
    with pytest.raises(InputError, match=r"map of format 2.* Upgrade spotlane"):
        beads.read_map(tmp_path / "map.csv")


def test_an_edit_that_does_not_say_what_it_was_made_on_is_not_replayed(stored):
    saved = json.loads((stored / "slide/edits.json").read_text())
    del saved["edits"][-1]["made_on"]
    (stored / "slide/edits.json").write_text(json.dumps(saved))
    assert [edit.kind for edit in runs.open_run(stored / "slide").left_out] == ["flag_spots"]
