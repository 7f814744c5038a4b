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

import numpy as np

from spotlane.arrays import Floats, Indices
from spotlane.beads.matching.pattern import USUAL_NOISE, Guess, Pattern, Points
from spotlane.beads.matching.probe import FULLEST, Target, as_target, probe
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
# Only a well-filled lattice gives one bead more guesses to probe than this.
_MOST_PER_BEAD = 8192
# No shape lies further from 0 than this, with its tolerance.
_WIDEST_SHAPE, _BINS = 2.0, 1024
_FEWEST_SEEDS = 4
# Starting threads takes longer than the search of a smaller pattern.
_THREADED_FROM = 4000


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

    `starts` says where each of `_BINS` equal ranges of that part begins.
    `corners` is (t, 3): the seed's row of `around`, and the far and near corners' columns.
    `around` holds each seed's neighbours relative to it, then the same again mirrored.
    """

    real: Floats
    imaginary: Floats
    starts: Indices
    corners: Indices
    around: Points


def propose_triangles(reference: Pattern, query: Pattern, effort: Effort) -> Iterator[Guess]:
    """The most promising guesses, best first."""
    target = as_target(reference)
    if target.filled > FULLEST:
        return
    # A well-filled lattice repeats each shape all over, but it lacks few of a seed's neighbours.
    seeds = query.sample(max(_FEWEST_SEEDS, round(effort.seeds * (1 - target.filled) ** 3)))
    members = query.nearest(query.points[seeds], min(target.probe_length, len(query)))[1]
    shapes = _file_shapes(query.points[members], effort.query_neighbours)
    points, neighbours = reference.points, reference.neighbours(effort.reference_neighbours)
    noise = effort.noise * reference.spacing
    scores, best = np.zeros(len(points)), np.zeros((len(points), 6), np.intp)

    def scan(start: int, stop: int) -> None:
        _scan(target, neighbours, shapes, noise, start, stop, scores, best)

    if len(points) < _THREADED_FROM:
        scan(0, len(points))
    else:
        in_chunks(scan, len(points))

    promising = np.flatnonzero(scores >= max(_PROMISING, _RIVAL * scores.max()))
    for bead in promising[np.argsort(-scores[promising], kind="stable")][:_MOST_GUESSES]:
        row, partners = best[bead, 3], np.full(members.shape[1], -1)
        probe(target, shapes.around, best[bead : bead + 1], noise, partners)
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
    real, imaginary = shape.real[order], shape.imag[order]
    starts = np.searchsorted(real, np.linspace(-_WIDEST_SHAPE, _WIDEST_SHAPE, _BINS + 1))
    return _Shapes(real, imaginary, starts, np.ascontiguousarray(corners[order]), around)


@kernel
def _scan(
    target: Target,
    neighbours: Indices,
    shapes: _Shapes,
    noise: float,
    start: int,
    stop: int,
    scores: Floats,
    best: Indices,
) -> None:
    """For each reference bead in a range, the best guess among its triangles, and its score."""
    real, imaginary, starts, corners, around = shapes
    points, partners = target.points, np.empty(around.shape[1], np.intp)
    guesses = np.empty((_MOST_PER_BEAD, 6), np.intp)
    for bead in range(start, stop):
        count = 0
        for rank in range(1, neighbours.shape[1]):
            side = points[neighbours[bead, rank]] - points[bead]
            squared_side = side.real**2 + side.imag**2
            if squared_side < (_SMALLEST * noise) ** 2:
                continue
            per_side = side.conjugate() * (1 / squared_side)
            variance = 2 * (_TOLERANCE * noise) ** 2 / squared_side
            for nearer in range(rank):
                shape = (points[neighbours[bead, nearer]] - points[bead]) * per_side
                x, y = shape.real, shape.imag
                limit = variance * (1 - x + x * x + y * y)  # the errors of all three corners
                low, high = _bin(x - np.sqrt(limit)), _bin(x + np.sqrt(limit))
                for k in range(starts[low], starts[high + 1]):
                    squared = (real[k] - x) ** 2 + (imaginary[k] - y) ** 2
                    if squared < limit and count < _MOST_PER_BEAD:
                        guesses[count, 0], guesses[count, 1] = bead, neighbours[bead, rank]
                        guesses[count, 2] = neighbours[bead, nearer]
                        for column in range(3):
                            guesses[count, 3 + column] = corners[k, column]
                        count += 1
        if count:
            scores[bead], winner = probe(target, around, guesses[:count], noise, partners)
            for column in range(6):
                best[bead, column] = guesses[winner, column]


@kernel
def _bin(real: float) -> int:
    return int((real + _WIDEST_SHAPE) * (_BINS / (2 * _WIDEST_SHAPE)))
