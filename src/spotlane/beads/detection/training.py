"""Fit a lab's own bead model to labelled candidates, and cross-validate it as Ghosh et al. do."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import SVC

from spotlane.arrays import Floats, Mask
from spotlane.beads.detection.labelling import BEAD, OTHER
from spotlane.beads.detection.regions import FEATURES
from spotlane.beads.detection.svm import FEATURES_OF, BeadModel, Machine, standardised
from spotlane.beads.settings import Detector, TrainingSettings
from spotlane.errors import InputError
from spotlane.io.tables import Column, read_table
from spotlane.progress import Stopwatch

Labels = pl.DataFrame | str | PathLike[str]

MEASURES = ("sensitivity", "specificity", "accuracy", "precision")
_COLUMNS = {
    "label": Column(str, aliases=("class", "is bead"), allow_empty=True),
    **{name: Column(float) for name in FEATURES},
    "score": Column(float, required=False),
    "batch": Column(int, required=False),
    "labelled_by": Column(str, required=False),
}
_MEANINGS = dict.fromkeys((BEAD, "1", "yes", "true"), True) | dict.fromkeys(
    (OTHER, "0", "no", "false"), False
)
# An SVM's time grows with the square of its examples, and its accuracy stops growing long before.
_MOST_EXAMPLES = 12_000
_FEWEST_PER_CLASS = 5
# The cost of a misclassified example, and the decimals that are kept of a support vector.
_COST, _DECIMALS = 10.0, 4


@dataclass(frozen=True)
class Training:
    """A fitted model, and `scores`: each measure's mean and sd over the held-out `folds`.

    `beads` and `others` count the labelled candidates that it learnt from.
    """

    model: BeadModel
    scores: pl.DataFrame
    folds: int
    beads: int
    others: int
    settings: TrainingSettings
    warnings: tuple[str, ...]
    timings: dict[str, float]

    def geometry(self) -> dict[str, Any]:
        """What was learnt from, for run.json."""
        return {"detector": self.model.detector, "beads": self.beads, "others": self.others}


def train(labels: Labels | Sequence[Labels], **options: Any) -> Training:
    """Fit a model to one or more tables from `candidates`, or files of them.

    Rows without a label are passed over. `options` are the fields of `TrainingSettings`.
    """
    settings = TrainingSettings.build(**options)
    table = _read_labels([labels] if isinstance(labels, pl.DataFrame | str | PathLike) else labels)
    detector: Detector = "rings" if "score" in table.columns else "ghosh"
    warnings = []
    if set(table.get_column("labelled_by", default=pl.Series())) == {"model"}:
        warnings.append("Every label is the model's own, so the scores flatter. Label the rest.")
    if len(table) > _MOST_EXAMPLES:
        warnings.append(f"A random {_MOST_EXAMPLES:,} of the {len(table):,} candidates were used.")
        table = table[np.random.default_rng(0).permutation(len(table))[:_MOST_EXAMPLES]]

    features = table.select(FEATURES_OF[detector]).cast(pl.Float64).to_numpy()
    if not np.isfinite(features).all():
        raise InputError("Some candidates lack a feature. Use tables of one detector only.")
    classes = _classes(table, settings.one_versus_all)
    folds = min(settings.folds, int(np.unique(classes, return_counts=True)[1].min()))
    if folds < settings.folds:
        warnings.append(f"The rarest class allows only {folds} folds. Label more of it.")

    watch = Stopwatch()
    with watch.step("Cross-validating"):
        scores = _cross_validate(features, classes, detector, settings.one_versus_all, folds)
    with watch.step("Fitting the model"):
        model = _fit(features, classes, detector, settings.one_versus_all)
    beads = int((classes > 0).sum())
    return Training(
        model, scores, folds, beads, len(classes) - beads, settings, tuple(warnings), watch.timings
    )


def _cross_validate(
    features: Floats,
    classes: NDArray[np.int64],
    detector: Detector,
    by_batch: bool,
    folds: int,
) -> pl.DataFrame:
    outcomes = []
    for known, held in StratifiedKFold(folds, shuffle=True, random_state=0).split(classes, classes):
        model = _fit(features[known], classes[known], detector, by_batch)
        outcomes.append(measures(classes[held] > 0, model.margins(features[held]).max(1) > 0))
    return pl.DataFrame(
        {"measure": MEASURES, "mean": np.mean(outcomes, 0), "sd": np.std(outcomes, 0, ddof=1)}
    )


def measures(bead: Mask, called: Mask) -> list[float]:
    """The four `MEASURES` of calling candidates beads. Precision is 0 if none is called."""
    precision = (bead & called).sum() / max(called.sum(), 1)
    return [called[bead].mean(), (~called[~bead]).mean(), (bead == called).mean(), precision]


def _read_labels(sources: Sequence[Labels]) -> pl.DataFrame:
    tables = [s if isinstance(s, pl.DataFrame) else read_table(s, _COLUMNS) for s in sources]
    if not tables or any({"label", *FEATURES} - set(table.columns) for table in tables):
        raise InputError("Training needs tables of candidates, with their features and a label.")
    word = pl.col("label").cast(pl.String).str.strip_chars().str.to_lowercase()
    table = pl.concat([t.with_columns(word) for t in tables], how="diagonal_relaxed")
    table = table.filter(pl.col("label") != "")
    if unknown := set(table["label"]) - set(_MEANINGS):
        raise InputError(f"{min(unknown)!r:.40} is no label. Use {BEAD!r}, {OTHER!r} or nothing.")
    return table.with_columns(pl.col("label").replace_strict(_MEANINGS, return_dtype=pl.Boolean))


def _classes(table: pl.DataFrame, one_versus_all: bool) -> NDArray[np.int64]:
    """0 for what is no bead; for a bead, its batch or else 1."""
    classes = table["label"].to_numpy().astype(np.int64)
    if min(classes.sum(), (classes == 0).sum()) < _FEWEST_PER_CLASS:
        raise InputError(
            f"There are {classes.sum()} beads and {(classes == 0).sum()} others. "
            f"Label at least {_FEWEST_PER_CLASS} of each."
        )
    if not one_versus_all:
        return classes
    batch = table.get_column("batch", default=pl.Series([None])).cast(pl.Int64, strict=False)
    by_batch = classes * batch.fill_null(0).to_numpy()
    if (by_batch[classes > 0] < 1).any():
        raise InputError("One-versus-all needs a batch column, with a number from 1 for each bead.")
    numbers, counts = np.unique(by_batch, return_counts=True)
    if counts.min() < _FEWEST_PER_CLASS:
        raise InputError(
            f"Label at least {_FEWEST_PER_CLASS} beads of batch {numbers[counts.argmin()]}."
        )
    return np.asarray(by_batch)


def _fit(
    features: Floats, classes: NDArray[np.int64], detector: Detector, by_batch: bool
) -> BeadModel:
    beads = features[classes > 0]
    centre, scale = beads.mean(0).tolist(), (beads.std(0) + 1e-6).tolist()
    points, gamma = standardised(features, centre, scale), 1 / features.shape[1]
    machines = []
    for number in np.unique(classes[classes > 0]):
        svm = SVC(C=_COST, gamma=gamma).fit(points, classes == number)
        machines.append(
            Machine(
                batch=int(number) if by_batch else None,
                support=svm.support_vectors_.round(_DECIMALS).tolist(),
                weights=svm.dual_coef_[0].round(_DECIMALS).tolist(),
                intercept=float(svm.intercept_[0]),
            )
        )
    return BeadModel(detector=detector, centre=centre, scale=scale, gamma=gamma, machines=machines)
