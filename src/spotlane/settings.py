"""Settings are data: the same frozen models serve the library, the command and run.json."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveInt, ValidationError

from spotlane.errors import InputError


def split_commas(value: Any) -> Any:
    """Let a sequence be typed as "1,2", the way a command line or a sample sheet holds it."""
    return value.replace(",", " ").split() if isinstance(value, str) else value


def explain(error: ValidationError) -> str:
    """One sentence on the first thing that pydantic found wrong."""
    first = error.errors()[0]
    reason = first["msg"].removeprefix("Value error, ").rstrip(".")
    if not first["loc"]:
        return f"{reason}."
    name = next((part for part in first["loc"] if isinstance(part, str)), first["loc"][0])
    if first["type"] == "extra_forbidden":
        return f"There is no setting named {name!r}."
    if first["type"] == "missing":
        return f"{name} is incomplete: a value is missing."
    return f"{name} cannot be {first['input']!r:.60}: {reason}."


class Settings(BaseModel):
    """Frozen and validated; a misspelt name is an error, never ignored."""

    # Deferred, so that a command builds only the validators that it uses.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def build(cls, **options: Any) -> Self:
        """Validate a user's options, raising `InputError` for a wrong one."""
        try:
            return cls(**options)
        except ValidationError as error:
            raise InputError(explain(error)) from None


class ImageSettings(Settings):
    """Overrides for what is otherwise found from the image and its file."""

    polarity: Literal["auto", "bright", "dark"] = Field(
        default="auto",
        description="Whether the objects are brighter or darker than their background.",
    )
    pixel_size: float | None = Field(
        default=None, gt=0, description="Size of a pixel in um, where the file lacks or errs in it."
    )
    saturation: float | None = Field(
        default=None,
        gt=0,
        description="The detector's ceiling in the file's units, such as 4095 for 12 bits.",
    )
    channels: Annotated[tuple[PositiveInt, ...] | None, BeforeValidator(split_commas)] = Field(
        default=None,
        min_length=1,
        description="The channels or pages to use, in order, counting from 1: such as 2,1.",
    )
