"""A run as it stands: an analysis with a person's edits, and how it is saved."""

import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from spotlane.errors import InputError
from spotlane.io.files import file_hash, printable
from spotlane.io.folder import (
    REPORT,
    Stage,
    staging,
)
from spotlane.io.tables import csv_bytes
from spotlane.progress import Stopwatch
from spotlane.report import render_html
from spotlane.report.page import Page
from spotlane.runs.assays import find_assay, find_editing
from spotlane.runs.edits import EDITS, edits_bytes, parse_edits
from spotlane.runs.job import Hashes, Job
from spotlane.runs.keeping import Watch, keep_earlier_results
from spotlane.runs.targets import Target
from spotlane.settings import Settings
from spotlane.version import __version__


@dataclass(frozen=True)
class Run:
    """An analysis with a person's edits, and the folder that it is saved in.

    Attributes:
        automatic: The result before any edit. Where the analysis declined, a result without rows,
            or None if the assay has none.
        result: The result after the edits.
        declined: Why the analysis declined, or None.
        targets: What each edit was made on.
        left_out: Saved edits that are not replayed, because this analysis does not find what they
            were made on.
    """

    job: Job
    folder: Path
    watch: Watch
    hashes: Hashes
    settings: Settings
    automatic: Any
    result: Any
    declined: str | None = None
    edits: tuple[BaseModel, ...] = ()
    targets: tuple[Target, ...] = ()
    left_out: tuple[BaseModel, ...] = ()

    @property
    def assay(self) -> str:
        """The assay's name."""
        return self.job.assay

    @property
    def failed(self) -> bool:
        """Whether there are no numbers: the analysis declined, and nobody has stepped in."""
        return self.declined is not None and not self.edits

    @property
    def misfit(self) -> str:
        """A sentence on the edits that are left out."""
        kinds = dict.fromkeys(edit.model_dump()["kind"].replace("_", " ") for edit in self.left_out)
        return (
            f"{len(self.left_out):,} of the saved corrections ({', '.join(kinds)}) cannot be "
            f"replayed: spotlane {__version__} does not find what they were made on."
        )

    def with_edits(self, edits: Iterable[Any]) -> Self:
        """This run with `edits`, models or their JSON form, as its whole list of edits."""
        edits = parse_edits(self.assay, edits)
        shared = takewhile(lambda pair: pair[0] == pair[1], zip(edits, self.edits, strict=False))
        run = self._undone_to(len(list(shared)))
        for edit in edits[len(run.edits) :]:
            run = run.with_edit(edit)
        return run

    def _undone_to(self, count: int) -> Self:
        """With only its first edits. Their targets are known, so they are replayed in one go."""
        if count == len(self.edits):
            return self
        edits, result = self.edits[:count], self.automatic
        if edits:
            result = find_editing(self.assay).apply(result, edits)
        return replace(self, result=result, edits=edits, targets=self.targets[:count])

    def with_edit(self, edit: Any) -> Self:
        """This run with one more edit."""
        (edit,) = parse_edits(self.assay, [edit])
        if self.result is None:
            raise InputError(f"There is no result to correct. {self.declined}")
        editing = find_editing(self.assay)
        result = editing.apply(self.result, [edit])
        targets = (*self.targets, editing.target(self.result, edit))
        return replace(self, result=result, edits=(*self.edits, edit), targets=targets)

    def page(self) -> Page:
        """What the report and the review screen show."""
        first_input = next(iter(self.job.paths.values()))[0]
        page = Page(title=first_input.name)
        if self.result is not None:
            page = find_assay(self.assay).page(self.result)
        declined = [f"The automatic analysis declined. {self.declined}"] if self.declined else []
        edited = [f"Corrections made by hand: {len(self.edits):,}"] if self.edits else []
        summary = [] if self.failed else [*page.summary, *edited]
        doubt = [f"{self.misfit} Make them again if they are needed."] if self.left_out else []
        warnings = [printable(text) for text in (*doubt, *declined, *page.warnings)]
        return replace(page, title=printable(page.title), warnings=warnings, summary=summary)

    def save(self) -> dict[str, Any]:
        """Write the tables, the report, the edits and run.json, all or none. Returns the record."""
        clock = Stopwatch()
        with staging(self.folder) as stage:
            with clock.step("Writing the tables"):
                if self.failed:
                    keep_earlier_results(stage, self.folder)
                else:
                    self._write_tables(stage)
            with clock.step("Writing the report"):
                page = self.page()
                stage.write(REPORT, render_html(page))
            if self.edits:
                edits = zip(self.edits, self.targets, strict=True)
                stage.write(EDITS, edits_bytes(self.assay, self.hashes, self.settings, edits))
            record = self._record(page, clock.timings)
            self.watch.check()
            self._keep_left_out_edits()
            stage.commit(record, replaceable=[EDITS])
        self.watch.renew()
        return record

    def _keep_left_out_edits(self) -> None:
        """Copy edits.json to a file that is no output, which no later run removes."""
        if self.left_out and (path := self.folder / EDITS).exists():
            shutil.copyfile(path, path.with_stem(f"edits-{file_hash(path)[:8]}"))

    def _write_tables(self, stage: Stage) -> None:
        for name, content in find_assay(self.assay).files(self.result).items():
            stage.write(name, content if isinstance(content, bytes) else csv_bytes(content))

    def _record(self, page: Page, timings: Mapping[str, float]) -> dict[str, Any]:
        timings = {**(self.result.timings if self.result else {}), **timings}
        return {
            "assay": self.assay,
            "inputs": self.job.describe_inputs(self.hashes, self.folder),
            "settings": self.settings.model_dump(mode="json"),
            "status": "failed" if self.failed else "ok",
            "declined": self.declined,
            "edits": {"file": EDITS, "count": len(self.edits)} if self.edits else None,
            "summary": list(page.summary),
            "warnings": list(page.warnings),
            "doubtful_share": None if self.failed else _doubtful_share(page),
            "timings": {step: round(seconds, 4) for step, seconds in timings.items()},
            "geometry": None if self.failed else self.result.geometry(),
        }


def _doubtful_share(page: Page) -> float:
    """The largest share of any table's rows that is flagged for a look."""
    shares = [
        1 - table.rows["flag"].cast(str).is_in(["ok", *page.quiet_flags]).sum() / len(table.rows)
        for table in page.tables
        if "flag" in table.rows.columns and len(table.rows)
    ]
    return round(float(max(shares, default=0.0)), 4)
