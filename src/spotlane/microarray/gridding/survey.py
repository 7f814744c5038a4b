"""The spots' size, polarity and lattice, which Lipori's method asks of a person.

The transform is tried at every size, for bright and for dark spots. The right choice is the one
whose peaks lie on a lattice: dust, lettering and barcodes are round at some size, but not regular.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from spotlane.arrays import Floats
from spotlane.errors import AnalysisError
from spotlane.microarray.gridding.candidates import Candidates, find_candidates
from spotlane.microarray.gridding.corners import find_corners
from spotlane.microarray.gridding.omt import ANNULUS, match_annulus, unit_gradient
from spotlane.microarray.gridding.periodicity import Periodicity, find_periodicity
from spotlane.microarray.gridding.pyramid import Pyramid

# Two radii an octave, in its pixels. Their annuli overlap, so that no size falls between them.
RADII = (2.4, 3.4)
# An octave needs room for two spots, and a window this wide holds hundreds.
SMALLEST_SIDE, WINDOW = 14, 512
# A log likelihood ratio. A clean 3 x 3 array gives 25; dirt seldom passes 13, and the verdict
# declines it where it does.
LEAST_EVIDENCE = 13.0
# Only many hundreds of spots give this much; no slide has as many blocks. Once an octave shows
# under a tenth of it, the spots' size has been passed.
OVERWHELMING = 2000.0
# Three points lie on some lattice whatever they are, so it takes a few more to show one.
FEWEST_SPOTS = 5
# Prominent candidates have this share of the contrast of the few strongest. They get a trial of
# their own if they are no more than the second share of all.
PROMINENT, MOST_PROMINENT = 0.4, 0.7
# The least weight of a candidate that the survey looks at.
ROUND_ENOUGH = 0.3

NO_GRID = (
    "No grid of spots was found in the image. Check that it shows an array, "
    "or place the grid by hand with `spotlane review`."
)


@dataclass(frozen=True, eq=False)
class Survey:
    """How the spots are best seen, and what they are like.

    Attributes:
        sign: 1 for bright spots, -1 for dark ones.
        octave: The resolution at which they stand out best.
        radius: The size of the transform that shows them, in that octave's pixels.
        basis: (2, 2) the lattice's two shortest vectors, as rows, in the image's pixels.
        contrast: Of a typical spot, in the image's units.
    """

    sign: int
    octave: int
    radius: float
    basis: Floats
    contrast: float


@dataclass(frozen=True, eq=False)
class _Trial:
    """The lattice found at one size and polarity. Lengths are in the octave's pixels."""

    octave: int
    radius: float
    sign: int
    points: Candidates
    fit: Periodicity
    coverage: float

    @property
    def merit(self) -> float:
        """The evidence, with some credit for the part of the image outside the window."""
        return float((self.fit.evidence - LEAST_EVIDENCE) / np.sqrt(self.coverage))

    @property
    def mean_contrast(self) -> float:
        return float(np.average(self.points.contrast, weights=self.fit.members))


def survey(pyramid: Pyramid, signs: tuple[int, ...], block: tuple[int, int] | None) -> Survey:
    """Find the spots among the polarities in `signs`; AnalysisError if nothing is regular.

    `block` gives the rows and columns, if the array is known to be a single block.
    """
    # Only if the windows show nothing is it worth looking at every pixel.
    trials = list(_trials(pyramid, signs, WINDOW, _convincing_period))
    if not trials and np.prod(pyramid.shape) > WINDOW**2:
        trials = list(_trials(pyramid, signs, 4 * WINDOW, _convincing_period))
    if trials:
        best = _choose(trials)
    elif block and (
        marked := list(_trials(pyramid, signs, WINDOW, partial(find_corners, shape=block)))
    ):
        best = max(marked, key=lambda trial: trial.fit.evidence)
    else:
        raise AnalysisError(NO_GRID)
    members = best.points.take(best.fit.members > 0.5 * np.quantile(best.fit.members, 0.99))
    contrast = float(np.median(members.contrast))
    return Survey(best.sign, best.octave, best.radius, best.fit.basis * 2**best.octave, contrast)


def _convincing_period(points: Candidates, radius: float) -> Periodicity | None:
    fit = find_periodicity(points, radius)
    return fit if fit is not None and fit.evidence > LEAST_EVIDENCE else None


def _trials(
    pyramid: Pyramid,
    signs: tuple[int, ...],
    window: int,
    search: Callable[[Candidates, float], Periodicity | None],
) -> Iterator[_Trial]:
    """Every lattice that `search` finds, from the coarsest octave to the finest."""
    octaves = [k for k in range(16) if min(pyramid.octave_shape(k)) >= SMALLEST_SIDE]
    seen: list[Candidates] = []
    evidence = [0.0]
    for octave in reversed(octaves):
        if max(evidence) > OVERWHELMING and evidence[-1] < OVERWHELMING / 10:
            return
        evidence.append(0.0)
        rows, columns = _busiest_window(pyramid.octave_shape(octave), seen, window)
        plane = pyramid.plane(octave, rows, columns)
        coverage = plane.size / np.prod(pyramid.octave_shape(octave))
        gradient, seen = unit_gradient(plane), []
        for radius in RADII:
            omt = match_annulus(gradient, *(share * radius for share in ANNULUS))
            for sign in signs:
                found = find_candidates(plane, omt, radius, sign, ROUND_ENOUGH)
                found.xy[:] += (columns.start, rows.start)
                seen.append(found)
                for points in _selections(found):
                    if fit := search(points, radius):
                        evidence[-1] = max(evidence[-1], fit.evidence)
                        yield _Trial(octave, radius, sign, points, fit, float(coverage))


def _busiest_window(
    shape: tuple[int, int], coarser: list[Candidates], side: int
) -> tuple[slice, slice]:
    """The window of about `side` squared pixels in which the octave above saw most clear discs."""
    height = min(shape[0], max(side, side**2 // shape[1]))
    width = min(shape[1], side**2 // height)
    step = side // 8
    votes = np.zeros((shape[0] // step + 1, shape[1] // step + 1), np.float32)
    for points in coarser:
        x, y = (2 * points.xy // step).astype(int).T
        np.add.at(votes, (y, x), points.weight**4)
    box = (max(width // step, 1), max(height // step, 1))
    busy = cv2.blur(votes, box, anchor=(0, 0), borderType=cv2.BORDER_CONSTANT)
    row, column = np.unravel_index(busy.argmax(), busy.shape)
    top, left = min(int(row) * step, shape[0] - height), min(int(column) * step, shape[1] - width)
    return slice(top, top + height), slice(left, left + width)


def _selections(found: Candidates) -> Iterator[Candidates]:
    """All candidates, then the prominent ones alone: a few spots can hide among much dust."""
    if len(found.xy) < FEWEST_SPOTS:
        return
    yield found
    prominent = found.contrast > PROMINENT * np.sort(found.contrast)[-FEWEST_SPOTS]
    if prominent.mean() < MOST_PROMINENT:
        yield found.take(prominent)


def _choose(trials: list[_Trial]) -> _Trial:
    """The best trial. The gaps between spots form the same lattice, but with less contrast."""
    best = max(trials, key=lambda trial: trial.merit)
    cell = abs(np.linalg.det(best.fit.basis)) * 4**best.octave
    opposite = [
        trial
        for trial in trials
        if trial.sign != best.sign
        and 0.8 < abs(np.linalg.det(trial.fit.basis)) * 4**trial.octave / cell < 1.25
    ]
    rival = max(opposite, key=lambda trial: trial.merit, default=best)
    return max((best, rival), key=lambda trial: trial.merit * trial.mean_contrast)
