"""The shapes of standard curves, and their weighted least-squares fit."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spotlane.arrays import Floats
from spotlane.calibration.settings import Model
from spotlane.kernels import kernel

PARAMETER_COUNT: dict[Model, int] = {"linear": 2, "4pl": 4, "5pl": 5}
# Standards that never level off do not fix a logistic, so its parameters are bounded: the
# midpoint to this many e-folds beyond the standards, the slope and the asymmetry to these.
_MIDPOINT_REACH, _LOG_SLOPE_REACH, _LOG_ASYMMETRY_REACH = 7.0, np.log(10), np.log(10)
_MOST_STEPS, _SETTLED = 200, 1e-10
_START_MIDPOINTS = 15


@dataclass(frozen=True)
class Curve:
    """signal = zero + span * rise(concentration).

    For a line, rise is the concentration itself. For a logistic it is
    (1 + (concentration / midpoint) ** -slope) ** -asymmetry, and goes from 0 to 1; a 4PL has an
    asymmetry of 1. The span is negative in a competitive assay.
    """

    model: Model
    zero: float
    span: float
    midpoint: float = 1.0
    slope: float = 1.0
    asymmetry: float = 1.0

    def signal(self, concentration: Floats) -> Floats:
        return self.zero + self.span * self._rise(concentration)

    def concentration(self, signal: Floats) -> Floats:
        """The inverse of `signal`: 0 short of the zero, and infinite beyond the plateau."""
        rise = np.maximum((signal - self.zero) / self.span, 0)
        if self.model == "linear":
            return rise
        with np.errstate(divide="ignore", over="ignore"):
            odds = np.maximum(rise ** (-1 / self.asymmetry) - 1, 0)
            return np.asarray(self.midpoint * abs(odds) ** (-1 / self.slope))

    def sensitivity(self, concentration: Floats) -> Floats:
        """The change in signal per relative change in concentration."""
        if self.model == "linear":
            return self.span * concentration
        return -self.gradients(concentration)[:, 2]

    def gradients(self, concentration: Floats) -> Floats:
        """(n, parameters): how the signal moves with zero, span and the logs of the others."""
        rise = self._rise(concentration)
        columns = [np.ones_like(rise), rise]
        if self.model != "linear":
            power = self._power(concentration)
            log_sum = np.logaddexp(0, power)
            common = -self.span * self.asymmetry * rise
            share = np.exp(power - log_sum)
            columns += [common * share * self.slope, common * share * power, common * log_sum]
        return np.array(columns[: PARAMETER_COUNT[self.model]]).T

    def _power(self, concentration: Floats) -> Floats:
        return np.asarray(-self.slope * (_log(concentration) - np.log(self.midpoint)))

    def _rise(self, concentration: Floats) -> Floats:
        if self.model == "linear":
            return concentration
        return np.asarray(np.exp(-self.asymmetry * np.logaddexp(0, self._power(concentration))))


def fit_curve(model: Model, concentration: Floats, signal: Floats, weight: Floats) -> Curve:
    """The weighted least-squares curve through points; a concentration of 0 is a blank."""
    if model == "linear":
        return Curve(model, *_line(concentration, signal, weight))
    logs = np.log(concentration[concentration > 0])
    middle = np.array([(logs.min() + logs.max()) / 2, 0, 0])
    reach = [np.ptp(logs) / 2 + _MIDPOINT_REACH, _LOG_SLOPE_REACH, _LOG_ASYMMETRY_REACH]
    if model == "4pl":
        reach[2] = 0
    problem = _Problem(_log(concentration), signal, weight, middle, np.array(reach))
    free = _descend(problem)
    zero, span = _misses(problem, free, np.empty(len(signal)))[1:]
    return Curve(model, zero, span, *np.exp(middle + problem.reach * np.tanh(free)).tolist())


def _log(concentration: Floats) -> Floats:
    """With a blank at a finite place, so far down that every logistic is at its zero."""
    return np.log(concentration, out=np.full(concentration.shape, -1e5), where=concentration > 0)


class _Problem(NamedTuple):
    """The logs of midpoint, slope and asymmetry are middle + reach * tanh(free parameter)."""

    log_x: Floats
    y: Floats
    weight: Floats
    middle: Floats
    reach: Floats


@kernel
def _line(x: Floats, y: Floats, weight: Floats) -> tuple[float, float]:
    total = mean_x = mean_y = xx = xy = 0.0
    for i in range(len(x)):
        total += weight[i]
        mean_x += weight[i] * x[i]
        mean_y += weight[i] * y[i]
    mean_x, mean_y = mean_x / total, mean_y / total
    for i in range(len(x)):
        xx += weight[i] * (x[i] - mean_x) ** 2
        xy += weight[i] * (x[i] - mean_x) * (y[i] - mean_y)
    gradient = xy / xx if xx > 0 else 0.0
    return mean_y - gradient * mean_x, gradient


@kernel
def _misses(problem: _Problem, free: Floats, out: Floats) -> tuple[float, float, float]:
    """Put the weighted residuals in `out`. Returns their sum of squares, the zero and the span,
    which follow from the other parameters by a straight line (variable projection)."""
    log_x, y, weight, middle, reach = problem
    log_midpoint = middle[0] + reach[0] * np.tanh(free[0])
    slope, asymmetry = np.exp(reach[1] * np.tanh(free[1])), np.exp(reach[2] * np.tanh(free[2]))
    for i in range(len(y)):
        out[i] = (1 + np.exp(slope * (log_midpoint - log_x[i]))) ** -asymmetry
    zero, span = _line(out, y, weight)
    cost = 0.0
    for i in range(len(y)):
        out[i] = np.sqrt(weight[i]) * (y[i] - zero - span * out[i])
        cost += out[i] ** 2
    return cost, zero, span


@kernel
def _descend(problem: _Problem) -> Floats:
    """Levenberg-Marquardt on the three free parameters, from the best of a row of midpoints."""
    count, nudge = len(problem.y), 1e-6
    misses, spare, jacobian = np.empty(count), np.empty(count), np.empty((3, count))
    free, trial, cost = np.zeros(3), np.zeros(3), np.inf
    for start in range(_START_MIDPOINTS):
        trial[0] = 2 * start / (_START_MIDPOINTS - 1) - 1
        trial_cost = _misses(problem, trial, spare)[0]
        if trial_cost < cost:
            free[0], cost = trial[0], trial_cost

    damping = 1e-2
    for _ in range(_MOST_STEPS):
        _misses(problem, free, misses)
        for k in range(3):
            trial = free.copy()
            trial[k] += nudge
            _misses(problem, trial, spare)
            for i in range(count):
                jacobian[k, i] = (spare[i] - misses[i]) / nudge
        trial_cost = np.inf
        while not trial_cost < cost and damping < 1e8:
            trial = _step(free, jacobian, misses, damping)
            trial_cost = _misses(problem, trial, spare)[0]
            damping *= 0.2 if trial_cost < cost else 5
        if not trial_cost < cost:
            break
        gain = 1 - trial_cost / cost
        free, cost = trial, trial_cost
        if gain < _SETTLED:
            break
    return free


@kernel
def _step(free: Floats, jacobian: Floats, misses: Floats, damping: float) -> Floats:
    """Solve the damped normal equations by elimination. No parameter moves by more than 1."""
    system = np.zeros((3, 4))
    for k in range(3):
        for i in range(len(misses)):
            system[k, 3] -= jacobian[k, i] * misses[i]
            for j in range(3):
                system[k, j] += jacobian[k, i] * jacobian[j, i]
    size = system[0, 0] + system[1, 1] + system[2, 2]
    for k in range(3):
        system[k, k] += max(damping, 1e-12) * size
    for k in range(3):
        for j in range(3):
            factor = system[j, k] / system[k, k] if j != k else 0.0
            for column in range(4):
                system[j, column] -= factor * system[k, column]
    moved = free.copy()
    for k in range(3):
        moved[k] += min(max(system[k, 3] / system[k, k], -1.0), 1.0)
    return moved
