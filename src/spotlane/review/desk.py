"""The run, or the samples of a batch, that one server has to offer."""

import threading
from contextlib import suppress
from pathlib import Path

from spotlane import batch
from spotlane.errors import InputError
from spotlane.io.files import file_hash
from spotlane.io.folder import RECORD, REPORT, read_record
from spotlane.report.document import packed_data
from spotlane.version import __version__

from .session import Session

# Enough to compare samples in two windows, or to step back; each holds its image in memory.
KEPT_SAMPLES = 3


class Desk:
    """Opens samples by their number, from 1, and keeps only those that are in use."""

    def __init__(self, folder: Path) -> None:
        if read_record(folder) is None:
            raise InputError(f"{folder} has no {RECORD}. Name a folder that spotlane wrote.")
        self.is_batch = _is_batch(folder)
        samples = batch.sample_folders(folder) if self.is_batch else {folder.resolve().name: folder}
        if not samples:
            raise InputError(f"No sample in {folder} could be read. Its summary.csv says why.")
        self.names = list(samples)
        self._folders = list(samples.values())
        self._study = folder if self.is_batch else _study_around(folder.resolve())
        self._sessions: dict[int, Session] = {}  # the one last used comes last
        self._lock = threading.Lock()

    def session(self, number: int) -> Session:
        """A sample's session. Those long unused are closed, unless they have unsaved edits."""
        folder = self._folder(number)
        with self._lock:
            session = self._sessions.get(number) or Session(folder, self._study)
            sessions = {key: one for key, one in self._sessions.items() if key != number}
            sessions[number] = session
            recent = list(sessions)[-KEPT_SAMPLES:]
            self._sessions = {k: one for k, one in sessions.items() if k in recent or one.unsaved}
            return session

    def preview(self, number: int) -> bytes | None:
        """The packed page of a sample's saved report, to look at while it is analysed again.

        None if the sample is open already, or its report is not as this spotlane would write it.
        """
        folder = self._folder(number)
        record, report = read_record(folder) or {}, folder / REPORT
        if number in self._sessions or record.get("version") != __version__ or not report.is_file():
            return None
        if file_hash(report) != record["outputs"].get(REPORT):
            return None
        return packed_data(report.read_bytes())

    def flags(self) -> list[str | None]:
        """For each sample, the flag that its study's report gives it, unless that is "ok"."""
        record = read_record(self._study) if self._study else None
        flagged = (record or {}).get("flagged", {})
        return [flagged.get(name) for name in self.names]

    def unsaved(self) -> list[str]:
        """The names of the samples with corrections that are not on disk."""
        return [self.names[number - 1] for number, one in self._sessions.items() if one.unsaved]

    def _folder(self, number: int) -> Path:
        if not 1 <= number <= len(self.names):
            raise InputError(f"There is no sample {number}. There are {len(self.names)}.")
        return self._folders[number - 1]


def _is_batch(folder: Path) -> bool:
    return (read_record(folder) or {}).get("assay") == "batch"


def _study_around(sample: Path) -> Path | None:
    """The batch that a run is a sample of, whose totals must follow its edits."""
    for folder in sample.parents[:2]:
        with suppress(InputError):  # another program's run.json
            if _is_batch(folder) and sample in batch.sample_folders(folder).values():
                return folder
    return None
