"""Lipori's gridding of one cropped block, as published.

G. Lipori (2005), Efficient gridding of real microarray images, BPC 2005, pages 121-130.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from spotlane.arrays import Floats, Plane
from spotlane.errors import AnalysisError
from spotlane.microarray.gridding.deformation import map_deformation
from spotlane.microarray.gridding.omt import orientation_matching

# Degrees between projections: over the half circle, then about each of the two axes.
COARSE_STEP, FINE_STEP = 1.0, 0.1
# The paper leaves these open: the two axes' least angle, in degrees; the height of a row's peak, as
# a share of the typical one; how far peaks may be off their places, in spacings; and its k.
LEAST_ANGLE, LEAST_PEAK, LARGEST_MISS, STIFFNESS = 30, 0.2, 0.25, 0.5


def grid_block(plane: Plane, inner: float, outer: float) -> Floats:
    """The (rows, columns, 2) centres of a block of bright spots with radii `inner` to `outer`.

    Raises AnalysisError where the method detects that it has failed.
    """
    omt = orientation_matching(plane, inner, outer)
    regular = regular_grid(plane, omt, *radon_axes(omt), spacing=2 * outer)
    spacing = float(np.hypot(*(regular[0, 1] - regular[0, 0])))
    xy = map_deformation(omt, regular.reshape(-1, 2), np.sqrt(spacing / STIFFNESS), spacing / 3)
    return xy.reshape(regular.shape)


def radon_projection(plane: Plane, angle: float) -> tuple[Floats, Floats]:
    """Sum an image along lines that run at `angle` degrees from the x axis toward the y axis.

    Returns each line's distance from the origin, a pixel apart, and the sums.
    """
    x, y = _normal(angle)
    distance = np.add.outer(np.arange(plane.shape[0]) * y, np.arange(plane.shape[1]) * x).ravel()
    start = np.floor(distance.min())
    line = (distance - start).astype(np.intp)
    further = plane.ravel() * (distance - start - line)
    sums = np.append(np.bincount(line, plane.ravel() - further), 0)
    sums[1:] += np.bincount(line, further)
    return start + np.arange(len(sums)), sums


def radon_axes(omt: Plane) -> tuple[float, float]:
    """The directions of the rows and of the columns in degrees, near 0 and 90 if upright."""

    def sharpness(angles: Floats) -> Floats:
        return np.array([np.abs(radon_projection(omt, angle)[1]).sum() for angle in angles])

    angles = np.arange(-45, 135, COARSE_STEP)
    gamma = sharpness(angles)
    cosine = np.abs(np.cos(np.radians(angles[:, None] - angles)))
    score = np.outer(gamma, gamma) / (1 + cosine) * (cosine < np.cos(np.radians(LEAST_ANGLE)))
    near = np.arange(-COARSE_STEP, COARSE_STEP, FINE_STEP)
    alpha, beta = (
        float(angle + near[sharpness(angle + near).argmax()])
        for angle in np.sort(angles[list(np.unravel_index(score.argmax(), score.shape))])
    )
    return alpha, beta


def regular_grid(plane: Plane, omt: Plane, alpha: float, beta: float, spacing: float) -> Floats:
    """The (rows, columns, 2) crossings of even lines, given their rough `spacing` in pixels."""
    reinforced = (1 + omt) / 2 * (plane - plane.min())
    rows, columns = (_lines(reinforced, angle, spacing) for angle in (alpha, beta))
    # Distances from the columns' direction fall toward the right.
    distances = np.stack(np.meshgrid(rows, columns[::-1], indexing="ij"), axis=-1)
    return np.asarray(distances @ np.linalg.inv([_normal(alpha), _normal(beta)]).T)


def _normal(angle: float) -> Floats:
    return np.array([-np.sin(np.radians(angle)), np.cos(np.radians(angle))])


def _lines(reinforced: Plane, angle: float, spacing: float) -> Floats:
    """The distances of evenly spaced lines through the peaks of one projection."""
    distance, sums = radon_projection(reinforced, angle)
    length = radon_projection(np.ones_like(reinforced), angle)[1]
    long = length > length.max() / 4
    level = np.log(np.maximum(sums[long] / length[long], 1e-6))
    profile = gaussian_filter1d(level, spacing / 5, mode="nearest")
    rise = profile - gaussian_filter1d(level, spacing / 2, mode="nearest")
    top = 1 + np.flatnonzero((profile[1:-1] > profile[:-2]) & (profile[1:-1] >= profile[2:]))
    if len(top):
        top = top[rise[top] > LEAST_PEAK * np.median(rise[top])]
    if len(top) < 2:
        raise AnalysisError("The block's projection shows no rows or columns.")
    peaks, number = distance[long][top], np.arange(len(top))
    step, first = np.polyfit(number, peaks, 1)
    if np.abs(first + step * number - peaks).max() > LARGEST_MISS * step:
        raise AnalysisError("The block's rows or columns are not evenly spaced.")
    return np.asarray(first + step * number)
