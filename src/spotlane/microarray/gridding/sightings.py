"""The spots that show on the whole image, each weighed by the chance that it is no dirt.

What a spot looks like differs from slide to slide, so it is learnt from the slide: candidates of a
given roundness and contrast are trusted as far as they keep to their neighbours' lattice.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy.ndimage import map_coordinates

from spotlane.arrays import Floats, Mask, Plane
from spotlane.errors import AnalysisError
from spotlane.microarray.gridding.candidates import RING, Candidates, find_candidates
from spotlane.microarray.gridding.omt import ANNULUS, orientation_matching
from spotlane.microarray.gridding.periodicity import neighbour_pairs
from spotlane.microarray.gridding.pyramid import Pyramid, to_image
from spotlane.microarray.gridding.survey import FEWEST_SPOTS, NO_GRID, Survey

NEIGHBOURS = 5
# In cells: how far away a neighbour still says something, and how far off a step may be.
REACH, TOLERANCE = 8.0, 0.13
# The share of a cell that lies within that tolerance.
CHANCE = 2 * np.pi * TOLERANCE**2
# The support from which a candidate vouches for its neighbours.
ANCHOR = 0.4
# Below this share of the typical contrast lie the ghosts that a camera makes of bright spots.
FAINTEST = 0.01
# Tails, ghosts and the glow of buffer spots stay below this share of the typical contrast.
DISTINCT = 0.3
# Enough spots to fix the basis and the radius.
SAMPLE = 300
# Candidates in one bin of roundness and of log contrast are taken to be of one kind.
ROUNDNESS_BINS, CONTRAST_BINS, BINS_PER_DOUBLING = 6, 33, 2


@dataclass(frozen=True, eq=False)
class Sightings:
    """Candidate spots on the whole image. Lengths are in the image's pixels.

    Attributes:
        xy: (n, 2) centres.
        weight: (n,) the chance that each is a spot, by its looks.
        support: (n,) the same, but 0 for one that is out of step with its neighbours.
        contrast: (n,) in the image's units.
        basis: (2, 2) the lattice's two shortest vectors, fitted to all the spots.
        radius: Of a typical spot.
        elongation: Its longest diameter over its shortest.
        omt: The transform, positive on spots, at the resolution of `octave`.
    """

    xy: Floats
    weight: Floats
    support: Floats
    contrast: Floats
    basis: Floats
    radius: float
    elongation: float
    omt: Plane
    octave: int

    @cached_property
    def distinct(self) -> Mask:
        """(n,) True for those that are not faint beside the typical spot."""
        return self.contrast > DISTINCT * float(np.median(self.contrast[self.support > ANCHOR]))


def sight_spots(pyramid: Pyramid, spots: Survey) -> Sightings:
    """Look for the spots that the survey describes, all over the image."""
    octave, radius = spots.octave, spots.radius
    plane = pyramid.plane(octave)
    omt = orientation_matching(plane, *(share * radius for share in ANNULUS))
    found = find_candidates(plane, omt, radius, spots.sign)
    omt *= spots.sign

    found = found.take(found.contrast > FAINTEST * spots.contrast)
    xy, basis = to_image(found.xy, octave), spots.basis
    distinct = found.contrast > 0.5 * spots.contrast
    weight = found.weight * distinct
    for _ in range(2):
        agreement = _agreement(xy, distinct, _anchors(xy, weight), basis)
        weight = _learn_weights(found, agreement, spots.contrast)
    support = weight * np.clip(2 * agreement, 0, 1)
    basis = _refine_basis(_anchors(xy, support), basis)
    reach = min(0.6 * np.hypot(*basis.T).min() / 2**octave, 2 * radius)
    radii = _measure_radii(plane, found.take(support > ANCHOR), reach, spots.sign) * 2**octave
    keep = weight > 0.05
    return Sightings(
        xy=xy[keep],
        weight=weight[keep],
        support=support[keep],
        contrast=found.contrast[keep],
        basis=basis,
        radius=float(np.median(radii)),
        elongation=float(radii.max() / radii.min()),
        omt=omt,
        octave=octave,
    )


def _anchors(xy: Floats, support: Floats) -> Floats:
    if (support > ANCHOR).sum() < FEWEST_SPOTS:
        raise AnalysisError(NO_GRID)
    return xy[support > ANCHOR]


def _fit(steps: Floats, basis: Floats) -> tuple[Floats, Floats]:
    """The nearest whole cells to (n, 2) steps, and from 0 to 1 how near the steps come to them."""
    uv = steps @ np.linalg.inv(basis)
    cells = np.rint(uv)
    du, dv = (uv - cells).T
    return cells, np.exp(-(du * du + dv * dv) / (2 * TOLERANCE**2))


def _agreement(xy: Floats, distinct: Mask, anchors: Floats, basis: Floats) -> Floats:
    """How well each point keeps step with the anchors near it: 0 by chance, at most about 1."""
    first, second = neighbour_pairs(xy, anchors, NEIGHBOURS, REACH * np.hypot(*basis.T).max())
    cells, fits = _fit(anchors[second] - xy[first], basis)
    count = np.bincount(first, minlength=len(xy))
    mean = np.bincount(first, fits - CHANCE, len(xy)) / np.maximum(count, 2)
    # Duplicates printed side by side vouch for each other, wherever the pair lies.
    adjacent = np.abs(cells).sum(axis=1) == 1
    twin = np.minimum(np.bincount(first, fits * adjacent, len(xy)), 1)
    return np.asarray(np.where(distinct & (twin > 0.7), np.maximum(mean, twin / 2), mean))


def _refine_basis(anchors: Floats, basis: Floats) -> Floats:
    """Fit ever longer steps: a hundred columns need the pitch to a part in a thousand."""
    sample = anchors[:: max(1, len(anchors) // SAMPLE)]
    rng = np.random.default_rng(0)
    for thinning in (1, 6, 30):
        others = rng.permutation(anchors)[: max(len(anchors) // thinning, 2 * NEIGHBOURS)]
        first, second = neighbour_pairs(sample, others, 4 * NEIGHBOURS, np.inf)
        steps = others[second] - sample[first]
        for _ in range(3):
            cells, fits = _fit(steps, basis)
            weighted = cells.T * fits
            basis = np.linalg.solve(weighted @ cells + np.eye(2), weighted @ steps + basis)
    return basis


def _learn_weights(found: Candidates, agreement: Floats, typical_contrast: float) -> Floats:
    """Each candidate's weight: the mean agreement of those like it, over that of the best kind."""
    doublings = np.log2(found.contrast / typical_contrast)
    column = np.rint(BINS_PER_DOUBLING * doublings).astype(int) + CONTRAST_BINS // 2
    row = np.rint(found.weight * (ROUNDNESS_BINS - 1)).astype(int)
    kind = row * CONTRAST_BINS + np.clip(column, 0, CONTRAST_BINS - 1)
    total, count = (
        cv2.GaussianBlur(
            np.bincount(kind, values, ROUNDNESS_BINS * CONTRAST_BINS).reshape(ROUNDNESS_BINS, -1),
            (0, 0),
            0.8,
        ).ravel()[kind]
        for values in (agreement, np.ones(len(kind)))
    )
    mean = total / count
    best = np.average(mean, weights=np.maximum(agreement, 1e-6) ** 2)
    return np.asarray(np.clip(mean / max(best, CHANCE), 0, 1))


def _measure_radii(plane: Plane, spots: Candidates, reach: float, sign: int) -> Floats:
    """The typical spot's radius along four diameters: where its profile has fallen half way."""
    spots = spots.take(np.arange(0, len(spots.xy), max(1, len(spots.xy) // SAMPLE)))
    radii = np.linspace(0, reach, 16)
    x, y = np.moveaxis(spots.xy[:, None, None] + radii[:, None, None] * RING, -1, 0)
    rays = sign * map_coordinates(plane, [y, x], order=1, mode="nearest")
    rays -= np.median(rays[:, -1:], axis=2, keepdims=True)
    profiles = np.median(rays / spots.contrast[:, None, None], axis=0)
    half_way = profiles.mean(axis=1).max() / 2
    peak = int(profiles.mean(axis=1).argmax())
    outward = np.minimum.accumulate(profiles[peak:], axis=0)
    found = np.array([np.interp(-half_way, -ray, radii[peak:]) for ray in outward.T])
    return np.asarray(np.maximum(found.reshape(2, -1).mean(axis=0), 1.0))
