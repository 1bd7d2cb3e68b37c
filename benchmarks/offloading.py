"""Launches, work-items and instructions of `--offload`, beside MLIR's `affine-parallelize` and GPU outlining."""

import re
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from against_mlir import instructions
from against_rocdl import peer_code
from common import kernels, output_of, print_machine, print_table
from optimizing import data

import loomlog
from loomlog.backend.codegen.targets import DEFAULT_TARGET

PREPARE = ["--affine-scalrep", "--affine-loop-invariant-code-motion"]
CLEAN = ["--lower-affine", "--canonicalize", "--cse", "--loop-invariant-code-motion", "--canonicalize"]
OUTLINE = [
    *("--gpu-map-parallel-loops", "--convert-parallel-loops-to-gpu"),
    *("--gpu-launch-sink-index-computations", "--gpu-kernel-outlining"),
]
# MLIR leaves a nest on the CPU if it cannot map all its parallel loops, so fewer of them can be better.
PIPELINES = [[*PREPARE, f"--affine-parallelize=max-nested={depth}", *CLEAN, *OUTLINE, *CLEAN] for depth in (3, 2, 1)]
COUNTS = "memref<3xindex>"


class Figures(NamedTuple):
    launches: int
    work_items: int  # of all launches
    host_stores: int  # that the CPU executes
    instructions: int  # of all kernels


class CountingDevice:
    def __init__(self) -> None:
        self.sizes: list[int] = []

    def launch(self, name: str, groups: tuple[int, ...], block: tuple[int, ...], arguments: list[object]) -> None:
        self.sizes.append(prod(groups) * prod(block))

    def allocate(self, size: int) -> None:
        return None


def own(path: Path) -> Figures:
    module, device, names = loomlog.load(path, offload=True, assume_noalias=True), CountingDevice(), dict[str, Any]()
    exec(module.launcher(), names)
    results = [None] * bool(re.search(r"func\.func .*\) -> ", path.read_text()))
    names["launch"](device, *(None if each.ndim else each[()] for each in data(path)), *results)
    return Figures(len(device.sizes), sum(device.sizes), 0, instructions(module.build()))


def counting(host: str) -> str:
    """MLIR's host function, with a last argument in which it counts launches, their work-items, and its own stores."""

    def add(position: int, factors: list[str], name: str) -> str:
        lines = [f"{name}.at = arith.constant {position} : index", f"{name}.0 = arith.constant 1 : index"]
        lines += [f"{name}.{k + 1} = arith.muli {name}.{k}, {each} : index" for k, each in enumerate(factors)]
        lines += [
            f"{name}.old = memref.load %counts[{name}.at] : {COUNTS}",
            f"{name}.new = arith.addi {name}.old, {name}.{len(factors)} : index",
            f"memref.store {name}.new, %counts[{name}.at] : {COUNTS}",
        ]
        return "".join(f"{line}\n" for line in lines)

    def launch(found: re.Match[str]) -> str:
        sizes = re.findall(r"%\w+", found[1])
        return add(0, [], f"%launches{found.start()}") + add(1, sizes, f"%items{found.start()}")

    host = re.sub(r"memref\.store .*", lambda found: add(2, [], f"%stores{found.start()}") + found[0], host)
    host = re.sub(r"gpu\.launch_func .* blocks in (\(.*?\) threads in \(.*?\)).*", launch, host)
    host = host.replace("memref.alloca(", "memref.alloc(")
    return re.sub(r"(func\.func @\w+\(.*?)\)", rf"\1, %counts: {COUNTS})", host)


def peer(path: Path, pipeline: list[str]) -> Figures:
    text = output_of(["mlir-opt-22", *pipeline, path]).decode()
    (host,) = re.findall(r"^  func\.func .*?^  \}", text, re.DOTALL | re.MULTILINE)
    arguments = [*data(path), np.zeros(3, np.int64)]
    counts = loomlog.loads(counting(host)).run(*arguments, on="cpu").memrefs[len(arguments) - 1]
    modules = re.findall(r"^  gpu\.module .*?^  \}", text, re.DOTALL | re.MULTILINE)
    code = [peer_code(each.encode(), DEFAULT_TARGET, "obj", "use-bare-ptr-memref-call-conv") for each in modules]
    return Figures(*counts.tolist(), sum(map(instructions, code)))


def best_peer(path: Path) -> Figures:
    """The least left on the CPU, then the widest launches, then the least code."""
    tried = [peer(path, pipeline) for pipeline in PIPELINES]
    return min(tried, key=lambda each: (each.host_stores, -each.work_items / max(each.launches, 1), each.instructions))


def main() -> None:
    paths = kernels(__doc__)
    print_machine()
    header = ["launches", "MLIR's", "work-items", "MLIR's", "instructions", "MLIR's", "MLIR's stores on the CPU"]
    rows = (
        [path.stem, a.launches, b.launches, a.work_items, b.work_items, a.instructions, b.instructions, b.host_stores]
        for path in paths
        for a, b in [(own(path), best_peer(path))]
    )
    print_table([DEFAULT_TARGET, *header], rows)


if __name__ == "__main__":
    main()
