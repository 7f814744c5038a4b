"""Each analyte's level, from beads of which some were washed off and some are contaminated.

A bead's signal comes from one of three sources: its analyte's level, an empty place, or anything
at all. Expectation-maximisation fits that mixture to all analytes at once. A median would be
dragged down by the empty places, and a threshold against them would push faint analytes up.
"""

from dataclasses import dataclass, replace

import numpy as np

from spotlane.arrays import Floats, Indices, Mask

Groups = Indices

# Each analyte's fit starts from its beads at these quantiles, and the likeliest outcome is kept.
_STARTS = (0.5, 0.15, 0.85)
_ROUNDS = 10
_CONTAMINATED = 0.03
# An analyte's spread is drawn toward the well's usual one, as if by this many more beads.
_PRIOR_BEADS = 6
# Some beads leave a residue or lie in a neighbour's glow: its share of their signal, and how often.
_RESIDUE, _STAINED = 0.05, 0.2
# In noise levels: below this, a lit bead cannot be told from an empty place.
_CLEARLY_LIT = 4.0
# Contamination is spread evenly over this many e-folds of brightness, of either sign.
_RANGE = 8.0
# A second level within this many nats of the best leaves the answer open.
_RIVAL = 3.0
_LEAST_CV = 0.02


@dataclass(frozen=True)
class Levels:
    """The fitted mixture.

    Attributes:
        level: (g,) each analyte's mean signal.
        spread: (g,) the standard deviation of its own beads; NaN for fewer than two.
        weight: (g,) the number of those beads, summed over their probabilities.
        likelihood: (g,) in nats.
        ambiguous: (g,) whether a clearly different level fits about as well.
        washed_off: (n,) the beads that are most likely gone.
        outlier: (n,) those that are most likely contaminated.
    """

    level: Floats
    spread: Floats
    weight: Floats
    likelihood: Floats
    ambiguous: Mask
    washed_off: Mask
    outlier: Mask


@dataclass(frozen=True)
class _Well:
    """The beads, and what all analytes share: the share washed off and the usual CV."""

    signal: Floats
    group: Groups
    trusted: Mask
    noise: float
    washed: float = 0.1
    cv: float = 0.15


def fit_levels(signal: Floats, group: Groups, noise: float, trusted: Mask) -> Levels:
    """Fit n signals in groups numbered from 0, none of them empty.

    `noise` is the standard deviation of an empty place's signal. A `trusted` bead is known to be
    its analyte's own.
    """
    well = _Well(signal, group, trusted, noise)
    first = _best_start(well)
    lit = (first.level > _CLEARLY_LIT * noise) & np.isfinite(first.spread)
    if not lit.any():
        return first
    washed = (first.washed_off[lit[group]].sum() + 1) / (lit[group].sum() + 1 / well.washed)
    squared_cv = np.median((first.spread[lit] ** 2 - noise**2) / first.level[lit] ** 2)
    cv = np.sqrt(max(squared_cv, _LEAST_CV**2))
    return _best_start(replace(well, washed=float(washed), cv=float(cv)))


def _best_start(well: _Well) -> Levels:
    ordered = well.signal[np.lexsort([well.signal, well.group])]
    count = np.bincount(well.group)
    begin = np.cumsum(count) - count
    fits = [_fit(well, ordered[begin + (share * count).astype(int)]) for share in _STARTS]
    level, spread, weight, likelihood, washed_off, outlier = (
        np.array([getattr(fit, name) for fit in fits])
        for name in ("level", "spread", "weight", "likelihood", "washed_off", "outlier")
    )
    winner = likelihood.argmax(axis=0)
    best, beads = (winner, np.arange(len(count))), (winner[well.group], np.arange(len(well.group)))
    differs = abs(level - level[best]) > 2 * np.hypot(well.noise, well.cv * level[best])
    ambiguous = (differs & (likelihood > likelihood[best] - _RIVAL)).any(axis=0)
    return Levels(
        level[best],
        spread[best],
        weight[best],
        likelihood[best],
        ambiguous,
        washed_off[beads],
        outlier[beads],
    )


def _fit(well: _Well, level: Floats) -> Levels:
    signal, group = well.signal, well.group
    squares, freedom = np.zeros_like(level), np.zeros_like(level)
    stray = ~well.trusted * _CONTAMINATED / (2 * _RANGE * (abs(signal) + well.noise))
    clean = _normal(signal, np.array(well.noise**2))
    for _ in range(_ROUNDS):
        usual = well.noise**2 + (well.cv * level) ** 2
        variance = (squares + _PRIOR_BEADS * usual) / (freedom + _PRIOR_BEADS)
        own = (1 - well.washed) * _normal(signal - level[group], variance[group])
        stained = _normal(signal, (well.noise**2 + (_RESIDUE * level) ** 2)[group])
        gone = ~well.trusted * well.washed * ((1 - _STAINED) * clean + _STAINED * stained)
        own = np.maximum(own, np.finfo(float).tiny)
        total = own + gone + stray
        share = own / total
        weight = _sums(group, share)
        level = _sums(group, share * signal) / weight
        squares = _sums(group, share * (signal - level[group]) ** 2)
        freedom = np.maximum(weight - 1, 0)
    spread = np.sqrt(squares / np.where(weight > 1.5, freedom, np.nan))
    washed_off = (gone > np.maximum(own, stray)) & (level > _CLEARLY_LIT * well.noise)[group]
    likelihood = _sums(group, np.log(total))
    never = np.zeros(len(level), bool)
    return Levels(level, spread, weight, likelihood, never, washed_off, stray > own + gone)


def _sums(group: Groups, values: Floats) -> Floats:
    return np.asarray(np.bincount(group, values), float)


def _normal(deviation: Floats, variance: Floats) -> Floats:
    return np.asarray(np.exp(-0.5 * deviation**2 / variance) / np.sqrt(2 * np.pi * variance))
