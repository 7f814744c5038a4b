"""Corrections by hand, as small values that can be saved and replayed.

Lanes and channels count from 1, as the result stands when the edit is applied. A band is named by
its lane, its channel and any row `y` that it covers. Positions are image pixels.
"""

from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from spotlane.gel.draft import Draft
from spotlane.gel.result import GelResult
from spotlane.settings import Settings

TiePoints = Annotated[tuple[tuple[float, float], ...], Field(min_length=2, max_length=500)]


class SetLane(Settings):
    """Lead a lane through new tie points (x, y). Bands that were corrected in it are kept."""

    kind: Literal["set_lane"] = "set_lane"
    lane: PositiveInt
    tie_points: TiePoints
    width: PositiveFloat | None = None

    def apply(self, draft: Draft) -> None:
        draft.set_lane(self.lane, self.tie_points, self.width)


class AddLane(Settings):
    """Draw a lane. It joins the tier beside it or starts one, and by default has its width."""

    kind: Literal["add_lane"] = "add_lane"
    tie_points: TiePoints
    width: PositiveFloat | None = None

    def apply(self, draft: Draft) -> None:
        draft.add_lane(self.tie_points, self.width)


class RemoveLane(Settings):
    """Remove a lane and its bands. Later lanes move up one number."""

    kind: Literal["remove_lane"] = "remove_lane"
    lane: PositiveInt

    def apply(self, draft: Draft) -> None:
        draft.remove_lane(self.lane)


class _AtBand(Settings):
    lane: PositiveInt
    y: float
    channel: PositiveInt = 1


class AddBand(_AtBand):
    """Add a band round row `y`."""

    kind: Literal["add_band"] = "add_band"

    def apply(self, draft: Draft) -> None:
        draft.add_band(self.lane, self.channel, self.y)


class RemoveBand(_AtBand):
    """Remove the band that covers row `y`."""

    kind: Literal["remove_band"] = "remove_band"

    def apply(self, draft: Draft) -> None:
        draft.remove_band(self.lane, self.channel, self.y)


class SplitBand(_AtBand):
    """Cut the band that covers row `y` in two there."""

    kind: Literal["split_band"] = "split_band"

    def apply(self, draft: Draft) -> None:
        draft.split_band(self.lane, self.channel, self.y)


class ResizeBand(_AtBand):
    """Give the band that covers row `y` new borders. It absorbs bands whose centres it takes."""

    kind: Literal["resize_band"] = "resize_band"
    top: float
    bottom: float

    def apply(self, draft: Draft) -> None:
        draft.resize_band(self.lane, self.channel, self.y, self.top, self.bottom)


class ChooseLadder(Settings):
    """Say which lanes hold the ladder (None: find them) and, by name or sizes, which ladder."""

    kind: Literal["choose_ladder"] = "choose_ladder"
    lanes: tuple[PositiveInt, ...] | None = None
    ladder: str | tuple[float, ...] | None = None

    def apply(self, draft: Draft) -> None:
        draft.choose_ladder(self.lanes, self.ladder)


class AssignSize(_AtBand):
    """Say which rung the band at row `y` is, or with None, that it is no rung.

    The lane becomes a ladder lane, and its other bands are aligned again round this one.
    """

    kind: Literal["assign_size"] = "assign_size"
    size: PositiveFloat | None

    def apply(self, draft: Draft) -> None:
        draft.assign_size(self.lane, self.channel, self.y, self.size)


Edit = Annotated[
    SetLane
    | AddLane
    | RemoveLane
    | AddBand
    | RemoveBand
    | SplitBand
    | ResizeBand
    | ChooseLadder
    | AssignSize,
    Field(discriminator="kind"),
]


def apply_edits(result: GelResult, edits: Iterable[Edit]) -> GelResult:
    """Replay edits in order. Only the lanes that they touch are measured again.

    Raises:
        InputError: An edit does not fit, such as one that names a band that is not there.
    """
    draft = Draft(result)
    for edit in edits:
        edit.apply(draft)
    return draft.finish()
