"""What all the spots of a slide have in common."""

from dataclasses import dataclass

from spotlane.arrays import Floats
from spotlane.microarray.contrast import Contrast


@dataclass(frozen=True, eq=False)
class SpotModel:
    """The typical spot and the scanner's noise, learnt once and kept through hand edits.

    Attributes:
        radius: Of a typical spot, in pixels.
        size_spread: The SD of the logarithm of the spots' radii.
        waviness: The RMS departure of an outline from its circle, over its radius.
        shift: (channels, 2): the (x, y) pixels by which each channel lies off the first.
        noise: (channels,): the usual SD of a background pixel.
        gain: (channels,): the variance that a unit of signal adds to a pixel.
        correlation: (channels,): how many pixels act as one, where blur or JPEG ties their noise.
        most_mottle: The most uneven colour that a clean spot has, where photon noise gives 1.
        ceiling: The value at which the pixels clip, negated for dark spots; inf if unknown.
        contrast: Shao's enhancement, for the methods that work on the enhanced image.
    """

    radius: float
    size_spread: float
    waviness: float
    shift: Floats
    noise: Floats
    gain: Floats
    correlation: Floats
    most_mottle: float
    ceiling: float
    contrast: Contrast | None = None

    @property
    def noise_floor(self) -> Floats:
        """(channels,): the least SD that a background is believed to have."""
        return self.noise / 2
