"""The methods that give a spot a shape: a fixed circle, a fitted circle or a traced outline."""

from spotlane.arrays import Mask
from spotlane.microarray.background import Background
from spotlane.microarray.cells import Cells
from spotlane.microarray.model import SpotModel
from spotlane.microarray.segmentation.dirt import find_dirt
from spotlane.microarray.segmentation.outline import Outlines, trace_outlines
from spotlane.microarray.segmentation.presence import Presence
from spotlane.microarray.segmentation.segments import Segments


def fixed_circle(cells: Cells, *_: object) -> Segments:
    """The typical disc at every position of the grid, as in ScanAlyze."""
    return Segments(cells.discs() & cells.own)


def adaptive_circle(cells: Cells, _: Background, presence: Presence, model: SpotModel) -> Segments:
    """A circle of each spot's own centre and diameter, as in GenePix."""
    outlines = trace_outlines(presence.blend, cells, model, circles=True)
    return Segments(_traced_or_expected(outlines, cells, presence))


def adaptive_shape(
    cells: Cells, background: Background, presence: Presence, model: SpotModel
) -> Segments:
    """Each spot's own outline, without the dirt on it."""
    outlines = trace_outlines(presence.blend, cells, model)
    outline = _traced_or_expected(outlines, cells, presence)
    light = presence.blend * cells.own  # a bright neighbour is no speck
    return Segments(outline, *find_dirt(outline, light, outlines.level, background, model))


def _traced_or_expected(outlines: Outlines, cells: Cells, presence: Presence) -> Mask:
    outline = outlines.inside & cells.own
    expected = cells.pinned | ~presence.traceable | ~outline.any((1, 2))
    outline[expected] = presence.disc[expected]
    return outline
