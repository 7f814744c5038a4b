"""What the benchmarks share: timing against a yardstick, peers in their own environment, tables.

Each area's module defines `run(bench: Bench) -> None`, and `python -m benchmarks` calls it.
"""

import json
import subprocess
import sys
import tempfile
import time
import tracemalloc
import venv
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import gaussian_filter

Answer = TypeVar("Answer")
PEERS = Path(__file__).parent / "peers"
PEER_ENVIRONMENTS = Path(__file__).parents[1] / ".venv-peers"
# A call is repeated until it has had this long, and at most this often; its best time counts.
PATIENCE_SECONDS, MOST_REPEATS = 1.0, 5


class WrongAnswer(Exception):
    """A feature was about to be timed, but its answer is wrong."""


def fastest(function: Callable[[], object]) -> float:
    """The shortest wall time of a few calls, in seconds."""
    times: list[float] = []
    while sum(times) < PATIENCE_SECONDS and len(times) < MOST_REPEATS:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def blur_seconds(image: NDArray[Any]) -> float:
    """The yardstick: one SciPy Gaussian blur (sigma 2, float32) of every plane."""
    planes = image.reshape(-1, *image.shape[-2:])
    return fastest(lambda: [gaussian_filter(plane.astype(np.float32), 2) for plane in planes])


@dataclass
class Bench:
    """One run of the benchmarks.

    Attributes:
        seed: Add it to every seed, so that a run can use scenes that nobody has tuned to.
        data: The folder of public images with their cases.json, if one was given.
        peers: Whether to install and run other programs too.
    """

    seed: int = 0
    data: Path | None = None
    peers: bool = False
    timings: list[dict[str, Any]] = field(default_factory=list)

    def time(
        self,
        feature: str,
        size: str,
        function: Callable[[], Answer],
        check: Callable[[Answer], object],
        yardstick: float | None = None,
    ) -> float:
        """Check a feature's answer, then note its time and peak memory. Returns the seconds.

        `size` describes the input; `yardstick` is its `blur_seconds`, where it is an image.
        """
        if not check(function()):  # the first call also compiles
            raise WrongAnswer(f"{feature} on {size}")
        seconds = fastest(function)
        tracemalloc.start()
        function()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        self.timings.append(
            {
                "feature": feature,
                "input": size,
                "ms": 1000 * seconds,
                "blurs": yardstick and seconds / yardstick,
                "peak MB of arrays": peak / 1e6,
            }
        )
        return seconds

    def table(self, title: str, rows: Sequence[Mapping[str, Any]]) -> None:
        """Print rows as a Markdown table. Say in the title whether the images are real."""
        titles = list(dict.fromkeys(key for row in rows for key in row))
        lines = [titles, ["---"] * len(titles), *([row.get(t) for t in titles] for row in rows)]
        body = "\n".join(f"| {' | '.join(map(_cell, line))} |" for line in lines)
        print(f"\n### {title}\n\n{body}", flush=True)

    def cases(self, kind: str) -> list[dict[str, Any]]:
        """The public cases of one kind, with paths relative to `data`; none without `--data`."""
        if self.data is None:
            return []
        return list(json.loads((self.data / "cases.json").read_text(encoding="utf-8"))[kind])

    def peer(
        self, name: str, requirements: Sequence[str], arrays: Mapping[str, ArrayLike]
    ) -> dict[str, NDArray[Any]] | None:
        """Run `peers/run_<name>.py IN.npz OUT.npz` in an environment with only `requirements`.

        The script times the peer itself, after its imports and a warm-up, and saves the seconds
        with its answers. Returns the arrays of OUT.npz, or None without `--peers`.
        """
        if not self.peers:
            return None
        python = _peer_python(name, requirements)
        with tempfile.TemporaryDirectory() as folder:
            given, taken = Path(folder, "in.npz"), Path(folder, "out.npz")
            np.savez(given, **arrays)
            subprocess.run([python, PEERS / f"run_{name}.py", given, taken], check=True)
            with np.load(taken) as answers:
                return dict(answers)


def _peer_python(name: str, requirements: Sequence[str]) -> Path:
    root = PEER_ENVIRONMENTS / name
    python = root / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    if not python.exists():
        venv.create(root, with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
    return python


def _cell(value: object) -> str:
    if isinstance(value, float | np.floating):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.{3 + (0.9 < value < 1)}g}"
    return "" if value is None else str(value)
