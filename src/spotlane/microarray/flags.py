"""The doubts that a spot can carry, and the rules that raise them."""

import numpy as np

from spotlane.arrays import Mask
from spotlane.flags import ExplainedFlag
from spotlane.microarray.measurement import Measurements
from spotlane.microarray.model import SpotModel
from spotlane.microarray.segmentation.presence import PRESENT, TRACEABLE

LEAST_IN_VIEW = 0.6  # of the expected disc
MOST_SATURATED = 0.05  # of a channel's pixels: below it, the mean is hardly lowered
MOST_DIRT = 0.25  # of the outline's pixels
# Glass this many times as uneven as the slide's is itself dirty. Only a strong spot shrugs it off.
ROUGHEST_GLASS, LEAST_SNR_ON_ROUGH_GLASS = 6.0, 6.0
SIZES = (0.5, 1.6)  # diameters over the typical one
LEAST_ROUNDNESS = 0.85  # an ellipse 1.8 times as long as it is wide


class Flag(ExplainedFlag):
    """Each spot has one flag: the first of these that applies."""

    BAD = ("bad", "A person rejected the spot.")
    DOUBTFUL_GRID = (
        "doubtful_grid",
        "Its block may be seated on the wrong rows or columns. Check it in review.",
    )
    OUT_OF_VIEW = (
        "out_of_view",
        "Much of the spot, or all its background, is off the image or covered.",
    )
    EMPTY = ("empty", "The layout says that nothing was printed here.")
    CONTAMINATED = (
        "contaminated",
        "Dirt or glare covers or surrounds it, or makes its colour patchy.",
    )
    ABSENT = ("absent", "Nothing stands out from the background. The expected disc was measured.")
    SATURATED = (
        "saturated",
        "Over 5% of its pixels are clipped in a channel, so that signal is too low.",
    )
    MISSHAPEN = (
        "misshapen",
        "It is far from round, or under 0.5 or over 1.6 times the typical diameter.",
    )
    OK = ("ok", "No doubt was found, or a person accepted the spot.")


def find_doubts(measured: Measurements, model: SpotModel) -> dict[Flag, Mask]:
    """For each flag that the pixels can raise, an (n,) mask of the spots that earn it."""
    size = np.sqrt(measured.area / np.pi) / model.radius
    significance = np.linalg.norm(np.maximum(measured.signal / measured.error, 0), axis=1)
    # Dirt that was cut out leaves a faint fringe, so what remains must be twice as sure.
    needed = PRESENT * np.where(measured.pixels < measured.area, 2, 1)
    faint = (significance < needed) & (measured.signal < measured.noise).all(1)
    buried = (measured.noise > ROUGHEST_GLASS * model.noise) & (
        measured.signal < LEAST_SNR_ON_ROUGH_GLASS * measured.noise
    )
    return {
        Flag.OUT_OF_VIEW: (measured.in_view < LEAST_IN_VIEW) | np.isnan(measured.background[:, 0]),
        Flag.CONTAMINATED: (measured.pixels < (1 - MOST_DIRT) * measured.area)
        | (measured.mottle > model.most_mottle)
        | buried.any(1)
        | (measured.flooded & (measured.evidence >= TRACEABLE)),
        Flag.ABSENT: (measured.evidence < PRESENT) | faint | measured.flooded,
        Flag.SATURATED: (measured.saturated > MOST_SATURATED).any(1),
        Flag.MISSHAPEN: (size < SIZES[0])
        | (size > SIZES[1])
        | (measured.roundness < LEAST_ROUNDNESS),
    }
