"""Instruction counts and build times, beside MLIR's own pipeline."""

import os
import re
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

from common import LOOMLOG, TARGETS, kernels, medians, output_of, print_machine, print_table, seconds

from loomlog.backend.analysis import Rules
from loomlog.backend.codegen.targets import DEFAULT_TARGET
from loomlog.inputs import Input, Settings

ROUNDS = 5
PASSES = [
    *("--expand-strided-metadata", "--lower-affine", "--convert-scf-to-cf", "--convert-math-to-llvm"),
    *("--finalize-memref-to-llvm", "--convert-func-to-llvm=use-bare-ptr-memref-call-conv"),
    *("--convert-to-llvm", "--reconcile-unrealized-casts"),
]


def as_kernel(text: str) -> str:
    """Gives the translated function loomlog's kernel ABI, so that both sides compile the same job."""
    text = re.sub(
        r"(%\w+) = (alloca .*)",
        r"\1.private = \2, addrspace(5)\n  \1 = addrspacecast ptr addrspace(5) \1.private to ptr",
        text,
    )
    text = re.sub(r"%(\d+)\.private", r"%private\1", text)
    if re.search(r"define void", text) is None:
        text = re.sub(r"(define .*)\) \{", r"\1, ptr %result) {", text)
        text = re.sub(r"ret (.*)", r"store \1, ptr %result\n  ret void", text)
    return re.sub(r"define \S+", "define protected amdgpu_kernel void", text)


def peer_build(path: Path, target: str, folder: Path) -> bytes:
    machine = ["-mtriple=amdgcn-amd-amdhsa", f"-mcpu={target}", "-O3"]
    translated = output_of(["mlir-translate-22", "--mlir-to-llvmir"], output_of(["mlir-opt-22", *PASSES, path]))
    optimized = output_of(["opt-22", *machine], as_kernel(translated.decode()).encode())
    output_of(["llc-22", *machine, "-relocation-model=pic", "-filetype=obj", "-o", folder / "peer.o"], optimized)
    output_of(["ld.lld-22", "-shared", folder / "peer.o", "-o", folder / "peer.hsaco"])
    return (folder / "peer.hsaco").read_bytes()


def own_build(path: Path, target: str, rules: Rules) -> bytes:
    return Input(str(path), Settings(rules, target=target)).build("hsaco")


def instructions(code: bytes) -> int:
    """Without the padding after each kernel."""
    total = 0
    for kernel in output_of(["llvm-objdump-22", "-d", "-"], code).decode().split(">:\n")[1:]:
        opcodes = re.findall(r"^\t(\w+)", kernel, re.MULTILINE)
        while opcodes[-1] in ("s_nop", "s_code_end"):
            opcodes.pop()
        total += len(opcodes)
    return total


def main(folder: Path) -> None:
    paths, rules = kernels(__doc__), Rules()
    print_machine()
    counts = {
        (path, target): (instructions(own_build(path, target, rules)), instructions(peer_build(path, target, folder)))
        for path in paths
        for target in TARGETS
    }
    ratios = {target: [counts[path, target][0] / counts[path, target][1] for path in paths] for target in TARGETS}
    print_table(
        ["instructions, loomlog / MLIR", "geometric mean", "best", "worst"],
        [[target, *(f"{pick(found):.3f}" for pick in (geometric_mean, min, max))] for target, found in ratios.items()],
    )

    def command(path: Path, cache: Path | None = None) -> None:
        arguments = ["build", path, "--target", DEFAULT_TARGET, "-o", folder / "own.hsaco"]
        subprocess.run(
            [*LOOMLOG, *arguments], check=True, env=os.environ | ({"LOOMLOG_CACHE": str(cache)} if cache else {})
        )

    rows = []
    for path in paths:
        jobs = [
            partial(peer_build, path, DEFAULT_TARGET, folder),
            partial(own_build, path, DEFAULT_TARGET, rules),
            partial(command, path),
        ]
        rows.append(medians(*jobs, rounds=ROUNDS))
    means = [geometric_mean(column) for column in zip(*rows, strict=True)]
    names = [[path.stem, *counts[path, DEFAULT_TARGET]] for path in paths] + [["geometric mean", "", ""]]
    print_table(
        [DEFAULT_TARGET, "instructions", "MLIR's", "MLIR, ms", "in process, ms", "ratio", "whole process, ms", "ratio"],
        [
            [
                *name,
                f"{peer * 1e3:.0f}",
                f"{own * 1e3:.0f}",
                f"{own / peer:.2f}",
                f"{whole * 1e3:.0f}",
                f"{whole / peer:.2f}",
            ]
            for name, (peer, own, whole) in zip(names, [*rows, means], strict=True)
        ],
    )

    first = next((path for path in paths if path.stem == "gemm"), paths[0])
    cold = [seconds(partial(command, first, folder / f"cache{attempt}")) for attempt in range(ROUNDS)]
    print(f"`build {first.name}` with an empty cache: median {median(cold):.2f} s, worst {max(cold):.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
