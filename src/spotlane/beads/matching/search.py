"""Matching from end to end: each proposer in turn, cheapest first, and one verdict for all."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spotlane.arrays import Indices
from spotlane.beads.matching.growth import Match, grow
from spotlane.beads.matching.pattern import FEWEST_BEADS, Guess, Pattern
from spotlane.beads.matching.probe import FULLEST, as_target
from spotlane.beads.matching.sequences import propose_sequences
from spotlane.beads.matching.triangles import (
    FAIR,
    QUICK,
    SPARSE,
    THOROUGH,
    TOLERANT,
    propose_triangles,
)
from spotlane.beads.settings import Matcher, MatchSettings
from spotlane.errors import AnalysisError

Proposer = Callable[[Pattern, Pattern], Iterable[Guess]]

# A million to one against chance.
LEAST_LOG_ODDS = 6.0
# A second, different match leaves the answer open if it has this share of the best one's log
# odds, or if the best one does not beat it by as much as it must beat chance.
_RIVAL = 0.7
# Different placements that are grown from one proposer's guesses.
_MOST_GROWN = 4


def _propose_reversed(reference: Pattern, query: Pattern) -> Iterator[Guess]:
    """For a query that is the wider or the denser of the two."""
    return (guess.reversed() for guess in propose_triangles(query, reference, THOROUGH))


_PROPOSERS: dict[Matcher, tuple[Proposer, ...]] = {
    "triangles": (
        partial(propose_triangles, effort=QUICK),
        partial(propose_triangles, effort=FAIR),
        partial(propose_triangles, effort=THOROUGH),
        _propose_reversed,
        partial(propose_triangles, effort=SPARSE),
        partial(propose_triangles, effort=TOLERANT),
    ),
    "ghosh": (propose_sequences,),
}


def match(reference: ArrayLike | Pattern, query: ArrayLike | Pattern, **options: Any) -> Match:
    """Find which beads of `query` are which beads of `reference`.

    The query may show any part of the reference, at any scale and rotation, mirrored or distorted,
    with most beads missing and with foreign ones added.

    Args:
        reference: (n, 2) x and y. A `Pattern` made of them keeps its index for the next call.
        query: (m, 2) x and y.
        options: The fields of `MatchSettings`: `matcher="ghosh"` selects the paper's method.

    Raises:
        AnalysisError: If the patterns agree no better than chance, or in more than one way.
    """
    settings = MatchSettings.build(**options)
    known = reference if isinstance(reference, Pattern) else Pattern(reference, "the reference")
    seen = query if isinstance(query, Pattern) else Pattern(query, "the query")
    if not (known.matchable and seen.matchable):
        raise AnalysisError(
            f"A match takes at least {FEWEST_BEADS} separate beads on each side; the reference "
            f"has {len(known)} and the query {len(seen)}. Use a wider view."
        )
    found = match_among([known], seen, settings.matcher)
    if not found:
        refuse_full_lattice(known, "the reference")
        raise AnalysisError(
            "The two patterns of beads agree no better than chance. Check that they show the "
            "same well, and that they overlap."
        )
    if len(found) > 1:
        raise AnalysisError(
            "The pattern of beads repeats itself, so that it matches in more than one way. "
            "Use a view that takes in an irregular part of the well."
        )
    return found[0][1]


def match_among(
    references: Sequence[Pattern], query: Pattern, matcher: Matcher = "triangles"
) -> list[tuple[int, Match]]:
    """The best match, with its reference's index, then any rivals to it; empty if there is none."""
    usable = [k for k, known in enumerate(references) if query.matchable and known.matchable]
    least = LEAST_LOG_ODDS + np.log10(max(len(usable), 1))
    for propose in _PROPOSERS[matcher]:
        found = [
            (k, one)
            for k in usable
            for one in _grow_distinct(references[k], query, propose(references[k], query))
        ]
        found.sort(key=lambda item: -item[1].log_odds)
        if found and (best := found[0][1].log_odds) >= least:
            return [item for item in found if item[1].log_odds >= min(_RIVAL * best, best - least)]
    return []


def lattice_fill(pattern: Pattern) -> float:
    """The share of filled sites if the beads sit in a lattice, and otherwise 0."""
    return as_target(pattern).filled if pattern.matchable else 0.0


def refuse_full_lattice(pattern: Pattern, name: str) -> None:
    """Say so if a pattern is too regular for any part of it to be recognised."""
    if lattice_fill(pattern) > FULLEST:
        raise AnalysisError(
            f"The beads of {name} fill a regular lattice, which looks the same everywhere. If "
            "empty microwells were taken for beads, give the beads' radius or train a model."
        )


def _grow_distinct(reference: Pattern, query: Pattern, guesses: Iterable[Guess]) -> list[Match]:
    """Grow the first few guesses that are not already part of a match."""
    grown: list[Match] = []
    tried = 0
    for guess in guesses:
        if any(_is_part(guess.pairs, one, len(query)) for one in grown):
            continue
        one = grow(reference, query, guess)
        if one is not None:
            same = [other for other in grown if _is_part(one.pairs, other, len(query))]
            grown = [other for other in grown if other not in same]
            grown.append(max([one, *same], key=lambda candidate: candidate.log_odds))
        tried += 1
        if tried == _MOST_GROWN:
            break
    return grown


def _is_part(pairs: Indices, whole: Match, query_size: int) -> bool:
    partner = np.full(query_size, -1)
    partner[whole.pairs[:, 1]] = whole.pairs[:, 0]
    return bool(
        2 * (partner[pairs[:, 1]] == pairs[:, 0]).sum() >= min(len(pairs), len(whole.pairs))
    )
