"""The quick first test of a guess: do the query's next beads land on beads too?

It is Wald's sequential test. Each bead that lands adds its log-likelihood ratio and sharpens the
fit, each that misses costs some, and a wrong guess is dropped after a handful.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Indices
from spotlane.beads.matching.chance import divergence, lattice_share
from spotlane.beads.matching.pattern import USUAL_NOISE, WIDEST_GATE, Pattern, Points
from spotlane.kernels import kernel

# Over the pairs so far: their count, and the sums of q, r, |q|^2 and r times the conjugate of q.
Sums = tuple[float, complex, complex, float, complex]

# Of the query's beads that chance does not pair, the share that is expected to have no partner.
_FOREIGN = 0.45
# Nats: the evidence that a probe is long enough to gather, and the loss at which it gives up.
_WANTED, _HOPELESS = 14.0, 2.6
_SHORTEST, _LONGEST = 24, 400
# In spacings: most cells are empty, and a search looks into one or two.
_CELL = 0.5
# A partner is looked for within this many standard errors.
_GATE = 3.0
_LATTICE_TRIALS = 600
# A lattice with more of its sites filled than this looks the same everywhere.
FULLEST = 0.85


class Target(NamedTuple):
    """A reference pattern, filed in square cells that wrap around so that no outlier adds any.

    Attributes:
        points: The beads' positions.
        cells: (side, side), the side a power of two: a bead in each cell, or -1.
        chain: For each bead, the next one in its cell, or -1.
        filled: The share of filled sites if the beads sit in a lattice, else 0.
    """

    points: Points
    cells: NDArray[np.int32]
    chain: NDArray[np.int32]
    spacing: float
    filled: float

    @property
    def probe_length(self) -> int:
        """The beads that a probe needs: in a well-filled lattice, each one tells little."""
        per_bead = divergence(1 - _FOREIGN * (1 - self.filled), self.filled)
        return int(np.clip(_WANTED / max(float(per_bead), _WANTED / _LONGEST), _SHORTEST, None))


_targets: WeakKeyDictionary[Pattern, Target] = WeakKeyDictionary()


def as_target(pattern: Pattern) -> Target:
    """A reference prepared for probing, which is kept for as long as the pattern lives."""
    if pattern not in _targets:
        _targets[pattern] = _file_in_cells(pattern)
    return _targets[pattern]


def _file_in_cells(pattern: Pattern) -> Target:
    side = 1 << int(np.ceil(np.log2(np.sqrt(2 * len(pattern)) / _CELL)))
    scaled = pattern.points / (_CELL * pattern.spacing)
    column, row = (np.floor(axis).astype(np.int64) % side for axis in (scaled.real, scaled.imag))
    cells = np.full((side, side), -1, np.int32)
    chain = np.empty(len(pattern), np.int32)
    _link(row, column, cells, chain)
    reach = 5 * USUAL_NOISE * pattern.spacing
    sample = pattern.points[pattern.sample(_LATTICE_TRIALS)]
    filled = lattice_share(pattern, sample, reach, _LATTICE_TRIALS)
    return Target(pattern.points, cells, chain, pattern.spacing, filled)


@kernel
def _link(
    row: Indices, column: Indices, cells: NDArray[np.int32], chain: NDArray[np.int32]
) -> None:
    for bead in range(len(chain)):
        chain[bead] = cells[row[bead], column[bead]]
        cells[row[bead], column[bead]] = bead


@kernel
def probe(
    target: Target, around: Points, guesses: Indices, noise: float, partners: Indices
) -> tuple[float, int]:
    """The evidence, in nats, of the best of some guesses that two triangles are one, and its row.

    This is one loop without calls that take arrays: counting their references would cost more
    than the search itself, and would make the threads wait for each other.

    Args:
        target: The reference.
        around: For each seed, the query's beads relative to it, nearest first, itself included.
        guesses: (g, 6): three reference beads, then the query's triangle as its seed's row of
            `around` and the columns of its other two corners.
        noise: The standard error of a position, in the reference's units.
        partners: Receives the last guess's partner for each column of `around` that was tried,
            or -1.
    """
    points, cells, chain, spacing, filled = target
    per_cell, wrap = 1 / (_CELL * spacing), len(cells) - 1
    winner, winning = 0, 0.0
    for g in range(len(guesses)):
        seed, far, near = guesses[g, 3], guesses[g, 4], guesses[g, 5]
        partners[0], partners[far], partners[near] = guesses[g, 0], guesses[g, 1], guesses[g, 2]
        origin = points[partners[0]]
        sums = _add((1.0, 0j, 0j, 0.0, 0j), around[seed, far], points[partners[far]] - origin)
        sums = _add(sums, around[seed, near], points[partners[near]] - origin)
        score = best = 0.0
        for k in range(1, around.shape[1]):
            if k in (far, near):
                continue
            offset, inflation = _predict(sums, around[seed, k])
            expected, variance = origin + offset, noise**2 * inflation
            squared = min(_GATE**2 * variance, (WIDEST_GATE * spacing) ** 2)
            left, right = _span(expected.real * per_cell, np.sqrt(squared) * per_cell)
            top, bottom = _span(expected.imag * per_cell, np.sqrt(squared) * per_cell)
            found = -1
            for row in range(top, bottom):
                for column in range(left, right):
                    bead = cells[row & wrap, column & wrap]
                    while bead >= 0:
                        if _norm(points[bead] - expected) < squared:
                            found, squared = bead, _norm(points[bead] - expected)
                        bead = chain[bead]
            # No bead serves twice, or the fit could shrink the whole query onto one.
            for earlier in range(k if found >= 0 else 0):
                if found in (partners[earlier], partners[far], partners[near]):
                    found = -1
            partners[k] = found
            if found >= 0:
                score += _evidence(squared, variance, spacing, filled)
                best = max(best, score)
                sums = _add(sums, around[seed, k], points[found] - origin)
            elif (score := score + np.log(_FOREIGN)) < max(-_HOPELESS, best - 3 * _HOPELESS):
                break
        if best > winning:
            winner, winning = g, best
    return winning, winner


@kernel
def _add(sums: Sums, query: complex, reference: complex) -> Sums:
    count, queries, references, squares, products = sums
    squares, products = squares + _norm(query), products + query.conjugate() * reference
    return count + 1, queries + query, references + reference, squares, products


@kernel
def _predict(sums: Sums, query: complex) -> tuple[complex, float]:
    """Where the least-squares similarity puts a point, and the variance over a single bead's."""
    count, queries, references, squares, products = sums
    mean = queries * (1 / count)
    arm, per_spread = query - mean, 1 / (squares - count * _norm(mean))
    turn = (products - mean.conjugate() * references) * per_spread
    return references * (1 / count) + turn * arm, 1 + 1 / count + _norm(arm) * per_spread


@kernel
def _norm(vector: complex) -> float:
    return vector.real**2 + vector.imag**2


@kernel
def _span(centre: float, reach: float) -> tuple[int, int]:
    return int(np.floor(centre - reach)), int(np.floor(centre + reach)) + 1


@kernel
def _evidence(squared_miss: float, variance: float, spacing: float, filled: float) -> float:
    """The log-likelihood ratio of a bead this near to where a partner was expected."""
    # The density of a true partner there, over that of beads strewn at random.
    peak = np.exp(-0.5 * squared_miss / variance) * spacing**2 / (2 * np.pi * variance)
    foreign = _FOREIGN * (1 - filled)
    return float(np.log((foreign + (1 - foreign) * peak) / (1 + filled * (peak - 1))))
