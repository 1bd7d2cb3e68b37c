"""Simulated cycles of each function of a C file, without and with `-O`, and the time of `lower` and `build`."""

import argparse
import subprocess
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

import numpy as np
from common import LOOMLOG, medians, output_of, print_machine, print_table
from numpy.typing import NDArray

import loomlog
from loomlog.backend.invocation.interface import Interface
from loomlog.inputs import Input, Settings

SIZE = 16
ELEMENTS = 4096
FIRST = 5  # functions that get a mean of their own
CLANG = ["clang-22", "-O1"]


def data(interface: Interface) -> list[NDArray[np.generic]]:
    """Each integer is `SIZE`, and all else is a seeded whole number below that."""
    random, arrays = np.random.default_rng(0), []
    for number, argument in enumerate(interface.arguments):
        element = interface.scalar(argument.value)
        values = random.integers(SIZE, size=ELEMENTS if number in interface.served else ())
        is_size = not (element.is_float or values.ndim)
        arrays.append(np.array(SIZE if is_size else values, f"{'f' if element.is_float else 'i'}{element.size}"))
    return arrays


def cycles(ir: Path) -> None:
    modules = [loomlog.load(ir, optimize=optimize) for optimize in (False, True)]
    rows: list[list[object]] = []
    gains: list[float] = []
    for interface in map(Interface, Input(str(ir), Settings()).mlir().flat_graphs()):
        slow, fast = (module.run(*data(interface), graph=interface.name) for module in modules)
        assert slow.cycles and fast.cycles and slow.results == fast.results
        assert all(slow.memrefs[number].tobytes() == array.tobytes() for number, array in fast.memrefs.items())
        gains.append(slow.cycles / fast.cycles)
        rows.append([interface.name, f"{slow.cycles:,}", f"{fast.cycles:,}", f"{gains[-1]:.2f}"])
    for which, some in ((f"the first {FIRST}", gains[:FIRST]), ("all", gains)):
        rows.append([f"geometric mean of {which}", "", "", f"{geometric_mean(some):.2f}"])
    print_table(["function", "cycles", "`-O`", "gain"], rows)


def times(source: Path, output: Path) -> None:
    """From the C file, so ours include clang's own."""
    ours = [["lower"], ["lower", "-O"], ["build", "--target", "gfx942"], ["build", "--target", "gfx942", "-O"]]
    commands = [[*CLANG, "-c"], *([*LOOMLOG, *each] for each in ours)]
    run = partial(subprocess.run, capture_output=True, check=True)
    peer, *taken = medians(*(partial(run, [*each, source, "-o", output]) for each in commands), rounds=5)
    print_table(
        ["command", "s", f"over `{' '.join(commands[0])}`, {peer:.2f} s"],
        [[f"`{' '.join(each)}`", f"{time:.2f}", f"{time / peer:.1f}"] for each, time in zip(ours, taken, strict=True)],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help=f"its functions take sizes of {SIZE} and arrays of {ELEMENTS:,}")
    source = parser.parse_args().source
    print_machine()
    with TemporaryDirectory() as scratch:
        output_of([*CLANG, "-S", "-emit-llvm", source, "-o", ir := Path(scratch, "functions.ll")])
        cycles(ir)
        times(source, Path(scratch, "output"))
