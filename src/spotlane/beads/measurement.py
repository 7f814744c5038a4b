"""Measuring every mapped bead that a read-out shows, lit or dark, and the beads beside them."""

import numpy as np
import polars as pl

from spotlane.arrays import Floats, Indices, Mask
from spotlane.beads.detection import Beads, Photometry
from spotlane.beads.flags import Flag
from spotlane.beads.maps import BeadMap
from spotlane.beads.matching import Match, Pattern, as_points, pair_nearest
from spotlane.beads.readings import SAME_BEAD, inside, read_places
from spotlane.imaging.robust import MAD_TO_SIGMA
from spotlane.io.images import Image

# In radii: a foreign bead this near reaches the part of a bead that is measured.
_OVERLAP = 1.6
# Around each bead, enough detected beads are taken for this many to be paired on average. Where
# under this share of that are, as a sound fit gives a few times in a thousand, it has failed.
_WITNESSES, _TOO_FEW = 12, 0.4
_MOST_WITNESSES = 64
# The background's median is about as good as the mean of this many pixels.
_BACKGROUND_PIXELS = 40
_FEWEST_DARK_BEADS = 10
# A noiseless picture is given this much noise, as a share of its brightest bead.
_LEAST_NOISE = 1e-5


def measure_map(
    image: Image, found: Beads, bead_map: BeadMap, match: Match
) -> tuple[pl.DataFrame, float]:
    """The beads in view, mapped ones first, and the standard deviation of an empty place's signal.

    The flags are those that a bead has by itself, before it is compared with its analyte's others.
    """
    mapped = _in_view(image, found, bead_map, match)
    expected, radius = mapped.select("x", "y").to_numpy(), mapped["radius"].to_numpy()
    pairs = pair_nearest(Pattern(found.xy), as_points(expected), SAME_BEAD * radius)
    foreign = np.setdiff1d(np.arange(len(found.xy)), pairs[:, 0])
    xy, radius = np.r_[expected, found.xy[foreign]], np.r_[radius, found.radius[foreign]]
    xy[pairs[:, 1]] = found.xy[pairs[:, 0]]
    miss = np.full(xy.shape, np.nan)
    miss[pairs[:, 1]] = xy[pairs[:, 1]] - expected[pairs[:, 1]]
    light = read_places(image, found, xy, radius)

    unmapped = np.arange(len(xy)) >= len(mapped)
    doubts = {
        Flag.UNMAPPED: unmapped,
        Flag.UNVERIFIED: _unverified(xy, found, np.intersect1d(pairs[:, 0], match.pairs[:, 1])),
        Flag.UNCERTAIN_BATCH: np.r_[mapped["flag"] != Flag.OK.value, np.zeros(len(foreign), bool)],
        Flag.EDGE: ~inside(image, xy, radius) | np.isnan(light.signal),
        Flag.OVERLAPPED: _distance(xy, xy[unmapped]) < _OVERLAP * radius,
        Flag.SATURATED: light.peak >= (image.saturation or np.inf),
    }
    table = pl.DataFrame(
        {
            "x": xy[:, 0],
            "y": xy[:, 1],
            "radius": radius,
            "batch": mapped["batch"].extend_constant(None, len(foreign)),
            "analyte": mapped["analyte"].extend_constant(None, len(foreign)),
            "signal": light.signal,
            "background": light.background,
            "residual_x": miss[:, 0],
            "residual_y": miss[:, 1],
            "flag": np.select(
                list(doubts.values()), [flag.value for flag in doubts], Flag.OK.value
            ),
            "clipped": doubts[Flag.SATURATED],
            "accepted": np.zeros(len(xy), bool),
        }
    )
    return table.fill_nan(None), _dark_noise(light)


def _in_view(image: Image, found: Beads, bead_map: BeadMap, match: Match) -> pl.DataFrame:
    """The map's beads whose centres the picture shows, at their places and sizes in it."""
    beads = bead_map.kept
    xy = match.to_query(beads.select("x", "y").to_numpy())
    # A batch's beads are alike, and a signal must not depend on how large a bead happened to look.
    radius = beads.select(pl.col("radius").median().over("batch")).to_series().to_numpy()
    radius = radius * np.median(found.radius[match.pairs[:, 1]] / radius[match.pairs[:, 0]])
    placed = beads.with_columns(x=xy[:, 0], y=xy[:, 1], radius=radius)
    return placed.filter(inside(image, xy, 0 * radius)).sort("batch", maintain_order=True)


def _unverified(xy: Floats, found: Beads, agreeing: Indices) -> Mask:
    """Where the detected beads have ceased to agree with the map, as across a seam or a droplet."""
    paired = np.zeros(len(found.xy), bool)
    paired[agreeing] = True
    count = min(_WITNESSES * len(paired) // max(len(agreeing), 1), _MOST_WITNESSES, len(paired))
    witnesses = paired[Pattern(found.xy).nearest(as_points(xy), count)[1]].sum(axis=1)
    return np.asarray(witnesses < _TOO_FEW * count * paired.mean())


def _distance(xy: Floats, others: Floats) -> Floats:
    if not len(others):
        return np.full(len(xy), np.inf)
    return Pattern(others).nearest(as_points(xy))[0][:, 0]


def _dark_noise(light: Photometry) -> float:
    """From the pixels' noise, or from the beads that read below zero if the background is rough."""
    read = np.isfinite(light.signal)
    signal = light.signal[read]
    noise = np.median(light.noise[read] * np.sqrt(1 / light.area[read] + 1 / _BACKGROUND_PIXELS))
    if (signal < 0).sum() >= _FEWEST_DARK_BEADS:
        noise = max(noise, -MAD_TO_SIGMA * np.median(signal[signal < 0]))
    return float(max(noise, _LEAST_NOISE * abs(signal).max()))
