"""edits.json: a person's corrections, with the inputs and the analysis that they were made on."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, TypeAdapter, ValidationError

from spotlane.errors import InputError
from spotlane.io.files import reading
from spotlane.runs.assays import find_assay
from spotlane.runs.job import Hashes
from spotlane.settings import Settings, explain

EDITS = "edits.json"
FORMAT, FORMAT_VERSION = "spotlane-edits", 1
SAME_PLACE = 3.0  # px: a lane or block that moved less between two analyses is still the same one


@dataclass(frozen=True)
class Basis:
    """The automatic analysis that edits were made on: spotlane's version, and what it found."""

    version: str
    geometry: Mapping[str, Any]

    def agrees_with(self, other: "Basis", assay: str) -> bool:
        """Whether the lanes or blocks that edits name by number are the same in both."""
        editing = find_assay(assay).editing
        if editing is None:
            return True
        ours, theirs = (np.array(editing.landmarks(one.geometry)) for one in (self, other))
        return ours.shape == theirs.shape and bool((np.abs(ours - theirs) <= SAME_PLACE).all())


def parse_edits(assay: str, edits: Iterable[Any]) -> tuple[BaseModel, ...]:
    """Validate edits, given as models or as their JSON form."""
    try:
        return tuple(_edit_adapter(assay).validate_python(edit) for edit in edits)
    except ValidationError as error:
        raise InputError(f"An edit is not valid: {explain(error)}") from None


def edits_bytes(
    assay: str, hashes: Hashes, settings: Settings, basis: Basis, edits: Iterable[BaseModel]
) -> bytes:
    """The content of edits.json."""
    content = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "assay": assay,
        "inputs": hashes,
        "settings": settings.model_dump(mode="json", exclude_defaults=True),
        "edits": [edit.model_dump(mode="json") for edit in edits],
        "made_on": asdict(basis),
    }
    return json.dumps(content, indent=1).encode()


def read_edits(
    folder: Path, assay: str, hashes: Hashes, settings: Settings, today: Basis
) -> tuple[tuple[BaseModel, ...], Basis | None]:
    """The edits saved in a folder, and the analysis that they were made on if today's differs.

    Edits name lanes and blocks by number, so with other inputs they could land on the wrong
    ones. That is an error: they are neither applied nor dropped.
    """
    path = folder / EDITS
    with reading(path, "spotlane's edits"):
        saved: Mapping[str, Any] = json.loads(path.read_bytes())
        if saved["format"] != FORMAT or saved["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} is not in a format that this spotlane knows. Upgrade it.")
        if (saved["assay"], saved["inputs"]) != (assay, hashes):
            raise _made_on_another(path, "input files")
        if type(settings).build(**saved["settings"]) != settings:
            raise _made_on_another(path, "settings")
        basis = Basis(**saved["made_on"]) if "made_on" in saved else today
        return parse_edits(assay, saved["edits"]), None if basis.agrees_with(
            today, assay
        ) else basis


@cache
def _edit_adapter(assay: str) -> TypeAdapter[BaseModel]:
    editing = find_assay(assay).editing
    if editing is None:
        raise InputError(f"A {assay} run cannot be edited. Change its inputs and run it again.")
    return TypeAdapter(editing.edit)


def _made_on_another(path: Path, what: str) -> InputError:
    return InputError(
        f"{path} holds corrections that were made with other {what}. "
        "Choose another output folder, or delete that file to give them up."
    )
