"""The size and polarity of an image's beads, by a vote over a ladder of sizes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Mask, Plane
from spotlane.beads.detection.convergence import Pyramid, view_at
from spotlane.beads.detection.network import Network, probability
from spotlane.beads.detection.rings import RingCandidates, ring_candidates
from spotlane.beads.settings import DetectionSettings

SMALLEST_RADIUS, LARGEST_RADIUS, RUNG = 1.5, 150.0, 2**0.5
_CANDIDATES_PER_RUNG = 120
# The middle of a large image settles the vote, if it holds this many sure beads.
_WINDOW, _QUORUM = 400, 20
# A size that differs by this ratio is looked for too, given these sure beads and share of votes.
_RIVAL_SIZE, _RIVAL_VOTERS, _RIVAL_VOTES = 1.3, 8, 0.02
SIGNS = {"auto": (1, -1), "bright": (1,), "dark": (-1,)}


@dataclass(frozen=True)
class Opinion:
    """What the first network makes of each candidate alone.

    A ring-shaped bead is found by its middle, which is smaller than the bead and of the opposite
    polarity to its rim. For any other bead the core is the bead.

    Attributes:
        log_odds: That it is a bead, with a core of about the size that was looked for.
        core: The core's radius in image pixels.
        radius: The bead's radius in image pixels.
        hollow: Whether it is a ring.
    """

    log_odds: NDArray[np.float32]
    core: NDArray[np.float32]
    radius: NDArray[np.float32]
    hollow: Mask


@dataclass(frozen=True)
class BeadKind:
    """An image's typical bead, as in `Opinion`, and the number of sure beads that showed it.

    `rivals` are the cores of clearly other sizes that may be beads as well.
    """

    core: float
    core_sign: int
    radius: float
    hollow: bool
    voters: int = 0
    votes: float = 0.0
    rivals: tuple[float, ...] = ()

    @property
    def sign(self) -> int:
        """1 for a bright bead or rim, -1 for a dark one."""
        return -self.core_sign if self.hollow else self.core_sign


def judge_alone(candidates: RingCandidates, network: Network) -> Opinion:
    log_odds, core, outside, hollow = network(candidates.features).T
    core = candidates.radius * np.exp(np.clip(core, -0.5, 0.5))
    return Opinion(log_odds, core, core * np.exp(np.clip(outside, 0, 1) * (hollow > 0)), hollow > 0)


def ladder(plane: Plane, radius: float | None = None) -> Iterator[RingCandidates]:
    """The strongest candidates of each size and polarity, or of those that suit a known radius."""
    pyramid, size = Pyramid(plane), SMALLEST_RADIUS
    while size <= min(min(plane.shape) / 4, LARGEST_RADIUS):
        # The core of a ring may be little over half of it.
        if radius is None or radius / 2 < size < radius * RUNG:
            view = view_at(pyramid, size)
            for sign in (1, -1):
                yield ring_candidates(view, sign, _CANDIDATES_PER_RUNG)
        size *= RUNG


def survey(plane: Plane, network: Network, settings: DetectionSettings) -> BeadKind:
    """The likeliest kind of bead that the settings allow, even if the image shows none."""
    top, left = (max(0, (side - _WINDOW) // 2) for side in plane.shape)
    middle = plane[top : plane.shape[0] - top, left : plane.shape[1] - left]
    kind = _elect(middle, network, settings)
    if kind.voters < _QUORUM and middle.size < plane.size:
        return _elect(plane, network, settings)
    return kind


def _elect(plane: Plane, network: Network, settings: DetectionSettings) -> BeadKind:
    radius, signs = settings.radius or SMALLEST_RADIUS, SIGNS[settings.polarity]
    kinds = [
        _count_votes(candidates, judge_alone(candidates, network))
        for candidates in ladder(plane, settings.radius)
        if len(candidates.xy)
    ]
    if settings.radius is not None:
        kinds = [kind for kind in kinds if 1 / RUNG < kind.radius / radius < RUNG]
    kinds = sorted((kind for kind in kinds if kind.sign in signs), key=lambda kind: -kind.votes)
    if not kinds:
        return BeadKind(radius, signs[0], radius, hollow=False)
    best, cores = kinds[0], [kinds[0].core]
    for kind in kinds:
        alike = (kind.core_sign, kind.hollow) == (best.core_sign, best.hollow)
        backed = kind.voters >= _RIVAL_VOTERS and kind.votes >= _RIVAL_VOTES * best.votes
        if (
            alike
            and backed
            and abs(np.log(np.divide(cores, kind.core))).min() > np.log(_RIVAL_SIZE)
        ):
            cores.append(kind.core)
    return replace(best, rivals=tuple(cores[1:]))


def _count_votes(candidates: RingCandidates, opinion: Opinion) -> BeadKind:
    """Sure, large and strong candidates count most: fine dust often outnumbers the beads."""
    belief = probability(opinion.log_odds.astype(float))
    weight = belief**3 * candidates.contrast * opinion.core + np.finfo(float).tiny
    order = np.argsort(opinion.core, kind="stable")
    typical = order[np.searchsorted(np.cumsum(weight[order]), weight.sum() / 2)]
    core = float(opinion.core[typical])
    hollow = bool(weight[opinion.hollow].sum() > weight.sum() / 2)
    alike = opinion.hollow == hollow
    radius = core * float(np.average((opinion.radius / opinion.core)[alike], weights=weight[alike]))
    voters = int((belief > 0.8).sum())
    return BeadKind(core, candidates.sign, radius, hollow, voters, float(weight.sum()))
