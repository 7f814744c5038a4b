"""Turning a settings model into a command's options, so that each is defined once."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar, get_origin

from cyclopts import Group, Parameter
from pydantic.fields import FieldInfo

from spotlane.settings import ImageSettings, Settings

Command = TypeVar("Command", bound=Callable[..., None])

ANALYSIS = Group("Analysis options", sort_key=1)
IMAGE = Group("Image options", sort_key=2)


def options_from(model: type[Settings]) -> Callable[[Command], Command]:
    """Spell out a command's `**options` as the fields of `model`.

    Values stay the text that was typed: the model parses it, as it does for Python callers.
    """

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        fixed = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        options = [_option(name, field) for name, field in model.model_fields.items()]
        command.__dict__["__signature__"] = signature.replace(parameters=[*fixed, *options])
        command.__annotations__ |= {option.name: option.annotation for option in options}
        return command

    return decorate


def _option(name: str, field: FieldInfo) -> inspect.Parameter:
    switch_or_choice = field.annotation is bool or get_origin(field.annotation) is Literal
    kind: Any = field.annotation if switch_or_choice else str | None
    described = Parameter(
        help=field.description,
        group=IMAGE if name in ImageSettings.model_fields else ANALYSIS,
        show_default=field.default is not None,
        metavar=None if switch_or_choice else "VALUE",
    )
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=field.default if switch_or_choice or field.default is None else str(field.default),
        annotation=Annotated[kind, described],
    )
