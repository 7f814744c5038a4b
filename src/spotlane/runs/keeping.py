"""What must outlast a save: earlier results, and whatever another program wrote meanwhile."""

import json
from pathlib import Path
from typing import Any

from spotlane.errors import InputError
from spotlane.io.files import hash_if_present, reading
from spotlane.io.folder import RECORD, REPORT, Stage, intact_outputs, read_record
from spotlane.runs.edits import EDITS

# A run that declines has nothing to replace an earlier run's results with, so it renames them.
EARLIER = "earlier-"


class Watch:
    """Notices when another program puts another analysis, or other edits, into a folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.renew()

    def renew(self) -> None:
        """Take the folder as it is now for our own."""
        self._seen = self._identity()

    def check(self) -> None:
        """Refuse to go on if the folder has changed. Repeating the same analysis is no change."""
        if self._identity() != self._seen:
            raise InputError(
                f"Another program has changed the run in {self._folder}, and saving would undo "
                "that. Start again from what is there now."
            )

    def _identity(self) -> tuple[object, ...]:
        record = read_record(self._folder) or {}
        return record.get("inputs"), record.get("settings"), hash_if_present(self._folder / EDITS)


def keep_earlier_results(stage: Stage, folder: Path) -> None:
    """Stage the results that a folder holds again, under names that start with `EARLIER`."""
    record = read_record(folder)
    names = intact_outputs(folder) - {EDITS}
    if record and record.get("status") == "ok":
        names.add(RECORD)
    else:
        names.discard(REPORT)
    for name in sorted(names):
        stage.write(EARLIER + name.removeprefix(EARLIER), (folder / name).read_bytes())


def find_output(folder: Path, name: str) -> tuple[Path, dict[str, Any]] | None:
    """An output, even if a declined run has renamed it, and the record of the run that made it."""
    outputs = (read_record(folder) or {}).get("outputs", ())
    for prefix in ("", EARLIER):
        if prefix + name in outputs and (path := folder / (prefix + name)).exists():
            with reading(folder / (prefix + RECORD), "the record of a spotlane run") as record:
                return path, json.loads(record.read_bytes())
    return None
