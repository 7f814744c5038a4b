"""The run of a spotted array."""

import polars as pl

from spotlane import microarray
from spotlane.report.microarray import build_page
from spotlane.runs.assays import Assay, Editing
from spotlane.runs.targets import slide_target


def _files(result: microarray.MicroarrayResult) -> dict[str, pl.DataFrame | bytes]:
    return {
        "spots.csv": result.spots,
        "spots.gpr": microarray.gpr_bytes(result),
        "blocks.csv": result.blocks,
        **({"replicates.csv": result.replicates} if result.layout else {}),
    }


ASSAY = Assay(
    microarray.MicroarraySettings,
    microarray.analyze,
    _files,
    build_page,
    Editing(microarray.Edit, microarray.apply_edits, slide_target, microarray.empty_result),
)
