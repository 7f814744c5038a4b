"""Least-squares lanes, once it is known which lane each peak belongs to.

The similarity and curvature errors are quadratic and tie each lane to two others on either side, so
the best tie points solve one banded system.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solveh_banded

from spotlane.arrays import Floats
from spotlane.gel.tracking.model import ModelLanes, Peaks

# How far a band's centre usually lies from its lane's, and beyond which it has no say, in spacings.
PEAK_SCATTER = 0.06
PEAK_REACH = 0.4
# Holds in place what neither peaks nor neighbours decide, such as a lane with no band.
ANCHOR = 1e-3
SETTLING_ROUNDS = 3


def fit_lanes(
    lanes: ModelLanes, peaks: Peaks, owner: NDArray[np.int64], weight: Floats
) -> ModelLanes:
    """The most probable lanes, given each peak's lane (n,) and its weight from 0 to 1 (n,)."""
    count, ties = lanes.x.shape
    blocks = _regularity_blocks(lanes)
    tie = peaks.first[:, None] + np.arange(peaks.weights.shape[1])
    unknown = owner[:, None] * ties + tie
    pull = peaks.weights * (weight / PEAK_SCATTER**2)[:, None]
    blocks[0] += ANCHOR * np.eye(ties) + np.bincount(
        (unknown[:, :, None] * ties + tie[:, None, :]).ravel(),
        (pull[:, :, None] * peaks.weights[:, None, :]).ravel(),
        count * ties * ties,
    ).reshape(count, ties, ties)
    target = np.bincount(unknown.ravel(), (pull * peaks.x[:, None]).ravel(), count * ties)

    x = solveh_banded(_lower_band(blocks), target + ANCHOR * lanes.x.ravel(), lower=True)
    # Rounded, so that the last bits, which depend on LAPACK's threads, cannot steer the annealer.
    return lanes.moved(x.reshape(count, ties).round(4))


def settle_lanes(lanes: ModelLanes, peaks: Peaks) -> ModelLanes:
    """Refit the lanes to the peaks near them, a few times over, with Tukey's weights."""
    for _ in range(SETTLING_ROUNDS):
        owner, miss = lanes.nearest(peaks)
        lanes = fit_lanes(lanes, peaks, owner, np.maximum(1 - (miss / PEAK_REACH) ** 2, 0) ** 2)
    return lanes


def _regularity_blocks(lanes: ModelLanes) -> Floats:
    """(3, lanes, ties, ties): the normal matrix between each lane and itself, and the next two."""
    count, ties = lanes.x.shape
    left, similarity, curvature = lanes.stiffness()
    step, bend = np.diff(np.eye(ties), axis=0), np.diff(np.eye(ties), 2, axis=0)
    blocks = np.zeros((3, count + 2, ties, ties))  # with a lane to spare at either side
    blocks[0, 1:-1] = (bend.T * curvature[:, None, :]) @ bend
    along = (step.T * similarity[:, None, :]) @ step
    across = np.stack([-left, np.ones(count), left - 1])
    for i in range(3):
        for j in range(i, 3):
            blocks[j - i, i : i + count] += (across[i] * across[j])[:, None, None] * along
    return blocks[:, 1:-1]


def _lower_band(blocks: Floats) -> Floats:
    """Symmetric blocks in LAPACK's lower band storage."""
    _, count, ties, _ = blocks.shape
    columns = np.concatenate([*blocks, np.zeros_like(blocks[0])], axis=2)
    below = np.arange(ties)[:, None] + np.arange(min(2 * ties + 2, count * ties))
    return np.take_along_axis(columns, below[None], axis=2).reshape(count * ties, -1).T
