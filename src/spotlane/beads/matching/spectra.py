"""The first step of Ghosh's matcher: beads whose neighbourhood graphs have the same spectrum.

Ghosh, Schmidt and Trau (2012), VISAPP, section 4.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from spotlane.arrays import Floats, Indices
from spotlane.beads.matching.pattern import USUAL_NOISE, Pattern, Points

NEIGHBOURS = 3
_TRAINING_BEADS = 500
# The likest are kept. Only a lattice, whose neighbourhoods repeat, offers many more.
_MOST_CANDIDATES = 256


def laplacian_spectra(xy: ArrayLike) -> Floats:
    """(n, 3): the spectrum of each bead with its three nearest neighbours.

    The four beads form a complete graph, weighted by distance. The eigenvalues of its normalised
    Laplacian ignore turn, scale, mirroring and the beads' order. The first is always 0 and is
    left out.
    """
    return _spectra(_graphs(Pattern(xy)))


def learn_tolerances(first: Floats, second: Floats) -> Floats:
    """(3,): the standard deviation of each eigenvalue between the spectra of true matches."""
    return np.asarray(np.std(first - second, axis=0))


def similar_beads(reference: Pattern, query: Pattern, seeds: Indices) -> Indices:
    """(k, 2) reference and query indices of the seeds' candidates: beads of like spectrum.

    The training set for the tolerances is the reference's own graphs, each beside a copy whose
    beads are moved by the usual error of detection.
    """
    graphs = _graphs(reference)
    spectra, training = _spectra(graphs), reference.sample(_TRAINING_BEADS)
    jitter = np.random.default_rng(0).normal(size=(len(training), NEIGHBOURS + 1, 2)) @ [1, 1j]
    shaken = _spectra(graphs[training] + USUAL_NOISE * reference.spacing * jitter)
    tolerances = learn_tolerances(spectra[training], shaken)
    distance, bead = KDTree(spectra / tolerances).query(
        _spectra(_graphs(query)[seeds]) / tolerances,
        _MOST_CANDIDATES,
        p=np.inf,
        distance_upper_bound=1,
    )
    seed, rank = np.nonzero(np.isfinite(distance))
    return np.column_stack([bead[seed, rank], seeds[seed]])


def _graphs(pattern: Pattern) -> Points:
    return np.column_stack([pattern.points, pattern.points[pattern.neighbours(NEIGHBOURS)]])


def _spectra(graphs: Points) -> Floats:
    weights = abs(graphs[:, :, None] - graphs[:, None, :])
    root_degree = np.sqrt(np.maximum(weights.sum(axis=2), np.finfo(float).tiny))
    laplacian = np.eye(graphs.shape[1]) - weights / root_degree[:, :, None] / root_degree[:, None]
    return np.asarray(np.linalg.eigvalsh(laplacian)[:, 1:], float)
