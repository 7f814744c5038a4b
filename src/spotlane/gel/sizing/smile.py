"""Carrying a ladder across a gel, so that tilt and smile cancel.

Fragments of one size lie on a line that runs along their bands. The slopes of the bands therefore
give the course of these lines, and the ladder lanes fix the rest: two the tilt, three the smile.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spotlane.gel.bands.volumes import LaneBands

# How much a single band's slope scatters, and how far a gel's slopes are expected from level.
SLOPE_SCATTER, SLOPE_PRIOR = 0.02, 0.05
# A band this strong, in deviations of the noise, shows its slope as well as any.
CLEAR_BAND = 30.0
# A third ladder shows the smile if it is this share of their distance from the outer two.
APART = 0.15


@dataclass(frozen=True, eq=False)
class Smile:
    """The slope of the bands over one tier: a tilt, and a bend that grows with the distance run.

    Attributes:
        centre, extent: (2,) the middle and the half size of the tier, in x and y.
        terms: The slope is terms · (1, u, u v), where u and v run from -1 to 1 over the tier.
    """

    centre: NDArray[np.float64]
    extent: NDArray[np.float64]
    terms: NDArray[np.float64]

    @classmethod
    def of(cls, lanes: Sequence[LaneBands]) -> "Smile":
        """Fit it robustly to all bands. Each lane has its own flaws, so lanes count about alike."""
        xy = np.concatenate(
            [np.c_[[place(lane)] * len(lane.bands), lane.bands["y"]] for lane in lanes]
        )
        if not len(xy):
            return cls(np.zeros(2), np.ones(2), np.zeros(3))
        slope = np.concatenate([lane.slope for lane in lanes])
        clear = [np.minimum(lane.bands["strength"] / CLEAR_BAND, 1) ** 2 for lane in lanes]
        trust = np.concatenate([one / np.sqrt(max(one.sum(), 1)) for one in clear])
        centre, extent = (xy.max(0) + xy.min(0)) / 2, np.maximum(np.ptp(xy, axis=0) / 2, 1)
        u, v = ((xy - centre) / extent).T
        design, terms = np.c_[np.ones(len(u)), u, u * v], np.zeros(3)
        for _ in range(6):
            weight = trust / np.maximum(abs(slope - design @ terms) / SLOPE_SCATTER, 1)
            normal = np.einsum("n,ni,nj->ij", weight, design, design)
            normal += np.eye(3) * (SLOPE_SCATTER / SLOPE_PRIOR) ** 2
            terms = np.linalg.solve(normal, np.einsum("n,ni->i", weight * slope, design))
        return cls(centre, extent, terms)

    def sag(self, x: float, y: NDArray[np.float64]) -> NDArray[np.float64]:
        """How much lower the line through (x, y) is there than at the tier's middle."""
        u = (x - self.centre[0]) / self.extent[0]
        v = np.clip((y - self.centre[1]) / self.extent[1], -1, 1)
        tilt, bend, growth = self.terms
        return np.asarray(self.extent[0] * (tilt * u + (bend + growth * v) * u * u / 2))


def place(lane: LaneBands) -> float:
    """Where a lane is across its gel."""
    return float(lane.x.mean())


def fill_rungs(positions: NDArray[np.float64]) -> NDArray[np.float64]:
    """Complete (ladder lanes, rungs) positions, NaN where a rung is missing, from each other."""
    fullest = np.argsort(np.isnan(positions).sum(axis=1), kind="stable")
    model = positions[fullest[0]]
    for lane in fullest[1:]:
        model = fill_from(model, positions[lane])
    return np.array([fill_from(row, model) for row in positions])


def fill_from(row: NDArray[np.float64], model: NDArray[np.float64]) -> NDArray[np.float64]:
    """Put the rungs that only `model` has into `row`, each between its neighbours."""
    shared = np.flatnonzero(np.isfinite(row + model))
    if not (np.isnan(row) & np.isfinite(model)).any() or len(shared) < 2:
        return row
    shared = shared[np.argsort(model[shared])]
    stretch = (row[shared[-1]] - row[shared[0]]) / (model[shared[-1]] - model[shared[0]])
    shift = np.interp(model, model[shared], row[shared] - stretch * model[shared])
    return np.where(np.isnan(row), stretch * model + shift, row)


def rungs_at(
    x: float, places: NDArray[np.float64], positions: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Each rung's position at `x`, from (ladder lanes, rungs) `positions` at rising `places`.

    Between the ladders it follows a parabola that is bent to pass through them all. Beyond the
    outermost it stays level: two ladders side by side say nothing of the gel's other edge.
    """
    span = max(places[-1] - places[0], 1e-9)
    u, at = (places - places[0]) / span, float(np.clip((x - places[0]) / span, 0, 1))
    bend = np.zeros(positions.shape[1])
    if ((u > APART) & (u < 1 - APART)).any():
        bend = np.linalg.solve(np.vander(u, 3).T @ np.vander(u, 3), np.vander(u, 3).T @ positions)[
            0
        ]
    rest = positions - np.outer(u * u, bend)
    return np.asarray(at * at * bend + [np.interp(at, u, rung) for rung in rest.T])
