"""The text of a table's cells, from CSV, TSV or a workbook, however it was saved."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from spotlane.errors import InputError
from spotlane.io.files import PathLike, check_table_size, read_bytes, reading
from spotlane.limits import MAX_TABLE_CELLS, check_limit

# What spreadsheets and scanners write without a byte-order mark, tried in this order. Statistical
# detectors have too little to go on in a table: they read a lone "α" in UTF-8 as two letters.
ENCODINGS = ["utf-8", "windows-1252", "latin-1"]
# In order of preference: a file of semicolons may hold as many decimal commas.
SEPARATORS = "\t;|,"
ROWS_SAMPLED = 200
ZIP_MAGIC, XLS_MAGIC = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
# Text that a spreadsheet would run, after any apostrophes: then taking one off is always right.
FORMULA = r"'*\s*[=+\-@]"
GUARDED_FORMULA = re.compile(f"'{FORMULA}")


@dataclass(frozen=True)
class Sheet:
    """Rows of trimmed text, empty ones included, and the separator (none in a workbook)."""

    rows: list[list[str]]
    separator: str = ""


def read_text(path: PathLike) -> str:
    """The text of a file, unpacked if it is gzipped."""
    return _decode(read_bytes(path), path)


def read_cells(path: PathLike) -> list[list[str]]:
    """The rows of a table, or of a workbook's first filled sheet, without trailing empty cells."""
    return read_sheets(path)[0].rows


def read_sheets(path: PathLike) -> list[Sheet]:
    """Every sheet that holds something; a text file has one."""
    data = read_bytes(path)
    with reading(path, "a table"):
        if data.startswith((ZIP_MAGIC, XLS_MAGIC)):
            sheets = _workbook_sheets(data, path)
        else:
            sheets = [_text_sheet(_decode(data, path), path)]
    if filled := [sheet for sheet in sheets if any(sheet.rows)]:
        return filled
    raise InputError(f"{path} holds no cells. Check that it is the right file.")


def _decode(data: bytes, path: PathLike) -> str:
    from bs4 import UnicodeDammit

    text = UnicodeDammit(data, user_encodings=ENCODINGS).unicode_markup
    if text is None or "\0" in text:
        raise InputError(f"{path} is not a text table. Save it as CSV (UTF-8) or as xlsx.")
    return text


def _text_sheet(text: str, path: PathLike) -> Sheet:
    separator = max(SEPARATORS, key=lambda candidate: _regularity(text, candidate))
    cells = text.count(separator) + max(text.count("\n"), text.count("\r"))
    check_limit(cells, MAX_TABLE_CELLS, f"cells in {path}", "Split the table.")
    return Sheet([tidy_row(row) for row in _split(text, separator)], separator)


def _split(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)


def _regularity(text: str, separator: str) -> int:
    """How many of the first rows a separator cuts into the same number of cells, two or more."""
    rows = islice(filter(None, _split(text[: 1000 * ROWS_SAMPLED], separator)), ROWS_SAMPLED)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths.values(), default=0)


def _workbook_sheets(data: bytes, path: PathLike) -> list[Sheet]:
    import fastexcel

    if data.startswith(ZIP_MAGIC):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_table_size(sum(member.file_size for member in archive.infolist()), path)
    workbook = fastexcel.read_excel(data)
    sheets = [
        workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        for name in workbook.sheet_names
    ]
    return [
        Sheet([tidy_row(list(row)) for row in sheet.to_polars().fill_null("").iter_rows()])
        for sheet in sheets
        if sheet.visible == "visible"
    ]


def tidy_row(row: list[str]) -> list[str]:
    """Trim each cell and the row's end, and take the apostrophe off a guarded formula."""
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return [cell[1:] if cell[:1] == "'" and GUARDED_FORMULA.match(cell) else cell for cell in cells]
