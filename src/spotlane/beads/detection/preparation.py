"""Getting a picture ready for either detector."""

from dataclasses import dataclass

import numpy as np

from spotlane.arrays import Floats, Indices, Mask, Plane
from spotlane.beads.detection.impulses import repair_impulses
from spotlane.beads.detection.network import shipped_networks
from spotlane.beads.detection.survey import BeadKind, survey
from spotlane.beads.settings import DetectionSettings
from spotlane.io.images import SMALLEST_SIDE, Image

# In radii. A bead whose centre is nearer to the edge shows too little to be placed or measured.
_EDGE_MARGIN = 1 / 3


@dataclass(frozen=True)
class Prepared:
    """A picture as the detectors see it.

    Attributes:
        whole: The (H, W) mean of the channels, with impulses repaired.
        plane: The part of it inside any frame of padding. Candidates have its coordinates.
        origin: The (x, y) of that part in the whole.
        valid: False on the NaN or transparent pixels of `plane`; None if there are none.
        kind: The typical bead.
    """

    whole: Plane
    plane: Plane
    origin: Indices
    valid: Mask | None
    kind: BeadKind

    def holds(self, xy: Floats) -> Mask:
        """Which beads at (n, 2) points of `plane` lie well inside it, on a valid pixel."""
        middle = (np.array(self.plane.shape[::-1]) - 1) / 2
        inside = (abs(xy - middle) <= middle + 0.5 - _EDGE_MARGIN * self.kind.radius).all(1)
        if self.valid is not None:
            column, row = np.rint(xy[inside]).astype(int).T
            inside[inside] = self.valid[row, column]
        return np.asarray(inside)


def prepare(image: Image, settings: DetectionSettings) -> Prepared:
    pixels = image.pixels
    whole = repair_impulses(pixels[0] if len(pixels) == 1 else pixels.mean(0, dtype=np.float32))
    rows, columns = _inside_padding(whole), _inside_padding(whole.T)
    plane = np.ascontiguousarray(whole[rows, columns])
    valid = None if image.valid is None else image.valid[rows, columns]
    kind = survey(plane, shipped_networks().alone, settings)
    return Prepared(whole, plane, np.array([columns.start, rows.start]), valid, kind)


def _inside_padding(plane: Plane) -> slice:
    """The rows between any padding. Its edge would round off each cut bead into a small one."""
    start, stop = _padding_rows(plane), len(plane) - _padding_rows(plane[::-1])
    return slice(start, stop) if stop - start >= SMALLEST_SIDE else slice(0, len(plane))


def _padding_rows(plane: Plane) -> int:
    """The number of leading rows of one value, unless that value is simply the background."""
    fill = plane[0, 0]
    for count, row in enumerate(plane):
        if (differs := row != fill).any():
            if not count:
                break
            picture = np.flatnonzero((plane[count::SMALLEST_SIDE] != fill).any(0))
            return count if differs.sum() > len(picture) / 2 else 0
    return 0
