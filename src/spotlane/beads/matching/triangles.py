"""The default proposer: triangles of neighbouring beads, looked up by their shape.

A triangle a, b, c has the shape (c - a) / (b - a), which no shift, turn or change of scale alters
and a mirror conjugates. Three beads that both patterns hold are enough for a guess, where a
descriptor of a whole neighbourhood needs all of its beads.

A few of the query's triangles are sorted by shape and all of the reference's are run past them,
so time grows with the reference and memory hardly at all. Every guess is probed, and the best
come first: in a lattice, the first one that looks good is usually wrong.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from spotlane.beads.matching.pattern import USUAL_NOISE, Floats, Guess, Indices, Pattern, Points
from spotlane.beads.matching.probe import Target, file_in_cells, probe
from spotlane.kernels import in_chunks, kernel

# Standard errors within which two shapes are the same.
_TOLERANCE = 2.3
# A triangle whose long side is below this many standard errors has no shape to speak of.
_SMALLEST = 12.0
# Noise may swap two neighbours of about equal distance, so those are filed in both orders.
_NEARLY_EQUAL = 1.12
# Nats of a probe below which a guess is not worth growing.
_PROMISING = 4.0
# A guess with less than this share of the best one's evidence is no rival to it.
_RIVAL = 0.6
_MOST_GUESSES = 64
_FEWEST_SEEDS = 4
# A lattice with more of its sites filled than this looks the same everywhere.
_FULLEST = 0.85
# Starting threads takes longer than the search of a smaller pattern.
_THREADED_FROM = 4000

_targets: WeakKeyDictionary[Pattern, Target] = WeakKeyDictionary()


@dataclass(frozen=True)
class Effort:
    """How hard one search tries.

    Attributes:
        seeds: The query beads whose triangles are used.
        query_neighbours: The neighbours of a seed from which the other two corners are drawn.
        reference_neighbours: The same in the reference; more, since the query lacks beads.
        noise: The error of a position that is allowed for, as a share of the spacing.
    """

    seeds: int
    query_neighbours: int
    reference_neighbours: int
    noise: float = USUAL_NOISE


QUICK = Effort(seeds=12, query_neighbours=3, reference_neighbours=5)
FAIR = Effort(seeds=24, query_neighbours=4, reference_neighbours=8)
THOROUGH = Effort(seeds=48, query_neighbours=5, reference_neighbours=13)
# For a read-out in which only a few of many analytes light up.
SPARSE = Effort(seeds=24, query_neighbours=2, reference_neighbours=48)
TOLERANT = Effort(seeds=16, query_neighbours=4, reference_neighbours=7, noise=2.5 * USUAL_NOISE)


class _Shapes(NamedTuple):
    """The query's triangles, sorted by the real part of their shape.

    `corners` is (t, 3): the seed's row of `around`, and the far and near corners' columns.
    `around` holds each seed's neighbours relative to it, then the same again mirrored.
    """

    real: Floats
    imaginary: Floats
    corners: NDArray[np.int64]
    around: Points


def propose_triangles(reference: Pattern, query: Pattern, effort: Effort) -> Iterator[Guess]:
    """The most promising guesses, best first."""
    if reference not in _targets:
        _targets[reference] = file_in_cells(reference)
    target = _targets[reference]
    if target.filled > _FULLEST:
        return
    # A well-filled lattice repeats each shape all over, but it lacks few of a seed's neighbours.
    seeds = query.sample(max(_FEWEST_SEEDS, round(effort.seeds * (1 - target.filled) ** 3)))
    members = query.nearest(query.points[seeds], min(target.probe_length, len(query)))[1]
    shapes = _file_shapes(query.points[members], effort.query_neighbours)
    points, neighbours = reference.points, reference.neighbours(effort.reference_neighbours)
    noise = effort.noise * reference.spacing
    scores, best = np.zeros(len(points)), np.zeros((len(points), 3), np.int64)

    def scan(start: int, stop: int) -> None:
        _scan(target, neighbours, shapes, noise, start, stop, scores, best)

    if len(points) < _THREADED_FROM:
        scan(0, len(points))
    else:
        in_chunks(scan, len(points))

    promising = np.flatnonzero(scores >= max(_PROMISING, _RIVAL * scores.max()))
    for bead in promising[np.argsort(-scores[promising], kind="stable")][:_MOST_GUESSES]:
        triangle, second, third = best[bead]
        row, far, near = shapes.corners[triangle]
        partners = np.full(members.shape[1], -1)
        probe(target, (bead, second, third), shapes.around, row, far, near, noise, partners)
        pairs = np.column_stack([partners, members[row % len(seeds)]])
        yield Guess(pairs[partners >= 0], mirrored=bool(row >= len(seeds)))


def _file_shapes(members: Points, neighbours: int) -> _Shapes:
    around = members - members[:, :1]
    around = np.concatenate([around, around.conj()])
    length = abs(around[:, : neighbours + 1])
    usable = (length[:, None, :] <= _NEARLY_EQUAL * length[:, :, None]) & (length[:, None, :] > 0)
    corners = np.argwhere(usable & ~np.eye(length.shape[1], dtype=bool))
    row, far, near = corners.T
    shape = around[row, near] / around[row, far]
    order = np.argsort(shape.real, kind="stable")
    return _Shapes(
        shape.real[order], shape.imag[order], np.ascontiguousarray(corners[order]), around
    )


@kernel
def _first_above(values: Floats, bound: float) -> int:
    """A binary search, which compiles far sooner than numba's searchsorted."""
    low, high = 0, len(values)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if values[middle] < bound else (low, middle)
    return low


@kernel
def _scan(
    target: Target,
    neighbours: Indices,
    shapes: _Shapes,
    noise: float,
    start: int,
    stop: int,
    scores: Floats,
    best: NDArray[np.int64],
) -> None:
    """For each reference bead, its best score, with the query triangle and its own two corners."""
    real, imaginary, corners, around = shapes
    points, partners = target.points, np.empty(around.shape[1], np.intp)
    for bead in range(start, stop):
        for rank in range(1, neighbours.shape[1]):
            second = neighbours[bead, rank]
            side = points[second] - points[bead]
            squared_side = side.real**2 + side.imag**2
            if squared_side < (_SMALLEST * noise) ** 2:
                continue
            for nearer in range(rank):
                third = neighbours[bead, nearer]
                shape = (points[third] - points[bead]) * side.conjugate() * (1 / squared_side)
                x, y = shape.real, shape.imag
                # The errors of all three corners move the shape.
                limit = (_TOLERANCE * noise) ** 2 * 2 * (1 - x + x * x + y * y) / squared_side
                reach = np.sqrt(limit)
                for k in range(_first_above(real, x - reach), len(real)):
                    if real[k] > x + reach:
                        break
                    if (real[k] - x) ** 2 + (imaginary[k] - y) ** 2 > limit:
                        continue
                    seed, far, near = corners[k, 0], corners[k, 1], corners[k, 2]
                    beads = bead, second, third
                    score = probe(target, beads, around, seed, far, near, noise, partners)
                    if score > scores[bead]:
                        scores[bead] = score
                        best[bead, 0], best[bead, 1], best[bead, 2] = k, second, third
