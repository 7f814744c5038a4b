"""The default detector: converging gradients propose, and two small networks decide."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from spotlane.beads.detection.company import company_features
from spotlane.beads.detection.convergence import Plane, Pyramid, view_at
from spotlane.beads.detection.network import Networks
from spotlane.beads.detection.rings import ring_candidates
from spotlane.beads.detection.survey import BeadKind, judge_alone

# In core radii. Touching beads lie two apart; anything this close is one bead, found twice.
_SAME_BEAD = 1.15


def ring_scores(
    plane: Plane, kind: BeadKind, networks: Networks
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """Distinct candidates for beads of this kind: centres (n, 2), radii, and their log-odds."""
    candidates = ring_candidates(view_at(Pyramid(plane), kind.core), kind.core_sign)
    if not len(candidates.xy):
        return candidates.xy, np.empty(0), np.empty(0)
    opinion = judge_alone(candidates, networks.alone)
    log_odds = networks.in_company(company_features(candidates, opinion))[:, 0].astype(float)
    radius = opinion.core.astype(float) * kind.radius / kind.core
    kept = distinct(candidates.xy, log_odds, _SAME_BEAD * kind.core)
    xy = np.clip(candidates.xy[kept], 0, np.array(plane.shape[::-1]) - 1)
    return xy, radius[kept], log_odds[kept]


def distinct(xy: NDArray[np.float64], merit: NDArray[np.float64], gap: float) -> NDArray[np.intp]:
    """The indices that remain when, of points closer than `gap`, the better is kept."""
    order = np.argsort(-merit, kind="stable")
    pairs = KDTree(xy[order]).query_pairs(gap, output_type="ndarray")
    keep = np.ones(len(xy), bool)
    for better, worse in pairs[np.argsort(pairs[:, 0], kind="stable")].tolist():
        if keep[better]:
            keep[worse] = False
    return order[keep]
