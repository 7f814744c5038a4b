"""Candidates: the points on which the image's gradients converge.

Each gradient is scaled to about unit length first. A faint bead then answers as strongly as its
hundredfold brighter neighbour, and the shallow valley between touching beads parts them.
"""

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats, Plane
from spotlane.imaging.subpixel import peak_offsets
from spotlane.kernels import kernel

# Beads are looked at with a radius between this and twice this, where they are large enough.
WORKING_RADIUS = 3.5
# Gaussian sigmas in radii: of the gradient, and of the pooling of its divergence.
_GRADIENT_SIGMA, _POOLING_SIGMA = 0.18, 0.35
_LEAST_SIGMA = 0.6
# A gradient counts as whole from this many times the noise, or this share of the strongest ones.
_NOISE_SOFTNESS, _RANGE_SOFTNESS = 4.0, 0.005
# A perfect cone converges by 1, and white noise seldom by more than this.
_LEAST_CONVERGENCE = 0.2
# The lower quartile of the length of a two-dimensional standard normal vector.
_RAYLEIGH_QUARTILE = 0.7585
_SAMPLE_SIDE = 150
# Pixels beyond 2 to this power, or its inverse, are rescaled: their squares would not fit float32.
_SAFE_EXPONENT = 30


class Pyramid:
    """An image and its halvings, each made when it is first needed."""

    def __init__(self, plane: Plane) -> None:
        exponent = int(np.frexp(cv2.norm(plane, cv2.NORM_INF))[1])
        self._levels = [plane if abs(exponent) < _SAFE_EXPONENT else np.ldexp(plane, -exponent)]

    @property
    def shape(self) -> tuple[int, ...]:
        return self._levels[0].shape

    def level(self, number: int) -> Plane:
        while len(self._levels) <= number:
            size = [max(1, side // 2) for side in self._levels[-1].shape[::-1]]
            half = cv2.resize(self._levels[-1], size, interpolation=cv2.INTER_AREA)
            self._levels.append(cast("Plane", half))
        return self._levels[number]


@dataclass(frozen=True)
class View:
    """An image prepared for beads of one size. Lengths are in the view's own pixels.

    Attributes:
        smooth: The image, shrunk and lightly smoothed.
        convergence: Positive amid a bright bead, negative amid a dark one.
        radius: The radius that is looked for.
        zoom: Image pixels per view pixel, along x and y.
        noise: The deviation of the change in `smooth` over one radius, where nothing is.
    """

    smooth: Plane
    convergence: Plane
    radius: float
    zoom: Floats
    noise: float

    def to_image(self, xy: Floats) -> Floats:
        return (xy + 0.5) * self.zoom - 0.5


def view_at(pyramid: Pyramid, radius: float) -> View:
    """Prepare the image for beads of `radius` image pixels."""
    plane = pyramid.level(max(0, int(np.log2(radius / WORKING_RADIUS))))
    zoom = np.divide(pyramid.shape, plane.shape)[::-1]
    radius /= float(zoom.mean())
    smooth = _blur(plane, max(_GRADIENT_SIGMA * radius, _LEAST_SIGMA))
    noise, strong = _gradient_levels(smooth)
    softness = np.float32(max(_NOISE_SOFTNESS * noise, _RANGE_SOFTNESS * strong))
    sigma = _POOLING_SIGMA * radius
    gain = np.float32(-sigma / np.sqrt(np.pi / 2))  # makes a perfect cone's convergence 1
    convergence = _blur(_divergence(smooth, softness, gain), sigma)
    return View(smooth, convergence, radius, zoom, max(noise, 1e-4 * strong) * radius)


def find_peaks(view: View, sign: int) -> tuple[Floats, NDArray[np.float32]]:
    """Sub-pixel (n, 2) candidates for bright (`sign` 1) or dark (-1) beads, and their strength."""
    field = view.convergence if sign > 0 else -view.convergence
    highest = cv2.dilate(field, np.ones((3, 3), np.uint8))
    row, column = np.divmod(
        np.flatnonzero((field >= highest) & (field > _LEAST_CONVERGENCE)), field.shape[1]
    )
    strength = field[row, column]
    return np.column_stack([column, row]) + peak_offsets(field, column, row), strength


def _gradient_levels(smooth: Plane) -> tuple[float, float]:
    """The gradient's noise and its strongest length, from a raster that turns with the image."""
    stride = max(1, int(np.sqrt(smooth.size)) // _SAMPLE_SIDE)
    halves = [np.arange(1, (side + 1) // 2, stride) for side in smooth.shape]
    rows, columns = (np.r_[h, side - 1 - h] for h, side in zip(halves, smooth.shape, strict=True))
    strips = smooth[np.add.outer(rows, [-1, 0, 1]).ravel()]
    dx, dy = (
        cv2.Sobel(strips, -1, *order, scale=1 / 8)[1::3, columns] for order in ((1, 0), (0, 1))
    )
    lengths = np.sort(np.sqrt(dx * dx + dy * dy), axis=None)
    lengths = lengths[lengths > 0]  # padding and clipped areas say nothing of the noise
    if not lengths.size:
        return 1.0, 1.0
    quiet, strong = lengths[[lengths.size // 4, int(0.999 * lengths.size)]].tolist()
    return quiet / _RAYLEIGH_QUARTILE, strong


def _blur(plane: Plane, sigma: float) -> Plane:
    side = 2 * int(3 * sigma + 0.5) + 1
    return cast("Plane", cv2.GaussianBlur(plane, (side, side), sigma))


@kernel
def _divergence(plane: Plane, softness: np.float32, gain: np.float32) -> Plane:
    """The divergence of the softly normalised Sobel gradient, in one pass over the image."""
    height, width = plane.shape
    out = np.empty_like(plane)
    # The last three rows of the field, with a margin of zeros.
    along, down = np.zeros((3, width + 2), np.float32), np.zeros((3, width + 2), np.float32)
    floor, half = np.float32(8) * softness, np.float32(0.5) * gain
    for y in range(height + 1):
        new_along, new_down = along[y % 3], down[y % 3]
        if 0 < y < height - 1:
            above, row, below = plane[y - 1], plane[y], plane[y + 1]
            for x in range(width - 2):
                falling, rising = below[x + 2] - above[x], above[x + 2] - below[x]
                dx = falling + rising + np.float32(2) * (row[x + 2] - row[x])
                dy = falling - rising + np.float32(2) * (below[x + 1] - above[x + 1])
                scale = half / (np.sqrt(dx * dx + dy * dy) + floor)
                new_along[x + 2], new_down[x + 2] = dx * scale, dy * scale
        else:
            for x in range(width + 2):
                new_along[x] = new_down[x] = 0
        if y > 0:
            middle, old_down, result = along[(y + 2) % 3], down[(y + 1) % 3], out[y - 1]
            for x in range(width):
                result[x] = (middle[x + 2] - middle[x]) + (new_down[x + 1] - old_down[x + 1])
    return out
