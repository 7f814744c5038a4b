"""Running a job, replaying a person's edits on it, and saving or reopening its folder."""

from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from spotlane.errors import AnalysisError, InputError
from spotlane.io.files import PathLike, printable, reading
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
from spotlane.runs.assays import find_assay
from spotlane.runs.edits import EDITS, Basis, edits_bytes, parse_edits, read_edits
from spotlane.runs.job import Hashes, Job, recorded_hashes
from spotlane.settings import Settings
from spotlane.version import __version__

# A run that declines has nothing to replace an earlier run's results with, so it renames them.
EARLIER = "earlier-"


@dataclass(frozen=True)
class Run:
    """An analysis with a person's edits, and the folder that it is saved in.

    Attributes:
        automatic: The result before any edit. Where the analysis declined, a result without rows,
            or None if the assay has none.
        result: The result after the edits.
        declined: Why the analysis declined, or None.
        former: The analysis that the edits were made on, if it found other lanes or blocks. It is
            kept, and warned of, until a person changes the edits.
    """

    job: Job
    folder: Path
    hashes: Hashes
    settings: Settings
    automatic: Any
    result: Any
    declined: str | None = None
    edits: tuple[BaseModel, ...] = ()
    former: Basis | None = None

    @property
    def assay(self) -> str:
        """The assay's name."""
        return self.job.assay

    @property
    def failed(self) -> bool:
        """Whether there are no numbers: the analysis declined, and nobody has stepped in."""
        return self.declined is not None and not self.edits

    @property
    def basis(self) -> Basis:
        """Today's automatic analysis, as edits.json describes it."""
        return Basis(__version__, self.automatic.geometry() if self.automatic else {})

    def with_edits(self, edits: Iterable[Any]) -> Self:
        """This run with `edits`, models or their JSON form, as its whole list of edits."""
        edits = parse_edits(self.assay, edits)
        editing = find_assay(self.assay).editing
        if not edits or editing is None:
            return replace(self, result=self.automatic, edits=(), former=None)
        if self.automatic is None:
            raise InputError(f"There is no result to correct. {self.declined}")
        done = len(self.edits) if edits[: len(self.edits)] == self.edits else 0
        result = editing.apply(self.result if done else self.automatic, edits[done:])
        former = self.former if edits == self.edits else None
        return replace(self, result=result, edits=edits, former=former)

    def page(self) -> Page:
        """What the report and the review screen show."""
        first_input = next(iter(self.job.paths.values()))[0]
        page = Page(title=first_input.name)
        if self.result is not None:
            page = find_assay(self.assay).page(self.result)
        declined = [f"The automatic analysis declined. {self.declined}"] if self.declined else []
        edited = [f"{len(self.edits)} correction(s) made by hand."] if self.edits else []
        summary = [] if self.failed else [*page.summary, *edited]
        doubt = [f"{_differs(self.former)} Check each of them in review."] if self.former else []
        warnings = [printable(text) for text in (*doubt, *declined, *page.warnings)]
        return replace(page, title=printable(page.title), warnings=warnings, summary=summary)

    def save(self) -> dict[str, Any]:
        """Write the tables, the report, the edits and run.json, all or none. Returns the record."""
        watch = Stopwatch()
        with staging(self.folder) as stage:
            with watch.step("Writing the tables"):
                if self.failed:
                    _keep_earlier_results(stage, self.folder)
                else:
                    self._write_tables(stage)
            with watch.step("Writing the report"):
                page = self.page()
                stage.write(REPORT, render_html(page))
            if self.edits:
                basis = self.former or self.basis
                content = edits_bytes(self.assay, self.hashes, self.settings, basis, self.edits)
                stage.write(EDITS, content)
            record = self._record(page, watch.timings)
            stage.commit(record, replaceable=[EDITS])
        return record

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
    return start_run(job, folder, hashes)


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


def start_run(job: Job, folder: Path, expected: Hashes | None = None) -> Run:
    """Analyse and replay the folder's edits, but save nothing. Inputs must hash as `expected`."""
    assay = find_assay(job.assay)
    settings = assay.settings.build(**job.options)
    check_destination(folder, job.assay, chain.from_iterable(job.paths.values()))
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
    return _with_saved_edits(Run(job, folder, hashes, settings, result, result, declined))


def _with_saved_edits(fresh: Run) -> Run:
    if not (fresh.folder / EDITS).exists():
        return fresh
    edits, former = read_edits(fresh.folder, fresh.assay, fresh.hashes, fresh.settings, fresh.basis)
    try:
        return replace(fresh.with_edits(edits), former=former)
    except InputError as error:
        if former is None:
            raise
        raise InputError(
            f"{_differs(former)} They no longer fit: use that version, or delete "
            f"{fresh.folder / EDITS} to give them up."
        ) from error


def _differs(former: Basis) -> str:
    return (
        "The corrections were made on a different analysis, in which spotlane "
        f"{former.version} found other lanes or blocks."
    )


def _keep_earlier_results(stage: Stage, folder: Path) -> None:
    record = read_record(folder)
    names = intact_outputs(folder) - {EDITS}
    if record and record.get("status") == "ok":
        names.add(RECORD)
    else:
        names.discard(REPORT)
    for name in sorted(names):
        stage.write(EARLIER + name.removeprefix(EARLIER), (folder / name).read_bytes())


def _doubtful_share(page: Page) -> float:
    """The largest share of any table's rows that is flagged for a look."""
    shares = [
        1 - table.rows["flag"].cast(str).is_in(["ok", *page.quiet_flags]).sum() / len(table.rows)
        for table in page.tables
        if "flag" in table.rows.columns and len(table.rows)
    ]
    return round(float(max(shares, default=0.0)), 4)
