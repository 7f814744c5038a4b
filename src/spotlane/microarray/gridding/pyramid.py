"""An image at halving resolutions, so that each step works at the coarsest one that will do."""

import cv2
import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats, Plane
from spotlane.kernels import map_threads

# An even number of rows, few enough that a strip stays in the processor's cache.
STRIP_ROWS = 64


class Pyramid:
    """The sum of an image's channels. Octave k has pixels `2**k` times as wide as the image's."""

    def __init__(self, pixels: NDArray[np.generic]) -> None:
        """Take (C, H, W) pixels, at least 2 x 2. Octave 0 is made only where it is asked for."""
        self._pixels = pixels
        self.shape: tuple[int, int] = (pixels.shape[1], pixels.shape[2])
        tops = range(0, self.shape[0] - 1, STRIP_ROWS)
        strips = map_threads(lambda top: _halve(self._summed(slice(top, top + STRIP_ROWS))), tops)
        self._reduced = [np.vstack(strips)]
        while min(self._reduced[-1].shape) >= 2:
            self._reduced.append(_halve(self._reduced[-1]))

    def octave_shape(self, octave: int) -> tuple[int, int]:
        return self.shape[0] >> octave, self.shape[1] >> octave

    def plane(self, octave: int, rows: slice = slice(None), columns: slice = slice(None)) -> Plane:
        """One octave, or a window of it."""
        if octave == 0:
            return self._summed(rows, columns)
        return self._reduced[octave - 1][rows, columns]

    def _summed(self, rows: slice, columns: slice = slice(None)) -> Plane:
        total = self._pixels[0, rows, columns].astype(np.float32)
        for channel in self._pixels[1:]:
            total += channel[rows, columns]
        return total


def to_image(xy: Floats, octave: int) -> Floats:
    """Convert an octave's pixel coordinates to the image's."""
    return (xy + 0.5) * 2.0**octave - 0.5


def to_octave(xy: Floats, octave: int) -> Floats:
    """Convert the image's pixel coordinates to an octave's."""
    return to_image(xy, -octave)


def _halve(plane: Plane) -> Plane:
    height, width = plane.shape[0] // 2, plane.shape[1] // 2
    even = plane[: 2 * height, : 2 * width]
    return np.asarray(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA))
