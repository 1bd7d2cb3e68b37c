"""Whole-process time and peak memory of `run`, with race detection, beside another `loomlog`, such as a release."""

import argparse
import subprocess
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from common import LOOMLOG, Run, measured, print_machine, print_table

PRODUCT = """func.func @product(%a: memref<?x?xf32>, %b: memref<?x?xf32>, %c: memref<?x?xf32>) {
  %c0 = arith.constant 0 : index
  %n = memref.dim %a, %c0 : memref<?x?xf32>
  affine.for %i = 0 to %n {
    affine.for %j = 0 to %n {
      affine.for %k = 0 to %n {
        %x = affine.load %a[%i, %k] : memref<?x?xf32>
        %y = affine.load %b[%k, %j] : memref<?x?xf32>
        %sum = affine.load %c[%i, %j] : memref<?x?xf32>
        %product = arith.mulf %x, %y : f32
        %next = arith.addf %sum, %product : f32
        affine.store %next, %c[%i, %j] : memref<?x?xf32>
      }
    }
  }
  return
}
"""
TILED, TILE = Path(__file__).parents[1] / "examples/matmul.mlir", 16
OPTIMIZED = ("-O", "--assume-noalias")
TURNS = 5
PATIENCE = 120  # seconds, for one run of the peer


class Case(NamedTuple):
    size: int
    flags: tuple[str, ...] = ()
    is_tiled: bool = False
    peer_turns: int = 1


CASES = {
    "2 x 2 x 2": Case(2, peer_turns=TURNS),
    "6 x 6 x 6": Case(6, peer_turns=TURNS),
    "32 x 32 x 32": Case(32),
    "32 x 32 x 32, `-O`": Case(32, OPTIMIZED),
    "64 x 64 x 64": Case(64),
    "64 x 64 x 64, `-O`": Case(64, OPTIMIZED),
    "64 x 64 x 64, in tiles on a grid": Case(64, ("--grid", "4,4"), is_tiled=True),
    "128 x 128 x 128": Case(128, ("--max-event-steps", "100000000"), peer_turns=0),
}


def run(loomlog: list[str], case: Case, folder: Path) -> tuple[Run, str]:
    """Checks the product. Also returns the number of firings, as it is printed."""
    a, b = np.random.default_rng(0).integers(-9, 10, (2, case.size, case.size)).astype(np.float32)
    np.savez(folder / "in.npz", arg0=a, arg1=b, arg2=a * 0)
    source, files = TILED if case.is_tiled else folder / "product.mlir", [folder / "in.npz", folder / "out.npz"]
    figures, printed = measured([*loomlog, "run", source, *case.flags, "--in", files[0], "--out", files[1]])
    assert np.array_equal(np.load(files[1])["arg2"], a @ b)
    return figures, printed[0].decode().split()[-2]


def run_peer(peer: str, case: Case, folder: Path) -> list[Run]:
    """Nothing, if it takes too long."""
    start = time.perf_counter()
    try:
        return [run(["timeout", str(PATIENCE), peer], case, folder)[0]]
    except subprocess.CalledProcessError:
        if time.perf_counter() - start < PATIENCE:
            raise
        return []


def median_of(runs: list[Run]) -> Run:
    return Run(*map(median, zip(*runs, strict=True)))


def row(case: Case, peer: str, folder: Path) -> list[str]:
    """The two take turns, after a small run of each that fills its cache."""
    small = case._replace(size=TILE, flags=() if case.is_tiled else case.flags)
    for loomlog in (LOOMLOG, [peer]):
        run(loomlog, small, folder)
    own, other = [], []
    for turn in range(TURNS):
        figures, firings = run(LOOMLOG, case, folder)
        own.append(figures)
        other += run_peer(peer, case, folder) if turn < case.peer_turns else []
    ours = median_of(own)
    cells = [firings, f"{ours.seconds:.2f}", f"{ours.megabytes:.0f}"]
    if not other:
        return cells + ([f"> {PATIENCE}", "", f"> {PATIENCE / ours.seconds:.0f}", ""] if case.peer_turns else [""] * 4)
    theirs = median_of(other)
    ratios = theirs.seconds / ours.seconds, theirs.megabytes / ours.megabytes
    return [*cells, f"{theirs.seconds:.2f}", f"{theirs.megabytes:.0f}", *(f"{ratio:.2f}" for ratio in ratios)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", help="the other `loomlog` command")
    command = parser.parse_args().peer
    print_machine()
    with TemporaryDirectory() as scratch:
        Path(scratch, "product.mlir").write_text(PRODUCT)
        print_table(
            ["product", "firings", "s", "MB", "peer's s", "peer's MB", "times as fast", "times less memory"],
            ([name, *row(case, command, Path(scratch))] for name, case in CASES.items()),
        )
