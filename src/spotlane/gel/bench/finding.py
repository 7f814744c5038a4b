"""Finding the lanes of an uncropped bench gel or blot: from the prepared signal to `Lane`s."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spotlane.errors import AnalysisError
from spotlane.gel.bench.comb import POSSIBLE, SURE, Candidates, with_empty_wells
from spotlane.gel.bench.straightening import Tier
from spotlane.gel.bench.survey import close_look, survey
from spotlane.gel.bench.tiers import Cut, divide
from spotlane.gel.bench.tilt import fit_of, tilt_of
from spotlane.gel.bench.tracing import trace_lanes
from spotlane.gel.bench.window import Window
from spotlane.gel.lanes import Gel, in_reading_order, lane_order
from spotlane.gel.settings import GelSettings

STEEP = 5.0
"""Degrees of tilt from which the gel is looked at again, turned upright."""

NARROWEST = 3.5
"""Wells closer than this many image pixels cannot be told from magnified noise."""

MINOR_TIER = 0.25
"""A tier with less than this share of the main one's ridges must be plain to count."""


class _Reading(NamedTuple):
    """A window at working scale, those of its tiers that hold lanes, and the cuts in doubt."""

    window: Window
    tiers: list[Tier]
    unsure: list[Cut]


def find_bench_lanes(gel: Gel, settings: GelSettings) -> Gel:
    """The prepared `gel` with its loaded lanes, tier by tier.

    Raises:
        AnalysisError: If there is no lane, or fewer can be placed than `settings.lanes`.
    """
    reading = _read_upright(Window.on(gel.signal, settings), settings.tiers)
    window, tiers, _ = reading
    warnings = _unsure_tiers(reading, settings.tiers)
    if settings.lanes is None:
        chosen = [tier.candidates.take(tier.loaded) for tier in tiers]
        warnings += _left_out(window, tiers)
    else:
        chosen = _likeliest(tiers, settings.lanes)
    filled = [(tier, some) for tier, some in zip(tiers, chosen, strict=True) if some.places.size]
    lanes = [
        lane
        for number, (tier, some) in enumerate(filled, 1)
        for lane in trace_lanes(window, tier, some, number, gel.signal.shape[1])
    ]
    return replace(
        gel,
        lanes=tuple(sorted(in_reading_order(lanes), key=lane_order)),
        warnings=gel.warnings + warnings,
    )


def _read_upright(whole: Window, count: int | None) -> _Reading:
    """Read the window; and again, turned, if its lanes prove to lean steeply."""
    first = _look(whole, survey(whole).width, count)
    if not first.tiers:
        raise AnalysisError(
            "No lanes were found. If they run sideways, set the rotation to 90 or -90; otherwise "
            "set the polarity or a crop, or draw the lanes in review."
        )
    tilt = tilt_of(first.window, first.tiers)
    if abs(tilt) < STEEP:
        return first
    upright = whole.turned(tilt)
    zoom = first.window.grey.shape[1] / whole.grey.shape[1]
    second = _look(upright, zoom * upright.grey.shape[1], count)
    return second if fit_of(second.tiers) > fit_of(first.tiers) else first


def _look(whole: Window, width: float, count: int | None) -> _Reading:
    """Read the window at working scale, as `count` tiers if that is known."""
    window, maps = close_look(whole, width)
    if maps.centre.max() < SURE or maps.typical(maps.pitch) * window.map_step < NARROWEST:
        return _Reading(window, [], [])
    tiers, unsure = divide(maps, count)
    most = max(tier.ridges.weight.sum() for tier in tiers)

    def holds_lanes(tier: Tier) -> bool:
        strength = tier.candidates.strength[tier.loaded]
        minor = not count and tier.ridges.weight.sum() < MINOR_TIER * most
        return bool(strength.size and (np.median if minor else np.max)(strength) >= SURE)

    return _Reading(window, [tier for tier in tiers if holds_lanes(tier)], unsure)


def _unsure_tiers(reading: _Reading, count: int | None) -> tuple[str, ...]:
    """A warning where the division into tiers is in doubt, or is not the one asked for."""
    window, tiers, unsure = reading
    if count and count != len(tiers):
        return (f"Lanes were found in {len(tiers)} of the {count} tiers.",)
    places = [
        f"x = {x:.0f}" if cut.upright else f"y = {y:.0f}"
        for cut in sorted(unsure, key=lambda cut: cut.y)
        for x, y in window.from_map(np.array([[cut.x, cut.y]]))
    ]
    if not places:
        return ()
    return (
        f"It is not clear whether a new tier, gel or membrane begins near {', '.join(places)}. "
        f"The image was read as {len(tiers)}; if that is wrong, give the number of tiers.",
    )


def _likeliest(tiers: list[Tier], count: int) -> list[Candidates]:
    """Each tier's share of the `count` strongest candidates, filling empty wells if need be."""
    pools = [
        with_empty_wells(tier.candidates.take(tier.candidates.strength > POSSIBLE / 3), tier.pitch)
        for tier in tiers
    ]
    strength = np.concatenate([pool.strength for pool in pools])
    if len(strength) < count:
        raise AnalysisError(
            f"Only {len(strength)} of the {count} lanes can be placed. Count only the lanes from "
            "the first that shows something to the last, or draw the others in review."
        )
    chosen = np.isin(np.arange(len(strength)), np.argsort(-strength, kind="stable")[:count])
    parts = np.split(chosen, np.cumsum([len(pool.places) for pool in pools])[:-1])
    return [pool.take(part) for pool, part in zip(pools, parts, strict=True)]


def _left_out(window: Window, tiers: list[Tier]) -> tuple[str, ...]:
    """A warning that names the candidates that nearly counted as lanes."""
    columns = [
        f"{window.from_map(np.array([place, tier.top + tier.warp.middle[1]]))[0]:.0f}"
        for tier in tiers
        for place in tier.candidates.places[~tier.loaded & (tier.candidates.strength > POSSIBLE)]
    ]
    if not columns:
        return ()
    return (
        f"What may be a faint lane was left out near x = {', '.join(columns)}. "
        "If it is one, give the number of lanes or add it in review.",
    )
