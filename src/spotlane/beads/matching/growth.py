"""Growing a guess outward into a match: predict, pair one to one, and fit again."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spotlane.arrays import Floats, Indices
from spotlane.beads.matching.chance import log_odds
from spotlane.beads.matching.pattern import (
    USUAL_NOISE,
    WIDEST_GATE,
    Guess,
    Pattern,
    Points,
    as_points,
    as_xy,
)
from spotlane.beads.matching.transform import Transform, fit_transform

_FIRST_REGION = 24
# Beads in each region over those in the last: about 1.7 times the radius.
_GROWTH = 3
# A guess that is no better than chance over this many beads is not followed over the rest.
_TRIAL_REGION = 600
_FINAL_ROUNDS = 24
# A partner is looked for within this many standard errors, and at least within a share of the
# spacing, since faint beads are placed worse than most.
_GATE, _NARROWEST_GATE = 4.0, 4 * USUAL_NOISE
# Pairs further apart than this many standard errors stay out of the fit.
_TRIM = 3.5
_RAYLEIGH_MEDIAN = np.sqrt(np.log(4))
# In spacings. Agreement closer than this is exact, and no further evidence.
_LEAST_NOISE = 1e-4
_FEWEST_PAIRS = 4


@dataclass(frozen=True, eq=False)
class Match:
    """Which beads of a query are which beads of a reference.

    Attributes:
        pairs: (k, 2) integers, reference index and query index, in the query's order.
        transform: The fitted mapping, with its `model`, `scale`, `rotation` and `mirrored`.
        residual: The root mean square distance within the pairs, in the reference's units.
        log_odds: The base-10 logarithm of the odds against so good a match arising by chance.
    """

    pairs: Indices
    transform: Transform
    residual: float
    log_odds: float

    def to_reference(self, xy: ArrayLike) -> Floats:
        """Query coordinates (n, 2) as reference coordinates."""
        return as_xy(self.transform.forward(as_points(xy)))

    def to_query(self, xy: ArrayLike) -> Floats:
        """Reference coordinates (n, 2) as query coordinates; NaN if far outside a distorted one."""
        return as_xy(self.transform.backward(as_points(xy)))

    def geometry(self) -> dict[str, Any]:
        """The match as plain values."""
        quality = {"pairs": len(self.pairs), "residual": self.residual, "log_odds": self.log_odds}
        return quality | self.transform.geometry()


@dataclass(frozen=True)
class _Fit:
    pairs: Indices
    transform: Transform
    residuals: Floats
    noise: float


def grow(reference: Pattern, query: Pattern, guess: Guess) -> Match | None:
    """The match that a guess leads to, good or bad; None if it leads nowhere."""
    fit = _fit(reference, query, guess.pairs, guess.mirrored)
    if fit is None:
        return None
    outward = np.argsort(abs(query.points - fit.transform.centre), kind="stable")
    size = max(_FIRST_REGION, 2 * _GROWTH * len(guess.pairs))
    for _ in range(int(np.log(len(query)) / np.log(_GROWTH)) + _FINAL_ROUNDS):
        region = np.sort(outward[:size])
        pairs = _pair(reference, query, region, fit)
        if size >= len(query) and np.array_equal(pairs, fit.pairs):
            break
        fit = _fit(reference, query, pairs, guess.mirrored)
        if fit is None:
            return None
        on_trial = _TRIAL_REGION <= size < min(_GROWTH * _TRIAL_REGION, len(query))
        if on_trial and _odds(reference, query, region, fit) < 0:
            return None
        size *= _GROWTH
    residual = float(np.sqrt(np.mean(fit.residuals**2)))
    return Match(fit.pairs, fit.transform, residual, _odds(reference, query, outward, fit))


def pair_nearest(reference: Pattern, placed: Points, reach: Floats | float) -> Indices:
    """(k, 2) pairs of reference index and index into `placed`, one to one, the closest first."""
    distance, bead = reference.nearest(placed, min(2, len(reference)))
    partner = np.full(len(placed), -1)
    taken = np.zeros(len(reference) + 1, bool)
    for choice in range(bead.shape[1]):
        asking = (partner < 0) & (distance[:, choice] <= reach) & ~taken[bead[:, choice]]
        queue = np.flatnonzero(asking)[np.argsort(distance[asking, choice], kind="stable")]
        won, first = np.unique(bead[queue, choice], return_index=True)
        partner[queue[first]], taken[won] = won, True
    paired = np.flatnonzero(partner >= 0)
    return np.column_stack([partner[paired], paired])


def _pair(reference: Pattern, query: Pattern, region: Indices, fit: _Fit) -> Indices:
    spacing = min(reference.spacing, query.spacing * fit.transform.scale)
    placed, error = fit.transform.predict(query.points[region])
    gate = np.clip(_GATE * fit.noise * error, _NARROWEST_GATE * spacing, WIDEST_GATE * spacing)
    # Where the fit cannot say which bead is meant, it waits until it has grown nearer.
    gate[fit.noise * error > WIDEST_GATE * spacing] = -1
    pairs = pair_nearest(reference, placed, gate)
    pairs[:, 1] = region[pairs[:, 1]]
    return pairs


def _fit(reference: Pattern, query: Pattern, pairs: Indices, mirrored: bool) -> _Fit | None:
    """Fit to all pairs, then again without those that plainly disagree."""
    target, source = reference.points[pairs[:, 0]], query.points[pairs[:, 1]]
    used = np.ones(len(pairs), bool)
    for _ in range(2):
        count = int(used.sum())
        if count < _FEWEST_PAIRS or not (np.ptp(source[used]) and np.ptp(target[used])):
            return None
        transform = fit_transform(source[used], target[used], mirrored)
        residuals: Floats = np.abs(transform.forward(source) - target)
        freedom = np.sqrt(count / (count - len(transform.coefficients)))
        noise = float(freedom * np.median(residuals) / _RAYLEIGH_MEDIAN)
        noise = max(noise, _LEAST_NOISE * reference.spacing)
        used = residuals <= _TRIM * noise
        if used.all():
            break
    return _Fit(pairs, transform, residuals, noise)


def _odds(reference: Pattern, query: Pattern, region: Indices, fit: _Fit) -> float:
    placed, paired = (fit.transform.forward(query.points[k]) for k in (region, fit.pairs[:, 1]))
    terms = len(fit.transform.coefficients)
    return log_odds(reference, placed, paired, fit.residuals, fit.noise, terms)
