"""Seated blocks, with what they make of the spots: the measure by which rivals are compared."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spotlane.arrays import Floats, Indices
from spotlane.microarray.gridding.deformation import HELD, Mesh, bend
from spotlane.microarray.gridding.seating import Blocks, Chart

# By how many deviations, and what share of the spots, dirt can favour one fit over another.
CLEAR_ADVANTAGE, DIRT_SHARE = 1.5, 0.03
# Scattered spots can always be boxed into small blocks, if those may hold fewer than this and be
# under three quarters full, or a single line.
SCANT_SPOTS = 8
# In cells. Within real blocks, neighbouring lines were seen up to half of this out of step.
BREAK = 0.25


@dataclass(frozen=True, eq=False)
class Fit:
    """One reading of a chart."""

    chart: Chart
    blocks: Blocks

    @cached_property
    def mesh(self) -> Mesh:
        return bend(self.chart, self.blocks, (1, 1))

    @cached_property
    def occupancy(self) -> Floats:
        """(blocks, rows, columns) the weight of the spot on each cell."""
        return self.mesh.occupancy[self.mesh.inner]

    @cached_property
    def placed(self) -> Floats:
        """(spots,) the support of each sighted spot that lies on a printed cell; 0 for the rest."""
        on_cell = np.zeros(len(self.chart.uv), bool)
        on_cell[self.mesh.spot[self.mesh.inner][self.blocks.masks & (self.occupancy > 0)]] = True
        return self.chart.spots.support * on_cell

    @cached_property
    def owner(self) -> Indices:
        """(spots,) the block whose outline holds each sighted spot, or -1."""
        uv, owner = self.chart.uv, np.full(len(self.chart.uv), -1)
        order = np.argsort(uv[:, 1])
        cells = self.mesh.uv[self.mesh.inner]
        low, high = cells.min(axis=(1, 2)) - 0.5, cells.max(axis=(1, 2)) + 0.5
        starts, stops = np.searchsorted(uv[order, 1], [low[:, 1], high[:, 1]])
        for block, (start, stop) in enumerate(zip(starts, stops, strict=True)):
            band = order[start:stop]
            owner[band[(uv[band, 0] > low[block, 0]) & (uv[band, 0] < high[block, 0])]] = block
        return owner

    def line_spots(self, axis: int) -> Floats:
        """The spots in each column (`axis` 0) or row (1), summed over the blocks."""
        return np.asarray(self.occupancy.sum(axis=(0, 1 + axis)))

    @property
    def explained(self) -> float:
        """The share of the spots that have a place."""
        return float(self.placed.sum() / self.chart.spots.support.sum())

    @cached_property
    def scatter(self) -> float:
        """The spots' median distance from their lines, in cells, along the worse axis."""
        held, inner = self.occupancy > HELD, self.mesh.inner
        miss = self.chart.uv[self.mesh.spot[inner][held]] - self.mesh.uv[inner][held]
        return float(np.median(np.abs(miss), axis=0).max()) if held.any() else np.inf

    @property
    def filled(self) -> float:
        """The share of the printed positions that show a spot."""
        return float(self.occupancy[self.blocks.masks].mean())

    @property
    def scant(self) -> bool:
        """Whether there are several blocks, with too few spots to show that they are blocks."""
        count, rows, columns = self.occupancy.shape
        least = min(SCANT_SPOTS, 0.75 * rows * columns if min(rows, columns) > 1 else np.inf)
        return bool(count > 1 and self.occupancy.sum() < count * least)

    def breaks_step(self, axis: int) -> bool:
        """Whether two columns (`axis` 0) or rows (1) are out of step with the next two, as where
        the mesh has bent over the seam between two blocks."""
        spot = self.mesh.spot[self.mesh.inner]
        weight = np.where(spot >= 0, self.chart.spots.support[spot], 0)
        shift = (self.chart.uv[spot] - self.blocks.cells())[..., axis]
        lines = (values.sum(axis=1 + axis) for values in (weight, weight * shift))
        count, total = (values[:, :-1] + values[:, 1:] for values in lines)
        mean = total / np.maximum(count, 1e-9)
        pairs = np.minimum(count[:, :-2], count[:, 2:])
        # One imagined pair in step keeps a stray spot from making a break.
        step = (pairs * (mean[:, 2:] - mean[:, :-2])).sum(axis=0) / (pairs.sum(axis=0) + 1)
        return bool((np.abs(step) > BREAK).any())

    def advantage(self, other: "Fit") -> float:
        """How far this places more spots than another fit does, in deviations (McNemar's test)."""
        difference = self.placed - other.placed
        return float(difference.sum() / np.sqrt(np.abs(difference).sum() + 1))

    def beats(self, other: "Fit") -> bool:
        """Whether this places so many more spots that dirt cannot account for it."""
        gain = self.explained - other.explained
        return self.advantage(other) > CLEAR_ADVANTAGE and gain > DIRT_SHARE
