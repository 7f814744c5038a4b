"""How many cores spotlane may use."""

import os

from spotlane.errors import InputError

THREADS_VARIABLE = "SPOTLANE_THREADS"


def thread_count() -> int:
    """`SPOTLANE_THREADS` if it is set, else the cores that this process is allowed to run on."""
    if chosen := os.environ.get(THREADS_VARIABLE, "").strip():
        if not chosen.isdecimal() or int(chosen) < 1:
            raise InputError(f"{THREADS_VARIABLE} is {chosen!r}. Set it to 1 or more, or unset it.")
        return int(chosen)
    if hasattr(os, "sched_getaffinity"):  # respects a SLURM job's share of a node
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
