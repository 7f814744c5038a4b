"""Learning the slide's typical spot, its noise and the shift of its channels from a sample."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats, Indices, Mask
from spotlane.errors import InputError
from spotlane.imaging.robust import MAD_TO_SIGMA
from spotlane.io.images import Image
from spotlane.microarray.background import Background, fit_background
from spotlane.microarray.cells import Cells, Cutter
from spotlane.microarray.contrast import Contrast
from spotlane.microarray.grid import Grid
from spotlane.microarray.model import SpotModel
from spotlane.microarray.registration import refine_shifts
from spotlane.microarray.segmentation.dirt import find_dirt
from spotlane.microarray.segmentation.methods import ON_ENHANCED_IMAGE
from spotlane.microarray.segmentation.outline import trace_outlines
from spotlane.microarray.segmentation.presence import assess_presence
from spotlane.microarray.settings import MicroarraySettings

SPOTS_SAMPLED, PIXELS_SAMPLED = (30, 400), 400_000
STRONGEST_SAMPLED = 8  # for the screens on which hardly any spot lights up
FEWEST_CLEAR_SPOTS = 5
# Open-minded at first, and never so strict afterwards that an odd spot cannot show its shape.
FIRST_SIZE_SPREAD, LEAST_SIZE_SPREAD = 0.3, 0.1
FIRST_WAVINESS, LEAST_WAVINESS = 0.12, 0.04
# Spots tell their size if their waviness is below this, or if they are among this roundest share.
ROUND_ENOUGH, ROUNDEST_SHARE = 0.1, 0.15
WIDEST_SPOT = 1.5  # pitches: a diameter beyond it was most likely given in um
FINEST_STEP = 1e-5  # of the range: floats are taken to resolve no more than 16 bits do
SMALLEST_RADIUS = 1.0  # px
# A spot's colour is patchy beyond this many SDs of the slide's, and this times the noise.
MOTTLE_SDS, LEAST_MOTTLE_LIMIT = 3.0, 1.35
LEAST_GAIN_STEP = 0.3  # so that noiseless colour, as of a tinted grey image, leaves some gain
# Noise is taken to be tied over up to this many pixels, by optics, a membrane's grain or JPEG.
CORRELATION_LAGS = 8


def survey(image: Image, grid: Grid, settings: MicroarraySettings) -> SpotModel:
    """Build the model of a slide from a few hundred of its positions."""
    model = _first_guess(image, grid, settings)
    if not len(grid.xy):
        return model
    if (settings.spot_diameter or 0) > WIDEST_SPOT * grid.pitch:
        raise InputError(
            f"The spots are {grid.pitch:.0f} pixels apart, so they cannot be "
            f"{settings.spot_diameter:g} wide. Give spot_diameter in pixels."
        )
    rows = _sample(image, grid, model.radius)
    unpinned = np.full(len(grid.xy), np.nan)
    for look in range(2):
        cells = Cutter(image, grid, model, unpinned).cut(rows)
        if not look:
            model = replace(model, noise=_finest_step(cells))
        background = fit_background(cells, model.noise_floor)
        model = replace(model, correlation=_correlation(background, model.radius))
        model = _learn_spots(cells, background, model, grid.pitch)
        if settings.spot_diameter:
            model = replace(model, radius=cells.radius[0])
        if settings.align_channels:  # the second look finds what the first fell short by
            model = replace(model, shift=refine_shifts(model.shift, background, grid.pitch))
        model = replace(model, noise=np.maximum(model.noise, np.median(background.noise, axis=0)))
    return model


def _sample(image: Image, grid: Grid, radius: float) -> Indices:
    count = int(np.clip(PIXELS_SAMPLED / (4 * radius) ** 2, *SPOTS_SAMPLED))
    # The golden ratio spreads the sample evenly without falling in step with rows or blocks.
    spread = (np.arange(count) * (np.sqrt(5) - 1) / 2 % 1 * len(grid.xy)).astype(np.intp)
    rise = rough_contrast(image, grid) * (-1 if grid.dark else 1)
    return np.union1d(spread, np.argsort(rise, kind="stable")[-STRONGEST_SAMPLED:])


def rough_contrast(image: Image, grid: Grid) -> Floats:
    """(n,): four pixels of each spot less the four corners of its cell, by their medians."""
    square = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
    corners = square * (1, 1 - 2 / 3 * abs(grid.stagger)) @ grid.steps
    points = grid.xy + np.vstack([grid.radius * square, corners])[:, None]
    x, y = np.rint(points).astype(np.intp).T
    height, width = image.shape
    light = image.pixels[:, y.clip(0, height - 1), x.clip(0, width - 1)].sum(0, dtype=np.float64)
    spot, glass = np.sort(light.reshape(-1, 2, 4))[..., 1:3].mean(2).T
    return np.asarray(spot - glass)


def _ceiling(image: Image, dark: bool) -> float:
    """Where the spots clip. Dark ones clip at zero, unless the image goes below it."""
    if image.saturation is None or (dark and image.pixels.min() < 0):
        return np.inf
    return 0.0 if dark else float(image.saturation)


def _first_guess(image: Image, grid: Grid, settings: MicroarraySettings) -> SpotModel:
    channels = len(image.pixels)
    enhanced = settings.segmentation in ON_ENHANCED_IMAGE
    radius = settings.spot_diameter / 2 if settings.spot_diameter else grid.radius
    return SpotModel(
        radius=float(np.clip(radius, SMALLEST_RADIUS, max(grid.pitch, SMALLEST_RADIUS))),
        size_spread=FIRST_SIZE_SPREAD,
        waviness=FIRST_WAVINESS,
        shift=np.zeros((channels, 2)),
        noise=np.ones(channels),
        gain=np.zeros(channels),
        correlation=np.ones(channels),
        most_mottle=np.inf,
        ceiling=_ceiling(image, grid.dark),
        contrast=Contrast.of(image.pixels, grid.dark) if enhanced else None,
    )


def _finest_step(cells: Cells) -> Floats:
    """Each channel's smallest step in value. A background clipped to black has no other noise."""
    steps = []
    for plane in np.moveaxis(cells.pixels[:, :, ::3, ::3], 1, 0):
        levels = np.unique(plane).astype(np.float64)
        least = FINEST_STEP * np.ptp(levels)
        steps.append(max(np.diff(levels).min(), least) if len(levels) > 1 else 1.0)
    return np.array(steps)


def _correlation(background: Background, radius: float) -> Floats:
    """The variance of the mean of a spot-sized patch of glass, over that of independent pixels."""
    width = np.sqrt(np.pi) * radius
    clean = background.clean[::4, None]
    noise = background.net[::4] / background.noise[::4, :, None, None].astype(np.float32) * clean
    power = np.sum(noise**2, axis=(0, 2, 3)) / max(clean.sum(), 1) + 1e-12
    total = np.ones(len(power))
    for along, used in ((noise, clean), (noise.mT, clean.mT)):
        ties = sum(
            (1 - lag / width)
            * np.sum(along[..., lag:] * along[..., :-lag], axis=(0, 2, 3))
            / max(np.sum(used[..., lag:] & used[..., :-lag]), 1)
            for lag in range(1, min(int(width), CORRELATION_LAGS) + 1)
        )
        total *= np.maximum(1 + 2 * ties / power, 1)
    return total


def _learn_spots(cells: Cells, background: Background, model: SpotModel, pitch: float) -> SpotModel:
    """Take size, waviness and photon noise from the brighter half of the clear spots."""
    presence = assess_presence(cells, background, model)
    outlines = trace_outlines(presence.blend, cells, model)
    clear = presence.traceable & np.isfinite(background.level[:, 0])
    if clear.sum() < FEWEST_CLEAR_SPOTS:
        return model
    clear &= outlines.level >= np.median(outlines.level[clear])
    terms = outlines.terms[clear]
    waves = np.sqrt(np.sum(terms[:, 3:] ** 2, axis=1) / 2) / terms[:, 0]
    # Where most spots are smeared into comets, only the round ones tell their size.
    sizes = terms[waves <= max(np.quantile(waves, ROUNDEST_SHARE), ROUND_ENOUGH), 0]
    radius, waviness = np.median(sizes), min(np.median(waves), FIRST_WAVINESS)
    spread = MAD_TO_SIGMA * np.median(np.abs(sizes / radius - 1))
    model = replace(
        model,
        radius=float(max(min(radius, pitch / 2), SMALLEST_RADIUS)),
        size_spread=float(max(spread, LEAST_SIZE_SPREAD)),
        waviness=float(max(waviness, LEAST_WAVINESS)),
        gain=_grain(background.net[clear], background.noise[clear], outlines.inside[clear]),
    )
    inside = outlines.inside & cells.own & clear[:, None, None]
    # The grain includes the spots' texture. Channels share that, so their colour shows the noise.
    for _ in range(2 if len(model.gain) > 1 else 0):
        mottle = find_dirt(inside, presence.blend, outlines.level, background, model)[1][clear]
        usual, high = np.quantile(mottle, [0.5, 0.84])
        model = replace(
            model,
            gain=model.gain * max(usual**2, LEAST_GAIN_STEP),
            most_mottle=max((high / max(usual, 1e-9)) ** MOTTLE_SDS, LEAST_MOTTLE_LIMIT),
        )
    return model


def _grain(net: NDArray[np.float32], noise: Floats, inside: Mask) -> Floats:
    """Each channel's variance per unit of signal. Over 2 x 2 pixels, any slope cancels."""
    whole = (inside[:, 1:, 1:] & inside[:, :-1, 1:] & inside[:, 1:, :-1] & inside[:, :-1, :-1])[
        :, None
    ]
    count = np.maximum(whole.sum((2, 3)), 1)
    variance = np.sum(np.diff(np.diff(net, axis=2), axis=3) ** 2, (2, 3), where=whole) / 4 / count
    signal = np.sum(net[..., 1:, 1:], (2, 3), where=whole) / count
    gain = np.median((variance - noise**2) / np.maximum(signal, noise), axis=0)
    return np.asarray(np.maximum(gain, 0), np.float64)
