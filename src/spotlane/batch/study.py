"""A study: every sample in a run folder of its own, and their results gathered beside them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import filelock
import polars as pl

from spotlane.batch.cluster import run_on_cluster
from spotlane.batch.kinds import find_kind
from spotlane.batch.local import run_locally
from spotlane.batch.samples import Sample, gather_samples
from spotlane.batch.totals import Member, summary_table, write_totals
from spotlane.batch.worker import Task
from spotlane.errors import InputError
from spotlane.io.files import PathLike, as_paths, printable, reading
from spotlane.io.folder import RECORD, check_destination, read_record, staging, writing
from spotlane.progress import Stopwatch, log
from spotlane.report.study import SAMPLE_FLAG
from spotlane.runs.assays import find_assay
from spotlane.runs.job import Job

LOCK = ".spotlane-lock"
Failures = dict[str, str | None]  # by the name of the sample's folder


@dataclass(frozen=True)
class Study:
    """A finished batch: its folder, the table of summary.csv, and the content of its run.json."""

    folder: Path
    summary: pl.DataFrame
    record: Mapping[str, Any]

    @property
    def failures(self) -> int:
        """How many samples have no result."""
        return int((self.summary["status"] == "failed").sum())


def run(
    assay: str,
    inputs: PathLike | Sequence[PathLike],
    folder: PathLike,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> Study:
    """Analyse many samples. One that fails costs no other; one that is up to date is not redone.

    Args:
        assay: "microarray", "gel" or "beads" (decoding).
        inputs: Image files, folders, glob patterns or sample sheets.
        folder: Where the study is written.
        workers: Local processes; by default one per core, up to 8.
        scheduler: The address of a Dask scheduler, to use its workers instead.
        options: For every sample: `layout`, `map`, `model`, `ladder` and the assay's settings.
    """
    if workers is not None and (workers < 1 or scheduler):
        raise InputError("Give either one or more local workers, or a cluster's scheduler.")
    folder, watch = Path(folder).absolute(), Stopwatch()
    common = Job.of(find_kind(assay).assay, **options)
    settings = find_assay(common.assay).settings.build(**common.options)
    common.hashes()  # a missing layout is one error, not one for each sample
    samples = gather_samples(as_paths(inputs))
    check_destination(folder, f"batch {assay}", as_paths(inputs))
    tasks, failures = _plan(common.assay, samples, options, folder)
    with _exclusive(folder):
        with watch.step(f"Analysing {len(tasks)} samples"):
            failures |= _work(tasks, workers, scheduler)
        members = [Member(s.name, s.folder, failures[s.folder], s.metadata) for s in samples]
        record = {"kind": assay, "settings": settings.model_dump(mode="json")}
        return _gather(folder, members, record, watch)


def refresh(folder: PathLike) -> Study:
    """Gather a study's totals again, after one of its samples was corrected."""
    folder = Path(folder)
    record, members = _open(folder)
    with _exclusive(folder):
        kept = {key: record[key] for key in ("kind", "settings")}
        return _gather(folder, members, kept, Stopwatch())


def sample_folders(folder: PathLike) -> dict[str, Path]:
    """The run folder of each of a study's samples that has one, by sample name."""
    members = _open(Path(folder))[1]
    return {one.name: Path(folder, one.folder) for one in members if one.failure is None}


def _plan(
    assay: str, samples: list[Sample], options: Mapping[str, Any], folder: Path
) -> tuple[list[Task], Failures]:
    """A task for each sample that can have one, and why the others cannot."""
    tasks = []
    failures: Failures = {one.folder: one.problem for one in samples if one.problem}
    for sample in (one for one in samples if not one.problem):
        try:
            job = Job.of(assay, image=sample.images, **{**options, **sample.overrides})
            tasks.append((job, folder / sample.folder))
        except InputError as error:
            failures[sample.folder] = str(error)
    return tasks, failures


def _work(tasks: list[Task], workers: int | None, scheduler: str | None) -> Failures:
    failures: Failures = {}
    if not tasks:
        return failures
    outcomes = run_on_cluster(tasks, scheduler) if scheduler else run_locally(tasks, workers)
    for index, failure in outcomes:
        failures[tasks[index][1].name] = failure and printable(failure)
        log.info(f"Analysed {len(failures)} of {len(tasks)} samples")
    return failures


def _gather(
    folder: Path, members: list[Member], record: Mapping[str, Any], watch: Stopwatch
) -> Study:
    with staging(folder) as stage:
        with watch.step("Gathering the results"):
            kind = find_kind(record["kind"])
            summary = summary_table(folder, kind, members)
            page = write_totals(stage, folder, kind, members, summary)
        flags = summary.select("sample", SAMPLE_FLAG).rows()
        record = {
            "assay": "batch",
            **record,
            "summary": list(page.summary),
            "warnings": list(page.warnings),
            "flagged": {name: flag for name, flag in flags if flag != "ok"},
            "timings": watch.timings,
            "samples": [asdict(member) for member in members],
        }
        stage.commit(record)
    return Study(folder, summary, record)


def _open(folder: Path) -> tuple[dict[str, Any], list[Member]]:
    record = read_record(folder)
    if record is None or record.get("assay") != "batch":
        raise InputError(f"{folder} holds no finished batch. Run the batch into it first.")
    with reading(folder / RECORD, "the record of a batch"):
        members = [Member(**member) for member in record["samples"]]
        if any(Path(one.folder).name != one.folder or one.folder == ".." for one in members):
            raise ValueError("a sample's folder lies outside the study")
    return record, members


@contextmanager
def _exclusive(folder: Path) -> Iterator[None]:
    """Keep a second batch out of the folder. The system frees the lock if this process dies."""
    lock = filelock.FileLock(folder / LOCK, blocking=False)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise InputError(f"Another batch is at work in {folder}. Let it finish.") from None
    try:
        yield
    finally:
        lock.release()
