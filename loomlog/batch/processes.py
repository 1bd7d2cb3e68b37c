"""Workers on this machine. Each has one item at a time: the standard pools fail all work when one process dies."""

import gc
import multiprocessing
import signal
import time
from collections.abc import Generator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from loomlog import signals, startup
from loomlog.batch.items import Item
from loomlog.batch.tasks import Result, Task, lost
from loomlog.datalog.machine import cache
from loomlog.diagnostics import Diagnostic

_PATIENCE_SECONDS = 3.0


def finished(
    task: Task[Result], items: Sequence[Item], jobs: int
) -> Generator[tuple[int, Result | Diagnostic], None, None]:
    """The position and outcome of each item, as they come."""
    context = multiprocessing.get_context("spawn")
    workers: dict[Connection, BaseProcess] = {}
    busy: dict[Connection, int] = {}
    waiting = list(reversed(range(len(items))))

    def start() -> Connection:
        ours, theirs = context.Pipe()
        with theirs, signals.deferred():
            process = context.Process(target=_serve, args=(theirs, gc.get_threshold()), daemon=True)
            process.start()
            workers[ours] = process
        return ours

    def give(worker: Connection) -> None:
        busy[worker] = waiting.pop()
        with suppress(ConnectionError):  # its death shows when the answer is read
            worker.send((task, items[busy[worker]].loaded()))

    try:
        for worker in [start() for _ in range(jobs)]:
            give(worker)
        while busy:
            ready: Any = wait(list(busy))[0]
            position = busy.pop(ready)
            try:
                outcome, warnings = ready.recv()
            except (EOFError, OSError):
                outcome, warnings = lost(items[position], _ending(workers.pop(ready))), []
                ready.close()
            for warning in warnings:
                cache.warn_once(warning)
            if waiting:
                give(ready if ready in workers else start())
            yield position, outcome
    finally:
        for worker, process in workers.items():
            worker.close()
            if worker in busy:
                process.terminate()  # it has drafts and a child of its own
        deadline = time.monotonic() + _PATIENCE_SECONDS
        for process in workers.values():
            process.join(max(0, deadline - time.monotonic()))
            process.kill()


def _ending(process: BaseProcess) -> str:
    process.join(_PATIENCE_SECONDS)
    status = process.exitcode or 0
    return f"died: {signal.strsignal(-status)}" if status < 0 else f"exited with status {status}"


def _serve(parent: Connection, thresholds: tuple[int, int, int]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    signals.unwind_on_termination()
    gc.set_threshold(*thresholds)
    startup.prepare("worker")
    warnings: list[Diagnostic] = []
    cache.show_warning = warnings.append  # or each worker would show the same one
    with suppress(EOFError, ConnectionError, KeyboardInterrupt):
        while True:
            task, item = parent.recv()
            parent.send((task(item), warnings))
    startup.skip_teardown(0)
