"""From the scan of a spotted array to its table of spots."""

import math
from typing import Any

import numpy as np

from spotlane.io.files import PathLike
from spotlane.io.images import Image, ImageSource, read_image
from spotlane.microarray import gridding
from spotlane.microarray.cells import Cutter
from spotlane.microarray.colours import dye_planes
from spotlane.microarray.grid import Grid
from spotlane.microarray.layout import Layout
from spotlane.microarray.layouts.reader import read_layout
from spotlane.microarray.measurement import measure_rows
from spotlane.microarray.result import MicroarrayResult
from spotlane.microarray.settings import MicroarraySettings
from spotlane.microarray.survey import survey
from spotlane.progress import Stopwatch


def analyze(
    image: ImageSource,
    layout: Layout | PathLike | None = None,
    blocks: tuple[int, int] | str | None = None,
    spots: tuple[int, int] | str | None = None,
    **options: Any,
) -> MicroarrayResult:
    """Find the grid of a spotted array, then segment and measure every position.

    Args:
        image: A path, a list of paths (one per channel), or an (H, W) or (C, H, W) array.
        layout: A GAL, a GPR, a table of names, or what `read_layout` made of one.
        blocks: Rows and columns of blocks, such as (12, 4). Found if not given. A layout of one
            block is repeated in each, as on a multi-well slide.
        spots: Rows and columns of spots in each block. Found if not given.
        **options: Any other field of `MicroarraySettings`.

    Raises:
        InputError: A file or an option cannot be used.
        AnalysisError: The image shows no grid, or not the one that was described.
    """
    settings = MicroarraySettings.build(blocks=blocks, spots=spots, **options)
    watch = Stopwatch()
    with watch.step("Reading the image"):
        scan, names = _read_inputs(image, layout, settings)
    with watch.step("Finding the grid"):
        grid = gridding.find_grid(scan, settings, names)
    result = measure(scan, grid, settings, names)
    result.timings.update(watch.timings | result.timings)
    return result


def measure(
    image: ImageSource,
    grid: Grid,
    settings: MicroarraySettings | None = None,
    layout: Layout | PathLike | None = None,
) -> MicroarrayResult:
    """Segment and measure the positions of a grid, however that grid was found."""
    settings = settings or MicroarraySettings()
    scan, names = _read_inputs(image, layout, settings)
    count = len(grid.xy)
    pinned, verdicts = np.full(count, np.nan), np.full(count, -1, np.int8)
    watch = Stopwatch()
    with watch.step("Measuring the spots"):
        model = survey(scan, grid, settings)
        cutter = Cutter(scan, grid, model, pinned)
        measured = measure_rows(cutter, np.arange(count), settings.segmentation)
    return MicroarrayResult(
        scan, settings, names, grid, model, measured, pinned, verdicts, watch.timings
    )


def empty_result(
    image: ImageSource, layout: Layout | PathLike | None = None, **options: Any
) -> MicroarrayResult:
    """A result without spots, on which a person can place blocks where `analyze` declines."""
    settings = MicroarraySettings.build(**options)
    nowhere = Grid(
        address=np.empty((0, 3), np.int64),
        xy=np.empty((0, 2)),
        steps=np.eye(2),
        radius=1.0,
        dark=settings.polarity == "dark",
        confidence=np.empty(0),
    )
    return measure(image, nowhere, settings, layout)


def _read_inputs(
    image: ImageSource, layout: Layout | PathLike | None, settings: MicroarraySettings
) -> tuple[Image, Layout | None]:
    names = layout if layout is None or isinstance(layout, Layout) else read_layout(layout)
    wells = math.prod(settings.blocks or ())
    if names is not None and len(names.blocks) == 1 < wells:
        names = names.in_wells(wells)
    return dye_planes(read_image(image, settings)), names
