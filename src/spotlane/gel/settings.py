"""The options of a gel analysis."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from spotlane.settings import ImageSettings, split_commas


class GelSettings(ImageSettings):
    """Everything is found from the image; each option is for where a person knows better."""

    # Lanes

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
