"""An image as a pyramid of 8-bit tiles, from which the browser composes what is in view.

A tile holds each channel's codes, not its colours, so that contrast and channels can be changed
without the original. Code 0 is the background's end of the range, whatever the polarity.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from .page import Picture

TILE = 512
# The finer quality mostly stores noise, at twice the size, which only a small image can afford.
FINE_QUALITY, PLAIN_QUALITY, SMALL_IMAGE_SAMPLES = 95, 75, 3_000_000
# Enough pixels to place the 99.9th percentile, and few enough to sort in milliseconds.
SAMPLE_PIXELS = 100_000
# The share of pixels that the opening contrast clips at the background's end and at the other.
CLIPPED = (0.01, 0.002)
# A scan's spots can cover less than that share; the window still spans this many times the
# background's own spread, so that noise is not shown as if it were signal.
LEAST_SPAN = 8


@dataclass(frozen=True)
class Scale:
    """How one channel's values become codes.

    A code is 255 * ((value - start) / (stop - start)) ** (1 / power).
    `black` and `white` are the opening contrast, as shares of the way from `start` to `stop`.
    """

    start: float
    stop: float
    power: int
    black: float
    white: float

    def encode(self, values: NDArray[Any]) -> NDArray[np.uint8]:
        """The code of each value."""
        share = values.astype(np.float32)
        share -= self.start
        share *= 1 / (self.stop - self.start)
        np.clip(share, 0, 1, out=share)
        if self.power == 2:
            np.sqrt(share, out=share)
        return np.asarray(cv2.convertScaleAbs(share, alpha=255), np.uint8)


def choose_scale(planes: NDArray[Any], dark: bool, crowded: bool = False) -> Scale:
    """One scale for (C, H, W) pixels.

    The backgrounds of a `crowded` picture's channels would add up to a haze, so they open as black.
    Deep images are coded by their square root, which keeps faint objects apart in 8 bits.
    """
    low, high = float(planes.min()), float(planes.max())
    if low == high:
        step = max(1.0, abs(low))
        return Scale(low, low - step if dark else low + step, 1, 0.0, 1.0)
    stride = max(1, math.isqrt(planes.size // SAMPLE_PIXELS))
    sample = np.sort(planes[:, ::stride, ::stride].astype(np.float64), axis=None)
    start, stop, sample = (high, low, sample[::-1]) if dark else (low, high, sample)
    places = (np.array([CLIPPED[0], 0.5, 1 - CLIPPED[1]]) * (sample.size - 1)).astype(int)
    black, middle, white = ((sample[places] - start) / (stop - start)).tolist()
    white = min(1.0, max(white, black + LEAST_SPAN * (middle - black)))
    if white <= black:
        black, white = 0.0, 1.0
    elif crowded:
        black = middle
    return Scale(start, stop, 1 if planes.dtype == np.uint8 else 2, black, white)


class Pyramid:
    """The tiles of a picture. Each pixel of level k stands for 2**k by 2**k pixels of the image."""

    def __init__(self, picture: Picture, finest: int = 0) -> None:
        """Prepare the levels from `finest` up to the one that fits in a tile."""
        self.picture = picture
        self.finest = finest
        pixels, dark = _finite(picture.pixels), picture.polarity == "dark"
        if picture.colour:
            self.scales = [choose_scale(pixels, dark)] * len(pixels)
        else:
            self.scales = [choose_scale(plane[None], dark, len(pixels) > 2) for plane in pixels]
        self.coarsest = max(finest, math.ceil(math.log2(max(pixels.shape[1:]) / TILE)))
        self._levels = [self._reduce(plane) for plane in pixels]

    def _reduce(self, plane: NDArray[Any]) -> dict[int, NDArray[Any]]:
        if plane.dtype not in (np.uint8, np.uint16, np.int16, np.float32):
            plane = plane.astype(np.float32)
        levels = {0: plane}
        for level in range(1, self.coarsest + 1):
            plane = _halve(plane)
            if level >= self.finest:
                levels[level] = plane
        return levels

    @cached_property
    def addresses(self) -> set[tuple[int, ...]]:
        """The channel, level, row and column of every tile, each from 0."""
        return {
            (channel, level, *place)
            for channel, levels in enumerate(self._levels)
            for level in range(self.finest, self.coarsest + 1)
            for place in np.ndindex(*(math.ceil(side / TILE) for side in levels[level].shape))
        }

    def codes(self, channel: int, level: int, row: int, column: int) -> NDArray[np.uint8]:
        """One tile; those on the right and bottom edges are smaller than `TILE`."""
        top, left = row * TILE, column * TILE
        values = self._levels[channel][level][top : top + TILE, left : left + TILE]
        return self.scales[channel].encode(values)

    def describe(self) -> dict[str, Any]:
        """What the browser needs to find, place and colour the tiles."""
        picture = self.picture
        count, height, width = picture.pixels.shape
        names = list(picture.channels) or [str(number + 1) for number in range(count)]
        return {
            "width": width,
            "height": height,
            "tile": TILE,
            "finest": self.finest,
            "coarsest": self.coarsest,
            "dark": picture.polarity == "dark",
            "colour": picture.colour,
            "gamma": picture.gamma,
            "channels": [
                {"name": name, **vars(scale)}
                for name, scale in zip(names, self.scales, strict=True)
            ],
        }


def finest_level(picture: Picture, samples: int) -> int:
    """The first level at which all channels together hold at most that many samples."""
    return max(0, math.ceil(math.log(picture.pixels.size / samples, 4)))


def tile_files(pyramid: Pyramid) -> dict[str, NDArray[Any]]:
    """Every tile as the bytes of a JPEG file, under the name "channel/level/row/column"."""
    small = pyramid.picture.pixels.size <= SMALL_IMAGE_SAMPLES
    options = (cv2.IMWRITE_JPEG_QUALITY, FINE_QUALITY if small else PLAIN_QUALITY)
    return {
        "/".join(map(str, address)): cv2.imencode(".jpg", pyramid.codes(*address), options)[1]
        for address in sorted(pyramid.addresses)
    }


def _finite(pixels: NDArray[Any]) -> NDArray[Any]:
    """The pixels, with the median in place of any that have no value."""
    if pixels.dtype.kind != "f" or (known := np.isfinite(pixels)).all():
        return pixels
    return np.where(known, pixels, np.median(pixels[known]) if known.any() else 0)


def _halve(plane: NDArray[Any]) -> NDArray[Any]:
    """Means of 2 by 2 pixels.

    Giving factors instead of a size keeps every level in register: OpenCV then rounds the size, and
    drops or keeps an odd last row without stretching the others.
    """
    if min(plane.shape) == 1:
        return plane[::2, ::2]
    return cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
