"""A small U-Net that marks the middles of lanes, run with plain NumPy.

Rules tell a band from noise, but not from a well, a ruler's tick, a label or the edge of a tray:
that takes their surroundings. The weights come from `training/bench_lanes`, which uses simulated
pictures only.
"""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from threadpoolctl import ThreadpoolController

from spotlane.arrays import Plane
from spotlane.gel.bench.views import views

LEVELS = 4
SIDE_MULTIPLE = 2**LEVELS
"""A picture's sides must be multiples of this, as each level halves them."""


@dataclass(frozen=True, eq=False)
class LaneMaps:
    """What the network sees, on a grid of half the picture's height and width.

    Attributes:
        centre: Near 1 along the middle of a lane wherever it holds something, 0 between lanes.
        run: The probability of being on the gel, past the wells and before the next tier.
        divide: The probability of being between the contents of two tiers or membranes.
        clutter: The share of a lane's relief here that is no sample's: a well, rim, label or dirt.
        seam: The probability of being between two gels or membranes that lie side by side.
        pitch: The distance between wells, in map pixels. Meaningful only within lanes.
        width: The width of the bands, likewise.
    """

    centre: Plane
    run: Plane
    divide: Plane
    clutter: Plane
    seam: Plane
    pitch: Plane
    width: Plane

    def rows(self, start: int, stop: int | None) -> "LaneMaps":
        """The maps of these rows alone."""
        return LaneMaps(*(plane[start:stop] for plane in vars(self).values()))

    def typical(self, sizes: Plane) -> float:
        """The geometric mean of `sizes` over the lanes, the surest places counting most."""
        weight = self.centre.astype(np.float64) ** 4 + 1e-30
        return float(np.exp(np.average(np.log(sizes), weights=weight)))


def map_lanes(grey: Plane, *, both_ways: bool = False) -> LaneMaps:
    """Run the network on `grey` (H, W), in which bands are bright.

    With `both_ways` the mirror image is read too and the two readings are averaged, which is
    more accurate and gives a mirrored gel the same lanes.
    """
    seen = views(grey)
    # On products this small BLAS threads only wait for each other, for long on a busy machine.
    with _thread_pools().limit(limits=1, user_api="blas"):
        output = _forward(seen)
        if both_ways:
            output = (output + _forward(seen[:, ::-1])[:, ::-1]) / 2
    output = np.ascontiguousarray(np.moveaxis(output, -1, 0))
    chances = 0.5 + 0.5 * np.tanh(output[:-2] / 2)
    sizes = np.exp(np.clip(output[-2:], 0, 5)) / 2
    return LaneMaps(*chances, *sizes)


_thread_pools = cache(ThreadpoolController)


def _forward(x: Plane) -> Plane:
    skipped = []
    for level in range(LEVELS):
        x = _layer(f"down{level}", x, stride=2)
        x = x + _layer(f"read{level}", x)
        skipped.append(x)
    # The means of whole columns and rows let a lane or a row of wells be judged as a whole.
    lines = [np.broadcast_to(x.mean(axis, keepdims=True), x.shape) for axis in (0, 1)]
    x = x + _layer("spread", _layer("context", np.concatenate([x, *lines], axis=-1)))
    for level in range(LEVELS - 1, 0, -1):
        lifted = _layer(f"lift{level}", x).repeat(2, axis=0).repeat(2, axis=1)
        x = _layer(f"merge{level}", skipped[level - 1] + lifted)
    return _convolve("head", x)


def _layer(name: str, x: Plane, stride: int = 1) -> Plane:
    x = _convolve(name, x, stride)
    return np.maximum(x, 0, out=x)


def _convolve(name: str, x: Plane, stride: int = 1) -> Plane:
    """(H, W, inputs) to (H / stride, W / stride, outputs), with zeros beyond the edges."""
    weights, bias = _weights()[f"{name}_weights"], _weights()[f"{name}_bias"]
    size, _, inputs, outputs = weights.shape
    margin = (size - 1) // 2
    padded = np.zeros((x.shape[0] + 2 * margin, x.shape[1] + 2 * margin, inputs), np.float32)
    padded[margin : margin + x.shape[0], margin : margin + x.shape[1]] = x
    patches = sliding_window_view(padded, (size, size, inputs))[::stride, ::stride, 0]
    matrix = weights.reshape(-1, outputs)
    result = np.empty((*patches.shape[:2], outputs), np.float32)
    for row, out in zip(patches, result, strict=True):  # a row's patches stay in the cache
        np.matmul(row.reshape(len(row), -1), matrix, out=out)
    result += bias
    return result


@cache
def _weights() -> dict[str, Plane]:
    with files(__package__).joinpath("lane_network.npz").open("rb") as file, np.load(file) as saved:
        return {name: saved[name].astype(np.float32) for name in saved.files}
