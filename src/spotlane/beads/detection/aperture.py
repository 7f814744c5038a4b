"""From the mean of a bead's inner disc to the mean of the whole bead.

The inner disc is the steadier measure of one bead, but it overstates a bead that is brightest in
its middle and understates a blurred one, so it changes with the focus. The clearest beads of a
picture show by how much: photometry's aperture correction.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from spotlane.arrays import Floats
from spotlane.beads.detection.photometry import DISC, Photometry, row_quantiles, skirt

# Examples have this share of the brightest tenth's signal. The very brightest alone would be
# those whose background happened to read low.
_CLEAR, _MOST_EXAMPLES = 0.3, 96
# A bead is sampled in annuli of equal width, in units of the radius of its skirt.
_EDGES = np.linspace(0, 1, 17)
_POINTS = np.outer((_EDGES[1:] + _EDGES[:-1]) / 2, np.exp(2j * np.pi * np.arange(12) / 12))


def aperture_correction(
    plane: NDArray[np.float32],
    xy: Floats,
    radius: Floats,
    light: Photometry,
    sign: int,
    ceiling: float,
) -> float:
    """A typical bead's whole light over its area, as a multiple of its inner disc's signal.

    `light` is what `measure_beads` gave for the beads at `xy` (n, 2). Those that reach the
    `ceiling` have lost their shape, and are passed over.
    """
    sound = np.flatnonzero((light.signal > 0) & (light.peak < ceiling))
    if not len(sound):
        return 1.0
    ranked = sound[np.argsort(-light.signal[sound], kind="stable")]
    clear = ranked[light.signal[ranked] >= _CLEAR * light.signal[ranked[len(ranked) // 10]]]
    examples = clear[:: len(clear) // _MOST_EXAMPLES + 1]
    size = float(np.median(radius[examples]))

    # Arrays are (annuli, angles, examples).
    offsets = _POINTS[:, :, None] * skirt(radius[examples])
    points = xy[examples] + np.stack([offsets.real, offsets.imag], axis=-1)
    column, row = np.moveaxis(np.rint(points).astype(int), -1, 0)
    pixels = plane[row.clip(0, plane.shape[0] - 1), column.clip(0, plane.shape[1] - 1)]
    shares = sign * (pixels - light.background[examples]) / light.signal[examples]

    # Beyond a bead's edge, a point counts only if it lies in no second bead's skirt.
    outer = abs(offsets) > radius[examples]
    shared = KDTree(xy).query(points[outer], [2], distance_upper_bound=float(skirt(size)))[0][:, 0]
    shares[outer] = np.where(np.isfinite(shared), np.nan, shares[outer])
    profile = np.nan_to_num(row_quantiles(shares.reshape(len(_POINTS), -1), 0.5))
    correction = profile @ np.diff(_EDGES**2) * (skirt(size) / size) ** 2
    # A bead holds at least its disc's light, and its mean is no brighter than its brightest part.
    return float(np.clip(correction, DISC**2, max(profile.max(), 1)))
