"""A ladder from what a user gives: a name, a list of sizes or a table file."""

import difflib
import math
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from os import PathLike
from pathlib import Path

from spotlane.errors import InputError
from spotlane.gel.sizing.catalogue import LADDERS, Ladder
from spotlane.io.tables import Column, read_table, title_key
from spotlane.limits import MAX_LADDER_RUNGS, check_limit

LadderSource = str | PathLike[str] | Iterable[float] | Ladder

# Two rungs fit any two bands: it takes three to have a pattern, and to draw a curve.
FEWEST_RUNGS = 3
# No ladder has neighbouring rungs so many times apart, unless its units are mixed.
WIDEST_STEP = 30
# What gives a thousands mark away in a list: 10,000 or 1,500 or 1.500, but not 0.125.
THOUSANDS = re.compile(r"(?:^|,)(?:0\d+|\d,\d{3}|[1-9]\d?\.\d\d0)(?:,|$)")
COLUMNS = {
    "size": Column(float, aliases=("bp", "kda", "nt", "length", "mw", "sizes")),
    "mass": Column(float, aliases=("ng", "amount", "masses"), required=False),
}


def read_ladder(source: LadderSource) -> Ladder:
    """The ladder that `source` stands for.

    It is a name from `LADDERS`; sizes in any order, also as text such as "100,200,500"; or the path
    of a CSV, TSV or Excel table with a `size` column and, if they are known, a `mass` column in ng.
    """
    if isinstance(source, Ladder):
        return source
    if isinstance(source, PathLike):
        return _from_table(Path(source))
    if not isinstance(source, str):
        return _from_values("custom", source)
    if ladder := ladder_from_text(source):
        return ladder
    if Path(source).suffix[1:].isalpha():
        return _from_table(Path(source))
    raise unknown_ladder(source)


def ladder_from_text(text: str) -> Ladder | None:
    """The ladder that `text` names or lists; None if it does neither. No file is read."""
    if re.fullmatch(r"[\d\s.,;+-]+", text):
        return _from_values("custom", _listed(text))
    key = title_key(text.replace("+", "plus"))
    return next((ladder for name, ladder in LADDERS.items() if title_key(name) == key), None)


def unknown_ladder(text: str) -> InputError:
    """The error for a name that is not in the catalogue, with the names nearest to it."""
    names = difflib.get_close_matches(text.lower(), LADDERS, n=4, cutoff=0.45) or LADDERS
    return InputError(
        f"There is no ladder named {text[:60]!r}. Give its sizes, such as 100,200,500, a table "
        f"file, or a name such as {', '.join(names)}."
    )


def _listed(text: str) -> list[str]:
    """The numbers of a typed list. One whose commas may be thousands or decimals is refused."""
    text = text.strip(" \t\r\n,;")
    numbers, words = re.split(r"[\s,;]+", text), re.split(r"[,;]?\s+|;", text)
    split_number = len(words) > 1 and any(
        re.fullmatch(r"\d+,\d+" if ";" in text else r"\d\d?,\d+", word) for word in words
    )
    if split_number or THOUSANDS.search(",".join(numbers)):
        raise InputError(
            "These sizes can be read in more than one way. List them in order, without thousands "
            "marks and with a point for decimals, such as 10000,1500,500 or 1.5,1,0.5."
        )
    return numbers


def _from_table(path: Path) -> Ladder:
    table = read_table(path, COLUMNS)
    if "mass" not in table.columns or table["mass"].is_null().all():
        return _from_values(path.stem, table["size"])
    return _from_values(path.stem, table["size"], _positive(table["mass"], "masses"))


def _from_values(
    name: str, values: Iterable[float | str], masses: Sequence[float] | None = None
) -> Ladder:
    sizes = _positive(values, "sizes")
    check_limit(len(sizes), MAX_LADDER_RUNGS, "sizes in the ladder", "List only its bands.")
    if len(sizes) < FEWEST_RUNGS or len(set(sizes)) < len(sizes):
        raise InputError("A ladder needs at least three sizes, each listed once.")
    order = sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True)
    for larger, smaller in pairwise(sizes[k] for k in order):
        if larger > WIDEST_STEP * smaller:
            raise InputError(
                f"The ladder has nothing between {smaller:g} and {larger:g}. "
                "Give all its sizes in one unit, without thousands marks."
            )
    return Ladder(
        name,
        tuple(sizes[k] for k in order),
        masses=None if masses is None else tuple(masses[k] for k in order),
    )


def _positive(values: Iterable[float | str], what: str) -> list[float]:
    wrong = InputError(f"A ladder's {what} must all be positive numbers, such as 100,200,1500.")
    try:
        numbers = [float(value) for value in values]
    except (TypeError, ValueError):
        raise wrong from None
    if not all(0 < number < math.inf for number in numbers):
        raise wrong
    return numbers
