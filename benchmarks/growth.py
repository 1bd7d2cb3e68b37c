"""What ten times the input costs each command, in time and memory, with LLVM's own time apart."""

import argparse
import gc
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import llvm_inputs
import mlir_inputs
from common import LOOMLOG, output_of, peak_bytes, print_machine, print_table, reset_peak

LOOPS, RUNS = 130, 3  # 130 loops of LLVM IR are about as many ops as a flash attention kernel
ACCESSES = 400
FULL_WINDOW = 120  # accesses, which `-O` still compares all in pairs


def mlir(loops: int) -> str:
    """One function. Each loop reads one of four arguments, and updates the next."""
    memory = "memref<64xf32>"
    body = [
        f"""scf.for %i = %c0 to %n step %c1 {{
          %x = memref.load %m{number % 4}[%i] : {memory}
          %y = memref.load %m{(number + 1) % 4}[%i] : {memory}
          %z = arith.maximumf %x, %y : f32
          memref.store %z, %m{(number + 1) % 4}[%i] : {memory}
        }}"""
        for number in range(loops)
    ]
    arguments = ", ".join(f"%m{number}: {memory}" for number in range(4))
    constants = "%c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index"
    return "\n".join([f"func.func @f(%n: index, {arguments}) {{", constants, *body, "return\n}"])


def llvm(loops: int) -> str:
    """One kernel. Each loop adds a row to a word of its own, through memory."""
    buffer = "ptr addrspace(8)"
    make = f"call {buffer} @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) {{}}, i16 0, i64 65536, i32 159744)"
    body = [
        f"""br label %loop{k}
        loop{k}:
          %i{k} = phi i32 [ 0, %after{k - 1} ], [ %next{k}, %loop{k} ]
          %x{k} = call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32({buffer} %from, i32 %i{k}, i32 0, i32 0)
          %y{k} = call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32({buffer} %to, i32 {4 * k}, i32 0, i32 0)
          %z{k} = add i32 %x{k}, %y{k}
          call void @llvm.amdgcn.raw.ptr.buffer.store.i32(i32 %z{k}, {buffer} %to, i32 {4 * k}, i32 0, i32 0)
          %next{k} = add i32 %i{k}, 4
          %more{k} = icmp slt i32 %next{k}, %n
          br i1 %more{k}, label %loop{k}, label %after{k}
        after{k}:"""
        for k in range(1, loops + 1)
    ]
    header = "define amdgpu_kernel void @k(ptr addrspace(1) noalias %p, ptr addrspace(1) noalias %q, i32 %n) {\nafter0:"
    return "\n".join([header, f"%from = {make.format('%p')}", f"%to = {make.format('%q')}", *body, "ret void\n}"])


class Input(NamedTuple):
    name: str
    suffix: str
    generate: Callable[[int], str]
    tiny: int
    usual: int


_MLIR, _LLVM = Input("MLIR", "mlir", mlir, 1, LOOPS), Input("LLVM", "ll", llvm, 1, LOOPS)
_ARGUMENTS = ["--arg=0=8", *(f"--memref={number}={','.join('1' * 64)}" for number in range(1, 5))]
_MEASURE = "--measure"
_OPT = ["opt", "--no-remarks", "--target=gfx942"]
CASES: list[tuple[Input, list[str]]] = [
    (_MLIR, ["lower"]),
    (_MLIR, ["lower", "-O", "--no-remarks"]),
    (_MLIR, ["build", "--target=gfx942", "-o", "-"]),
    (_MLIR, ["run", *_ARGUMENTS]),
    (_MLIR, ["report"]),
    (_MLIR, ["check"]),
    (_LLVM, _OPT),
    (_LLVM, ["build", "--target=gfx942", "-o", "-"]),
    (_LLVM, ["report"]),
    (_LLVM, ["check"]),
    (Input("one loop body", "mlir", mlir_inputs.loop_body, 4, ACCESSES), ["check", "-O"]),
    (Input("one nest", "mlir", mlir_inputs.loop_nest, 4, ACCESSES), ["check", "-O"]),
    (Input("one loop body", "ll", llvm_inputs.loop_body, 10, ACCESSES), _OPT),
    (Input("one nest", "ll", llvm_inputs.loop_nest, 10, ACCESSES), _OPT),
]


def measure(record: str, tiny: str, path: str, command: str, *flags: str) -> None:
    """Start-up is what the command costs on a tiny input. LLVM is in a child process, so CPU time leaves it out."""
    from loomlog import cli
    from loomlog.backend.codegen import toolchain

    ask, waits = toolchain._worker.ask, []

    def timed(*question: object) -> object:
        start = time.perf_counter()
        answer = ask(*question)
        waits.append(time.perf_counter() - start)
        return answer

    def cpu_seconds(file: str) -> float:
        sys.argv, start = ["loomlog", command, file, *flags], time.process_time()
        try:
            cli.main()
        except SystemExit as end:
            assert not end.code
        return time.process_time() - start

    toolchain._worker.ask = timed
    cpu_seconds(tiny)
    before = reset_peak()
    waits.clear()
    elapsed, inside, grown = cpu_seconds(path), sum(waits), peak_bytes() - before
    gc.collect()
    Path(record).write_text(json.dumps([elapsed - mean(map(cpu_seconds, [tiny] * 2)), grown / 1e6, inside]))


def print_growth(folder: Path, cases: list[tuple[Input, list[str]]]) -> None:
    rows, record = [], folder / "record.json"
    for source, (command, *flags) in cases:
        tiny, *paths = (folder / f"{size}.{source.suffix}" for size in (source.tiny, source.usual, 10 * source.usual))
        runs: dict[Path, list[list[float]]] = {path: [] for path in paths}
        for path in (tiny, *paths):
            path.write_text(source.generate(int(path.stem)))
        output_of([*LOOMLOG, command, tiny, *flags])  # so that no measured process compiles rules
        # Both sizes get the same total work, in turns, so that the machine's changes of speed reach them alike.
        for path in ([paths[0]] * 5 + [paths[1]] + [paths[0]] * 5) * RUNS:
            output_of([sys.executable, __file__, _MEASURE, record, tiny, path, command, *flags])
            runs[path].append(json.loads(record.read_text()))
        usual, large = ([*map(mean, zip(*runs[path], strict=True))] for path in paths)
        pairs = zip(usual[:2], large[:2], strict=True)
        cells = [cell for small, big in pairs for cell in (f"{small:.2f}", f"{big:.2f}", f"{big / small:.1f}")]
        name = " ".join([command, *(flag for flag in flags if flag == "-O")])
        inside = f"{usual[2]:.2f} to {large[2]:.2f}" if large[2] else ""
        rows.append([f"`{name}`, {source.name}", *cells, inside])
    print_table(["", "CPU s", "to", "ratio", "MB", "to", "ratio", "in LLVM, s"], rows)


def print_full_windows(folder: Path) -> None:
    """Within a window the cost is that of all pairs, so here the yardstick is `lower -O`. Start-up counts."""
    rows, path = [], folder / "window.mlir"
    for generate in (mlir_inputs.loop_body, mlir_inputs.deep_nest):
        path.write_text(generate(FULL_WINDOW))
        commands = [[*LOOMLOG, *command, str(path)] for command in (["lower", "-O", "--no-remarks"], ["check", "-O"])]
        _, *runs = ([cost for command in commands for cost in _whole_process(command)] for _ in range(1 + RUNS))
        lowering, lowering_peak, checking, checking_peak = map(mean, zip(*runs, strict=True))
        cells = [f"{lowering:.2f}", f"{lowering_peak:.0f}", f"{checking:.2f}", f"{checking_peak:.0f}"]
        rows.append([generate.__name__.replace("_", " "), *cells, f"{checking / lowering:.1f}"])
    print_table([f"{FULL_WINDOW} accesses", "`lower -O`, CPU s", "MB", "`check -O`, CPU s", "MB", "ratio"], rows)


def _whole_process(command: list[str]) -> tuple[float, float]:
    """CPU seconds, and the peak in megabytes."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert not status
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def main(folder: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--one-loop", action="store_true", help="measure only one loop body and one nest")
    one_loop = parser.parse_args().one_loop
    print_machine()
    print_growth(folder, [case for case in CASES if not one_loop or case[0] not in (_MLIR, _LLVM)])
    print_full_windows(folder)


if __name__ == "__main__":
    if sys.argv[1:2] == [_MEASURE]:
        measure(*sys.argv[2:])
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(Path(scratch))
