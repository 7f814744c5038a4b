"""The three views of a reduced gel picture that the lane network reads.

None depends on the picture's gain or offset, so a camera's units do not matter.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from spotlane.imaging.robust import MAD_TO_SIGMA

FAINTEST = 0.002
"""Contrast below this share of the picture's range is ignored even where there is no noise."""

GROUND_WINDOW = 33
"""Side in pixels of the window in which the ground is the darkest level: two lanes wide."""


def faintest_contrast(grey: NDArray[np.float32]) -> float:
    """The pixel noise of `grey` (H, W), or `FAINTEST` of its range if that is more."""
    # Bands and lane edges run along the axes, so the mixed difference holds little but noise.
    mixed = np.abs(np.diff(np.diff(grey, axis=0), axis=1))
    varying = mixed[mixed > 0]  # padding and clipped ground tell nothing of the noise
    noise = MAD_TO_SIGMA * float(np.median(varying)) / 2 if varying.size else 0.0
    return max(noise, FAINTEST * float(np.ptp(grey)), 1e-12)


def views(grey: NDArray[np.float32]) -> NDArray[np.float32]:
    """(H, W, 3) from `grey` (H, W) with bright bands: level, height above ground, and detail.

    The height is compressed and the detail is scaled by its surroundings, so that a faint lane
    shows beside a strong one, as do the slight necks between bands that touch.
    """
    grey = grey - np.float32(np.median(grey))
    floor = faintest_contrast(grey)
    level = grey / max(float(np.abs(grey).max()), floor)

    smooth = cv2.GaussianBlur(grey, (0, 0), 1.0)
    window = np.ones((GROUND_WINDOW, GROUND_WINDOW), np.uint8)
    ground = cv2.blur(cv2.morphologyEx(smooth, cv2.MORPH_OPEN, window), (9, 9))
    height = np.arcsinh((grey - ground) / (3 * floor)) / 3

    detail = grey - cv2.GaussianBlur(grey, (0, 0), 2.5)
    spread = np.sqrt(cv2.GaussianBlur(detail * detail, (0, 0), 4.0) + (2 * floor) ** 2)
    return np.stack([2 * level, height, 0.6 * detail / spread], axis=-1).astype(np.float32)
