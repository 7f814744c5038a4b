"""Seating each block on its spots with a comb of its own shape.

A block goes where the spots under its cells, and the pattern of the other blocks, together make it
likeliest. How far that place outweighs all others is the block's confidence.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from spotlane.arrays import Floats, Indices, Mask
from spotlane.microarray.gridding.lattice import Lattice
from spotlane.microarray.gridding.periodicity import neighbour_pairs
from spotlane.microarray.gridding.sightings import Sightings

SAMPLES = 6  # of the chart, per cell; even, so that staggered rows fall on samples
# In cells: how far a spot strays from its place, and a block from where its neighbours put it.
SPOT_SCATTER, BLOCK_SCATTER = 0.17, 0.4
# In cells: the farthest that a block is looked for from its nominal place.
LONGEST_REACH = 5.0
# The degrees of freedom of the blocks' scatter.
TAILS = 8
# A block that slips by a line moves toward the pattern, so the scatter seen is too small by this.
HIDDEN_SCATTER = 1.25
# The log odds for a place that one spot on a cell adds, and that a clean first line can.
SPOT_EVIDENCE, START_EVIDENCE = 3.0, 8.0
# What the first spot that a place leaves out costs it besides. Dirt that passes for a spot is rare,
# but where there is some, as from comet tails, there is more.
FIRST_SPOT_EVIDENCE = 2.0
# Where lines hold no more spots than this, one is often empty by chance.
SPARSE_LINE = 4.0


@dataclass(frozen=True, eq=False)
class Blocks:
    """Rigid blocks on a lattice.

    Attributes:
        origins: (blocks, 2) the (u, v) of each block's first cell.
        expected: Likewise, where the pattern of all the blocks puts it.
        masks: (blocks, rows, columns) True where a spot may be.
        confidence: (blocks,) the chance that each is seated right, relative to the others.
        spacing: For an uneven print, how far each column and each row is out of step, in cells.
    """

    lattice: Lattice
    origins: Floats
    expected: Floats
    masks: Mask
    confidence: Floats
    spacing: tuple[Floats, Floats] | None = None

    @classmethod
    def nominal(cls, lattice: Lattice, origins: Floats, masks: Mask) -> "Blocks":
        """Blocks that have yet to be seated."""
        return cls(lattice, origins, origins, masks, np.ones(len(origins)))

    @property
    def size(self) -> tuple[int, int]:
        """Columns and rows."""
        return self.masks.shape[2], self.masks.shape[1]

    def cells(self, margin: tuple[int, int] = (0, 0)) -> Floats:
        """(blocks, rows, columns, 2) the (u, v) of all cells, and of a margin round each block."""
        lines = (
            range(-extra, count + extra) for count, extra in zip(self.size, margin, strict=True)
        )
        offsets = self.lattice.offsets(*lines)
        if self.spacing is not None:
            across, down = (
                np.pad(*pair, "edge") for pair in zip(self.spacing, margin, strict=True)
            )
            offsets += np.stack(np.meshgrid(across, down), axis=-1)
        return self.origins[:, None, None] + offsets

    def recut(self, first: tuple[int, int], masks: Mask) -> "Blocks":
        """Blocks of another shape that start at column and row `first` of these."""
        column, row = first
        shift = self.lattice.offsets(range(column, column + 1), range(row, row + 1))[0, 0]
        lattice = self.lattice.restaggered() if (shift != first).any() else self.lattice
        spacing = None
        if self.spacing is not None:
            across, down = (
                np.take(out_of_step, start + np.arange(count), mode="clip")
                for out_of_step, start, count in zip(
                    self.spacing, first, masks.shape[:0:-1], strict=True
                )
            )
            spacing = across, down
        return Blocks(
            lattice, self.origins + shift, self.expected + shift, masks, self.confidence, spacing
        )


class Chart:
    """The sighted spots, drawn in the lattice's frame so that a block is an upright rectangle."""

    def __init__(self, spots: Sightings, lattice: Lattice) -> None:
        self.spots = spots
        self.uv = lattice.to_cells(spots.xy)
        self.corner = self.uv.min(axis=0) - 1
        x, y = self._index(self.uv).T
        shape = (y.max() + SAMPLES + 1, x.max() + SAMPLES + 1)
        dots = np.zeros(shape, np.float32)
        dots[y, x] = spots.weight
        bell = np.exp(-0.5 * (np.arange(-3, 4) / (SAMPLES * SPOT_SCATTER)) ** 2)
        self.density = np.asarray(cv2.sepFilter2D(dots, -1, bell, bell))
        # Ranks by weight, so that dilation leaves the likeliest spot near each sample.
        self._by_rank = np.concatenate([[-1], np.argsort(spots.weight, kind="stable")])
        dots[y[self._by_rank[1:]], x[self._by_rank[1:]]] = np.arange(len(x)) + 1
        self._rank = cv2.dilate(dots, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5)))

    def _index(self, uv: Floats) -> Indices:
        return np.asarray(np.rint((uv - self.corner) * SAMPLES), np.intp)

    def spot_at(self, uv: Floats) -> Indices:
        """The spot within about a third of a cell of each (..., 2) place, or -1."""
        index = self._index(uv)
        x = np.clip(index[..., 0], 0, self._rank.shape[1] - 1)
        y = np.clip(index[..., 1], 0, self._rank.shape[0] - 1)
        return np.asarray(self._by_rank[self._rank[y, x].astype(np.intp)])

    def places(self, origins: Floats, reach: Floats) -> Floats:
        """(blocks, k, 2) the samples within `reach` cells of each origin."""
        across, down = np.ceil(reach * SAMPLES).astype(int)
        steps = np.stack(np.meshgrid(range(-across, across + 1), range(-down, down + 1)), axis=-1)
        return np.asarray(
            self.corner + (self._index(origins)[:, None] + steps.reshape(-1, 2)) / SAMPLES
        )

    def comb(self, teeth: Floats, weights: Floats, origins: Floats, reach: Floats) -> Floats:
        """(blocks, k) the spots under a comb, at each of `places(origins, reach)`.

        Args:
            teeth: (rows, columns, 2) the comb's cells, from its origin.
            weights: (blocks, rows, columns) what a spot under each tooth counts for.
        """
        at = np.rint(teeth * SAMPLES).astype(int)
        first, half = at.min(axis=(0, 1)), np.ceil(reach * SAMPLES).astype(int)
        x, y = np.moveaxis(at - first, -1, 0)
        comb = np.zeros((y.max() + 1, x.max() + 1), np.float32)
        width, height = 2 * half + comb.shape[::-1]
        sums = []
        for (left, top), weight in zip(self._index(origins) + first - half, weights, strict=True):
            comb[y, x] = weight
            window = np.zeros((height, width), np.float32)
            part = self.density[
                max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)
            ]
            window[max(-top, 0) :, max(-left, 0) :][: part.shape[0], : part.shape[1]] = part
            sums.append(cv2.matchTemplate(window, comb, cv2.TM_CCORR).ravel())
        return np.array(sums, float)


def seat(chart: Chart, blocks: Blocks) -> Blocks:
    """Move each block from its nominal place onto its spots."""
    lattices = {
        lattice.stagger: lattice for lattice in (blocks.lattice, blocks.lattice.restaggered())
    }
    tried = [_seat(chart, replace(blocks, lattice=lattice)) for lattice in lattices.values()]
    return max(tried, key=lambda outcome: outcome[0])[1]


def _seat(chart: Chart, blocks: Blocks) -> tuple[float, Blocks]:
    reach, (columns, rows), offsets = _reach(blocks), blocks.size, blocks.lattice.offsets
    masks = blocks.masks.astype(float)
    held = chart.comb(offsets(range(columns), range(rows)), masks, blocks.expected, reach)
    most = held.max(axis=1, keepdims=True)
    scores = SPOT_EVIDENCE * held - FIRST_SPOT_EVIDENCE * np.minimum(most - held, 1)
    # A block that was not filled to the end could lie in several places. It starts where its spots
    # do: with a first line that is fuller than the line before it.
    edge = np.array([-1.0, 1.0])
    for teeth, weights, lines in (
        (offsets(range(columns), range(-1, 1)), masks[:, :1] * edge[:, None], rows),
        (offsets(range(-1, 1), range(rows)), masks[:, :, :1] * edge, columns),
    ):
        rise = chart.comb(teeth, weights, blocks.expected, reach)
        usual = most / lines
        evidence = np.clip(usual - SPARSE_LINE, 0, START_EVIDENCE)
        scores += evidence * np.clip(rise / (1 + 0.3 * usual), 0, 1)
    return _weigh(chart.places(blocks.expected, reach), scores, blocks)


def _reach(blocks: Blocks) -> Floats:
    """How far, along u and v, a block may move before it could take its neighbour's spots."""
    size = np.array(blocks.size)
    first, second = neighbour_pairs(blocks.expected / size, blocks.expected / size, 8, np.inf)
    gaps = np.abs(blocks.expected[first] - blocks.expected[second]) - size
    beside = gaps[:, ::-1] < -size[::-1] / 2
    nearest = gaps.min(axis=0, where=beside, initial=np.inf)
    return np.asarray(np.clip(nearest + 0.5, 0.6, LONGEST_REACH))


def _weigh(places: Floats, scores: Floats, blocks: Blocks) -> tuple[float, Blocks]:
    """Choose among each block's (blocks, k, 2) places, learning the blocks' pattern meanwhile."""
    nominal, each = blocks.expected, np.arange(len(places))
    expected, scatter = nominal, 2 * BLOCK_SCATTER
    shows = np.minimum(scores.max(axis=1) / (3 * SPOT_EVIDENCE), 1)
    for _ in range(4):
        odds = scores + _prior(places, expected, scatter)
        origins = places[each, odds.argmax(axis=1)]
        evidence = shows * _chance_of(origins, places, odds)
        expected, scatter, error = _pattern(origins, nominal, evidence)
    # Where an outer line is dark, the pattern alone decides, so its own error must count.
    wary = scores + _prior(places, expected, HIDDEN_SCATTER * np.hypot(scatter, error)[:, None])
    confidence = _chance_of(origins, places, wary)
    seated = replace(blocks, origins=origins, expected=expected, confidence=confidence)
    return float(odds.max(axis=1).sum()), seated


def _prior(places: Floats, expected: Floats, scatter: float | Floats) -> Floats:
    """The log odds of each place: Student's t, because now and then a pin is badly bent."""
    du, dv = np.moveaxis(places - expected[:, None], -1, 0)
    return np.asarray(-(TAILS / 2 + 1) * np.log1p((du * du + dv * dv) / (TAILS * scatter**2)))


def _chance_of(origins: Floats, places: Floats, odds: Floats) -> Floats:
    """(blocks,) the share of the places' probability that numbers the spots as `origins` do."""
    chance = np.exp(odds - odds.max(axis=1, keepdims=True))
    du, dv = np.moveaxis(np.abs(places - origins[:, None]), -1, 0)
    return np.asarray((chance * (np.maximum(du, dv) < 0.45)).sum(axis=1) / chance.sum(axis=1))


def _pattern(origins: Floats, nominal: Floats, evidence: Floats) -> tuple[Floats, float, Floats]:
    """The nominal places, shifted and stretched to fit the blocks.

    Also returns the blocks' scatter about them, and the standard error of each place as the other
    blocks predict it.
    """
    centred = nominal - nominal.mean(axis=0)
    design = np.column_stack([np.ones(len(nominal)), centred / max(np.abs(centred).max(), 1)])
    shift, weight = origins - nominal, evidence
    for _ in range(3):
        normal = (design.T * weight) @ design + np.diag([1e-6, 0.05, 0.05])
        fitted = design @ np.linalg.solve(normal, (design.T * weight) @ shift)
        miss = np.square(shift - fitted).sum(axis=1)
        weight = evidence / (1 + miss / (4 * BLOCK_SCATTER**2))
    freedom = 2 * max(weight.sum() - 3, 0)
    scatter = max(np.sqrt((weight @ miss + 3 * BLOCK_SCATTER**2) / (freedom + 3)), 1 / SAMPLES)
    # Each block is expected where the others put it, so that a misplaced one cannot confirm itself.
    variance = np.einsum("bi,ib->b", design, np.linalg.solve(normal, design.T))
    leverage = weight * variance
    own = np.where(leverage < 0.5, leverage / (1 - np.minimum(leverage, 0.5)), 0)
    error = scatter * np.sqrt(variance / np.maximum(1 - leverage, 0.05))
    return nominal + fitted - own[:, None] * (shift - fitted), float(scatter), error
