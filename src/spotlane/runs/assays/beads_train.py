"""The run that fits a lab's own bead model."""

from spotlane import beads
from spotlane.report.training import build_page
from spotlane.runs.assays import Assay

ASSAY = Assay(
    beads.TrainingSettings,
    beads.train,
    lambda fit: {"model.json": fit.model.to_json().encode(), "scores.csv": fit.scores},
    build_page,
)
