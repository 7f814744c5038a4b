"""Plate-style maps: each name is typed in the cell where its spot lies."""

import re
import string

import polars as pl

from spotlane.errors import InputError
from spotlane.io.cells import Sheet
from spotlane.io.files import PathLike

Rows = list[list[str]]
SCHEMA = {"block": pl.Int64, "row": pl.Int64, "column": pl.Int64, "name": pl.String}
ROW_LABEL = re.compile(r"-?\d{1,9}(\.0+)?|[A-Za-z]{1,2}")
LABEL_ADVICE = "Number the columns above the names, and label the rows to their left."


def row_number(label: str, path: PathLike) -> int:
    """A row's number from "7" or from "G"; after Z come AA, AB and so on."""
    if not ROW_LABEL.fullmatch(label):
        raise InputError(f"{path} has a row called {label!r:.60}. Use numbers or letters for rows.")
    if not label.isalpha():
        return int(float(label))
    return sum(26**k * (ord(c) - ord("A") + 1) for k, c in enumerate(reversed(label.upper())))


def read_plates(sheets: list[Sheet], path: PathLike) -> pl.DataFrame:
    """Block, row, column and name of every cell.

    Each map with numbered columns and labelled rows is a block. Without such labels, the first
    sheet as a whole is one block.
    """
    plates = [plate for sheet in sheets for plate in _labelled_plates(sheet.rows, path)]
    cells = [
        (block, row, column, name)
        for block, plate in enumerate(plates or [_bare_plate(sheets[0].rows, path)], 1)
        for width in [max(map(len, plate))]
        for row, names in enumerate(plate, 1)
        for column, name in enumerate(names + [""] * (width - len(names)), 1)
    ]
    return pl.DataFrame(cells, SCHEMA, orient="row")


def _labelled_plates(rows: Rows, path: PathLike) -> list[Rows]:
    """The maps of a sheet, from left to right and then downward."""
    plates = []
    for top, heading in enumerate(rows):
        for left, width in _numbered_runs(heading):
            plate: Rows = []
            for index in range(top + 1, len(rows)):
                row = rows[index]
                label = row[left - 1] if len(row) >= left else ""
                if not row:
                    continue
                if not ROW_LABEL.fullmatch(label):
                    break
                if row_number(label, path) != len(plate) + 1:
                    if plate:
                        raise InputError(f"In row {index + 1} of {path}, {label} is out of order.")
                    break
                names = row[left : left + width]
                plate.append(names + [""] * (width - len(names)))
            plates += [plate] if plate else []
    return plates


def _numbered_runs(row: list[str]) -> list[tuple[int, int]]:
    """The start and length of each run 1, 2, 3, ... that leaves room for labels to its left."""
    runs = []
    for start in range(1, len(row)):
        width = 0
        while start + width < len(row) and row[start + width].lstrip("0") == str(width + 1):
            width += 1
        if width > 1 and (row[start + width : start + width + 1] or [""]) == [""]:
            runs.append((start, width))
    return runs


def _bare_plate(rows: Rows, path: PathLike) -> Rows:
    """A sheet without labels. Whatever may be a heading is refused: it would shift every name."""
    filled = [index for index, row in enumerate(rows) if row]
    plate = rows[filled[0] : filled[-1] + 1]
    width = max(map(len, plate))
    if min(len(plate), width) < 2:
        raise InputError(
            f"{path} is not a layout. Give a GAL, a GPR, a table with the titles row, column and "
            "name, or a grid of names."
        )
    heading = [cell for cell in plate[0] if cell]
    numbered = heading == [str(n) for n in range(1, width + 1)] or (
        not plate[0][0] and heading[-1] == str(width - 1)
    )
    labels = "".join(row[0] or " " for row in plate if row)
    lettered = string.ascii_uppercase[: max(len(plate) - 1, 2)] in (labels[:-1], labels[1:], labels)
    indented = not any(row[0] for row in plate if row)
    if len(plate[0]) == 1 or not all(plate) or numbered or lettered or indented:
        raise InputError(f"It is unclear where the names in {path} begin and end. {LABEL_ADVICE}")
    return plate
