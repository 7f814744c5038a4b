"""The outcome of a microarray analysis."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from spotlane.arrays import Floats
from spotlane.io.images import Image
from spotlane.microarray.flags import Flag
from spotlane.microarray.grid import Grid
from spotlane.microarray.layout import Layout
from spotlane.microarray.measurement import Measurements
from spotlane.microarray.model import SpotModel
from spotlane.microarray.settings import MicroarraySettings
from spotlane.microarray.tables import block_table, replicate_table, spot_table

# Cells whose masks are unpacked at a time, so that the label image is all that takes memory.
LABEL_BATCH = 512
MOST_CONTAMINATED = 0.3  # of the positions, before the slide as a whole is in doubt


@dataclass(frozen=True, eq=False, repr=False)
class MicroarrayResult:
    """A measured slide. Its tables are made when they are first asked for.

    Attributes:
        image: What was measured.
        settings: The options that were used.
        layout: The names of the positions, if any were given.
        grid: Where the spots were expected.
        model: The typical spot, the noise and the shift between the channels.
        measured: The figures behind `spots`, as arrays.
        pinned: (n,) the radius that a person gave to a spot, or NaN.
        verdicts: (n,) the flag that a person gave to a spot, as its index in `Flag`, or -1.
        timings: Seconds for each step.
    """

    image: Image
    settings: MicroarraySettings
    layout: Layout | None
    grid: Grid
    model: SpotModel
    measured: Measurements
    pinned: Floats
    verdicts: NDArray[np.int8]
    timings: dict[str, float]

    def __repr__(self) -> str:
        return f"<MicroarrayResult: {len(self.grid.xy)} spots in {len(self.grid.blocks)} blocks>"

    @property
    def channels(self) -> tuple[str, ...]:
        """The channels' names, as they end the titles of their columns."""
        return self.image.channels

    @cached_property
    def spots(self) -> pl.DataFrame:
        """One row per position, in block, row, column order."""
        return spot_table(
            self.grid,
            self.measured,
            self.model,
            self.channels,
            self.layout,
            self.verdicts,
            self.settings,
        )

    @cached_property
    def replicates(self) -> pl.DataFrame:
        """One row per probe of the layout, and per well; no rows without a layout."""
        wells = self.layout is not None and self.layout.wells
        return replicate_table(self.spots, self.channels, by_block=wells)

    @cached_property
    def blocks(self) -> pl.DataFrame:
        """One row per block, with the confidence that it is seated right."""
        return block_table(self.grid, self.spots)

    @cached_property
    def labels(self) -> NDArray[np.int32]:
        """(H, W): k on the measured pixels of the k-th row of `spots`, and 0 elsewhere."""
        labels = np.zeros(self.image.shape, np.int32)
        every = np.arange(len(self.grid.xy))
        for rows in np.split(every, every[LABEL_BATCH::LABEL_BATCH]):
            cell, y, x = np.nonzero(self.measured.masks(rows))
            left, top = self.measured.origin[rows[cell]].T
            labels[top + y, left + x] = rows[cell] + 1
        return labels

    @cached_property
    def corners(self) -> Floats:
        """(blocks, 4, 2): each block's corner spots, from the first one along the first row."""
        first = np.searchsorted(self.grid.address[:, 0], self.grid.blocks)
        last = np.searchsorted(self.grid.address[:, 0], self.grid.blocks, "right") - 1
        width = self.grid.address[last, 2] - 1
        return self.grid.xy[np.column_stack([first, first + width, last, last - width])]

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        """What a reader should know before trusting the numbers."""
        given = (*self.image.warnings, *(self.layout.warnings if self.layout else ()))
        return (*given, *self.grid.warnings, *self._findings())

    def _findings(self) -> list[str]:
        findings = []
        counts = dict(self.spots["flag"].value_counts().iter_rows())
        if clipped := counts.get(Flag.SATURATED.value):
            findings.append(
                f"Saturated spots: {clipped:,}. Their signals are too low; "
                "a lower gain or exposure would measure them."
            )
        if counts.get(Flag.CONTAMINATED.value, 0) > MOST_CONTAMINATED * len(self.spots):
            findings.append("Much of the slide is dirty, or its grid is off. Check the overlay.")
        if self.layout and len(self.grid.xy):
            unplaced = [b.number for b in self.layout.blocks if b.number not in self.grid.blocks]
            if unplaced:
                findings.append(f"Blocks of the layout that are not placed: {len(unplaced)}.")
        return findings

    def geometry(self) -> dict[str, Any]:
        """The grid in brief, in pixels, for the record of a run."""
        blocks = self.blocks.select("block", "rows", "columns", pl.col("confidence").round(4))
        return {
            "polarity": "dark" if self.grid.dark else "bright",
            "column_step": self.grid.steps[0].round(4).tolist(),
            "row_step": self.grid.steps[1].round(4).tolist(),
            "stagger": self.grid.stagger,
            "spot_diameter": round(2 * self.model.radius, 2),
            "channel_shift": dict(
                zip(self.channels, self.model.shift.round(2).tolist(), strict=True)
            ),
            "blocks": [
                {**block, "corners": corners.round(2).tolist()}
                for block, corners in zip(blocks.to_dicts(), self.corners, strict=True)
            ],
        }
