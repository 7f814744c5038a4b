"""Numbers as people type them: decimal commas, thousands marks, and words for "missing"."""

import polars as pl

MISSING = ["", "-", "na", "n/a", "#n/a", "nan", "null", "none"]
DECIMAL_POINT, DECIMAL_COMMA = ".", ","


def _number_pattern(decimal_mark: str) -> str:
    group = "," if decimal_mark == DECIMAL_POINT else r"\."
    whole = rf"(?:\d*|[1-9]\d{{0,2}}(?:{group}\d{{3}})+)"
    return rf"^[+-]?{whole}(?:[{decimal_mark}]\d*)?(?:e[+-]?\d+)?$"


def parse_numbers(texts: pl.Series, decimal_mark: str) -> pl.Series:
    """Floats from text with the given decimal mark; null where the text is not such a number."""
    plain = texts.str.to_lowercase().str.replace_all(r"[\s'’]", "").str.replace("−", "-")  # noqa: RUF001
    group = DECIMAL_COMMA if decimal_mark == DECIMAL_POINT else DECIMAL_POINT
    digits = plain.str.replace_all(group, "", literal=True).str.replace(",", ".")
    numbers = digits.cast(pl.Float64, strict=False)
    wrong = ~(plain.str.contains(_number_pattern(decimal_mark)) & numbers.is_finite())
    return numbers.set(wrong.fill_null(True), None)


def is_missing(texts: pl.Series) -> pl.Series:
    """Where a cell of a numeric column says that it has no value."""
    return texts.fill_null("").str.to_lowercase().is_in(MISSING)


def possible_marks(texts: pl.Series, separator: str) -> list[str]:
    """The decimal marks that fit a table's numbers best: both, where nothing decides.

    "1,5" and "0.125" can be read one way only. "1.500" can be either, but outside files of
    semicolons, which are what decimal-comma spreadsheets write, a point is a decimal point.
    """
    marked = texts.filter(texts.str.contains("[.,]"))
    misread = {
        mark: parse_numbers(marked, mark).null_count() for mark in (DECIMAL_POINT, DECIMAL_COMMA)
    }
    marks = [mark for mark, count in misread.items() if count == min(misread.values())]
    if separator != ";" and not marked.str.contains(",").any():
        return [DECIMAL_POINT]
    return marks
