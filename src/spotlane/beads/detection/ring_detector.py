"""The default detector: converging gradients propose, and two small networks decide."""

import numpy as np

from spotlane.arrays import Floats, Plane
from spotlane.beads.detection.company import company_features
from spotlane.beads.detection.convergence import Pyramid, view_at
from spotlane.beads.detection.network import Networks
from spotlane.beads.detection.rings import distinct, ring_candidates
from spotlane.beads.detection.survey import BeadKind, judge_alone

# In core radii. Touching beads lie two apart, and stacked ones one; closer is one bead found twice.
_SAME_BEAD = 0.8
# A second size counts only where beads are this sure, and it has this many. Dust has fewer.
_RIVAL_LOG_ODDS, _FEWEST_RIVALS = 5.0, 8

Scored = tuple[Floats, Floats, Floats]


def ring_scores(plane: Plane, kind: BeadKind, networks: Networks) -> Scored:
    """Distinct candidates for beads of this kind: centres (n, 2), radii, and their log-odds."""
    pyramid = Pyramid(plane)
    scored = _at_size(pyramid, kind.core, kind.core_sign, networks)
    for core in kind.rivals:
        scored = _joined(scored, _at_size(pyramid, core, kind.core_sign, networks))
    xy, cores, log_odds = scored
    return xy, cores * kind.radius / kind.core, log_odds


def _at_size(pyramid: Pyramid, core: float, sign: int, networks: Networks) -> Scored:
    candidates = ring_candidates(view_at(pyramid, core), sign)
    if not len(candidates.xy):
        return candidates.xy, np.empty(0), np.empty(0)
    opinion = judge_alone(candidates, networks.alone)
    log_odds = networks.in_company(company_features(candidates, opinion))[:, 0].astype(float)
    kept = distinct(candidates.xy, log_odds, _SAME_BEAD * core)
    xy = np.clip(candidates.xy[kept], 0, np.array(pyramid.shape[::-1]) - 1)
    return xy, opinion.core[kept].astype(float), log_odds[kept]


def _joined(first: Scored, rival: Scored) -> Scored:
    """Add a rival size's beads, if most are sure ones. Of two that overlap, the surer stays."""
    odds = rival[2][rival[2] > 0]
    if (odds > _RIVAL_LOG_ODDS).sum() < max(_FEWEST_RIVALS, len(odds) / 2):
        return first
    xy, cores, log_odds = (
        np.concatenate([ours, theirs[rival[2] > 0]])
        for ours, theirs in zip(first, rival, strict=True)
    )
    kept = distinct(xy, log_odds, cores)
    return xy[kept], cores[kept], log_odds[kept]
