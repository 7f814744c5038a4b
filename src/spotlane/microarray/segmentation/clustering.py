"""Shao's combinational clustering, and the four methods that its paper compares it with.

Shao et al. (2015), PLoS ONE 10(8): e0133025. All five see the contrast-enhanced cell, and take the
rest of the cell as the background. Intensities are then read from the raw pixels.
"""

from collections.abc import Callable
from functools import wraps

import cv2
import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats, Mask
from spotlane.kernels import kernel
from spotlane.microarray.background import Background
from spotlane.microarray.cells import Cells
from spotlane.microarray.model import SpotModel
from spotlane.microarray.segmentation.presence import Presence
from spotlane.microarray.segmentation.segments import Segmenter, Segments

Masks = Mask
Enhanced = NDArray[np.float32]

ALPHA = 0.3  # the paper asks for a value below a third
MOST_ROUNDS = 30
# A foreground below this share of the cell has failed. That suits dense arrays; on sparse ones
# the whole spot is smaller, so this share of the expected spot is enough too.
LEAST_OF_CELL, LEAST_OF_SPOT = 0.3, 0.7
CANNY_THRESHOLDS = (100, 250)  # gradients of a cell that is stretched to 8 bits


def _on_enhanced_cells(method: Callable[[Enhanced, Cells], Masks]) -> Segmenter:
    @wraps(method)
    def segment(cells: Cells, _: Background, presence: Presence, model: SpotModel) -> Segments:
        assert model.contrast is not None
        outline = method(model.contrast.enhance(cells.pixels), cells) & cells.own
        expected = cells.pinned | ~outline.any((1, 2)) | ~(cells.own & ~outline).any((1, 2))
        outline[expected] = presence.disc[expected]
        return Segments(outline, ground=cells.own & ~outline)

    return segment


@_on_enhanced_cells
def shao(enhanced: Enhanced, cells: Cells) -> Masks:
    """Moving k-means; joined with k-means where that finds too little; else the expected circle."""
    disc = cells.discs()
    enough = np.minimum(LEAST_OF_CELL * cells.own.sum((1, 2)), LEAST_OF_SPOT * disc.sum((1, 2)))
    spot = _cluster(enhanced, cells, ALPHA)
    spot |= _cluster(enhanced, cells, 0.0) & (spot.sum((1, 2)) < enough)[:, None, None]
    return np.where((spot.sum((1, 2)) < enough)[:, None, None], disc, spot)


@_on_enhanced_cells
def k_means(enhanced: Enhanced, cells: Cells) -> Masks:
    """The brighter of two clusters."""
    return _cluster(enhanced, cells, 0.0)


@_on_enhanced_cells
def moving_k_means(enhanced: Enhanced, cells: Cells) -> Masks:
    """The brighter of two clusters that are kept from growing too unequal in their spread."""
    return _cluster(enhanced, cells, ALPHA)


@_on_enhanced_cells
def threshold(enhanced: Enhanced, cells: Cells) -> Masks:
    """The pixels above Otsu's threshold for the cell."""
    spot = np.zeros_like(cells.own)
    for mask, grey, own in zip(spot, _grey(enhanced, cells), cells.own, strict=True):
        if own.any():
            mask[:] = grey > cv2.threshold(grey[own], 0, 1, cv2.THRESH_OTSU)[0]
    return spot


@_on_enhanced_cells
def edge(enhanced: Enhanced, cells: Cells) -> Masks:
    """The largest area that Canny's edges enclose."""
    spot = np.zeros(cells.own.shape, np.uint8)
    for mask, grey in zip(spot, _grey(enhanced, cells), strict=True):
        edges = cv2.morphologyEx(
            cv2.Canny(grey, *CANNY_THRESHOLDS), cv2.MORPH_CLOSE, np.ones((3, 3))
        )
        if contours := cv2.findContours(edges, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            cv2.fillPoly(mask, [max(contours, key=cv2.contourArea)], 1)
    return spot > 0


def _grey(enhanced: Enhanced, cells: Cells) -> NDArray[np.uint8]:
    """The channels' sum, stretched over 8 bits within each cell and black outside it."""
    grey = enhanced.sum(1)
    grey -= grey.min((1, 2), keepdims=True)
    grey *= cells.own
    return np.asarray(255 * grey / np.maximum(grey.max((1, 2), keepdims=True), 1), np.uint8)


def _cluster(enhanced: Enhanced, cells: Cells, alpha: float) -> Masks:
    """Split each cell on a pixel's row, column, squared distance from the centre and channels."""
    spot = np.zeros_like(cells.own)
    for mask, planes, own, (x, y) in zip(spot, enhanced, cells.own, cells.centre, strict=True):
        if own.any():
            row, column = np.nonzero(own)
            place = [row, column, (row - y) ** 2 + (column - x) ** 2]
            mask[own] = two_means(np.stack([*place, *planes[:, own]], 1), planes.sum(0)[own], alpha)
    return spot


def two_means(features: Floats, brightness: NDArray[np.float32], alpha: float) -> Masks:
    """Which of (pixels, features) belong to the brighter of two clusters.

    The clusters start at the darkest and the brightest pixel. With `alpha` above 0 this is moving
    k-means (Mashor, 2000), which hands pixels over until the smaller fitness, a cluster's sum of
    squared distances, is at least `alpha` times the larger; `alpha` halves with each try.
    """
    centres = features[[brightness.argmin(), brightness.argmax()]]
    member, fitness = np.zeros(len(features), np.bool_), np.zeros(2)
    for _ in range(1 if alpha else MOST_ROUNDS):
        if not _assign(features, centres, member):
            break
        _refit(features, member, centres, fitness)
    for attempt in range(MOST_ROUNDS):
        if fitness.min() >= alpha / 2**attempt * fitness.max():
            break
        for move in range(MOST_ROUNDS):
            if fitness.min() >= alpha / 2**move * fitness.max():
                break
            # The half of the looser cluster that faces the other one changes sides.
            loose = int(fitness.argmax())
            facing = (features - centres[loose]) @ (centres[1 - loose] - centres[loose]) > 0
            member[(member == loose) & facing] = not loose
            _refit(features, member, centres, fitness)
        _assign(features, centres, member)
        _refit(features, member, centres, fitness)
    return member


@kernel
def _assign(features: Floats, centres: Floats, member: Masks) -> bool:
    """Give each pixel to the nearer centre; say whether any changed sides."""
    changed = False
    for i in range(len(features)):
        lead = 0.0
        for f in range(features.shape[1]):
            lead += (features[i, f] - centres[0, f]) ** 2 - (features[i, f] - centres[1, f]) ** 2
        changed |= member[i] != (lead > 0)
        member[i] = lead > 0
    return changed


@kernel
def _refit(
    features: Floats,
    member: Masks,
    centres: Floats,
    fitness: Floats,
) -> None:
    for cluster in range(2):
        fitness[cluster] = 0.0
        for f in range(features.shape[1]):
            count, total, squares = 0, 0.0, 0.0
            for i in range(len(features)):
                if member[i] == cluster:
                    count += 1
                    total += features[i, f]
                    squares += features[i, f] ** 2
            if count:
                centres[cluster, f] = total / count
                fitness[cluster] += squares - total**2 / count
