"""Running a job into a folder, or reopening one, with the edits that are saved there."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from spotlane.errors import AnalysisError, InputError
from spotlane.io.files import PathLike, reading
from spotlane.io.folder import RECORD, check_destination, intact_outputs, read_record
from spotlane.runs.assays import find_assay
from spotlane.runs.edits import EDITS, made_on_another, read_edits
from spotlane.runs.job import Hashes, Job, recorded_hashes
from spotlane.runs.keeping import Watch
from spotlane.runs.state import Run
from spotlane.runs.targets import Target
from spotlane.version import __version__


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
    if not analysis.left_out:
        return analysis
    if (record := read_record(folder)) is None or recorded_hashes(record) != analysis.hashes:
        raise made_on_another(folder / EDITS, "input files")
    raise InputError(
        f"{analysis.misfit} Nothing was changed. Check the result and save it with: "
        f"spotlane review {folder}"
    )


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
