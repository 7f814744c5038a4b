"""The report of a bead model's training."""

from spotlane.beads import Training
from spotlane.report.page import Page, Table


def build_page(training: Training) -> Page:
    scores = ", ".join(f"{name} {mean:.3f}" for name, mean, _ in training.scores.iter_rows())
    return Page(
        title=f"Bead model for the {training.model.detector} detector",
        summary=[
            f"Trained on {training.beads:,} beads and {training.others:,} other candidates.",
            f"Cross-validated in {training.folds} folds: {scores}.",
        ],
        warnings=training.warnings,
        tables=[Table("Cross-validation", training.scores)],
    )
