"""Simulated annealing of the lanes' tie points, guided by local error estimates.

After "Electrophoretic Gel Image Tracking by the Simulated Annealing of Splines Augmented by Local
Error Estimates" (PE Applied Biosystems; US patent 6,131,072).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats
from spotlane.gel.tracking.energy import Spacing, expected_spacing, patch_error, total_error
from spotlane.gel.tracking.local_error import LocalErrors, reshape_bad_lanes
from spotlane.gel.tracking.model import MIN_GAP, ModelLanes, Peaks, Stiffness
from spotlane.gel.tracking.spacing import SpaceMap
from spotlane.kernels import kernel

COLDEST = 0.1
# A move drags along the tie points up to this many lanes and ties away.
MAX_RADIUS = 3
# The Cauchy distribution's half width at temperature 1, in spacings. It scales with the root of
# the temperature, as the moves that are accepted do.
STEP = 0.08
# How much of the drag is left to chance.
FLEXIBILITY = 0.5
# The tension relaxes with this power of the temperature: slowly, as lanes err together to the last.
RELAXATION = 0.25
STAGES_PER_RESHAPING = 4


@dataclass(frozen=True)
class Schedule:
    """How long and how hot to anneal, and with which additions to plain annealing.

    Attributes:
        hottest: The first temperature. At 1, a move is accepted as often as it is probable.
        stages: Temperatures, falling geometrically. The local errors are estimated anew at each.
        moves: Trial moves per tie point at each temperature.
        tension: Drag a tie point's neighbours along with it.
        selection: Choose tie points in proportion to their local error.
        reshaping: Give bad lanes the shape of good neighbours now and then.
        greedy: Accept no rise in error where all peaks are on track.
    """

    hottest: float
    stages: int
    moves: int
    tension: bool = True
    selection: bool = True
    reshaping: bool = True
    greedy: bool = True


class Moves(NamedTuple):
    """One temperature's trial moves, drawn in advance: each array has one value a move."""

    lane: NDArray[np.int64]
    tie: NDArray[np.int64]
    shift: Floats
    radius: NDArray[np.int64]
    tension: Floats  # from 0 to 1
    allowance: Floats  # the rise in error that is still accepted


def anneal(
    lanes: ModelLanes, peaks: Peaks, space: SpaceMap, schedule: Schedule, seed: int = 0
) -> ModelLanes:
    """Lower the lanes' error by random moves. The same seed gives the same lanes."""
    rng = np.random.default_rng(seed)
    stiffness = lanes.stiffness()
    for stage, temperature in enumerate(np.geomspace(schedule.hottest, COLDEST, schedule.stages)):
        if schedule.reshaping and stage % STAGES_PER_RESHAPING == 1:
            reshaped = reshape_bad_lanes(lanes, LocalErrors.of(lanes, peaks))
            # Neighbours that look good may have jumped a track together, so it has to pay.
            lanes = min(lanes, reshaped, key=lambda one: total_error(one, peaks, space))
        moves = _draw_moves(rng, LocalErrors.of(lanes, peaks), schedule, temperature)
        x = lanes.x.copy()
        _try_moves(x, lanes.wells, moves, peaks, expected_spacing(lanes, space), stiffness)
        lanes = lanes.moved(x)
    return lanes


def _draw_moves(
    rng: np.random.Generator, errors: LocalErrors, schedule: Schedule, temperature: float
) -> Moves:
    size = errors.shape[0] * errors.shape[1]
    count = schedule.moves * size
    chosen = rng.choice(size, count, p=errors.selection().ravel() if schedule.selection else None)
    lane, tie = np.divmod(chosen.astype(np.int64), errors.shape[1])
    allowance = temperature * rng.exponential(size=count)  # Metropolis's rule, solved for the rise
    if schedule.greedy:
        allowance[errors.well_tracked()[lane, tie]] = 0
    tension = (temperature / schedule.hottest) ** RELAXATION
    return Moves(
        lane,
        tie,
        shift=STEP * np.sqrt(temperature) * rng.standard_cauchy(count),
        radius=rng.integers(0, MAX_RADIUS + 1 if schedule.tension else 1, count),
        tension=tension * (1 - FLEXIBILITY * rng.random(count)),
        allowance=allowance,
    )


@kernel
def _try_moves(
    x: Floats,
    wells: NDArray[np.int64],
    moves: Moves,
    peaks: Peaks,
    spacing: Spacing,
    stiffness: Stiffness,
) -> None:
    """Make each move in turn, and take it back if it costs too much or makes two lanes meet."""
    lanes, ties = x.shape
    kept = x.copy()
    along = np.empty(ties)
    for n in range(len(moves.lane)):
        lane, tie, radius = moves.lane[n], moves.tie[n], moves.radius[n]
        left, right = max(lane - radius, 0), min(lane + radius + 1, lanes)
        top, bottom = max(tie - radius, 0), min(tie + radius + 1, ties)
        # The drag falls off as a bell, which narrows as the tension relaxes.
        falloff = -2 / ((radius + 1) ** 2 * moves.tension[n])
        for k in range(top, bottom):
            along[k] = moves.shift[n] * np.exp(falloff * (k - tie) ** 2)
        for j in range(left, right):
            across = np.exp(falloff * (wells[j] - wells[lane]) ** 2)
            for k in range(top, bottom):
                x[j, k] += across * along[k]

        accepted = True
        for j in range(max(left, 1), min(right + 1, lanes)):
            for k in range(top, bottom):
                accepted &= x[j, k] - x[j - 1, k] >= MIN_GAP / 2
        if accepted:
            patch = (left, right, top, bottom)
            rise = patch_error(x, patch, peaks, spacing, stiffness)
            rise -= patch_error(kept, patch, peaks, spacing, stiffness)
            accepted = rise < moves.allowance[n]
        for j in range(left, right):
            for k in range(top, bottom):
                x[j, k] = kept[j, k] = x[j, k] if accepted else kept[j, k]
