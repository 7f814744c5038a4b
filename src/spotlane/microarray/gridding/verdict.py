"""Detecting failure: how far each block can be trusted, and what a reader should be told."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from spotlane.arrays import Floats, Mask
from spotlane.errors import AnalysisError
from spotlane.microarray.grid import DOUBTFUL_BELOW
from spotlane.microarray.gridding.extent import DEVIATIONS, WELL_FILLED, line_excess, overlaps
from spotlane.microarray.gridding.fit import DIRT_SHARE, Fit
from spotlane.microarray.gridding.periodicity import is_usual
from spotlane.microarray.gridding.survey import NO_GRID

LINES = ("column", "row")
# In a block that is seated right, no more than this share of the spots lies between its cells.
STRAY_SHARE = 0.25
# From this many on, spots outside every block are worth a word at the first share, and a doubt at
# the second.
FEW_SPOTS, NOTABLE_SHARE, LARGE_SHARE = 3.5, 0.05, 0.2
# A lattice that is too fine has spots on no more than this share of its cells.
MOSTLY_FILLED = 2 / 3
# A sparse slide of the right shape seldom leaves more than this share of its blocks in doubt.
MOST_BLOCKS = 0.7
# Spots enough to show that a block, or its first row or column, is there.
ENOUGH_SPOTS = 1.5
# If a line is dark by chance this often, the outermost spots need not be the array's edge. Where
# the counts say that a line is dark, a smaller chance already rivals its being unprinted.
OFTEN_DARK, EVER_DARK = 0.02, 0.001
# In cells. Few pins are bent this far, and a line's slip would bring such a block nearer its place.
FAR_OUT = 0.6
# What a finding leaves of the confidence: the grid is likelier wrong than right, as likely, or
# probably right but in need of a look. Each of the three makes every block doubtful.
LIKELY_WRONG, UNSURE, NEEDS_A_LOOK = 0.3, 0.5, 0.7
# Dust fills up to 2% of the grids that are fitted to it, and up to 40% of it finds a place in them.
# These limits leave a margin; less where the counts are given, as a print may be nearly empty.
EMPTY, EMPTY_AS_GIVEN, MOST_SPECKS = 0.08, 0.03, 0.65
# This many specks can fall on a small grid by chance, if they are no more than this share of all.
CHANCE_SPOTS, FEW_SPECKS = 20, 0.35
# Printed spots are seldom more than 1.3 times as long as wide, or 0.04 cells off their lines.
SMEARED, LOOSE = 1.5, 0.075
# A gel's bands are at least this oval and this far off their lines. So are the spots of a worn pin,
# but nearly all of those have a place: the first share on a usual lattice, the second on any other.
OVAL, SLACK = 1.08, 0.035
PLACED_ON_USUAL, PLACED_ON_UNUSUAL = 0.9, 0.97


@dataclass(frozen=True)
class Finding:
    """Something to report about a whole grid.

    Attributes:
        confidence: What it leaves, at most, of every block's confidence.
        misfit: Whether it shows that a given layout is not this slide's.
    """

    message: str
    confidence: float = 1.0
    misfit: bool = False


def block_confidence(fit: Fit) -> Floats:
    """(blocks,) the confidence of the seating, less where few spots show or many lie astray."""
    count = len(fit.blocks.origins)
    on_cell = np.zeros(len(fit.owner), bool)
    on_cell[fit.mesh.spot[fit.mesh.inner][fit.occupancy > 0]] = True
    inside, support = fit.owner >= 0, fit.chart.spots.support
    total = np.bincount(fit.owner[inside], support[inside], count)
    astray = np.bincount(fit.owner[inside], (support * ~on_cell)[inside], count) / (total + 1)
    in_step = 1 / (1 + (astray / (1.5 * STRAY_SHARE)) ** 6)
    shows = np.minimum(0.5 + 0.5 * fit.occupancy.sum(axis=(1, 2)) / ENOUGH_SPOTS, 1)
    settled = np.clip(1 - _gain_by_shifting(fit) / (2 * ENOUGH_SPOTS), 0.2, 1)
    in_place = np.where(_pulled_out(fit), UNSURE, 1)
    return np.asarray(fit.blocks.confidence * in_step * shows * settled * in_place)


def _pulled_out(fit: Fit) -> Mask:
    """(blocks,) True where a thin outer line, as of comet tails, holds a block out of pattern."""
    held = overlaps(fit.mesh.occupancy, fit.blocks.masks)
    miss = fit.blocks.expected - fit.blocks.origins
    pulled = np.zeros(len(held), bool)
    for axis, along in enumerate((held[:, 1], held[:, :, 1])):
        back = np.where(miss[:, axis] > 0, along[:, 2], along[:, 0])
        half_a_line = along[:, 1] / fit.blocks.size[axis] / 2
        pulled |= (np.abs(miss[:, axis]) > FAR_OUT) & (along[:, 1] - back < half_a_line)
    return pulled


def _gain_by_shifting(fit: Fit) -> Floats:
    """(blocks,) how many spots, beyond one, a block would win by moving a whole row or column."""
    held = overlaps(fit.mesh.occupancy, fit.blocks.masks)
    return np.asarray(held.max(axis=(1, 2)) - held[:, 1, 1] - 1)


def inspect(fit: Fit, image: tuple[int, ...], shape_given: bool) -> list[Finding]:
    """What speaks against a grid as a whole, in an image of (H, W) pixels."""
    findings = [
        *_spots_left_out(fit, shape_given),
        *_loose_blocks(fit, shape_given),
        *_out_of_view(fit, image),
        *_dark_lines(fit, shape_given),
        *_uncertain_edges(fit, shape_given),
    ]
    if fit.chart.spots.elongation > SMEARED:
        findings.append(
            Finding("The spots are smeared, so their centres are uncertain.", NEEDS_A_LOOK)
        )
    if fit.scatter > LOOSE:
        findings.append(Finding("The spots keep only loosely to rows and columns.", NEEDS_A_LOOK))
    if not shape_given and (fit.breaks_step(0) or fit.breaks_step(1)):
        message = "The spots fall out of step inside a block, which may be two. Give --spots."
        findings.append(Finding(message, UNSURE))
    if _is_like_a_gel(fit):
        findings.append(Finding("The spots look like a gel's bands. Check the image.", UNSURE))
    if fit.blocks.spacing is not None:
        findings.append(_uneven_lines(fit, shape_given))
    return findings


def require_an_array(fit: Fit, shape_given: bool) -> None:
    """Raise AnalysisError if a fit shows only a coincidence, or the lanes and bands of a gel."""
    if _is_a_coincidence(fit, shape_given):
        raise AnalysisError(NO_GRID)
    if not shape_given and _is_like_a_gel(fit):
        raise AnalysisError(
            "No grid of spots was found in the image, only marks like a gel's bands. "
            "Use `spotlane gel` for a gel, or give --spots if this is an array."
        )


def _is_a_coincidence(fit: Fit, shape_given: bool) -> bool:
    """Among hundreds of specks a few line up. Their grid is all but empty, or tiny, and leaves out
    most of the specks that look like them."""
    placed, weight = fit.placed.sum(), fit.chart.spots.weight
    share = weight[fit.placed > 0].sum() / weight.sum()
    empty = fit.filled < (EMPTY_AS_GIVEN if shape_given else EMPTY) and share < MOST_SPECKS
    tiny = not shape_given and placed < CHANCE_SPOTS and share < FEW_SPECKS
    return bool(placed < FEW_SPOTS or empty or tiny)


def _is_like_a_gel(fit: Fit) -> bool:
    """Lanes are evenly spaced and their bands line up, but less well than any print does."""
    elongation, scatter = fit.chart.spots.elongation, fit.scatter
    if elongation > SMEARED and min(fit.blocks.size) == 1:
        return True
    like_bands = elongation > OVAL and scatter > SLACK
    # Freely placed lines find a place for any gel's bands, so their share proves nothing.
    if like_bands and fit.blocks.spacing is not None:
        return True
    if is_usual(fit.chart.spots.basis):
        return like_bands and (scatter > LOOSE or fit.explained < PLACED_ON_USUAL)
    ragged = elongation > SMEARED or scatter > LOOSE
    return ragged or (like_bands and fit.explained < PLACED_ON_UNUSUAL)


def showing_lines(fit: Fit, axis: int) -> Mask:
    """Which columns (`axis` 0) or rows (1) show spots, in any block."""
    return line_excess(fit.chart, fit.mesh, axis)[1:-1] > 0


def _spots_left_out(fit: Fit, shape_given: bool) -> Iterator[Finding]:
    support = fit.chart.spots.support
    for axis, line in enumerate(LINES):
        beside = line_excess(fit.chart, fit.mesh, axis)[[0, -1]].max()
        if beside > max(1, LARGE_SHARE * np.median(fit.line_spots(axis))):
            yield Finding(
                f"The blocks have more {line}s than were given.", LIKELY_WRONG, misfit=True
            )
            return
    outside = support[(fit.owner < 0) & (support > 0.5)].sum()
    share = outside / support.sum()
    whole_block = share > max(0.5 / len(fit.blocks.origins), DIRT_SHARE)
    if outside > FEW_SPOTS and (share > LARGE_SHARE or whole_block):
        yield Finding(f"About {outside:.0f} spots lie outside the grid.", UNSURE, misfit=True)
    elif outside > FEW_SPOTS and share > NOTABLE_SHARE:
        # Without counts, they may be the array's first lines. With counts they are markers, unless
        # a half-empty grid of odd proportions suggests that the pitch is wrong.
        plain = is_usual(fit.chart.spots.basis) or fit.filled > MOSTLY_FILLED
        message = f"About {outside:.0f} spots lie outside the grid and were not measured."
        yield Finding(message, 1.0 if shape_given and plain else NEEDS_A_LOOK)


def _loose_blocks(fit: Fit, shape_given: bool) -> Iterator[Finding]:
    """What troubles most blocks lies in the shape that they share, so it spares none."""
    confidence = block_confidence(fit)
    if np.mean(confidence < 0.5) > 0.5:
        yield Finding("Most blocks do not fit the spots under them.", UNSURE, misfit=True)
    elif not shape_given and np.mean(confidence < DOUBTFUL_BELOW) > MOST_BLOCKS:
        message = "The blocks may have other rows or columns than were found. Give --spots."
        yield Finding(message, NEEDS_A_LOOK)


def _out_of_view(fit: Fit, image: tuple[int, ...]) -> Iterator[Finding]:
    xy = fit.blocks.lattice.to_pixels(fit.mesh.uv[fit.mesh.inner][fit.blocks.masks])
    beyond = ((xy < -0.5) | (xy > np.array(image[::-1]) - 0.5)).any(axis=1).mean()
    if beyond > LARGE_SHARE:
        yield Finding(f"{beyond:.0%} of the positions lie outside the image.", UNSURE, misfit=True)


def _dark_lines(fit: Fit, shape_given: bool) -> Iterator[Finding]:
    """Outer lines that show nothing leave the numbering to convention, or to a single spot."""
    seen = []
    for axis, line in enumerate(LINES):
        showing = np.flatnonzero(showing_lines(fit, axis))
        printed = np.flatnonzero(fit.blocks.masks.any(axis=(0, 1 + axis)))
        if not len(showing):
            yield Finding(
                "Too few spots show to place the grid with certainty.", UNSURE, misfit=True
            )
            return
        dark = max(showing[0] - printed[0], 0) + max(printed[-1] - showing[-1], 0)
        seen.append(1 - dark / (np.ptp(printed) + 1))
        first, last = fit.line_spots(axis)[showing[[0, -1]]]
        if dark and shape_given:
            yield Finding(
                f"{dark} of the {fit.blocks.size[axis]} {line}s show no spot in any block. Where "
                f"the layout and the image's edges leave it open, they are taken to be the last."
            )
        if not shape_given and (inner := (fit.line_spots(axis)[1:-1] < 0.5).sum()):
            yield Finding(
                f"Inside the grid, {inner} of the {line}s show no spot. They may part blocks, or "
                "set markers apart. Give --blocks and --spots.",
                1.0 if _is_marked(fit) else NEEDS_A_LOOK,
            )
        if _starts_late(fit, axis, showing[0]):
            yield Finding(
                f"Some blocks show no first {line}, so they may be misplaced.", NEEDS_A_LOOK
            )
        if first < ENOUGH_SPOTS and (dark or not shape_given):
            yield Finding(f"The numbering of the {line}s rests on a single spot.", NEEDS_A_LOOK)
        elif last < ENOUGH_SPOTS and not shape_given:
            yield Finding(
                f"The last {line} rests on a single spot, which may be dirt.", NEEDS_A_LOOK
            )
    if max(seen) <= 0.6:
        yield Finding(
            "So few rows and columns show that others may lie between them.", NEEDS_A_LOOK
        )


def _uncertain_edges(fit: Fit, shape_given: bool) -> Iterator[Finding]:
    """The first line can be dark as well as the last: if spots are sparse, or fade toward it."""
    if fit.scant and not shape_given:
        message = "Too few spots show to tell the blocks apart. Give --blocks and --spots."
        yield Finding(message, UNSURE)
        return
    showing = [np.flatnonzero(showing_lines(fit, axis)) for axis in (0, 1)]
    if not all(map(len, showing)):
        return
    columns, rows = (slice(lines[0], lines[-1] + 1) for lines in showing)
    lit, printed = fit.occupancy[:, rows, columns], fit.blocks.masks[:, rows, columns]
    unlit = 1 - lit[printed].sum() / max(printed.sum(), 1)
    for axis, line in enumerate(LINES):
        count = printed.shape[2 - axis]
        by_chance = unlit ** (printed.sum() / count)
        if not shape_given and by_chance > OFTEN_DARK and not _is_marked(fit):
            message = f"So few spots show that outer {line}s may be missing. Give --spots."
            yield Finding(message, NEEDS_A_LOOK)
        dark = fit.blocks.masks.any(axis=(0, 1 + axis)).sum() > count
        first, last = fit.line_spots(axis)[showing[axis][[0, -1]]]
        fades = last - first > DEVIATIONS * np.sqrt(last + first)
        if shape_given and dark and (by_chance > EVER_DARK or fades):
            yield Finding(f"The dark {line}s may as well be the first. Check them.", UNSURE)


def _is_marked(fit: Fit) -> bool:
    """Whether spots at all four corners of the blocks confirm their outline."""
    return bool((fit.occupancy[:, [0, -1]][:, :, [0, -1]].mean(axis=0) > 0.5).all())


def _starts_late(fit: Fit, axis: int, first: int) -> bool:
    """Whether many well-filled blocks lack the first line, as when they are cut out of step."""
    spots, printed = (cells.sum(axis=1 + axis) for cells in (fit.occupancy, fit.blocks.masks))
    expected = printed[:, first] * spots.sum(axis=1) / np.maximum(printed.sum(axis=1), 1)
    return bool(np.mean((expected > WELL_FILLED) & (spots[:, first] < 1)) > LARGE_SHARE)


def _uneven_lines(fit: Fit, shape_given: bool) -> Finding:
    """Gaps of a pitch and a half hold no line or one, so only a known count settles them."""
    message = "The rows or columns are unevenly spaced, and were placed where spots line up."
    showing = [showing_lines(fit, axis) for axis in (0, 1)]
    settled = all(
        lines[[0, -1]].all() and lines.mean() >= (0.75 if shape_given else 1) for lines in showing
    )
    return (
        Finding(message) if settled else Finding(f"{message} Check their numbering.", NEEDS_A_LOOK)
    )
