"""Choosing the loaded lanes of a straightened tier, and numbering their wells."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats, Mask, Plane
from spotlane.imaging.subpixel import peak_offsets

SAMPLES = 2
"""Columns of a straightened map for each column of the map."""

SURE = 0.8
"""The strength from which a candidate is a lane wherever it lies."""

TRUSTED = 0.84
"""The strength below which a lane is doubtful: on cluttered scenes, most false lanes are weaker."""

LIKELY = 0.62
"""The strength that is enough in a well of the comb among or next to the sure lanes."""

POSSIBLE = 0.45
"""A candidate from this strength is worth a warning; a fibre across a well reaches it too."""

OFF_COMB = 0.25
"""How far from a well, in pitches, a lane may lie and still have come from it."""

CLOSEST = 0.62
"""No two lanes are closer than this many pitches."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """Places where a lane may run, left to right, each with a strength from 0 to 1."""

    places: Floats
    strength: Floats

    def take(self, chosen: Mask) -> "Candidates":
        return Candidates(self.places[chosen], self.strength[chosen])


def find_candidates(straight: Plane, pitch: float) -> Candidates:
    """The crests of a straightened centre map (rows, `SAMPLES` x columns) summed down the lanes.

    A crest's strength is that of its best few rows, as one band is enough to make a lane. A long
    crest is further evidence, which removes up to half of the remaining doubt.
    """
    mass = cv2.GaussianBlur(
        (straight**3).sum(axis=0, keepdims=True), (0, 0), 0.1 * pitch * SAMPLES
    )[0]
    best = np.sort(straight, axis=0)[-3:].mean(axis=0)
    length = (straight > LIKELY).sum(axis=0) / pitch
    best = 1 - (1 - best) * np.interp(length, (1, 4), (1, 0.5))
    crests = np.flatnonzero((mass[1:-1] > mass[:-2]) & (mass[1:-1] >= mass[2:])) + 1
    kept: list[int] = []
    for crest in crests[np.argsort(-mass[crests], kind="stable")]:
        if all(abs(crest - other) >= CLOSEST * pitch * SAMPLES for other in kept):
            kept.append(int(crest))
    at = np.sort(np.array(kept, np.intp))
    # Bands that touch are parted midway between their lanes, so a coarse place shifts volumes.
    places = at + peak_offsets(mass[None], at, np.zeros_like(at))[:, 0]
    return Candidates(places / SAMPLES, best[at].astype(np.float64))


def loaded(candidates: Candidates, pitch: float) -> Mask:
    """Which candidates are lanes. A faint one must lie where the others predict a well."""
    places, strength = candidates.places, candidates.strength
    sure = strength >= min(SURE, max(strength.max(initial=0), LIKELY))
    if not sure.any():
        return sure
    anchors = places[sure]
    spans = abs(places[:, None] - anchors).min(axis=1) / comb_pitch(anchors, pitch)
    on_comb = abs(spans - np.rint(spans)) <= OFF_COMB
    between = (places > anchors[0]) & (places < anchors[-1])
    beside = np.rint(spans) <= 2  # farther out, the comb predicts nothing
    return np.asarray(sure | (on_comb & (between | beside) & (strength >= LIKELY)))


def with_empty_wells(candidates: Candidates, pitch: float) -> Candidates:
    """Add a candidate of no strength for each well between the others that has none."""
    if len(candidates.places) < 2:
        return candidates
    wells = number_wells(candidates.places, pitch)[0]
    strength = np.zeros(wells[-1])
    strength[wells - 1] = candidates.strength
    return Candidates(np.interp(np.arange(wells[-1]) + 1, wells, candidates.places), strength)


def comb_pitch(places: Floats, pitch: float) -> float:
    """The distance near `pitch` of which the gaps between `places` are whole multiples."""
    trials = pitch * np.exp(np.linspace(-0.35, 0.35, 71))
    spans = np.diff(places) / trials[:, None]
    misfit = np.minimum(abs(spans - np.maximum(np.rint(spans), 1)), OFF_COMB) ** 2
    # Lanes stray from their wells by some 8% of a pitch, and the network's pitch by some 15%.
    cost = misfit.sum(axis=1) / 0.08**2 + (np.log(trials / pitch) / 0.15) ** 2
    return float(trials[np.argmin(cost)])


def number_wells(places: Floats, pitch: float) -> tuple[NDArray[np.int_], Floats]:
    """Each lane's well from 1, and how far it is from where a neighbour expects it, in pitches."""
    if len(places) < 2:
        return np.ones(len(places), int), np.zeros(len(places))
    spans = np.diff(places) / comb_pitch(places, pitch)
    steps = np.maximum(np.rint(spans), 1)
    off = abs(spans - steps) / np.sqrt(steps)
    wells = np.concatenate([[1], 1 + np.cumsum(steps)]).astype(int)
    return wells, np.minimum(np.r_[off[0], off], np.r_[off, off[-1]])


def confidence(strength: Floats, off_comb: Floats) -> Floats:
    """From 0 to 1: low for a faint lane, one off the comb, and all in a tier of mostly such."""
    seen = 1 / (1 + np.exp((TRUSTED - strength) / 0.035))
    placed = 1 / (1 + (off_comb / OFF_COMB) ** 6)
    return np.asarray(np.minimum(seen * placed, 0.2 + np.mean(seen * placed)))
