"""Workers of a Dask cluster. They are sent all that they need, so no disk is shared."""

# mypy: allow-untyped-calls

import asyncio
import pickle
import threading
import warnings
from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError
from itertools import islice
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

from loomlog.batch.items import Item
from loomlog.batch.tasks import Result, Task, lost
from loomlog.diagnostics import Diagnostic, LoomlogError

if TYPE_CHECKING:
    from distributed import Client

_CONNECT_SECONDS = 10
_ITEMS_PER_THREAD = 4  # enough to hide the round trip, and few enough to keep a library of kernels out of memory
_one_at_a_time = threading.Lock()  # the engine is not made to be entered by several threads


def finished(
    task: Task[Result], items: Sequence[Item], address: str
) -> Generator[tuple[int, Result | Diagnostic], None, None]:
    """The position and outcome of each item, as they come. Dask gives the work of a lost worker to another."""
    with _connected(address) as client:
        from distributed import KilledWorker, as_completed

        _require_same_versions(client, address)
        waiting, positions, running = enumerate(items), {}, as_completed(loop=client.loop)

        def submit(count: int) -> None:
            for position, item in islice(waiting, count):
                future = client.submit(pickle.loads, pickle.dumps(_Call(task, item.loaded())), pure=False)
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
            except Exception as error:  # a job's own failures are outcomes, so the worker could not start it
                _require_same_versions(client, address)
                raise LoomlogError("cluster", f"a Dask worker cannot run loomlog: {_cause(error)}") from None
            future.release()
            submit(1)
            yield position, outcome


def _connected(address: str) -> "Client":
    try:
        from distributed import Client
        from distributed.versions import VersionMismatchWarning
    except ImportError:
        raise LoomlogError("cluster", "`--scheduler` needs Dask", help="install `loomlog[cluster]`") from None
    try:
        if (theirs := asyncio.run(_version_of_scheduler(address))) != _own_version("distributed"):
            raise LoomlogError("cluster", _mismatch(f"scheduler at {address}", "distributed", theirs), help=_advice())
        with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):
            return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        cause = str(error) or f"it gave no answer in {_CONNECT_SECONDS} seconds"
        raise LoomlogError("cluster", f"cannot reach a Dask scheduler at {address}: {cause}") from None


async def _version_of_scheduler(address: str) -> object:
    """Without a client, which fails and then hangs if the scheduler is of another release."""
    from distributed import Security, rpc

    secured = Security().get_connection_args("client")
    async with rpc(address, timeout=_CONNECT_SECONDS, connection_args=secured) as scheduler:
        return (await asyncio.wait_for(scheduler.versions(), _CONNECT_SECONDS))["packages"]["distributed"]


def _require_same_versions(client: "Client", address: str) -> None:
    """`resolve_name` is in the standard library, so any Python can be asked."""
    for package in ("distributed", "loomlog"):
        name = f"{package}:__version__"
        try:
            found = {f"scheduler at {address}": client.run_on_scheduler(resolve_name, name)}
        except Exception as error:
            found = {f"scheduler at {address}": error}
        else:
            answers = client.run(resolve_name, name, on_error="return")
            found |= {f"worker at {at}": each for at, each in sorted(answers.items()) if not isinstance(each, OSError)}
        if others := [_mismatch(who, package, each) for who, each in found.items() if each != _own_version(package)]:
            raise LoomlogError("cluster", others[0], notes=others[1:4], help=_advice())


def _mismatch(who: str, package: str, found: object) -> str:
    if isinstance(found, ModuleNotFoundError) and package in str(found):
        return f"the Dask {who} lacks `{package}`"
    if isinstance(found, Exception):
        return f"the Dask {who} cannot tell its version of `{package}`: {_cause(found)}"
    return f"the Dask {who} has `{package}` {found}, but this machine has {_own_version(package)}"


def _own_version(package: str) -> object:
    return resolve_name(f"{package}:__version__")


def _advice() -> str:
    ours, dasks = map(_own_version, ("loomlog", "distributed"))
    return f"install `loomlog[cluster]=={ours}` and `distributed=={dasks}` on the scheduler and on every worker"


def _cause(error: Exception) -> str:
    return ": ".join([type(error).__name__, *str(error).splitlines()[:1]])


class _Call(NamedTuple):
    """Runs when it is unpickled. So a worker that joins late, and lacks loomlog, fails a task and says why."""

    task: Task[Any]
    item: Item

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return _work, (self.task, self.item)


def _work(task: Task[Result], item: Item) -> Result | Diagnostic:
    with _one_at_a_time:
        return task(item)
