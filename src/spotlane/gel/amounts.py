"""From volumes to amounts: masses by the ladder, and corrections for loading."""

from collections.abc import Mapping, Sequence

import numpy as np

from spotlane.arrays import Floats, Mask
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
) -> Floats:
    """(lanes, C): ng per unit of volume, NaN outside the ladder's channel or without its masses.

    It is the median over a tier's rungs, which a merged or half-hidden one does not move. `load`
    is the ng of ladder in a lane.
    """
    factors = np.full((len(lanes), len(gel.channels)), np.nan)
    for members in tiers(gel).values():
        ratios = _ratios(lanes, members, sizing, load)
        if pooled := [ratio for lane in ratios.values() for ratio in lane]:
            factors[members, sizing.standards[min(ratios)].channel] = np.median(pooled)
    return factors


def mass_warnings(gel: Gel, lanes: Sequence[LaneBands], sizing: Sizing) -> list[str]:
    """A warning if a tier's ladder cannot be weighed, or its lanes disagree on a nanogram."""
    for members in tiers(gel).values():
        ratios = _ratios(lanes, members, sizing, None)
        loads = [np.median(lane) for lane in ratios.values() if lane]
        if ratios and not loads:
            return ["Every band of a ladder is saturated or cut off, so it gives no masses."]
        if loads and max(loads) > UNEQUAL_LOADS * min(loads):
            return [
                "The ladder lanes differ much in brightness, so the masses are in doubt. If their "
                "loads differ, name in ladder_lanes only those with the stated one."
            ]
    return []


def _ratios(
    lanes: Sequence[LaneBands], members: Sequence[int], sizing: Sizing, load: float | None
) -> dict[int, list[float]]:
    """For each ladder lane among `members`, the mass per volume of the rungs fit to weigh."""
    if sizing.ladder is None or sizing.ladder.masses is None:
        return {}
    masses = sizing.ladder.masses_at(load)
    return {
        index: [
            masses[rung] / lanes[index].volume[band]
            for band, rung in zip(standard.bands, standard.rungs, strict=True)
            if lanes[index].volume[band] > 0 and not lanes[index].doubts[band] & UNFIT_TO_WEIGH
        ]
        for index, standard in sizing.standards.items()
        if index in members
    }


def loading(
    gel: Gel,
    lanes: Sequence[LaneBands],
    artefacts: Sequence[Mask],
    sizing: Sizing,
    settings: GelSettings,
) -> tuple[Floats, Mask]:
    """(lanes, C) each: the volume to divide by, or NaN, and whether it is missing or saturated."""
    shape = len(lanes), len(gel.channels)
    volumes, bad = np.full(shape, np.nan), np.zeros(shape, bool)
    if settings.normalize == "none":
        return volumes, bad
    eligible: dict[int, Mask] = {}
    for members in tiers(gel).values():
        smile = Smile.of([lanes[index] for index in members])
        for index in members:
            if index not in sizing.standards or gel.crosstalk is not None:  # it holds a sample
                eligible[index] = _eligible(lanes[index], index, sizing, smile, settings)
                if settings.normalize == "total":
                    eligible[index] &= ~artefacts[index]
    sources = _sources(lanes, eligible, shape[1], settings)
    for index, mask in eligible.items():
        lane = lanes[index]
        for channel, source in enumerate(sources):
            bands = np.flatnonzero(mask & (lane.bands["channel"] == source))
            if settings.normalize == "control" and len(bands):
                bands = bands[[lane.volume[bands].argmax()]]
            total = lane.volume[bands].sum()
            volumes[index, channel] = total if total > 0 else np.nan
            bad[index, channel] = total <= 0 or (lane.doubts[bands] & UNFIT_TO_WEIGH).any()
    return volumes, bad


def _sources(
    lanes: Sequence[LaneBands],
    eligible: Mapping[int, Mask],
    channels: int,
    settings: GelSettings,
) -> list[int]:
    """For each channel, the one that it is normalised by.

    A control is one protein, so it is taken where it is largest, not from its bleed-through.
    """
    if settings.control_channel:
        return [settings.control_channel - 1] * channels
    if settings.normalize == "total":
        return list(range(channels))
    totals = np.zeros(channels)
    for index, mask in eligible.items():
        np.add.at(totals, lanes[index].bands["channel"][mask], lanes[index].volume[mask])
    return [int(totals.argmax())] * channels


def _eligible(
    lane: LaneBands, index: int, sizing: Sizing, smile: Smile, settings: GelSettings
) -> Mask:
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
