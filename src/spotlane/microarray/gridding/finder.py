"""From an image to its grid.

Lipori (2005) grids one cropped block at a time. Here the slide is one model: its blocks share a
lattice and a shape, so that each lends its evidence to the others.
"""

import math

import numpy as np

from spotlane.arrays import Floats, Mask
from spotlane.errors import AnalysisError
from spotlane.io.images import Image
from spotlane.microarray.grid import Grid
from spotlane.microarray.gridding.blockwise import regrid_blocks
from spotlane.microarray.gridding.deformation import map_deformation
from spotlane.microarray.gridding.extent import pad
from spotlane.microarray.gridding.fit import Fit
from spotlane.microarray.gridding.lattice import Lattice, choose_axes
from spotlane.microarray.gridding.layout_fit import Plan, fit_layout
from spotlane.microarray.gridding.pyramid import Pyramid, to_image, to_octave
from spotlane.microarray.gridding.seating import Chart
from spotlane.microarray.gridding.sightings import ANCHOR, Sightings, sight_spots
from spotlane.microarray.gridding.structure import OPEN, find_blocks
from spotlane.microarray.gridding.survey import NO_GRID, SMALLEST_SIDE, survey
from spotlane.microarray.gridding.verdict import block_confidence, inspect, require_an_array
from spotlane.microarray.layout import Layout
from spotlane.microarray.settings import MicroarraySettings

SIGNS = {"auto": (1, -1), "bright": (1,), "dark": (-1,)}
# The MAP step's prior deviation, and how far it looks, in pitches.
MAP_DEVIATION, MAP_REACH = 1.0, 0.25
# Positions that would cover the image more often than this cannot be meant for it.
MOST_COVER = 4


def find_grid(image: Image, settings: MicroarraySettings, layout: Layout | None = None) -> Grid:
    """Find every position of the array in an image.

    A layout, or else `settings.blocks` and `settings.spots`, is obeyed; whatever they leave open is
    found. Raises AnalysisError if the image shows no grid, or not the layout's.
    """
    shape = image.pixels.shape[1:]
    if min(shape) < SMALLEST_SIDE:
        raise AnalysisError(NO_GRID)
    pyramid = Pyramid(image.pixels)
    seen = survey(pyramid, SIGNS[settings.polarity], _single_block(settings, layout))
    spots = sight_spots(pyramid, seen)
    lattice = choose_axes(spots.basis, spots.xy[spots.support > ANCHOR], spots.radius)
    _check_room(lattice, shape, settings, layout)

    if layout is None:
        fit = _fit_counts(spots, lattice.oriented(settings.orientation), settings, shape)
        findings = inspect(fit, shape, shape_given=settings.spots is not None)
        exists, numbers = fit.blocks.masks, np.arange(len(fit.blocks.origins)) + 1
    else:
        plan = Plan.of(layout, settings.blocks)
        fit, findings = fit_layout(spots, lattice, plan, settings.orientation, image)
        exists, numbers = plan.exists, np.array([block.number for block in layout.blocks])
    require_an_array(fit, shape_given=bool(layout or settings.spots))

    block, row, column = np.nonzero(exists)
    ceiling = min((finding.confidence for finding in findings), default=1.0)
    grid = Grid(
        address=np.column_stack([numbers[block], row + 1, column + 1]),
        xy=_deform(fit, exists),
        steps=fit.blocks.lattice.steps,
        radius=spots.radius,
        dark=seen.sign < 0,
        confidence=np.minimum(block_confidence(fit), ceiling),
        stagger=fit.blocks.lattice.stagger[0],
        warnings=tuple(finding.message for finding in findings),
    )
    return grid if settings.gridding == "slide" else regrid_blocks(image, grid, settings.gridding)


def _single_block(settings: MicroarraySettings, layout: Layout | None) -> tuple[int, int] | None:
    """The rows and columns, if they are known and the array may be one block."""
    if layout is None:
        return settings.spots if settings.blocks in (None, (1, 1)) else None
    first, *others = layout.blocks
    return None if others else (first.rows, first.columns)


def _check_room(
    lattice: Lattice, shape: tuple[int, ...], settings: MicroarraySettings, layout: Layout | None
) -> None:
    if layout is not None:
        count = sum(block.rows * block.columns for block in layout.blocks)
    else:
        count = math.prod((*(settings.blocks or ()), *(settings.spots or ())))
    room = math.prod(shape) / abs(np.linalg.det(lattice.steps))
    if count > MOST_COVER * room:
        raise AnalysisError(
            f"The image has room for about {room:,.0f} of its spots, not for {count:,}. "
            "Check the layout, or the numbers of blocks and spots."
        )


def _fit_counts(
    spots: Sightings, lattice: Lattice, settings: MicroarraySettings, shape: tuple[int, ...]
) -> Fit:
    """Fit equal blocks, of the given number and shape if there are any."""
    counts, limit = (pair[::-1] if pair else OPEN for pair in (settings.blocks, settings.spots))
    fit = find_blocks(Chart(spots, lattice), lattice, [counts], limit)
    if settings.spots is None:
        return fit
    masks = np.ones((len(fit.blocks.origins), *settings.spots), bool)
    return pad(fit, masks, shape)


def _deform(fit: Fit, exists: Mask) -> Floats:
    """The positions in pixels. Each leaves the smooth mesh as far as its own spot warrants."""
    spots, lattice = fit.chart.spots, fit.blocks.lattice
    xy = lattice.to_pixels(fit.mesh.uv[fit.mesh.inner][exists])
    spot = fit.mesh.spot[fit.mesh.inner][exists]
    shows = spot >= 0
    pitch = np.hypot(*spots.basis.T).min() / 2**spots.octave
    start = to_octave(xy[shows], spots.octave)
    moved = map_deformation(spots.omt, start, MAP_DEVIATION * pitch, MAP_REACH * pitch)
    # From nothing for what is probably dirt (a weight of 1/4) to all for a probable spot (3/4).
    trust = np.clip(2 * spots.weight[spot[shows], None] - 0.5, 0, 1)
    xy[shows] += trust * (to_image(moved, spots.octave) - xy[shows])
    return xy
