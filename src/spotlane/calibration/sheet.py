"""The table of signals, with what the sample sheet says of each sample."""

from collections.abc import Mapping
from difflib import get_close_matches
from os import PathLike

import polars as pl

from spotlane.errors import InputError
from spotlane.io.numbers import is_missing, parse_numbers, possible_marks
from spotlane.io.tables import Column, read_table, title_key

TableSource = pl.DataFrame | str | PathLike[str]

STANDARD, BLANK, UNKNOWN = "standard", "blank", "unknown"
_ROLES = {
    **dict.fromkeys((STANDARD, "standards", "std", "calibrator", "calibrators", "cal"), STANDARD),
    **dict.fromkeys((BLANK, "blanks", "blk", "background", "zero"), BLANK),
}
# Two letters of "blank" may be swapped at this similarity.
_ALIKE = 0.75
_SET = r" \[[^\[]*\]$"
_SAMPLE = Column(str, aliases=("sample name", "sample id"))
_AMOUNT_TITLES = ("conc", "expected", "nominal", "amount")
_SIGNALS = {
    "sample": _SAMPLE,
    "analyte": Column(str),
    "channel": Column(str, required=False),
    "role": Column(str, aliases=("sample type", "type"), required=False),
    "concentration": Column(str, aliases=_AMOUNT_TITLES, required=False),
    "dilution": Column(str, aliases=("dilution factor",), required=False),
    "signal": Column(float, allow_empty=True),
    "flag": Column(str, required=False),
}
# A batch carries these over as they were typed, so their decimal mark may not be the signals'.
_NUMBERS_AS_TEXT = ("concentration", "dilution")
_STANDARDS = {
    "sample": _SAMPLE,
    "analyte": Column(str),
    "concentration": Column(float, aliases=_AMOUNT_TITLES, allow_empty=True),
}


def read_signals(signals: TableSource, standards: TableSource | None) -> pl.DataFrame:
    """One tidy row per signal: sample, analyte, channel (if any), role, expected, dilution, signal
    and signal_flag, then the table's other columns. `expected` is before dilution."""
    table = _load(signals, _SIGNALS, "signals")
    has_roles = "role" in table.columns
    if "channel" in table.columns and table["channel"].is_null().all():
        table = table.drop("channel")
    table = table.with_columns(
        pl.lit(None, pl.String).alias(name)
        for name in ("role", "concentration", "dilution", "flag")
        if name not in table.columns
    )
    table = table.with_columns(_numbers(table["concentration"]), _dilutions(table["dilution"]))
    if standards is not None:
        table = _with_standards(table, _load(standards, _STANDARDS, "standards"))

    # "Standard 3", "std_03" and "Std A" are standards too.
    word = pl.col("role").str.to_lowercase().str.replace_all(r"[\W_]\w$|[\W\d_]", "")
    _refuse_misspelt_roles(table.select("role", word=word))
    role = word.replace_strict(_ROLES, default=UNKNOWN, return_dtype=pl.String)
    if not has_roles:
        role = pl.when(pl.col("concentration").is_null()).then(role).otherwise(pl.lit(STANDARD))
    blank = (role == BLANK) | ((role == STANDARD) & (pl.col("concentration") == 0))
    known = table.select(
        "sample",
        "analyte",
        *({"channel"} & set(table.columns)),
        role=pl.when(blank).then(pl.lit(BLANK)).otherwise(role),
        expected=pl.coalesce("concentration", pl.when(blank).then(0.0)),
        dilution="dilution",
        signal="signal",
        signal_flag=pl.col("flag").str.to_lowercase().fill_null("ok"),
    )
    _check(known)
    return known.hstack(table.drop(*_SIGNALS, *known.columns, strict=False))


def _load(source: TableSource, columns: Mapping[str, Column], what: str) -> pl.DataFrame:
    """Read a file, or bring a data frame to the titles and types that a file would have."""
    if not isinstance(source, pl.DataFrame):
        return read_table(source, columns, keep_others=True)
    if source.is_empty():
        raise InputError(f"The table of {what} has no rows.")
    titles = {title_key(title): title for title in source.columns}
    for name, column in columns.items():
        keys = [key for key in map(title_key, (name, *column.aliases)) if key in titles]
        if keys:
            values = source[titles[keys[0]]].alias(name)
            if column.kind is float:
                values = _numbers(values)
            elif name not in _NUMBERS_AS_TEXT or not values.dtype.is_numeric():
                values = values.cast(pl.String)
            source = source.drop(titles[keys[0]]).with_columns(values)
        elif column.required:
            raise InputError(f"The table of {what} needs a column {name!r}.")
    return source


def _numbers(values: pl.Series) -> pl.Series:
    if values.dtype.is_numeric():
        numbers = values.cast(pl.Float64)
        return numbers.set(~numbers.is_finite().fill_null(True), None)
    texts = values.cast(pl.String).str.strip_chars()
    # The sheet's separator is not known here, so "1.500" alone stays as open as it is among ";".
    numbers, *others = (parse_numbers(texts, mark) for mark in possible_marks(texts, ";"))
    wrong = numbers.is_null() & ~is_missing(texts)
    for other in others:
        wrong |= (numbers != other).fill_null(False)
    if wrong.any():
        raise InputError(
            f"The {values.name} {texts.filter(wrong)[0]!r:.40} is not a clear number. "
            "Write it without a unit or a thousands mark, or with a fourth decimal."
        )
    return numbers


def _dilutions(values: pl.Series) -> pl.Series:
    if values.dtype == pl.String:  # "1:10", "1 in 10" and "10-fold" all mean 10
        values = values.str.replace_all(r"(?i)^\s*1\s*(:|/|in)\s*|\s*(x|×|-?fold)\s*$", "")
    return _numbers(values).fill_null(1)


def _with_standards(table: pl.DataFrame, standards: pl.DataFrame) -> pl.DataFrame:
    """Give each listed row its concentration, and make it a standard by default."""
    keys = ["sample", "analyte"]
    standards = standards.select(*keys, "concentration").drop_nulls().unique(maintain_order=True)
    twice = standards.filter(standards.select(keys).is_duplicated())
    if len(twice):
        raise InputError(
            "The standards give {1!r} in {0!r} two concentrations. Keep one.".format(*twice.row(0))
        )
    # A batch tells apart two sets of beads for one analyte as "IL-6 [1]" and "IL-6 [4]".
    analyte, named = pl.col("analyte"), standards["analyte"].implode()
    plain = pl.when(analyte.is_in(named)).then(analyte).otherwise(analyte.str.replace(_SET, ""))
    rows = table.select("sample", analyte=plain)
    listed = rows.join(standards, keys, "left", maintain_order="left")["concentration"]
    if listed.is_null().all():
        raise InputError(
            "No sample and analyte of the standards is among the signals. Check the names."
        )
    return table.with_columns(
        concentration=pl.coalesce(listed, "concentration"),
        role=pl.coalesce(
            pl.col("role").replace("", None),
            pl.when(pl.col("sample").is_in(standards["sample"].implode())).then(pl.lit(STANDARD)),
        ),
    )


def _refuse_misspelt_roles(roles: pl.DataFrame) -> None:
    """Any other role means a sample, so a slip of the keys would silently cost a standard."""
    for typed, word in roles.drop_nulls().unique("word", maintain_order=True).rows():
        near = get_close_matches(word, (STANDARD, BLANK, "calibrator"), 1, _ALIKE)
        if near and word not in _ROLES:
            raise InputError(
                f"The role {typed!r:.40} is unclear. Write {_ROLES[near[0]]!r} if that is meant, "
                "and otherwise 'sample'."
            )


def _check(table: pl.DataFrame) -> None:
    for fault, complaint in (
        (pl.col("expected") < 0, "has a negative concentration. Correct it"),
        (
            (pl.col("role") == BLANK) & (pl.col("expected") > 0),
            "is a blank, but has a concentration. Correct one or the other",
        ),
        (pl.col("dilution") < 1, "has a dilution below 1. Write 10 for a dilution of 1:10"),
    ):
        if len(bad := table.filter(fault)):
            raise InputError(f"The sample {bad['sample'][0]!r} {complaint}.")
    if table.filter(pl.col("role") == STANDARD, pl.col("expected") > 0).is_empty():
        raise InputError(
            "No sample is a standard of known concentration. Give the sample sheet the columns "
            "role (standard, blank) and concentration, or name a table of standards."
        )
