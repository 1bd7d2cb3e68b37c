"""What the benchmarks share."""

import argparse
import ctypes
import gc
import os
import platform
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

LOOMLOG = [sys.executable, "-m", "loomlog"]
TARGETS = ("gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201")

os.environ["LOOMLOG_NO_CACHE"] = "1"  # or each round after the first would time the cache of results

# A child's peak starts at its parent's, so each command is started by a small process of its own.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
sys.exit(status != 0)
"""


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def kernels(description: str | None) -> list[Path]:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("kernels", nargs="+", type=Path, help="MLIR files, with one function in each")
    return list(parser.parse_args().kernels)


def output_of(command: Sequence[str | Path], given: bytes = b"") -> bytes:
    return subprocess.run(command, input=given, stdout=subprocess.PIPE, check=True).stdout


def measured(command: Sequence[str | Path]) -> tuple[Run, list[bytes]]:
    """As a whole process. Also returns the lines that it prints."""
    *printed, figures = output_of([sys.executable, "-S", "-c", _LAUNCHER, *command]).splitlines()
    return Run(*map(float, figures.split())), printed


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def medians(*jobs: Callable[[], object], rounds: int = 9) -> list[float]:
    """They take turns, so that a change in the machine's load falls on all of them. The first turn fills the caches."""
    turns = [[seconds(job) for job in jobs] for _ in range(rounds + 1)][1:]
    return [statistics.median(each) for each in zip(*turns, strict=True)]


def peak_bytes() -> int:
    found = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) * 1024


def reset_peak() -> int:
    """Returns the resident size, after freed memory is given back: a small job could hide in it."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return peak_bytes()


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in chain([header, ["---", *["--:"] * (len(header) - 1)]], rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()


def print_machine() -> None:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{model[1] if model else platform.machine()}, Python {platform.python_version()}\n")
