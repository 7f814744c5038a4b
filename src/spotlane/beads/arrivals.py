"""In which picture of a series each bead arrived, judged from all of the pictures.

A bead is absent, then present to the end. Dust comes and goes, and the detector now and then
misses a bead that the brightness of its place still shows.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats, Mask
from spotlane.beads.registration import Sightings
from spotlane.imaging.robust import MAD_TO_SIGMA

Evidence = NDArray[np.float32]

# Log odds, in nats, that a bead is there when the detector finds one, and when it does not. The
# second is mild because misses have causes that last, such as a bead's touching neighbours.
_DETECTED, _UNDETECTED = 4.0, -2.0
# The most that one picture's brightness may say: dust can mimic a bead, and can hide one.
_MOST_FROM_BRIGHTNESS = 5.0
# The density of a level that dirt has made arbitrary, and the least spread of any other.
_DIRT, _LEAST_SPREAD = 0.01, 0.08
# A batch is certain if it beats every other by this many nats.
_CERTAIN = 2.5
# A bead that only one picture shows has no second opinion, so its detection must be this sure.
_SURE_ALONE = 0.7


@dataclass(frozen=True)
class Arrivals:
    """For each of n places.

    Attributes:
        batch: The likeliest picture of its first appearance, from 1.
        stayed: Whether a bead is there at the end. Dust and beads that were lost are not.
        certain: Whether no other batch comes close.
        evidence: (p, n) the log odds that each picture shows a bead there; 0 if it cannot say.
    """

    batch: NDArray[np.int64]
    stayed: Mask
    certain: Mask
    evidence: Evidence


def find_arrivals(sightings: Sightings) -> Arrivals:
    """The change point of each place, from absent to present."""
    detected = sightings.confidence > 0
    evidence = np.where(detected, np.float32(_DETECTED), np.float32(_UNDETECTED))
    evidence += _from_brightness(sightings.signal, detected)
    evidence[sightings.hidden] = 0
    # The log odds of "present from this picture on" against "never present".
    since = np.cumsum(evidence[::-1], axis=0)[::-1]
    first, places = since.argmax(axis=0), np.arange(since.shape[1])
    best = since[first, places]
    since[first, places] = -np.inf
    margin = best - np.maximum(since.max(axis=0), 0)

    arrived = np.arange(len(detected))[:, None] >= first
    sightings_since = (detected & arrived).sum(axis=0)
    # One sighting that later pictures do not repeat is dust, however bright its place stays.
    borne_out = detected[-1] | (sightings_since >= 2) | (evidence[-1] > _CERTAIN)
    stayed = (best > 0) & (sightings_since > 0) & borne_out & (evidence[-1] >= _UNDETECTED)
    supported = (sightings_since >= 2) | (sightings.confidence.max(axis=0) >= _SURE_ALONE)
    # One picture that plainly disagrees is an accident; with two, the bead may have been replaced.
    objections = np.where(arrived, evidence < -_CERTAIN, evidence > _CERTAIN).sum(axis=0)
    certain = (margin >= _CERTAIN) & supported & (objections < 2)
    return Arrivals(first.astype(np.int64) + 1, stayed & ~sightings.hidden[-1], certain, evidence)


def _from_brightness(signal: Evidence, detected: Mask) -> Evidence:
    """The log odds of a bead from each place's brightness, as a share of the bead's own.

    What an empty place looks like is learnt from the series, since an empty microwell is not blank.
    """
    known = detected & (signal > 0)
    level = signal / _exposures(signal, known)[:, None]
    own = np.where(known, level, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    level /= np.where(own > 0, own, np.nan)
    measured = np.isfinite(level)
    repeated, empty = known & (known.sum(axis=0) > 1), measured & ~detected
    evidence = np.zeros(signal.shape, np.float32)
    if repeated.any() and empty.any():
        ratio = _density(level[measured], level[repeated]) / _density(level[measured], level[empty])
        evidence[measured] = np.clip(np.log(ratio), -_MOST_FROM_BRIGHTNESS, _MOST_FROM_BRIGHTNESS)
    # A detection is not outvoted by a brightness that differs, as under a speck of dust.
    return np.where(detected, np.maximum(evidence, 0), evidence)


def _exposures(signal: Evidence, known: Mask) -> Evidence:
    """Each picture's brightness over the last one's, from the beads that both show."""
    both = known & known[-1]
    ratios = [row[use] / signal[-1, use] for row, use in zip(signal, both, strict=True)]
    return np.array([np.median(ratio) if len(ratio) else np.nan for ratio in ratios], np.float32)


def _density(levels: Evidence, examples: Evidence) -> Floats:
    centre = np.median(examples)
    spread = max(MAD_TO_SIGMA * float(np.median(abs(examples - centre))), _LEAST_SPREAD)
    # Student's t with three degrees of freedom.
    peak = 2 / (np.pi * np.sqrt(3) * spread)
    return np.asarray(peak / (1 + ((levels - centre) / spread) ** 2 / 3) ** 2 + _DIRT)
