"""The options of a gel analysis."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from spotlane.settings import ImageSettings, split_commas


def _row_after_row(matrix: Any) -> Any:
    """Let a matrix be given as rows, or typed as "1,0.4;0.3,1"."""
    if isinstance(matrix, str):
        return split_commas(matrix.replace(";", ","))
    if isinstance(matrix, Iterable):
        return [
            value
            for row in matrix
            for value in (row if isinstance(row, Iterable) and not isinstance(row, str) else [row])
        ]
    return matrix


class GelSettings(ImageSettings):
    """Everything is found from the image; each option is for where a person knows better."""

    # Lanes
    kind: Literal["auto", "bench", "scan"] = Field(
        default="auto",
        description="A picture of a bench gel or blot, or a sequencer's scan with a row per sweep.",
    )
    lanes: PositiveInt | None = Field(
        default=None, description="The number of loaded lanes on a bench gel, over all its tiers."
    )
    tiers: PositiveInt | None = Field(
        default=None, description="The number of rows of wells, gels or membranes in the picture."
    )
    rotation: float = Field(
        default=0.0,
        ge=-360,
        le=360,
        description="Clockwise turn in degrees that makes a bench gel's lanes run downward.",
    )
    crop: Annotated[
        tuple[NonNegativeInt, NonNegativeInt, PositiveInt, PositiveInt] | None,
        BeforeValidator(split_commas),
    ] = Field(
        default=None,
        description="Where to seek a bench gel's lanes: left,top,right,bottom in pixels.",
    )
    tracking: Literal["comb", "annealing"] = Field(
        default="comb",
        description="How a scan's lanes are tracked: as one warped comb, or by annealing alone.",
    )
    crosstalk: Annotated[tuple[float, ...] | None, BeforeValidator(_row_after_row)] = Field(
        default=None,
        description="A scan's dye matrix: for each dye in turn, its response in every channel.",
    )

    # Bands
    band_threshold: float = Field(
        default=5.0,
        ge=2,
        description="How far a band must stand out of its lane, in deviations of the lane's noise.",
    )

    # Sizes and amounts
    ladder_channel: PositiveInt | None = Field(
        default=None, description="The channel or dye that holds the ladder, counting from 1."
    )
    ladder_lanes: Annotated[tuple[PositiveInt, ...] | None, BeforeValidator(split_commas)] = Field(
        default=None, min_length=1, description="The lanes that hold the ladder: such as 1,8."
    )
    ladder_mass: float | None = Field(
        default=None,
        gt=0,
        description="Ladder loaded per lane in ng, where it is not the maker's reference load.",
    )
    normalize: Literal["none", "total", "control"] = Field(
        default="none",
        description="Correct volumes for loading, by each lane's total or by a control band.",
    )
    control_channel: PositiveInt | None = Field(
        default=None,
        description="The channel that holds the loading control or total stain, counting from 1.",
    )
    control_size: float | None = Field(
        default=None, gt=0, description="Size of the loading control, in the ladder's unit."
    )
    control_y: float | None = Field(
        default=None, ge=0, description="Image row near which the loading control runs, in pixels."
    )

    @model_validator(mode="after")
    def _control_is_named_once(self) -> Self:
        places = (self.control_size is not None) + (self.control_y is not None)
        if places > 1:
            raise ValueError("Give control_size or control_y, not both")
        if places and self.normalize != "control":
            raise ValueError("control_size and control_y need normalize='control'")
        if self.control_channel and self.normalize == "none":
            raise ValueError("control_channel needs normalize='control' or 'total'")
        if self.normalize == "control" and not places and not self.control_channel:
            raise ValueError(
                "Name the loading control by control_size, control_y or control_channel"
            )
        return self
