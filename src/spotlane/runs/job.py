"""What to analyse: an assay, its input files and its settings, and their form in run.json."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import spotlane
from spotlane.errors import InputError
from spotlane.io.files import PathLike, as_paths, file_hash, reading

Hashes = dict[str, list[str]]
# The arguments that are files, and whether each takes several. The first names the report.
ROLES = dict.fromkeys(("image", "images", "labels", "map"), list) | dict.fromkeys(
    ("signals", "layout", "ladder", "analytes", "model", "standards"), Path
)
REQUIRED_ROLES = {"microarray": ("image",), "gel": ("image",), "beads-decode": ("image", "map")}


@dataclass(frozen=True)
class Job:
    """One analysis, before it is run.

    Attributes:
        assay: "microarray", "gel", "beads-encode", "beads-decode", "beads-train" or "calibrate".
        inputs: The files by their roles, which are the analysis function's arguments, such as
            {"image": ["red.tif", "green.tif"], "layout": "print.gal"}.
        options: Settings that differ from the defaults.
    """

    assay: str
    inputs: Mapping[str, PathLike | Sequence[PathLike] | None]
    options: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, assay: str, **arguments: Any) -> Self:
        """A job from keyword arguments, in which input files and settings are mixed."""
        inputs = {role: arguments.pop(role) for role in ROLES if _is_file(role, arguments)}
        if maps := as_paths(inputs.get("map")):
            inputs["map"] = [file for path in maps for file in spotlane.beads.map_files(path)]
        return cls(assay, inputs, arguments)

    @property
    def files(self) -> dict[str, Path | list[Path]]:
        """The inputs as arguments for the analysis."""
        for role in REQUIRED_ROLES.get(self.assay, ()):
            if role not in self.paths:
                raise InputError(f"No {role} was given. Name its file.")
        return {role: p if ROLES[role] is list else p[0] for role, p in self.paths.items()}

    @property
    def paths(self) -> dict[str, list[Path]]:
        """The absolute paths of each role that has any."""
        listed = {role: as_paths(files) for role, files in self.inputs.items()}
        return {role: [p.absolute() for p in paths] for role, paths in listed.items() if paths}

    def hashes(self) -> Hashes:
        """The SHA-256 of every input."""
        return {role: [_hash(path) for path in paths] for role, paths in self.paths.items()}

    def describe_inputs(self, hashes: Hashes, folder: Path) -> dict[str, list[dict[str, Any]]]:
        """The inputs as run.json lists them."""
        return {
            role: [
                {"path": str(path), "relative": _relative(path, folder), "sha256": digest}
                for path, digest in zip(paths, hashes[role], strict=True)
            ]
            for role, paths in self.paths.items()
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any], folder: Path) -> Self:
        """The job that a folder's run.json records, even if folder and inputs moved together."""
        inputs = {
            role: [_locate(entry, folder) for entry in entries]
            for role, entries in record["inputs"].items()
        }
        return cls(record["assay"], inputs, record["settings"])


def recorded_hashes(record: Mapping[str, Any]) -> Hashes:
    """The hashes that the inputs had when run.json was written."""
    return {role: [one["sha256"] for one in files] for role, files in record["inputs"].items()}


def _is_file(role: str, arguments: Mapping[str, Any]) -> bool:
    """A ladder can also be a name or a list of sizes, and is then a setting."""
    if role != "ladder":
        return role in arguments
    ladder = arguments.get(role)
    return isinstance(ladder, str | os.PathLike) and (
        isinstance(ladder, os.PathLike) or os.path.isfile(ladder)  # noqa: PTH113 (never raises)
    )


def _hash(path: Path) -> str:
    with reading(path, "a file"):
        return file_hash(path)


def _relative(path: Path, folder: Path) -> str | None:
    with suppress(ValueError):  # on Windows, no relative path leads to another drive
        return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    return None


def _locate(entry: Mapping[str, Any], folder: Path) -> Path:
    original = Path(entry["path"])
    moved = Path(folder, entry["relative"] or original).resolve()
    if original.is_file() and moved.is_file() and not original.samefile(moved):
        # A project was copied with its inputs, and either copy may have changed since.
        return moved if _hash(moved) == entry["sha256"] else original
    if found := next(filter(Path.is_file, (original, moved)), None):
        return found
    raise InputError(
        f"The run in {folder} was made from {original}, which is gone. Put it back, or run the "
        "analysis again into this folder from where the file is now; saved edits are kept."
    )
