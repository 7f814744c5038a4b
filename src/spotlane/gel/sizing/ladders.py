"""A ladder from what a user gives: a name, a list of sizes or a table file."""

import difflib
import math
import re
from collections.abc import Iterable, Sequence
from os import PathLike, fspath
from pathlib import Path

from spotlane.errors import InputError
from spotlane.gel.sizing.catalogue import LADDERS, Ladder
from spotlane.io.tables import Column, read_table, title_key
from spotlane.limits import MAX_LADDER_RUNGS, check_limit

LadderSource = str | PathLike[str] | Iterable[float] | Ladder

# Two rungs fit any two bands: it takes three to have a pattern, and to draw a curve.
FEWEST_RUNGS = 3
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
        return _from_table(Path(fspath(source)))
    if not isinstance(source, str):
        return _from_values("custom", source)
    if ladder := ladder_from_text(source):
        return ladder
    if Path(source).suffix:
        return _from_table(Path(source))
    raise unknown_ladder(source)


def ladder_from_text(text: str) -> Ladder | None:
    """The ladder that `text` names or lists; None if it does neither. No file is read."""
    if re.fullmatch(r"[\d\s.,;+-]+", text):
        return _from_values("custom", re.split(r"[\s,;]+", text.strip(" ,;")))
    key = title_key(text.replace("+", "plus"))
    return next((ladder for name, ladder in LADDERS.items() if title_key(name) == key), None)


def unknown_ladder(text: str) -> InputError:
    """The error for a name that is not in the catalogue, with the names nearest to it."""
    names = difflib.get_close_matches(text.lower(), LADDERS, n=4, cutoff=0.45) or LADDERS
    return InputError(
        f"There is no ladder named {text[:60]!r}. Give its sizes, such as 100,200,500, a table "
        f"file, or a name such as {', '.join(names)}."
    )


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
        raise InputError(
            "A ladder needs at least three sizes, each listed once. Write 1500, not 1,500."
        )
    order = sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True)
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
