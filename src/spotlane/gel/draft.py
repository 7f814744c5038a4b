"""A result while it is being corrected: what each edit does to its lanes and bands."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import cv2
import numpy as np

from spotlane.arrays import Floats
from spotlane.errors import InputError
from spotlane.gel.analysis import checked_lane, ladder_choices
from spotlane.gel.bands import drawing
from spotlane.gel.bands.finding import Bands
from spotlane.gel.bands.strips import apertures, level, straighten
from spotlane.gel.bands.survey import survey_lanes
from spotlane.gel.bands.volumes import LaneBands, measure_bands
from spotlane.gel.lanes import Gel, Lane, in_reading_order, lane_order, lane_tracks
from spotlane.gel.result import GelResult, assemble
from spotlane.gel.sizing.ladders import ladder_from_text, read_ladder, unknown_ladder
from spotlane.gel.sizing.scale import channel_index
from spotlane.gel.sizing.standards import LadderChoice
from spotlane.limits import MAX_LANES, check_limit

Points = Sequence[tuple[float, float]]
# A size that a person types names the rung within this share of it: 3000 is NEB's 3001.
SAME_RUNG = 0.015


@dataclass(eq=False)
class _Entry:
    """A lane with what belongs to it. `bands` is None until a new lane is measured."""

    lane: Lane
    bands: LaneBands | None = None
    choice: LadderChoice = field(default_factory=LadderChoice)


class Draft:
    """A copy of a result's lanes to change. Lanes and channels are numbered from 1."""

    def __init__(self, result: GelResult) -> None:
        self._result, self._ladder = result, result.sizing.ladder
        parts = zip(result.gel.lanes, result.measured, result.choices, strict=True)
        self._entries = [_Entry(*part) for part in parts]

    def finish(self) -> GelResult:
        """The corrected result, sized anew."""
        old, entries = self._result, self._entries
        measured = [entry.bands for entry in entries if entry.bands is not None]
        choices = [entry.choice for entry in entries]
        return assemble(
            old.image, old.settings, self._gel(), measured, choices, self._ladder, old.timings
        )

    def set_lane(self, number: int, points: Points, width: float | None) -> None:
        entry = self._entry(number)
        lane = replace(entry.lane, tie_points=_downward(points), width=width or entry.lane.width)
        entry.lane = checked_lane(replace(lane, confidence=1.0), self._result.gel)
        self._measure_changed(entry)

    def add_lane(self, points: Points, width: float | None) -> None:
        check_limit(len(self._entries) + 1, MAX_LANES, "lanes", "Measure one gel at a time.")
        lanes = [entry.lane for entry in self._entries]
        lane = checked_lane(Lane(_downward(points), width or 1.0), self._result.gel)
        if width is None:
            usual = [other.width for other in lanes] or [_width_on_image(lane, self._result.gel)]
            lane = replace(lane, width=float(np.median(usual)))
        entry = _Entry(replace(lane, tier=_tier_beside(lane, lanes)))
        self._entries.append(entry)
        self._renumber()
        tier = [other for other in self._entries if other.lane.tier == entry.lane.tier]
        for other, well in zip(tier, _wells([other.lane for other in tier]), strict=True):
            other.lane = replace(other.lane, well=well)
        self._measure_changed(entry)

    def remove_lane(self, number: int) -> None:
        self._entries.remove(self._entry(number))
        self._renumber()

    def add_band(self, number: int, channel: int, y: float) -> None:
        index = channel_index(self._result.gel, channel)
        self._set_bands(number, drawing.added(self._bands(number), index, y))

    def remove_band(self, number: int, channel: int, y: float) -> None:
        self._set_bands(
            number, np.delete(self._bands(number).bands, self._band(number, channel, y))
        )

    def split_band(self, number: int, channel: int, y: float) -> None:
        self._set_bands(
            number, drawing.split(self._bands(number), self._band(number, channel, y), y)
        )

    def resize_band(self, number: int, channel: int, y: float, top: float, bottom: float) -> None:
        band = self._band(number, channel, y)
        self._set_bands(number, drawing.resized(self._bands(number), band, top, bottom))

    def choose_ladder(
        self, numbers: Sequence[int] | None, ladder: str | Sequence[float] | None
    ) -> None:
        before = self._ladder
        if isinstance(ladder, str):
            # Edits may come from a browser or another person's folder, so they name no files.
            self._ladder = ladder_from_text(ladder)
            if self._ladder is None:
                raise unknown_ladder(ladder)
        elif ladder is not None:
            self._ladder = read_ladder(ladder)
        if self._ladder is None:
            raise InputError("Name the ladder, or give its sizes.")
        for entry, new in zip(
            self._entries, ladder_choices(numbers, len(self._entries)), strict=True
        ):
            keeps_pins = self._ladder == before and new.holds_ladder is not False
            entry.choice = replace(new, pins=entry.choice.pins if keeps_pins else ())

    def assign_size(self, number: int, channel: int, y: float, size: float | None) -> None:
        entry, band = self._entry(number), self._bands(number).bands[self._band(number, channel, y)]
        if self._result.settings.ladder_channel not in (None, channel):
            raise InputError(f"The ladder is in channel {self._result.settings.ladder_channel}.")
        rung = None if size is None else self._rung(size)
        pins = [
            pin
            for pin in entry.choice.pins
            if not band["top"] <= pin[1] < band["bottom"] and (rung is None or pin[2] != rung)
        ]
        pins.append((channel - 1, float(band["y"]), rung))
        steps = np.diff([pinned for _, _, pinned in sorted(pins) if pinned is not None])
        if not ((steps > 0).all() or (steps < 0).all()):
            raise InputError(f"Size {rung:g} is out of order with the sizes given in this lane.")
        entry.choice = LadderChoice(rung is not None or entry.choice.holds_ladder, tuple(pins))

    def _rung(self, size: float) -> float:
        if self._ladder is None:
            raise InputError("Choose a ladder before assigning its sizes.")
        nearest = min(self._ladder.sizes, key=lambda rung: abs(rung - size))
        if abs(nearest / size - 1) > SAME_RUNG:
            raise InputError(
                f"The ladder has no band of size {size:g}; the nearest is {nearest:g}."
            )
        return nearest

    def _gel(self) -> Gel:
        return replace(self._result.gel, lanes=tuple(entry.lane for entry in self._entries))

    def _entry(self, number: int) -> _Entry:
        if number > len(self._entries):
            raise InputError(f"There is no lane {number}: this gel has {len(self._entries)}.")
        return self._entries[number - 1]

    def _bands(self, number: int) -> LaneBands:
        bands = self._entry(number).bands
        assert bands is not None  # every edit leaves all lanes measured
        return bands

    def _band(self, number: int, channel: int, y: float) -> int:
        band = drawing.band_at(self._bands(number), channel_index(self._result.gel, channel), y)
        if band is None:
            raise InputError(f"Lane {number} has no band at y = {y:g} in channel {channel}.")
        return band

    def _set_bands(self, number: int, bands: Bands) -> None:
        entry, old, gel = self._entry(number), self._bands(number), self._result.gel
        strip = straighten(gel, lane_tracks([entry.lane], gel.signal.shape[1])[0], old.aperture)
        entry.bands = replace(measure_bands(strip, bands, old.covered), corrected=True)

    def _renumber(self) -> None:
        """Put the lanes in order, with tiers from 1 and wells from 1 in each."""
        lanes = in_reading_order([entry.lane for entry in self._entries])
        first = {lane.tier: lane.well for lane in sorted(lanes, key=lambda lane: -lane.well)}
        for entry, lane in zip(self._entries, lanes, strict=True):
            entry.lane = replace(lane, well=lane.well - first[lane.tier] + 1)
        self._entries.sort(key=lambda entry: lane_order(entry.lane))

    def _measure_changed(self, changed: _Entry) -> None:
        """Measure a new or moved lane, and those neighbours that must now share pixels with it."""
        gel, place = self._gel(), self._entries.index(changed)
        tracks, beside = gel.tracks, range(max(place - 1, 0), min(place + 2, len(self._entries)))
        for left, right in pairwise(beside):
            if (
                gel.lanes[left].tier == gel.lanes[right].tier
                and (tracks[right] - tracks[left] < 1).any()
            ):
                raise InputError("Lanes cannot cross or touch. Move the neighbouring lane first.")
        known = {index: entry.bands for index, entry in enumerate(self._entries) if entry.bands}
        room = apertures(gel.lanes, tracks)
        for index in set(beside) & set(known):
            old, new = known[index], room[index]
            if index != place and (old.aperture.left, old.aperture.right) == (new.left, new.right):
                continue
            del known[index]
            if old.corrected:
                strip = level(gel, tracks[index], new)
                kept = drawing.within(old.bands, strip.rows[0], strip.rows[-1])
                known[index] = replace(measure_bands(strip, kept), corrected=True)
        measured = survey_lanes(gel, self._result.settings.band_threshold, known)
        for entry, bands in zip(self._entries, measured, strict=True):
            entry.bands = bands


def _downward(points: Points) -> Floats:
    return np.array(sorted(points, key=lambda point: point[1]), np.float64)


def _tier_beside(lane: Lane, others: Sequence[Lane]) -> int:
    """The tier of the nearest lane that is level with this one, or else a new one."""
    beside = [other for other in others if lane.is_level_with(other)]
    if beside:
        return min(beside, key=lambda other: abs(other.middle - lane.middle)).tier
    return max((other.tier for other in others), default=0) + 1


def _wells(lanes: Sequence[Lane]) -> list[int]:
    """Well numbers for one tier, taking the closest lanes to be neighbours in the comb."""
    gaps = np.maximum(np.diff([lane.middle for lane in lanes]), 1.0)
    if not len(gaps):
        return [1]
    pitch = np.median(gaps[gaps <= 1.5 * np.quantile(gaps, 0.25)])
    return [1, *(1 + np.cumsum(np.maximum(np.rint(gaps / pitch), 1))).astype(int).tolist()]


def _width_on_image(lane: Lane, gel: Gel) -> float:
    """The width at half height of the brightest band on a lane, up to a quarter of the image's."""
    smooth = cv2.blur(gel.signal.sum(axis=0), (3, 3))
    track = lane_tracks([lane], len(smooth))[0]
    rows = np.flatnonzero(np.isfinite(track))
    x = np.clip(np.rint(track[rows]).astype(int), 0, smooth.shape[1] - 1)
    along = smooth[rows, x]
    peak = int(along.argmax())
    dim = np.flatnonzero(smooth[rows[peak]] < (along[peak] + np.median(along)) / 2) - x[peak]
    reach = max(smooth.shape[1] // 8, 2)
    return float(max(dim[dim > 0].min(initial=reach) - dim[dim < 0].max(initial=-reach) - 1, 3))
