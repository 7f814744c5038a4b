"""The second step of Ghosh's matcher: aligning the neighbours of two beads as sequences.

Ghosh, Schmidt and Trau (2012), VISAPP, section 4. A neighbour is a distance, over that of the
nearest one, and an angle from the direction of the nearest one: here, one complex ratio. Beyond
the paper, each candidate is also tried as a mirror image.
"""

from collections.abc import Iterator

import numpy as np

from spotlane.arrays import Floats, Indices
from spotlane.beads.matching.pattern import Guess, Pattern, Points
from spotlane.beads.matching.spectra import similar_beads
from spotlane.kernels import in_chunks, kernel

MATCH_SCORE, MISMATCH_SCORE, GAP_SCORE = 10.0, -8.0, -9.0
# Neighbours agree within this share of their distance, and within this many radians.
TOLERANCE = 0.07
_QUERY_LENGTH, _REFERENCE_LENGTH = 20, 32
_MOST_SEEDS = 200
_MOST_GUESSES = 8


def propose_sequences(reference: Pattern, query: Pattern) -> Iterator[Guess]:
    """The candidates with most neighbours in agreement; of equals, those of least squared error."""
    candidates = similar_beads(reference, query, query.sample(_MOST_SEEDS))
    beads, bead_rows = np.unique(candidates[:, 0], return_inverse=True)
    seeds, seed_rows = np.unique(candidates[:, 1], return_inverse=True)
    known, known_members = _sequences(reference, beads, _REFERENCE_LENGTH)
    seen, seen_members = _sequences(query, seeds, _QUERY_LENGTH)
    seen = np.concatenate([seen, seen.conj()])
    bead_rows, seed_rows = np.tile(bead_rows, 2), np.r_[seed_rows, seed_rows + len(seeds)]

    partners = np.empty((len(bead_rows), seen.shape[1]), np.intp)
    in_chunks(
        lambda a, b: _align_all(seen, known, seed_rows[a:b], bead_rows[a:b], partners[a:b]),
        len(partners),
    )
    agree = partners >= 0
    errors = np.where(agree, abs(known[bead_rows[:, None], partners] - seen[seed_rows]) ** 2, 0)
    for k in np.lexsort([errors.sum(axis=1), -agree.sum(axis=1)])[:_MOST_GUESSES]:
        mirrored, row = divmod(int(seed_rows[k]), len(seeds))
        pairs = np.column_stack(
            [
                np.r_[beads[bead_rows[k]], known_members[bead_rows[k], partners[k, agree[k]]]],
                np.r_[seeds[row], seen_members[row, agree[k]]],
            ]
        )
        if len(pairs) > 2:
            yield _keep_modal(reference, query, Guess(pairs, bool(mirrored)))


def _sequences(pattern: Pattern, beads: Indices, length: int) -> tuple[Points, Indices]:
    """Each bead's neighbours as ratios, by distance and then by angle, and their indices."""
    members = pattern.nearest(pattern.points[beads], min(length + 1, len(pattern)))[1][:, 1:]
    arms = pattern.points[members] - pattern.points[beads, None]
    ratios = np.divide(arms, arms[:, :1], out=np.zeros_like(arms), where=arms[:, :1] != 0)
    order = np.lexsort([np.angle(ratios), abs(ratios)], axis=1)
    return np.take_along_axis(ratios, order, 1), np.take_along_axis(members, order, 1)


def _keep_modal(reference: Pattern, query: Pattern, guess: Guess) -> Guess:
    """Take scale and rotation from their modes, and keep the pairs that bear them out."""
    known, seen = reference.points[guess.pairs[:, 0]], query.points[guess.pairs[:, 1]]
    seen = seen.conj() if guess.mirrored else seen
    turns = (known[1:] - known[0]) / (seen[1:] - seen[0])
    # Relative to one of them, so that no angle wraps around.
    relative = np.log(turns / turns[0])
    modal = turns[0] * np.exp(complex(_mode(relative.real), _mode(relative.imag)))
    return Guess(guess.pairs[np.r_[True, abs(turns / modal - 1) <= TOLERANCE]], guess.mirrored)


def _mode(values: Floats) -> float:
    """The middle of the shortest range that holds half of the values."""
    ordered, half = np.sort(values), len(values) // 2
    start = np.argmin(ordered[half:] - ordered[: len(ordered) - half])
    return float(ordered[start] + ordered[start + half]) / 2


@kernel
def _agree(seen: complex, known: complex) -> bool:
    ratio = seen * known.conjugate()
    squared = known.real**2 + known.imag**2
    return max(abs(ratio.real - squared), abs(ratio.imag)) < TOLERANCE * squared


@kernel
def align(seen: Points, known: Points, table: Floats, partners: Indices) -> None:
    """Smith and Waterman's local alignment, with the paper's correction.

    `partners` receives, for each element of `seen`, its index in `known` or -1. `table` is
    working space, one larger than the sequences each way, with zeros in its first row and column.
    """
    row = column = 0
    for i in range(1, len(seen) + 1):
        partners[i - 1] = -1
        for j in range(1, len(known) + 1):
            step = MATCH_SCORE if _agree(seen[i - 1], known[j - 1]) else MISMATCH_SCORE
            gap = max(table[i - 1, j], table[i, j - 1]) + GAP_SCORE
            table[i, j] = max(0.0, table[i - 1, j - 1] + step, gap)
            if table[i, j] > table[row, column]:
                row, column = i, j
    while table[row, column] > 0:
        if table[row, column] == table[row - 1, column] + GAP_SCORE:
            row -= 1
        elif table[row, column] == table[row, column - 1] + GAP_SCORE:
            column -= 1
        else:
            row, column = row - 1, column - 1
            # The correction: elements that were aligned without agreeing are parted again.
            if _agree(seen[row], known[column]):
                partners[row] = column
    _pair_leftovers(seen, known, partners)


@kernel
def _pair_leftovers(seen: Points, known: Points, partners: Indices) -> None:
    """The rest of the correction: noise puts neighbours of like distance out of order, and no
    alignment can cross, so elements that agree may have been left apart."""
    for i in range(len(seen)):
        for j in range(len(known)):
            if partners[i] < 0 and _agree(seen[i], known[j]):
                free = True
                for partner in partners:
                    free &= partner != j
                if free:
                    partners[i] = j


@kernel
def _align_all(
    seen: Points, known: Points, seen_rows: Indices, known_rows: Indices, partners: Indices
) -> None:
    table = np.zeros((seen.shape[1] + 1, known.shape[1] + 1))
    for k in range(len(partners)):
        align(seen[seen_rows[k]], known[known_rows[k]], table, partners[k])
