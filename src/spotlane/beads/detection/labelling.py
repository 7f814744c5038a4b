"""Candidates for a person to label, with the obvious ones labelled already (Ghosh, section 5)."""

from typing import Any

import numpy as np
import polars as pl

from spotlane.arrays import Floats, Mask
from spotlane.beads.detection.detector import (
    LOG_ODDS_PER_MARGIN,
    described_candidates,
)
from spotlane.beads.detection.network import probability
from spotlane.beads.detection.preparation import prepare
from spotlane.beads.detection.svm import FEATURES_OF, shipped_svm
from spotlane.beads.settings import DetectionSettings
from spotlane.io.images import ImageSource, read_image

BEAD, OTHER = "bead", "other"
# An obvious case has these odds under naive Bayes, and the shipped model on its side.
_OBVIOUS_LOG_ODDS, _SHIPPED_LOG_ODDS = np.log(1000), np.log(20)
# No feature of an obvious bead lies further than this many deviations from the beads' mean.
_LARGEST_DEVIATION = 3.0
# With fewer sure beads than this, the shipped model does not know these beads: a person decides.
_FEWEST_EXAMPLES = 10


def candidates(image: ImageSource, **options: Any) -> pl.DataFrame:
    """Everything in a picture that might be a bead, as the table that `train` reads.

    The columns are x, y, radius, the detector's features, the shipped model's `confidence`,
    `label` and `labelled_by`. Obvious cases are labelled "bead" or "other" by "model". Doubtful
    ones have no label, and come first, the most bead-like at the top. `options` are the fields
    of `DetectionSettings`.
    """
    settings = DetectionSettings.build(**options)
    picture = prepare(read_image(image, settings), settings)
    described = described_candidates(picture.plane, picture.kind, settings.detector)
    xy, radius, features = (part[picture.holds(described[0])] for part in described)
    if settings.detector == "rings":
        log_odds = features[:, -1]
    else:
        log_odds = LOG_ODDS_PER_MARGIN * shipped_svm().margins(features)[:, 0]
    bead, other = obvious(features, log_odds)
    table = pl.DataFrame(
        np.column_stack([xy + picture.origin, radius, features, probability(log_odds)]),
        schema=["x", "y", "radius", *FEATURES_OF[settings.detector], "confidence"],
        orient="row",
    ).with_columns(
        label=pl.when(pl.Series(bead))
        .then(pl.lit(BEAD))
        .when(pl.Series(other))
        .then(pl.lit(OTHER)),
        labelled_by=pl.when(pl.Series(bead | other)).then(pl.lit("model")),
    )
    return table[np.lexsort([-log_odds, bead | other])]


def obvious(features: Floats, log_odds: Floats) -> tuple[Mask, Mask]:
    """Which of (n, features) candidates are obviously beads, and which obviously not.

    A Gaussian naive Bayes classifier learns both classes from the candidates of which the shipped
    model is sure (`log_odds`), and passes no bead that is unusual in even one feature.
    """
    bead, other = log_odds > _SHIPPED_LOG_ODDS, log_odds < -_SHIPPED_LOG_ODDS
    if bead.sum() < _FEWEST_EXAMPLES:
        return np.zeros_like(bead), np.zeros_like(bead)
    deviation, as_bead = _gaussian_fit(features, bead)
    usual = (abs(deviation) < _LARGEST_DEVIATION).all(1)
    if other.sum() < _FEWEST_EXAMPLES:
        return bead & usual, np.zeros_like(bead)
    evidence = as_bead - _gaussian_fit(features, other)[1]
    return bead & usual & (evidence > _OBVIOUS_LOG_ODDS), other & (evidence < -_OBVIOUS_LOG_ODDS)


def _gaussian_fit(features: Floats, members: Mask) -> tuple[Floats, Floats]:
    """Every candidate's deviations from a class, and its log-probability as one of that class."""
    spread = features[members].std(0) + 1e-6
    deviation = (features - features[members].mean(0)) / spread
    return deviation, np.log(members.mean()) - (deviation**2 / 2 + np.log(spread)).sum(1)
