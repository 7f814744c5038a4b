"""Fitting a layout file to the spots, and refusing one that does not belong to them.

A layout gives shapes, proportions and empty positions. Its origins are only nominal, so the image
alone says where it lies.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats, Mask
from spotlane.errors import AnalysisError, InputError
from spotlane.io.images import Image
from spotlane.microarray.gridding.arrangement import Counts
from spotlane.microarray.gridding.extent import pad, slide_to_names
from spotlane.microarray.gridding.fit import Fit
from spotlane.microarray.gridding.lattice import ORIENTATIONS, Lattice
from spotlane.microarray.gridding.seating import Blocks, Chart, seat
from spotlane.microarray.gridding.sightings import Sightings
from spotlane.microarray.gridding.structure import find_blocks
from spotlane.microarray.gridding.verdict import (
    NEEDS_A_LOOK,
    UNSURE,
    Finding,
    inspect,
    showing_lines,
)
from spotlane.microarray.layout import Layout

# How far the pitches found may differ from the layout's, as a share of them.
PITCH_TOLERANCE = 0.12
# In deviations: another orientation's advantage that raises a doubt, and that settles the matter.
SUSPECT, CERTAIN = 0.85, 2.7
# Empty positions that hold spots: how many, and how often beside the printed ones, to put a layout
# in doubt, and to show that it is another slide's.
DOUBTFUL_COUNT, DOUBTFUL_RATE = 3, 0.25
WRONG_COUNT, WRONG_RATE = 6, 0.6
# Dark lines can make the lattice seem up to this many times as coarse as the layout's.
COARSEST = 4


@dataclass(frozen=True, eq=False)
class Plan:
    """A layout as arrays, its blocks padded to one shape.

    Attributes:
        exists: (blocks, rows, columns) True on each block's own rectangle.
        printed: Likewise, True where something was printed.
        origins: (blocks, 2) nominal, in cells; None if the layout has no geometry.
        pitch: Between columns and between rows, in micrometres; None likewise.
        arrangements: The possible numbers of blocks (across, down), in reading order.
    """

    exists: Mask
    printed: Mask
    origins: Floats | None
    pitch: Floats | None
    hexagonal: bool
    arrangements: list[Counts]

    @classmethod
    def of(cls, layout: Layout, given: tuple[int, int] | None = None) -> "Plan":
        """Take a layout, with the rows and columns of its blocks if the user has given them."""
        blocks = layout.blocks
        shape = len(blocks), max(b.rows for b in blocks), max(b.columns for b in blocks)
        exists, printed = np.zeros(shape, bool), np.zeros(shape, bool)
        for k, block in enumerate(blocks):
            exists[k, : block.rows, : block.columns] = True
        block_of, row, column = (
            layout.printed_features()[:, ["block", "row", "column"]].to_numpy().T
        )
        printed[np.searchsorted([b.number for b in blocks], block_of), row - 1, column - 1] = True
        hexagonal = any(block.hexagonal for block in blocks)
        pitches = [b.pitch for b in blocks if b.origin and b.pitch and min(b.pitch) > 0]
        pitch = np.median(pitches, axis=0) if len(pitches) == len(blocks) else None
        origins = None if pitch is None else np.array([b.origin for b in blocks]) / pitch
        arrangements = _arrangements(origins, shape)
        if given and given[0] * given[1] != len(blocks):
            raise InputError(
                f"The layout has {len(blocks)} blocks, not {given[0]}x{given[1]}. Omit --blocks."
            )
        if given:
            arrangements = [given[::-1]]
        return cls(
            exists, printed if printed.any() else exists, origins, pitch, hexagonal, arrangements
        )


def _arrangements(origins: Floats | None, shape: tuple[int, int, int]) -> list[Counts]:
    count, rows, columns = shape

    def in_reading_order(across: int) -> bool:
        if origins is None:
            return True
        places = origins.reshape(-1, across, 2) / (columns, rows)
        onward = np.vstack(
            [
                np.diff(places, axis=1).reshape(-1, 2),
                np.diff(places, axis=0).reshape(-1, 2)[:, ::-1],
            ]
        )
        return bool((onward[:, 0] > 0.5).all() and (np.abs(onward[:, 1]) < 0.5).all())

    return [(n, count // n) for n in range(1, count + 1) if count % n == 0 and in_reading_order(n)]


def fit_layout(
    spots: Sightings, lattice: Lattice, plan: Plan, orientation: str, image: Image
) -> tuple[Fit, list[Finding]]:
    """Seat a layout in one orientation; AnalysisError if the image contradicts it."""
    fit = _attempt(spots, lattice.oriented(orientation), plan, image)
    findings = [Finding("Its pitches are in another proportion.", misfit=True)]
    if fit is not None:
        findings = [*inspect(fit, image.pixels.shape[1:], True), *_contradictions(fit, plan, image)]
    misfits = [finding.message for finding in findings if finding.misfit]
    if fit is None or misfits or _unnamed(fit) > 1:
        for name, rival in _better_orientations(spots, lattice, plan, image, orientation, fit):
            if fit is None or rival.advantage(fit) > CERTAIN:
                raise AnalysisError(
                    f"The slide does not lie as its layout says: the spots fit if it is {name}. "
                    f"Check which way round it was scanned, then give --orientation {name}."
                )
            if _unnamed(rival) < _unnamed(fit) / 2:
                findings.append(
                    Finding(f"The spots fit the layout a little better as {name}.", UNSURE)
                )
    if fit is None or misfits:
        raise AnalysisError(f"The layout seems to belong to another slide. {misfits[0]}")
    return fit, findings


def _better_orientations(
    spots: Sightings, lattice: Lattice, plan: Plan, image: Image, given: str, fit: Fit | None
) -> Iterator[tuple[str, Fit]]:
    """The other orientation that names most spots, if it fits and names more than `fit` does."""
    rivals = {}
    for name in ORIENTATIONS:
        rival = _attempt(spots, lattice.oriented(name), plan, image) if name != given else None
        if rival is None or (fit is not None and rival.advantage(fit) < SUSPECT):
            continue
        if not any(finding.misfit for finding in inspect(rival, image.pixels.shape[1:], True)):
            rivals[name] = rival
    if rivals:
        best = max(rivals.values(), key=lambda rival: rival.explained)
        yield " or ".join(n for n, r in rivals.items() if best.advantage(r) < SUSPECT), best


def _attempt(spots: Sightings, lattice: Lattice, plan: Plan, image: Image) -> Fit | None:
    """The better of two fits: to the blocks that the image shows, and from the layout's origins."""
    conformed = _conform(lattice, plan, image.pixel_size)
    if conformed is None:
        return None
    chart, fits = Chart(spots, conformed), []
    if plan.arrangements:
        _, rows, columns = plan.printed.shape
        shown = find_blocks(chart, conformed, plan.arrangements, (columns, rows))
        fits.append(pad(shown, plan.printed, image.pixels.shape[1:]))
    if plan.origins is not None and (len(plan.origins) > 1 or not plan.printed.all()):
        origins = plan.origins + _translation(chart, plan.origins, plan.printed)
        blocks = seat(chart, Blocks.nominal(conformed, origins, plan.printed))
        fits.append(Fit(chart, slide_to_names(chart, blocks)))
    return fits[-1] if fits[-1].advantage(fits[0]) > SUSPECT else fits[0]


def _conform(lattice: Lattice, plan: Plan, pixel_size: float | None) -> Lattice | None:
    """The lattice in the layout's proportions, or None. Dark spots can hide every other line."""
    if plan.pitch is None:
        return lattice
    steps = np.hypot(*lattice.steps.T) / plan.pitch
    options = [lattice]
    if any(lattice.stagger) and not plan.hexagonal:
        options.append(Lattice(lattice.steps / (1 + 2 * np.abs(lattice.stagger))[:, None]))
    elif not any(lattice.stagger):
        scales = [pixel_size] if pixel_size else []
        options = [
            Lattice(lattice.steps / np.maximum(np.rint(steps * scale), 1)[:, None])
            for scale in [*scales, 1 / steps.min()]
            if np.abs(steps * scale - np.rint(steps * scale)).max() < PITCH_TOLERANCE
            and round(steps.max() * scale) <= COARSEST
        ]
    for option in options:
        across, down = np.hypot(*option.steps.T) / plan.pitch
        if abs(across / down - 1) < PITCH_TOLERANCE:
            return option
    # Layouts of staggered prints often give the pitch along a row for both directions.
    return lattice if any(lattice.stagger) else None


def _translation(chart: Chart, origins: Floats, printed: Mask) -> Floats:
    """The shift, to about a cell, that puts most spots on the layout's printed positions."""
    block, row, column = np.nonzero(printed)
    cells = origins[block] + np.column_stack([column, row])
    wanted, found = _raster(cells, np.ones(len(cells))), _raster(chart.uv, chart.spots.support)
    height, width = wanted.shape
    overlap = cv2.matchTemplate(
        np.pad(found, [(height, height), (width, width)]), wanted, cv2.TM_CCORR
    )
    y, x = np.unravel_index(overlap.argmax(), overlap.shape)
    return np.asarray(
        chart.uv.min(axis=0) - cells.min(axis=0) + np.array([x - width, y - height]) / 2
    )


def _raster(uv: Floats, weight: Floats) -> NDArray[np.float32]:
    """Points as squares a cell wide, two samples to the cell."""
    x, y = np.rint(2 * (uv - uv.min(axis=0))).astype(int).T
    raster = np.zeros((y.max() + 2, x.max() + 2), np.float32)
    raster[y, x] = weight
    return np.asarray(cv2.dilate(raster, np.ones((2, 2), np.uint8)))


def _unnamed(fit: Fit) -> float:
    """How many lit spots lie on positions that the layout leaves empty."""
    return float(_lit(fit)[~fit.blocks.masks].sum())


def _lit(fit: Fit) -> Floats:
    """(blocks, rows, columns) the occupancy of the cells whose spots are not faint."""
    return np.asarray(fit.occupancy * fit.chart.spots.distinct[fit.mesh.spot[fit.mesh.inner]])


def _contradictions(fit: Fit, plan: Plan, image: Image) -> Iterator[Finding]:
    """What the layout says that the image denies."""
    lit, empty = _lit(fit), plan.exists & ~plan.printed
    count, by_chance = lit[empty].sum(), empty.sum() * lit[plan.printed].mean()
    if count > max(DOUBTFUL_COUNT, DOUBTFUL_RATE * by_chance):
        message = f"About {count:.0f} of its {empty.sum()} empty positions hold spots."
        wrong = count > max(WRONG_COUNT, WRONG_RATE * by_chance)
        yield Finding(
            message if wrong else f"The layout is in doubt. {message}", NEEDS_A_LOOK, wrong
        )
    if plan.origins is None or plan.pitch is None:
        return
    for axis in (0, 1):
        given, found = np.ptp(plan.origins[:, axis]), np.ptp(fit.blocks.origins[:, axis])
        printed = plan.printed.any(axis=(0, 1 + axis))
        dark = not showing_lines(fit, axis)[np.flatnonzero(printed)[[0, -1]]].all()
        if dark and given > found + max(1.5, 0.05 * given):
            yield Finding("Its blocks are larger and further apart than the image's.", misfit=True)
    if image.pixel_size:
        pitch = np.hypot(*fit.blocks.lattice.steps[0]) * image.pixel_size
        if abs(pitch / plan.pitch[0] - 1) > PITCH_TOLERANCE:
            yield Finding(
                f"The spots are {pitch:.0f} um apart, but {plan.pitch[0]:.0f} um in the layout. "
                "Check the layout, or give the right --pixel-size.",
                NEEDS_A_LOOK,
            )
