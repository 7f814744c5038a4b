"""Finding the lanes of an uncropped bench gel or blot: from the prepared signal to `Lane`s."""

from dataclasses import replace

import numpy as np

from spotlane.errors import AnalysisError
from spotlane.gel.bench.comb import (
    POSSIBLE,
    SURE,
    Candidates,
    with_empty_wells,
)
from spotlane.gel.bench.straightening import Tier, straighten
from spotlane.gel.bench.survey import close_look, survey
from spotlane.gel.bench.tiers import split_tiers
from spotlane.gel.bench.tracing import trace_lanes
from spotlane.gel.bench.window import Window
from spotlane.gel.lanes import Gel
from spotlane.gel.settings import GelSettings

STEEP = 5.0
"""Degrees of tilt from which the gel is looked at again, turned upright."""

NARROWEST = 3.5
"""Wells closer than this many image pixels cannot be told from magnified noise."""

MINOR_TIER = 0.25
"""A tier with less than this share of the main one's ridges must be plain to count."""


def find_bench_lanes(gel: Gel, settings: GelSettings) -> Gel:
    """The prepared `gel` with its loaded lanes, tier by tier.

    Raises:
        AnalysisError: If there is no lane, or fewer can be placed than `settings.lanes`.
    """
    whole = Window.on(gel.signal, settings)
    window, tiers = _look(whole, survey(whole).width)
    if not tiers:
        raise AnalysisError(
            "No lanes were found. If they run sideways, set the rotation to 90 or -90; otherwise "
            "set the polarity or a crop, or draw the lanes in review."
        )
    if abs(tilt := _tilt(window, tiers) - _turn(whole)) > STEEP:
        upright = whole.turned(tilt)
        again = _look(upright, window.grey.shape[1] * upright.grey.shape[1] / whole.grey.shape[1])
        if again[1]:
            whole, (window, tiers) = upright, again

    if settings.lanes is None:
        chosen = [tier.candidates.take(tier.loaded) for tier in tiers]
        warnings = _left_out(window, tiers)
    else:
        chosen, warnings = _likeliest(tiers, settings.lanes), ()
    filled = [(tier, some) for tier, some in zip(tiers, chosen, strict=True) if some.places.size]
    lanes = [
        lane
        for number, (tier, some) in enumerate(filled, 1)
        for lane in trace_lanes(window, tier, some, number, gel.signal.shape[1])
    ]
    return replace(gel, lanes=tuple(lanes), warnings=gel.warnings + warnings)


def _look(whole: Window, width: float) -> tuple[Window, list[Tier]]:
    """The window at working scale, and those of its tiers that hold lanes."""
    window, maps = close_look(whole, width)
    if maps.centre.max() < SURE or maps.typical(maps.pitch) * window.map_step < NARROWEST:
        return window, []
    tiers = [straighten(maps, top, bottom) for top, bottom in split_tiers(maps)]
    most = max(tier.ridges.weight.sum() for tier in tiers)

    def holds_lanes(tier: Tier) -> bool:
        strength = tier.candidates.strength[tier.loaded]
        minor = tier.ridges.weight.sum() < MINOR_TIER * most
        return bool(strength.size and (np.median if minor else np.max)(strength) >= SURE)

    return window, [tier for tier in tiers if holds_lanes(tier)]


def _tilt(window: Window, tiers: list[Tier]) -> float:
    """The clockwise turn of the image, in degrees, that would set the main tier upright."""
    main = max(tiers, key=lambda tier: tier.ridges.weight.sum())
    x, y = window.to_image[:2, :2] @ [main.warp.slope, 1]
    return float(np.degrees(np.arctan2(x, y)))


def _turn(window: Window) -> float:
    """The clockwise turn that `window` has had already, in degrees."""
    return float(np.degrees(np.arctan2(window.to_image[0, 1], window.to_image[1, 1])))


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
