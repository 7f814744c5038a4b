"""Following every bead back through a deposition series, in the frame of its last picture.

Each picture is matched to the one after it, which holds nearly the same beads however long the
series is. Only one picture is in memory at a time, beside the last.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats, Indices, Mask
from spotlane.beads.detection import Beads, ModelSource, find_beads
from spotlane.beads.matching import (
    FEWEST_BEADS,
    Match,
    Pattern,
    as_points,
    lattice_fill,
    match_among,
    pair_nearest,
    refuse_full_lattice,
)
from spotlane.beads.microwells import EmptyWells, find_empty_wells
from spotlane.beads.readings import SAME_BEAD, read_places
from spotlane.beads.settings import EncodeSettings
from spotlane.errors import AnalysisError
from spotlane.io.images import Image, ImageSource, read_image
from spotlane.progress import log

# A bead's place is measured in this many pictures before the earliest that showed it.
_LOOK_BACK = 3
# Pictures that share fewer of their beads than this agree in something else, such as dirt on the
# camera or the marks that every well has.
_LEAST_SHARED = 0.3


@dataclass(frozen=True)
class Sightings:
    """What each of p pictures shows at each of n places where any of them showed a bead.

    Attributes:
        xy: (n, 2) in the last picture.
        radius: (n,) likewise.
        confidence: (p, n) the detector's, and 0 where it found no bead.
        signal: (p, n) the contrast there; NaN where it was not measured.
        hidden: (p, n) True where the place lay outside the picture.
        matches: Each earlier picture's match to the last one's frame.
        names: How to call each picture in a message.
        image: The last picture.
    """

    xy: Floats
    radius: Floats
    confidence: NDArray[np.float32]
    signal: NDArray[np.float32]
    hidden: Mask
    matches: list[Match]
    names: list[str]
    image: Image


@dataclass(frozen=True)
class _View:
    """One picture's part of the sightings: the places detected, and the places measured."""

    detected: Indices
    confidence: Floats
    measured: Indices
    signal: Floats


@dataclass(frozen=True)
class _Finder:
    """Reads the pictures of a series, and detects their beads."""

    images: Sequence[ImageSource]
    names: list[str]
    settings: EncodeSettings
    model: ModelSource
    empty_wells: EmptyWells | None = None

    def find(self, k: int) -> tuple[Image, Beads]:
        image = read_image(self.images[k], self.settings)
        beads = find_beads(image, self.settings, self.model)
        if len(beads.xy) < FEWEST_BEADS:
            raise AnalysisError(
                f"Only {len(beads.xy)} beads were found in {self.names[k]}, and it takes "
                f"{FEWEST_BEADS} to place a picture. Give one picture after each batch, and none "
                "of the empty well."
            )
        return image, self.empty_wells.removed_from(beads) if self.empty_wells else beads


def register(
    images: Sequence[ImageSource], settings: EncodeSettings, model: ModelSource
) -> Sightings:
    """Detect the beads of each picture, from the last to the first, and bring them together."""
    names = [_name(source, number) for number, source in enumerate(images, 1)]
    last_image, last = _Finder(images, names, settings, model).find(len(images) - 1)
    finder = _Finder(images, names, _like(last, settings), model)
    if len(images) > 1 and lattice_fill(Pattern(last.xy)):
        finder = replace(finder, empty_wells=find_empty_wells(finder.find(0)[1]))
    if finder.empty_wells:
        last = finder.empty_wells.removed_from(last)
    refuse_full_lattice(Pattern(last.xy), names[-1])

    xy, radius, everyone = last.xy, last.radius, np.arange(len(last.xy))
    views, matches = [_View(everyone, last.confidence, everyone, last.signal)], []
    for k in reversed(range(len(images) - 1)):
        log.info(f"Registering image {k + 1} of {len(images)}")
        image, beads = finder.find(k)
        match = _match(xy[views[-1].detected], beads.xy, settings)
        if match is None:
            raise _stranger(finder, k, beads)
        placed = match.to_reference(beads.xy)
        detected = _identify(xy, placed, SAME_BEAD * np.median(last.radius))
        new = detected >= len(xy)
        xy, radius = (
            np.r_[xy, placed[new]],
            np.r_[radius, beads.radius[new] * match.transform.scale],
        )
        recent = [detected, *(view.detected for view in views[-_LOOK_BACK:])]
        measured = np.unique(np.concatenate(recent))
        sizes = radius[measured] / match.transform.scale
        signal = read_places(image, beads, match.to_query(xy[measured]), sizes).signal
        views.append(_View(detected, beads.confidence, measured, signal))
        matches.append(match)

    # The last picture is asked about every place, since it may have missed a bead.
    signal = read_places(last_image, last, xy, radius).signal
    views[0] = _View(everyone, last.confidence, np.arange(len(xy)), signal)
    return Sightings(xy, radius, *_tabulate(views[::-1], len(xy)), matches[::-1], names, last_image)


def _like(last: Beads, settings: EncodeSettings) -> EncodeSettings:
    """Early pictures hold too few beads to tell their size and polarity from dirt's."""
    known: dict[str, object] = {"radius": float(np.median(last.radius))}
    if not last.hollow:  # a ring's signal may have either sign
        known["polarity"] = "bright" if last.sign > 0 else "dark"
    return settings.model_copy(update=known)


def _tabulate(
    views: list[_View], places: int
) -> tuple[NDArray[np.float32], NDArray[np.float32], Mask]:
    shape = len(views), places
    confidence, signal = np.zeros(shape, np.float32), np.full(shape, np.nan, np.float32)
    hidden = np.zeros(shape, bool)
    for k, view in enumerate(views):
        confidence[k, view.detected], signal[k, view.measured] = view.confidence, view.signal
        hidden[k, view.measured] = np.isnan(view.signal)
    return confidence, signal, hidden


def _name(source: ImageSource, number: int) -> str:
    paths = source.paths if isinstance(source, Image) else source
    path = paths[0] if isinstance(paths, list | tuple) and paths else paths
    if isinstance(path, str | os.PathLike):
        return f"image {number} ({Path(path).name})"
    return f"image {number}"


def _match(later: Floats, earlier: Floats, settings: EncodeSettings) -> Match | None:
    found = match_among([Pattern(later)], Pattern(earlier), settings.matcher)
    if len(found) != 1 or len(found[0][1].pairs) < _LEAST_SHARED * min(len(later), len(earlier)):
        return None
    return found[0][1]


def _identify(known: Floats, placed: Floats, reach: float) -> Indices:
    """Each placed bead's index among the known places; new places are numbered after those."""
    pairs = pair_nearest(Pattern(known), as_points(placed), reach)
    index = np.full(len(placed), -1)
    index[pairs[:, 1]] = pairs[:, 0]
    index[index < 0] = len(known) + np.arange(len(placed) - len(pairs))
    return index


def _stranger(finder: _Finder, k: int, beads: Beads) -> AnalysisError:
    """Picture k does not match the next. If that is the last, either may be the odd one out."""
    odd, other = finder.names[k : k + 2]
    seen = Pattern(beads.xy)
    refuse_full_lattice(seen, odd)
    if k == len(finder.names) - 2 and k > 0:
        before = finder.find(k - 1)[1]
        if _match(beads.xy, before.xy, finder.settings) is not None:
            odd, other = other, odd
    microwells = ", that no empty microwell was taken for a bead" if lattice_fill(seen) else ""
    return AnalysisError(
        f"The beads in {odd} do not match those in {other}. Check that it shows the same well"
        f"{microwells}, and that the images are in the order of deposition."
    )
