"""A trained bead model: support vector machines as plain numbers, in a JSON file."""

import json
from functools import cache
from importlib.resources import files
from os import PathLike
from typing import Self

import numpy as np
from pydantic import Field, PositiveFloat, ValidationError, model_validator
from scipy.spatial.distance import cdist

from spotlane.arrays import Floats
from spotlane.beads.detection.regions import FEATURES
from spotlane.beads.settings import Detector
from spotlane.errors import InputError
from spotlane.io.files import reading
from spotlane.settings import Settings, explain

MODEL_VERSION = 1
SHIPPED_SVM_FILE = "ghosh.json"
# The default detector's candidates bring its own log-odds as a thirteenth feature.
FEATURES_OF: dict[Detector, tuple[str, ...]] = {"ghosh": FEATURES, "rings": (*FEATURES, "score")}
_ROWS_PER_PASS = 1024


class Machine(Settings):
    """One SVM with a Gaussian kernel: for all beads, or for one batch against everything else."""

    batch: int | None
    support: list[list[float]] = Field(min_length=1)
    weights: list[float]
    intercept: float


class BeadModel(Settings):
    """Tells beads from other candidates of one detector, by their standardised features."""

    format_version: int = MODEL_VERSION
    detector: Detector
    centre: list[float]
    scale: list[PositiveFloat]
    gamma: PositiveFloat
    machines: list[Machine] = Field(min_length=1)

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        rows = [self.centre, self.scale, *(row for m in self.machines for row in m.support)]
        uneven = any(len(m.support) != len(m.weights) for m in self.machines)
        if uneven or {len(row) for row in rows} != {len(FEATURES_OF[self.detector])}:
            raise ValueError("Its arrays differ in length")
        return self

    def margins(self, features: Floats) -> Floats:
        """Each machine's decision on (n, features) candidates: (n, machines); beads are > 0."""
        points = standardised(features, self.centre, self.scale)
        margins = np.empty((len(points), len(self.machines)))
        for column, machine in enumerate(self.machines):
            support, weights = np.array(machine.support), np.array(machine.weights)
            for start in range(0, len(points), _ROWS_PER_PASS):
                rows = slice(start, start + _ROWS_PER_PASS)
                likeness = np.exp(-self.gamma * cdist(points[rows], support, "sqeuclidean"))
                margins[rows, column] = (likeness * weights).sum(1) + machine.intercept
        return margins

    def to_json(self) -> str:
        return self.model_dump_json() + "\n"


def standardised(features: Floats, centre: list[float], scale: list[float]) -> Floats:
    """Compressed, so that a freak region stays within reach of the examples most like it."""
    return np.asarray(np.arcsinh((features - centre) / scale), float)


def read_model(path: str | PathLike[str]) -> BeadModel:
    """Read the model.json that `spotlane beads train` wrote."""
    with reading(path, "a bead model") as file:
        content = json.loads(file.read_bytes())
        if content["format_version"] > MODEL_VERSION:
            raise InputError(f"{path} was made by a newer spotlane. Upgrade to use it.")
        try:
            return BeadModel.model_validate(content)
        except ValidationError as error:
            raise InputError(f"{path} is damaged; train it again. {explain(error)}") from None


@cache
def shipped_svm() -> BeadModel:
    return BeadModel.model_validate_json((files(__package__) / SHIPPED_SVM_FILE).read_bytes())
