"""Tracing a spot's outline: an edge on each of 24 rays, and a smooth curve through those edges.

The curve is a short Fourier series in the angle, r = r0 + a1 cos t + b1 sin t + ..., so it has no
holes and a doughnut is measured whole. Its terms are drawn toward the slide's typical spot as
far as the noise demands: a bright spot keeps its own shape, a faint one gets the expected disc.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats, Mask
from spotlane.kernels import kernel
from spotlane.microarray.cells import Cells
from spotlane.microarray.model import SpotModel
from spotlane.microarray.selection import median_of

RAYS, HARMONICS = 24, 4
TERMS = 2 * HARMONICS + 1
_ORDER = (np.arange(TERMS) + 1) // 2
# (TERMS, RAYS): 1, cos t, sin t, cos 2t, sin 2t, ...
BASIS = np.cos(
    _ORDER[:, None] * np.arange(RAYS) * 2 * np.pi / RAYS
    - np.pi / 2 * ((np.arange(TERMS) % 2 == 0) & (_ORDER > 0))[:, None]
)

# Lengths along a ray, in expected radii.
SAMPLES_PER_RADIUS = 12
FIRST_EDGE, SAMPLES = 4, 24  # samples: an edge lies between a third of a radius and two radii
EDGE_WIDTH = 0.25  # how far to either side of an edge the light is compared
FAINT_EDGE = 6.0  # SDs of the background; the width shrinks for edges that are higher
CENTRE_SPREAD = 0.2  # how far the grid is trusted to be from a spot's centre
SEARCH = (0.35, 0.2, 0.12)  # how far from the curve an edge is sought, round by round
# Pixels by which blur moves the edge of a domed spot in, and that of a ring out, however bright.
RADIUS_ERROR = 0.2
CAP = 0.85  # of the spot's level: the step from a bright core to its skirt is no outline
FADE = 0.85  # the share of its light that a ray keeps with each sample beyond its cell
# The log-odds that one ray may give to its edge. Beyond it, texture limits more than noise does.
SUREST_EDGE = 14.0
# Light this many times the spot's level, plus so many SDs, is dirt and hides the edge.
DIRT_RATIO, DIRT_SDS = 2.2, 4.5


@dataclass(frozen=True, eq=False)
class Outlines:
    """The outlines of n spots.

    Attributes:
        inside: (n, S, S) the pixels within them.
        terms: (n, TERMS) their Fourier series, in pixels.
        level: (n,) the brightness of each spot's brightest ring, in SDs of the background.
    """

    inside: Mask
    terms: Floats
    level: Floats


def trace_outlines(
    blend: NDArray[np.float32], cells: Cells, model: SpotModel, *, circles: bool = False
) -> Outlines:
    """Trace the spots in (n, S, S) pictures whose background is 0 with an SD of 1."""
    # Drops are smooth: the amplitude of a harmonic falls as one over its order.
    falloff = np.where(_ORDER > 1, 1 / np.maximum(_ORDER, 1), 0)
    spread = falloff * model.waviness / np.sqrt(np.sum(falloff**2) / 2) * (not circles)
    spread[:3] = model.size_spread, CENTRE_SPREAD, CENTRE_SPREAD
    inside = np.zeros(blend.shape, np.bool_)
    terms, level = np.empty((len(blend), TERMS)), np.empty(len(blend))
    correlation = float(model.correlation.mean())
    _trace(blend, cells.own, cells.centre, cells.radius, spread, correlation, inside, terms, level)
    return Outlines(inside, terms, level)


@kernel
def _trace(
    blend: NDArray[np.float32],
    own: Mask,
    centre: Floats,
    radius: Floats,
    spread: Floats,
    correlation: float,
    inside: Mask,
    terms: Floats,
    level: Floats,
) -> None:
    rays, ring = np.empty((SAMPLES, RAYS), np.float32), np.empty(RAYS, np.float32)
    odds, edges = np.empty((SAMPLES, RAYS)), np.empty(RAYS)
    for n in range(len(blend)):
        x, y, step = centre[n, 0], centre[n, 1], radius[n] / SAMPLES_PER_RADIUS
        # The first look finds the centre. Only from there can a ring be told from dirt.
        for look in range(2):
            _sample_rays(blend[n], own[n], x, y, step, rays)
            level[n] = _brightest_ring(rays, ring)
            height = max(level[n], 1.0)
            # A wide filter moves the edge of a ring out and that of a dome in. Light allows less.
            sharpen = min(max(FAINT_EDGE / height, 0.4), 1.0) if look else 1.0
            width = sharpen * max(EDGE_WIDTH * radius[n], 1.0)
            pixels_per_edge = width * min(2 * np.pi * radius[n] / RAYS, 1.0)
            sureness = min(height**2 * pixels_per_edge / (2 * np.sqrt(correlation)), SUREST_EDGE)
            dirt = DIRT_RATIO * height + DIRT_SDS if look else np.inf
            _edge_odds(rays, height, dirt, np.exp(-step / width), sureness, odds)
            _fit_curve(odds, spread, (width / step / sureness) ** 2, edges, terms[n])
            for term in range(TERMS):
                terms[n, term] *= step
            trust = 1 / (1 + (RADIUS_ERROR / (spread[0] * radius[n])) ** 2)
            terms[n, 0] = radius[n] + trust * (terms[n, 0] - radius[n])
            if not look:
                x, y = x + terms[n, 1], y + terms[n, 2]
        _fill(terms[n], x, y, inside[n])


@kernel
def _sample_rays(
    picture: NDArray[np.float32],
    own: Mask,
    x0: float,
    y0: float,
    step: float,
    rays: NDArray[np.float32],
) -> None:
    last, one = len(picture) - 1.001, np.uint64(1)  # unsigned indices need no check for negatives
    for j in range(SAMPLES):
        for k in range(RAYS):
            x = min(max(x0 + (j + 0.5) * step * BASIS[1, k], 0.0), last)
            y = min(max(y0 + (j + 0.5) * step * BASIS[2, k], 0.0), last)
            column, row = np.uint64(np.int32(x)), np.uint64(np.int32(y))
            x, y = x - column, y - row
            above = picture[row, column] * (1 - x) + picture[row, column + one] * x
            below = picture[row + one, column] * (1 - x) + picture[row + one, column + one] * x
            rays[j, k] = above * (1 - y) + below * y
            # Past its cell a ray fades out. Zeros there would draw an edge round any glare.
            if j and not own[row + np.uint64(y > 0.5), column + np.uint64(x > 0.5)]:
                rays[j, k] = min(rays[j, k], FADE * rays[j - 1, k])


@kernel
def _brightest_ring(rays: NDArray[np.float32], ring: NDArray[np.float32]) -> float:
    """The highest median around the centre, from half a radius out: a speck cannot raise it."""
    level = 0.0
    for j in range(SAMPLES_PER_RADIUS // 2, 4 * SAMPLES_PER_RADIUS // 3, 2):
        for k in range(RAYS):
            ring[k] = rays[j, k]
        level = max(level, median_of(ring, RAYS))
    return level


@kernel
def _edge_odds(
    rays: NDArray[np.float32],
    height: float,
    dirt: float,
    decay: float,
    sureness: float,
    odds: Floats,
) -> None:
    """The log-odds that the light falls from sample j - 1 to sample j (Shen and Castan's filter).

    Light is capped, at 1.5 SDs over `CAP`, so that only a fall to the glass counts.
    """
    for j in range(SAMPLES):
        for k in range(RAYS):
            light = min(rays[j, k] / height, CAP + 1.5 / height)
            rays[j, k] = CAP / 2 if rays[j, k] > dirt else light
    for k in range(RAYS):
        odds[0, k] = rays[0, k]
    for j in range(1, SAMPLES):
        for k in range(RAYS):
            odds[j, k] = decay * odds[j - 1, k] + (1 - decay) * rays[j - 1, k]
    for j in range(SAMPLES - 2, -1, -1):
        for k in range(RAYS):
            rays[j, k] = decay * rays[j + 1, k] + (1 - decay) * rays[j, k]
    for j in range(SAMPLES):
        for k in range(RAYS):
            odds[j, k] = sureness * (odds[j, k] - rays[j, k])


@kernel
def _fit_curve(
    odds: Floats,
    spread: Floats,
    edge_variance: float,
    edges: Floats,
    terms: Floats,
) -> None:
    """Start from the likeliest circle; then seek the edges near the curve and refit it, in turn.

    All lengths are in samples.
    """
    best = -np.inf
    for term in range(TERMS):
        terms[term] = 0.0
    for j in range(FIRST_EDGE, SAMPLES - 1):
        score = -0.5 * ((j / SAMPLES_PER_RADIUS - 1) / spread[0]) ** 2
        for k in range(RAYS):
            score += 0.5 * odds[j, k]  # halved: no outline is a circle, so its rays err together
        if score > best:
            best, terms[0] = score, j
    for search in SEARCH:
        reach = search * SAMPLES_PER_RADIUS
        for k in range(RAYS):
            expected = 0.0
            for term in range(TERMS):
                expected += terms[term] * BASIS[term, k]
            edge = _likeliest_edge(odds, k, expected, reach)
            edges[k] = min(max(edge, expected - 1.5 * reach), expected + 1.5 * reach)
        noise = 2 / RAYS * min(0.2 + 2 * edge_variance, reach**2)
        for term in range(TERMS):
            found = 0.0
            for k in range(RAYS):
                found += edges[k] * BASIS[term, k] * 2 / RAYS
            prior = (spread[term] * SAMPLES_PER_RADIUS) ** 2
            terms[term] = found * prior / (prior + noise) if term else found / 2


@kernel
def _likeliest_edge(odds: Floats, ray: int, expected: float, reach: float) -> float:
    """Where the odds, less a Gaussian cost for leaving the curve, peak between the samples."""
    cost = 0.5 / reach**2
    best, peak = -np.inf, FIRST_EDGE
    for j in range(FIRST_EDGE, SAMPLES - 1):
        score = odds[j, ray] - cost * (j - expected) ** 2
        peak = j if score > best else peak
        best = max(score, best)
    before = best - odds[peak - 1, ray] + cost * (peak - 1 - expected) ** 2
    after = best - odds[peak + 1, ray] + cost * (peak + 1 - expected) ** 2
    if before <= 0 or after <= 0:
        return float(peak)
    return peak + 0.5 * (before - after) / (before + after)  # type: ignore[no-any-return]


@kernel
def _fill(terms: Floats, x0: float, y0: float, inside: Mask) -> None:
    swing = 0.0
    for order in range(1, HARMONICS + 1):
        swing += np.sqrt(terms[2 * order - 1] ** 2 + terms[2 * order] ** 2)
    least, most = max(terms[0] - swing, 0.75), terms[0] + swing + 0.75
    for y in range(max(int(y0 - most), 0), min(int(y0 + most) + 1, len(inside))):
        for x in range(max(int(x0 - most), 0), min(int(x0 + most) + 1, len(inside))):
            distance = np.sqrt((x - x0) ** 2 + (y - y0) ** 2)
            edge = least
            if least <= distance < most:
                across, down = (x - x0) / distance, (y - y0) / distance
                edge, cos, sin = terms[0], 1.0, 0.0
                for order in range(1, HARMONICS + 1):
                    cos, sin = cos * across - sin * down, sin * across + cos * down
                    edge += terms[2 * order - 1] * cos + terms[2 * order] * sin
            inside[y, x] = distance < edge
