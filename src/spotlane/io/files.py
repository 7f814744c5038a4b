"""Opening users' files, so that whatever goes wrong becomes an `InputError`."""

import gzip
import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from spotlane.errors import InputError, SpotlaneError
from spotlane.limits import MAX_TABLE_BYTES

PathLike = str | os.PathLike[str]
GZIP_MAGIC = b"\x1f\x8b"
CHUNK_BYTES = 2**20


def as_paths(files: PathLike | Iterable[PathLike] | None) -> list[Path]:
    """None, one path or several, as a list."""
    return [Path(files)] if isinstance(files, str | os.PathLike) else list(map(Path, files or ()))


def printable(name: str) -> str:
    """A file's name as text that can be written. Bytes from another code page become "?"."""
    return name.encode(errors="replace").decode()


@contextmanager
def reading(path: PathLike, what: str) -> Iterator[Path]:
    """Guard the reading of a file that should hold `what`, such as "an image".

    Decoders fail on damaged files with any kind of exception, so every kind is caught.
    """
    path = Path(path)
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name {what} in it.")
        if not path.is_file():
            raise InputError(f"There is no file {path}. Check the path.")
        if not path.stat().st_size:
            raise InputError(f"{path} is empty. Copy or export it again.")
        yield path
    except SpotlaneError:
        raise
    except PermissionError:
        raise InputError(f"{path} may not be read. Close it elsewhere or ask for access.") from None
    except Exception as error:
        detail = " ".join(str(error).split())[:120].rstrip(".") or type(error).__name__
        raise InputError(
            f"{path} cannot be read as {what} ({detail}). Copy or export it again."
        ) from error


def read_bytes(path: PathLike) -> bytes:
    """The content of a table or text file, unpacked if it is gzipped."""
    with reading(path, "a table") as path, path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(GZIP_MAGIC) else file
        data = bytearray()
        while chunk := stream.read(CHUNK_BYTES):
            data += chunk
            check_table_size(len(data), path)
    return bytes(data)


def check_table_size(size: int, path: PathLike) -> None:
    """Refuse a table that takes more than the limit once it is unpacked."""
    if size > MAX_TABLE_BYTES:
        raise InputError(
            f"{path} holds more than {MAX_TABLE_BYTES // 10**6} MB, the limit for a table. "
            "Check that it is the right file, or split it."
        )


def file_hash(path: PathLike) -> str:
    """The SHA-256 of a file, in hexadecimal."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_if_present(path: Path) -> str | None:
    """The SHA-256 of a file, or None if there is none."""
    return file_hash(path) if path.is_file() else None
