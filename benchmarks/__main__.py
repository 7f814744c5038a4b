"""Run the benchmarks and print their tables as Markdown: `python -m benchmarks --help`."""

import importlib
import platform
from pathlib import Path
from typing import Literal, get_args

import cyclopts

from benchmarks.harness import Bench
from spotlane.threads import thread_count

Area = Literal[
    "gridding",
    "microarray",
    "tracking",
    "bench_gels",
    "gel",
    "detection",
    "matching",
    "calibration",
    "reading",
    "commands",
    "review",
]


def main(*areas: Area, data: Path | None = None, peers: bool = False, seed: int = 0) -> None:
    """Check, time and score every feature.

    Args:
        areas: The areas to run; by default, all.
        data: A folder of public images with their cases.json, to score too.
        peers: Install other programs from PyPI, each in its own environment, and run them too.
        seed: Picks other simulated scenes.
    """
    print(f"Python {platform.python_version()}, {platform.machine()}, {thread_count()} threads")
    for area in areas or get_args(Area):
        print(f"\n## {area}", flush=True)
        bench = Bench(seed, data, peers)
        importlib.import_module(f"benchmarks.{area}").run(bench)
        if bench.timings:
            bench.table("Time and memory in Python (simulated inputs)", bench.timings)


if __name__ == "__main__":
    cyclopts.run(main)
