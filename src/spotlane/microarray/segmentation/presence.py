"""Is there a spot at all? Asked first, since any method finds a foreground even in noise."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spotlane.kernels import kernel
from spotlane.microarray.background import Background
from spotlane.microarray.cells import Cells
from spotlane.microarray.model import SpotModel

# Standard errors above the background. Noise alone gets there at about 1 position in 10,000.
PRESENT = 4.0
# No pixel counts for more SDs than this, so that a speck cannot pass for a spot.
PIXEL_CAP = 3.0
# Every channel has some weight in the blend, also where none of them shows a spot.
LEAST_WEIGHT = 0.3


@dataclass(frozen=True, eq=False)
class Presence:
    """What n cells show where their spots are expected.

    Attributes:
        disc: (n, S, S) the expected spot.
        evidence: (n,) by how many standard errors that disc outshines the background.
        blend: (n, S, S) the channels, weighted by how well they show the spot, in SDs of the
            background. It is zero outside the position's own cell.
    """

    disc: NDArray[np.bool_]
    evidence: NDArray[np.float64]
    blend: NDArray[np.float32]


def assess_presence(cells: Cells, background: Background, model: SpotModel) -> Presence:
    """Test each position on pixels that were chosen before they were seen."""
    disc = cells.discs() & cells.own
    blend = np.zeros(disc.shape, np.float32)
    capped, area = np.empty(background.noise.shape), np.empty(len(disc))
    _blend(background.net, background.noise, disc, cells.own, blend, capped, area)
    variance = np.outer(1 / area + 1 / np.maximum(background.count, 1), model.correlation)
    return Presence(disc, np.linalg.norm(np.maximum(capped, 0) / np.sqrt(variance), axis=1), blend)


@kernel
def _blend(
    net: NDArray[np.float32],
    noise: NDArray[np.float64],
    disc: NDArray[np.bool_],
    own: NDArray[np.bool_],
    blend: NDArray[np.float32],
    capped: NDArray[np.float64],
    area: NDArray[np.float64],
) -> None:
    weights = np.empty(net.shape[1])
    for n in range(len(net)):
        inside, mine, target = disc[n].ravel(), own[n].ravel(), blend[n].ravel()
        length = 0.0
        for c in range(len(weights)):
            flat, cap = net[n, c].ravel(), PIXEL_CAP * noise[n, c]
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
                target[place] += weight * flat[place] * mine[place]
