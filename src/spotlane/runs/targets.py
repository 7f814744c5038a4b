"""What an edit was made on, so that it is never replayed on anything else.

Edits name lanes and blocks by number, and another version of spotlane may number them otherwise,
seat a block a row further on, or find one band where there were two.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from spotlane.gel.result import GelResult
    from spotlane.microarray.result import MicroarrayResult

# Two boxes are of one thing if they share this much of their union. A band shares a half with the
# band that it is merged into.
LEAST_OVERLAP = 0.6


@dataclass(frozen=True)
class Target:
    """The things that an edit touched.

    Attributes:
        boxes: Where they lay: left, top, right and bottom in pixels.
        facts: What else must hold for the edit to mean the same, in words.
    """

    boxes: list[list[float]]
    facts: str = ""

    @classmethod
    def of(cls, boxes: ArrayLike, facts: str = "") -> Target:
        """A target of plain values, as edits.json holds them."""
        return cls(np.reshape(boxes, (-1, 4)).astype(float).round(1).tolist(), facts)

    def is_same(self, other: Target) -> bool:
        """Whether both are the same things, although their outlines may differ a little."""
        if (self.facts, len(self.boxes)) != (other.facts, len(other.boxes)):
            return False
        both = np.reshape([self.boxes, other.boxes], (2, -1, 4))
        starts, ends = both[..., :2], both[..., 2:]
        shared = (ends.min(0) - starts.max(0)).clip(0).prod(-1)
        union = (ends - starts).prod(-1).sum(0) - shared
        return bool((shared >= LEAST_OVERLAP * union).all())


def slide_target(result: MicroarrayResult, edit: Any) -> Target:
    """The corner spots and shapes of the blocks that an edit names; for a new block, of all."""
    placed = result.grid.blocks
    if edit.kind == "flag_spots":
        named = np.isin(placed, [block for block, _, _ in edit.spots])
    else:
        named = np.isin(placed, edit.block or placed)
    corners, half = result.corners[named], np.linalg.norm(result.grid.steps, axis=1).min() / 2
    last_spots = np.searchsorted(result.grid.address[:, 0], placed[named], "right") - 1
    shapes = ("block {} of {} x {}".format(*spot) for spot in result.grid.address[last_spots])
    return Target.of(np.concatenate([corners - half, corners + half], -1), ", ".join(shapes))


def gel_target(result: GelResult, edit: Any) -> Target:
    """The lanes that an edit names, and the band at its row; for a new lane, the nearest one."""
    if edit.kind == "add_lane":
        middle = np.mean(edit.tie_points, axis=0)
        away = [np.hypot(*(lane.tie_points.mean(axis=0) - middle)) for lane in result.gel.lanes]
        return Target.of([_box(result, int(index) + 1) for index in np.argsort(away)[:1]])
    if edit.kind == "choose_ladder":
        return Target.of([_box(result, number) for number in edit.lanes or ()])
    boxes = [_box(result, edit.lane)]
    if hasattr(edit, "y"):
        left, _, right, _ = boxes[0]
        covers = (pl.col("top") <= edit.y) & (edit.y < pl.col("bottom"))
        bands = result.bands.filter(covers, lane=edit.lane, channel=edit.channel)
        boxes += [[left, top, right, bottom] for top, bottom in bands["top", "bottom"].rows()]
    return Target.of(boxes)


def bead_target(result: Any, edit: Any) -> Target:
    """The bead that is judged, in a map or a read-out, and the batch that it would count for."""
    beads = result.beads
    row = np.hypot(beads["x"].to_numpy() - edit.x, beads["y"].to_numpy() - edit.y).argmin()
    x, y, radius, batch = beads["x", "y", "radius", "batch"].row(int(row))
    return Target.of([x - radius, y - radius, x + radius, y + radius], f"batch {batch or 0}")


def _box(result: GelResult, number: int) -> list[float]:
    """Round the bulk of what a lane holds, since its ends on the bare gel are arbitrary."""
    lane = result.gel.lanes[number - 1]
    y, share = result.bands.filter(pl.col("share") > 0, lane=number)["y", "share"].to_numpy().T
    middle = np.average(y, weights=share) if len(y) else (lane.top + lane.bottom) / 2
    spread = np.sqrt(np.average((y - middle) ** 2, weights=share)) if len(y) else 0
    x, reach = lane.x_at(middle)[0], max(2 * lane.width, 2 * spread)
    return [x - lane.width / 2, middle - reach, x + lane.width / 2, middle + reach]
