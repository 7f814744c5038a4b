"""From an image to its grid."""

import numpy as np

from spotlane.errors import AnalysisError
from spotlane.io.images import Image
from spotlane.microarray.grid import Grid
from spotlane.microarray.gridding.arrangement import arrange
from spotlane.microarray.gridding.deformation import bend, map_deformation
from spotlane.microarray.gridding.extent import pad, trim
from spotlane.microarray.gridding.lattice import choose_axes
from spotlane.microarray.gridding.pyramid import Pyramid, to_image, to_octave
from spotlane.microarray.gridding.seating import Blocks, Chart
from spotlane.microarray.gridding.sightings import ANCHOR, sight_spots
from spotlane.microarray.gridding.survey import NO_GRID, SMALLEST_SIDE, survey
from spotlane.microarray.layout import Layout
from spotlane.microarray.settings import MicroarraySettings

SIGNS = {"auto": (1, -1), "bright": (1,), "dark": (-1,)}


def find_grid(image: Image, settings: MicroarraySettings, layout: Layout | None = None) -> Grid:
    """Find every position of the array in an image."""
    if min(image.pixels.shape[1:]) < SMALLEST_SIDE:
        raise AnalysisError(NO_GRID)
    pyramid = Pyramid(image.pixels)
    seen = survey(pyramid, SIGNS[settings.polarity])
    spots = sight_spots(pyramid, seen)
    lattice = choose_axes(spots.basis, spots.xy[spots.support > ANCHOR], spots.radius)
    chart = Chart(spots, lattice)
    shape = (layout.blocks[0].rows, layout.blocks[0].columns) if layout else settings.spots
    limit = shape[::-1] if shape else (None, None)
    counts = settings.blocks[::-1] if settings.blocks else (None, None)
    plan = arrange(chart.uv, spots.support, [counts], limit)
    origins = plan.centres.reshape(-1, 2) - (np.array(plan.size) - 1) / 2
    blocks = Blocks(
        lattice, origins, np.ones((len(origins), *plan.size[::-1]), bool), np.ones(len(origins))
    )
    blocks = trim(chart, blocks, limit)
    if shape:
        blocks = pad(chart, blocks, np.ones((len(origins), *shape), bool), pyramid.shape)
    mesh = bend(chart, blocks)
    xy = lattice.to_pixels(mesh.uv.reshape(-1, 2))
    address = np.argwhere(blocks.masks) + 1
    return Grid(
        address,
        xy,
        lattice.steps,
        spots.radius,
        seen.sign < 0,
        blocks.confidence,
        blocks.lattice.stagger[0],
    )
