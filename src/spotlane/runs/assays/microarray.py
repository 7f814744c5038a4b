"""The run of a spotted array."""

from typing import Any

import polars as pl

from spotlane import microarray
from spotlane.report.microarray import build_page
from spotlane.runs.assays import Assay, Editing


def _files(result: microarray.MicroarrayResult) -> dict[str, pl.DataFrame | bytes]:
    return {
        "spots.csv": result.spots,
        "spots.gpr": microarray.gpr_bytes(result),
        "blocks.csv": result.blocks,
        **({"replicates.csv": result.replicates} if result.layout else {}),
    }


def _block_corners(geometry: Any) -> list[list[float]]:
    return [corner for block in geometry["blocks"] for corner in block["corners"]]


ASSAY = Assay(
    microarray.MicroarraySettings,
    microarray.analyze,
    _files,
    build_page,
    Editing(microarray.Edit, microarray.apply_edits, microarray.empty_result, _block_corners),
)
