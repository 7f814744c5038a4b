import hashlib
import json
import shutil

import numpy as np
import polars as pl
import pytest
import tifffile

from spotlane import AnalysisError, InputError, simulate
from spotlane.runs import Job, open_run, run

REMOVE_LANE = {"kind": "remove_lane", "lane": 2}


@pytest.fixture
def gel_file(tmp_path):
    (tmp_path / "project").mkdir()
    tifffile.imwrite(tmp_path / "project/gel.tif", simulate.bench_gel(wells=6).image)
    return tmp_path / "project/gel.tif"


@pytest.fixture
def edited(gel_file):
    folder = gel_file.parent / "out"
    run(Job.of("gel", image=gel_file), folder)
    open_run(folder).with_edits([REMOVE_LANE]).save()
    return folder


def lane_count(folder):
    return len(pl.read_csv(folder / "lanes.csv"))


def blank(path):
    tifffile.imwrite(path, np.random.default_rng(0).poisson(300, (300, 300)).astype(np.uint16))
    return path


def test_the_record_says_how_the_results_were_made(gel_file, tmp_path):
    run(Job.of("gel", image=gel_file, band_threshold=6), tmp_path / "out")
    record = json.loads((tmp_path / "out/run.json").read_text())
    assert (record["format_version"], record["status"]) == (1, "ok")
    assert (
        record["inputs"]["image"][0]["sha256"] == hashlib.sha256(gel_file.read_bytes()).hexdigest()
    )
    assert (record["settings"]["band_threshold"], record["settings"]["polarity"]) == (6, "auto")
    assert len(record["geometry"]["lanes"]) == 6
    assert "Writing the report" in record["timings"]
    assert {*record["outputs"], "run.json"} == {path.name for path in (tmp_path / "out").iterdir()}


def test_edits_reach_the_tables_and_survive_a_new_run(edited, gel_file):
    assert lane_count(edited) == 5
    record = run(Job.of("gel", image=gel_file), edited)
    assert (lane_count(edited), record["edits"]["count"]) == (5, 1)


def test_edits_are_neither_dropped_nor_applied_to_another_analysis(edited, gel_file, tmp_path):
    for job in (
        Job.of("gel", image=gel_file, band_threshold=9),
        Job.of("gel", image=blank(tmp_path / "other.tif")),
    ):
        with pytest.raises(InputError, match="holds corrections"):
            run(job, edited)
    assert lane_count(edited) == 5


def test_taking_back_every_edit_restores_the_automatic_result(edited):
    open_run(edited).with_edits([]).save()
    assert lane_count(edited) == 6
    assert not (edited / "edits.json").exists()


def test_a_run_opens_after_it_moved_with_its_inputs(edited, tmp_path):
    shutil.move(edited.parent, tmp_path / "elsewhere")
    assert len(open_run(tmp_path / "elsewhere/out").result.lanes) == 5


def test_a_copied_run_opens_although_the_original_input_changed(edited, gel_file, tmp_path):
    shutil.copytree(edited.parent, tmp_path / "copy")
    blank(gel_file)
    assert len(open_run(tmp_path / "copy/out").result.lanes) == 5


def test_a_run_whose_input_changed_does_not_open(edited, gel_file):
    blank(gel_file)
    with pytest.raises(InputError, match="has changed"):
        open_run(edited)


def test_declining_writes_no_table_and_loses_no_earlier_one(gel_file, tmp_path):
    folder = tmp_path / "out"
    run(Job.of("gel", image=gel_file), folder)
    bands = (folder / "bands.csv").read_bytes()
    for _ in range(2):
        with pytest.raises(AnalysisError):
            run(Job.of("gel", image=blank(tmp_path / "blank.tif")), folder)
    assert not (folder / "bands.csv").exists()
    assert (folder / "earlier-bands.csv").read_bytes() == bands
    assert open_run(folder).declined == json.loads((folder / "run.json").read_text())["declined"]


def test_a_ladder_file_is_an_input_and_a_ladder_name_a_setting(tmp_path):
    (tmp_path / "ladder.csv").write_text("size\n100\n200\n500\n")
    assert "ladder" in Job.of("gel", ladder=str(tmp_path / "ladder.csv")).paths
    assert Job.of("gel", ladder="neb-1kb").options == {"ladder": "neb-1kb"}


def test_a_run_removes_neither_the_results_of_another_assay_nor_its_own_input(gel_file, tmp_path):
    folder = tmp_path / "out"
    record = run(Job.of("gel", image=gel_file), folder)
    with pytest.raises(InputError, match="results of a gel run"):
        run(Job.of("microarray", image=gel_file), folder)
    with pytest.raises(InputError, match="is an input"):
        run(Job.of("gel", image=folder / "gel.png"), folder)
    assert json.loads((folder / "run.json").read_text())["timings"] == record["timings"]


def test_a_folder_in_which_the_wrong_assay_declined_can_be_used(gel_file, tmp_path):
    with pytest.raises(AnalysisError):
        run(Job.of("microarray", image=blank(tmp_path / "blank.tif")), tmp_path / "out")
    assert run(Job.of("gel", image=gel_file), tmp_path / "out")["status"] == "ok"


def test_saving_never_undoes_what_another_program_saved(edited, gel_file):
    first, second = open_run(edited), open_run(edited)
    first.with_edits([]).save()
    first.with_edit(REMOVE_LANE).save()
    with pytest.raises(InputError, match="Another program"):
        second.with_edits([]).save()
    assert lane_count(edited) == 4


def test_edits_that_were_taken_back_stay_gone_although_their_file_was_reformatted(edited):
    path = edited / "edits.json"
    path.write_text(json.dumps(json.loads(path.read_text())))
    open_run(edited).with_edits([]).save()
    assert open_run(edited).edits == ()


def test_an_edited_run_opens_after_a_default_has_changed(edited):
    settings = (json.loads((edited / name).read_text()) for name in ("run.json", "edits.json"))
    assert next(settings)["settings"] == next(settings)["settings"]


def encode(images, folder, **files):
    return run(Job.of("beads-encode", images=images, **files), folder / "chip")


def test_a_map_is_replaced_only_by_a_run_that_has_all_it_was_made_of(series, tmp_path):
    images, analytes = series(0), tmp_path / "analytes.csv"
    analytes.write_text("batch,analyte\n1,a\n2,b\n3,c\n")
    encode(images[:2], tmp_path)
    for _ in range(2):
        encode(images, tmp_path, analytes=analytes)
    saved = (tmp_path / "chip/map.csv").read_bytes()
    for others in (series(1), images[:2]):
        with pytest.raises(InputError, match="other images"):
            encode(others, tmp_path, analytes=analytes)
    with pytest.raises(InputError, match="names its analytes"):
        encode(images, tmp_path)
    assert (tmp_path / "chip/map.csv").read_bytes() == saved
    (tmp_path / "chip/map.csv").unlink()
    assert encode(series(1), tmp_path)["status"] == "ok"


def test_a_map_is_still_protected_after_a_run_declined(series, tmp_path):
    images = series(0)
    encode(images, tmp_path)
    with pytest.raises(AnalysisError):
        encode([*images, *series(1)], tmp_path)
    with pytest.raises(InputError, match=r"earlier-map\.csv"):
        encode(series(1), tmp_path)
    assert encode(images, tmp_path)["status"] == "ok"
