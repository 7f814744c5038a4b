"""Reading concentrations off one standard curve, and never beyond it."""

from typing import NamedTuple

import numpy as np

from spotlane.arrays import Floats, Indices, Mask
from spotlane.calibration.flags import Flag
from spotlane.calibration.standards import StandardCurve


class Readings(NamedTuple):
    """Per signal, in the well: the concentration and its CV in %, or else the limit that it
    lies beyond; NaN where there is none. `flag` is a place in `list(Flag)`."""

    concentration: Floats
    cv: Floats
    limit: Floats
    flag: Indices


CODE = {flag: code for code, flag in enumerate(Flag)}


def read_off(found: StandardCurve, signal: Floats, saturated: Mask, doubtful: Mask) -> Readings:
    """Turn signals, NaN where missing, into concentrations."""
    missing = np.isnan(signal)
    if found.fit is None or found.flag is Flag.POOR_FIT:
        nothing = np.full(len(signal), np.nan)
        flag = np.where(missing, CODE[Flag.NO_SIGNAL], CODE[Flag.NO_CURVE])
        return Readings(nothing, nothing, nothing, flag)

    curve = found.fit.curve
    value = curve.concentration(signal)
    ambiguous = np.sign(curve.span) * (signal - found.hook_signal) >= 0
    # Rounding must not put an exact standard outside its own range.
    low, high = value * (1 + 1e-6), value * (1 - 1e-6)
    refusals = [
        (Flag.NO_SIGNAL, missing, np.nan),
        (Flag.SATURATED, saturated, np.nan),
        (Flag.HOOK, ambiguous, np.minimum(value, found.highest)),
        (Flag.ABOVE_RANGE, high > found.highest, found.highest),
        (Flag.BELOW_LOD, value < found.lod, found.lod),
        (Flag.BELOW_RANGE, low < found.lowest, found.lowest),
    ]
    doubts = [
        (Flag.DOUBTFUL_SIGNAL, doubtful),
        (Flag.HOOK_RISK, np.full(len(signal), found.flag is Flag.HOOK)),
        (Flag.BELOW_LLOQ, low < found.lloq),
        (Flag.ABOVE_ULOQ, high > found.uloq),
    ]
    flag, limit = np.full(len(signal), CODE[Flag.OK]), np.full(len(signal), np.nan)
    for name, applies in reversed(doubts):
        flag[applies] = CODE[name]
    for name, applies, bound in reversed(refusals):
        flag[applies], value[applies] = CODE[name], np.nan
        limit = np.where(applies, bound, limit)
    cv = np.where(np.isnan(value), np.nan, 100 * found.fit.cv(np.nan_to_num(value)))
    return Readings(value, cv, limit, flag)
