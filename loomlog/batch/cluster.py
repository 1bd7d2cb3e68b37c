"""Workers of a Dask cluster. They are sent all that they need, so no disk is shared."""

# mypy: allow-untyped-calls

import threading
from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError
from itertools import islice

from loomlog.batch.items import Item
from loomlog.batch.tasks import Result, Task, lost
from loomlog.diagnostics import Diagnostic, LoomlogError

_CONNECT_SECONDS = 10
_ITEMS_PER_THREAD = 4  # enough to hide the round trip, and few enough to keep a library of kernels out of memory
_one_at_a_time = threading.Lock()  # the engine is not made to be entered by several threads


def finished(
    task: Task[Result], items: Sequence[Item], address: str
) -> Generator[tuple[int, Result | Diagnostic], None, None]:
    """The position and outcome of each item, as they come. Dask gives the work of a lost worker to another."""
    try:
        from distributed import Client, KilledWorker, as_completed
        from distributed.comm.addressing import get_address_host_port
    except ImportError:
        raise LoomlogError("cluster", "`--scheduler` needs Dask", help="install `loomlog[cluster]`") from None
    try:
        get_address_host_port(address)  # a client that is given a malformed one takes long to give up
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise LoomlogError("cluster", f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        waiting, positions, running = enumerate(items), {}, as_completed(loop=client.loop)

        def submit(count: int) -> None:
            for position, item in islice(waiting, count):
                future = client.submit(_work, task, item.loaded(), pure=False)
                positions[future] = position
                running.add(future)

        submit(_ITEMS_PER_THREAD * max(4, sum(client.nthreads().values())))
        for future in running:
            position = positions.pop(future)
            try:
                outcome = future.result()
            except KilledWorker:
                outcome = lost(items[position], "died, as did each one that took over")
            except (CancelledError, OSError):
                raise LoomlogError("cluster", f"the Dask scheduler at {address} gave up the work") from None
            future.release()
            submit(1)
            yield position, outcome


def _work(task: Task[Result], item: Item) -> Result | Diagnostic:
    with _one_at_a_time:
        return task(item)
