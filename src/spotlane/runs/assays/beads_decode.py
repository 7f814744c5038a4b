"""The run that reads an assay on a mapped well."""

from spotlane import beads
from spotlane.report.beads import build_page
from spotlane.runs.assays import Assay, Editing
from spotlane.runs.targets import bead_target

ASSAY = Assay(
    beads.DecodeSettings,
    lambda map, **arguments: beads.decode(bead_map=map, **arguments),
    lambda result: {"beads.csv": result.beads, "analytes.csv": result.analytes},
    build_page,
    Editing(beads.Edit, beads.apply_edits, bead_target),
)
