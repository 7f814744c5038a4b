"""A Kalman filter along the run that gives each peak a whole well number.

A peak at x lies in well x + sum(amplitude[k] * shape[k]), where each amplitude drifts smoothly with
time. Which whole number that is may be in doubt when the peak is met, so a beam of hypotheses is
carried until later peaks decide. Their covariance does not depend on the numbers chosen: all share
one, and a hypothesis costs no more than its mean.
"""

import math
from typing import NamedTuple

import numpy as np

from spotlane.arrays import Floats
from spotlane.kernels import kernel

# The most hypotheses carried, and how far behind the best one may fall, in log-likelihood.
BEAM = 200
MARGIN = 14.0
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


class Modes(NamedTuple):
    """The ways in which a comb may warp. Each amplitude is a Matern 3/2 process in time."""

    shapes: Floats  # (n, modes) each mode's value at each peak
    stretches: Floats  # (n, modes) and its derivative by x
    spread: Floats  # (modes,) the amplitude's standard deviation, in wells
    rate: Floats  # (modes,) how fast the amplitude forgets its value


class Loading(NamedTuple):
    """What is known of where peaks come from."""

    strays: Floats  # (n,) how likely each peak is to be dust or noise
    first: int  # the well that `loaded` starts at
    loaded: Floats  # how likely each well is to hold a sample; its ends hold beyond


class Readings(NamedTuple):
    """The likeliest ways to number n peaks, the best first."""

    wells: Floats  # (k, n), NaN for a stray
    evidence: Floats  # (k,) log-odds against peaks placed at random
    expected: Floats  # (n,) the well that the best one's earlier peaks foretold for each
    variance: Floats  # (n,) of that forecast


@kernel
def _advance(states: Floats, rate: Floats, dt: float) -> None:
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
    shapes: Floats,
    ticks: Floats,
    prior: Floats,
    rate: Floats,
    scatter: float,
    strays: Floats,
) -> tuple[Floats, Floats]:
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
            weight = (1 - strays[n]) * gain[i] / variance[n]  # a stray teaches nothing
            for j in range(size):
                learned[i, j] += weight * gain[j]
        for i in range(size):
            gain[i] /= variance[n]
    return gains, variance


@kernel
def _log_odds(n: int, well: float, expected: float, variance: float, loading: Loading) -> float:
    """Of peak n being read as `well` (NaN for a stray), against its being placed at random."""
    if np.isnan(well):
        return math.log(loading.strays[n])
    loaded = loading.loaded[min(max(int(well) - loading.first, 0), len(loading.loaded) - 1)]
    summit = (1 - loading.strays[n]) * loaded / math.sqrt(2 * np.pi * variance)
    return math.log(summit) - (well - expected) ** 2 / (2 * variance)


@kernel
def _readings(
    n: int, expected: float, variance: float, scatter: float, loading: Loading
) -> tuple[float, float, float]:
    """What is worth trying for a peak: the nearest well, the next nearest, and a stray (NaN)."""
    nearest = np.rint(expected)
    if variance > AMBIGUOUS**2:
        return nearest, nearest + math.copysign(1.0, expected - nearest), np.nan
    if abs(nearest - expected) * (1 - scatter**2 / variance) > DISTINCT:
        return nearest, np.nan, SKIP
    fits = _log_odds(n, nearest, expected, variance, loading) > math.log(loading.strays[n])
    return (nearest if fits else np.nan), SKIP, SKIP


@kernel
def _search(
    x: Floats,
    known: Floats,
    shapes: Floats,
    stretches: Floats,
    ticks: Floats,
    rate: Floats,
    gains: Floats,
    variance: Floats,
    scatter: float,
    loading: Loading,
) -> tuple[Floats, Floats, Floats]:
    """The beam search. Returns the `wells`, `evidence` and `expected` of `Readings`."""
    count, size = shapes.shape
    means, spare = np.zeros((BEAM, size)), np.zeros((BEAM, size))
    scores, alive = np.zeros(BEAM), 1
    parents, choices = np.zeros((count, BEAM), np.int16), np.zeros((count, BEAM), np.float32)
    forecasts = np.zeros((count, BEAM), np.float32)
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
            forecasts[n, h] = expected
            # Without this, one tooth as wide as the gel would explain any peaks at all.
            score = scores[h] + math.log(min(max(teeth / FEWEST_TEETH, 0.01), 1.0))
            if known[n] != OPEN:
                readings = (known[n], SKIP, SKIP)
            else:
                readings = _readings(n, expected, variance[n], scatter, loading)
            for well in readings:
                if well != SKIP:
                    options[found, 0] = score + _log_odds(n, well, expected, variance[n], loading)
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

    wells, forecast = np.empty((alive, count)), np.empty(count)
    for k in range(len(wells) - 1, -1, -1):
        h = k
        for n in range(count - 1, -1, -1):
            wells[k, n], h = choices[n, h], parents[n, h]
            forecast[n] = forecasts[n, h]
    return wells, scores[:alive], forecast


def sweep(
    x: Floats,
    clock: Floats,
    modes: Modes,
    scatter: float,
    loading: Loading,
    known: Floats,
) -> Readings:
    """Number the wells of peaks, taken in the order given.

    Args:
        x: (n,) positions in well spacings from the gel's centre.
        clock: (n,) times, rising or falling.
        modes: The comb's freedom at these peaks.
        scatter: Standard deviation of a peak about the comb.
        loading: Which wells hold a sample, and how many peaks are strays.
        known: (n,) the well numbers that an earlier sweep has settled; OPEN for the others.
    """
    elapsed = abs(clock - clock[0])
    opening = min(FIRST_STEP, elapsed[min(len(x) - 1, int(np.ptp(x)))])
    elapsed -= opening / 2
    stepped = np.where(elapsed > opening / 2, np.floor(elapsed / CLOCK_STEP) * CLOCK_STEP, 0)
    shapes = np.hstack([modes.shapes, modes.shapes * (elapsed - stepped)[:, None]])
    # Within a step, work outward from the centre, so that each peak has a numbered neighbour.
    order = np.lexsort((abs(x), stepped))
    x, shapes, known, ticks = x[order], shapes[order], known[order], np.diff(stepped, prepend=0.0)
    loading = loading._replace(strays=loading.strays[order])
    if known[0] == OPEN:
        known[0] = np.rint(x[0])  # which well is called 0 is arbitrary

    prior = np.r_[modes.spread, modes.spread * modes.rate] ** 2
    gains, variance = _gains(shapes, ticks, prior, modes.rate, scatter, loading.strays)
    wells, evidence, expected = _search(
        x,
        known,
        shapes,
        modes.stretches[order],
        ticks,
        modes.rate,
        gains,
        variance,
        scatter,
        loading,
    )
    back = np.argsort(order)
    return Readings(wells[:, back], evidence, expected[back], variance[back])
