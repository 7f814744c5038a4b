"""How well two patterns would agree by chance, and so the odds that a match is real."""

import numpy as np

from spotlane.arrays import Floats
from spotlane.beads.matching.pattern import Pattern, Points, evenly

# Shifts that are tried: enough to notice a lattice with one site in a hundred filled, and more for
# a large query, whose evidence an error in the share would swell.
_FEWEST_TRIALS, _TRIALS_PER_POINT, _MOST_TRIALS = 1500, 12, 24_000
_FEWEST_DONORS, _MOST_DONORS = 4, 10
# A shifted point carries the errors of four beads, and a pair those of two.
_SHIFT_REACH = 4.0
# The measured odds of a chance pair are raised by this, lest thousands of beads turn a small
# error in them into evidence.
_CAUTION = 1.4
# In spacings: a point with no bead this near lies outside the pattern, and counts for nothing.
_FOOTPRINT = 1.5
# Distinct placements per pair of beads: two mirror senses, times the turns, scales and
# tolerances that bring a second bead onto one of its neighbours.
_PLACEMENTS = 200


def random_share(pattern: Pattern, reach: Floats | float) -> Floats:
    """The share of all places that have a bead within `reach`, if beads lie at random."""
    return np.asarray(-np.expm1(-np.pi * (reach / pattern.spacing) ** 2))


def lattice_share(pattern: Pattern, points: Points, reach: float, trials: int) -> float:
    """The share of `points` that land on a bead when moved by a step between two nearby beads.

    In microwells or in a packed raft such a step leads from site to site, so for points that lie
    on sites this is the share of filled ones. No lattice need be found, and it may bend or break
    into grains. Where hardly more land than among random beads, the result fades to 0.
    """
    donors = int(np.clip(np.sqrt(trials / len(points)), _FEWEST_DONORS, _MOST_DONORS))
    donors = min(donors, len(pattern) - 1)
    first, second = np.nonzero(~np.eye(donors, dtype=bool))
    points = points[evenly(len(points), trials // len(first))]
    # The nearest bead may be the point's own partner, whose steps are sure to end on a bead.
    around = pattern.points[pattern.nearest(points, donors + 1)[1][:, 1:]]
    steps = around[:, first] - around[:, second]
    moved = (points[:, None] + steps)[abs(steps) > 2 * reach]
    landed = pattern.count_near(moved, reach) / max(len(moved), 1)
    expected = random_share(pattern, reach)
    # A parallelogram of beads lands four times over, which doubles the share's standard error.
    excess = landed - expected - 2 * np.sqrt(expected / max(len(moved), 1))
    return float(np.clip(2 * excess, 0, landed))


def within_footprint(pattern: Pattern, points: Points) -> Points:
    """Those of the points that lie where the pattern has beads."""
    return points[pattern.nearest(points)[0][:, 0] < _FOOTPRINT * pattern.spacing]


def log_odds(
    reference: Pattern, placed: Points, paired: Points, residuals: Floats, noise: float, terms: int
) -> float:
    """The base-10 logarithm of the odds against any placement pairing so many beads by chance.

    This is Chernoff's bound on the binomial tail, at the tolerance that tells most, less the
    number of placements that there are to try.

    Args:
        reference: The pattern in which the query was placed.
        placed: The query's points in it.
        paired: Those of them that have a partner.
        residuals: The distance within each pair.
        noise: Their standard deviation along one axis.
        terms: The transform's coefficients, each of which fits one pair for free.
    """
    inside = within_footprint(reference, placed)
    trials = len(inside) - terms
    if len(residuals) <= terms or trials <= 0:
        return -np.inf
    # A fit draws its own pairs closer than it would bring fresh ones.
    reach = np.sort(residuals)[terms:] * np.sqrt(len(residuals) / (len(residuals) - terms))
    shifts = int(np.clip(_TRIALS_PER_POINT * len(paired), _FEWEST_TRIALS, _MOST_TRIALS))
    # Chance is measured where the pairs are: one raft laid on another pairs nearly all its beads.
    chance = np.maximum(
        random_share(reference, np.maximum(reach, noise)),
        lattice_share(reference, paired, _SHIFT_REACH * noise, shifts),
    )
    chance = _CAUTION * chance / (1 + (_CAUTION - 1) * chance)
    share = np.arange(1, len(reach) + 1) / trials
    evidence = trials * np.where(share > chance, divergence(share, chance), 0).max()
    placements = np.log(_PLACEMENTS * len(reference) * len(placed))
    return float((evidence - placements) / np.log(10))


def divergence(share: Floats | float, chance: Floats | float) -> Floats:
    """The evidence per bead, in nats, when `share` of them pair up and `chance` would anyway."""
    share, chance = np.clip(share, 1e-15, 1 - 1e-15), np.clip(chance, 1e-15, 1 - 1e-15)
    return np.asarray(
        share * np.log(share / chance) + (1 - share) * np.log((1 - share) / (1 - chance))
    )
