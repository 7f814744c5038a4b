"""The papers' methods on a whole slide.

Both grid one block that a person has cropped, and Lipori's also asks for the spots' radii. The
model of the slide stands in for that person; each block's rows and columns are then the paper's.
"""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from spotlane.arrays import Floats, Plane
from spotlane.errors import AnalysisError
from spotlane.io.images import Image
from spotlane.kernels import map_threads
from spotlane.microarray.contrast import Contrast
from spotlane.microarray.grid import Grid
from spotlane.microarray.gridding import lipori, shao
from spotlane.microarray.gridding.omt import ANNULUS

# In pitches: how far a crop reaches beyond the outer spots' centres.
CROP_MARGIN = 0.9


def regrid_blocks(image: Image, grid: Grid, method: str) -> Grid:
    """Grid each block again by "lipori" or "shao".

    A block on which the method fails, or finds other rows and columns than the slide has, keeps its
    positions and loses its confidence.
    """
    grid_block = _method(image, grid, method)
    starts = np.searchsorted(grid.address[:, 0], grid.blocks)

    def regrid(rows: slice) -> Floats | None:
        xy = grid.xy[rows]
        planes, corner = _crop(image, xy, grid)
        try:
            found = grid_block(planes) + corner
        except AnalysisError:
            return None
        if sorted(found.shape[:2]) != sorted(grid.address[rows, 1:].max(axis=0)):
            return None
        # The papers count from the image's top left, whichever way the slide lies.
        turns = [
            np.rot90(side, k).reshape(-1, 2) for side in (found, found[::-1]) for k in range(4)
        ]
        nearest = min(turns, key=lambda turn: np.abs(turn - xy).sum())
        return nearest if np.median(np.hypot(*(nearest - xy).T)) < grid.pitch / 2 else None

    blocks = [slice(*ends) for ends in zip(starts, [*starts[1:], None], strict=True)]
    outcomes = map_threads(regrid, blocks)
    failed = np.array([xy is None for xy in outcomes])
    xy = [grid.xy[rows] if new is None else new for rows, new in zip(blocks, outcomes, strict=True)]
    warnings = grid.warnings
    if failed.any():
        warnings += (
            f"{method.title()}'s gridding failed on {failed.sum()} of {len(blocks)} blocks. "
            "They keep the positions of the default gridding, and are flagged.",
        )
    return replace(grid, xy=np.vstack(xy), confidence=grid.confidence * ~failed, warnings=warnings)


def _method(image: Image, grid: Grid, name: str) -> Callable[[Plane], Floats]:
    """The function that takes a (C, H, W) crop with bright spots to its grid."""
    if name == "lipori":
        inner, outer = (share * grid.radius for share in ANNULUS)
        return lambda planes: lipori.grid_block(planes.sum(axis=0), inner, outer)
    contrast = Contrast.of(image.pixels, grid.dark)
    return lambda planes: shao.grid_block(contrast.enhance(planes).sum(axis=0))


def _crop(image: Image, xy: Floats, grid: Grid) -> tuple[Plane, Floats]:
    """One block, with bright spots and its neighbours blanked, and the crop's corner."""
    margin = CROP_MARGIN * grid.pitch
    last = np.array(image.pixels.shape[:0:-1]) - 1
    left, top = corner = np.clip(xy.min(axis=0) - margin, 0, last).astype(int)
    right, bottom = np.clip(xy.max(axis=0) + margin, 0, last).astype(int) + 1
    planes = image.pixels[:, top:bottom, left:right] * np.float32(-1 if grid.dark else 1)
    outline = cv2.convexHull(np.rint(xy - corner).astype(np.int32))
    inside = np.zeros(planes.shape[1:], np.uint8)
    cv2.fillConvexPoly(inside, outline, 1)
    cv2.polylines(inside, [outline], True, 1, max(round(2 * margin), 1))
    ground = np.quantile(planes[:, ::3, ::3], 0.25, axis=(1, 2), keepdims=True)
    return np.where(inside > 0, planes, ground).astype(np.float32), corner.astype(float)
