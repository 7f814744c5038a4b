"""Finding and measuring the bands of a gel's lanes, and telling them from what only looks so."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from spotlane.gel.bands.finding import Relief, find_bands
from spotlane.gel.bands.strips import apertures, level
from spotlane.gel.bands.volumes import LaneBands, measure_bands
from spotlane.gel.lanes import Gel

# Unmixing is never exact. Under a band of another dye, one lower than this share of it is its echo.
ECHO = 0.08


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
    highest = _highest(list(reliefs.values()), list(measured.values()), len(gel.channels))
    while reliefs:
        index, relief = reliefs.popitem()
        bands = find_bands(relief, threshold, highest)
        if gel.crosstalk is not None:
            bands = bands[dye_share(relief.heights, bands, relief.strip.rows[0]) > ECHO]
        lane = measure_bands(relief.strip, bands)
        if (lane.volume <= 0).any():
            lane = measure_bands(relief.strip, lane.bands[lane.volume > 0], lane.covered)
        measured[index] = lane
    return tuple(measured[index] for index in range(len(gel.lanes)))


def dye_share(
    heights: NDArray[np.float32], bands: NDArray[np.void], first_row: int
) -> NDArray[np.float64]:
    """Each band's height over that of the highest dye at its row; `heights` is (C, n)."""
    there = heights[:, np.rint(bands["y"]).astype(int) - first_row].astype(np.float64)
    own = there[bands["channel"], np.arange(len(bands))]
    return np.asarray(own / np.maximum(there.max(axis=0), np.finfo(np.float32).tiny))


def _highest(
    reliefs: Sequence[Relief], known: Sequence[LaneBands], channels: int
) -> NDArray[np.float64]:
    """(C,): the brightness per pixel of the gel's highest band."""
    highest = np.max([np.zeros(channels), *(relief.highest for relief in reliefs)], axis=0)
    for lane in known:
        np.maximum.at(highest, lane.bands["channel"], lane.height / (2 * lane.aperture.core))
    return np.asarray(highest)
