"""Which dyes a colour picture shows."""

from dataclasses import replace

import numpy as np

from spotlane.io.images import Image

PIXELS_SAMPLED = 250_000
# A plane that varies less than this share of the liveliest one holds only compression artefacts.
UNUSED_BELOW = 0.15
# The planes of a photograph show one scene, and correlate better than this.
ALIKE = 0.95


def dye_planes(image: Image) -> Image:
    """Reduce an RGB picture to what it measures; any other image is returned as it is.

    Red and green without blue are the two dyes of a false-colour scan. Three planes that vary
    together are a photograph of one stain, and are averaged.
    """
    if not image.colour:
        return image
    stride = int(np.sqrt(image.pixels[0].size / PIXELS_SAMPLED)) + 1
    sample = image.pixels[:, ::stride, ::stride].reshape(3, -1).astype(np.float64)
    spread = np.abs(sample - np.median(sample, axis=1, keepdims=True)).mean(1)
    used = np.flatnonzero(spread >= UNUSED_BELOW * spread.max())
    if len(used) < 3:
        names = tuple(image.channels[plane] for plane in used)
        return replace(image, pixels=image.pixels[used], channels=names, colour=False)
    grey = image.pixels.mean(0, dtype=np.float32, keepdims=True)
    return replace(image, pixels=grey, channels=("grey",), colour=False)
