"""Naming and timing the steps of an analysis.

The library prints nothing. It logs each step to the "spotlane" logger at INFO level, and the
command turns those records into its progress line.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("spotlane")


def announce(message: str) -> None:
    """Log news that should stay on the screen, where a step's name gives way to the next."""
    log.info(message, extra={"lasting": True})


class Stopwatch:
    """Collects the seconds spent in each named step."""

    def __init__(self) -> None:
        self.timings: dict[str, float] = {}

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        """Announce a step, such as "Finding the grid", and time it."""
        log.info(name)
        start = time.perf_counter()
        try:
            yield
        finally:
            self.timings[name] = self.timings.get(name, 0.0) + time.perf_counter() - start
