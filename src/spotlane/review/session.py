"""One run under review: its edits, their undoing, and saving. It knows nothing of the web."""

import hashlib
import threading
from collections import deque
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from spotlane import batch
from spotlane.errors import InputError
from spotlane.io.folder import read_record
from spotlane.report.packing import Outline, describe_page
from spotlane.report.page import Picture
from spotlane.report.tiles import Pyramid
from spotlane.runs import Run, open_run
from spotlane.runs.edits import EDITS

from .handles import describe_handles
from .labelling import BEAD_ASSAYS, Labelling, bead_image

# Undoing this many edits is instant; further back, the edits are replayed from the start.
KEPT_RUNS = 5


class Session:
    """A run, with the edits that a person makes to it. Hold `lock` while using it."""

    def __init__(self, folder: Path, study: Path | None = None) -> None:
        """Open a run's folder; `study` is the folder of the batch that it belongs to, if any."""
        self.lock = threading.Lock()
        self._study = study
        self._on_disk = _identity(folder)
        self._show(open_run(folder))
        picture = self.page.image
        if picture is None and self.run.assay in BEAD_ASSAYS:
            image = bead_image(self.run)
            picture = Picture(image.pixels, image.channels, colour=image.colour)
        self.pyramid = Pyramid(picture) if picture else None
        self._saved_edits = self.run.edits
        self._recent = deque([self.run], KEPT_RUNS)
        self._undone: list[Any] = []

    @property
    def unsaved(self) -> bool:
        """Whether the edits differ from those on disk."""
        return self.run.edits != self._saved_edits

    @property
    def revision(self) -> str:
        """Names the state that the edits lead to, so that a page can say which one it shows."""
        return hashlib.sha256(repr(self.run.edits).encode()).hexdigest()

    @cached_property
    def labelling(self) -> Labelling:
        """The bead candidates of the run's image."""
        return Labelling(self.run)

    def describe(self) -> Outline:
        """The page, and what the editor needs beyond it."""
        return {
            **self._outline,
            "image": self.pyramid and self.pyramid.describe(),
            "assay": self.run.assay,
            "revision": self.revision,
            "can_undo": bool(self.run.edits),
            "can_redo": bool(self._undone),
            "unsaved": self.unsaved,
        }

    def edit(self, edit: Any) -> None:
        """Make an edit, given in its JSON form. One that does not fit changes nothing."""
        self._go_to([*self.run.edits, edit])
        self._undone.clear()

    def undo(self) -> None:
        """Take back the last edit, even one that an earlier session saved."""
        if edits := self.run.edits:
            self._go_to(edits[:-1])
            self._undone.append(edits[-1])

    def redo(self) -> None:
        """Make the edit that was last taken back again."""
        if self._undone:
            self._go_to([*self.run.edits, self._undone[-1]])
            self._undone.pop()

    def save(self) -> None:
        """Write the edits and everything that follows from them, a batch's totals too."""
        folder = self.run.folder
        if _identity(folder) != self._on_disk:
            raise InputError(
                f"Another program has changed the run in {folder}, and saving would undo that. "
                "Start spotlane review again."
            )
        self.run.save()
        self._on_disk = _identity(folder)
        if self._study:
            batch.refresh(self._study)
        self._saved_edits = self.run.edits  # last, so that a failed step can be tried again

    def _go_to(self, edits: Sequence[Any]) -> None:
        run = next((run for run in self._recent if run.edits == tuple(edits)), None)
        if run is None:
            run = self.run.with_edits(edits)
            self._recent.append(run)
        self._show(run)

    def _show(self, run: Run) -> None:
        page = run.page()
        self._outline = {"page": describe_page(page), "handles": describe_handles(run)}
        self.run, self.page = run, page


def _identity(folder: Path) -> tuple[object, ...]:
    """What a saved run was made from. Repeating the same analysis leaves it as it is."""
    record = read_record(folder) or {}
    return record.get("inputs"), record.get("settings"), record.get("outputs", {}).get(EDITS)
