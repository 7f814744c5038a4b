"""Undo, saving and labelling, without a browser."""

import json
import shutil

import polars as pl
import pytest

from spotlane import InputError, batch, runs
from spotlane.review.desk import Desk
from spotlane.review.session import KEPT_RUNS, Session


def reject(column):
    return {"kind": "flag_spots", "spots": [[1, 1, column]], "flag": "bad"}


def rejected(spots):
    return spots.filter(flag="bad")["column"].to_list()


def test_undo_reaches_past_the_kept_results_and_a_new_edit_ends_redo(run_folder):
    session = Session(run_folder("microarray"))
    for column in range(1, KEPT_RUNS + 3):
        session.edit(reject(column))
    for _ in range(KEPT_RUNS + 1):
        session.undo()
    assert rejected(session.run.result.spots) == [1]
    session.redo()
    session.edit(reject(8))
    session.redo()
    assert rejected(session.run.result.spots) == [1, 2, 8]


def test_saved_edits_outlive_another_analysis_and_can_be_undone_later(run_folder):
    folder = run_folder("microarray")
    session = Session(folder)
    session.edit(reject(3))
    assert session.unsaved
    assert rejected(pl.read_csv(folder / "spots.csv")) == []
    session.save()
    assert not session.unsaved
    runs.run(session.run.job, folder)
    assert rejected(pl.read_csv(folder / "spots.csv")) == [3]
    later = Session(folder)
    later.undo()
    later.save()
    assert rejected(pl.read_csv(folder / "spots.csv")) == []


def test_saving_never_overwrites_the_edits_of_another_review(run_folder):
    folder = run_folder("microarray")
    sessions = Session(folder), Session(folder)
    for column, session in enumerate(sessions, 1):
        session.edit(reject(column))
    sessions[0].save()
    with pytest.raises(InputError, match="Another program"):
        sessions[1].save()
    assert rejected(pl.read_csv(folder / "spots.csv")) == [1]


def test_a_batch_closes_unused_samples_but_none_with_unsaved_edits(run_folder, monkeypatch):
    monkeypatch.setattr("spotlane.review.desk.KEPT_SAMPLES", 1)
    desk = Desk(run_folder("batch"))
    first = desk.session(1)
    first.edit({"kind": "remove_lane", "lane": 1})
    second = desk.session(2)
    assert desk.unsaved() == ["first"]
    assert desk.session(1) is first
    assert desk.session(2) is not second


def test_the_totals_follow_a_sample_that_is_reviewed_on_its_own(run_folder):
    folder = run_folder("batch")
    before = pl.read_csv(folder / "signals.csv")
    session = Desk(batch.sample_folders(folder)["second"]).session(1)
    session.edit({"kind": "remove_lane", "lane": 6})
    session.save()
    assert len(pl.read_csv(folder / "signals.csv")) == len(before) - 1


def test_the_list_of_samples_says_which_need_a_look(lab, tmp_path):
    blank = lab.file("empty well", 0 * lab.gel.image)
    study = batch.run("gel", blank, tmp_path, workers=1)
    assert study.record["summary"] == ["1 sample: 0 ok, 0 to look at, 1 failed."]
    assert Desk(tmp_path).flags() == ["failed"]


def test_a_new_block_is_offered_in_the_shape_of_those_that_were_removed(run_folder):
    session = Session(run_folder("microarray"))
    for block in (1, 2):
        session.edit({"kind": "remove_block", "block": block})
    assert session.describe()["handles"]["next_shape"] == (7, 8)


def test_the_saved_report_is_the_preview_until_the_run_is_open(run_folder):
    folder = run_folder("gel")
    desk = Desk(folder)
    assert b'"name":"Bands"' in desk.preview(1)
    desk.session(1)
    assert desk.preview(1) is None
    (folder / "report.html").write_text("changed")
    assert Desk(folder).preview(1) is None


def test_labelling_goes_on_where_it_stopped_and_keeps_added_columns(run_folder):
    folder = run_folder("beads-encode")
    Session(folder).labelling.label(1, "other")
    pl.read_csv(folder / "labels.csv").with_columns(batch=2).write_csv(folder / "labels.csv")
    labelling = Session(folder).labelling
    labelling.label(0, "bead")
    assert [one["label"] for one in labelling.describe()["candidates"][:2]] == ["bead", "other"]
    assert (pl.read_csv(folder / "labels.csv")["batch"] == 2).all()

    elsewhere = run_folder("beads-decode")
    shutil.copy(folder / "labels.csv", elsewhere)
    with pytest.raises(InputError, match="another image"):
        Session(elsewhere).labelling.describe()


def test_a_bead_run_that_declined_still_shows_its_picture(run_folder):
    state = Session(run_folder("beads-decode blank")).describe()
    assert (state["image"]["width"], state["handles"]) == (300, None)
    assert "declined" in state["page"]["warnings"][0]


def test_labelling_never_overwrites_the_labels_of_another_review(run_folder):
    folder = run_folder("beads-encode")
    first, second = Session(folder).labelling, Session(folder).labelling
    first.label(0, "bead")
    with pytest.raises(InputError, match="Another program"):
        second.label(1, "other")
    second.describe()
    second.label(1, "other")
    assert pl.read_csv(folder / "labels.csv")["label"][:2].to_list() == ["bead", "other"]


def test_files_of_another_version_are_not_shown_as_saved(run_folder):
    folder = run_folder("gel")
    record = json.loads((folder / "run.json").read_text())
    (folder / "run.json").write_text(json.dumps(record | {"version": "0.0.1"}))
    session = Session(folder)
    state = session.describe()
    assert (state["can_save"], state["unsaved"]) == (True, False)
    assert "another version" in state["page"]["warnings"][0]
    session.save()
    state = session.describe()
    assert not state["can_save"]
    assert "another version" not in " ".join(state["page"]["warnings"])
