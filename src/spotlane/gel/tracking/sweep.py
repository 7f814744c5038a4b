"""A Kalman filter along the run that gives each peak a whole well number.

A peak at x lies in well x + sum(amplitude[k] * shape[k]), where each amplitude drifts smoothly with
time. Which whole number that is may be in doubt when the peak is met, so a beam of hypotheses is
carried until later peaks decide. Their covariance does not depend on the numbers chosen: all share
one, and a hypothesis costs no more than its mean.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spotlane.kernels import kernel

# The share of peaks that are taken to be dust or noise, and lie anywhere.
STRAY_SHARE = 0.05
# The most hypotheses carried, and how far behind the best one may fall, in log-likelihood.
BEAM = 200
MARGIN = 14.0
KEPT = 12  # at the end, as rivals that show where the best one is doubtful
# A comb pays for having fewer teeth per spacing than this.
FEWEST_TEETH = 0.8
# A second reading of a peak is followed only if it moves the comb this much, in wells. Lesser
# variants would fill the beam with copies of one hypothesis.
DISTINCT = 0.12
# With a prediction less sure than this, in wells, the next nearest well is tried too.
AMBIGUOUS = 0.17
OPEN = SKIP = np.inf  # a well number that is not known yet; a reading that is not worth trying
# The filter's clock advances in steps of at least this; within a step the drift is linear.
CLOCK_STEP = 0.01
# The first step lasts until it holds about a peak for each well, but no longer than this.
FIRST_STEP = 0.08


@kernel
def _advance(states: NDArray[np.float64], rate: NDArray[np.float64], dt: float) -> None:
    """Move each row (amplitudes, then their slopes) on by dt, as critically damped oscillators."""
    modes = len(rate)
    fade = np.empty(modes)
    for k in range(modes):
        fade[k] = np.exp(-rate[k] * dt)
    for i in range(len(states)):
        for k in range(modes):
            value, slope = states[i, k], states[i, modes + k]
            push = (slope + rate[k] * value) * dt
            states[i, k] = fade[k] * (value + push)
            states[i, modes + k] = fade[k] * (slope - rate[k] * push)


@kernel
def _gains(
    shapes: NDArray[np.float64],
    ticks: NDArray[np.float64],
    prior: NDArray[np.float64],
    rate: NDArray[np.float64],
    scatter: float,
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each peak's Kalman gain (n, states), and the variance of its predicted well number (n,)."""
    count, size = shapes.shape
    gains, variance = np.zeros((count, size)), np.empty(count)
    # The covariance is diag(prior) less this, which needs no process noise: it only fades.
    learned = np.zeros((size, size))
    for n in range(count):
        if ticks[n] > 0:
            _advance(learned, rate, ticks[n])
            learned = learned.T.copy()
            _advance(learned, rate, ticks[n])
        gain = gains[n]
        for i in range(size):
            weight = shapes[n, i]
            gain[i] += prior[i] * weight
            for j in range(size):
                gain[j] -= learned[i, j] * weight
        variance[n] = scatter**2
        for i in range(size):
            variance[n] += gain[i] * shapes[n, i]
        for i in range(size):
            weight = gain[i] / variance[n]
            for j in range(size):
                learned[i, j] += weight * gain[j]
        for i in range(size):
            gain[i] /= variance[n]
    return gains, variance


@kernel
def _log_odds(miss: float, variance: float) -> float:
    """Of a peak that misses its well by `miss` (NaN for a stray), against one placed at random."""
    if np.isnan(miss):
        return math.log(STRAY_SHARE)
    return math.log((1 - STRAY_SHARE) / math.sqrt(2 * np.pi * variance)) - miss**2 / (2 * variance)


@kernel
def _readings(expected: float, variance: float, scatter: float) -> tuple[float, float, float]:
    """What is worth trying for a peak: the nearest well, the next nearest, and a stray (NaN)."""
    nearest = np.rint(expected)
    miss = nearest - expected
    lead = _log_odds(miss, variance) - math.log(STRAY_SHARE)
    if abs(miss) * (1 - scatter**2 / variance) < DISTINCT and variance < AMBIGUOUS**2:
        return (nearest if lead > 0 else np.nan), SKIP, SKIP
    other = nearest - math.copysign(1.0, miss)
    return nearest, (other if variance > AMBIGUOUS**2 else SKIP), np.nan


@kernel
def _search(
    x: NDArray[np.float64],
    known: NDArray[np.float64],
    shapes: NDArray[np.float64],
    stretches: NDArray[np.float64],
    ticks: NDArray[np.float64],
    rate: NDArray[np.float64],
    gains: NDArray[np.float64],
    variance: NDArray[np.float64],
    scatter: float,
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The beam search: the likeliest readings (k, n), and their log-odds against chance (k,)."""
    count, size = shapes.shape
    means, spare = np.zeros((BEAM, size)), np.zeros((BEAM, size))
    scores, alive = np.zeros(BEAM), 1
    parents, choices = np.zeros((count, BEAM), np.int16), np.zeros((count, BEAM), np.float32)
    options = np.empty((3 * BEAM, 4))  # score, parent, well, innovation
    for n in range(count):
        if ticks[n] > 0:
            _advance(means[:alive], rate, ticks[n])
        found = 0
        for h in range(alive):
            expected, teeth = x[n], 1.0
            for i in range(size):
                expected += shapes[n, i] * means[h, i]
            for i in range(stretches.shape[1]):
                teeth += stretches[n, i] * means[h, i]
            # Without this, one tooth as wide as the gel would explain any peaks at all.
            score = scores[h] + math.log(min(max(teeth / FEWEST_TEETH, 0.01), 1.0))
            if known[n] != OPEN:
                readings = (known[n], SKIP, SKIP)
            else:
                readings = _readings(expected, variance[n], scatter)
            for well in readings:
                if well != SKIP:
                    options[found, 0] = score + _log_odds(well - expected, variance[n])
                    options[found, 1], options[found, 2] = h, well
                    options[found, 3] = 0.0 if np.isnan(well) else well - expected
                    found += 1
        order = np.argsort(-options[:found, 0])
        alive = 0
        for o in order[:BEAM]:
            if options[o, 0] < options[order[0], 0] - MARGIN:
                break
            parent = int(options[o, 1])
            for i in range(size):
                spare[alive, i] = means[parent, i] + gains[n, i] * options[o, 3]
            scores[alive], parents[n, alive], choices[n, alive] = (
                options[o, 0],
                parent,
                options[o, 2],
            )
            alive += 1
        means, spare = spare, means

    wells = np.empty((min(alive, KEPT), count))
    for k in range(len(wells)):
        h = k
        for n in range(count - 1, -1, -1):
            wells[k, n], h = choices[n, h], parents[n, h]
    return wells, scores[: len(wells)]


class Modes(NamedTuple):
    """The ways in which a comb may warp. Each amplitude is a Matern 3/2 process in time."""

    shapes: NDArray[np.float64]  # (n, modes) each mode's value at each peak
    stretches: NDArray[np.float64]  # (n, modes) and its derivative by x
    spread: NDArray[np.float64]  # (modes,) the amplitude's standard deviation, in wells
    rate: NDArray[np.float64]  # (modes,) how fast the amplitude forgets its value


def sweep(
    x: NDArray[np.float64],
    clock: NDArray[np.float64],
    modes: Modes,
    scatter: float,
    known: NDArray[np.float64],
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Number the wells of peaks, taken in the order given.

    Args:
        x: (n,) positions in well spacings from the gel's centre.
        clock: (n,) times, rising or falling.
        modes: The comb's freedom at these peaks.
        scatter: Standard deviation of a peak about the comb.
        known: (n,) the well numbers that an earlier sweep has settled; OPEN for the others.

    Returns:
        The few likeliest readings (k, n), each a well for every peak or NaN for a stray, best
        first; and their log-odds (k,) against peaks placed at random.
    """
    elapsed = abs(clock - clock[0])
    opening = min(FIRST_STEP, elapsed[min(len(x) - 1, int(np.ptp(x)))])
    elapsed -= opening / 2
    stepped = np.where(elapsed > opening / 2, np.floor(elapsed / CLOCK_STEP) * CLOCK_STEP, 0)
    shapes = np.hstack([modes.shapes, modes.shapes * (elapsed - stepped)[:, None]])
    # Within a step, work outward from the centre, so that each peak has a numbered neighbour.
    order = np.lexsort((abs(x), stepped))
    x, shapes, known, ticks = x[order], shapes[order], known[order], np.diff(stepped, prepend=0.0)
    if known[0] == OPEN:
        known[0] = np.rint(x[0])  # which well is called 0 is arbitrary

    prior = np.r_[modes.spread, modes.spread * modes.rate] ** 2
    gains, variance = _gains(shapes, ticks, prior, modes.rate, scatter)
    wells, evidence = _search(
        x, known, shapes, modes.stretches[order], ticks, modes.rate, gains, variance, scatter
    )
    return wells[:, np.argsort(order)], evidence
