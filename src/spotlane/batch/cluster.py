"""Running samples on a Dask cluster whose workers see the same files as this computer."""

from collections.abc import Iterator, Sequence

from spotlane.batch.worker import KILLED, Task, process
from spotlane.errors import InputError

CONNECT_SECONDS = 15


def run_on_cluster(tasks: Sequence[Task], address: str) -> Iterator[tuple[int, str | None]]:
    """Yield each task's index and failure as it finishes.

    Dask moves a dead worker's tasks to another, and gives up on those that were present at several
    deaths. Bystanders can be among them, so each gets one more try on its own.
    """
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError:
        raise InputError(
            "A cluster needs Dask. Install spotlane with its [cluster] extra."
        ) from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}. Check the address.") from error
    with client:
        futures = client.map(process, *zip(*tasks, strict=True), pure=False)
        indices = {future: index for index, future in enumerate(futures)}
        suspects = []
        for future in as_completed(futures, loop=client.loop):
            try:
                yield indices[future], future.result()
            except KilledWorker:
                suspects.append(indices[future])
        for index in suspects:
            try:
                yield index, client.submit(process, *tasks[index], pure=False).result()
            except KilledWorker:
                yield index, KILLED
