"""What a candidate looks like: its centre, and the rings of pixels around it.

The features are order statistics and Fourier amplitudes along each ring, in units of the
candidate's own contrast, so that turning, mirroring or brightening the image leaves them alone.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from spotlane.arrays import Floats, Indices
from spotlane.beads.detection.convergence import View, find_peaks
from spotlane.kernels import Outcome, kernel, map_threads

# In radii. The shipped networks were trained on exactly these features.
RINGS = np.array([0.2, 0.4, 0.6, 0.8, 1.0, 1.2, 1.45, 1.75, 2.1])
_INNER, _OUTER = slice(0, 2), slice(5, None)
_ANGLES = 16
_RANKS, _SLOPE_RANKS = [0, 3, 6, 9, 12, 15], [0, 5, 10, 15]
_OFFSETS = RINGS[:, None] * np.exp(2j * np.pi * np.arange(_ANGLES) / _ANGLES)
# The leading features, each ring's mean and ovalness, are those in which one image's beads agree.
LIKENESS = slice(0, 2 * len(RINGS))

# In radii: the pixels that place a centre, and the farthest that they may move it.
_CENTRING_REACH, _CENTRING_LIMIT = 1.35, 0.5
# A second round follows only a first that moved by more than this many radii.
_CENTRING_ROUNDS, _SETTLED = 2, 0.04
_PART = 512


@dataclass(frozen=True)
class RingCandidates:
    """Candidates of one polarity and about one size.

    Attributes:
        xy: (n, 2) centres in image pixels.
        features: (n, features) inputs of the networks.
        level: The brightness of each middle, negated for dark candidates.
        contrast: How far the middle stands out from the lower part of its surroundings.
        radius: The radius that was looked for, in image pixels.
        sign: 1 for bright middles, -1 for dark ones.
    """

    xy: Floats
    features: NDArray[np.float32]
    level: NDArray[np.float32]
    contrast: NDArray[np.float32]
    radius: float
    sign: int


def ring_candidates(view: View, sign: int, most: int | None = None) -> RingCandidates:
    """Find and describe a view's candidates, or only the `most` strongest."""
    xy, strength = find_peaks(view, sign)
    strongest = np.argsort(-strength, kind="stable")[:most]
    xy, strength = xy[strongest], strength[strongest]
    in_parts(lambda part: _centre(view.smooth, xy[part], view.radius, sign), len(xy))
    kept = distinct(xy, strength, _CENTRING_LIMIT * view.radius)
    xy, strength = xy[kept], strength[kept]
    parts = in_parts(lambda part: _describe(view, sign, xy[part], strength[part]), len(xy))
    features, level, contrast = map(np.concatenate, zip(*parts, strict=True))
    radius = view.radius * float(view.zoom.mean())
    return RingCandidates(view.to_image(xy), features, level, contrast, radius, sign)


def in_parts(function: Callable[[slice], Outcome], count: int) -> list[Outcome]:
    """Work through candidates on the threads, in parts that fit a cache; in one part if few."""
    return map_threads(function, (slice(n, n + _PART) for n in range(0, max(count, 1), _PART)))


def _describe(
    view: View, sign: int, xy: Floats, strength: NDArray[np.float32]
) -> tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.float32]]:
    """The features, level and contrast of candidates."""
    samples = np.float32(sign) * _sample(view.smooth, xy, view.radius * _OFFSETS)
    level = samples[:, _INNER].mean((1, 2))
    surroundings = np.sort(samples[:, _OUTER], axis=2)[:, :, _RANKS[1]].min(1)
    contrast = np.maximum(level - surroundings, 0) + np.float32(view.noise / 4)
    # Compressed, so that a far brighter neighbour does not swamp the rest.
    rings = np.arcsinh((samples - level[:, None, None]) / contrast[:, None, None])

    margin = np.minimum(xy, np.array(view.smooth.shape[::-1]) - 1 - xy).min(1) / view.radius
    circumstances = [
        np.log(np.minimum(contrast / view.noise, 300)),
        np.full(len(xy), np.log(view.radius)),
        np.minimum(margin, 2),
        strength,
    ]
    features = np.hstack([*_shape_features(rings), np.transpose(circumstances)], dtype=np.float32)
    return features, level, contrast


def distinct(xy: Floats, merit: NDArray[Any], gap: Floats | float) -> Indices:
    """The indices that remain when, of points closer than either's `gap`, the better is kept."""
    order = np.argsort(-merit, kind="stable")
    xy, gaps = xy[order], np.broadcast_to(gap, len(xy))[order]
    pairs = KDTree(xy).query_pairs(gaps.max(initial=0), output_type="ndarray")
    pairs = pairs[np.hypot(*(xy[pairs[:, 0]] - xy[pairs[:, 1]]).T) < gaps[pairs].max(1)]
    keep = np.ones(len(xy), bool)
    for better, worse in pairs[np.argsort(pairs[:, 0], kind="stable")].tolist():
        if keep[better]:
            keep[worse] = False
    return order[keep]


def _shape_features(rings: NDArray[np.float32]) -> list[NDArray[np.float32]]:
    """Blocks of (n, k) features from (n, rings, angles) samples."""
    amplitude = abs(np.fft.rfft(rings)) / _ANGLES
    slopes = np.diff(rings, axis=1)
    ranked, ranked_slopes = np.sort(rings), np.sort(slopes)
    steepest = np.sort(slopes.min(1))
    return [
        rings.mean(2),
        *(np.sqrt(amplitude[:, :, harmonic]) for harmonic in (2, 1, 3)),
        np.sqrt(amplitude[:, :, 4:].sum(2)),
        *(ranked[:, :, rank] for rank in _RANKS),
        *(ranked_slopes[:, :, rank] for rank in _SLOPE_RANKS),
        steepest[:, _RANKS],
    ]


@kernel
def _centre(plane: NDArray[np.float32], xy: Floats, radius: float, sign: int) -> None:
    """Move each point to where the gradients' lines meet (Parthasarathy 2012), in place.

    Only gradients that point at the bead count, which leaves out a touching neighbour's.
    """
    height, width = plane.shape
    reach = _CENTRING_REACH * radius
    taper = 1 / reach**2
    for k in range(len(xy)):
        x, y = xy[k, 0], xy[k, 1]
        for _ in range(_CENTRING_ROUNDS):
            xx = yy = cross = pull_x = pull_y = 0.0
            for row in range(max(1, int(y - reach) + 1), min(height - 1, int(y + reach) + 1)):
                v = row - y
                chord = np.sqrt(max(reach * reach - v * v, 0.0))
                for column in range(max(1, int(x - chord) + 1), min(width - 1, int(x + chord) + 1)):
                    u = column - x
                    gx = float(plane[row, column + 1] - plane[row, column - 1])
                    gy = float(plane[row + 1, column] - plane[row - 1, column])
                    inward, distance = max(-sign * (gx * u + gy * v), 0.0), u * u + v * v
                    aim = inward * inward / ((gx * gx + gy * gy) * distance + 1e-300)
                    weight = aim * aim * (1 - (distance * taper) ** 2)
                    miss = gy * u - gx * v
                    xx += weight * gy * gy
                    yy += weight * gx * gx
                    cross -= weight * gx * gy
                    pull_x += weight * gy * miss
                    pull_y -= weight * gx * miss
            damping = 0.02 * (xx + yy)  # a straight edge fixes only one direction
            xx, yy = xx + damping, yy + damping
            determinant = xx * yy - cross * cross
            if not determinant > 0:
                break
            new_x = x + (yy * pull_x - cross * pull_y) / determinant
            new_y = y + (xx * pull_y - cross * pull_x) / determinant
            if (new_x - xy[k, 0]) ** 2 + (new_y - xy[k, 1]) ** 2 > (_CENTRING_LIMIT * radius) ** 2:
                break
            moved = max(abs(new_x - x), abs(new_y - y))
            x, y = new_x, new_y
            if moved < _SETTLED * radius:
                break
        xy[k, 0], xy[k, 1] = x, y


@kernel
def _sample(
    plane: NDArray[np.float32], xy: Floats, offsets: NDArray[np.complex128]
) -> NDArray[np.float32]:
    """Bilinear (n, rings, angles) samples; beyond the image, its edge goes on."""
    height, width = plane.shape
    out = np.empty((len(xy), offsets.shape[0], offsets.shape[1]), np.float32)
    for k in range(len(xy)):
        for ring in range(offsets.shape[0]):
            for angle in range(offsets.shape[1]):
                x = min(max(xy[k, 0] + offsets[ring, angle].real, 0.0), width - 1.0)
                y = min(max(xy[k, 1] + offsets[ring, angle].imag, 0.0), height - 1.0)
                left, top = int(x), int(y)
                right, bottom = min(left + 1, width - 1), min(top + 1, height - 1)
                u, v = x - left, y - top
                upper = (1 - u) * plane[top, left] + u * plane[top, right]
                lower = (1 - u) * plane[bottom, left] + u * plane[bottom, right]
                out[k, ring, angle] = (1 - v) * upper + v * lower
    return out
