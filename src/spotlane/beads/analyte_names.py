"""The analyte that each batch of beads carries."""

import os
from collections.abc import Mapping, Sequence

from spotlane.errors import InputError
from spotlane.io.files import PathLike
from spotlane.io.tables import Column, read_cells, read_table, title_key

AnalyteSource = PathLike | Sequence[str] | Mapping[int, str] | None

_ALIASES = ("analyte name", "analytes", "name", "target", "protein", "antibody", "probe", "marker")
_COLUMNS = {
    "analyte": Column(str, aliases=_ALIASES),
    "batch": Column(
        int, aliases=("batch number", "batch no", "order", "number", "no"), required=False
    ),
}


def analyte_names(source: AnalyteSource, batches: int) -> list[str]:
    """A name for each of the batches, in order.

    `source` is a table with the column `analyte` and perhaps `batch`, the same without titles, a
    list of names, or a mapping from batch to name. Without one, a batch is named after its number.
    """
    numbers = list(range(1, batches + 1))
    if source is None:
        return [f"batch {number}" for number in numbers]
    if isinstance(source, str | os.PathLike):
        listed, where = _read_names(source), str(source)
    else:
        pairs = source.items() if isinstance(source, Mapping) else enumerate(source, 1)
        listed, where = list(pairs), "The list of analytes"
    if len(listed) != batches:
        raise InputError(
            f"{where} names {len(listed)} analytes, but there are {batches} images. "
            "Give one image and one name for each batch."
        )
    names = dict(listed)
    for number in numbers:
        if not isinstance(names.get(number), str) or not names[number].strip():
            raise InputError(
                f"{where} has no name for batch {number}. Name the batches 1 to {batches}, in the "
                "order of the images."
            )
    return [names[number].strip() for number in numbers]


def _read_names(path: PathLike) -> list[tuple[int, str]]:
    rows = [row for row in read_cells(path) if row]
    titles = {title_key(title) for title in (*_COLUMNS, *_ALIASES)}
    if all(len(row) == 1 and title_key(row[0]) not in titles for row in rows):
        return [(number, name) for number, (name,) in enumerate(rows, 1)]
    if all(len(row) == 2 and row[0].isdecimal() for row in rows):
        return [(int(number), name) for number, name in rows]
    table = read_table(path, _COLUMNS)
    numbers = table["batch"] if "batch" in table.columns else range(1, len(table) + 1)
    return list(zip(numbers, table["analyte"], strict=True))
