"""Finding and measuring the bands of a gel's lanes, and telling them from what only looks so."""

from collections.abc import Iterable, Mapping

import cv2
import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats, Mask
from spotlane.gel.bands.finding import NARROW, Relief, find_bands
from spotlane.gel.bands.strips import Strip, apertures, level
from spotlane.gel.bands.volumes import LaneBands, measure_bands, touching
from spotlane.gel.lanes import Gel

# Unmixing is never exact. Under a band of another dye, one lower than this share of it is its echo.
ECHO = 0.08
# Dirt leaves this share of its volume in specks, and what most columns see of it is
# below so many thresholds or thinner than this share of the lane's width.
DIRT_STRAY, DIRT_STRENGTH, DIRT_THICKNESS = 0.4, 2.5, 0.08
# At a step, the profile falls on one side by less than this share of its fall on the other.
STEP = 0.25
# A stripe goes on at this share of its height on both sides of the lane. Bands that touch do too,
# so it must also be thick for the lane's width, and low beside the gel's highest band.
STRIPE_BESIDE, STRIPE_THICKNESS, STRIPE_HEIGHT = 0.7, 0.25, 0.05


def survey_lanes(
    gel: Gel, threshold: float, known: Mapping[int, LaneBands] | None = None
) -> tuple[LaneBands, ...]:
    """The bands of every lane of `gel`. Those in `known`, by index, are taken as they are."""
    measured = dict(known or {})
    tracks = gel.tracks
    reliefs = {
        index: Relief.of(level(gel, tracks[index], aperture))
        for index, aperture in enumerate(apertures(gel.lanes, tracks))
        if index not in measured
    }
    highest = highest_bands(measured.values(), len(gel.channels))
    highest = np.max([highest, *(relief.highest for relief in reliefs.values())], axis=0)
    while reliefs:
        index, relief = reliefs.popitem()
        measured[index] = _survey_lane(relief, threshold, highest, gel.crosstalk is not None)
    return tuple(measured[index] for index in range(len(gel.lanes)))


def _survey_lane(relief: Relief, threshold: float, highest: Floats, unmixed: bool) -> LaneBands:
    strip = relief.strip
    bands, trimmed = find_bands(relief, threshold, highest)
    if unmixed:
        real = dye_share(relief.heights, bands, strip.rows[0]) > ECHO
        bands, trimmed = bands[real], trimmed[real]
    lane = measure_bands(strip, bands)
    false = (lane.volume <= 0) | _is_dirt(lane, threshold)
    false |= _is_step(strip, lane) | _is_stripe(lane, highest)
    if false.any():
        lane = measure_bands(strip, bands[~false])
    if (trimmed[~false] == lane.bands).all():
        return lane
    # The background still passes under the shoulders, as it would if they were bands.
    return measure_bands(strip, trimmed[~false], lane.covered)


def dye_share(heights: NDArray[np.float32], bands: NDArray[np.void], first_row: int) -> Floats:
    """Each band's height over that of the highest dye at its row; `heights` is (C, n)."""
    there = heights[:, np.rint(bands["y"]).astype(int) - first_row].astype(np.float64)
    own = there[bands["channel"], np.arange(len(bands))]
    return np.asarray(own / np.maximum(there.max(axis=0), np.finfo(np.float32).tiny))


def highest_bands(lanes: Iterable[LaneBands], channels: int) -> Floats:
    """(C,): the brightness per pixel of the highest band in these lanes."""
    highest = np.zeros(channels)
    for lane in lanes:
        np.maximum.at(highest, lane.bands["channel"], lane.brightness)
    return highest


def _is_dirt(lane: LaneBands, threshold: float) -> Mask:
    """Specks that lie in a row, and fibres that cross the lane nearly level."""
    weak = lane.bands["strength"] < DIRT_STRENGTH * threshold
    thin = lane.bands["thickness"] < DIRT_THICKNESS * 2 * lane.aperture.core
    return np.asarray((lane.stray > DIRT_STRAY * lane.volume) & (weak | thin))


def _is_step(strip: Strip, lane: LaneBands) -> Mask:
    """The edge of a gel or of a smear.

    A shoulder looks the same, but it leans on a neighbour and ends at the lane's usual level.
    """
    bands, last = lane.bands, len(strip.rows) - 1
    smooth = cv2.blur(strip.agreed, (3, 1))
    rows = np.rint([bands[name] - strip.rows[0] for name in ("y", "top", "bottom")]).astype(int)
    peak, top, bottom = smooth[bands["channel"], np.clip(rows, 0, last)]
    leans = np.where(top > bottom, *touching(bands))
    low, high = np.minimum(top, bottom), np.maximum(top, bottom)
    usual = np.sort(smooth[:, :: 1 + last // 100])
    shoulder = leans & (usual[bands["channel"], usual.shape[1] // 3] < (peak + low) / 2)
    return np.asarray((peak - high < STEP * (peak - low)) & ~shoulder)


def _is_stripe(lane: LaneBands, highest: Floats) -> Mask:
    """Ripples of the background, such as a membrane's rim, which take no notice of the lane."""
    low = lane.brightness < STRIPE_HEIGHT * highest[lane.bands["channel"]]
    thick = lane.bands["thickness"] > STRIPE_THICKNESS * max(2 * lane.aperture.core, NARROW)
    return np.asarray(low & thick & (lane.beside.min(axis=1) > STRIPE_BESIDE))
