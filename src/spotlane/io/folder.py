"""The one writer: a run's outputs appear whole or not at all, and replace only spotlane's own.

Files are written into a hidden staging folder. Renaming that folder is the moment of commitment;
its files are then moved into place, run.json last. If the process dies in between, whoever opens
the folder next completes the move. run.json lists every output with its hash, which is how a file
of spotlane's is told from one that a person wrote or changed.
"""

import json
import os
import shutil
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from spotlane.errors import InputError
from spotlane.io.files import PathLike, file_hash, reading
from spotlane.version import __version__

RECORD, REPORT = "run.json", "report.html"
FORMAT, FORMAT_VERSION = "spotlane-run", 1
STAGING_PREFIX, COMMITTED = ".spotlane-staging-", ".spotlane-committed"


class Stage:
    """Collects the outputs that will replace those of a folder."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._hashes: dict[str, str] = {}

    @contextmanager
    def open(self, name: str) -> Iterator[BinaryIO]:
        """A new output, for one too large to hold in memory."""
        with _durable(self.root / name) as file:
            yield file
        self._hashes[name] = file_hash(self.root / name)

    def write(self, name: str, data: bytes) -> None:
        """A new output."""
        with self.open(name) as file:
            file.write(data)

    def commit(self, record: Mapping[str, Any], *, replaceable: Collection[str] = ()) -> None:
        """Put the outputs in place with `record` as run.json, and remove the earlier run's.

        `replaceable` names files whose content the caller has taken over, whoever wrote them.
        They are removed if they are not among the outputs.
        """
        folder = self.root.parent
        ours = intact_outputs(folder)
        for name, digest in self._hashes.items():
            path = folder / name
            taken = os.path.lexists(path) and name not in {*ours, *replaceable}
            if taken and (not path.is_file() or file_hash(path) != digest):
                raise _not_ours(path)
        # Windows locks a table that a spreadsheet has open. Learn that before anything has moved.
        for name in ours:
            (folder / name).open("r+b").close()
        header = {"format": FORMAT, "format_version": FORMAT_VERSION, "version": __version__}
        text = json.dumps({**header, **record, "outputs": self._hashes}, indent=1, allow_nan=False)
        with _durable(self.root / RECORD) as file:
            file.write(text.encode())
        self.root.rename(folder / COMMITTED)
        for name in set(replaceable) - set(self._hashes):
            (folder / name).unlink(missing_ok=True)
        _complete(folder)


@contextmanager
def staging(folder: PathLike) -> Iterator[Stage]:
    """Begin replacing a folder's outputs. Without `Stage.commit`, nothing changes."""
    folder = Path(folder)
    root = folder / f"{STAGING_PREFIX}{uuid.uuid4().hex[:8]}"
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for abandoned in folder.glob(f"{STAGING_PREFIX}*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        root.mkdir()
        try:
            yield Stage(root)
        finally:
            shutil.rmtree(root, ignore_errors=True)


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Turn a full disk, a locked file or an unwritable folder into an `InputError`."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder} ({error.strerror or error}). Free some space, close any "
            "program that has the results open, or choose another folder."
        ) from error


def replace_file(path: Path, data: bytes) -> None:
    """Write one file that is no output of a run, such as a person's labels, whole or not at all."""
    with staging(path.parent) as stage:
        stage.write(path.name, data)
        (stage.root / path.name).replace(path)


def read_record(folder: PathLike) -> dict[str, Any] | None:
    """The content of a folder's run.json, or None if it has none."""
    folder = Path(folder)
    if os.path.isdir(folder / COMMITTED):  # noqa: PTH112 (Path.is_dir raises without access)
        with writing(folder):
            _complete(folder)
    return _read(folder / RECORD)


def check_destination(folder: Path, assay: str, inputs: Iterable[Path] = ()) -> None:
    """Refuse a folder in which a run would replace another assay's results, or its own input."""
    if (record := read_record(folder)) is None:
        return
    if (held := _kind_of_run(record)) != assay and set(record["outputs"]) - {REPORT}:
        raise InputError(
            f"{folder} holds the results of a {held} run, which this {assay} run would remove. "
            f"Choose another output folder, such as {folder / assay.replace(' ', '-')}."
        )
    for path in inputs:
        if path.name in record["outputs"] and path.resolve().parent == folder.resolve():
            raise InputError(
                f"{path} is an input, but this run would replace it. Choose another output folder."
            )


def _kind_of_run(record: Mapping[str, Any]) -> str:
    """What a record's folder holds, such as "gel" or "batch gel"."""
    return " ".join(str(record[key]) for key in ("assay", "kind") if key in record)


def listed_outputs(folder: Path) -> set[str]:
    """The outputs that a folder's run.json names. Another program's run.json names none."""
    try:
        record = _read(folder / RECORD)
    except InputError:
        return set()
    return set(record["outputs"] if record else ())


def intact_outputs(folder: PathLike) -> set[str]:
    """The names of the outputs that are still exactly as spotlane wrote them."""
    return _intact(Path(folder), read_record(folder))


def _read(path: Path) -> dict[str, Any] | None:
    if not os.path.lexists(path):
        return None
    with reading(path, "the record of a spotlane run"):
        record = json.loads(path.read_bytes())
        if not isinstance(record, dict) or record.get("format") != FORMAT:
            raise _not_ours(path)
        if record["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer spotlane. Upgrade spotlane to use it.")
        # Outputs get deleted by these names, so none may lead out of the folder.
        if any(Path(name).name != name for name in record["outputs"].keys()):  # noqa: SIM118
            raise _not_ours(path)
        return record


def _intact(folder: Path, record: Mapping[str, Any] | None) -> set[str]:
    return {
        name
        for name, digest in (record["outputs"] if record else {}).items()
        if (folder / name).is_file() and file_hash(folder / name) == digest
    }


def _complete(folder: Path) -> None:
    """Move committed outputs into place. It can be repeated from any point at which it stopped."""
    committed = folder / COMMITTED
    if record := _read(committed / RECORD):
        for name in _intact(folder, _read(folder / RECORD)) - set(record["outputs"]):
            (folder / name).unlink()
        for name in [*record["outputs"], RECORD]:
            if (committed / name).exists():
                (committed / name).replace(folder / name)
    shutil.rmtree(committed)


@contextmanager
def _durable(path: Path) -> Iterator[BinaryIO]:
    with path.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())  # network drives report a full disk only here


def _not_ours(path: Path) -> InputError:
    return InputError(
        f"{path} was written or changed by something other than spotlane, so it is not replaced. "
        "Move it away, or choose another output folder."
    )
