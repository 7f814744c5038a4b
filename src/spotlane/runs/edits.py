"""edits.json: a person's corrections, with the inputs and the things that they were made on."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from spotlane.errors import InputError
from spotlane.io.files import reading
from spotlane.runs.assays import find_editing
from spotlane.runs.job import Hashes
from spotlane.runs.targets import Target
from spotlane.settings import Settings, explain

EDITS = "edits.json"
FORMAT, FORMAT_VERSION = "spotlane-edits", 1
# An edit that does not say what it was made on fits nothing.
UNKNOWN: Mapping[str, Any] = {"boxes": [], "facts": "unknown"}
# Other files, such as a layout or a map, may be corrected later: what each edit was made on tells
# whether it still fits. It cannot tell another image or ladder.
FIXED_ROLES = ("image", "images", "ladder")


def parse_edits(assay: str, edits: Iterable[Any]) -> tuple[BaseModel, ...]:
    """Validate edits, given as models or as their JSON form."""
    try:
        return tuple(_edit_adapter(assay).validate_python(edit) for edit in edits)
    except ValidationError as error:
        raise InputError(f"An edit is not valid: {explain(error)}") from None


def edits_bytes(
    assay: str, hashes: Hashes, settings: Settings, edits: Iterable[tuple[BaseModel, Target]]
) -> bytes:
    """The content of edits.json."""
    content = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "assay": assay,
        "inputs": hashes,
        # All of them, as in run.json: the two must still agree once a default has changed.
        "settings": settings.model_dump(mode="json"),
        "edits": [
            {**edit.model_dump(mode="json"), "made_on": asdict(target)} for edit, target in edits
        ],
    }
    return json.dumps(content, indent=1).encode()


def read_edits(
    folder: Path, assay: str, hashes: Hashes, settings: Settings
) -> list[tuple[BaseModel, Target]]:
    """The edits saved in a folder, each with what it was made on.

    With other images or settings they are an error: they are neither applied nor dropped.
    """
    path = folder / EDITS
    with reading(path, "spotlane's edits"):
        saved: Mapping[str, Any] = json.loads(path.read_bytes())
        if saved["format"] != FORMAT:
            raise ValueError("it is another program's")
        if saved["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer spotlane. Upgrade spotlane to use it.")
        same_files = all(saved["inputs"].get(role) == hashes.get(role) for role in FIXED_ROLES)
        if saved["assay"] != assay or not same_files:
            raise made_on_another(path, "input files")
        if type(settings).build(**saved["settings"]) != settings:
            raise made_on_another(path, "settings")
        targets = [Target.of(**edit.pop("made_on", UNKNOWN)) for edit in saved["edits"]]
        return list(zip(parse_edits(assay, saved["edits"]), targets, strict=True))


@cache
def _edit_adapter(assay: str) -> TypeAdapter[BaseModel]:
    return TypeAdapter(find_editing(assay).edit)


def made_on_another(path: Path, what: str) -> InputError:
    """The error for edits that were made with other input files or settings."""
    return InputError(
        f"{path} holds corrections that were made with other {what}. "
        "Choose another output folder, or delete that file to give them up."
    )
