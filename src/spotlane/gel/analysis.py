"""From image to tables. Bench gels and four-colour scans differ only in how lanes are found."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from spotlane.errors import AnalysisError, InputError
from spotlane.gel.bands.survey import survey_lanes
from spotlane.gel.bench import find_bench_lanes, prepare_bench, turn_upright
from spotlane.gel.lanes import Gel, Lane, lane_order
from spotlane.gel.result import GelResult, assemble
from spotlane.gel.scan import find_scan_lanes, is_scan, prepare_scan
from spotlane.gel.settings import GelSettings
from spotlane.gel.sizing.catalogue import Ladder
from spotlane.gel.sizing.ladders import LadderSource, read_ladder
from spotlane.gel.sizing.scale import channel_index
from spotlane.gel.sizing.standards import LadderChoice
from spotlane.io.images import Image, ImageSource, read_image
from spotlane.limits import MAX_LANES, check_limit
from spotlane.progress import Stopwatch

# A lane needs room for a band and the background on both its sides.
SHORTEST_LANE = 8


def analyze(
    image: ImageSource,
    ladder: LadderSource | None = None,
    ladder_channel: int | None = None,
    **options: Any,
) -> GelResult:
    """Find the lanes and bands of a gel, a blot or a four-colour scan, and measure them.

    Args:
        image: A path, a list of paths (one per channel), or an array shaped (H, W) or (C, H, W).
        ladder: A name from `LADDERS`, a sequence of sizes, or a table file. Its lanes are found.
            If none fits it, sizes are null and `warnings` says so.
        ladder_channel: The channel or dye that holds the ladder, from 1; by default it is found.
        **options: Any field of `GelSettings`.

    Raises:
        InputError: The image, the ladder or an option cannot be used.
        AnalysisError: The image shows no lane or no band.
    """
    watch = Stopwatch()
    picture, rungs, settings, gel = _prepare(image, ladder, ladder_channel, options, watch)
    with watch.step("Finding the lanes"):
        gel = (find_bench_lanes if gel.crosstalk is None else find_scan_lanes)(gel, settings)
    result = _measure(picture, rungs, settings, gel, watch)
    if result.bands.is_empty():
        raise AnalysisError(
            "No band stands out of the noise. Lower band_threshold, or draw the lanes in review."
        )
    return result


def measure(
    image: ImageSource,
    lanes: Iterable[Lane],
    /,
    ladder: LadderSource | None = None,
    ladder_channel: int | None = None,
    **options: Any,
) -> GelResult:
    """Find and measure the bands of given lanes, such as `result.gel.lanes` of another exposure.

    The other arguments are those of `analyze`.
    """
    watch = Stopwatch()
    picture, rungs, settings, gel = _prepare(image, ladder, ladder_channel, options, watch)
    given = sorted((checked_lane(lane, gel) for lane in lanes), key=lane_order)
    check_limit(len(given), MAX_LANES, "lanes", "Measure one gel at a time.")
    return _measure(picture, rungs, settings, replace(gel, lanes=tuple(given)), watch)


def empty_result(
    image: ImageSource,
    ladder: LadderSource | None = None,
    ladder_channel: int | None = None,
    **options: Any,
) -> GelResult:
    """A result without lanes, on which to draw them by `apply_edits` where `analyze` declines."""
    return measure(image, (), ladder, ladder_channel, **options)


def checked_lane(lane: Lane, gel: Gel) -> Lane:
    """A lane from outside, if enough of it lies on the image to measure."""
    _, height, width = gel.signal.shape
    if min(lane.bottom, height - 1) - max(lane.top, 0) < SHORTEST_LANE:
        raise InputError(f"A lane must run over at least {SHORTEST_LANE} rows of the image.")
    x = lane.x_at(np.arange(height))
    if not -width < np.nanmin(x) <= np.nanmax(x) < 2 * width or not ((x > -1) & (x < width)).any():
        raise InputError("A lane must lie on the image.")
    if not 1 <= lane.width <= 2 * width:
        raise InputError("A lane must be at least one pixel wide, and no wider than the image.")
    return lane


def ladder_choices(numbers: Sequence[int] | None, count: int) -> list[LadderChoice]:
    """For `count` lanes: that those in `numbers` hold the ladder, and the others do not."""
    if numbers is None:
        return [LadderChoice()] * count
    if count and max(numbers, default=0) > count:
        raise InputError(f"Lane {max(numbers)} cannot hold the ladder: there are {count} lanes.")
    return [LadderChoice(number in numbers) for number in range(1, count + 1)]


def _prepare(
    source: ImageSource,
    ladder: LadderSource | None,
    ladder_channel: int | None,
    options: dict[str, Any],
    watch: Stopwatch,
) -> tuple[Image, Ladder | None, GelSettings, Gel]:
    settings = GelSettings.build(ladder_channel=ladder_channel, **options)
    rungs = None if ladder is None else read_ladder(ladder)
    for name in ("ladder_channel", "ladder_lanes", "ladder_mass", "control_size"):
        if rungs is None and getattr(settings, name) is not None:
            raise InputError(f"{name} needs a ladder. Give its name or its sizes.")
    if settings.ladder_mass and rungs is not None and rungs.masses is None:
        raise InputError("This ladder's masses are not known. Give a table with size and mass.")
    with watch.step("Reading the image"):
        image = turn_upright(read_image(source, settings), settings)
    with watch.step("Preparing the image"):
        gel = (prepare_scan if is_scan(image, settings) else prepare_bench)(image, settings)
    for channel in filter(None, (settings.ladder_channel, settings.control_channel)):
        channel_index(gel, channel)
    return image, rungs, settings, gel


def _measure(
    image: Image, ladder: Ladder | None, settings: GelSettings, gel: Gel, watch: Stopwatch
) -> GelResult:
    choices = ladder_choices(settings.ladder_lanes, len(gel.lanes))
    with watch.step("Measuring the bands"):
        measured = survey_lanes(gel, settings.band_threshold)
    with watch.step("Sizing the bands"):
        return assemble(image, settings, gel, measured, choices, ladder, watch.timings)
