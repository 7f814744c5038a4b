"""Reading a picture at places where a map or another picture says that beads lie."""

from dataclasses import replace

import numpy as np

from spotlane.arrays import Floats, Mask
from spotlane.beads.detection import Beads, Photometry, measure_beads
from spotlane.io.images import Image

# In radii. Beads cannot overlap, so two centres this close are one bead's.
SAME_BEAD = 0.6


def inside(image: Image, xy: Floats, margin: Floats) -> Mask:
    """Which centres (n, 2) lie on the picture proper, with a margin (n,) on all four sides."""
    height, width = image.shape
    reach = margin[:, None]
    within = np.asarray(((xy - reach >= -0.5) & (xy + reach < [width - 0.5, height - 0.5])).all(1))
    if image.valid is not None:
        for step in ([1, 0], [-1, 0], [0, 1], [0, -1]):
            column, row = np.floor((xy + reach * step)[within] + 0.5).astype(int).T
            within[within] = image.valid[row, column]
    return within


def read_places(image: Image, beads: Beads, xy: Floats, radius: Floats) -> Photometry:
    """Measure places as the detected `beads` were. The signal is NaN where a centre is outside."""
    # A place that no transform reaches is put where it touches no pixel.
    xy = np.where(np.isfinite(xy), xy, -10 * radius[:, None] - 10)
    light = measure_beads(beads.plane, xy, radius, beads.sign, image.valid, beads.hollow)
    signal = np.where(inside(image, xy, 0 * radius), light.signal, np.nan)
    return replace(light, signal=beads.correction * signal, noise=beads.correction * light.noise)
