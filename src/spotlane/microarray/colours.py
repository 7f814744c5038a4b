"""Which dyes a colour picture shows."""

from dataclasses import replace

import numpy as np

from spotlane.io.images import Image

PIXELS_SAMPLED = 250_000
# A plane holds only what compression leaked into it if its mean is under this share of the next
# brighter one's: 0.3 was seen in false-colour JPEGs. A weak second dye gets more benefit of doubt.
UNUSED_THIRD, UNUSED_SECOND = 0.45, 0.1


def dye_planes(image: Image) -> Image:
    """Reduce an RGB picture to what it measures; any other image is returned as it is.

    Red and green without blue are the two dyes of a false-colour scan. Three planes that all hold
    light are a photograph of one stain, and are averaged.
    """
    if not image.colour:
        return image
    stride = int(np.sqrt(image.pixels[0].size / PIXELS_SAMPLED)) + 1
    means = image.pixels[:, ::stride, ::stride].mean((1, 2))
    third, second, first = np.sort(means)
    if third < UNUSED_THIRD * second or second < UNUSED_SECOND * first:
        used = np.flatnonzero(means >= (first if second < UNUSED_SECOND * first else second))
        names = tuple(image.channels[plane] for plane in used)
        return replace(image, pixels=image.pixels[used], channels=names, colour=False)
    grey = image.pixels.mean(0, dtype=np.float32, keepdims=True)
    return replace(image, pixels=grey, channels=("grey",), colour=False)
