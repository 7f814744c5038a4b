"""The run that makes a well's map."""

from pathlib import Path

from spotlane import beads
from spotlane.beads.maps import MAP_FILE
from spotlane.errors import InputError
from spotlane.report.beads import build_map_page
from spotlane.runs.assays import Assay, Editing
from spotlane.runs.job import Job, recorded_hashes
from spotlane.runs.keeping import find_output
from spotlane.runs.targets import bead_target


def _protect_map(job: Job, folder: Path) -> None:
    """A map is a chip's lasting record, so only a job that has all it was made of replaces it."""
    if (found := find_output(folder, MAP_FILE)) is None:
        return
    path, record = found
    before, now = recorded_hashes(record), job.hashes()
    otherwise = "another output folder, or delete that file to give it up."
    if not set(before["images"]) <= set(now.get("images", ())):
        raise InputError(f"{path} is a map made from other images. Choose {otherwise}")
    if "analytes" in before and "analytes" not in now:
        raise InputError(f"{path} names its analytes. Give their table again, choose {otherwise}")


ASSAY = Assay(
    beads.EncodeSettings,
    beads.encode,
    lambda bead_map: {MAP_FILE: bead_map.table()},
    build_map_page,
    Editing(beads.Edit, beads.apply_edits, bead_target),
    _protect_map,
)
