"""The one table reader, which finds columns by their titles, and the one CSV writer."""

import csv
import io
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import polars as pl

from spotlane.errors import InputError
from spotlane.io.cells import FORMULA, Sheet, read_cells, read_sheets, read_text
from spotlane.io.files import PathLike, reading
from spotlane.io.numbers import is_missing, parse_numbers, possible_marks

__all__ = [
    "Column",
    "csv_bytes",
    "csv_line",
    "free_titles",
    "read_cells",
    "read_own_csv",
    "read_table",
    "read_text",
    "safe_cells",
    "title_key",
]

# The titles are looked for this far down: a GAL has a line above them for each of its blocks.
TITLE_ROWS_SEARCHED = 2000
LARGEST_EXACT_INTEGER = 2**53
# Polars takes such a title for a pattern of titles, wherever a column is selected by it.
PATTERN_TITLE = re.compile(r"\*|\^.*\$", re.DOTALL)
PLAIN_NUMBER = r"^[+-]?\d*[.,]?\d+([eE][+-]?\d+)?$"


@dataclass(frozen=True)
class Column:
    """A column that a table should have.

    Attributes:
        kind: `str`, `int` or `float`.
        aliases: Other titles that people give it, best first. Letter case, spaces, punctuation and
            a unit in brackets never matter.
        required: Whether a table without it is refused. If not, it is absent from the result.
        allow_empty: Whether a required column may have empty cells. Empty cells become null.
    """

    kind: type = str
    aliases: tuple[str, ...] = ()
    required: bool = True
    allow_empty: bool = False


@lru_cache(maxsize=1024)  # each column's titles are compared with every candidate row
def title_key(title: str) -> str:
    """A title reduced to what identifies it: "Conc. (pg/mL)" and "conc" give the same key."""
    return re.sub(r"[\W_]", "", re.sub(r"(?<=.)[(\[].*[)\]]$", "", title)).casefold()


def free_titles(titles: Collection[str], taken: Collection[str], prefix: str) -> dict[str, str]:
    """What to call a user's columns beside ours. One that is titled like ours gets the prefix."""
    keys, used, names = set(map(title_key, taken)), set(titles), {}
    for title in titles:
        name = title
        while title_key(name) in keys or (name != title and name in used):
            name = prefix + name
        names[title] = name
        used.add(name)
    return names


def read_table(
    path: PathLike, columns: Mapping[str, Column], *, keep_others: bool = False
) -> pl.DataFrame:
    """Read the named columns of a CSV, TSV or workbook, in the order of `columns`.

    Headings above the titles, empty rows and repeated title rows are passed over. With
    `keep_others`, the remaining titled columns follow as text. Errors name the row and the value.
    """
    sheet, start, places = _find_titles(read_sheets(path), columns, path)
    titles = sheet.rows[start]
    if keep_others:
        places |= _other_places(titles, places, path)
    numbered = _data_rows(sheet, start, path)
    table = pl.DataFrame(
        {
            name: [row[place] or None if place < len(row) else None for row in numbered.values()]
            for name, place in places.items()
        },
        schema=dict.fromkeys(places, pl.String),
    )
    wanted = {name: column for name, column in columns.items() if name in places}
    return _Cells(table, list(numbered), path).typed(wanted, sheet.separator)


def _find_titles(
    sheets: list[Sheet], columns: Mapping[str, Column], path: PathLike
) -> tuple[Sheet, int, dict[str, int]]:
    """The sheet and row with most of the titles, and each column's place in that row."""
    required = {name for name, column in columns.items() if column.required}
    candidates = (
        (sheet, index, _places(row, columns))
        for sheet in sheets
        for index, row in enumerate(sheet.rows[:TITLE_ROWS_SEARCHED])
    )
    sheet, start, places = max(candidates, key=lambda c: (len(required & set(c[2])), len(c[2])))
    if not places or not required <= set(places):
        missing = [name for name in columns if name in required - set(places)] or [*columns][:1]
        raise InputError(
            f"{path} has no column titled {' or '.join(map(repr, missing))}. "
            f"Put a row of titles above the data, such as: {', '.join(columns)}."
        )
    keys = [title_key(title) for title in sheet.rows[start]]
    for place in places.values():
        if keys.count(keys[place]) > 1:
            raise _twice(sheet.rows[start][place], path)
    return sheet, start, places


def _places(row: list[str], columns: Mapping[str, Column]) -> dict[str, int]:
    free = {title_key(cell): place for place, cell in enumerate(row)}
    # A column's own title outranks another column's alias for it.
    places = {name: free.pop(title_key(name)) for name in columns if title_key(name) in free}
    for name, column in columns.items():
        for key in map(title_key, column.aliases):
            if name not in places and key in free:
                places[name] = free.pop(key)
    return {name: places[name] for name in columns if name in places}


def _other_places(titles: list[str], places: dict[str, int], path: PathLike) -> dict[str, int]:
    others: dict[str, int] = {}
    for place, title in enumerate(titles):
        if title and place not in places.values():
            name = f"_{title}" if PATTERN_TITLE.fullmatch(title) else title
            if name in others:
                raise _twice(title, path)
            others[name] = place
    return others


def _twice(title: str, path: PathLike) -> InputError:
    return InputError(f"{path} has two columns titled {title!r}. Rename or remove one.")


def _data_rows(sheet: Sheet, start: int, path: PathLike) -> dict[int, list[str]]:
    """The filled rows below the titles, by their row number in the file."""
    titles = sheet.rows[start]
    rows = {
        number: row
        for number, row in enumerate(sheet.rows[start + 1 :], start + 2)
        if row and row != titles
    }
    if not rows:
        raise InputError(f"{path} has titles but no rows below them. Fill it in.")
    if sheet.separator == ",":  # an unquoted comma would shift every later cell of its row
        for number, row in rows.items():
            if len(row) > len(titles):
                raise InputError(
                    f"Row {number} of {path} has more cells than there are titles. Put values "
                    "that hold a comma in double quotes, and give every column a title."
                )
    return rows


@dataclass(frozen=True)
class _Cells:
    """A table of text on its way to types, with what an error needs to point at a cell."""

    texts: pl.DataFrame
    row_numbers: list[int]
    path: PathLike

    def typed(self, columns: Mapping[str, Column], separator: str) -> pl.DataFrame:
        numeric = [name for name, column in columns.items() if column.kind is not str]
        pooled = pl.concat([pl.Series(dtype=pl.String), *(self.texts[name] for name in numeric)])
        marks = possible_marks(pooled, separator)
        table = self.texts.with_columns(
            self._numbers(name, columns[name].kind, marks) for name in numeric
        )
        for name, column in columns.items():
            if column.required and not column.allow_empty:
                self._refuse(table[name].is_null(), name, "needs a value. Fill it in")
        return table

    def _numbers(self, name: str, kind: type, marks: list[str]) -> pl.Series:
        texts = self.texts[name]
        numbers, *other_readings = (parse_numbers(texts, mark) for mark in marks)
        for other in other_readings:
            self._refuse(
                numbers != other,
                name,
                "could hold a decimal or a thousands mark. Write it without a thousands mark, "
                "or with a fourth decimal",
            )
        self._refuse(numbers.is_null() & ~is_missing(texts), name, "is not a number. Correct it")
        if kind is float:
            return numbers
        whole = (numbers == numbers.round()) & (numbers.abs() < LARGEST_EXACT_INTEGER)
        self._refuse(~whole, name, "is not a whole number. Correct it")
        return numbers.cast(pl.Int64)

    def _refuse(self, wrong: pl.Series, name: str, complaint: str) -> None:
        if wrong.any():
            index = wrong.arg_true()[0]
            text = self.texts[name][index]
            cell = f"{name} {text!r:.60}" if text else name
            raise InputError(
                f"In row {self.row_numbers[index]} of {self.path}, {cell} {complaint}."
            )


def csv_bytes(table: pl.DataFrame, *, header: bool = True) -> bytes:
    """A table as UTF-8 CSV. Text that a spreadsheet would run gets a leading apostrophe."""
    text = table.with_columns(pl.selectors.by_dtype(pl.Categorical, pl.Enum).cast(pl.String))
    safe = pl.DataFrame([safe_cells(column) for column in text.iter_columns()])
    buffer = io.BytesIO()
    safe.write_csv(buffer, include_header=header)
    return buffer.getvalue()


def csv_line(cells: Sequence[str | None]) -> bytes:
    """One row as `csv_bytes` writes it, for tables with more columns than suit a data frame."""
    line = io.StringIO()
    csv.writer(line, lineterminator="\r\n").writerow(safe_cells(pl.Series(cells, dtype=pl.String)))
    return line.getvalue().removesuffix("\r\n").encode() + b"\n"


def read_own_csv(path: PathLike, rows: int | None = None) -> pl.DataFrame:
    """The text of a file that `csv_bytes` wrote, many times faster than `read_table` gives it."""
    with reading(path, "a table") as path, path.open("rb") as file:
        table = pl.read_csv(file, infer_schema=False, n_rows=rows)
    return table.select(pl.all().str.replace(f"^'({FORMULA})", "${1}"))


def safe_cells(column: pl.Series) -> pl.Series:
    """A column for a file that spreadsheets open: NaN is empty, and formulas are guarded."""
    if column.dtype.is_float():
        column = column.fill_nan(None)
    elif column.dtype == pl.String and (risky := column.str.contains(f"^{FORMULA}")).any():
        risky &= ~column.str.contains(PLAIN_NUMBER)
        column = ("'" + column).zip_with(risky.fill_null(False), column).alias(column.name)
    return column.alias(f"'{column.name}") if re.match(FORMULA, column.name) else column
