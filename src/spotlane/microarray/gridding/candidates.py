"""Candidate spots: the peaks of the orientation matching transform."""

from dataclasses import dataclass

import cv2
import numpy as np

from spotlane.arrays import Floats, Indices, Mask, Plane
from spotlane.imaging.subpixel import peak_offsets

# The peaks of pure noise seldom pass the first value; those of a clear spot pass the second.
NOISE_PEAK, CLEAR_PEAK = 0.35, 0.7
# A spot that runs into its neighbours falls off less toward them.
RIDGE_ALLOWANCE = 0.2
# Angles at which a spot's surroundings are sampled.
_TURN = np.linspace(0, 2 * np.pi, 8, endpoint=False)
RING = np.column_stack([np.cos(_TURN), np.sin(_TURN)])


@dataclass(frozen=True, eq=False)
class Candidates:
    """Round things in an image, spots and dirt alike.

    Attributes:
        xy: (n, 2) centres in pixels.
        weight: (n,) from 0 to 1: how much each is like a spot.
        contrast: (n,) how far each stands above its surroundings, in the image's units.
    """

    xy: Floats
    weight: Floats
    contrast: Floats

    def take(self, which: Indices | Mask) -> "Candidates":
        return Candidates(self.xy[which], self.weight[which], self.contrast[which])


def find_candidates(
    plane: Plane, omt: Plane, radius: float, sign: int, least: float = 0.0
) -> Candidates:
    """Find bright (`sign` 1) or dark (-1) discs of about `radius` pixels, given the plane's OMT.

    Those whose weight is under `least` are left out.
    """
    floor = NOISE_PEAK + least * (CLEAR_PEAK - NOISE_PEAK)
    response = omt if sign > 0 else -omt
    side = 2 * round(0.8 * radius) + 1
    highest = cv2.dilate(response, np.ones((side, side), np.uint8))
    peak = ((response >= highest) & (response > floor))[1:-1, 1:-1]
    y, x = (index + 1 for index in np.divmod(np.flatnonzero(peak), max(peak.shape[1], 1)))
    xy = np.column_stack([x, y]) + peak_offsets(response, x, y)
    # An edge of the slide or a fibre scores 2/pi all along. Only a disc falls off on every side.
    around = sample(response, xy[:, None] + radius * RING)
    fall = response[y, x] - (around[:, :4] + around[:, 4:]).max(axis=1, initial=-2) / 2
    roundness = np.minimum(response[y, x], fall + RIDGE_ALLOWANCE).astype(float)
    xy, roundness = xy[roundness > floor], roundness[roundness > floor]
    weight = np.minimum((roundness - NOISE_PEAK) / (CLEAR_PEAK - NOISE_PEAK), 1)
    found = Candidates(xy, weight, sign * _contrast(plane, xy, radius))
    return found.take(found.contrast > 0)


def _contrast(plane: Plane, xy: Floats, radius: float) -> Floats:
    """A ring inside each disc less one outside it. Medians ignore specks and neighbours."""
    smooth = np.asarray(cv2.blur(plane, (3, 3)), np.float32)
    inside, outside = (
        np.sort(sample(smooth, xy[:, None] + size * radius * RING), axis=1)[:, 3:5].mean(axis=1)
        for size in (0.6, 1.6)
    )
    return np.asarray(inside - outside, float)


def sample(plane: Plane, xy: Floats) -> Plane:
    """The nearest pixel's value at each of (..., 2) positions; the edge continues outward."""
    x = np.clip(xy[..., 0] + 0.5, 0, plane.shape[1] - 1).astype(np.intp)
    y = np.clip(xy[..., 1] + 0.5, 0, plane.shape[0] - 1).astype(np.intp)
    return np.asarray(plane[y, x])
