"""Finding dust and fibres on a spot: pixels far too bright for it, or of another colour."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats, Mask
from spotlane.imaging.robust import MAD_TO_SIGMA
from spotlane.kernels import kernel
from spotlane.microarray.background import Background
from spotlane.microarray.model import SpotModel
from spotlane.microarray.segmentation.outline import DIRT_RATIO, DIRT_SDS
from spotlane.microarray.selection import SAMPLE, list_pixels, median_of, sample_pixels

# A speck has a blurred fringe, so its neighbours are dirt on this share of the evidence.
FRINGE = 0.4
# Outside the outline, light of this share of the spot's is dirt, as where a fibre runs on.
STRAY_RATIO = 0.8
# The channels of a scan never agree better than this, in pixels: edges are slightly coloured.
MISREGISTRATION = 0.15
# A pixel may differ from its spot's colour by this share of its light. Real dyes do.
COLOUR_PLAY = 0.01


def find_dirt(
    outline: Mask,
    blend: NDArray[np.float32],
    level: Floats,
    background: Background,
    model: SpotModel,
) -> tuple[Mask, Floats]:
    """The dirty pixels within (n, S, S) outlines, and how mottled the rest's colour is.

    `blend` is the spots' picture and `level` the (n,) brightness of their brightest rings.
    """
    dirt, mottle = np.zeros_like(outline), np.ones(len(outline))
    headroom = model.ceiling - background.level
    colours = (background.net, background.noise, headroom, model.gain, model.most_mottle)
    _find_dirt(outline, blend, level, *colours, dirt, mottle)
    return dirt, mottle


@kernel
def _find_dirt(
    outline: Mask,
    blend: NDArray[np.float32],
    level: Floats,
    net: NDArray[np.float32],
    noise: Floats,
    headroom: Floats,
    gain: Floats,
    most_mottle: float,
    dirt: Mask,
    mottle: Floats,
) -> None:
    side, channels = outline.shape[1], net.shape[1]
    places, values = np.empty(side**2 + 1, np.uint32), np.empty(side**2, np.float32)
    suspicion, tint = np.empty(side**2), np.empty(side**2, np.float32)
    colour = np.empty(channels)
    for n in range(len(outline)):
        light, planes = blend[n].ravel(), net[n].reshape(channels, side**2)
        count = list_pixels(outline[n], places)
        typical = max(level[n], median_of(values, sample_pixels(light, places, count, values)))
        # Suspicion is 0 at the spot's own brightness, and 1 where dirt is certain.
        margin = (DIRT_RATIO - 1) * typical + DIRT_SDS
        inside, stray = outline[n].ravel(), STRAY_RATIO * typical + DIRT_SDS
        for place in range(side**2):
            own = (light[place] - typical) / margin
            suspicion[place] = own if inside[place] else light[place] / stray

        if channels == 1 or not _spot_colour(planes, suspicion, places, count, values, colour):
            _mark(suspicion, places, count, dirt[n])
            continue
        _off_colour(planes, side, colour, noise[n], headroom[n], gain, places, count, tint)
        # A spot may be as uneven as the others on its slide before any pixel is blamed.
        scatter = MAD_TO_SIGMA * median_of(values, sample_pixels(tint, places, count, values))
        certain = DIRT_SDS * min(max(1.0, scatter), most_mottle)
        for place in places[:count]:
            suspicion[place] = max(suspicion[place], tint[place] / certain)
        _mark(suspicion, places, count, dirt[n])
        dirty, squares, kept = dirt[n].ravel(), 0.0, 0
        for place in places[:count]:
            if not dirty[place]:
                squares, kept = squares + tint[place] ** 2, kept + 1
        mottle[n] = np.sqrt(squares / max(kept, 1))


@kernel
def _spot_colour(
    planes: NDArray[np.float32],
    suspicion: Floats,
    places: NDArray[np.uint32],
    count: int,
    values: NDArray[np.float32],
    colour: Floats,
) -> bool:
    """Fill `colour` with each channel's share of the spot's light; False if it has no light."""
    total = 0.0
    for c in range(len(colour)):
        sampled = 0
        for i in range(0, count, max(count // SAMPLE, 1)):
            values[sampled] = planes[c, places[i]]
            sampled += suspicion[places[i]] < 1
        colour[c] = max(0.0, median_of(values, sampled))
        total += colour[c]
    for c in range(len(colour)):
        colour[c] /= total
    return total > 0


@kernel
def _off_colour(
    planes: NDArray[np.float32],
    side: int,
    colour: Floats,
    noise: Floats,
    headroom: Floats,
    gain: Floats,
    places: NDArray[np.uint32],
    count: int,
    tint: NDArray[np.float32],
) -> None:
    """Fill `tint` with the SDs by which each listed pixel departs from the spot's colour."""
    last = side**2 - 1
    for i in range(count):
        place: Any = np.int64(places[i])
        total = variance = across = down = 0.0
        clipped = False
        for c in range(len(colour)):
            total += planes[c, place]
            variance += noise[c] ** 2 + gain[c] * max(planes[c, place], 0)
            across += planes[c, min(place + 1, last)] - planes[c, max(place - 1, 0)]
            down += planes[c, min(place + side, last)] - planes[c, max(place - side, 0)]
            clipped |= planes[c, place] >= 0.98 * headroom[c]
        fringe = MISREGISTRATION**2 * (across**2 + down**2) / 4
        worst = 0.0
        for c in range(len(colour) if len(colour) > 2 else 1):  # two channels depart alike
            share, own = colour[c], noise[c] ** 2 + gain[c] * max(planes[c, place], 0)
            expected = (1 - share) ** 2 * own + share**2 * (variance - own)
            expected += (share * (1 - share)) ** 2 * fringe + (COLOUR_PLAY * total) ** 2
            worst = max(worst, (planes[c, place] - share * total) ** 2 / expected)
        tint[place] = 0.0 if clipped else np.sqrt(worst)


@kernel
def _mark(suspicion: Floats, places: NDArray[np.uint32], count: int, dirt: Mask) -> None:
    """Mark the listed pixels that are surely dirt, and the likely ones that lead on from them."""
    side, growing = len(dirt), True
    while growing:
        growing = False
        for place in places[:count]:
            if suspicion[place] <= FRINGE:
                continue
            y, x = place // side, place % side
            if not dirt[y, x]:
                for row in range(max(y - 1, 0), min(y + 2, side)):
                    for column in range(max(x - 1, 0), min(x + 2, side)):
                        dirt[y, x] |= dirt[row, column] | (suspicion[row * side + column] > 1)
                growing |= dirt[y, x]
