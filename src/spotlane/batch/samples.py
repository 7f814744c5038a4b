"""Which samples a batch holds: from files, folders, patterns and sample sheets."""

import glob
import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from spotlane.errors import InputError
from spotlane.io.files import PathLike, printable
from spotlane.io.folder import listed_outputs
from spotlane.io.tables import Column, read_table, title_key
from spotlane.limits import MAX_SAMPLES, check_limit

IMAGE_SUFFIXES = (".tif", ".tiff", ".gel", ".png", ".jpg", ".jpeg", ".gif", ".bmp")
SHEET_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods")
# Titles of a sheet's image columns, reduced by `title_key`: "Image", "File 2", "channel_1".
IMAGE_TITLE = re.compile(r"(?:image(?:file|path)?|file(?:name|path)?|path)(\d*)|ch(?:annel)?(\d+)")
SHEET_COLUMNS = {
    "sample": Column(aliases=("sample name", "sample id", "name", "id"), required=False),
    "image": Column(aliases=("image file", "file", "file name", "path"), required=False),
    "layout": Column(aliases=("gal", "gal file", "layout file"), required=False),
    "map": Column(aliases=("bead map", "map file"), required=False),
    "ladder": Column(required=False),
}
# Names that Windows reserves, and the endings of the study's own files.
UNSAFE_FOLDER = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?|.*\.(csv|json|html|xlsx)", re.I)
LONGEST_FOLDER = 60
SPLIT_ADVICE = "Split the study into several batches."


@dataclass(frozen=True)
class Sample:
    """One image, or one file per channel, with what its row in a sample sheet says of it.

    Attributes:
        overrides: Its own layout, map or ladder.
        metadata: The sheet's further columns, as text.
        problem: Why its row cannot be used, or None.
    """

    name: str
    images: tuple[Path, ...]
    overrides: Mapping[str, Path | str] = field(default_factory=dict)
    metadata: Mapping[str, str | None] = field(default_factory=dict)
    problem: str | None = None

    @property
    def folder(self) -> str:
        """The name of its run folder: safe on every system, and the same in every run."""
        plain = re.sub(r"[^\w .+-]", "_", self.name)[:LONGEST_FOLDER].strip(". -+")
        if plain == self.name and not UNSAFE_FOLDER.fullmatch(plain):
            return plain
        digest = hashlib.sha256(self.name.encode(errors="replace")).hexdigest()[:8]
        return f"{plain.replace('.', '_') or 'sample'}-{digest}"


def gather_samples(inputs: Iterable[PathLike]) -> list[Sample]:
    """The samples of all inputs, in order, with distinct names."""
    paths = list(dict.fromkeys(path.absolute() for one in inputs for path in _expand(Path(one))))
    check_limit(len(paths), MAX_SAMPLES, "samples", SPLIT_ADVICE)
    # A pattern, which the shell may have expanded, also matches the figures of an earlier run.
    ours = {folder: listed_outputs(folder) for folder in {path.parent for path in paths}}
    paths = [p for p in paths if not (_is_image(p.name) and p.name in ours[p.parent])]
    images = [path for path in paths if path.suffix.lower() not in SHEET_SUFFIXES]
    names = dict(zip(images, _distinct_names(images), strict=True))
    samples = [
        sample
        for path in paths
        for sample in ([Sample(names[path], (path,))] if path in names else _read_sheet(path))
    ]
    if not samples:
        raise InputError("No sample was given. Name image files, a folder or a sample sheet.")
    check_limit(len(samples), MAX_SAMPLES, "samples", SPLIT_ADVICE)
    # Windows and macOS would give "A1" and "a1" one folder.
    counts = Counter(sample.folder.casefold() for sample in samples)
    if repeated := next((s.name for s in samples if counts[s.folder.casefold()] > 1), None):
        raise InputError(f"Several samples are named {repeated!r}. Give each its own name.")
    return samples


def _expand(path: Path) -> list[Path]:
    """A folder's images or a pattern's matches; Windows leaves patterns to the program."""
    if path.is_dir():
        found = _images_among(path.iterdir())
    elif not path.exists() and re.search(r"[*?[]", str(path)):
        found = _images_among(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    else:
        return [path]
    if not found:
        raise InputError(f"There is no image in {path}. Check the path.")
    return found


def _images_among(paths: Iterable[Path]) -> list[Path]:
    """In the order in which people count: well2 before well10. Hidden files are left out."""
    images = [p for p in paths if _is_image(p.name) and not p.name.startswith(".")]
    return sorted(images, key=lambda p: re.sub(r"\d+", lambda n: n[0].zfill(20), str(p).casefold()))


def _distinct_names(paths: list[Path]) -> list[str]:
    """Each file's name without its ending, with as much more of its path as tells it apart."""
    names = [path.stem for path in paths]
    for depth in range(1, max((len(path.parts) for path in paths), default=0) + 1):
        counts = Counter(name.casefold() for name in names)
        names = [
            name if counts[name.casefold()] == 1 else "/".join(path.parts[-depth:])
            for name, path in zip(names, paths, strict=True)
        ]
    return list(map(printable, names))


def _read_sheet(path: Path) -> list[Sample]:
    table = read_table(path, SHEET_COLUMNS, keep_others=True)
    image_columns = _image_columns(table.to_dict(as_series=False), path)
    samples = [_sample(row, image_columns, path) for row in table.iter_rows(named=True)]
    unnamed = [sample.images[0] for sample in samples if not sample.name]
    names: Iterator[str] = iter(_distinct_names(unnamed))
    return [sample if sample.name else replace(sample, name=next(names)) for sample in samples]


def _image_columns(columns: Mapping[str, list[str | None]], path: Path) -> list[str]:
    """The columns titled as images, by their numbers; else those that hold only image files."""
    titled = {
        title: int(match[1] or match[2] or 0)
        for title, cells in columns.items()
        if (match := IMAGE_TITLE.fullmatch(title_key(title)))
        and (not match[2] or any(map(_is_image, cells)))  # "Channel 1" may name a dye instead
    }
    found = sorted(titled, key=titled.__getitem__) or [
        title
        for title, cells in columns.items()
        if any(cells) and all(map(_is_image, filter(None, cells)))
    ]
    if not found:
        raise InputError(
            f"{path} names no image files. Add a column titled 'image', or 'image 1', 'image 2' "
            "and so on for one file per channel."
        )
    return found


def _is_image(cell: str | None) -> bool:
    return cell is not None and cell.lower().endswith(IMAGE_SUFFIXES)


def _sample(row: Mapping[str, str | None], image_columns: list[str], sheet: Path) -> Sample:
    def beside_sheet(cell: str) -> Path:
        return sheet.parent / cell.replace("\\", "/")

    name = row.get("sample") or ""
    images = tuple(beside_sheet(cell) for title in image_columns if (cell := row[title]))
    if not images and not name:
        raise InputError(f"A row of {sheet} has neither a sample name nor an image. Fill it in.")
    overrides: dict[str, Path | str] = {
        role: beside_sheet(cell) for role in ("layout", "map") if (cell := row.get(role))
    }
    if ladder := row.get("ladder"):
        is_table = ladder.lower().endswith(SHEET_SUFFIXES)
        overrides["ladder"] = beside_sheet(ladder) if is_table else ladder
    metadata = {t: c for t, c in row.items() if t not in SHEET_COLUMNS and t not in image_columns}
    # After a gap, each later file would pass for the channel before its own.
    gap = next((title for title in image_columns[: len(images)] if not row[title]), None)
    problem = gap and f"Its column {gap!r} is empty, but a later one is not. Name that file too."
    return Sample(name, images, overrides, metadata, problem)
