"""Running a job, replaying a person's edits on it, and saving or reopening its folder."""

import shutil
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from spotlane.errors import AnalysisError, InputError
from spotlane.io.files import PathLike, file_hash, printable, reading
from spotlane.io.folder import (
    RECORD,
    REPORT,
    Stage,
    check_destination,
    intact_outputs,
    read_record,
    staging,
)
from spotlane.io.tables import csv_bytes
from spotlane.progress import Stopwatch
from spotlane.report import render_html
from spotlane.report.page import Page
from spotlane.runs.assays import find_assay, find_editing
from spotlane.runs.edits import EDITS, edits_bytes, parse_edits, read_edits
from spotlane.runs.job import Hashes, Job, recorded_hashes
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

    def with_edits(self, edits: Iterable[Any]) -> Self:
        """This run with `edits`, models or their JSON form, as its whole list of edits."""
        run, edits = self, parse_edits(self.assay, edits)
        if edits[: len(self.edits)] != self.edits:
            run = replace(self, result=self.automatic, edits=(), targets=())
        for edit in edits[len(run.edits) :]:
            run = run.with_edit(edit)
        return run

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
        doubt = [f"{_misfit(self)} Make them again if they are needed."] if self.left_out else []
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


def run(job: Job, folder: PathLike) -> dict[str, Any]:
    """Analyse, replay the edits saved in `folder`, and write the outputs there.

    Returns the record that run.json holds. Where the analysis declines, the record and a report
    are written, and then `AnalysisError` is raised.
    """
    analysis = start_run(job, Path(folder))
    record = analysis.save()
    if analysis.failed:
        raise AnalysisError(analysis.declined)
    return record


def open_run(folder: PathLike) -> Run:
    """Analyse a saved run's inputs again, with its settings, and replay its edits."""
    folder = Path(folder)
    if (record := read_record(folder)) is None:
        raise InputError(f"{folder} has no {RECORD}. Name a folder that spotlane wrote.")
    with reading(folder / RECORD, "the record of a single run"):
        job, hashes = Job.from_record(record, folder), recorded_hashes(record)
    return _start(job, folder, hashes)


def is_current(job: Job, folder: Path) -> bool:
    """Whether a folder holds, whole, what this spotlane would make of the job."""
    record = read_record(folder)
    if record is None or (record["assay"], record["version"]) != (job.assay, __version__):
        return False
    try:
        Job.from_record(record, folder)
    except InputError:  # an input was renamed, so that `review` could not open the run
        return False
    settings = find_assay(job.assay).settings.build(**job.options)
    return (
        record["settings"] == settings.model_dump(mode="json")
        and recorded_hashes(record) == job.hashes()
        and intact_outputs(folder) == set(record["outputs"])
    )


def start_run(job: Job, folder: Path) -> Run:
    """Analyse and replay all of the folder's edits, but save nothing."""
    analysis = _start(job, folder)
    if analysis.left_out:
        raise InputError(
            f"{_misfit(analysis)} Nothing was changed. Check the result and save it with: "
            f"spotlane review {folder}"
        )
    return analysis


def _start(job: Job, folder: Path, expected: Hashes | None = None) -> Run:
    """Analyse, and replay the edits that fit. Inputs must hash as `expected`."""
    assay = find_assay(job.assay)
    settings = assay.settings.build(**job.options)
    check_destination(folder, job.assay, chain.from_iterable(job.paths.values()))
    assay.check_folder(job, folder)
    watch = Watch(folder)
    arguments, declined = dict(settings) | job.files, None
    with ThreadPoolExecutor(1) as pool:  # hashing a slide takes as long as gridding it
        hashing = pool.submit(job.hashes)
        try:
            result: Any = assay.analyze(**arguments)
        except AnalysisError as error:
            declined, empty = str(error), assay.editing and assay.editing.empty
            result = empty(**arguments) if empty else None
    hashes = hashing.result()
    if expected is not None and hashes != expected:
        raise InputError(
            f"An input of the run in {folder} has changed since. Run the analysis again."
        )
    return _with_saved_edits(Run(job, folder, watch, hashes, settings, result, result, declined))


def _with_saved_edits(run: Run) -> Run:
    if not (run.folder / EDITS).exists():
        return run
    for edit, target in read_edits(run.folder, run.assay, run.hashes, run.settings):
        run = _replayed(run, edit, target)
    return run


def _replayed(run: Run, edit: BaseModel, target: Target) -> Run:
    with suppress(InputError):  # it names something that is not there
        edited = run.with_edit(edit)
        if edited.targets[-1].is_same(target):
            return edited
    return replace(run, left_out=(*run.left_out, edit))


def _misfit(run: Run) -> str:
    kinds = dict.fromkeys(edit.model_dump()["kind"].replace("_", " ") for edit in run.left_out)
    return (
        f"{len(run.left_out):,} of the saved corrections ({', '.join(kinds)}) cannot be replayed: "
        f"spotlane {__version__} does not find what they were made on."
    )


def _doubtful_share(page: Page) -> float:
    """The largest share of any table's rows that is flagged for a look."""
    shares = [
        1 - table.rows["flag"].cast(str).is_in(["ok", *page.quiet_flags]).sum() / len(table.rows)
        for table in page.tables
        if "flag" in table.rows.columns and len(table.rows)
    ]
    return round(float(max(shares, default=0.0)), 4)
