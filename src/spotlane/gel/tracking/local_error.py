"""Where the tracking is poor, as the peaks alone tell it, and the three uses made of that.

Such estimates are too rough to optimise, but good enough to say which tie points need moving, which
can be moved greedily, and which lanes should take their neighbours' shape.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats, Mask
from spotlane.gel.tracking.energy import OUTER_REACH
from spotlane.gel.tracking.model import ModelLanes, Peaks, bound_peaks

# Every tie point counts as having at least this share of the mean error: a lane that has jumped
# its track may still lie close to all peaks.
LEAST_ERROR = 0.3
# A peak is on track within this distance of its nearest lane: in spacings, and as a share of the
# distance between its bounding lanes.
TIGHT, LOOSE = 0.18, 0.28
# A lane with fewer of its peaks loosely on track than BAD is reshaped, from the nearest lanes on
# either side that have more than GOOD tightly on track and are within TEMPLATE_REACH wells.
BAD, GOOD = 0.9, 0.92
TEMPLATE_REACH = 8
# What a reshaped lane keeps of its own shape is this power of its share on track, over theirs.
OWN_SHAPE_POWER = 8


@dataclass(frozen=True)
class LocalErrors:
    """Each peak twice (2, n), once for either of its bounding lanes."""

    lane: NDArray[np.int64]
    distance: Floats  # from that lane; infinite where the lane does not exist
    segment: NDArray[np.int64]  # (n,)
    shape: tuple[int, ...]  # (lanes, ties)

    @classmethod
    def of(cls, lanes: ModelLanes, peaks: Peaks) -> "LocalErrors":
        """Find every peak's bounding lanes."""
        following, before, after = bound_peaks(lanes.x, peaks)
        segment = np.repeat(np.arange(len(peaks.starts) - 1), np.diff(peaks.starts))
        bounding = np.stack([following - 1, following]).clip(0, len(lanes.x) - 1)
        return cls(bounding, np.stack([before, after]), segment, lanes.x.shape)

    def selection(self) -> Floats:
        """(lanes, ties) the probability of moving each tie point: its share of the peak error."""
        near = np.minimum(self.distance.min(0), OUTER_REACH)
        error = near * (1 - near / np.minimum(self.distance.sum(0), 1e6))
        closeness = 1 / np.maximum(self.distance, 1e-6)
        # The weights are a Gaussian one segment wide, at the four tie points that shape a segment.
        error = self._onto_ties(error * closeness / closeness.sum(0), (0.32, 0.88, 0.88, 0.32))
        error = np.maximum(error / (error.mean() + 1e-12), LEAST_ERROR)
        probability: Floats = error / error.sum()
        return probability

    def well_tracked(self) -> Mask:
        """(lanes, ties) whether every peak that the tie point reaches is tightly on track."""
        return self._onto_ties(self._off_track(TIGHT), (1, 1, 1, 1)) < 1

    def share_on_track(self, tolerance: float) -> Floats:
        """(lanes,) the share of the peaks that each lane bounds which are on track."""
        lane, size = self.lane.ravel(), self.shape[0]
        bounded = np.bincount(lane, np.isfinite(self.distance).ravel(), size)
        off = np.bincount(lane, self._off_track(tolerance).ravel(), size)
        return 1 - off / np.maximum(bounded, 1)

    def _off_track(self, tolerance: float) -> Mask:
        off = self.distance.min(0) > tolerance * np.minimum(self.distance.sum(0), 1)
        counted: Mask = off & np.isfinite(self.distance)
        return counted

    def _onto_ties(self, values: Floats | Mask, weights: tuple[float, ...]) -> Floats:
        """Sum values (2, n) onto the four tie points around each peak, in both bounding lanes."""
        lanes, ties = self.shape
        cell = self.lane * (ties + 4) + self.segment + 2
        sums = np.bincount(cell.ravel(), values.ravel(), lanes * (ties + 4)).reshape(lanes, -1)
        return np.asarray(sum(w * sums[:, k : k + ties] for k, w in enumerate(weights)))


def reshape_bad_lanes(lanes: ModelLanes, errors: LocalErrors) -> ModelLanes:
    """Blend each badly tracked lane with the shape interpolated between two well tracked ones."""
    tight, loose = errors.share_on_track(TIGHT), errors.share_on_track(LOOSE)
    good = np.flatnonzero(tight > GOOD)
    x, centre = lanes.x.copy(), lanes.x.shape[1] // 2
    for lane in np.flatnonzero(loose < BAD):
        side = np.searchsorted(good, lane)
        if not 0 < side < len(good):
            continue
        templates = good[side - 1 : side + 1]
        distance = abs(lanes.wells[templates] - lanes.wells[lane])
        if distance.max() <= TEMPLATE_REACH:
            weights = tight[templates] / distance
            template = np.average(lanes.x[templates], axis=0, weights=weights)
            own = (tight[lane] / tight[templates].mean()) ** OWN_SHAPE_POWER
            shape = own * lanes.x[lane] + (1 - own) * template
            x[lane] = shape - shape[centre] + lanes.x[lane, centre]
    return lanes.moved(x)
