"""The whole `lower` process on about 35,000 ops, beside another loomlog and beside MLIR's own lowering of the file."""

import argparse
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import mean

from common import LOOMLOG, measured, output_of, print_machine, print_table
from scaling import nests, reads, straight

OPS = 35_000
MLIR_OPT = "mlir-opt-22"


def copies(kernels: Sequence[Path]) -> str:
    """Of the functions in these files, each under a name of its own."""
    modules = [output_of([MLIR_OPT, "--mlir-print-local-scope", kernel]).decode().strip() for kernel in kernels]
    lines = [line for module in modules for line in module.splitlines()[1:-1]]
    text, count = "\n".join([*lines, ""]), round(OPS / sum(line.strip() != "}" for line in lines))
    return "".join(re.sub(r"@\w+", rf"\g<0>_{copy}", text) for copy in range(count))


def all_different(ops: int) -> str:
    """Each op has an attribute of its own, so nothing that is remembered of one serves another."""
    lines = straight(ops, 1).splitlines()
    return "\n".join(re.sub(r"(?<=[\]k]) :", f" {{line = {number}}} :", line) for number, line in enumerate(lines))


def inputs(kernels: Sequence[Path]) -> Iterator[tuple[str, str]]:
    yield "straight code, 1 memref", straight(OPS, 1)
    yield "straight code, 5,000 memrefs", straight(OPS, 5_000)
    yield "reads only", reads(OPS, 1)
    yield "loop nests, 4 memrefs", nests(OPS, 4)
    yield "loop nests, 4,000 memrefs", nests(OPS, 4_000)
    yield "copies of the kernels", (text := copies(kernels))
    yield "the same in generic form", output_of([MLIR_OPT, "--mlir-print-op-generic"], text.encode()).decode()
    yield "straight code, no two ops alike", all_different(OPS)


def main(folder: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the `loomlog` command of another installation")
    parser.add_argument("kernels", nargs="+", type=Path, help="MLIR files of functions")
    arguments, path, rows = parser.parse_args(), folder / "input.mlir", []
    ours = [*LOOMLOG, "lower", path]
    other = ["env", f"LOOMLOG_CACHE={folder / 'cache'}", arguments.other, "lower", path]
    mlir = [MLIR_OPT, "--lower-affine", "--convert-scf-to-cf", path]
    print_machine()
    path.write_text(nests(30, 2))
    for command in (ours, other, mlir):  # to fill the caches
        output_of(command)
    for name, text in inputs(arguments.kernels):
        path.write_text(text)
        # Ours is the shorter, so it runs on both sides of the other: the machine's speed drifts.
        (before, _), (theirs, _), (after, _), (peer, _) = map(measured, (ours, other, ours, mlir))
        own = mean([before.cpu_seconds, after.cpu_seconds])
        against_other = [f"{theirs.cpu_seconds:.1f}", f"{theirs.megabytes:.0f}", f"{theirs.cpu_seconds / own:.1f}"]
        against_mlir = [f"{peer.cpu_seconds:.2f}", f"{own / peer.cpu_seconds:.1f}"]
        rows.append([name, f"{own:.1f}", f"{after.megabytes:.0f}", *against_other, *against_mlir])
    print_table(["", "CPU s", "MB", "other, CPU s", "MB", "times as fast", "mlir-opt, CPU s", "times as slow"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
