"""From volumes to amounts: masses by the ladder, and corrections for loading."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from spotlane.gel.bands.volumes import LaneBands
from spotlane.gel.flags import Flag
from spotlane.gel.lanes import Gel
from spotlane.gel.settings import GelSettings
from spotlane.gel.sizing.scale import Sizing, tiers
from spotlane.gel.sizing.smile import Smile, place

# A protein runs within this share of its nominal size.
CONTROL_SIZE_TOLERANCE = 0.15
# Pipetting and uneven staining explain less than this factor between ladder lanes.
UNEQUAL_LOADS = 1.5
UNFIT_TO_WEIGH = Flag.SATURATED.bit | Flag.TRUNCATED.bit


def mass_per_volume(
    gel: Gel, lanes: Sequence[LaneBands], sizing: Sizing, load: float | None
) -> NDArray[np.float64]:
    """(lanes, C): ng per unit of volume, NaN outside the ladder's channel or without its masses.

    It is the median over a tier's rungs, which a merged or half-hidden one does not move. `load`
    is the ng of ladder in a lane.
    """
    factors = np.full((len(lanes), len(gel.channels)), np.nan)
    if sizing.ladder is None or sizing.ladder.masses is None:
        return factors
    masses = sizing.ladder.masses_at(load)
    for members in tiers(gel).values():
        standards = [sizing.standards[index] for index in members if index in sizing.standards]
        ratios = [
            masses[rung] / lanes[one.lane].volume[band]
            for one in standards
            for band, rung in zip(one.bands, one.rungs, strict=True)
            if lanes[one.lane].volume[band] > 0
            and not lanes[one.lane].doubts[band] & UNFIT_TO_WEIGH
        ]
        if ratios:
            factors[members, standards[0].channel] = np.median(ratios)
    return factors


def mass_warnings(gel: Gel, lanes: Sequence[LaneBands], sizing: Sizing) -> list[str]:
    """A warning if the ladder lanes of a tier disagree on how bright a nanogram is."""
    if sizing.ladder is None or sizing.ladder.masses is None:
        return []
    masses = np.array(sizing.ladder.masses)
    for members in tiers(gel).values():
        standards = [sizing.standards[index] for index in members if index in sizing.standards]
        loads = [
            np.median(lanes[one.lane].volume[one.bands] / masses[one.rungs]) for one in standards
        ]
        if loads and max(loads) > UNEQUAL_LOADS * min(loads):
            return [
                "The ladder lanes differ much in brightness, so the masses are in doubt. If their "
                "loads differ, name in ladder_lanes only those with the stated one."
            ]
    return []


def loading(
    gel: Gel, lanes: Sequence[LaneBands], sizing: Sizing, settings: GelSettings
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """(lanes, C) each: the volume to divide by, or NaN, and whether it is missing or saturated."""
    shape = len(lanes), len(gel.channels)
    volumes, bad = np.full(shape, np.nan), np.zeros(shape, bool)
    if settings.normalize == "none":
        return volumes, bad
    for members in tiers(gel).values():
        smile = Smile.of([lanes[index] for index in members])
        for index in members:
            if index in sizing.standards and gel.crosstalk is None:
                continue  # a ladder lane holds no sample
            lane = lanes[index]
            eligible = _eligible(lane, index, sizing, smile, settings)
            for channel in range(shape[1]):
                source = settings.control_channel - 1 if settings.control_channel else channel
                bands = np.flatnonzero(eligible & (lane.bands["channel"] == source))
                if settings.normalize == "control" and len(bands):
                    bands = bands[[lane.volume[bands].argmax()]]
                total = lane.volume[bands].sum()
                volumes[index, channel] = total if total > 0 else np.nan
                bad[index, channel] = total <= 0 or (lane.doubts[bands] & UNFIT_TO_WEIGH).any()
    return volumes, bad


def _eligible(
    lane: LaneBands, index: int, sizing: Sizing, smile: Smile, settings: GelSettings
) -> NDArray[np.bool_]:
    """The bands that lie where the control is said to; all of them if nothing is said."""
    y = lane.bands["y"]
    if settings.control_y is not None:
        level = y - smile.sag(place(lane), y)
        reach = np.maximum(lane.aperture.core, lane.bands["thickness"])
        return np.asarray(abs(level - settings.control_y) <= reach)
    if settings.control_size is None:
        return np.ones(len(y), bool)
    scale = sizing.scales[index]
    size = np.full(len(y), np.nan) if scale is None else scale.size_at(y)
    return abs(size / settings.control_size - 1) <= CONTROL_SIZE_TOLERANCE
