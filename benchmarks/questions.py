"""Times new questions in an open shell: parsing, compiling, running and printing. No compiled goal is ever reused."""

import argparse
import io
import os
import statistics
import tempfile
import time
from pathlib import Path

from common import print_machine, print_table
from rich.console import Console

from loomlog.inputs import Input, Settings
from loomlog.questions.library import Library
from loomlog.questions.session import Session
from loomlog.shell.commands import Shell

# Each is asked about several accesses, so that its text and its code are new each time.
QUESTIONS = [
    "effect({op}, Kind)",
    "is_memory_access(Op), Op > {op}, effect_bytes(Op, Kind, Bytes)",
    'N = count : {{ is_memory_access(Op), Op < {op}, !effect(Op, "write") }}',
    "access({op}, _, P), root_of(P, Root), partition(Root, Partition)",
    "access({op}, _, P), may_alias(P, Other)",
    "waits_for({op}, Earlier)",
    "must_precede({op}, Later)",
    "must_precede(Earlier, {op})",
    "is_memory_access(Op), !must_precede({op}, Op)",
    "why is_memory_access({op})",
    "why waits_for({op}, _)",
]
REPEATS = 7


def measure(path: Path) -> None:
    def opened() -> tuple[Input, Session]:
        given = Input(str(path), Settings())
        return given, Session(given.subject(), Library(given.language))

    def milliseconds(line: str) -> float:
        start = time.process_time()
        shell.obey(line)
        assert not shell.has_failed
        return 1000 * (time.process_time() - start)

    starts = []
    for _ in "cold", "warm":
        start = time.process_time()
        shell = Shell(opened, Console(file=io.StringIO(), width=80))
        starts.append(time.process_time() - start)
    ops = [op for (op,) in shell.session.query("is_memory_access(Op)").rows]
    chosen = ops[:: max(1, len(ops) // REPEATS)][:REPEATS]
    print(f"{path.name}: {len(shell.session.rows('opcode')):,} ops, {len(ops):,} accesses.")
    print(f"Opening takes {starts[0]:.2f} s with an empty cache, and {starts[1]:.2f} s again in the same process.\n")
    times = {question: [milliseconds(question.format(op=op)) for op in chosen] for question in QUESTIONS}
    rows = [(f"`{q.format(op='OP')}`", f"{statistics.median(t):.0f}", f"{max(t):.0f}") for q, t in times.items()]
    print_table(["Question", "Median, CPU ms", "Slowest"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="MLIR or LLVM IR")
    with tempfile.TemporaryDirectory() as cache:
        os.environ["LOOMLOG_CACHE"] = cache
        print_machine()
        measure(parser.parse_args().file)
