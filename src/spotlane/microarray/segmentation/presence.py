"""Is there a spot at all? Asked first, since any method finds a foreground even in noise."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats, Mask
from spotlane.kernels import kernel
from spotlane.microarray.background import Background
from spotlane.microarray.cells import Cells
from spotlane.microarray.model import SpotModel
from spotlane.microarray.selection import list_pixels, median_of, sample_pixels

# Standard errors above the background. Noise alone gets there at about 1 position in 10,000.
PRESENT = 4.0
# An outline fitted to a spot with less evidence follows the noise and inflates the signal.
TRACEABLE = 7.0
# No independent pixel counts for more SDs than this, so that a speck cannot pass for a spot.
PIXEL_CAP = 3.0
# Every channel has some weight in the blend, also where none of them shows a spot.
LEAST_WEIGHT = 0.3
# The collar, in radii. It may be this bright against the disc's median or, as a thin ring has a
# low median, against the disc's mean.
COLLAR = (1.25, 2.0)
MOST_OF_MEDIAN, MOST_OF_MEAN = 0.6, 0.25
# Glare comes from one side: this share of the collar may outshine the disc by 1.5 SDs.
MOST_BRIGHTER = 0.22


@dataclass(frozen=True, eq=False)
class Presence:
    """What n cells show where their spots are expected.

    Attributes:
        disc: (n, S, S) the expected spot.
        evidence: (n,) by how many standard errors that disc outshines the background.
        flooded: (n,) True where the disc is hardly brighter than the collar around it: its light
            is a neighbour's glare or a smear, and no spot.
        blend: (n, S, S) the channels, weighted by how well they show the spot, in SDs of the
            background.
    """

    disc: Mask
    evidence: Floats
    flooded: Mask
    blend: NDArray[np.float32]

    @property
    def traceable(self) -> Mask:
        """(n,) True where there is a spot clear enough to have its outline traced."""
        return (self.evidence >= TRACEABLE) & ~self.flooded


def assess_presence(cells: Cells, background: Background, model: SpotModel) -> Presence:
    """Test each position on pixels that were chosen before they were seen."""
    disc = cells.discs() & cells.own
    blend = np.zeros(disc.shape, np.float32)
    capped, area = np.empty(background.noise.shape), np.empty(len(disc))
    caps = PIXEL_CAP * np.sqrt(model.correlation)
    _blend(background.net, background.noise, caps, disc, blend, capped, area)
    variance = np.outer(1 / area + 1 / np.maximum(background.count, 1), model.correlation)
    evidence = np.linalg.norm(np.maximum(capped, 0) / np.sqrt(variance), axis=1)
    collar = cells.own & cells.discs(COLLAR[1]) & ~cells.discs(COLLAR[0])
    flooded = np.empty(len(disc), np.bool_)
    _find_flooded(blend, disc, collar, flooded)
    return Presence(disc, evidence, flooded, blend)


@kernel
def _find_flooded(
    blend: NDArray[np.float32],
    disc: Mask,
    collar: Mask,
    flooded: Mask,
) -> None:
    size = disc.shape[1] ** 2
    places, values = np.empty(size + 1, np.uint32), np.empty(size, np.float32)
    for n in range(len(blend)):
        light, total = blend[n].ravel(), 0.0
        area = list_pixels(disc[n], places)
        for place in places[:area]:
            total += light[place]
        middle = median_of(values, sample_pixels(light, places, area, values))
        allowed = max(MOST_OF_MEDIAN * middle, MOST_OF_MEAN * total / area)
        sampled = sample_pixels(light, places, list_pixels(collar[n], places), values)
        brighter, level = 0, max(middle, total / area) + 1.5
        for value in values[:sampled]:
            brighter += value > level
        flooded[n] = median_of(values, sampled) > allowed or brighter > MOST_BRIGHTER * sampled


@kernel
def _blend(
    net: NDArray[np.float32],
    noise: Floats,
    caps: Floats,
    disc: Mask,
    blend: NDArray[np.float32],
    capped: Floats,
    area: Floats,
) -> None:
    weights = np.empty(net.shape[1])
    for n in range(len(net)):
        inside, target = disc[n].ravel(), blend[n].ravel()
        length = 0.0
        for c in range(len(weights)):
            flat, cap = net[n, c].ravel(), caps[c] * noise[n, c]
            count, total, bounded = 0, 0.0, 0.0
            for place in range(flat.size):
                if inside[place]:
                    count += 1
                    total += flat[place]
                    bounded += min(max(flat[place], -cap), cap)
            area[n] = max(count, 1)
            capped[n, c] = bounded / (area[n] * noise[n, c])
            weights[c] = max(total / (area[n] * noise[n, c]), LEAST_WEIGHT)
            length += weights[c] ** 2
        for c in range(len(weights)):
            flat, weight = net[n, c].ravel(), np.float32(weights[c] / np.sqrt(length) / noise[n, c])
            for place in range(flat.size):
                target[place] += weight * flat[place]
