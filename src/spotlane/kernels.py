"""Compiled loops, and the threads that they run on.

Kernels release the GIL and run on a plain thread pool, which compiles in a third of the time that
numba's `parallel=True` takes. Work is cut into pieces that do not depend on the thread count, so
that the numbers do not either.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from spotlane.progress import announce
from spotlane.threads import thread_count

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Enough pieces to even out the load on a workstation, few enough to cost nothing.
CHUNKS = 32


def kernel(function: Function) -> Function:
    """Compile a loop on first use and keep it on disk. Division by zero behaves as in NumPy."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    # Where no folder is writable, as in some containers, each process compiles for itself.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return cast("Function", compiled)


def map_threads(function: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """Apply a function that releases the GIL to each item; the results keep the items' order."""
    items = list(items)
    threads = min(thread_count(), len(items))
    if threads <= 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))


def in_chunks(function: Callable[[int, int], Outcome], count: int) -> list[Outcome]:
    """Call `function(start, stop)` on consecutive ranges that cover `range(count)`."""
    size = max(1, -(-count // CHUNKS))
    starts = range(0, count, size)
    return map_threads(lambda start: function(start, min(start + size, count)), starts)


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Says why the first run is slow. numba sends no event for a kernel that it finds cached."""

    def on_start(self, compilation: Any) -> None:
        if compilation.data["dispatcher"].py_func.__module__.startswith("spotlane."):
            announce("Compiling for this computer. Only the first run does this.")

    def on_end(self, compilation: Any) -> None:
        """numba's listeners must have this method too."""


event.register("numba:compile", _CompileNotice())
