"""Instructions and occupancy of grid kernels, beside MLIR's own `gpu` to ROCDL pipeline with O3."""

import re
from pathlib import Path
from statistics import geometric_mean

from against_mlir import instructions
from common import TARGETS, kernels, output_of, print_machine, print_table

from loomlog.backend.analysis import Rules
from loomlog.backend.codegen.targets import DEFAULT_TARGET
from loomlog.inputs import Input, Settings

Figures = tuple[int, int]  # instructions, and waves per SIMD

# The two functions of the device library that MLIR calls, as one load of a hidden argument each.
LIBRARY = "".join(
    f"""define internal i64 @__ockl_get_{name}(i32 %axis) alwaysinline {{
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %first = getelementptr inbounds i8, ptr addrspace(4) %hidden, i64 {offset}
  %place = getelementptr inbounds {type}, ptr addrspace(4) %first, i32 %axis
  %size = load {type}, ptr addrspace(4) %place, !invariant.load !{{}}
  %wide = zext {type} %size to i64
  ret i64 %wide
}}
"""
    for name, offset, type in (("num_groups", 0, "i32"), ("local_size", 12, "i16"))
).encode()


def figures(code: bytes, assembly: bytes) -> Figures:
    return instructions(code), min(map(int, re.findall(rb"; Occupancy: (\d+)", assembly)))


def own(path: Path, target: str, rules: Rules) -> Figures:
    given = Input(str(path), Settings(rules, target=target))
    return figures(given.build("object"), given.build("asm"))


def peer_code(text: bytes, target: str, kind: str, options: str = "") -> bytes:
    """`--gpu-module-to-binary` wants ROCm's device library for a workgroup's size, so LLVM's own tools stand in."""
    passes = ["--lower-affine", "--convert-scf-to-cf", f"--convert-gpu-to-rocdl=chipset={target} {options}"]
    lowered = output_of(["mlir-opt-22", *passes, "--reconcile-unrealized-casts"], text)
    kernel_module = re.sub(rb"gpu\.module @\w+", b"module", lowered.strip().removeprefix(b"module {")[:-1])
    machine = ["-mtriple=amdgcn-amd-amdhsa", f"-mcpu={target}", "-O3"]
    translated = output_of(["mlir-translate-22", "--mlir-to-llvmir"], kernel_module)
    optimized = output_of(["opt-22", *machine], re.sub(rb"declare .*@__ockl_.*", b"", translated) + LIBRARY)
    return output_of(["llc-22", *machine, f"-filetype={kind}"], optimized)


def peer(path: Path, target: str) -> Figures:
    return figures(*(peer_code(path.read_bytes(), target, kind) for kind in ("obj", "asm")))


def main() -> None:
    paths, rules = kernels(__doc__), Rules()
    print_machine()
    found = {(path, target): (own(path, target, rules), peer(path, target)) for path in paths for target in TARGETS}
    print_table(
        [DEFAULT_TARGET, "instructions", "MLIR's", "occupancy", "MLIR's"],
        [[path.stem, *(n for pair in zip(*found[path, DEFAULT_TARGET], strict=True) for n in pair)] for path in paths],
    )
    rows = []
    for target in TARGETS:
        pairs = [found[path, target] for path in paths]
        ratios = [ours[0] / theirs[0] for ours, theirs in pairs]
        lower = sum(ours[1] < theirs[1] for ours, theirs in pairs)
        rows.append([target, *(f"{pick(ratios):.3f}" for pick in (geometric_mean, min, max)), lower])
    print_table(["instructions, loomlog / MLIR", "geometric mean", "best", "worst", "with lower occupancy"], rows)


if __name__ == "__main__":
    main()
