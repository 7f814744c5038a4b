"""Aligning a ladder's rungs to one lane's bands, by dynamic programming.

How size turns into position is not known, only that it does so smoothly. An alignment is therefore
scored by how little the migration per step of size changes from each pair of rungs to the next, as
log odds against bands that lie at random, less a price for each rung or band that it leaves out.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats
from spotlane.gel.sizing.catalogue import Ladder
from spotlane.kernels import kernel

# Log odds for a change r in log migration rate: the highest of gain - (r / deviation)² / 2 over the
# rows. Fragments of DNA run true; the sizes printed for stained proteins are rounded and rough.
NUCLEIC_ACID = np.array([[2.3, 0.07], [0.9, 0.22], [-4.0, np.inf]])
PROTEIN = np.array([[1.9, 0.12], [1.1, 0.38], [-4.0, np.inf]])
# Prices. Rungs at the ends often merge, fade or run off; the first costs more than the rest.
MISSING, MISSING_END, MISSING_FURTHER = 1.8, 1.2, 0.6
EXTRA_FAINT, EXTRA_STRONG = 0.3, 2.5
UPSIDE_DOWN = 3.0
# The price of two rungs in one band, and how many of the closest pairs are tried so.
MERGED, CLOSEST_PAIRS = 0.8, 3
# Neighbouring rungs whose volumes are in the ratio of their masses, within this deviation of its
# logarithm, gain this much; those that are not lose at most so much.
MASS_DEVIATION, MASS_GAIN, MASS_LOSS = 0.4, 0.6, 1.0
# A band gets its rung only if every alignment that says otherwise is worse by this much.
MARGIN = 1.0
# Each step of an alignment moves on by at most this many bands and rungs.
STRIDE = 5
# An alignment that has fallen this low is not followed further.
HOPELESS = -14.0
PINNED, IMPOSSIBLE = 100.0, -1e9


@dataclass(frozen=True, eq=False)
class Alignment:
    """Which of a lane's bands are which rungs.

    Attributes:
        bands, rungs: (k,) indices, in the order of the rungs. Doubtful pairs are left out.
        score: Log odds that the lane holds this ladder.
    """

    bands: NDArray[np.int64]
    rungs: NDArray[np.int64]
    score: float


@dataclass(frozen=True, eq=False)
class _Expectation:
    """How a ladder may have run.

    Attributes:
        mobilities: Scales (rungs,) on which it runs about evenly; one of them must come close.
        odds: How closely, as in `NUCLEIC_ACID`.
        ways: 1 for small fragments at the bottom and -1 for the top, the likelier first.
    """

    mobilities: list[Floats]
    odds: Floats
    ways: tuple[int, ...]


def align(
    y: Floats,
    height: Floats,
    volume: Floats,
    ladder: Ladder,
    *,
    time_scan: bool = False,
    pins: Mapping[int, int | None] | None = None,
    model: Floats | None = None,
) -> Alignment:
    """Align `ladder` to bands at rising rows `y` (n,), surviving missing, merged and extra bands.

    Small fragments are expected at the bottom, or at the top of a `time_scan`, but a clear pattern
    overrules that. `pins` fixes the rung of some bands, by index; None says that one is no rung.
    A `model` (rungs,) says where the rungs ran in another lane of the same gel.
    """
    pins = pins or {}
    count = len(ladder.sizes)
    height = np.maximum(height, np.finfo(np.float32).tiny)
    ranked = np.argsort(-height, kind="stable")
    used = np.union1d(ranked[: 2 * count + 4], list(pins)).astype(np.int64)
    if len(used) < 3:
        return Alignment(used[:0], used[:0], -np.inf)
    usual = height[ranked[min(count, len(y)) // 2]]
    extra = np.clip(EXTRA_STRONG * height / usual, EXTRA_FAINT, EXTRA_STRONG)
    bonus = np.zeros((len(y), count))
    for band, rung in pins.items():
        bonus[band], extra[band] = IMPOSSIBLE, 0
        if rung is not None:
            bonus[band, rung] = PINNED

    log_volume = np.log(np.maximum(volume, np.finfo(np.float32).tiny))
    stain = log_volume[:, None] - np.log(ladder.masses or np.full(count, np.nan))
    expected = _expectation(ladder, time_scan, model)
    through = _scores(y[used], extra[used], bonus[used], stain[used], expected)
    best = through.max()
    close = through > best - MARGIN
    sure = (through > best - 1e-6) & (close.sum(0) == 1) & (close.sum(1) == 1)[:, None]
    rungs, bands = np.nonzero(sure.T)
    unused = extra.sum() - extra[used].sum()
    pinned = sum(rung is not None for rung in pins.values())
    return Alignment(used[bands], rungs, float(best - unused - PINNED * pinned))


def _expectation(ladder: Ladder, time_scan: bool, model: Floats | None) -> _Expectation:
    if model is not None:
        return _Expectation([model], NUCLEIC_ACID, (1 if model[-1] > model[0] else -1,))
    sizes = np.array(ladder.sizes, np.float64)
    if time_scan:
        return _Expectation([sizes, sizes / (sizes + sizes[0])], NUCLEIC_ACID, (-1, 1))
    # A gel resolves best round one size, and crowds what is much larger or smaller.
    best_resolved = np.sqrt(sizes[0] * sizes[-1]) * np.array([1, 0.5, 2, 4])
    mobilities = [np.log(sizes), *(sizes / (sizes + middle) for middle in best_resolved)]
    return _Expectation(mobilities, PROTEIN if ladder.may_be_protein else NUCLEIC_ACID, (1, -1))


def _scores(
    y: Floats,
    extra: Floats,
    bonus: Floats,
    stain: Floats,
    expected: _Expectation,
) -> Floats:
    """(bands, rungs): the score of the best alignment that pairs each band with each rung.

    `extra` (bands,) is the price of leaving each band out. For each pair, `bonus` is added to the
    score, and `stain` is its log volume per mass, which is about the same for all rungs.
    """
    through = np.full(bonus.shape, IMPOSSIBLE)
    pinned, with_masses = bonus.max(axis=1).clip(0).sum(), bool(np.isfinite(stain).all())
    every = np.arange(bonus.shape[1])
    for way, turned in zip(expected.ways, (0, UPSIDE_DOWN), strict=False):
        for mobility, pair in _trials(expected.mobilities):
            price = turned + (0 if pair is None else MERGED)
            needed = through.max() - MARGIN + price
            pairs = min(len(y), len(every) - (pair is not None))
            if pinned + flawless_score(pairs, with_masses) < needed:
                continue
            rungs, column = (mobility, bonus[::way], stain[::way]), every
            if pair is not None:
                rungs, column = _merge(*rungs, pair), every - (every > pair)
            given = [one.copy() for one in (y[::way], extra[::way], *rungs)]
            forward = _chains(expected.odds, *given)
            if _finished(forward[0], extra[::way]) > needed:
                backward = _chains(expected.odds, *(np.flip(one).copy() for one in given))
                through = np.maximum(through, _join(forward, backward)[::way, column] - price)
    return through


def _trials(mobilities: Sequence[Floats]) -> Iterator[tuple[Floats, int | None]]:
    """Each scale with the ladder whole, and then with the first rung of a pair that may merge."""
    for mobility in mobilities:
        yield mobility, None
    for mobility in mobilities:
        if len(mobility) > 4:  # a shorter ladder would have no pattern left
            for pair in np.argsort(abs(np.diff(mobility)), kind="stable")[:CLOSEST_PAIRS]:
                yield mobility, int(pair)


def _merge(mobility: Floats, bonus: Floats, stain: Floats, j: int) -> tuple[Floats, Floats, Floats]:
    """The same with rungs j and j + 1 as one, halfway between them and with both their masses."""
    kept = np.arange(len(mobility)) != j + 1
    place, fixed, dye = mobility[kept], bonus[:, kept], stain[:, kept]
    place[j] = (mobility[j] + mobility[j + 1]) / 2
    fixed[:, j] = np.minimum(bonus[:, j], bonus[:, j + 1])
    dye[:, j] = -np.log(np.exp(-stain[:, j]) + np.exp(-stain[:, j + 1]))
    return place, fixed, dye


def flawless_score(pairs: int, with_masses: bool) -> float:
    """The most that so many pairs can score. A trial that cannot catch up need not be run."""
    return float((pairs - 2) * NUCLEIC_ACID[0, 0] + (pairs - 1) * MASS_GAIN * with_masses)


def _finished(chains: Floats, extra: Floats) -> float:
    """The best score of a whole alignment, with what follows its last pair paid for."""
    after = np.arange(chains.shape[1])[::-1]
    rungs_left = np.where(after > 0, MISSING_END + MISSING_FURTHER * (after - 1), 0)
    bands_left = extra.sum() - np.cumsum(extra)
    return float((chains.max(axis=(2, 3)) - bands_left[:, None] - rungs_left).max())


@kernel
def _chains(
    odds: Floats, y: Floats, extra: Floats, mobility: Floats, bonus: Floats, stain: Floats
) -> Floats:
    """(2, bands, rungs, STRIDE, STRIDE) for the step from pair (i - a - 1, j - b - 1) to (i, j).

    [0] is the best score of an alignment that ends with this step, and [1] the step's own part.
    """
    bands, rungs = bonus.shape
    table = np.full((2, bands, rungs, STRIDE, STRIDE), IMPOSSIBLE)
    passed = np.zeros(bands + 1)
    runs, steps = np.zeros((bands, STRIDE)), np.zeros((rungs, STRIDE))
    for i in range(bands):
        passed[i + 1] = passed[i] + extra[i]
        for a in range(min(STRIDE, i)):
            runs[i, a] = np.log(abs(y[i] - y[i - a - 1]) + 1e-9)
    for j in range(rungs):
        for b in range(min(STRIDE, j)):
            steps[j, b] = np.log(abs(mobility[j] - mobility[j - b - 1]))

    live_score, live_rate = np.empty(STRIDE**2), np.empty(STRIDE**2)
    for i in range(bands - 1):
        for j in range(rungs - 1):
            live = 0
            for a in range(min(STRIDE, i)):
                for b in range(min(STRIDE, j)):
                    if table[0, i, j, a, b] > HOPELESS:
                        live_score[live] = table[0, i, j, a, b]
                        live_rate[live] = runs[i, a] - steps[j, b]
                        live += 1
            opening = bonus[i, j] - passed[i] - (MISSING_END + MISSING_FURTHER * (j - 1)) * (j > 0)
            for a in range(min(STRIDE, bands - 1 - i)):
                for b in range(min(STRIDE, rungs - 1 - j)):
                    p, q = i + a + 1, j + b + 1
                    step = bonus[p, q] - (passed[p] - passed[i + 1]) - MISSING * b
                    odd = (stain[p, q] - stain[i, j]) / MASS_DEVIATION
                    step += 0 if np.isnan(odd) else max(MASS_GAIN - odd * odd / 2, -MASS_LOSS)
                    best = opening
                    for k in range(live):
                        if live_score[k] + odds[0, 0] > best:
                            change = runs[p, a] - steps[q, b] - live_rate[k]
                            for row in range(len(odds)):
                                gain = odds[row, 0] - (change / odds[row, 1]) ** 2 / 2
                                best = max(best, live_score[k] + gain)
                    table[0, p, q, a, b] = best + step
                    table[1, p, q, a, b] = step + bonus[i, j]
    return table


@kernel
def _join(forward: Floats, backward: Floats) -> Floats:
    """The best whole alignment through each pair, from chains grown from both ends."""
    _, bands, rungs, _, _ = forward.shape
    through = np.full((bands, rungs), IMPOSSIBLE)
    for p in range(bands):
        for q in range(rungs):
            for a in range(min(STRIDE, p)):
                for b in range(min(STRIDE, q)):
                    i, j = p - a - 1, q - b - 1
                    rest = backward[0, bands - 1 - i, rungs - 1 - j, a, b]
                    score = forward[0, p, q, a, b] + rest - forward[1, p, q, a, b]
                    through[p, q] = max(through[p, q], score)
                    through[i, j] = max(through[i, j], score)
    return through
