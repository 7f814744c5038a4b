"""Choosing a curve's shape and weights, and knowing how well it predicts."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, softmax, stdtrit

from spotlane.arrays import Floats
from spotlane.calibration.curves import PARAMETER_COUNT, Curve, fit_curve
from spotlane.calibration.settings import Model, Weighting

# A signal's variance is proportional to knee**2 + signal**2: noise of a constant size gives way
# to proportional error at the knee. These knees are tried, as shares of the largest signal.
_KNEES = np.geomspace(1e-4, 3, 19)
# Few standards say little about the knee, so it is drawn toward what immunoassays usually show.
_USUAL_KNEE, _LOG_KNEE_SPREAD = 0.02, 2.0
# Signals with their blank subtracted fall to nothing, and 1/y weights would soar. They level off
# at this many times the noise, which the most negative signal shows.
_LEAST_SIGNAL = 10
# Exact standards still leave this much doubt, as a share of the signal's deviation scale.
_LEAST_SCATTER = 1e-6
# The chance that a curve without an outlier loses a standard, and the spare points that it takes.
_FALSE_OUTLIER, _FEWEST_SPARE = 0.01, 4


@dataclass(frozen=True)
class Fit:
    """A curve with its errors.

    Attributes:
        curve: The curve.
        knee, power: A signal's variance is scatter**2 * (knee**2 + signal**2) ** power.
        scatter: The weighted residuals' standard deviation.
        spare: The scatter's degrees of freedom.
        error_root: (k, parameters); its product with the curve's gradients gives their error,
            in units of the scatter.
    """

    curve: Curve
    knee: float
    power: float
    scatter: float
    spare: int
    error_root: Floats

    def deviation(self, signal: Floats) -> Floats:
        """The standard deviation of one measurement of this size."""
        return self.scatter * np.sqrt(_variance(signal, self.knee, self.power))

    def curve_error(self, concentration: Floats) -> Floats:
        """The standard error of the curve's signal."""
        parts = self.curve.gradients(concentration) @ self.error_root.T
        return np.asarray(self.scatter * np.sqrt((parts**2).sum(1)))

    def cv(self, concentration: Floats) -> Floats:
        """The precision profile: one reading's relative error, that of the curve included.

        Twice this spans about a 95% confidence interval.
        """
        noise = self.deviation(self.curve.signal(concentration))
        caution = stdtrit(self.spare, 0.975) / ndtri(0.975)
        error = caution * np.hypot(noise, self.curve_error(concentration))
        return np.asarray(
            error / np.maximum(abs(self.curve.sensitivity(concentration)), 1e-9 * error)
        )


def eligible_models(choice: str, concentration: Floats) -> list[Model]:
    """The models allowed by the setting that have a concentration to spare, simplest first."""
    levels = len(np.unique(concentration))
    return [m for m, count in PARAMETER_COUNT.items() if choice in ("auto", m) and count < levels]


def best_fit(x: Floats, y: Floats, models: list[Model], weighting: Weighting) -> Fit:
    """Fit signals `y` at concentrations `x` with each model, and keep the one of least BIC."""
    level = np.unique(x, return_inverse=True)[1]
    # Weighting each point by its own signal would favour those that happen to be low.
    expected = (np.bincount(level, y) / np.bincount(level))[level]
    if weighting == "auto":
        weight = 1 / _variance(expected, _USUAL_KNEE * abs(y).max(), 1)
        flexible = fit_curve(models[-1], x, y, weight)
        expected = flexible.signal(x)
        (knee, doubt), power = _learn_knee(flexible, x, y), 1.0
    else:
        weakest = abs(y[y != 0]).min()
        knee = max(-_LEAST_SIGNAL * y.min(), weakest) if y.min() <= 0 else 0.0
        doubt, power = 1.0, {"none": 0, "1/y": 0.5, "1/y2": 1}[weighting]
    weight = 1 / _variance(expected, knee, power)

    curves = [fit_curve(model, x, y, weight) for model in models]
    least = _LEAST_SCATTER**2 * (weight * y**2).sum()
    costs = np.array([max((weight * (y - c.signal(x)) ** 2).sum(), least) for c in curves])
    counts = np.array([PARAMETER_COUNT[model] for model in models])
    spare = len(x) - counts
    # A parameter costs more when few points are spare: it would then fit the noise.
    best = np.argmin(np.log(costs) + counts * np.log(len(x)) / spare)
    scatter = float(np.sqrt(doubt * costs[best] / spare[best]))
    root = _error_root(curves[best], x, weight)
    return Fit(curves[best], knee, power, scatter, int(spare[best]), root)


def _error_root(curve: Curve, x: Floats, weight: Floats) -> Floats:
    """A square root of the parameters' covariance, for a scatter of 1."""
    design = curve.gradients(x) * np.sqrt(weight)[:, None]
    lengths = np.sqrt((design**2).sum(0)) + np.finfo(float).tiny ** 0.25
    _, strengths, directions = np.linalg.svd(design / lengths, full_matrices=False)
    return np.asarray(directions / lengths / np.maximum(strengths, 1e-9)[:, None])


def worst_outlier(fit: Fit, x: Floats, y: Floats) -> int | None:
    """The point, if any, that the other points' curve and scatter cannot explain."""
    spare = len(x) - PARAMETER_COUNT[fit.curve.model] - 1
    if spare < _FEWEST_SPARE:
        return None
    expected = fit.curve.signal(x)
    deviation = fit.deviation(expected)
    leverage = np.minimum((fit.curve_error(x) / deviation) ** 2, 0.99)
    squares = ((y - expected) / deviation) ** 2
    worst = int(np.argmax(squares / (1 - leverage)))
    own = squares[worst] / (1 - leverage[worst])
    critical = stdtrit(spare, 1 - _FALSE_OUTLIER / (2 * len(x)))
    return worst if own > max(critical**2 * (squares.sum() - own) / spare, 1) else None


def _variance(signal: Floats, knee: Floats | float, power: float) -> Floats:
    return np.asarray((knee**2 + signal**2) ** power)


def _learn_knee(curve: Curve, x: Floats, y: Floats) -> tuple[float, float]:
    """The knee, and the factor by which doubt about it swells the variance.

    Each knee is weighted by its restricted likelihood, with the curve taken as linear in its
    parameters. The mean of their variances is again a constant plus a proportional part.
    """
    expected, knees = curve.signal(x), _KNEES * abs(y).max()
    root = _variance(expected, knees[:, None], -0.5)
    basis = np.linalg.qr(curve.gradients(x))[0]
    # The last diagonal element of R is the length of what the parameters cannot absorb.
    triangle = np.linalg.qr(root[:, :, None] * np.column_stack([basis, y - expected]), mode="r")
    logs = np.log(np.maximum(abs(np.einsum("kii->ki", triangle)), 1e-100))
    unlikelihood = (
        (len(x) - basis.shape[1]) * logs[:, -1] + logs[:, :-1].sum(1) - np.log(root).sum(1)
    )
    prior = (np.log(_KNEES / _USUAL_KNEE) / _LOG_KNEE_SPREAD) ** 2 / 2
    belief, squares = softmax(-unlikelihood - prior), np.exp(2 * logs[:, -1])
    knee = np.sqrt(np.average(knees**2, weights=belief * squares))
    own = np.exp(2 * np.interp(np.log(knee), np.log(knees), logs[:, -1]))
    return float(knee), float(belief @ squares / own)
