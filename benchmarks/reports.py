"""`report` beside `llc-22 -O3`, with one process and with two, run again, and as its input grows."""

import argparse
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

from common import LOOMLOG, print_machine, print_table

ROUNDS = 3
Command = Sequence[str | Path]


class Cost(NamedTuple):
    wall: float
    processor: float
    megabytes: float  # of the largest process


def cost(commands: Sequence[Command]) -> Cost:
    start, usages = time.perf_counter(), []
    for command in commands:
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        assert child.returncode == 0, command
        usages.append(usage)
    processor = sum(usage.ru_utime + usage.ru_stime for usage in usages)
    return Cost(time.perf_counter() - start, processor, max(usage.ru_maxrss for usage in usages) / 1024)


def best(*rivals: Sequence[Command]) -> list[Cost]:
    """They take turns, so that a change in the machine's load falls on all of them."""
    rounds = [[cost(commands) for commands in rivals] for _ in range(ROUNDS)]
    return [Cost(*map(min, zip(*costs, strict=True))) for costs in zip(*rounds, strict=True)]


def report(*arguments: str | Path) -> list[Command]:
    return [[*LOOMLOG, "report", "--format", "json", *arguments]]


def for_llc(paths: Sequence[Path], folder: Path) -> Iterator[tuple[Path, Command]]:
    """The files that LLVM 22 can compile, in the spelling that it reads, and for the target that `report` chooses."""
    for path in paths:
        copy = folder / path.name
        built = subprocess.run([*LOOMLOG, "build", path, "--emit", "llvm", "-o", copy], capture_output=True, text=True)
        if target := built.returncode == 0 and re.search(r"gfx\w+", built.stderr):
            yield path, ["llc-22", "-O3", f"-mcpu={target[0]}", copy, "-o", "-"]


def library(sources: Sequence[Path], folder: Path, count: int) -> Path:
    folder.mkdir()
    for number, source in enumerate(islice(cycle(sources), count)):
        (shutil.copytree if source.is_dir() else shutil.copyfile)(source, folder / f"{number}-{source.name}")
    return folder


def long_listing(loops: int) -> str:
    loop = ".L{0}:\n.loc 1 {0} 1\nglobal_load_dword v0, v1, s[0:1]\ns_waitcnt vmcnt(0)\nv_add_f32 v0, v0, v0\n"
    loop += "ds_write_b32 v1, v0\ns_cbranch_scc0 .L{0}\n"
    return '.file 1 "k.py"\nk:\n' + "".join(map(loop.format, range(1, loops + 1))) + "s_endpgm\n"


def beside_llc(paths: Sequence[Path], commands: Sequence[Command]) -> None:
    ours, theirs = best(report(*paths), commands)
    times = (("Wall", ours.wall, theirs.wall), ("CPU", ours.processor, theirs.processor))
    rows = [(title, f"{first:.2f} s", f"{second:.2f} s", f"{first / second:.2f}") for title, first, second in times]
    print_table([f"{len(paths)} files", "`report`", "`llc-22 -O3`", "Ratio"], rows)


def with_two_jobs(kinds: dict[str, Sequence[Path]], folder: Path) -> None:
    rows = []
    for title, sources in kinds.items():
        few, many = (library(sources, folder / f"{title}-{count}", count) for count in (40, 200))
        small, one, two = best(report(few, "-j2"), report(many, "-j1"), report(many, "-j2"))
        times = (f"{each.wall:.1f} s ({each.processor:.1f} s)" for each in (one, two))
        rows.append((title, *times, f"{one.wall / two.wall:.2f}", f"{small.megabytes:.0f}, {two.megabytes:.0f}"))
    print_table(["200 kernels", "One job (CPU)", "Two jobs (CPU)", "Speed-up", "MB at 40 and 200"], rows)


def run_again(entries: Sequence[Path], folder: Path) -> None:
    """A result is kept under its path, so the copies share none."""
    many = library(entries, folder / "again", 200)
    changed = min(many.glob("*/*.amdgcn"))
    rows = []
    for name in ("check", "report"):
        uncached: Command = [*LOOMLOG, name, "--format", "json", many]
        cached: Command = ["env", "-u", "LOOMLOG_NO_CACHE", *uncached]
        cost([[*LOOMLOG, name, "--format", "json", *entries]])  # compiles the rules
        plain, first = cost([uncached]).wall, cost([cached]).wall
        second, after_change = best([cached])[0].wall, []
        for _ in range(ROUNDS):
            changed.write_text(changed.read_text() + "\n")
            after_change.append(cost([cached]).wall)
        times = (f"{each:.2f} s" for each in (plain, first, second, min(after_change)))
        rows.append((f"`{name}`", *times, f"{plain / second:.0f}"))
    print_table(["200 cache entries", "`--no-cache`", "First run", "Second run", "One changed", "Speed-up"], rows)


def as_it_grows(folder: Path) -> None:
    sizes = (1, 4_000, 40_000)
    for loops in sizes:
        (folder / f"{loops}.s").write_text(long_listing(loops))
    start, *larger = best(*(report(folder / f"{loops}.s") for loops in sizes))
    rows = []
    for title, figure in (("CPU seconds", "processor"), ("MB", "megabytes")):
        usual, tenfold = (getattr(each, figure) - getattr(start, figure) for each in larger)
        rows.append((title, f"{usual:.2f}", f"{tenfold:.2f}", f"{tenfold / usual:.1f}"))
    print_table(["Assembly, beyond start-up", "20,000 instructions", "200,000", "Ratio"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ir", type=Path, help="a folder of .ll files")
    parser.add_argument("cache", type=Path, help="a Triton cache")
    parser.add_argument("--only", choices=["llc", "jobs", "again", "growth"])
    arguments = parser.parse_args()
    print_machine()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        paths, commands = zip(*for_llc(sorted(arguments.ir.glob("*.ll")), folder), strict=True)
        entries = sorted(path for path in arguments.cache.iterdir() if path.is_dir())
        if arguments.only in (None, "llc"):
            beside_llc(paths, commands)
        if arguments.only in (None, "jobs"):
            with_two_jobs({"LLVM IR": paths, "Triton cache": entries}, folder)
        if arguments.only in (None, "again"):
            run_again(entries, folder)
        if arguments.only in (None, "growth"):
            as_it_grows(folder)


if __name__ == "__main__":
    main()
