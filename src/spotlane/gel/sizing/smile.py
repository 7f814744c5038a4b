"""Carrying a ladder across a gel, so that tilt and smile cancel.

Fragments of one size lie on a line that runs along their bands. Its course is taken from the slopes
of the bands, the lean of the lanes, and the steps between neighbours that show the same pattern.
The ladder lanes fix the rest: two the tilt, three the smile.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from spotlane.arrays import Floats
from spotlane.gel.bands.volumes import LaneBands

# Deviations, as slopes: of a gel's lines from level, and of one band's slope from its line.
SLOPE_PRIOR, SLOPE_SCATTER = 0.08, 0.02
# Bands do not lie quite along their line: all are off by this slope, and by this share of theirs.
SLOPE_BIAS, SLOPE_GAIN = 0.01, 0.2
# An edge lane may run this share less far than the others, with no sign of it in the bands'
# slopes. That makes a steep line on a long, narrow gel.
HIDDEN_LAG = 0.015
# How far the wells lie from the middle of the bands, in halves of their span.
WELLS_AT = 1.3
# Lanes run at right angles to the lines, to within this slope, unless the field is uneven.
LEAN_SCATTER = 0.02
# The slope of the step from a band to the same band in the next lane scatters by this much.
STEP_SCATTER = 0.012
# Neighbours show one pattern if so many bands, and this share of them all, have a partner...
PATTERN_BANDS, PATTERN_SHARE = 4, 0.7
# ...that makes a slope this close to the line's, and this close to that of the other partners.
PARTNER_SLOPE, PARTNER_AGREEMENT = 0.1, 0.03
# A band this strong, in deviations of the noise, shows its slope as well as any.
CLEAR_BAND = 30.0
# What no smooth line explains, in lane widths: each lane's own lag, and a drift from lane to lane.
LANE_LAG, DRIFT = 0.015, 0.015
# A third ladder shows the smile if it is this share of their distance from the outer two.
APART = 0.15


@dataclass(frozen=True, eq=False)
class Smile:
    """The slope of the lines of equal size over one tier: a tilt, and a bend that grows downward.

    Attributes:
        centre, extent: (2,) the middle and the half size of the tier, in x and y.
        terms: The slope is terms · (1, u, u v), where u and v run from -1 to 1 over the tier.
        covariance: (3, 3) of the terms.
    """

    centre: Floats
    extent: Floats
    terms: Floats
    covariance: Floats

    @classmethod
    def of(cls, lanes: Sequence[LaneBands], direction: float = 1) -> "Smile":
        """Fit it to a tier's lanes, given from left to right. They run down (1) or up (-1)."""
        slopes = np.concatenate([_band_slopes(lane) for lane in lanes])
        xy = slopes[:, :2] if len(slopes) else np.zeros((1, 2))
        centre, extent = (xy.max(0) + xy.min(0)) / 2, np.maximum(np.ptp(xy, axis=0) / 2, 1)
        smile = cls(centre, extent, np.zeros(3), SLOPE_PRIOR**2 * np.eye(3))
        smile = smile._refined(slopes, SLOPE_SCATTER)
        smile = smile._doubted(np.hypot(SLOPE_BIAS, SLOPE_GAIN * smile.terms))
        lean = np.mean([(lane.x[0] - lane.x[-1]) / len(lane.x) for lane in lanes])
        # Where lanes and bands disagree on the tilt, either may be the one that is right.
        conflict = np.array([(lean - smile.terms[0]) / 2, 0, 0])
        smile = smile._refined(np.array([[*centre, lean, 1]]), LEAN_SCATTER)._doubted(conflict)
        smile = smile._with_hidden_lag(direction)
        steps = [_steps(left, right, smile) for left, right in pairwise(lanes)]
        return smile._refined(np.concatenate([np.empty((0, 4)), *steps]), STEP_SCATTER)

    def slope(self, xy: Floats) -> Floats:
        """How far the lines through (n, 2) points descend per pixel to the right."""
        return self._slope_basis(xy) @ self.terms

    def sag(self, x: float, y: Floats) -> Floats:
        """How much lower the line through (x, y) is there than at the tier's middle."""
        return self._sag_basis(x, y) @ self.terms

    def carrying_error(self, x: float, y: Floats, places: Floats, width: float) -> Floats:
        """The standard error in rows of rungs carried to (x, y) from ladders at `places`.

        `width` is that of a lane. The error vanishes in no lane, since each has a lag of its own.
        """
        weights, where = np.r_[rungs_at(x, places, np.eye(len(places))), -1], np.r_[places, x]
        left_over = sum(w * self._sag_basis(at, y) for w, at in zip(weights, where, strict=True))
        smooth = np.einsum("ni,ij,nj->n", left_over, self.covariance, left_over)
        lanes_apart = -weights @ abs(where[:, None] - where) @ weights / (2 * width)
        rough = LANE_LAG**2 * weights @ weights + DRIFT**2 * lanes_apart
        return np.asarray(np.sqrt(smooth + rough * width**2))

    def _slope_basis(self, xy: Floats) -> Floats:
        u, v = ((xy - self.centre) / self.extent).T
        return np.column_stack([np.ones(len(u)), u, u * v])

    def _sag_basis(self, x: float, y: Floats) -> Floats:
        u = (x - self.centre[0]) / self.extent[0]
        v = np.clip((y - self.centre[1]) / self.extent[1], -1, 1)
        basis = np.column_stack(np.broadcast_arrays(u, u * u / 2, v * u * u / 2))
        return np.asarray(self.extent[0] * basis)

    def _refined(self, slopes: Floats, scatter: float) -> "Smile":
        """A robust Bayesian update by (n, 4) rows of x, y, slope and weight."""
        design, slope, trust = self._slope_basis(slopes[:, :2]), slopes[:, 2], slopes[:, 3]
        prior, terms = np.linalg.inv(self.covariance), self.terms
        for _ in range(6):
            weight = trust / np.maximum(abs(slope - design @ terms) / scatter, 1) / scatter**2
            covariance = np.linalg.inv(prior + np.einsum("n,ni,nj->ij", weight, design, design))
            terms = covariance @ (prior @ self.terms + np.einsum("n,ni->i", weight * slope, design))
        return replace(self, terms=terms, covariance=covariance)

    def _with_hidden_lag(self, direction: float) -> "Smile":
        """Allow for a lag of one side, and for one of both that grows with u² and the way run."""
        slope = HIDDEN_LAG * self.extent[1] / self.extent[0]
        lags = slope * np.array([[1, 0, 0], [0, 2 * WELLS_AT, 2 * direction]])
        return replace(self, covariance=self.covariance + lags.T @ lags)

    def _doubted(self, errors: Floats) -> "Smile":
        return replace(self, covariance=self.covariance + np.diag(errors**2))


def _band_slopes(lane: LaneBands) -> Floats:
    """(bands, 4): x, y, slope and weight. Each lane has its own flaws, so lanes count alike."""
    clear = np.minimum(lane.bands["strength"] / CLEAR_BAND, 1) ** 2
    weight = clear / np.sqrt(max(clear.sum(), 1))
    return np.column_stack([np.full(len(clear), place(lane)), lane.bands["y"], lane.slope, weight])


def _steps(left: LaneBands, right: LaneBands, smile: Smile) -> Floats:
    """(n, 4) like `_band_slopes`, for the steps between two lanes that show one pattern.

    A few bands at about the same height prove nothing: they may well differ in size.
    """
    gap, counts = place(right) - place(left), (len(left.bands), len(right.bands))
    if min(counts) < PATTERN_BANDS or gap < 1:
        return np.empty((0, 4))
    y = left.bands["y"]
    middle = np.c_[np.full(len(y), place(left) + gap / 2), y]
    expected = smile.slope(middle)
    off = (right.bands["y"] - y[:, None]) / gap - expected[:, None]
    off[left.bands["channel"][:, None] != right.bands["channel"]] = 1
    off = off[np.arange(len(y)), abs(off).argmin(axis=1)]
    paired = (abs(off) < PARTNER_SLOPE) & (abs(off - np.median(off)) < PARTNER_AGREEMENT)
    if paired.sum() < max(PATTERN_BANDS, PATTERN_SHARE * np.mean(counts)):
        return np.empty((0, 4))
    return np.asarray(np.c_[middle, expected + off, paired / paired.sum()][paired])


def place(lane: LaneBands) -> float:
    """Where a lane is across its gel."""
    return float(lane.x.mean())


def fill_rungs(positions: Floats) -> Floats:
    """Complete (ladder lanes, rungs) positions, NaN where a rung is missing, from each other."""
    fullest = np.argsort(np.isnan(positions).sum(axis=1), kind="stable")
    model = positions[fullest[0]]
    for lane in fullest[1:]:
        model = fill_from(model, positions[lane])
    return np.array([fill_from(row, model) for row in positions])


def fill_from(row: Floats, model: Floats) -> Floats:
    """Put the rungs that only `model` has into `row`, each between its neighbours."""
    shared = np.flatnonzero(np.isfinite(row + model))
    if not (np.isnan(row) & np.isfinite(model)).any() or len(shared) < 2:
        return row
    shared = shared[np.argsort(model[shared])]
    stretch = (row[shared[-1]] - row[shared[0]]) / (model[shared[-1]] - model[shared[0]])
    shift = np.interp(model, model[shared], row[shared] - stretch * model[shared])
    return np.where(np.isnan(row), stretch * model + shift, row)


def rungs_at(x: float, places: Floats, positions: Floats) -> Floats:
    """Each rung's position at `x`, from (ladder lanes, rungs) `positions` at rising `places`.

    Between the ladders it follows a parabola that is bent to pass through them all. Beyond the
    outermost it stays level: two ladders side by side say nothing of the gel's other edge.
    """
    span = max(places[-1] - places[0], 1e-9)
    u, at = (places - places[0]) / span, float(np.clip((x - places[0]) / span, 0, 1))
    bend = np.zeros(positions.shape[1])
    if ((u > APART) & (u < 1 - APART)).any():
        bend = np.linalg.lstsq(np.vander(u, 3), positions)[0][0]
    rest = positions - np.outer(u * u, bend)
    return np.asarray(at * at * bend + [np.interp(at, u, rung) for rung in rest.T])
