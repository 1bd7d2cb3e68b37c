"""Runs native code in a thread, so that the main one can take Ctrl-C, watch memory and report progress."""

import mmap
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from loomlog import signals
from loomlog.datalog.runtime.memory import Status

_SECONDS_BETWEEN_LOOKS = 0.1
_SECONDS_TO_STOP = 1
_SHARE_OF_MEMORY = 0.9


def watched(work: Callable[[], Status], stop: Callable[[Status], None], tick: Callable[[], None]) -> Status:
    outcome: list[Status | BaseException] = []
    finished = threading.Event()

    def guarded() -> None:
        try:
            outcome.append(work())
        except BaseException as error:
            outcome.append(error)
        finally:
            finished.set()

    thread, interrupted = threading.Thread(target=guarded, daemon=True), 0.0
    ending: SystemExit | None = None
    while not finished.is_set():  # the caller frees the tables next, so nothing may end this early
        try:
            if not thread.ident:
                _start(thread)
            elif not finished.wait(_SECONDS_BETWEEN_LOOKS):
                if is_memory_short():
                    stop(Status.MEMORY)
                with suppress(Exception):
                    tick()
        except KeyboardInterrupt:
            if interrupted and time.monotonic() > interrupted + _SECONDS_TO_STOP:  # it is stuck in a functor
                signal.signal(signal.SIGINT, signal.SIG_DFL)
                signal.raise_signal(signal.SIGINT)
            interrupted = interrupted or time.monotonic()
            stop(Status.STOPPED)
        except SystemExit as error:  # from the handler of another signal
            ending = error
            stop(Status.STOPPED)
    if ending:
        raise ending
    if isinstance(outcome[0], BaseException):
        raise outcome[0]
    return Status.STOPPED if interrupted else outcome[0]


def _start(thread: threading.Thread) -> None:
    try:
        with signals.deferred():  # or it could be started twice
            thread.start()
    except RuntimeError as error:  # there was no room for its stack
        raise MemoryError from error


def is_memory_short() -> bool:
    """Linux promises more memory than it has, and kills the process that takes it up on that."""
    with suppress(OSError, ValueError, KeyError):
        used = int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
        machine = dict(line.split()[:2] for line in Path("/proc/meminfo").read_text().splitlines())
        limits = [used + 1024 * (int(machine["MemAvailable:"]) + int(machine["SwapFree:"])), *_group_limits()]
        return used > _SHARE_OF_MEMORY * min(limits)
    return False


def _group_limits() -> list[int]:
    group = Path("/sys/fs/cgroup", Path("/proc/self/cgroup").read_text().rpartition("::/")[2].strip())
    files = [folder / "memory.max" for folder in (group, *group.parents)]
    return [int(limit) for file in files if file.exists() and (limit := file.read_text().strip()) != "max"]
