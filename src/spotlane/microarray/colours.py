"""Which dyes a colour picture shows."""

from dataclasses import replace
from itertools import compress

import numpy as np

from spotlane.arrays import Mask
from spotlane.io.images import Image

PIXELS_SAMPLED = 250_000
# A plane holds only what compression leaked into it if its mean is under this share of the next
# brighter one's: 0.3 was seen in false-colour JPEGs. A weak second dye gets more benefit of doubt.
UNUSED_THIRD, UNUSED_SECOND = 0.45, 0.1
AVERAGED = (
    "Red, green and blue were averaged, as for a photograph of one stain. "
    "If they are three dyes, give --channels 1,2,3."
)


def dye_planes(image: Image) -> Image:
    """Reduce an RGB picture to what it measures; any other image is returned as it is.

    Red and green without blue are the two dyes of a false-colour scan. Three planes that all hold
    light are a photograph of one stain, and are averaged. But bright spots in more than 8 bits
    are a scan that was saved as RGB: there, every plane that holds anything is a dye.
    """
    if not image.colour:
        return image
    stride = int(np.sqrt(image.pixels[0].size / PIXELS_SAMPLED)) + 1
    sample = image.pixels[:, ::stride, ::stride].reshape(3, -1)
    means = sample.mean(1)
    third, second, first = np.sort(means)
    if image.linear and means.sum() > np.median(sample, axis=1).sum():
        return _planes(image, sample.max(1) > sample.min(1))
    if second < UNUSED_SECOND * first:
        return _planes(image, means == first)
    if third < UNUSED_THIRD * second:
        return _planes(image, means > third)
    grey = image.pixels.mean(0, dtype=np.float32, keepdims=True)
    warnings = (*image.warnings, AVERAGED)
    return replace(image, pixels=grey, channels=("grey",), colour=False, warnings=warnings)


def _planes(image: Image, used: Mask) -> Image:
    names = tuple(compress(image.channels, used))
    return replace(image, pixels=image.pixels[used], channels=names, colour=False)
