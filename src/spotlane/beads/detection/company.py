"""How a candidate compares with the image's sure beads.

Beads are made alike and dirt is not. A speck that would pass for a bead on its own is given away
by a size, profile or brightness that the others do not share, in so far as they agree.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from spotlane.beads.detection.network import probability
from spotlane.beads.detection.rings import LIKENESS, RingCandidates
from spotlane.beads.detection.survey import Opinion

# The sure beads are the likeliest candidates: all above even odds, and at least this many.
_LEAST_SURE = 3
# Brightness is compared with this many sure beads nearby, which share the local illumination.
_NEARBY = 8
_LEAST_SPREAD = 0.01


def company_features(candidates: RingCandidates, opinion: Opinion) -> NDArray[np.float32]:
    """The (n, features) inputs of the second network, for at least one candidate."""
    count = len(candidates.xy)
    order = np.argsort(-opinion.log_odds, kind="stable")
    sure = order[: max(int((opinion.log_odds > 0).sum()), _LEAST_SURE)]
    distance, nearby = KDTree(candidates.xy[sure]).query(candidates.xy, _NEARBY)
    nearby = sure[nearby[:, : len(sure)]]
    # The distance to the next sure bead other than itself.
    gap = np.where(distance[:, 0] > 0, distance[:, 0], distance[:, 1]) / candidates.radius

    log_contrast = np.log(candidates.contrast)
    usual_contrast = np.median(candidates.contrast[sure])
    traits = np.column_stack(
        [
            log_contrast,
            log_contrast - np.median(log_contrast[nearby], axis=1),
            np.arcsinh(
                (candidates.level - np.median(candidates.level[nearby], 1)) / usual_contrast
            ),
            np.log(opinion.core),
            np.arcsinh(opinion.log_odds) / 4,
            candidates.features[:, LIKENESS],
        ]
    )
    low, usual, high = np.quantile(traits[sure], [0.2, 0.5, 0.8], axis=0)
    spread = high - low + _LEAST_SPREAD
    # On a dirty blank, a few specks pass alone, but most of what stands out does not.
    belief = probability(opinion.log_odds)
    boldest = np.argsort(-candidates.contrast, kind="stable")[: 2 * len(sure)]
    support = [np.log(min(len(sure), 50)), belief[boldest].mean(), belief[sure].mean()]
    image_wide = np.r_[np.log(spread[:5]), usual[4:], support]
    return np.column_stack(
        [
            candidates.features,
            np.arcsinh((traits - usual) / spread),
            traits[:, :4] - usual[:4],
            np.clip(opinion.log_odds, -10, 10),
            np.minimum(gap, 3),
            np.broadcast_to(image_wide, (count, len(image_wide))),
        ]
    ).astype(np.float32)
