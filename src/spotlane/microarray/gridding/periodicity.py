"""The two vectors by which a set of points repeats, from the steps between neighbours.

Steps between neighbours know nothing of blocks, their offsets or their empty positions. Each pair
of frequent steps is tried as a basis and judged by likelihood against scattered points. That
rejects both kinds of false period: a lattice that is too coarse leaves steps unexplained, and one
that is too fine explains them less sharply.
"""

from dataclasses import dataclass
from itertools import combinations

import cv2
import numpy as np
from scipy.spatial import cKDTree

from spotlane.arrays import Floats, Indices
from spotlane.microarray.gridding.candidates import Candidates

# Of each point, the steps to this many others are used: the ring round it in a square lattice.
NEIGHBOURS = 8
# Enough points to fix two vectors well; more only cost time.
SAMPLED_POINTS = 300
# Lengths below are in spot radii.
LONGEST_STEP, LONGEST_PITCH = 48, 24
CLOSEST_SPOTS, TOUCHING = 1.6, 2.1
FIRST_SCATTER, LEAST_SCATTER = 0.25, 0.1
# No arrayer spaces its rows more than this many times as widely as its columns.
LARGEST_ASPECT = 3.2
# In pitches. Peaks of noise keep their distance, which looks like a lattice with more scatter.
LARGEST_SCATTER = 0.13
# Against a lattice that is neither square nor hexagonal: there are many such to choose from.
UNUSUAL_LOG_ODDS = -4.0
# How many of the commonest steps are paired into bases, and how many of those are fitted in full.
FREQUENT_STEPS, REFINED_BASES = 6, 3


@dataclass(frozen=True, eq=False)
class Periodicity:
    """A lattice's two shortest vectors, as rows, with the evidence for it.

    Attributes:
        basis: (2, 2) in pixels.
        evidence: The log likelihood ratio against scattered points.
        members: (n,) the weight of each point among those that lie on the lattice.
    """

    basis: Floats
    evidence: float
    members: Floats


def find_periodicity(points: Candidates, radius: float) -> Periodicity | None:
    """The likeliest lattice of spots of `radius` pixels, or None if there is nothing to try."""
    count = len(points.xy)
    chosen = np.arange(0, count, max(1, count // SAMPLED_POINTS))
    first, second = neighbour_pairs(points.xy[chosen], points.xy, NEIGHBOURS, LONGEST_STEP * radius)
    first = chosen[first]
    steps = points.xy[second] - points.xy[first]
    # Steps from one point are not independent, so each point counts once in all.
    share = points.weight[second]
    share /= np.maximum(np.bincount(first, share, count), 1)[first]
    weight = points.weight[first] * share * count / len(chosen)

    bases = _propose_bases(_frequent_steps(steps, weight, radius), radius)
    promise = [
        weight @ np.log1p(_odds(steps, b, FIRST_SCATTER * radius)[0]) + _prior(b) for b in bases
    ]
    best = None
    for k in np.argsort(promise)[::-1][:REFINED_BASES]:
        basis, scatter, evidence, fits = _refine(steps, weight, bases[k], radius)
        pitch = np.hypot(*basis.T).min()
        # Cells too small for their spots are believed only if spots are seen to touch.
        touch = fits[np.hypot(*steps.T) < 1.2 * pitch].sum() > 0.05 * fits.sum()
        possible = scatter < LARGEST_SCATTER * pitch and (touch or pitch > TOUCHING * radius)
        if possible and (best is None or evidence > best.evidence):
            best = Periodicity(basis, evidence, np.bincount(first, fits, count).astype(float))
    return best


def neighbour_pairs(
    xy: Floats, others: Floats, count: int, reach: float
) -> tuple[Indices, Indices]:
    """Index pairs from each point to about `count` nearest `others` within reach, bar itself."""
    tree = cKDTree(others, balanced_tree=False)
    distance, nearest = tree.query(xy, count + 1, distance_upper_bound=reach)
    first, rank = np.nonzero((distance > 0) & (distance < reach))
    return first, nearest[first, rank]


def _frequent_steps(steps: Floats, weight: Floats, radius: float) -> Floats:
    """The peaks of the steps' histogram, highest first, and one of each opposite pair."""
    size = FIRST_SCATTER * radius
    half = int(LONGEST_PITCH / FIRST_SCATTER) + 1
    short = np.hypot(*steps.T) < LONGEST_PITCH * radius
    steps, weight = steps[short], weight[short]
    side = 2 * half + 1
    x, y = (np.rint(steps / size).astype(int) + half).T
    votes = np.bincount(y * side + x, weight, side * side).reshape(side, side).astype(np.float32)
    smooth = cv2.GaussianBlur(votes + votes[::-1, ::-1], (5, 5), 1)
    peak = (smooth >= cv2.dilate(smooth, np.ones((7, 7), np.uint8))) & (smooth > 0)
    at = np.flatnonzero(peak.ravel()[: side * side // 2])
    at = at[np.argsort(-smooth.ravel()[at], kind="stable")[:FREQUENT_STEPS]]
    peaks = (np.column_stack(np.divmod(at, side)[::-1]) - half) * size
    both, twice = np.vstack([steps, -steps]), np.tile(weight, 2)
    near = twice * (np.square(both - peaks[:, None]).sum(axis=2) < (3 * size) ** 2)
    return np.asarray(near @ both / np.maximum(near.sum(axis=1, keepdims=True), 1e-12))


def _propose_bases(frequent: Floats, radius: float) -> list[Floats]:
    """Each pair of steps, and square lattices on single ones, as where only one row shows."""
    pairs = [np.array(pair) for pair in combinations(frequent, 2)]
    pairs += [np.array([[x, y], [-y, x]]) for x, y in frequent[:3]]
    # A checkerboard's commonest steps are the diagonals of its cells.
    pairs += [np.array([a + b, a - b]) / 2 for a, b in combinations(frequent[:3], 2)]
    reduced = (_reduce(pair, CLOSEST_SPOTS * radius) for pair in pairs)
    bases = np.array([basis for basis in reduced if basis is not None]).reshape(-1, 2, 2)
    # Two bases make one lattice if whole numbers of each one's vectors make the other's.
    change = bases[:, None] @ np.linalg.inv(bases)
    whole = np.abs(change - np.rint(change)).max(axis=(2, 3), initial=0) < 0.06
    return list(bases[~np.tril(whole & whole.T, -1).any(axis=1)])


def _reduce(basis: Floats, shortest: float) -> Floats | None:
    """The lattice's two shortest vectors (Lagrange's method), or None if no array is like it."""
    a, b = sorted((complex(*vector) for vector in basis), key=abs)
    while abs(a) >= shortest:
        b -= round((b / a).real) * a
        if abs(b) >= abs(a):
            reduced = np.array([[a.real, a.imag], [b.real, b.imag]])
            return reduced if abs(b) <= LARGEST_ASPECT * abs(a) else None
        a, b = b, a
    return None


def is_usual(basis: Floats) -> bool:
    """Whether two shortest vectors make a square or hexagonal lattice, as most arrays have."""
    a, b = np.hypot(*basis.T)
    cosine = abs(basis[0] @ basis[1]) / (a * b)
    return bool(abs(a / b - 1) < 0.05 and min(cosine, abs(cosine - 0.5)) < 0.05)


def _prior(basis: Floats) -> float:
    return 0.0 if is_usual(basis) else UNUSUAL_LOG_ODDS


def _odds(steps: Floats, basis: Floats, scatter: float) -> tuple[Floats, Floats, Floats]:
    """Per step: its density on the lattice over that by chance, its cell, its squared miss."""
    # Written out: this runs a thousand times an image, and np.linalg's overhead would double it.
    (a, b), (c, d) = basis.tolist()
    area = a * d - b * c
    cell = np.rint(steps @ np.array([[d / area, -b / area], [-c / area, a / area]]))
    dx, dy = (steps - cell @ basis).T
    miss = dx * dx + dy * dy
    sharpness = abs(area) / (2 * np.pi * scatter**2)
    moves = (cell[:, 0] != 0) | (cell[:, 1] != 0)
    return sharpness * np.exp(-miss / (2 * scatter**2)) * moves, cell, miss


def _refine(
    steps: Floats, weight: Floats, basis: Floats, radius: float
) -> tuple[Floats, float, float, Floats]:
    """Fit a mixture of lattice steps and stray ones by expectation maximisation.

    Returns the basis, the scatter, the evidence and the weight of each step that fits.
    """
    scatter, share = FIRST_SCATTER * radius, 0.5
    # One imagined step along each vector holds the one that collinear points leave free.
    anchor = 0.1 * np.eye(2)
    for _ in range(5):
        odds, cell, miss = _odds(steps, basis, scatter)
        fits = weight * share * odds / (share * odds + 1 - share)
        weighted = cell.T * fits
        basis = np.asarray(
            np.linalg.solve(weighted @ cell + anchor, weighted @ steps + anchor @ basis), float
        )
        share = (fits.sum() + 0.5) / (weight.sum() + 1)
        scatter = max(np.sqrt(fits @ miss / (2 * fits.sum() + 1e-9)), LEAST_SCATTER * radius)
    odds = _odds(steps, basis, scatter)[0]
    evidence = weight @ np.log(share * odds + 1 - share)
    # Any three points lie on some lattice, and any two on a square one: they prove nothing.
    spare = max(1 - (2 if is_usual(basis) else 3) / max(weight.sum(), 1), 0)
    return basis, float(scatter), float(evidence * spare) + _prior(basis), fits
