"""Accepting or rejecting a bead by hand, in a map or in a decoded read-out."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal, TypeVar

import numpy as np
import polars as pl

from spotlane.beads.decoding import Result
from spotlane.beads.flags import Flag
from spotlane.beads.maps import BeadMap
from spotlane.beads.summary import summarise
from spotlane.errors import InputError
from spotlane.settings import Settings


class JudgeBead(Settings):
    """A verdict on the bead at (x, y), in the image's pixels.

    An accepted bead counts toward its analyte whatever its flag was; a rejected one never does.
    """

    kind: Literal["judge_bead"] = "judge_bead"
    x: float
    y: float
    accept: bool


Edit = JudgeBead
Edited = TypeVar("Edited", BeadMap, Result)


def apply_edits(result: Edited, edits: Iterable[Edit]) -> Edited:
    """Replay edits in order on a map or on a decoded read-out. The last word on a bead stands."""
    if isinstance(result, BeadMap):
        flags = result.beads["flag"].to_list()
        for edit in edits:
            flags[_row_at(result.beads, edit)] = (Flag.OK if edit.accept else Flag.REJECTED).value
        return replace(result, beads=result.beads.with_columns(flag=pl.Series(flags)))

    measured = result.measured
    flags, accepted = measured["flag"].to_list(), measured["accepted"].to_list()
    for edit in edits:
        row = _row_at(measured, edit)
        flags[row] = _judged(measured.row(row, named=True), edit).value
        accepted[row] = edit.accept
    measured = measured.with_columns(flag=pl.Series(flags), accepted=pl.Series(accepted))
    beads, analytes = summarise(
        measured, result.bead_map.analytes, result.noise, result.settings.min_beads
    )
    return replace(result, beads=beads, analytes=analytes, measured=measured)


def _row_at(beads: pl.DataFrame, edit: JudgeBead) -> int:
    distance = np.hypot(beads["x"].to_numpy() - edit.x, beads["y"].to_numpy() - edit.y)
    row = int(distance.argmin())
    if distance[row] > beads["radius"][row]:
        raise InputError(f"There is no bead at ({edit.x:g}, {edit.y:g}). Remove that edit.")
    return row


def _judged(bead: dict[str, object], edit: JudgeBead) -> Flag:
    if not edit.accept:
        return Flag.REJECTED
    if bead["batch"] is None:  # it is a bead, but no verdict can give it an analyte
        return Flag.UNMAPPED
    if bead["signal"] is None:
        raise InputError(f"The bead at ({edit.x:g}, {edit.y:g}) has no signal, so it cannot count.")
    return Flag.SATURATED if bead["clipped"] else Flag.OK
