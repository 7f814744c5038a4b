"""The options of a microarray analysis."""

import re
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt

from spotlane.settings import ImageSettings, split_commas


def _split_counts(value: object) -> object:
    """Turn "12x4" into its two numbers; anything else is left for pydantic to judge."""
    if not isinstance(value, str):
        return value
    if match := re.fullmatch(r"\s*(\d+)\s*[xX\u00d7*,]\s*(\d+)\s*", value):
        return match.groups()
    raise ValueError("give rows and columns, such as 12x4")


Counts = Annotated[tuple[PositiveInt, PositiveInt], BeforeValidator(_split_counts)]
Orientation = Literal[
    "upright",
    "turned-right",
    "upside-down",
    "turned-left",
    "mirrored",
    "mirrored-turned-right",
    "mirrored-upside-down",
    "mirrored-turned-left",
]
Segmentation = Literal[
    "adaptive-shape",
    "adaptive-circle",
    "fixed-circle",
    "shao",
    "k-means",
    "moving-k-means",
    "threshold",
    "edge",
]


class MicroarraySettings(ImageSettings):
    """Every option has a default that is found from the image or suits any slide."""

    blocks: Counts | None = Field(
        default=None, description="Rows and columns of blocks, such as 12x4. Default: found."
    )
    spots: Counts | None = Field(
        default=None,
        description="Rows and columns of spots in a block, such as 20x21. Default: found.",
    )
    orientation: Orientation = Field(
        default="upright",
        description="How the slide lies in the image. Rows, columns and blocks count as if it were "
        "turned back. A mirrored slide is flipped left to right before it is turned.",
    )
    gridding: Literal["slide", "lipori", "shao"] = Field(
        default="slide",
        description="How rows and columns are found: by one model of the whole slide, or block by "
        "block as Lipori or Shao do.",
    )
    segmentation: Segmentation = Field(
        default="adaptive-shape", description="How a spot's pixels are told from its background."
    )
    spot_diameter: PositiveFloat | None = Field(
        default=None, description="Diameter of a typical spot, in pixels. Default: found."
    )
    align_channels: bool = Field(
        default=True, description="Correct a shift between the channels before measuring."
    )
    normalization: Literal["loess", "median"] = Field(
        default="loess", description="How the log ratio of two channels is normalised."
    )
    wavelengths: Annotated[tuple[PositiveInt, ...] | None, BeforeValidator(split_commas)] = Field(
        default=None,
        description="Each channel's wavelength in nm, for the GPR. Default: from the file.",
    )
