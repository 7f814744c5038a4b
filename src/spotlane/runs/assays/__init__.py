"""What a run needs to know of each kind of analysis. Each module here defines one `ASSAY`."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol, get_args

from spotlane.errors import InputError
from spotlane.settings import Settings

if TYPE_CHECKING:
    from pathlib import Path

    import polars as pl

    from spotlane.report.page import Page
    from spotlane.runs.job import Job
    from spotlane.runs.targets import Target

AssayName = Literal["microarray", "gel", "beads-encode", "beads-decode", "beads-train", "calibrate"]


class Result(Protocol):
    """What the result of every analysis offers for its record."""

    @property
    def warnings(self) -> Sequence[str]: ...
    @property
    def timings(self) -> Mapping[str, float]: ...
    def geometry(self) -> Mapping[str, Any]: ...


@dataclass(frozen=True)
class Editing:
    """How a person's corrections apply to an assay.

    Attributes:
        edit: The union of its edit models.
        apply: Replays edits on a result.
        target: What an edit would touch in a result that it fits.
        empty: Like `Assay.analyze`, but gives a result without rows, for a person to fill in where
            the analysis declines.
    """

    edit: Any
    apply: Callable[[Any, Any], Result]
    target: Callable[[Any, Any], Target]
    empty: Callable[..., Result] | None = None


@dataclass(frozen=True)
class Assay:
    """One kind of analysis.

    Attributes:
        settings: The model of its options.
        analyze: Takes the input files by their roles, and the settings, as keyword arguments.
        files: A result's outputs by file name, but for the report and the record.
        page: A result's report.
        check_folder: Refuses a folder that holds something which a job must not replace.
    """

    settings: type[Settings]
    analyze: Callable[..., Result]
    files: Callable[[Any], Mapping[str, pl.DataFrame | bytes]]
    page: Callable[[Any], Page]
    editing: Editing | None = None
    check_folder: Callable[[Job, Path], None] = lambda job, folder: None


def find_assay(name: str) -> Assay:
    """Import an assay, and only that one, by its name."""
    if name not in get_args(AssayName):
        raise InputError(f"There is no assay {name!r}. Use {', '.join(get_args(AssayName))}.")
    assay: Assay = importlib.import_module(f"{__name__}.{name.replace('-', '_')}").ASSAY
    return assay


def find_editing(name: str) -> Editing:
    """How the assay of that name is corrected."""
    if (editing := find_assay(name).editing) is None:
        raise InputError(f"A {name} run cannot be edited. Change its inputs and run it again.")
    return editing
