"""Each analyte's standards: which to trust, and the range in which their curve can be read."""

from dataclasses import dataclass, replace

import numpy as np

from spotlane.arrays import Floats, Indices, Mask
from spotlane.calibration.fitting import Fit, best_fit, eligible_models, worst_outlier
from spotlane.calibration.flags import Flag
from spotlane.calibration.settings import CalibrationSettings

# The limit of detection lies this many standard deviations from the blank.
LOD_DEVIATIONS = 3.0
_FEWEST_BLANKS = 3
# A hook falls back by this share of the curve's height, and by this many standard errors, which
# come from the replicates or, without any, from this CV. The test is eager: a false hook only
# flags values, while a missed one reads a very high sample as a low one.
_HOOK_SHARE, _HOOK_ERRORS, _ASSUMED_CV = 0.05, 2.0, 0.05
# A response spans at least this many standard deviations of one signal.
_LEAST_RESPONSE = 5.0
# Between the limits of quantification, this share of the concentrations must be recovered.
_RECOVERED_SHARE, _FEWEST_RECOVERED = 0.75, 2
_STANDARDS_PER_OUTLIER = 8
# What the other curves of a study say of one curve's scatter is worth this many standards.
_BORROWED_POINTS = 4


@dataclass(frozen=True)
class StandardCurve:
    """What one analyte's standards show. Concentrations are those in the well; NaN if unknown.

    Attributes:
        flag: ok, hook, or why there is no curve to read from.
        outlier, hooked: Which of the standards were left out of the fit, and why.
        fit: The curve, even a poor one.
        lowest, highest: The range of the standards that were fitted, blanks apart.
        hook_signal: The signal from which on a sample could lie on either side of a hook.
    """

    flag: Flag
    outlier: Mask
    hooked: Mask
    fit: Fit | None = None
    lowest: float = np.nan
    highest: float = np.nan
    hook_signal: float = np.nan
    lod: float = np.nan
    lloq: float = np.nan
    uloq: float = np.nan

    @property
    def used(self) -> Mask:
        """Which of the standards were fitted."""
        return ~self.outlier & ~self.hooked


def fit_study(
    standards: list[tuple[Floats, Floats]], settings: CalibrationSettings
) -> list[StandardCurve]:
    """Fit and judge a curve for each pair of known concentrations (0 for a blank) and signals."""
    curves = _with_shared_scatter([_fit(x, y, settings) for x, y in standards])
    return [
        _with_limits(found, x, y, settings.tolerance)
        for found, (x, y) in zip(curves, standards, strict=True)
    ]


def _fit(x: Floats, y: Floats, settings: CalibrationSettings) -> StandardCurve:
    """A curve without its hook and outliers. It counts as poor until its limits are known."""
    hooked, hook_signal = _find_hook(x, y)
    outlier = np.zeros(len(x), bool)
    models = eligible_models(settings.curve, x[~hooked])
    if not models:
        return StandardCurve(Flag.TOO_FEW_STANDARDS, outlier, hooked)
    if not np.ptp(y):
        return StandardCurve(Flag.NO_RESPONSE, outlier, hooked)

    used = np.flatnonzero(~hooked)
    fit = best_fit(x[used], y[used], models, settings.weighting)
    for _ in range(0 if settings.keep_outliers else len(used) // _STANDARDS_PER_OUTLIER):
        worst = worst_outlier(fit, x[used], y[used]) if fit.curve.span else None
        if worst is None:
            break
        rest = np.delete(used, worst)
        models = eligible_models(settings.curve, x[rest])
        if not models or not np.ptp(y[rest]):
            break
        outlier[used[worst]], used = True, rest
        fit = best_fit(x[used], y[used], models, settings.weighting)

    x, y = x[used], y[used]
    lowest, highest = x[x > 0].min(), x.max()
    ends = fit.curve.signal(np.array([x.min(), highest]))
    if np.ptp(ends) <= _LEAST_RESPONSE * fit.deviation(ends).min():
        return StandardCurve(Flag.NO_RESPONSE, np.zeros_like(outlier), np.zeros_like(hooked))
    return StandardCurve(Flag.POOR_FIT, outlier, hooked, fit, lowest, highest, hook_signal)


def _with_shared_scatter(curves: list[StandardCurve]) -> list[StandardCurve]:
    """Raise each curve's scatter toward the study's usual one, if it is lower.

    A few standards often lie close to their curve by luck, and would claim a false precision.
    """
    fitted = [(k, one.fit) for k, one in enumerate(curves) if one.fit]
    cvs = [_strong_signal_cv(fit, curves[k].highest) for k, fit in fitted]
    usual, shared = np.median(cvs) if cvs else 0, list(curves)
    for (k, fit), cv in zip(fitted, cvs, strict=True):
        swell = np.average([1, max(usual / cv, 1) ** 2], weights=[fit.spare, _BORROWED_POINTS])
        shared[k] = replace(curves[k], fit=replace(fit, scatter=fit.scatter * swell**0.5))
    return shared


def _strong_signal_cv(fit: Fit, highest: float) -> float:
    strongest = abs(fit.curve.signal(np.array([0, highest]))).max()
    return float(fit.deviation(strongest) / strongest)


def _with_limits(found: StandardCurve, x: Floats, y: Floats, tolerance: float) -> StandardCurve:
    """Judge the curve that was fitted to `x` and `y`; `tolerance` is in %."""
    if found.fit is None:
        return found
    x, y = x[found.used], y[found.used]
    lod = _detection_limit(found.fit, y[x == 0])
    limits = _quantification_limits(found.fit, x, y, lod, tolerance / 100)
    if limits is None:
        return replace(found, lod=lod)
    flag = Flag.HOOK if found.hooked.any() else Flag.OK
    return replace(found, flag=flag, lod=lod, lloq=limits[0], uloq=limits[1])


def _by_level(x: Floats, values: Floats) -> tuple[Floats, Indices, Floats, Floats]:
    """Each distinct concentration, with the count, mean and variance (0 if alone) of its values."""
    levels, level, count = np.unique(x, return_inverse=True, return_counts=True)
    mean = np.bincount(level, values) / count
    return (
        levels,
        count,
        mean,
        np.bincount(level, (values - mean[level]) ** 2) / np.maximum(count - 1, 1),
    )


def _find_hook(x: Floats, y: Floats) -> tuple[Mask, float]:
    """The standards past the point where the response turns back, and their weakest signal."""
    nothing = np.zeros(len(x), bool), np.nan
    if not len(x):
        return nothing
    levels, count, mean, variance = _by_level(x, y)
    turn = int(np.argmax(abs(mean - mean[0])))
    height = mean[turn] - mean[0]
    if turn == len(levels) - 1 or not height:
        return nothing
    strong = (count > 1) & (abs(mean) > abs(mean).max() / 10)
    cv = np.sqrt(np.mean(variance[strong] / mean[strong] ** 2)) if strong.any() else _ASSUMED_CV
    fall = (mean[turn] - mean[turn + 1 :]) * np.sign(height)
    error = cv * abs(mean[turn]) * np.sqrt(1 / count[turn] + 1 / count[turn + 1 :])
    # A curve that recovers by its last standard has a bad standard, not a hook.
    if fall[-1] < max(_HOOK_SHARE * abs(height), _HOOK_ERRORS * error[-1]):
        return nothing
    return x > levels[turn], float(mean[turn + 1 + np.argmax(fall)])


def _detection_limit(fit: Fit, blanks: Floats) -> float:
    """Where the curve clears the blanks. Too few of them borrow their scatter from the fit."""
    curve, direction = fit.curve, np.sign(fit.curve.span)
    noise = blanks.std(ddof=1) if len(blanks) >= _FEWEST_BLANKS else 0
    noise = noise or fit.deviation(np.array([curve.zero]))[0]
    blank = max(direction * curve.zero, direction * blanks.mean() if len(blanks) else -np.inf)
    return float(curve.concentration(np.array([direction * (blank + LOD_DEVIATIONS * noise)]))[0])


def _quantification_limits(
    fit: Fit, x: Floats, y: Floats, lod: float, tolerance: float
) -> tuple[float, float] | None:
    """The widest range of standards whose ends, and most of the rest, are read back well."""
    x, y = x[x > 0], y[x > 0]
    recovery = np.minimum(fit.curve.concentration(y) / x, 1e3)
    levels, _, mean, variance = _by_level(x, recovery)
    # A curve passes close to a lone standard however flat it is there, so its precision counts.
    cv = np.maximum(np.sqrt(variance), fit.cv(levels))
    passed = np.flatnonzero((abs(mean - 1) <= tolerance) & (cv <= tolerance) & (levels >= lod))
    ranges = [
        (j - i + 1, -low, high)
        for i, low in enumerate(passed)
        for j, high in enumerate(passed)
        if j - i + 1 >= max(_FEWEST_RECOVERED, _RECOVERED_SHARE * (high - low + 1))
    ]
    if not ranges:
        return None
    _, low, high = max(ranges)
    return float(levels[-low]), float(levels[high])
