"""How the time and memory of `lower` grow with ops and with partitions."""

import gc
import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import mean

from common import output_of, peak_bytes, print_machine, print_table

ROUNDS = 2


def _update(number: int, source: str, target: str, at: str) -> list[str]:
    return [
        f"%x{number} = memref.load {source}[{at}] : memref<64xf32>",
        f"%y{number} = arith.addf %x{number}, %k : f32",
        f"memref.store %y{number}, {target}[{at}] : memref<64xf32>",
    ]


def _function(partitions: int, body: list[str]) -> str:
    allocations = [f"%m{number} = memref.alloc() : memref<64xf32>" for number in range(partitions)]
    constants = ["%c0 = arith.constant 0 : index", "%c1 = arith.constant 1 : index"]
    return "\n".join(["func.func @f(%n: index, %k: f32, %c: i1) {", *constants, *allocations, *body, "return", "}"])


def straight(ops: int, partitions: int) -> str:
    names = [f"%m{number % partitions}" for number in range((ops - partitions) // 3)]
    return _function(
        partitions, [line for number, name in enumerate(names) for line in _update(number, name, name, "%n")]
    )


def reads(ops: int, partitions: int) -> str:
    loads = [
        f"%x{number} = memref.load %m{number % partitions}[%n] : memref<64xf32>" for number in range(ops - partitions)
    ]
    return _function(partitions, loads)


def nests(ops: int, partitions: int) -> str:
    """One loop around many small nests, each of which reads one partition and writes the next."""
    body = []
    for number in range((ops - partitions) // 7):
        update = _update(number, f"%m{number % partitions}", f"%m{(number + 1) % partitions}", "%i")
        body += ["scf.for %i = %c0 to %n step %c1 {", "scf.if %c {", *update, "}", "}"]
    return _function(partitions, ["scf.for %t = %c0 to %n step %c1 {", *body, "}"])


CASES: dict[str, tuple[Callable[[int, int], str], tuple[int, int], tuple[int, int]]] = {
    "straight code, ops": (straight, (3_500, 1), (35_000, 1)),
    "reads only, ops": (reads, (3_500, 1), (35_000, 1)),
    "loop nests, ops": (nests, (3_500, 4), (35_000, 4)),
    "straight code, partitions": (straight, (7_000, 100), (7_000, 1_000)),
    "straight code, both": (straight, (3_500, 500), (35_000, 5_000)),
    "loop nests, both": (nests, (3_500, 400), (35_000, 4_000)),
}


def measure(path: str) -> None:
    """In a process of its own, so that the peak is this job's. Start-up is left out, which would flatter the ratios."""
    from loomlog import startup

    gc.disable()  # as the command does
    startup.prepare("lower")
    from loomlog import pipeline
    from loomlog.backend.analysis import Rules
    from loomlog.diagnostics import Source
    from loomlog.files import read_source

    rules = Rules()
    pipeline.Unit(Source("warm-up", nests(30, 2)), rules).lowered_text()
    before = peak_bytes()
    start = time.process_time()
    pipeline.Unit(read_source(path), rules).lowered_text()
    print(json.dumps([time.process_time() - start, peak_bytes() - before]))


def main(folder: Path) -> None:
    print_machine()
    rows = []
    for name, (generate, *sizes) in CASES.items():
        paths = [folder / "small.mlir", folder / "large.mlir"]
        for path, size in zip(paths, sizes, strict=True):
            path.write_text(generate(*size))
        # The best of several short runs is luckier than that of long ones, so compare means, taken in turns.
        turns = [paths[0], paths[0], paths[1], paths[0], paths[0]] * ROUNDS
        runs = [(path, json.loads(output_of([sys.executable, __file__, path]))) for path in turns]
        (small, small_bytes), (large, large_bytes) = (
            map(mean, zip(*(figures for path, figures in runs if path == wanted), strict=True)) for wanted in paths
        )
        described = [f"{ops:,} / {partitions:,}" for ops, partitions in sizes]
        times = [f"{small:.2f}", f"{large:.2f}", f"{large / small:.1f}"]
        memory = [f"{small_bytes / 1e6:.0f}", f"{large_bytes / 1e6:.0f}", f"{large_bytes / small_bytes:.1f}"]
        rows.append([name, *described, *times, *memory])
    print_table(["ten times the", "ops / partitions", "to", "CPU s", "to", "ratio", "MB", "to", "ratio"], rows)


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(sys.argv[1])
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(Path(scratch))
