"""Automatic contrast enhancement, after Shao et al. (2015), PLoS ONE 10(8): e0133025."""

from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

FULL_SCALE = 65535.0  # the paper's images, and so its constants, are of 16 bits
GAIN_TIMES_CONTRAST = 10000.0  # our choice: our copy of the paper lost the constant
WINDOW, WINDOWS_PER_EDGE, TRIALS = 10, 3, 10
PIXELS_SAMPLED = 1_000_000


@dataclass(frozen=True, eq=False)
class Contrast:
    """Multiplies what is brighter than the background, the more so the flatter the image is.

    Each attribute is shaped (channels, 1, 1). `zero` and `scale` map the image onto 16 bits,
    where `background` is the level above which `gain` applies.
    """

    zero: NDArray[np.float32]
    scale: NDArray[np.float32]
    background: NDArray[np.float32]
    gain: NDArray[np.float32]

    @classmethod
    def of(cls, pixels: NDArray[Any], dark: bool) -> Self:
        """Learn the enhancement of a (channels, H, W) image."""
        sign = np.float32(-1 if dark else 1)
        stride = int(np.sqrt(pixels[0].size / PIXELS_SAMPLED)) + 1
        terms = []
        for plane in pixels:
            sample = sign * plane[::stride, ::stride]
            scale = FULL_SCALE / (float(np.ptp(sample)) or 1.0)
            level = scale * (_background_level(plane, sign) - sample.min())
            gain = GAIN_TIMES_CONTRAST / max(scale * contrast_degree(sample), 1.0)
            terms.append((sample.min(), scale, level, max(gain, 1.0)))
        return cls(*np.array(terms, np.float32).T[:, :, None, None])

    def enhance(self, planes: NDArray[np.float32]) -> NDArray[np.float32]:
        """Enhance (..., channels, H, W) pixels, negated beforehand if the spots are dark."""
        levels = (planes - self.zero) * self.scale
        levels = np.where(levels > self.background, levels * self.gain, levels).clip(0, FULL_SCALE)
        for plane in levels.reshape(-1, *levels.shape[-2:]):
            plane[:] = cv2.medianBlur(plane, 3)
        return levels


def contrast_degree(values: NDArray[Any]) -> float:
    """Tamura's contrast: the SD over the fourth root of the kurtosis."""
    squares = np.square(values - values.mean(dtype=np.float64), dtype=np.float64)
    fourth = np.mean(squares**2)
    return float(squares.mean() / fourth**0.25) if fourth else 0.0


def _background_level(plane: NDArray[Any], sign: np.float32) -> float:
    """The least of the maxima of random windows along the four edges, averaged over trials."""
    rng = np.random.default_rng(0)
    edges = (plane[:WINDOW], plane[-WINDOW:], plane.T[:WINDOW], plane.T[-WINDOW:])
    maxima = [
        [
            (sign * edge[:, start : start + WINDOW]).max()
            for edge in edges
            for start in rng.integers(max(edge.shape[1] - WINDOW, 0) + 1, size=WINDOWS_PER_EDGE)
        ]
        for _ in range(TRIALS)
    ]
    return float(np.min(maxima, axis=1).mean())
