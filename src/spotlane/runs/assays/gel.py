"""The run of a gel, a blot or a four-colour scan."""

import polars as pl
from pydantic import field_validator

from spotlane import gel
from spotlane.report.gel import build_page
from spotlane.report.gel_figure import figure_png
from spotlane.runs.assays import Assay, Editing
from spotlane.runs.targets import gel_target


class GelRunSettings(gel.GelSettings):
    """In a run, a ladder's name or sizes are a setting. Its table file is an input."""

    ladder: str | tuple[float, ...] | None = None

    @field_validator("ladder")
    @classmethod
    def _is_a_ladder(cls, ladder: str | tuple[float, ...] | None) -> object:
        if ladder is not None:
            gel.read_ladder(ladder)
        return ladder


def _files(result: gel.GelResult) -> dict[str, pl.DataFrame | bytes]:
    return {
        "bands.csv": result.bands,
        "lanes.csv": result.lanes,
        "traces.csv": result.traces,
        "gel.png": figure_png(result),
    }


ASSAY = Assay(
    GelRunSettings,
    gel.analyze,
    _files,
    build_page,
    Editing(gel.Edit, gel.apply_edits, gel_target, gel.empty_result),
)
