"""Bands placed by hand. Each function gives a lane's new bands, ready to be measured."""

import numpy as np

from spotlane.errors import InputError
from spotlane.gel.bands.finding import BAND, Bands
from spotlane.gel.bands.volumes import LaneBands

# A band needs this many rows.
THINNEST = 1.0


def band_at(lane: LaneBands, channel: int, y: float) -> int | None:
    """The index of the band of `channel` (from 0) that covers row `y`, if any."""
    bands = lane.bands
    here = (bands["channel"] == channel) & (bands["top"] <= y) & (y < bands["bottom"])
    return int(here.argmax()) if here.any() else None


def added(lane: LaneBands, channel: int, y: float) -> Bands:
    """With a band round `y`, as thick as the lane's others. Inside a band, that one is shared."""
    if not lane.rows[0] <= y <= lane.rows[-1]:
        raise InputError(f"The lane does not reach y = {y:g}.")
    if (host := band_at(lane, channel, y)) is not None:
        if abs(lane.bands["y"][host] - y) < 2 * THINNEST:
            raise InputError(f"There is a band at y = {y:g} already.")
        return split(lane, host, (lane.bands["y"][host] + y) / 2)
    spans = lane.bands["bottom"] - lane.bands["top"]
    half = float(np.median(spans)) / 2 if len(spans) else max(lane.aperture.core / 2, 5)
    others = lane.bands[lane.bands["channel"] == channel]
    top = others["bottom"][others["y"] < y].max(initial=y - half)
    bottom = others["top"][others["y"] > y].min(initial=y + half)
    return np.concatenate([lane.bands, _drawn(lane, channel, top, bottom)])


def split(lane: LaneBands, index: int, y: float) -> Bands:
    """With one band cut in two at row `y`."""
    band = lane.bands[index]
    parts = [
        _drawn(lane, band["channel"], *ends) for ends in ((band["top"], y), (y, band["bottom"]))
    ]
    return np.concatenate([np.delete(lane.bands, index), *parts])


def resized(lane: LaneBands, index: int, top: float, bottom: float) -> Bands:
    """With new borders for one band. Neighbours give way, or merge if it takes their centre."""
    band, others = lane.bands[index], np.delete(lane.bands, index)
    new = _drawn(lane, band["channel"], top, bottom)
    same = others["channel"] == band["channel"]
    above, below = same & (others["y"] < top), same & (others["y"] > bottom)
    others["bottom"][above] = np.minimum(others["bottom"][above], top)
    others["top"][below] = np.maximum(others["top"][below], bottom)
    if top < band["y"] < bottom and (above | below | ~same).all():
        new["y"] = band["y"]  # the same peak keeps its size
    return np.concatenate([others[~same | above | below], new])


def within(bands: Bands, first: int, last: int) -> Bands:
    """The bands that remain on a lane that now runs from row `first` to `last`."""
    kept = bands[(bands["y"] >= first) & (bands["y"] <= last)]
    kept["top"], kept["bottom"] = (
        np.maximum(kept["top"], first - 0.5),
        np.minimum(kept["bottom"], last + 0.5),
    )
    return kept


def _drawn(lane: LaneBands, channel: int, top: float, bottom: float) -> Bands:
    """One band between two rows, centred on the upper half of what lies between them."""
    top, bottom = max(top, lane.rows[0] - 0.5), min(bottom, lane.rows[-1] + 0.5)
    if bottom - top < THINNEST:
        raise InputError("A band must cover at least one row of its lane, from top to bottom.")
    inside = (lane.rows >= top) & (lane.rows <= bottom)
    profile = (lane.profile[channel] - lane.background[channel]).astype(np.float64)
    part = profile[inside]
    weight = np.maximum(part - (part.min() + part.max()) / 2, 0) + np.finfo(np.float32).tiny
    y = np.clip(np.average(lane.rows[inside], weights=weight), top, bottom - 0.01)
    noise = float(np.median(np.abs(np.diff(profile)))) + np.finfo(np.float32).tiny
    return np.array(
        [(channel, y, top, bottom, (bottom - top) / 3, np.ptp(part) / noise, True)], BAND
    )
