import errno
import json
import os
from pathlib import Path

import pytest

from spotlane import InputError
from spotlane.io.folder import read_record, staging


def write(folder, **files):
    with staging(folder) as stage:
        for name, text in files.items():
            stage.write(name, text.encode())
        stage.commit({"files": sorted(files)})


def content(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.name != "run.json"}


def test_a_new_run_replaces_the_outputs_of_the_last_and_nothing_else(tmp_path):
    write(tmp_path, a="1", b="1")
    (tmp_path / "notes").write_text("mine")
    write(tmp_path, b="2", c="2")
    assert content(tmp_path) == {"b": "2", "c": "2", "notes": "mine"}


@pytest.mark.parametrize("name", ["a", "c", "run.json"])
def test_a_file_that_a_person_wrote_or_changed_is_never_replaced(tmp_path, name):
    write(tmp_path, a="1", b="1")
    (tmp_path / name).write_text("{}")
    before = content(tmp_path)
    with pytest.raises(InputError, match="not replaced"):
        write(tmp_path, a="2", b="2", c="2")
    assert content(tmp_path) == before


def test_a_full_disk_leaves_the_earlier_results_whole(tmp_path, monkeypatch):
    write(tmp_path, a="1", b="1")

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        write(tmp_path, a="2", b="2")
    assert content(tmp_path) == {"a": "1", "b": "1"}


def test_an_unwritable_folder_is_an_input_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot write"):
        write(tmp_path / "file" / "out", a="1")


@pytest.mark.parametrize("moves", range(3))
def test_a_run_killed_while_moving_its_files_is_completed_on_opening(tmp_path, monkeypatch, moves):
    write(tmp_path, a="1", b="1")
    allowed, move = iter(range(moves)), Path.replace

    def dying(source, target):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        return move(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", dying)
        write(tmp_path, b="2", c="2")
    assert read_record(tmp_path)["files"] == ["b", "c"]
    assert content(tmp_path) == {"b": "2", "c": "2"}


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format_version": 99}, "newer spotlane"), ({"outputs": {"../x": ""}}, "not replaced")],
)
def test_a_record_that_cannot_be_trusted_is_refused(tmp_path, change, message):
    write(tmp_path, a="1")
    (tmp_path / "run.json").write_text(json.dumps(read_record(tmp_path) | change))
    with pytest.raises(InputError, match=message):
        write(tmp_path, a="2")


def test_an_output_that_a_spreadsheet_has_locked_stops_the_run_before_any_change(
    tmp_path, monkeypatch
):
    write(tmp_path, a="1", b="1")
    unlocked = Path.open

    def locked(path, mode="r", *rest, **options):
        if path == tmp_path / "b" and "+" in mode:
            raise PermissionError(errno.EACCES, "in use")
        return unlocked(path, mode, *rest, **options)

    monkeypatch.setattr(Path, "open", locked)
    with pytest.raises(InputError, match="close any program"):
        write(tmp_path, a="2", b="2")
    assert content(tmp_path) == {"a": "1", "b": "1"}
