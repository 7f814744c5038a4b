"""What each assay's editing tools need beyond the page: the geometry that can be dragged."""

from __future__ import annotations

from typing import TYPE_CHECKING

from spotlane import gel

if TYPE_CHECKING:
    from spotlane.gel.result import GelResult
    from spotlane.microarray.result import MicroarrayResult
    from spotlane.report.packing import Outline
    from spotlane.runs import Run

# Offered for a first block when nothing says how large it is.
SOME_SHAPE = (10, 10)


def describe_handles(run: Run) -> Outline | None:
    """Plain values for the tools in `static/`; None where there is no result to edit."""
    if run.result is None:
        return None
    if run.assay == "microarray":
        return {**_microarray(run.result), "next_shape": _next_shape(run.result, run.automatic)}
    if run.assay == "gel":
        return _gel(run.result)
    return {}


def _microarray(result: MicroarrayResult) -> Outline:
    blocks = result.blocks.select("block", "rows", "columns")
    return {
        "blocks": [
            {**block, "corners": corners}
            for block, corners in zip(blocks.to_dicts(), result.corners.tolist(), strict=True)
        ],
        "steps": result.grid.steps.tolist(),
        "radius": float(result.model.radius),
        "has_layout": result.layout is not None,
    }


def _next_shape(result: MicroarrayResult, automatic: MicroarrayResult) -> tuple[int, ...]:
    """The rows and columns to offer for a new block."""
    placed = set(result.grid.blocks.tolist())
    planned = sorted(result.layout.blocks, key=lambda block: block.number) if result.layout else []
    for block in planned:
        if block.number not in placed:
            return block.rows, block.columns
    if len(blocks := result.blocks if placed else automatic.blocks):
        return blocks.select("rows", "columns").row(-1)
    return result.settings.spots or SOME_SHAPE


def _gel(result: GelResult) -> Outline:
    from spotlane.report.gel import track_lines  # here, so that other assays start without it

    geometry = result.geometry()
    lanes = zip(geometry["lanes"], track_lines(result), strict=True)
    return {
        "lanes": [
            {**lane, "lane": number, "track": track.round(2).tolist()}
            for number, (lane, track) in enumerate(lanes, 1)
        ],
        "channels": result.channels,
        "ladder": geometry["ladder"],
        "ladder_lanes": geometry["ladder_lanes"],
        "chosen_lanes": [n for n, choice in enumerate(result.choices, 1) if choice.holds_ladder],
        "ladder_names": list(gel.LADDERS),
    }
