"""From a picture of a bench gel to a signal in which bands are positive."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from spotlane.gel.bench.survey import survey
from spotlane.gel.bench.window import Window, quarter_turns
from spotlane.gel.lanes import Gel
from spotlane.gel.settings import GelSettings
from spotlane.io.images import Image, find_ceiling

CLEAR_POLARITY = 2.0
"""How many times more like lanes one polarity must look than the other, to go without a warning."""

MINOR_COLOUR = 0.2
"""A colour with less weight than this may clip without the band counting as saturated."""


def turn_upright(image: Image, settings: GelSettings) -> Image:
    """Make the quarter turns of `settings.rotation`, as lanes must run down the picture.

    No pixel is interpolated. The rest of the rotation only guides the search for lanes.
    """
    turns = quarter_turns(settings) % 4
    if not turns:
        return image
    note = (
        f"The image was turned {90 * turns} degrees clockwise; x and y refer to the turned image."
    )
    return replace(
        image,
        pixels=np.ascontiguousarray(np.rot90(image.pixels, -turns, axes=(1, 2))),
        valid=None if image.valid is None else np.ascontiguousarray(np.rot90(image.valid, -turns)),
        warnings=(*image.warnings, note),
    )


def prepare_bench(image: Image, settings: GelSettings) -> Gel:
    """The gel without lanes: a colour picture made grey, dark bands inverted, clipping marked."""
    if image.colour:
        weights = colour_weights(image.pixels)
        signal = np.einsum("c,chw->hw", weights, image.pixels, dtype=np.float32)[None]
        channels: tuple[str, ...] = ("1",)
        measured = image.pixels[weights >= MINOR_COLOUR]
    else:
        signal, channels, measured = image.pixels.astype(np.float32), image.channels, image.pixels

    dark, warnings = _polarity(signal, settings)
    if dark:
        np.subtract(signal.max(axis=(1, 2), keepdims=True), signal, out=signal)
        # An inverted picture from a 12-bit camera clips well above zero.
        piled_up = find_ceiling(-measured.astype(np.float32))
        saturated = (measured == (0 if piled_up is None else -piled_up)).any(axis=0)
    else:
        saturated = (measured >= (image.saturation or np.inf)).any(axis=0)
    return Gel(signal, channels, saturated if saturated.any() else None, (), warnings, dark)


def colour_weights(pixels: NDArray[np.generic]) -> NDArray[np.float32]:
    """Weights (3,) that sum to 1, each as large as the contrast of band-like detail in its colour.

    A stain shows in one or two colours, while the lamp's glare often fills another.
    """
    step = max(max(pixels.shape) // 400, 1)
    contrast = []
    for plane in pixels[:, ::step, ::step].astype(np.float32):
        bars = cv2.blur(plane, (9, 3)) - cv2.blur(plane, (9, 13))
        contrast.append(float(bars.std()) + 1e-12)
    return np.array(contrast, np.float32) / np.float32(sum(contrast))


def _polarity(signal: NDArray[np.float32], settings: GelSettings) -> tuple[bool, tuple[str, ...]]:
    """Whether the bands are dark: the histogram cannot tell, as margins and trays sway it."""
    if settings.polarity != "auto":
        return settings.polarity == "dark", ()
    window = Window.on(signal, settings)
    bright, dark = survey(window).evidence, survey(window.inverted()).evidence
    if CLEAR_POLARITY * min(bright, dark) <= max(bright, dark):
        return dark > bright, ()
    doubt = (
        f"The bands were taken to be {'dark' if dark > bright else 'bright'}, but the opposite "
        "looks nearly as likely. If that is wrong, set the polarity."
    )
    return dark > bright, (doubt,)
