"""The first tracking: lay one warped comb on the peaks, from the middle scans outward.

The lanes of a gel bend together, so every peak says something about every lane. That carries a lane
across stretches where it has no band of its own.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray

from spotlane.gel.tracking.model import PRIMER_LENGTH
from spotlane.gel.tracking.sweep import OPEN, Modes, sweep
from spotlane.kernels import map_threads

# The warp of the whole gel, as Legendre polynomials across it: drift, fanning, then ever finer
# unevenness. For each, the standard deviation in wells, and the rate at which it changes in a run.
GEL_SPREAD = np.array([4.0, 2.0, 0.7, 0.7, 0.35, 0.25, 0.15])
GEL_RATE = np.array([2.0, 1.5, 2.5, 2.5, 3.0, 3.0, 3.0])
# The swing of the first scans, in the same terms. It fades as the gel warms up.
PRIMER_SPREAD = np.array([1.0, 3.0, 0.4, 0.6])
PRIMER_RATE = np.full(4, 1.0)
# Everything else changes this much faster at the very first scan than later.
PRIMER_HASTE = 3.0
# Those figures suit a comb of this many wells. A shorter one has less room to be uneven.
FULL_COMB = 60
# Flaws push a few neighbouring lanes aside for a tenth of the run or so. The push's standard
# deviation in wells is unknown, so these are tried in turn for as long as the peaks ask for more.
FLAW_SPREADS = (0.05, 0.2, 0.45)
FLAW_WIDTH = 2.0
FLAW_RATE = 14.0
# Peaks never lie on the comb more exactly than this, as the wells are not evenly cast.
MIN_SCATTER, MAX_SCATTER = 0.07, 0.16


@dataclass(frozen=True)
class Comb:
    """One reading of the peaks: each one's well (NaN for a stray), and the log-odds for it."""

    wells: NDArray[np.float64]
    evidence: float


def lay_combs(peaks: NDArray[np.float64], scatter: float) -> list[Comb]:
    """Rival readings of peaks (x, t) sorted by t, the likeliest first."""
    scatter = float(np.clip(scatter, MIN_SCATTER, MAX_SCATTER))
    combs: list[Comb] = []
    for flaws in FLAW_SPREADS:
        down, up = map_threads(partial(_grow, peaks, scatter, flaws), (1, -1))
        combs = sorted(combs + down + up, key=lambda comb: -comb.evidence)
        # A gel of no flaws reads the same both ways, and better the stiffer the comb.
        if max(down[0].evidence, up[0].evidence) < 0.9 * combs[0].evidence:
            break
    return combs


def _grow(peaks: NDArray[np.float64], scatter: float, flaws: float, step: int) -> list[Comb]:
    """Sweep from the middle to one end (the last scan if step is 1), then back over everything."""
    x, t = peaks[::step].T
    x = x - np.median(x)
    clock = t - (PRIMER_HASTE - 1) * PRIMER_LENGTH * np.exp(-t / PRIMER_LENGTH)
    modes = _warp_modes(x, t, flaws)

    def run(part: slice) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        there = modes._replace(shapes=modes.shapes[part], stretches=modes.stretches[part])
        return sweep(x[part], clock[part], there, scatter, known[part])

    start, known = len(x) // 3, np.full(len(x), OPEN)
    known[start:] = run(slice(start, None))[0][0]
    # The first peaks were met with the comb still unsure, so the way back reads them afresh.
    known[: len(x) // 2] = OPEN
    readings, evidence = run(slice(None, None, -1))
    return [Comb(wells[::-step], odds) for wells, odds in zip(readings, evidence, strict=True)]


def _warp_modes(x: NDArray[np.float64], t: NDArray[np.float64], flaws: float) -> Modes:
    """The modes of the whole gel, of the primer region and of flaws, at peaks (x, t)."""
    span = np.ptp(x) + 1
    degree = min(len(GEL_SPREAD) - 1, 1 + int(span / 5))
    room = np.full(len(GEL_SPREAD), min(1.0, np.sqrt(span / FULL_COMB)))
    room[:2] = 1, min(1.0, span / FULL_COMB * 4)
    # Cosines with a Gaussian spectrum make bumps of FLAW_WIDTH wells, anywhere across the gel.
    frequency = np.arange(np.pi / span, 2.4 / FLAW_WIDTH, np.pi / span)
    flaw_spread = np.exp(-0.5 * (frequency * FLAW_WIDTH) ** 2)
    flaw_spread *= flaws * np.sqrt(4 * np.sqrt(np.pi) * FLAW_WIDTH / span)

    def shapes(place: NDArray[np.float64]) -> NDArray[np.float64]:
        polynomials = legvander(2 * place / span - 1, len(GEL_SPREAD) - 1)
        primer = polynomials[:, : len(PRIMER_SPREAD)] * np.exp(-t / PRIMER_LENGTH)[:, None]
        return np.hstack([polynomials[:, : degree + 1], primer, np.cos(np.outer(place, frequency))])

    left, right = shapes(x - x.min() + 0.45), shapes(x - x.min() + 0.55)
    spreads = (GEL_SPREAD * room)[: degree + 1], PRIMER_SPREAD * room[:4], flaw_spread
    rates = GEL_RATE[: degree + 1], PRIMER_RATE, np.full(len(frequency), FLAW_RATE)
    return Modes(
        (left + right) / 2, (right - left) / 0.1, np.concatenate(spreads), np.concatenate(rates)
    )
