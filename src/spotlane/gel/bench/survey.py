"""A first look at a picture of unknown scale: are there lanes, and about how far apart?"""

from dataclasses import dataclass

import numpy as np

from spotlane.gel.bench.network import LaneMaps, map_lanes
from spotlane.gel.bench.window import Window

WORKING_PITCH = 15.0
"""The distance between wells, in pixels, at which the network sees best."""

SURVEY_WIDTHS = (48, 128, 336)
"""At one of these widths, anything from 2 to 60 wells across the frame is near that pitch."""

WIDEST = 1600
SURVEY_AREA = 64_000
WORKING_AREA = 240_000
"""The width and the pixels that one look may take, which bound its time."""

PLAIN = 0.9
"""At the right scale, the best ridge of a gel is higher than this."""


@dataclass(frozen=True)
class Sighting:
    """How much of a picture looks like lanes, and the width that brings them to working pitch."""

    evidence: float
    width: float


def survey(window: Window) -> Sighting:
    """Look for bright lanes at each of a few scales, and keep the most convincing."""
    sightings = []
    for width in SURVEY_WIDTHS:
        maps = map_lanes(window.fitted(width, SURVEY_AREA).grey)
        zoom = _zoom(maps)
        # Far from its working scale the network may take a group of lanes, or a speck, for a lane.
        trust = np.exp(-(np.log(zoom) ** 2))
        sure = np.maximum(maps.centre - 0.7, 0) ** 2
        sightings.append(Sighting(float(trust * sure.sum()), width * zoom))
    return max(sightings, key=lambda sighting: sighting.evidence)


def close_look(window: Window, width: float) -> tuple[Window, LaneMaps]:
    """The window at working scale and its maps, starting from a `width` that may be off."""
    for _ in range(3):
        fitted = window.fitted(min(width, WIDEST), WORKING_AREA)
        maps = map_lanes(fitted.grey, both_ways=True)
        zoom = _zoom(maps)
        if 0.8 < zoom < 1.25 or maps.centre.max() < 0.5:
            break
        width = fitted.grey.shape[1] * zoom
    if 0.5 < _plainness(maps) < PLAIN:
        # A lone lane gives no pitch, and magnified too far it looks much like the clutter round it.
        coarser = window.fitted(0.6 * fitted.grey.shape[1], WORKING_AREA)
        second = map_lanes(coarser.grey, both_ways=True)
        if _plainness(second) > _plainness(maps):
            return coarser, second
    return fitted, maps


def _plainness(maps: LaneMaps) -> float:
    """The height of the plainest stretch of ridge, one pitch long."""
    return float(np.sort(maps.centre, axis=None)[-round(WORKING_PITCH / 2) :].mean())


def _zoom(maps: LaneMaps) -> float:
    return WORKING_PITCH / (2 * maps.typical(maps.pitch))
