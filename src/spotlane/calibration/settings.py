"""The settings of a calibration."""

from typing import Literal

from pydantic import Field

from spotlane.settings import Settings

Model = Literal["linear", "4pl", "5pl"]
Weighting = Literal["auto", "none", "1/y", "1/y2"]


class CalibrationSettings(Settings):
    """How standard curves are fitted and judged."""

    curve: Literal["auto", "linear", "4pl", "5pl"] = Field(
        default="auto",
        description="A straight line, or a four- or five-parameter logistic. "
        "auto: for each analyte, the simplest that its standards support.",
    )
    weighting: Weighting = Field(
        default="auto",
        description="How standards are weighted by their signal y. "
        "auto: by a constant plus a proportional error, both learnt from the standards.",
    )
    tolerance: float = Field(
        default=20,
        gt=0,
        le=100,
        description="The largest error of recovery, and the largest CV, in %, at which a "
        "concentration counts as quantified.",
    )
    keep_outliers: bool = Field(
        default=False, description="Fit every standard, even one that lies far off the curve."
    )
    curve_per: str | None = Field(
        default=None,
        min_length=1,
        description="A column, such as plate, each of whose values has standards of its own.",
    )
