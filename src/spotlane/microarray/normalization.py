"""Removing the dye bias from the log ratios of a two-colour slide (Yang et al., 2002)."""

from typing import Literal

import numpy as np

from spotlane.arrays import Floats, Mask

SPAN = 0.4  # the share of the spots that each local line is fitted to
ROBUST_ROUNDS = 3
KNOTS = 25
# With fewer spots a curve would follow the spots themselves, so their median is used.
FEWEST_FOR_LOESS = 50
# Beyond this many, spots of like intensity are pooled, which costs no precision that matters.
MOST_POINTS = 2000


def dye_bias(
    intensity: Floats, ratio: Floats, trusted: Mask, method: Literal["loess", "median"]
) -> Floats:
    """The log ratio that an unchanged spot of each log intensity has; all are (n,).

    Only `trusted` spots inform it, and most of them must be unchanged. Without any, it is NaN.
    """
    usable = trusted & np.isfinite(intensity) & np.isfinite(ratio)
    if not usable.any():
        return np.full(len(ratio), np.nan)
    if method == "median" or usable.sum() < FEWEST_FOR_LOESS:
        return np.full(len(ratio), np.median(ratio[usable]))
    order = np.flatnonzero(usable)[np.argsort(intensity[usable])]
    pool = -(-len(order) // MOST_POINTS)
    order = order[len(order) % pool :].reshape(-1, pool)
    knots, curve = _loess(intensity[order].mean(1), np.median(ratio[order], axis=1))
    return np.asarray(np.interp(intensity, knots, curve))


def _loess(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Cleveland's robust local lines through points sorted by x, evaluated at a few knots."""
    knots = np.linspace(x[0], x[-1], KNOTS)
    offset = x - knots[:, None]
    reach = np.quantile(np.abs(offset), SPAN, axis=1, keepdims=True) + 1e-9
    nearness = np.clip(1 - np.abs(offset / reach) ** 3, 0, 1) ** 3
    trust = np.ones(len(x))
    for _ in range(1 + ROBUST_ROUNDS):
        weight = nearness * trust + 1e-12
        weight /= weight.sum(1, keepdims=True)
        middle = np.sum(weight * offset, axis=1)
        centred = offset - middle[:, None]
        slope = np.sum(weight * centred * y, axis=1) / (np.sum(weight * centred**2, axis=1) + 1e-9)
        curve = np.sum(weight * y, axis=1) - slope * middle
        residual = y - np.interp(x, knots, curve)
        trust = np.clip(1 - (residual / (6 * np.median(np.abs(residual)) + 1e-9)) ** 2, 0, 1) ** 2
    return knots, curve
