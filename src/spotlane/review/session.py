"""One run under review: its edits, their undoing, and saving. It knows nothing of the web."""

import hashlib
import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from spotlane import batch
from spotlane.io.files import hash_if_present
from spotlane.io.folder import read_record
from spotlane.report.packing import Outline, describe_page
from spotlane.report.page import Picture
from spotlane.report.tiles import Pyramid
from spotlane.runs import Run, open_run
from spotlane.runs.edits import EDITS
from spotlane.version import __version__

from .handles import describe_handles
from .labelling import BEAD_ASSAYS, Labelling, bead_image

# Undoing this many edits is instant; further back, the edits are replayed from the start.
KEPT_RUNS = 5
OUTDATED = (
    "The saved files come from another version of spotlane or from other corrections, so their "
    "numbers may differ from these. They stay as they are until you save."
)


class Session:
    """A run, with the edits that a person makes to it. Hold `lock` while using it."""

    def __init__(self, folder: Path, study: Path | None = None) -> None:
        """Open a run's folder; `study` is the folder of the batch that it belongs to, if any."""
        self.lock = threading.Lock()
        self._study = study
        run = open_run(folder)
        self._outdated = _is_outdated(run)
        self._show(run)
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
        state = self.run.hashes, self.run.settings, self.run.edits, self._outdated
        return hashlib.sha256(repr(state).encode()).hexdigest()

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
            "can_save": self.unsaved or self._outdated,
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
        self.run.save()
        if self._study:
            batch.refresh(self._study)
        self._saved_edits = self.run.edits  # last, so that a failed step can be tried again
        if self._outdated:
            self._outdated = False
            self._show(self.run)

    def _go_to(self, edits: Sequence[Any]) -> None:
        run = next((run for run in self._recent if run.edits == tuple(edits)), None)
        if run is None:
            run = self.run.with_edits(edits)
            self._recent.append(run)
        self._show(run)

    def _show(self, run: Run) -> None:
        page = run.page()
        if self._outdated:
            page = replace(page, warnings=[OUTDATED, *page.warnings])
        self._outline = {"page": describe_page(page), "handles": describe_handles(run)}
        self.run, self.page = run, page


def _is_outdated(run: Run) -> bool:
    """Whether the files of a run that was just opened could hold other numbers than it does."""
    record = read_record(run.folder)
    assert record is not None
    same_edits = record["outputs"].get(EDITS) == hash_if_present(run.folder / EDITS)
    return record["version"] != __version__ or not same_edits or bool(run.left_out)
