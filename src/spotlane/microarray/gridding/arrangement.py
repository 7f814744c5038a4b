"""How the spots group into blocks, read from their projections along the two axes.

Along each axis the spots cover stretches of equal width, with gaps between them. This gives the
number of blocks and their places to about a cell; seating and trimming then make them exact.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from spotlane.arrays import Floats, Indices
from spotlane.microarray.gridding.lattice import Lattice
from spotlane.microarray.gridding.periodicity import neighbour_pairs

# Across and down; None where a number is not known.
Counts = tuple[int | None, int | None]
# Pairs of spots by their indices, and how strongly each pair belongs to one block.
Links = tuple[Indices, Indices, Floats]
# As a number of blocks: any number but one.
SEVERAL = 0

SAMPLES = 5  # of a projection, per cell
# A gap holds less than this share of a block's spots, and the margin less than the second.
GAP_LEVEL, MARGIN_LEVEL = 0.2, 0.05
# Gaps are believed only where this many spots would be expected in them.
GAP_SPOTS = 3.0
NARROWEST_BLOCK = 1.5  # cells
LONGEST_LINK, LINK_TOLERANCE = 3.6, 0.17  # cells
MOST_BLOCKS = 64  # along one axis, unless more are asked for
# The pins and the robot's steps need not be parallel: blocks may drift this far per cell.
LARGEST_DRIFT = 0.08


@dataclass(frozen=True, eq=False)
class Stretches:
    """Blocks along one axis: their `centres` and `width` in cells, and the spots that they hold."""

    centres: Floats
    width: float
    score: float


@dataclass(frozen=True, eq=False)
class Arrangement:
    """Equal blocks in rows and columns.

    Attributes:
        centres: (block rows, block columns, 2) as (u, v) in cells.
        size: The columns and rows of a block that show spots.
    """

    centres: Floats
    size: tuple[int, int]


def arrange(
    uv: Floats,
    support: Floats,
    lattice: Lattice,
    counts: Sequence[Counts] = ((None, None),),
    limit: Counts = (None, None),
) -> Arrangement:
    """Group (n, 2) spots, in cells, into blocks.

    Args:
        counts: The numbers of blocks (across, down) to choose from; None leaves one open.
        limit: The columns and rows of a block, where known. Fewer may show.
    """
    drift = [_drift(uv[:, axis], uv[:, 1 - axis], support) for axis in (0, 1)]
    straighten = np.array([[1, -drift[1]], [-drift[0], 1]])
    links = _links(uv, support, np.abs(lattice.stagger))
    projections = [
        _Projection(along, support, link)
        for along, link in zip((uv @ straighten).T, links, strict=True)
    ]

    @cache
    def stretches(axis: int, count: int | None) -> Stretches:
        return projections[axis].divide(count, limit[axis])

    across, down = max(
        ((stretches(0, columns), stretches(1, rows)) for columns, rows in counts),
        key=lambda pair: pair[0].score + pair[1].score,
    )
    centres = np.stack(np.meshgrid(across.centres, down.centres), axis=-1)
    size = max(round(across.width), 1), max(round(down.width), 1)
    return Arrangement(centres @ np.linalg.inv(straighten), size)


def best_run(gain: Floats) -> tuple[int, int]:
    """The start and stop of the consecutive values with the largest sum."""
    total = np.concatenate([[0], np.cumsum(gain)])
    stop = int((total - np.minimum.accumulate(total))[1:].argmax()) + 1
    return stop - 1 - int(total[:stop][::-1].argmin()), stop


def _best_onward(scores: Floats) -> Indices:
    """For each column of each row, the column of the highest score from there on."""
    columns = range(scores.shape[1])
    return np.column_stack([k + scores[:, k:].argmax(axis=1) for k in columns])


def _cover(along: Floats, support: Floats) -> Floats:
    """The projection of spots a cell wide, from half a cell before the first."""
    index = np.rint((along - along.min()) * SAMPLES).astype(int)
    return np.convolve(np.bincount(index, support), np.ones(SAMPLES))


def _drift(along: Floats, across: Floats, support: Floats) -> float:
    """The slant of projection that shows the gaps most clearly."""
    steps = int(np.clip(LARGEST_DRIFT * np.ptp(across) * 2, 1, 24))
    slants = np.linspace(-LARGEST_DRIFT, LARGEST_DRIFT, 2 * steps + 1)
    # The sum of square roots is least when the spots leave most room empty.
    spread = [np.sqrt(_cover(along - slant * across, support)).sum() for slant in slants]
    return float(slants[np.argmin(spread * (1 + 0.1 * np.abs(slants)))])


def _links(uv: Floats, support: Floats, stagger: Floats) -> Iterator[Links]:
    """For each axis, how each spot binds to the next one in its line.

    A step of one cell ties the two into one block. A step that is no whole number of cells parts
    them, which shows a boundary even where blocks nearly touch.
    """
    strong = np.flatnonzero(support > 0.3)
    first, second = (strong[k] for k in neighbour_pairs(uv[strong], uv[strong], 6, LONGEST_LINK))
    steps = uv[second] - uv[first]
    straight = steps - stagger * np.rint(steps[:, ::-1])
    miss = np.square(straight - np.rint(straight)).sum(axis=1)
    fits = np.exp(-miss / (2 * LINK_TOLERANCE**2))
    for axis in (0, 1):
        along, across = steps[:, axis], steps[:, 1 - axis]
        onward = np.flatnonzero((along > 0.7) & (np.abs(across) < 0.5 + stagger[1 - axis] / 2))
        # Neighbours come nearest first.
        k = onward[np.unique(first[onward], return_index=True)[1]]
        bond = np.where(along[k] < 1.5, 2 * fits[k] - 1, np.minimum(2 * fits[k] - 1, 0))
        yield first[k], second[k], bond * support[first[k]] * support[second[k]]


class _Projection:
    """The spots' cover along one axis. Lengths inside this class are in samples."""

    def __init__(self, along: Floats, support: Floats, links: Links) -> None:
        cover = _cover(along, support)
        crowded = cover @ cover / cover.sum()
        self.level = float(cover[cover > MARGIN_LEVEL * crowded].mean())
        start, stop = best_run(cover - MARGIN_LEVEL * self.level)
        self.zero = along.min() - 0.5 + start / SAMPLES
        self.gain = (cover[start:stop] - GAP_LEVEL * self.level) / SAMPLES
        self.length = stop - start
        self.total = np.concatenate([[0], np.cumsum(self.gain)])
        # Where the spots begin and end if the sparse fringe is dirt.
        self.core = best_run(self.gain)
        first, second, bond = links
        index = np.clip(np.rint((along - self.zero) * SAMPLES), -1, self.length + 1).astype(int) + 1
        opened, closed = (np.bincount(index[k], bond, self.length + 3) for k in (first, second))
        self.cut = np.cumsum(opened - closed)[1:] / 2

    def divide(self, count: int | None, limit: int | None) -> Stretches:
        """The best division into `count` blocks, or into any number, at most `limit` cells wide."""
        widest = min(self.length, SAMPLES * limit if limit else self.length)
        shortest_period = SAMPLES * (limit or NARROWEST_BLOCK)
        single = self._single(widest)
        if count == 1:
            return single
        most = min(int(self.length / shortest_period) + 1, MOST_BLOCKS)
        options = [
            option
            for number in ([count] if count else range(2, most + 1))
            for option in self._periodic(number, widest, shortest_period, known=bool(count))
        ]
        best = max(options, key=lambda option: option.score, default=single)
        uneven = self._uneven(widest)
        doubt = GAP_LEVEL * GAP_SPOTS
        if uneven and count in (None, len(uneven.centres)) and uneven.score > best.score + doubt:
            best = uneven
        return best if count is not None or best.score > single.score + doubt else single

    def _edges(self, at: Floats) -> tuple[Floats, Floats]:
        """What a block scores by starting at each sample, and by ending there.

        The sum of the two is the gain inside the block, less half of each link that it cuts.
        """
        inside = np.clip(at, 0, self.length)
        index = np.rint(inside).astype(int)
        before = self.total[index] - (at - inside) * GAP_LEVEL * self.level / SAMPLES
        cut = np.where(at == inside, self.cut[index], 0)
        return -before - cut, before - cut

    def _stretches(self, starts: Floats, width: float) -> Stretches:
        score = self._edges(starts)[0].sum() + self._edges(starts + width)[1].sum()
        return Stretches(self.zero + (starts + width / 2) / SAMPLES, width / SAMPLES, float(score))

    def _single(self, widest: int) -> Stretches:
        start = (self.total[widest:] - self.total[: self.length + 1 - widest]).argmax()
        return self._stretches(np.array([start], float), widest)

    def _periodic(
        self, count: int, widest: int, shortest: float, known: bool
    ) -> Iterator[Stretches]:
        """The best evenly spaced blocks. Of a known number, the last third may show nothing."""
        showing = max(2, count - count // 3) if known else count
        low = max(shortest, (self.core[1] - self.core[0] - 3 * SAMPLES) / count)
        high = max(self.length / (showing - 1), low + known)
        periods = np.arange(low, high, max(1 / (count - 1), (high - low) / 600))
        if not len(periods):
            return
        slack, narrowest = 2 * SAMPLES, min(NARROWEST_BLOCK * SAMPLES, widest)
        for begin in [self.core[0]] + [0] * (self.core[0] > SAMPLES):
            edges = begin + np.arange(-slack, min(widest, high) + slack + 1)
            at = edges + np.multiply.outer(np.arange(count), periods)[..., None]
            starting, ending = (score.sum(axis=0) for score in self._edges(at))
            # Where blocks nearly touch, an earlier start always covers more spots. So each end gets
            # the best of the starts that keep the block narrow enough.
            room = np.minimum(periods, widest)[:, None]
            earliest = np.clip(np.ceil(edges - edges[0] - room), 0, 2 * slack).astype(int)
            first = np.take_along_axis(_best_onward(starting[:, : 2 * slack + 1]), earliest, 1)
            width = edges - edges[first]
            allowed = (width >= narrowest) & (width <= room)
            score = np.where(allowed, ending + np.take_along_axis(starting, first, 1), -np.inf)
            k, last = np.unravel_index(score.argmax(), score.shape)
            starts = edges[first[k, last]] + periods[k] * np.arange(count)
            yield self._stretches(starts, width[k, last])

    def _uneven(self, widest: int) -> Stretches | None:
        """The covered stretches as they lie, if they are of one width."""
        edges = np.flatnonzero(np.diff(self.gain > 0, prepend=False, append=False))
        starts, widths = edges[::2], edges[1::2] - edges[::2]
        width = min(float(np.median(widths)), widest)
        if len(starts) < 3 or np.ptp(widths) > 0.2 * width or width < NARROWEST_BLOCK * SAMPLES:
            return None
        return self._stretches(starts + (widths - width) / 2, width)
