"""The two small neural networks that ship with spotlane, kept as plain arrays.

`training/train_bead_model.py` makes them from simulated pictures.
"""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spotlane.beads.detection.rings import in_parts
from spotlane.errors import InputError
from spotlane.kernels import kernel

NETWORKS_FILE = "rings.npz"
NETWORKS_VERSION = 1


@dataclass(frozen=True)
class Network:
    """A perceptron with rectified hidden layers. Each layer's last row is its bias."""

    layers: tuple[NDArray[np.float32], ...]

    def __call__(self, inputs: NDArray[np.float32]) -> NDArray[np.float32]:
        """(n, outputs) from (n, inputs)."""
        values = np.ascontiguousarray(inputs, np.float32)
        return np.concatenate(in_parts(lambda part: self._forward(values[part]), len(values)))

    def _forward(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        for layer in self.layers[:-1]:
            values = np.maximum(_dense(values, layer), 0)
        return _dense(values, self.layers[-1])


@dataclass(frozen=True)
class Networks:
    """`alone` judges a candidate by its own rings; `in_company` also by the image's other beads."""

    alone: Network
    in_company: Network

    def arrays(self) -> dict[str, Any]:
        """The contents of the networks' file."""
        return {"format_version": np.array(NETWORKS_VERSION)} | {
            f"{name}_{number}": layer
            for name, network in vars(self).items()
            for number, layer in enumerate(network.layers)
        }


@cache
def shipped_networks() -> Networks:
    with (files(__package__) / NETWORKS_FILE).open("rb") as file, np.load(file) as arrays:
        if arrays["format_version"] != NETWORKS_VERSION:
            raise InputError(f"{NETWORKS_FILE} is from another version. Install spotlane again.")
        alone, in_company = (
            Network(tuple(arrays[key] for key in sorted(arrays) if key.startswith(name)))
            for name in ("alone", "in_company")
        )
    return Networks(alone, in_company)


def probability(log_odds: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(0.5 + 0.5 * np.tanh(log_odds / 2))


@kernel
def _dense(values: NDArray[np.float32], layer: NDArray[np.float32]) -> NDArray[np.float32]:
    """A matrix product whose rounding, unlike that of BLAS, never depends on the thread count."""
    out = np.empty((len(values), layer.shape[1]), np.float32)
    for k in range(len(values)):
        total = out[k]
        for j in range(len(total)):
            total[j] = layer[-1, j]
        # Four inputs at a time, which saves three in four trips to memory.
        whole = values.shape[1] // 4 * 4
        for i in range(0, whole, 4):
            a, b, c, d = values[k, i], values[k, i + 1], values[k, i + 2], values[k, i + 3]
            wa, wb, wc, wd = layer[i], layer[i + 1], layer[i + 2], layer[i + 3]
            for j in range(len(total)):
                total[j] += (a * wa[j] + b * wb[j]) + (c * wc[j] + d * wd[j])
        for i in range(whole, values.shape[1]):
            for j in range(len(total)):
                total[j] += values[k, i] * layer[i, j]
    return out
