"""The shift between the channels of a scan, from the spots that they share."""

import numpy as np

from spotlane.arrays import Floats
from spotlane.imaging.subpixel import peak_offsets
from spotlane.microarray.background import Background

# A smaller shift (px) does less harm than interpolating the pixels would.
NEGLIGIBLE = 0.15
CELLS_USED = 120
SMOOTHING = 1.0  # px
# In pitches. Farther off, a spot could be paired with its neighbour.
LARGEST_SHIFT = 0.4
# Two channels that correlate less than this at their best shift do not show the same spots.
LEAST_LIKENESS = 0.15


def refine_shifts(applied: Floats, background: Background, pitch: float) -> Floats:
    """(channels, 2): the (x, y) pixels by which each channel's spots lie off the first one's.

    The cells behind `background` were cut with the shifts `applied`.
    """
    net = background.net[
        np.flatnonzero(np.isfinite(background.level[:, 0]))[
            :: len(background.net) // CELLS_USED + 1
        ]
    ]
    shifts = applied.copy()
    if len(shifts) == 1 or not len(net):
        return shifts
    side = net.shape[2]
    # Edges place a spot more sharply than its bulk, and single pixels are mostly noise.
    waves = (2 * np.pi) ** 2 * (np.fft.fftfreq(side)[:, None] ** 2 + np.fft.rfftfreq(side) ** 2)
    taper = np.outer(np.hanning(side), np.hanning(side)) ** 0.5
    spectra = np.fft.rfft2(net * taper) * np.sqrt(waves) * np.exp(-waves * SMOOTHING**2 / 2)
    # Each cell gets one vote, however bright its spot or its dust.
    length = np.sqrt(2) * np.linalg.norm(spectra, axis=(2, 3), keepdims=True) / side
    spectra = np.divide(spectra, length, out=np.zeros_like(spectra), where=length > 0)
    reach = int(np.clip(LARGEST_SHIFT * pitch, 2, side // 3))
    for channel in range(1, len(shifts)):
        cross = np.mean(spectra[:, channel] * spectra[:, 0].conj(), axis=0)
        likeness = np.roll(np.fft.irfft2(cross, (side, side)), (reach, reach), (0, 1))
        shifts[channel] += _peak(likeness[: 2 * reach + 1, : 2 * reach + 1])
    return np.where(np.abs(shifts) < NEGLIGIBLE, 0.0, shifts)


def _peak(likeness: Floats) -> tuple[float, float]:
    """The (x, y) of the maximum from the middle of a square; (0, 0) if there is no true peak."""
    row, column = np.unravel_index(likeness.argmax(), likeness.shape)
    last = len(likeness) - 1
    if likeness.max() < LEAST_LIKENESS or {int(row), int(column)} & {0, last}:
        return 0.0, 0.0
    x, y = peak_offsets(likeness, np.r_[column], np.r_[row])[0] + [column, row] - last / 2
    return float(x), float(y)
