"""The run, or the samples of a batch, that one server has to offer."""

import threading
from pathlib import Path

from spotlane import batch
from spotlane.errors import InputError
from spotlane.io.folder import read_record

from .session import Session


class Desk:
    """Opens samples by their number, from 1, and keeps only those that are in use."""

    def __init__(self, folder: Path) -> None:
        record = read_record(folder)
        self._study = folder if record and record.get("assay") == "batch" else None
        samples = batch.sample_folders(folder) if self._study else {folder.resolve().name: folder}
        if not samples:
            raise InputError(f"No sample in {folder} could be read. Its summary.csv says why.")
        self.names = list(samples)
        self._folders = list(samples.values())
        self._sessions: dict[int, Session] = {}
        self._lock = threading.Lock()
        if not self._study:
            self.session(1)  # a run that cannot be opened is then an error in the terminal

    def session(self, number: int) -> Session:
        """A sample's session. Opening one closes the others that have nothing to lose."""
        if not 1 <= number <= len(self.names):
            raise InputError(f"There is no sample {number}. There are {len(self.names)}.")
        with self._lock:
            if number not in self._sessions:
                self._sessions = {key: one for key, one in self._sessions.items() if one.unsaved}
                self._sessions[number] = Session(self._folders[number - 1], self._study)
            return self._sessions[number]

    def unsaved(self) -> list[str]:
        """The names of the samples with corrections that are not on disk."""
        return [self.names[number - 1] for number, one in self._sessions.items() if one.unsaved]
