"""edits.json: a person's corrections, with the inputs and settings that they were made on."""

import json
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from spotlane.errors import InputError
from spotlane.io.files import reading
from spotlane.runs.assays import find_assay
from spotlane.runs.job import Hashes
from spotlane.settings import Settings, explain

EDITS = "edits.json"
FORMAT, FORMAT_VERSION = "spotlane-edits", 1


def parse_edits(assay: str, edits: Iterable[Any]) -> tuple[BaseModel, ...]:
    """Validate edits, given as models or as their JSON form."""
    try:
        return tuple(_edit_adapter(assay).validate_python(edit) for edit in edits)
    except ValidationError as error:
        raise InputError(f"An edit is not valid: {explain(error)}") from None


def edits_bytes(
    assay: str, hashes: Hashes, settings: Settings, edits: Iterable[BaseModel]
) -> bytes:
    """The content of edits.json."""
    content = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "assay": assay,
        "inputs": hashes,
        "settings": settings.model_dump(mode="json", exclude_defaults=True),
        "edits": [edit.model_dump(mode="json") for edit in edits],
    }
    return json.dumps(content, indent=1).encode()


def read_edits(
    folder: Path, assay: str, hashes: Hashes, settings: Settings
) -> tuple[BaseModel, ...]:
    """The edits saved in a folder.

    Edits name lanes and blocks by number, so on another analysis they could land on the wrong
    ones. That is an error: they are neither applied nor dropped.
    """
    path = folder / EDITS
    if not path.exists():
        return ()
    with reading(path, "spotlane's edits"):
        saved: Mapping[str, Any] = json.loads(path.read_bytes())
        if saved["format"] != FORMAT or saved["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} is not in a format that this spotlane knows. Upgrade it.")
        if (saved["assay"], saved["inputs"]) != (assay, hashes):
            raise _made_on_another(path, "input files")
        if type(settings).build(**saved["settings"]) != settings:
            raise _made_on_another(path, "settings")
        return parse_edits(assay, saved["edits"])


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
