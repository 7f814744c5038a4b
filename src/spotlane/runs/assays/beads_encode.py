"""The run that makes a well's map."""

from spotlane import beads
from spotlane.beads.maps import MAP_FILE
from spotlane.report.beads import build_map_page
from spotlane.runs.assays import Assay, Editing

ASSAY = Assay(
    beads.EncodeSettings,
    beads.encode,
    lambda bead_map: {MAP_FILE: bead_map.table()},
    build_map_page,
    Editing(beads.Edit, beads.apply_edits),
)
