"""The settings of the bead array steps."""

from typing import Literal

from pydantic import Field

from spotlane.settings import ImageSettings, Settings

Detector = Literal["rings", "ghosh"]
Matcher = Literal["triangles", "ghosh"]


class DetectionSettings(ImageSettings):
    """How beads are found in a picture."""

    detector: Detector = Field(
        default="rings",
        description="rings: judge each candidate by the rings of pixels around it. "
        "ghosh: the local threshold, region growing and SVM of Ghosh et al. (2012).",
    )
    radius: float | None = Field(
        default=None, ge=1, le=500, description="The beads' radius in pixels, if it is known."
    )


class MatchSettings(Settings):
    """How one pattern of beads is found in another."""

    matcher: Matcher = Field(
        default="triangles",
        description="triangles: look up triangles of neighbouring beads by their shape. "
        "ghosh: the graph spectra and sequence alignment of Ghosh et al. (2012).",
    )


class EncodeSettings(DetectionSettings, MatchSettings):
    """How a deposition series becomes a map."""

    well: str | None = Field(
        default=None,
        min_length=1,
        description="A name for the well, such as chip7-B3, to keep in its map.",
    )


class DecodeSettings(DetectionSettings, MatchSettings):
    """How a read-out becomes a signal per analyte."""

    min_beads: int = Field(
        default=5, ge=1, description="An analyte with fewer usable beads than this is flagged."
    )


class TrainingSettings(Settings):
    """How a lab's own bead model is fitted."""

    folds: int = Field(default=10, ge=2, le=100, description="Folds of the cross-validation.")
    one_versus_all: bool = Field(
        default=False,
        description="Fit one SVM per batch, from the table's batch column, for fluorescence "
        "pictures in which the batches look different.",
    )
