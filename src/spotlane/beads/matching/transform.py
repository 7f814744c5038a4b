"""The mapping from query to reference coordinates, as rich as the paired beads warrant.

With complex points, each model is linear and holds the one before it, so that one factorisation
fits them all. The Bayesian information criterion then chooses.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from spotlane.arrays import Floats
from spotlane.beads.matching.pattern import Points

# Powers of (u, conjugate u). The second three give radial distortion about any centre, and the
# keystone of a tilted chip; the rest complete the cubic and the quintic, for poorer lenses.
_RADIAL = [(0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (2, 1)]
_POWERS = np.array(
    _RADIAL + [(a, n - a) for n in range(6) for a in range(n + 1) if (a, n - a) not in _RADIAL]
)
MODELS = {2: "similarity", 3: "affine", 6: "radial", 10: "cubic", 21: "quintic"}
_AFFINE_TERMS = 3
_PAIRS_PER_TERM = 4
# Keeps the normal equations solvable when all beads lie on one line.
_RIDGE = 1e-11
_INVERSION_STEPS = 30
_INVERSION_TOLERANCE = 1e-7
# In extents. This far from the paired beads, a polynomial says nothing and may fold back.
_FARTHEST = 4.0


@dataclass(frozen=True, eq=False)
class Transform:
    """A polynomial in u = (query point - centre) / extent, conjugated first if mirrored.

    Attributes:
        coefficients: One for each term, in reference units.
        whitening: The inverse Cholesky factor of the fit's normal equations.
    """

    mirrored: bool
    centre: complex
    extent: float
    coefficients: Points
    whitening: Points

    @property
    def model(self) -> str:
        """One of similarity, affine, radial, cubic and quintic."""
        return MODELS[len(self.coefficients)]

    @property
    def scale(self) -> float:
        """Reference units per query unit, at the centre."""
        return float(abs(self.coefficients[1]) / self.extent)

    @property
    def rotation(self) -> float:
        """Degrees from the x axis toward the y axis, after the query's y is negated if mirrored."""
        return float(np.degrees(np.angle(self.coefficients[1])))

    def forward(self, points: Points) -> Points:
        """Query points in the reference."""
        return self._terms(points) @ self.coefficients

    def predict(self, points: Points) -> tuple[Points, Floats]:
        """`forward`, and each result's standard error in units of a paired bead's."""
        terms = self._terms(points)
        leverage = (abs(terms @ self.whitening.conj().T) ** 2).sum(axis=1)
        return terms @ self.coefficients, np.sqrt(1 + leverage)

    def backward(self, points: Points) -> Points:
        """Reference points in the query; NaN where the distortion is unknown, far out of view."""
        shift, turn, shear = np.append(self.coefficients, 0)[:3]

        def undo_affine(step: Points) -> Points:
            undone = turn.conjugate() * step - shear * step.conj()
            return np.asarray(undone / (abs(turn) ** 2 - abs(shear) ** 2))

        u = undo_affine(points - shift)
        active = np.arange(len(u) if len(self.coefficients) > _AFFINE_TERMS else 0)
        for _ in range(_INVERSION_STEPS):
            near = abs(u[active]) < _FARTHEST
            u[active[~near]] = np.nan
            active = active[near]
            reached = _powers(u[active], len(self.coefficients)) @ self.coefficients
            step = undo_affine(points[active] - reached)
            u[active] += step
            active = active[abs(step) > _INVERSION_TOLERANCE]
            if not len(active):
                break
        u[active] = np.nan
        u[np.isnan(u)] = complex(np.nan, np.nan)
        return self.centre + self.extent * (u.conj() if self.mirrored else u)

    def geometry(self) -> dict[str, Any]:
        """The transform as plain values."""
        return {
            "model": self.model,
            "mirrored": self.mirrored,
            "scale": self.scale,
            "rotation": self.rotation,
            "centre": [self.centre.real, self.centre.imag],
            "extent": self.extent,
            "coefficients": [[value.real, value.imag] for value in self.coefficients.tolist()],
        }

    def _terms(self, points: Points) -> Points:
        u = (points - self.centre) / self.extent
        return _powers(u.conj() if self.mirrored else u, len(self.coefficients))


def fit_transform(query: Points, reference: Points, mirrored: bool) -> Transform:
    """The least-squares mapping of paired points, at least two of them distinct."""
    count = len(query)
    sizes = np.array([size for size in MODELS if size == 2 or _PAIRS_PER_TERM * size <= count])
    centre, target_centre = complex(query.mean()), reference.mean()
    extent = float(abs(query - centre).max())
    u, target = (query - centre) / extent, reference - target_centre
    terms = _powers(u.conj() if mirrored else u, sizes[-1])
    adjoint = terms.conj().T
    normal = adjoint @ terms + _RIDGE * count * np.eye(sizes[-1])
    whitening = np.linalg.inv(np.linalg.cholesky(normal))
    explained = whitening @ (adjoint @ target)

    total = float((abs(target) ** 2).sum())
    # Below the ridge's own effect, what is left is rounding and warrants no richer model.
    left = np.maximum(total - np.cumsum(abs(explained) ** 2)[sizes - 1], 100 * _RIDGE * total)
    size = sizes[np.argmin(count * np.log(left) + sizes * np.log(2 * count))]
    kept = np.asarray(whitening[:size, :size], np.complex128)
    coefficients: Points = kept.conj().T @ explained[:size]
    coefficients[0] += target_centre
    return Transform(mirrored, centre, extent, coefficients, kept)


def _powers(u: Points, count: int) -> Points:
    plain, conjugate = _POWERS[:count].T
    table = np.vander(u, _POWERS[:count].max() + 1, increasing=True)
    return np.asarray(table[:, plain] * table[:, conjugate].conj())
