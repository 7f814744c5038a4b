"""study.xlsx: the study's CSV tables as the sheets of one workbook."""

import csv
import math
import re
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any

import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from spotlane.io.cells import tidy_row
from spotlane.io.folder import Stage

SHEETS = ("summary", "matrix", "signals", "results")
EXCEL_COLUMNS = 16_384
# Excel takes a million rows, but each million cells cost ten seconds to write and more to open.
MOST_CELLS = 1_000_000
TEXT_COLUMNS = ("sample", "id", "name", "analyte", "folder", "message")
# A zero in front, as in "007", makes a label; so do more digits than Excel keeps. One at the end
# was typed by a person, whose "1.10" may be a label, and whose "1.500" may be 1500.
NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.0|\.\d*[1-9])?(e[+-]?\d+)?")


def write_workbook(stage: Stage) -> None:
    """Write the staged tables as sheets, row by row. No cell is ever a formula or a link."""
    with stage.open("study.xlsx") as file:
        workbook = xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": str(stage.root)})
        bold = workbook.add_format({"bold": True})
        for name in SHEETS:
            sheet, path = workbook.add_worksheet(name), stage.root / f"{name}.csv"
            if _fits(path):
                _fill(sheet, _rows(path), bold)
            else:
                sheet.write_string(0, 0, f"This table is too large for a sheet. See {path.name}.")
        try:
            workbook.close()
        except FileCreateError as error:  # XlsxWriter's wrapping of a full disk
            raise error.args[0] from None


def _rows(path: Path) -> Iterator[list[str]]:
    with path.open(encoding="utf-8", newline="") as file:
        yield from csv.reader(file)


def _fits(path: Path) -> bool:
    width = len(next(_rows(path)))
    totals = accumulate(width for _ in _rows(path))
    return width <= EXCEL_COLUMNS and all(cells <= MOST_CELLS for cells in totals)


def _fill(sheet: Any, rows: Iterator[list[str]], bold: Any) -> None:
    titles = tidy_row(next(rows))
    is_text = [title in TEXT_COLUMNS for title in titles]
    sheet.freeze_panes(1, 1)
    sheet.set_column(0, len(titles) - 1, 14)
    for column, title in enumerate(titles):
        sheet.write_string(0, column, title, bold)
    for row, cells in enumerate(map(tidy_row, rows), 1):
        for column, cell in enumerate(cells):
            if not is_text[column] and NUMBER.fullmatch(cell) and math.isfinite(float(cell)):
                sheet.write_number(row, column, float(cell))
            elif cell:
                sheet.write_string(row, column, cell)
