"""Simulated cycles and op counts of each kernel, by the contract and under `-O`, and the time that `-O` takes."""

import argparse
import gc
import re
import resource
import subprocess
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory

import numpy as np
from common import LOOMLOG, output_of, print_machine, print_table
from numpy.typing import NDArray
from scaling import nests, straight

from loomlog.backend.analysis import Rules
from loomlog.backend.simulator.options import Options
from loomlog.cli import GC_THRESHOLDS
from loomlog.diagnostics import Source
from loomlog.files import read_source
from loomlog.inputs import Input, Settings
from loomlog.pipeline import Unit
from loomlog.reports.graphs import size_of
from loomlog.running.arguments import Arguments
from loomlog.running.arrays import load_arguments
from loomlog.running.executable import Executable

ROUNDS = 3
SIZES = {"doitgen": 8, "histogram": 300}  # the others get 9
RULES = Rules()
REFINED = re.compile(rb"loomlog\.least_depths|%past\.")


def data(path: Path) -> list[NDArray[np.generic]]:
    """Seeded arguments: uniform indices, two entries in each row of spmv, and 61 or more turns of a `while`."""
    random, arrays = np.random.default_rng(0), []
    signature = re.search(r"func\.func @\w+\((.*?)\)", path.read_text())
    assert signature
    for type in re.findall(r": (memref<.*?>|\w+)", signature[1]):
        *extents, element = re.findall(r"\d+(?=x)|[if]\d+", type)
        shape, dtype = tuple(map(int, extents)), np.dtype(f"{'float' if element[0] == 'f' else 'int'}{element[1:]}")
        if not shape:
            values = np.array(1.5 if dtype.kind == "f" else SIZES.get(path.stem, 9))
        elif dtype.kind == "f":
            values = random.uniform(0.25, 1.75, shape) + (20 * np.eye(shape[0]) if shape == shape[:1] * 2 else 0)
        else:
            values = random.integers(0, {"spmv": 494, "single_loop": 20, "nussinov": 4}.get(path.stem, 1000), shape)
        arrays.append(values.astype(dtype))
    if path.stem == "spmv":
        arrays[2][:] = 2 * np.arange(len(arrays[2]))
    if path.stem == "single_loop":
        arrays[0][60] = arrays[1][60] = 40
    return arrays


def simulated(path: Path, saved: Path, noalias: bool, optimize: bool) -> tuple[int, int, list[bytes]]:
    """Cycles, ops, and the final contents of the arguments."""
    executable = Executable(Input(str(path), Settings(RULES, noalias, optimize)))
    arguments = Arguments(executable.interface)
    load_arguments(str(saved), arguments, ())
    call = arguments.call([], [], [])
    outcome = executable.run(call, "simulator", Options(strict=True))
    assert outcome.status == "pass" and outcome.cycles, outcome.diagnostics
    return outcome.cycles, size_of(executable.graph)["ops"], [bytes(buffer.data) for buffer in call.buffers.values()]


def cycles(paths: list[Path], saved: Path) -> None:
    rows: list[list[object]] = []
    gains: dict[bool, list[float]] = {True: [], False: []}
    for path in paths:
        np.savez(saved, allow_pickle=False, **{f"arg{k}": array for k, array in enumerate(data(path))})
        rows.append([path.stem])
        for noalias, found in gains.items():
            (slow, ops, expected), (fast, fewer, actual) = (simulated(path, saved, noalias, o) for o in (False, True))
            assert actual == expected, path
            found.append(slow / fast)
            rows[-1] += [f"{slow:,}", f"{fast:,}", f"{slow / fast:.2f}", f"{ops} / {fewer}"]
    rows.append(
        ["geometric mean", *(c for found in gains.values() for c in ("", "", f"{geometric_mean(found):.2f}", ""))]
    )
    print_table(["kernel", "`--assume-noalias`", "`-O`", "gain", "ops", "may alias", "`-O`", "gain", "ops"], rows)


def optimized_by(program: Sequence[str], path: Path, flags: Sequence[str]) -> bytes:
    return output_of([*program, "lower", "-O", "--no-remarks", path, *flags])


def ops_in(text: bytes) -> int:
    return sum(size_of(graph)["ops"] for graph in Unit(Source("lowered", text.decode()), RULES).flat_graphs())


def beside(peer: str, paths: list[Path]) -> None:
    """A kernel's order is refined if it compares addresses or posts events, either of which takes ops."""
    rows: list[list[object]] = [[path.stem] for path in paths]
    means: dict[str, list[object]] = {"geometric mean": [], "of those that are not refined": []}
    for flags in (["--assume-noalias"], []):
        ratios: dict[bool, list[float]] = {False: [], True: []}
        for row, path in zip(rows, paths, strict=True):
            theirs, ours = (optimized_by(program, path, flags) for program in ([peer], LOOMLOG))
            before, after, is_refined = ops_in(theirs), ops_in(ours), bool(REFINED.search(ours))
            ratios[is_refined].append(after / before)
            row += [before, f"{after}{'*' * is_refined}", f"{after / before:.2f}"]
        for cells, found in zip(means.values(), (ratios[False] + ratios[True], ratios[False]), strict=True):
            cells += ["", "", f"{geometric_mean(found):.2f}" if found else ""]
    rows += [[title, *cells] for title, cells in means.items()]
    print_table(
        ["ops; * is refined", "peer, `--assume-noalias`", "ours", "ratio", "peer, may alias", "ours", "ratio"], rows
    )
    jobs = (
        [partial(optimized_by, program, path, ["--assume-noalias"]) for program in ([peer], LOOMLOG)] for path in paths
    )
    slowdowns = [ours / theirs for theirs, ours in (cpu_seconds(*pair) for pair in jobs)]
    print_table(
        ["`lower -O` over the peer's", "geometric mean", "worst"],
        [["whole process", f"{geometric_mean(slowdowns):.2f}", f"{max(slowdowns):.2f}"]],
    )


def cpu_seconds(*jobs: Callable[[], object]) -> list[float]:
    """The median of each, children included. They take turns, so that noise hits all alike."""

    def once(job: Callable[[], object]) -> float:
        gc.collect()
        start = time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        job()
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start

    return [median(times) for times in zip(*([once(job) for job in jobs] for _ in range(ROUNDS)), strict=True)]


def lower(source: Source, optimize: bool) -> None:
    Unit(source, RULES, True, optimize).lowered_text()


def command(path: Path, *flags: str) -> None:
    subprocess.run([*LOOMLOG, "lower", path, "--assume-noalias", *flags], capture_output=True, check=True)


def times(paths: list[Path]) -> None:
    pairs = {
        "whole process": [(partial(command, path), partial(command, path, "-O")) for path in paths],
        "in process": [[partial(lower, read_source(path), flag) for flag in (False, True)] for path in paths],
    }
    ratios = {name: [slow / fast for fast, slow in (cpu_seconds(*pair) for pair in pairs[name])] for name in pairs}
    print_table(
        ["`lower -O` over `lower`", "geometric mean", "worst"],
        [[name, f"{geometric_mean(found):.2f}", f"{max(found):.2f}"] for name, found in ratios.items()],
    )


def check(source: Source, optimize: bool) -> None:
    assert not list(Unit(source, RULES, True, optimize).errors())


def growth() -> None:
    inputs = {
        "100 and 1,000 loops, 4 buffers": (nests(704, 4), nests(7_004, 4)),
        "100 and 1,000 loops, a buffer each": (nests(800, 100), nests(8_000, 1_000)),
        "400 and 4,000 accesses in a row": (straight(601, 1), straight(6_001, 1)),
    }
    rows = []
    for name, texts in inputs.items():
        for title, job in (("lower -O", lower), ("check -O", check)):
            small, large = cpu_seconds(*(partial(job, Source(name, text), True) for text in texts))
            rows.append([f"`{title}`, {name}", f"{small:.2f}", f"{large:.2f}", f"{large / small:.1f}"])
    print_table(["ten times the input", "s", "to", "ratio"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="+", type=Path, help="MLIR files, with one function in each")
    parser.add_argument("--peer", help="another `loomlog` command, to compare ops and times with")
    options = parser.parse_args()
    gc.set_threshold(*GC_THRESHOLDS)
    print_machine()
    with TemporaryDirectory() as scratch:
        cycles(options.kernels, Path(scratch, "in.npz"))
    if options.peer:
        beside(options.peer, options.kernels)
    times(options.kernels)
    growth()
