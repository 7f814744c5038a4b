"""Bare positions of beads, as a map holds them and as a second microscope sees a part of them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats, Indices

Points = NDArray[np.complex128]
Arrangement = Literal["random", "clumps", "square", "hexagonal"]

# The side of the square that one mapped bead has to itself, in pixels.
SPACING = 25.0
_BEADS_PER_CLUMP = 6
_CLUMP_SIZE = 0.6 * SPACING


@dataclass(frozen=True)
class BeadPatterns:
    """Two views of one well.

    Attributes:
        reference: (n, 2) mapped positions.
        query: (m, 2) positions in the second view.
        partner: (m,) each query bead's index in the reference, or -1 for a foreign bead.
    """

    reference: Floats
    query: Floats
    partner: Indices

    def score(self, pairs: Indices) -> tuple[float, float]:
        """The sensitivity and precision of (k, 2) pairs of reference and query index."""
        right = self.partner[pairs[:, 1]] == pairs[:, 0]
        return float(right.sum() / (self.partner >= 0).sum()), float(right.mean())


def bead_patterns(
    seed: int = 0,
    *,
    beads: int = 500,
    in_view: int = 80,
    missing: float = 0.2,
    extra: float = 0.2,
    noise: float = 0.25,
    distortion: float = 0.0,
    arrangement: Arrangement = "random",
    filled: float = 0.2,
) -> BeadPatterns:
    """A round well, and a round part of it at a random scale and turn, mirrored half of the time.

    Args:
        seed: Fixes every random choice. Two seeds give two unrelated wells.
        beads: The beads in the well, `SPACING` pixels apart.
        in_view: How many of them the second view takes in.
        missing: The share of those that it does not show.
        extra: Foreign beads in it, as a share of the mapped ones that it shows.
        noise: The error of a position in either view, in the reference's pixels.
        distortion: The radial stretch of the second view's rim.
        arrangement: How the beads lie; "square" and "hexagonal" are lattices of microwells.
        filled: The share of microwells that hold a mapped bead.
    """
    rng = np.random.default_rng(seed)
    radius, view_radius = (SPACING * np.sqrt(count / np.pi) for count in (beads, in_view))
    places = _places(rng, round(beads * (1 + extra) * 2), radius, arrangement, beads / filled)
    middle = _in_disc(rng, 1, max(radius - view_radius, 0))[0]
    by_distance = np.argsort(abs(places - middle))
    seen = by_distance[by_distance < beads][:in_view]
    shown = rng.permutation(seen)[: round(len(seen) * (1 - missing))]
    spare = beads + np.flatnonzero(abs(places[beads:] - middle) < view_radius)
    chosen = rng.permutation(np.r_[shown, spare[: round(extra * len(shown))]])

    def located(points: Points) -> Points:
        return np.asarray(points + rng.normal(0, noise, (len(points), 2)) @ [1, 1j])

    view = located(places[chosen]) - middle
    view *= 1 + distortion * abs(view / view_radius) ** 2
    view = view.conj() if rng.random() < 0.5 else view
    view *= np.exp(complex(rng.uniform(-1, 1), rng.uniform(0, 2 * np.pi)))
    reference, query = (
        np.column_stack([points.real - points.real.min(), points.imag - points.imag.min()])
        for points in (located(places[:beads]), view)
    )
    return BeadPatterns(reference, query, np.where(chosen < beads, chosen, -1))


def _in_disc(rng: np.random.Generator, count: int, radius: float) -> Points:
    return np.asarray(radius * np.sqrt(rng.random(count)) * np.exp(2j * np.pi * rng.random(count)))


def _places(
    rng: np.random.Generator, count: int, radius: float, arrangement: Arrangement, sites: float
) -> Points:
    """Up to `count` places for beads, in random order; a lattice has `sites` in the well."""
    if arrangement == "random":
        return _in_disc(rng, count, radius)
    if arrangement == "clumps":
        centres = _in_disc(rng, round(np.pi * (radius / SPACING) ** 2 / _BEADS_PER_CLUMP), radius)
        return np.asarray(rng.choice(centres, count) + _in_disc(rng, count, 2 * _CLUMP_SIZE))
    slant = 1j if arrangement == "square" else np.exp(1j * np.pi / 3)
    pitch = radius * np.sqrt(np.pi / (sites * slant.imag))
    steps = np.arange(-int(1.3 * radius / pitch) - 1, int(1.3 * radius / pitch) + 2)
    lattice = pitch * (steps[:, None] + slant * steps).ravel()
    well = lattice[np.argsort(abs(lattice), kind="stable")[: round(sites)]]
    return np.asarray(rng.permutation(well)[:count])
