"""Detecting failure: how far each block can be trusted, and what a reader should be told."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spotlane.microarray.gridding.extent import line_excess
from spotlane.microarray.gridding.fit import Fit
from spotlane.microarray.gridding.periodicity import is_usual
from spotlane.microarray.gridding.pyramid import Floats

LINES = ("column", "row")
# In a block that is seated right, no more than this share of the spots lies between its cells.
STRAY_SHARE = 0.25
# Spots outside every block are worth a word from this many on, and a doubt from this share.
FEW_SPOTS, LARGE_SHARE = 3.5, 0.2
# Spots enough to show that a block, or its first row or column, is there.
ENOUGH_SPOTS = 1.5
# A line that should hold this many spots is not empty by chance.
WELL_FILLED = 6
# Printed spots are seldom more than 1.3 times as long as wide, or 0.04 cells off their lines.
SMEARED, LOOSE = 1.5, 0.075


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
    return np.asarray(fit.blocks.confidence * in_step * shows * settled)


def _gain_by_shifting(fit: Fit) -> Floats:
    """(blocks,) how many spots, beyond one, a block would win by moving a whole row or column."""
    occupancy, masks = fit.mesh.occupancy, fit.blocks.masks
    windows = np.lib.stride_tricks.sliding_window_view(occupancy, masks.shape[1:], (1, 2))
    held = np.einsum("bvurc,brc->bvu", windows, masks)
    return np.asarray(held.max(axis=(1, 2)) - held[:, 1, 1] - 1)


def inspect(fit: Fit, image: tuple[int, ...], shape_given: bool) -> list[Finding]:
    """What speaks against a grid as a whole, in an image of (H, W) pixels."""
    findings = [*_spots_left_out(fit), *_out_of_view(fit, image), *_dark_lines(fit, shape_given)]
    if fit.chart.spots.elongation > SMEARED:
        findings.append(Finding("The spots are smeared, so their centres are uncertain.", 0.6))
    if _scatter(fit) > LOOSE:
        findings.append(Finding("The spots keep only loosely to rows and columns.", 0.6))
    if fit.blocks.spacing is not None:
        findings.append(_uneven_lines(fit, shape_given))
    return findings


def is_an_array(fit: Fit, shape_given: bool) -> bool:
    """Whether a fit shows more than a coincidence, or than the lanes and bands of a gel."""
    spots = fit.chart.spots
    bands = spots.elongation > SMEARED or _scatter(fit) > LOOSE
    return bool(
        fit.placed.sum() >= FEW_SPOTS and (shape_given or is_usual(spots.basis) or not bands)
    )


def _scatter(fit: Fit) -> float:
    """The spots' median distance from their lines, in cells, along the worse axis."""
    held = fit.occupancy > 0.2
    miss = fit.chart.uv[fit.mesh.spot[fit.mesh.inner][held]] - fit.mesh.uv[fit.mesh.inner][held]
    return float(np.median(np.abs(miss), axis=0).max()) if held.any() else np.inf


def showing_lines(fit: Fit, axis: int) -> NDArray[np.bool_]:
    """Which columns (`axis` 0) or rows (1) show spots, in any block."""
    return line_excess(fit.chart, fit.mesh, axis)[1:-1] > 0


def _spots_left_out(fit: Fit) -> Iterator[Finding]:
    support = fit.chart.spots.support
    for axis, line in enumerate(LINES):
        beside = line_excess(fit.chart, fit.mesh, axis)[[0, -1]].max()
        if beside > max(1, 0.2 * np.median(fit.occupancy.sum(axis=(0, 1 + axis)))):
            yield Finding(f"The blocks have more {line}s than were given.", 0.3, misfit=True)
            return
    outside = support[(fit.owner < 0) & (support > 0.5)].sum()
    share = outside / support.sum()
    whole_block = share > max(0.5 / len(fit.blocks.origins), 0.03)
    if outside > FEW_SPOTS and (share > LARGE_SHARE or whole_block):
        yield Finding(f"About {outside:.0f} spots lie outside the grid.", 0.5, misfit=True)
    elif outside > FEW_SPOTS and share > 0.05:
        yield Finding(f"About {outside:.0f} spots lie outside the grid and were not measured.")
    if np.mean(block_confidence(fit) < 0.5) > 0.5:
        yield Finding("Most blocks do not fit the spots under them.", 0.5, misfit=True)


def _out_of_view(fit: Fit, image: tuple[int, ...]) -> Iterator[Finding]:
    xy = fit.blocks.lattice.to_pixels(fit.mesh.uv[fit.mesh.inner][fit.blocks.masks])
    beyond = ((xy < -0.5) | (xy > np.array(image[::-1]) - 0.5)).any(axis=1).mean()
    if beyond > LARGE_SHARE:
        yield Finding(f"{beyond:.0%} of the positions lie outside the image.", 0.5, misfit=True)


def _dark_lines(fit: Fit, shape_given: bool) -> Iterator[Finding]:
    """Outer lines that show nothing leave the numbering to convention, or to a single spot."""
    seen = []
    for axis, line in enumerate(LINES):
        showing = np.flatnonzero(showing_lines(fit, axis))
        printed = np.flatnonzero(fit.blocks.masks.any(axis=(0, 1 + axis)))
        if not len(showing):
            yield Finding("Too few spots show to place the grid with certainty.", 0.5, misfit=True)
            return
        dark = max(showing[0] - printed[0], 0) + max(printed[-1] - showing[-1], 0)
        seen.append(1 - dark / (np.ptp(printed) + 1))
        first = fit.occupancy.sum(axis=(0, 1 + axis))[showing[0]]
        if dark and shape_given:
            yield Finding(
                f"{dark} of the {fit.blocks.size[axis]} {line}s show no spot in any block. Where "
                f"the layout and the image's edges leave it open, they are taken to be the last."
            )
        if not shape_given and (inner := np.ptp(showing) + 1 - len(showing)):
            yield Finding(
                f"Inside the grid, {inner} of the {line}s show no spot. If they are gaps between "
                "blocks, give --blocks."
            )
        if _starts_late(fit, axis, showing[0]):
            yield Finding(f"Some blocks show no first {line}, so they may be misplaced.", 0.6)
        if first < ENOUGH_SPOTS and (dark or not shape_given):
            yield Finding(f"The numbering of the {line}s rests on a single spot.", 0.7)
    if max(seen) <= 0.6:
        yield Finding("So few rows and columns show that others may lie between them.", 0.6)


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
    return Finding(message) if settled else Finding(f"{message} Check their numbering.", 0.7)
