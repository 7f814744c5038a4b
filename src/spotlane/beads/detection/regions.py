"""The regions and twelve features of Ghosh et al. (2012), section 3.1.

Planes here have bright beads. The paper's features are in pixels and counts, so its SVM fits one
camera; these are in units of the image's own typical bead, so that one model serves many.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats, Mask, Plane

FEATURES = (
    "area",
    "perimeter",
    "intensity_sum",
    "intensity_mean",
    "intensity_variance",
    "intensity_min",
    "intensity_max",
    "radius_mean",
    "radius_variance",
    "radius_min",
    "radius_max",
    "orientation",
)
# The power of a length and of an intensity in each feature's unit.
_LENGTH_POWERS = np.array([2, 1, 2, 0, 0, 0, 0, 1, 2, 1, 1, 0])
_INTENSITY_POWERS = np.array([0, 0, 1, 1, 2, 1, 1, 0, 0, 0, 0, 0])

# The paper's values: the patches' side in bead diameters, the share kept, the dilation in pixels.
PATCH_DIAMETERS, BRIGHTEST_SHARE, DILATION = 10, 0.05, 3
_OFFSETS = np.arange(-DILATION, DILATION + 1)
_DISC = (np.hypot(_OFFSETS, _OFFSETS[:, None]) < DILATION + 0.5).astype(np.uint8)
# An empty patch also has a brightest 5%, nearly all in specks smaller than this.
_LEAST_PIXELS = 3
# A region stops at this share of its peak, or this many radii from its seed.
_GROWTH_STOP, _GROWTH_REACH = 0.5, 3


@dataclass(frozen=True)
class Regions:
    """Grown regions: centroids (n, 2), radii of circles of their area, and (n, 12) features."""

    xy: Floats
    radius: Floats
    features: Floats


def threshold_patches(plane: Plane, radius: float) -> tuple[Plane, Mask]:
    """The plane less each patch's median, and a mask of each patch's brightest pixels."""
    above, mask = np.empty_like(plane), np.empty(plane.shape, bool)
    rows, columns = (
        np.linspace(0, side, max(1, round(side / (2 * radius * PATCH_DIAMETERS))) + 1).astype(int)
        for side in plane.shape
    )
    for i, j in np.ndindex(len(rows) - 1, len(columns) - 1):
        patch = np.s_[rows[i] : rows[i + 1], columns[j] : columns[j + 1]]
        floor, cut = np.quantile(plane[patch], [0.5, 1 - BRIGHTEST_SHARE])
        above[patch] = plane[patch] - floor
        mask[patch] = (plane[patch] >= cut) & (plane[patch] > floor)
    return above, mask


def contour_seeds(above: Plane, mask: Mask) -> tuple[Floats, Plane]:
    """The mean location (n, 2) and the peak of what each of the mask's contours encloses."""
    contours = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    filled = cv2.drawContours(np.zeros(mask.shape, np.uint8), contours, -1, (1,), cv2.FILLED)
    count, labels, stats, centres = cv2.connectedComponentsWithStats(filled)
    peaks = np.zeros(count, np.float32)
    np.maximum.at(peaks, labels[mask].astype(int), above[mask])
    large = 1 + np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= _LEAST_PIXELS)
    return np.asarray(centres[large], float), peaks[large]


def grow_regions(above: Plane, seeds: Floats, peaks: Plane, radius: float) -> Regions:
    """Grow one region from each seed, and describe it."""
    reach = int(_GROWTH_REACH * radius)
    margin = reach + DILATION
    padded = np.pad(above, margin)
    rows = np.empty((len(seeds), 3 + len(FEATURES)))
    for k, (x, y) in enumerate(np.rint(seeds).astype(int)):
        window = padded[y : y + 2 * margin + 1, x : x + 2 * margin + 1]
        bright = window[DILATION:-DILATION, DILATION:-DILATION] >= _GROWTH_STOP * peaks[k]
        bright[reach, reach] = True
        region = np.zeros(window.shape, np.uint8)
        labels = cv2.connectedComponents(bright.view(np.uint8), connectivity=4)[1]
        region[DILATION:-DILATION, DILATION:-DILATION] = labels == labels[reach, reach]
        rows[k] = _describe(window, region)
        rows[k, :2] += x - margin, y - margin
    return Regions(rows[:, :2], rows[:, 2], _in_bead_units(rows[:, 3:], rows[:, 2], radius))


def _describe(window: Plane, grown: NDArray[np.uint8]) -> list[float]:
    """A region's x, y and radius, then its twelve features in pixels and counts."""
    region = cv2.dilate(grown, _DISC)
    moments = cv2.moments(region, binaryImage=True)
    area = moments["m00"]
    x, y = moments["m10"] / area, moments["m01"] / area
    contour = cv2.findContours(region, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0][0][:, 0]
    radii = np.hypot(contour[:, 0] - x, contour[:, 1] - y)
    values = window[region > 0].astype(float)
    from_y_axis = np.arctan2(2 * moments["mu11"], moments["mu02"] - moments["mu20"]) / 2
    return [
        *(x, y, np.sqrt(np.count_nonzero(grown) / np.pi)),
        *(area, len(contour)),
        *(values.sum(), values.mean(), values.var(), values.min(), values.max()),
        *(radii.mean(), radii.var(), radii.min(), radii.max()),
        from_y_axis,
    ]


def _in_bead_units(features: Floats, sizes: Floats, radius: float) -> Floats:
    if not len(features):
        return features
    misfit = abs(np.log(sizes / radius))
    typical = features[misfit <= max(np.log(1.25), misfit.min())]
    peak = abs(np.median(typical[:, FEATURES.index("intensity_max")])) or 1.0
    scaled = features / (radius + DILATION) ** _LENGTH_POWERS / peak**_INTENSITY_POWERS
    # One image's beads lean the same way; orientation becomes the angle to that direction.
    lean = np.exp(2j * typical[:, -1]).mean()
    scaled[:, -1] = abs(np.angle(np.exp(2j * features[:, -1]) * np.conj(lean))) / 2
    return np.asarray(scaled, float)
