"""The first tracking: lay one warped comb on the peaks, from the middle scans outward.

The lanes of a gel bend together, so every peak says something about every lane. That carries a lane
across stretches where it has no band of its own.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.polynomial.legendre import legvander

from spotlane.arrays import Floats
from spotlane.errors import AnalysisError
from spotlane.gel.tracking.model import PRIMER_LENGTH
from spotlane.gel.tracking.sweep import OPEN, Loading, Modes, Readings, sweep
from spotlane.kernels import map_threads

Loaded = tuple[int, Floats]  # the first well, and a probability for it and each one after
ALL_LOADED: Loaded = (0, np.ones(1))

# The warp of the whole gel, as Legendre polynomials across it: drift, fanning, then ever finer
# unevenness. For each, the standard deviation in wells, and the rate at which it changes in a run.
GEL_SPREAD = np.array([4.0, 2.0, 0.7, 0.7, 0.35, 0.25, 0.15])
GEL_RATE = np.array([1.2, 1.0, 1.5, 1.5, 1.8, 1.8, 1.8])
# Where the peaks as a whole move sideways by more than this many wells, the drift grows to match.
USUAL_DRIFT = 2.0
# The swing of the first scans, in the same terms. It fades as the gel warms up.
PRIMER_SPREAD = np.array([1.0, 3.0, 0.4, 0.6])
PRIMER_RATE = np.full(4, 1.0)
# Everything else changes this much faster at the very first scan than later.
PRIMER_HASTE = 3.0
# Those figures suit a comb of this many wells. A shorter one has less room to be uneven.
FULL_COMB = 60
# Flaws push a few neighbouring lanes aside for a tenth of the run or so. The push's standard
# deviation in wells is unknown, so these are tried in turn for as long as the peaks ask for more.
FLAW_SPREADS = (0.12, 0.25, 0.45)
FLAW_WIDTH = 2.5
FLAW_RATE = 12.0
# A sound gel gives about 0.9 in log-odds a peak. Above this there is no need to search on.
CLEAR_EVIDENCE = 0.6
# No suppler comb is tried after one that has less than this share of the best evidence.
OUTDONE = 0.97
REGROWTHS = 3
# Each sweep's likeliest readings are kept, as rivals that show where the best one is doubtful.
RIVALS = 12
# Peaks never lie on the comb more exactly than this, as the wells are not evenly cast.
MIN_SCATTER, MAX_SCATTER = 0.07, 0.16
# The share of peaks that are taken to be dust or noise, unless more turn up.
USUAL_STRAYS = 0.05
STRAY_CHANCES = (0.03, 0.8)  # the least and the most for any one peak

FEWEST_PEAKS = 4
TOO_FEW = "There are too few bands to find lanes. Draw them with `spotlane review`."


@dataclass(frozen=True)
class Comb:
    """One reading of the peaks: each one's well (NaN for a stray), and the log-odds for it."""

    wells: Floats
    evidence: float
    flaws: float  # the one of FLAW_SPREADS that it was read with


def lay_combs(peaks: Floats, scatter: float) -> list[Comb]:
    """Rival readings of peaks (x, t) sorted by t, the likeliest first."""
    if len(peaks) < FEWEST_PEAKS:
        raise AnalysisError(TOO_FEW)
    combs: list[Comb] = []
    for flaws in FLAW_SPREADS:
        down, up = map_threads(partial(_grow, peaks, scatter, flaws, None), (1, -1))
        combs = sorted(combs + down + up, key=lambda comb: -comb.evidence)
        outdone = max(down[0].evidence, up[0].evidence) < OUTDONE * combs[0].evidence
        if outdone and combs[0].evidence > CLEAR_EVIDENCE * len(peaks):
            return combs
    # A hard gel: either half of the best reading may be sound, and lead into the other half.
    for _ in range(REGROWTHS):
        best = combs[0]
        for flaws in FLAW_SPREADS[1:]:
            down, up = map_threads(partial(_grow, peaks, scatter, flaws, best), (1, -1))
            combs = sorted(combs + down + up, key=lambda comb: -comb.evidence)
        if combs[0].evidence < best.evidence + 1:
            break
    return combs


def forecast_wells(peaks: Floats, wells: Floats, scatter: float) -> tuple[Floats, Floats]:
    """The well, with a fraction, in which all the other peaks place each one; and its variance.

    `wells` (n,) is NaN for a stray. The comb is allowed flaws whether or not any were seen, as few
    peaks could hide one.
    """
    means, weights = [], []
    for step in (1, -1):
        run = _Run(peaks[::step], scatter, FLAW_SPREADS[1])
        offset = np.round(np.nanmedian(wells[::step] - run.x))
        readings = run.read(slice(None), wells[::step] - offset)
        means.append(readings.expected[::step] + offset)
        weights.append(1 / np.maximum(readings.variance[::step] - run.scatter**2, 1e-6))
    variance = 1 / (weights[0] + weights[1]) + run.scatter**2
    return np.average(means, axis=0, weights=weights), variance


def reread_end(peaks: Floats, wells: Floats, scatter: float, step: int) -> tuple[Floats, Floats]:
    """Other `wells` (k, n) for the run's last third (its first, if step is -1), and their chances.

    In mid-run, a comb that slips must slip back to meet the later peaks. At an end nothing follows,
    and one deep flaw can take the last bands a well aside, so the supplest comb reads them again.
    """
    run = _Run(peaks[::step], scatter, FLAW_SPREADS[-1])
    offset = np.round(np.nanmedian(wells[::step] - run.x))
    known = wells[::step] - offset
    loaded = _loaded_wells(known)
    known[2 * len(known) // 3 :] = OPEN
    readings = run.read(slice(None), known, 2 * USUAL_STRAYS, loaded)
    odds = np.exp(readings.evidence - readings.evidence[0])
    return readings.wells[:, ::step] + offset, odds / odds.sum()


def _grow(peaks: Floats, scatter: float, flaws: float, guide: Comb | None, step: int) -> list[Comb]:
    """Sweep from the middle to one end (the last scan if step is 1), then back over everything.

    A `guide` takes the place of the outward sweep.
    """
    run = _Run(peaks[::step], scatter, flaws)
    outward, known = slice(len(peaks) // 3, None), np.full(len(peaks), OPEN)
    known[outward] = guide.wells[::step][outward] if guide else run.read(outward, known).wells[0]
    # About half of the strays fall on a tooth and pass for bands.
    strays = max(2 * float(np.isnan(known[outward]).mean()), USUAL_STRAYS)
    loaded = _loaded_wells(known[outward])
    # The first peaks were met with the comb still unsure, so the way back reads them afresh.
    known[: len(peaks) // 2] = OPEN
    back = run.read(slice(None, None, -1), known, strays, loaded)
    rivals = zip(back.wells[:RIVALS, ::-step].copy(), back.evidence, strict=False)
    return [Comb(wells, odds, flaws) for wells, odds in rivals]


class _Run:
    """Peaks (x, t) in order of time, and the freedom that the comb has among them."""

    def __init__(self, peaks: Floats, scatter: float, flaws: float) -> None:
        self.x, self.t = peaks[:, 0] - np.median(peaks[:, 0]), peaks[:, 1]
        self.clock = self.t - (PRIMER_HASTE - 1) * PRIMER_LENGTH * np.exp(-self.t / PRIMER_LENGTH)
        self.modes = _warp_modes(self.x, self.t, flaws)
        self.scatter = float(np.clip(scatter, MIN_SCATTER, MAX_SCATTER))

    def read(
        self, part: slice, known: Floats, strays: float = USUAL_STRAYS, loaded: Loaded = ALL_LOADED
    ) -> Readings:
        """Sweep over a part of the peaks."""
        shapes, stretches, spread, rate = self.modes
        modes = Modes(shapes[part], stretches[part], spread, rate)
        loading = Loading(_stray_chances(self.t, strays)[part], *loaded)
        return sweep(self.x[part], self.clock[part], modes, self.scatter, loading, known[part])


def _stray_chances(t: Floats, share: float) -> Floats:
    """How likely each peak is to be a stray, if a `share` of all are.

    Strays fall evenly over the run and bands do not: a size standard arrives in all lanes at once,
    and nothing arrives before the primers. So a peak is suspect where its scans hold few others.
    """
    gaps = np.pad(abs(np.diff(t)), 3, mode="reflect")
    # The mean wait between peaks, from the median of six: waits are exponential.
    lull = np.median(np.lib.stride_tricks.sliding_window_view(gaps, 6), axis=1) / np.log(2)
    return np.asarray(np.clip(share * lull * len(t) / (np.ptp(t) + 1e-9), *STRAY_CHANCES))


def _loaded_wells(wells: Floats) -> Loaded:
    """How likely each well is to hold a sample, by the numbers that a sweep gave the peaks.

    A comb that has slipped by a whole well fits as closely as before. Only the empty wells, and the
    edges of the gel, then give it away.
    """
    numbers = wells[~np.isnan(wells)].astype(np.intp)
    if not len(numbers):
        return ALL_LOADED
    first = int(numbers.min()) - 1
    counts = np.r_[np.bincount(numbers - first), 0]
    usual = np.median(counts[numbers - first])
    # A third of the usual count makes a well loaded; an empty one keeps a small chance.
    return first, np.clip((3 * counts / usual) ** 2, 1 / (1 + usual**2), 1)


def _drift(x: Floats) -> float:
    """The deviation of the peaks' centre from one eighth of the run to another, beyond chance."""
    parts = np.array_split(x, min(8, len(x)))
    chance = np.mean([part.var() / len(part) for part in parts])
    return float(np.sqrt(max(np.var([part.mean() for part in parts]) - chance, 0)))


def _warp_modes(x: Floats, t: Floats, flaws: float) -> Modes:
    """The modes of the whole gel, of the primer region and of flaws, at peaks (x, t)."""
    span = np.ptp(x) + 1
    # A short comb has too few wells to show the finer polynomials, and little room to fan.
    degree = min(len(GEL_SPREAD) - 1, 1 + int(span / 2.5))
    room = np.full(len(GEL_SPREAD), min(1.0, (span / FULL_COMB) ** 0.25))
    room[:2] = max(1.0, _drift(x) / USUAL_DRIFT), min(1.0, span / FULL_COMB * 4)
    # Cosines with a Gaussian spectrum make bumps of FLAW_WIDTH wells, anywhere across the gel.
    # Those beyond the last frequency would add under a thousandth of the variance.
    frequency = np.arange(np.pi / span, 2.4 / FLAW_WIDTH, np.pi / span)
    flaw_spread = np.exp(-0.5 * (frequency * FLAW_WIDTH) ** 2)
    flaw_spread *= flaws * np.sqrt(4 * np.sqrt(np.pi) * FLAW_WIDTH / span)

    def shapes(place: Floats) -> Floats:
        polynomials = legvander(2 * place / span - 1, len(GEL_SPREAD) - 1)
        primer = polynomials[:, : len(PRIMER_SPREAD)] * np.exp(-t / PRIMER_LENGTH)[:, None]
        return np.hstack([polynomials[:, : degree + 1], primer, np.cos(np.outer(place, frequency))])

    # A tenth of a well apart, for the derivative. The comb starts half a well from the first peak.
    left, right = shapes(x - x.min() + 0.45), shapes(x - x.min() + 0.55)
    spreads = (GEL_SPREAD * room)[: degree + 1], PRIMER_SPREAD * room[:4], flaw_spread
    rates = GEL_RATE[: degree + 1], PRIMER_RATE, np.full(len(frequency), FLAW_RATE)
    return Modes(
        (left + right) / 2, (right - left) / 0.1, np.concatenate(spreads), np.concatenate(rates)
    )
