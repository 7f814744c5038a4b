"""The quick first test of a guess: do the query's next beads land on beads too?

It is Wald's sequential test. Each bead that lands adds its log-likelihood ratio and sharpens the
fit, each that misses costs some, and a wrong guess is dropped after a handful.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spotlane.beads.matching.chance import divergence, lattice_share
from spotlane.beads.matching.pattern import USUAL_NOISE, WIDEST_GATE, Indices, Pattern, Points
from spotlane.kernels import kernel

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


def file_in_cells(pattern: Pattern) -> Target:
    """Prepare a reference for probing."""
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
    target: Target,
    corners: tuple[int, int, int],
    around: Points,
    seed: int,
    far: int,
    near: int,
    noise: float,
    partners: Indices,
) -> float:
    """The evidence, in nats, that a query triangle is the reference triangle at `corners`.

    Args:
        target: The reference.
        corners: Its beads that stand for the query's seed, `far` and `near`.
        around: For each seed, the query's beads relative to it, nearest first, itself included.
        seed: The row of `around` to use.
        far: The column in `around` of the triangle's second corner.
        near: That of its third.
        noise: The standard error of a position, in the reference's units.
        partners: Receives the reference index of each bead that lands, and -1 for other beads
            that were tried.
    """
    points, cells, chain = target.points, target.cells, target.chain
    partners[0], partners[far], partners[near] = corners
    origin, u, v = points[corners[0]], around[seed, far], around[seed, near]
    a, b = points[corners[1]] - origin, points[corners[2]] - origin
    # Running sums of the least-squares similarity.
    count, sum_query, sum_reference = 3.0, u + v, a + b
    sum_squares, sum_products = _norm(u) + _norm(v), u.conjugate() * a + v.conjugate() * b
    per_cell, wrap = 1 / (_CELL * target.spacing), len(cells) - 1
    score = best = 0.0
    for k in range(1, around.shape[1]):
        if k in (far, near):
            continue
        mean = sum_query * (1 / count)
        arm, per_spread = around[seed, k] - mean, 1 / (sum_squares - count * _norm(mean))
        turn = (sum_products - mean.conjugate() * sum_reference) * per_spread
        expected = origin + sum_reference * (1 / count) + turn * arm
        variance = noise**2 * (1 + 1 / count + _norm(arm) * per_spread)

        # Written out here: a call that takes arrays would cost more than the search itself.
        squared = min(_GATE**2 * variance, (WIDEST_GATE * target.spacing) ** 2)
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
        if found >= 0:  # no bead serves twice, or the fit could shrink the query onto one
            for earlier in range(max(k, far + 1, near + 1)):
                if partners[earlier] == found and (earlier < k or earlier in (far, near)):
                    found = -1
        partners[k] = found

        if found < 0:
            score += np.log(_FOREIGN)
            if score < max(-_HOPELESS, best - 3 * _HOPELESS):
                break
            continue
        score += _evidence(squared, variance, target.spacing, target.filled)
        best = max(best, score)
        u, a = around[seed, k], points[found] - origin
        count, sum_query, sum_reference = count + 1, sum_query + u, sum_reference + a
        sum_squares, sum_products = sum_squares + _norm(u), sum_products + u.conjugate() * a
    return best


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
