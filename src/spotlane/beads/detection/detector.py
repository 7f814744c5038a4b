"""From a picture to its beads."""

from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from spotlane.arrays import Floats, Mask, Plane
from spotlane.beads.detection.aperture import aperture_correction
from spotlane.beads.detection.network import probability, shipped_networks
from spotlane.beads.detection.photometry import measure_beads
from spotlane.beads.detection.preparation import prepare
from spotlane.beads.detection.regions import contour_seeds, grow_regions, threshold_patches
from spotlane.beads.detection.ring_detector import ring_scores
from spotlane.beads.detection.rings import distinct
from spotlane.beads.detection.survey import BeadKind
from spotlane.beads.detection.svm import BeadModel, read_model, shipped_svm
from spotlane.beads.settings import DetectionSettings, Detector
from spotlane.io.images import Image, ImageSource, read_image

ModelSource = BeadModel | str | PathLike[str] | None

# Puts an SVM's margin of 1, where its sure cases begin, at a confidence of 0.95.
LOG_ODDS_PER_MARGIN = 3.0
# A sure bead has a confidence of 0.95. This many voters show that a picture holds beads.
_SURE_LOG_ODDS, _FEWEST_VOTERS = float(np.log(19)), 3


@dataclass(frozen=True)
class Beads:
    """The beads of one picture, from top to bottom.

    Attributes:
        xy: (n, 2) centres.
        radius: (n,) radii in pixels.
        signal: (n,) mean contrast, in the file's units; positive for dark beads too.
        confidence: (n,) from 0.5, barely a bead, to 1.
        sign: 1 if the beads are bright, -1 if they are dark.
        hollow: Whether they look like rings.
        plane: The (H, W) mean of the channels, with hot pixels repaired.
        correction: The signal of a whole bead over that of its inner disc.
        likely_batch: (n,) the batch that each resembles, if the model is one-versus-all.
    """

    xy: Floats
    radius: Floats
    signal: Floats
    confidence: Floats
    sign: int
    hollow: bool
    plane: Plane
    correction: float
    likely_batch: NDArray[np.int64] | None = None

    def only(self, kept: Mask) -> "Beads":
        """The beads for which `kept` (n,) is true."""
        return replace(self, **{name: values[kept] for name, values in self._per_bead().items()})

    def table(self) -> pl.DataFrame:
        columns = self._per_bead()
        x, y = columns.pop("xy").T
        return pl.DataFrame({"x": x, "y": y, **columns})

    def _per_bead(self) -> dict[str, Any]:
        names = ("xy", "radius", "signal", "confidence", "likely_batch")
        return {name: values for name in names if (values := getattr(self, name)) is not None}


def detect(image: ImageSource, model: ModelSource = None, **options: Any) -> pl.DataFrame:
    """Find the beads in a picture.

    Args:
        image: A path, paths or an array. Several channels are averaged.
        model: A lab's own model or its file, from `train`. It brings its own detector.
        options: Fields of `DetectionSettings`.

    Returns:
        One row per bead: x, y, radius, signal and confidence. A blank picture has no rows.
    """
    settings = DetectionSettings.build(**options)
    return find_beads(read_image(image, settings), settings, model).table()


def find_beads(image: Image, settings: DetectionSettings, model: ModelSource = None) -> Beads:
    """`detect`, for an image that has been read."""
    if isinstance(model, str | PathLike):
        model = read_model(model)
    elif model is None and settings.detector == "ghosh":
        model = shipped_svm()
    picture = prepare(image, settings)
    plane, kind = picture.plane, picture.kind

    batch = None
    if model is None:
        xy, radius, log_odds = ring_scores(plane, kind, shipped_networks())
        least = _least_log_odds(kind, log_odds)
    else:
        xy, radius, features = described_candidates(plane, kind, model.detector)
        margins = model.margins(features)
        log_odds = LOG_ODDS_PER_MARGIN * margins.max(1)
        sized = kind.voters >= _FEWEST_VOTERS or settings.radius is not None
        # The paper's features are relative to the typical bead: without one, noise would pass.
        least = np.inf if model.detector == "ghosh" and not sized else 0.0
        if model.machines[0].batch is not None:
            batch = np.array([machine.batch for machine in model.machines])[margins.argmax(1)]

    chosen = np.flatnonzero((log_odds > least) & picture.holds(xy))
    xy, radius = xy[chosen], radius[chosen]
    light = measure_beads(plane, xy, radius, kind.sign, picture.valid, kind.hollow)
    correction = 1.0
    if not kind.hollow:  # a ring is measured to its edge already
        ceiling = image.saturation or np.inf
        correction = aperture_correction(plane, xy, radius, light, kind.sign, ceiling)
    # A lens-like bead can hold more light in its middle than its rim takes away.
    flip = -1 if kind.hollow and (light.signal < 0).sum() > len(chosen) / 2 else 1
    order = np.lexsort(xy.T)
    order = order[np.isfinite(light.signal[order])]
    chosen = chosen[order]
    return Beads(
        xy[order] + picture.origin,
        radius[order],
        flip * correction * light.signal[order],
        probability(log_odds[chosen]),
        flip * kind.sign,
        kind.hollow,
        picture.whole,
        correction,
        None if batch is None else batch[chosen],
    )


def _least_log_odds(kind: BeadKind, log_odds: Floats) -> float:
    """Among thousands of bumps of noise some pass, so doubtful beads need sure company."""
    if not kind.voters or not (log_odds > _SURE_LOG_ODDS).any():
        return np.inf
    return 0.0 if kind.voters >= _FEWEST_VOTERS else _SURE_LOG_ODDS


def described_candidates(
    plane: Plane, kind: BeadKind, detector: Detector
) -> tuple[Floats, Floats, Floats]:
    """A detector's candidates for an SVM: centres (n, 2), radii and (n, features)."""
    above, mask = threshold_patches(np.float32(kind.core_sign) * plane, kind.core)
    if detector == "rings":
        xy, radius, log_odds = ring_scores(plane, kind, shipped_networks())
        column, row = np.rint(xy).astype(int).T
        regions = grow_regions(above, xy, above[row, column], kind.core)
        return xy, radius, np.column_stack([regions.features, log_odds])
    regions = grow_regions(above, *contour_seeds(above, mask), kind.core)
    # Several contours on one bead grow into the same region.
    kept = distinct(regions.xy, -abs(regions.radius - kind.core), kind.core)
    return regions.xy[kept], regions.radius[kept] * kind.radius / kind.core, regions.features[kept]
