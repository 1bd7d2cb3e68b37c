"""Whole-process time and peak memory of `loomlog datalog`, beside Soufflé's compiled programs and its interpreter.

It also compares two threads with one, which `--alone` does without Soufflé.
"""

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from random import Random
from statistics import geometric_mean, median

from common import LOOMLOG, Run, measured, output_of, print_machine, print_table
from workload_facts import WORKLOADS

from loomlog.datalog.fact_files import delimiter_of, format_rows, is_on
from loomlog.datalog.parser import parse
from loomlog.files import read_source


def measure(command: Sequence[str | Path], facts: Path) -> tuple[Run, bytes]:
    """Also returns a digest of all the results, whatever their order."""
    with tempfile.TemporaryDirectory() as output:
        run, printed = measured([*command, "-F", facts, "-D", output])
        digest = sha256(b"\n".join(sorted(printed)))
        for path in sorted(Path(output).iterdir()):
            digest.update(b"\n".join([path.name.encode(), *sorted(path.read_bytes().splitlines())]))
    return run, digest.digest()


def prepare(name: str, folder: Path, souffle: str | None) -> dict[str, list[str | Path]]:
    """Writes the facts and compiles the peer's program, unless the folder has them. Returns the commands."""
    program, make_facts = WORKLOADS[name]
    if not (folder / "facts").exists():
        facts = make_facts(Random(1))
        (folder / "facts").mkdir(parents=True)
        options = {directive.relation.text: directive.options for directive in parse(read_source(program)).directives}
        for relation, rows in facts.items():
            form = options.get(relation, {})
            text = format_rows(rows, delimiter_of(form), is_on(form, "rfc4180"))
            (folder / "facts" / f"{relation}.facts").write_text(text)
    one: list[str | Path] = [*LOOMLOG, "datalog", "-w", program]
    ours = {"loomlog": one, "loomlog, 2": [*one, "-j2"]}
    if not souffle:
        return ours
    for threads in (1, 2):  # Soufflé leaves its locks and parallel loops out of a program made for one thread
        if not (folder / f"compiled{threads}").exists():
            output_of([souffle, "-w", f"-j{threads}", "-o", folder / f"compiled{threads}", program])
    return ours | {
        "compiled": [folder / "compiled1", "-j1"],
        "interpreted": [souffle, "-w", "-j1", program],
        "compiled, 2": [folder / "compiled2", "-j2"],
    }


def compare(name: str, folder: Path, souffle: str | None, turns: int) -> dict[str, Run]:
    commands, facts = prepare(name, folder, souffle), folder / "facts"
    runs: dict[str, list[Run]] = {label: [] for label in commands}
    with tempfile.TemporaryDirectory() as cache:
        os.environ["LOOMLOG_CACHE"] = cache
        cold, expected = measure(commands["loomlog"], facts)
        measure(commands["loomlog, 2"], facts)  # it compiles more of the runtime
        for turn in range(turns):
            for label, command in commands.items():
                if label != "interpreted" or not turn:
                    run, results = measure(command, facts)
                    runs[label].append(run)
                    if results != expected:
                        sys.exit(f"{name}: the results of {label!r} differ from loomlog's")
    return {"cold": cold} | {label: Run(*map(median, zip(*taken, strict=True))) for label, taken in runs.items()}


def print_ratios(results: dict[str, dict[str, Run]], title: str, columns: dict[str, tuple[str, str, str]]) -> None:
    """Each column is a field of `Run`, and the two runs whose ratio it shows."""
    header, rows = [title], [[name] for name in (*results, "geometric mean")]
    for heading, (field, above, below) in columns.items():
        pairs = [(getattr(runs[above], field), getattr(runs[below], field)) for runs in results.values()]
        digits = 0 if field == "megabytes" else 2
        cells = [f"{a:.{digits}f} / {b:.{digits}f} = {a / b:.2f}" for a, b in pairs]
        header.append(heading)
        for row, cell in zip(rows, [*cells, f"{geometric_mean(a / b for a, b in pairs):.2f}"], strict=True):
            row.append(cell)
    print_table(header, rows)


def print_threads(results: dict[str, dict[str, Run]]) -> None:
    columns = {
        "s, -j1 / -j2": ("seconds", "loomlog", "loomlog, 2"),
        "CPU s, -j2 / -j1": ("cpu_seconds", "loomlog, 2", "loomlog"),
        "MB, -j2 / -j1": ("megabytes", "loomlog, 2", "loomlog"),
    }
    long = {name: runs for name, runs in results.items() if runs["loomlog"].seconds > 1}
    short = {name: runs for name, runs in results.items() if name not in long}
    for title, some in (("two threads, where one takes over a second", long), ("two threads, on the others", short)):
        if some:
            print_ratios(some, title, columns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"any of {', '.join(WORKLOADS)}")
    parser.add_argument("--souffle", default="souffle", help="a build with 64-bit words and OpenMP")
    parser.add_argument("--alone", action="store_true", help="only compare loomlog's two threads with one")
    parser.add_argument("--keep", type=Path, help="a folder for the facts and compiled programs, to use again")
    parser.add_argument("--turns", type=int, default=3)
    options = parser.parse_args()
    souffle = None if options.alone else shutil.which(options.souffle)
    if not souffle and not options.alone:
        parser.error(f"cannot find {options.souffle}")
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"no workload {min(unknown)}")
    print_machine()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        results = {
            name: compare(name, folder / name, souffle, options.turns) for name in options.workloads or WORKLOADS
        }
    print_threads(results)
    if not souffle:
        return
    one_thread = {
        "s, Soufflé / loomlog": ("seconds", "compiled", "loomlog"),
        "CPU s, Soufflé / loomlog": ("cpu_seconds", "compiled", "loomlog"),
        "MB, loomlog / Soufflé": ("megabytes", "loomlog", "compiled"),
    }
    others = {
        "two threads each": ("seconds", "compiled, 2", "loomlog, 2"),
        "Soufflé's interpreter": ("seconds", "interpreted", "loomlog"),
        "loomlog with no cache": ("seconds", "compiled", "cold"),
    }
    print_ratios(results, "one thread", one_thread)
    print_ratios(results, "s, Soufflé / loomlog", others)


if __name__ == "__main__":
    main()
