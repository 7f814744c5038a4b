import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import filelock
import numpy as np
import polars as pl
import pytest
import tifffile

from spotlane import InputError, batch, simulate
from spotlane.batch.local import run_locally
from spotlane.batch.samples import gather_samples
from spotlane.batch.worker import KILLED, process
from spotlane.io.tables import read_cells
from spotlane.runs import Job, open_run, run

PATIENCE_SECONDS = 300


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


def save_gels(folder, count):
    for seed in range(count):
        tifffile.imwrite(folder / f"gel{seed}.tif", simulate.bench_gel(wells=5, seed=seed).image)


def written(study):
    return {path.parent.name: path.stat().st_mtime_ns for path in study.glob("*/bands.csv")}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    root = tmp_path_factory.mktemp("study")
    save_gels(root, 2)
    (root / "broken.tif").write_text("not an image")
    tifffile.imwrite(root / "blank.tif", np.full((200, 200), 9, np.uint8))
    (root / "sheet.csv").write_text(
        "sample,image,group,lane\n=A1,gel0.tif,007,x\nB,gel1.tif,wt,y\n"
        "C,broken.tif,wt,\nD,blank.tif,wt,\nE,,wt,\n"
    )
    batch.run("gel", root / "sheet.csv", root / "out", workers=2)
    return root


@pytest.fixture
def root(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy")


def test_a_bad_sample_costs_only_itself(original):
    summary = pl.read_csv(original / "out/summary.csv", infer_schema=False)
    assert summary["status"].to_list() == ["ok", "ok", "failed", "failed", "failed"]
    assert "not an image" in summary["message"][2]
    assert "No image" in summary["message"][4]
    assert list(batch.sample_folders(original / "out")) == ["=A1", "B", "D"]


def test_the_totals_hold_every_sample_with_its_metadata(original):
    results = pl.read_csv(original / "out/results.csv", schema_overrides={"group": pl.String})
    bands = pl.read_csv(original / "out/B/bands.csv")
    assert results.filter(sample="B")["volume"].equals(bands["volume"])
    assert results.select("sample", "group", "sheet_lane").row(0) == ("'=A1", "007", "x")
    lanes = pl.read_csv(original / "out/B/lanes.csv")
    assert pl.read_csv(original / "out/matrix.csv").row(1) == ("B", *lanes["volume"])
    first_row = read_cells(original / "out/study.xlsx")[1]
    assert (first_row[0], first_row[-2]) == ("=A1", "007")


def test_a_second_run_redoes_only_what_changed(root):
    before = written(root / "out")
    tifffile.imwrite(root / "gel1.tif", simulate.bench_gel(wells=7).image)
    batch.run("gel", root / "sheet.csv", root / "out", workers=1)
    after = written(root / "out")
    assert [name for name in before if before[name] != after[name]] == ["B"]
    batch.run("gel", root / "sheet.csv", root / "out", workers=1, band_threshold=8)
    assert not set(after.values()) & set(written(root / "out").values())


def test_the_totals_follow_an_edit(root):
    open_run(root / "out/B").with_edits([{"kind": "remove_lane", "lane": 5}]).save()
    assert batch.refresh(root / "out").summary["edits"][1] == 1
    assert pl.read_csv(root / "out/results.csv").filter(sample="B")["lane"].max() == 4


def test_two_batches_cannot_share_a_folder(root):
    with filelock.FileLock(root / "out/.spotlane-lock"), pytest.raises(InputError, match="Another"):
        batch.run("gel", root / "sheet.csv", root / "out")


def test_a_wrong_option_is_one_error_before_any_work(root):
    with pytest.raises(InputError, match="no ladder named"):
        batch.run("gel", root / "sheet.csv", root / "new", ladder="nonesuch")
    assert not (root / "new").exists()


class Fatal:
    """Ends the worker that unpickles it, as the system would for lack of memory."""

    def __reduce__(self):
        return os._exit, (1,)


def test_a_sample_that_kills_its_worker_costs_only_itself(root):
    good = Job.of("gel", image=root / "gel0.tif")
    tasks = [(Fatal(), root / "a"), (good, root / "b")]
    assert dict(run_locally(tasks, workers=1)) == {0: KILLED, 1: None}
    assert (root / "b/bands.csv").exists()


def test_replicate_spots_become_one_signal_per_probe_and_channel(tmp_path):
    slide = simulate.spotted_slide((1, 2), (8, 8))
    tifffile.imwrite(tmp_path / "slide.tif", slide.image)
    (tmp_path / "print.gal").write_text(slide.gal())
    batch.run("microarray", tmp_path, tmp_path / "out", layout=tmp_path / "print.gal")
    signals = pl.read_csv(tmp_path / "out/signals.csv")
    replicates = pl.read_csv(tmp_path / "out/slide/replicates.csv")
    assert signals.filter(channel=2)["signal"].equals(replicates["signal_2"])
    assert signals.filter(channel=1)["analyte"].equals(replicates["name"])


def test_a_study_is_not_replaced_by_another_kind_of_run(root):
    with pytest.raises(InputError, match="results of a batch gel run"):
        run(Job.of("calibrate", signals=root / "out/signals.csv"), root / "out")
    with pytest.raises(InputError, match="results of a batch gel run"):
        batch.run("microarray", root / "sheet.csv", root / "out")
    with pytest.raises(InputError, match="results of a gel run"):
        batch.run("gel", root / "sheet.csv", root / "out/B")


def test_a_pattern_leaves_out_the_figures_of_earlier_runs(original):
    assert len(list(original.glob("out/*/gel.png"))) == 2
    found = [sample.name for sample in gather_samples([f"{original}/**/gel*"])]
    assert found == ["gel0", "gel1"]


def test_a_sample_whose_image_was_renamed_can_still_be_reviewed(tmp_path):
    save_gels(tmp_path, 1)
    for old, new in (("gel0.tif", "a.tif"), ("a.tif", "b.tif")):
        (tmp_path / old).rename(tmp_path / new)
        assert process(Job.of("gel", image=tmp_path / new), tmp_path / "out") is None
    assert len(open_run(tmp_path / "out").result.lanes) == 5


def test_any_column_of_a_sheet_reaches_the_totals_as_it_was_typed(root):
    titles = "flag;sheet_flag;status;^x$;*;folder_link;dose;lot"
    typed = ["a", "b", "c", "d", "e", "f", "1,5", "1.500"]
    (root / "odd.csv").write_text(f"sample;image;{titles}\nB;gel1.tif;{';'.join(typed)}\n")
    batch.run("gel", root / "odd.csv", root / "out", workers=1)
    for name in ("summary.csv", "results.csv", "signals.csv", "study.xlsx"):
        assert read_cells(root / "out" / name)[1][-len(typed) :] == typed


def test_a_row_that_cannot_be_used_costs_only_its_sample(root):
    (root / "empty").mkdir()
    (root / "gaps.csv").write_text("sample,image 1,image 2,map\nA,,gel0.tif,\nB,gel0.tif,,empty\n")
    first, second = batch.run("beads", root / "gaps.csv", root / "new").summary["message"]
    assert "'image 1' is empty" in first
    assert "no bead map" in second


def test_slides_whose_signals_do_not_line_up_get_a_warning(tmp_path):
    usual, short = (simulate.spotted_slide((1, 2), (rows, 8)).image for rows in (8, 7))
    for name, image in {"a": usual, "b": usual, "c": short, "d": usual[0]}.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", image)
    summary = batch.run("microarray", tmp_path, tmp_path / "out", workers=1).summary
    odd = summary["message"].fill_null("").str.contains("may not line up")
    assert odd.to_list() == [False, False, True, True]


def test_each_well_of_a_slide_has_signals_of_its_own(tmp_path):
    (tmp_path / "well.gal").write_text(simulate.spotted_slide((1, 1), (6, 6)).gal())
    tifffile.imwrite(tmp_path / "s.tif", simulate.spotted_slide((2, 2), (6, 6), channels=1).image)
    batch.run("microarray", tmp_path, tmp_path / "out", layout=tmp_path / "well.gal", blocks="2x2")
    analytes = pl.read_csv(tmp_path / "out/signals.csv")["analyte"]
    assert analytes.n_unique() == len(analytes) == 4 * 18
    assert analytes[-1].startswith("B4 ")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems' file names are all Unicode")
def test_a_file_may_be_named_in_another_code_page(tmp_path):
    for name, image in ((b"M\xe4rz.tif", simulate.spotted_slide().image), (b"\xf6.tif", np.eye(2))):
        tifffile.imwrite(tmp_path / os.fsdecode(name), image)
    summary = batch.run("microarray", tmp_path, tmp_path / "out", workers=1).summary
    assert summary.select("sample", "status").rows() == [("M?rz", "ok"), ("?", "failed")]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no process groups to signal")
def test_ctrl_c_ends_a_batch_with_one_sentence(tmp_path):
    save_gels(tmp_path, 6)
    words = ["-m", "spotlane", "batch", "gel", tmp_path, "--workers", "2", "-o", tmp_path / "out"]
    with subprocess.Popen(
        [sys.executable, *words], stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as command:
        wait_for(lambda: written(tmp_path / "out"))
        os.killpg(command.pid, signal.SIGINT)  # as a terminal does: to the workers too
        said = command.communicate(timeout=PATIENCE_SECONDS)[1]
    assert (command.returncode, len(said.splitlines())) == (130, 1), said


def start(stack, *words):
    process = subprocess.Popen([sys.executable, "-m", *map(str, words)], stderr=subprocess.DEVNULL)
    stack.callback(process.wait)
    stack.callback(process.kill)
    return process


def test_a_killed_batch_goes_on_where_it_stopped(tmp_path):
    import psutil

    save_gels(tmp_path, 6)
    with ExitStack() as stack:
        words = ("spotlane", "batch", "gel", tmp_path, "--workers", 1, "-o", tmp_path / "out")
        command = psutil.Process(start(stack, *words).pid)
        wait_for((tmp_path / "out/gel0/run.json").exists)
        for member in [command, *command.children(recursive=True)]:
            member.kill()
    first = written(tmp_path / "out")["gel0"]
    assert batch.run("gel", tmp_path, tmp_path / "out", workers=1).failures == 0
    assert written(tmp_path / "out")["gel0"] == first


def test_a_cluster_finishes_although_a_worker_is_killed(tmp_path):
    from distributed import Client

    save_gels(tmp_path, 8)
    contact = tmp_path / "scheduler.json"
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    local += ("--scheduler-file", contact)
    with ExitStack() as stack:
        start(stack, "dask", "scheduler", "--port", 0, *local)
        workers = [
            start(stack, "dask", "worker", "--nthreads", 1, "--no-nanny", *local) for _ in range(2)
        ]
        with Client(scheduler_file=str(contact), timeout=PATIENCE_SECONDS) as client:
            client.wait_for_workers(2, timeout=PATIENCE_SECONDS)
            address = client.scheduler.address
        words = ("batch", "gel", tmp_path, "--scheduler", address, "-o", tmp_path / "out")
        command = start(stack, "spotlane", *words)
        wait_for(lambda: written(tmp_path / "out"))
        workers[0].kill()
        assert command.wait(PATIENCE_SECONDS) == 0
    assert pl.read_csv(tmp_path / "out/summary.csv")["status"].to_list() == 8 * ["ok"]
