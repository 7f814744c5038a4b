"""Running samples in worker processes on this computer."""

import queue
import signal
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future

import loky

from spotlane.batch.worker import KILLED, Task, process
from spotlane.threads import THREADS_VARIABLE, thread_count

# Each worker may hold a whole slide, about 1 GB.
MOST_WORKERS = 8
# A worker whose batch was killed stops after waiting this long for a sample.
IDLE_SECONDS = 20
THREAD_VARIABLES = (
    THREADS_VARIABLE,
    "OPENCV_FOR_THREADS_NUM",
    "POLARS_MAX_THREADS",
)


def run_locally(tasks: Sequence[Task], workers: int | None) -> Iterator[tuple[int, str | None]]:
    """Yield each task's index and failure as it finishes.

    Every worker is a pool of its own with one task at a time, so that when one dies the sample
    that killed it is known, and no other is lost.
    """
    count = min(workers or min(thread_count(), MOST_WORKERS), len(tasks))
    environment = dict.fromkeys(THREAD_VARIABLES, str(max(1, thread_count() // count)))
    environment["OPENBLAS_NUM_THREADS"] = "1"  # its threads spin on cores that others need
    waiting = enumerate(tasks)
    finished: queue.SimpleQueue[tuple[int, int, Future[str | None]]] = queue.SimpleQueue()

    # loky, unlike multiprocessing, does not run the caller's script again in each worker.
    def new_pool() -> loky.ProcessPoolExecutor:
        return loky.ProcessPoolExecutor(
            1,
            timeout=IDLE_SECONDS,
            env=environment,
            # Ctrl-C reaches the workers too, and each would print a traceback. We end them below.
            initializer=signal.signal,
            initargs=(signal.SIGINT, signal.SIG_IGN),
        )

    def feed(slot: int) -> None:
        if upcoming := next(waiting, None):
            index, task = upcoming
            future = pools[slot].submit(process, *task)
            future.add_done_callback(lambda done: finished.put((slot, index, done)))

    pools = [new_pool() for _ in range(count)]
    try:
        for slot in range(count):
            feed(slot)
        for _ in tasks:
            slot, index, future = finished.get()
            try:
                failure = future.result()
            except BrokenExecutor:
                failure = KILLED
                pools[slot].shutdown()
                pools[slot] = new_pool()
            feed(slot)
            yield index, failure
    finally:
        for pool in pools:
            pool.shutdown(kill_workers=True)
