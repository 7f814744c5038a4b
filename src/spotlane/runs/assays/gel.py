"""The run of a gel, a blot or a four-colour scan."""

from typing import Any

import polars as pl
from pydantic import field_validator

from spotlane import gel
from spotlane.report.gel import build_page
from spotlane.report.gel_figure import figure_png
from spotlane.runs.assays import Assay, Editing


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


def _lane_ends(geometry: Any) -> list[float]:
    """Each lane's x at its top and its bottom."""
    return [lane["tie_points"][end][0] for lane in geometry["lanes"] for end in (0, -1)]


ASSAY = Assay(
    GelRunSettings,
    gel.analyze,
    _files,
    build_page,
    Editing(gel.Edit, gel.apply_edits, gel.empty_result, _lane_ends),
)
