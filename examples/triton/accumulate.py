"""Compiles a kernel that keeps its result in memory, and prints its accesses by loop depth. It needs no GPU."""

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import loomlog


@triton.jit
def accumulate(out, n, steps, rate, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    for step in range(steps):
        total = tl.load(out + offsets, mask=offsets < n)
        tl.store(out + offsets, total * rate + step, mask=offsets < n)


signature = {"out": "*fp32", "n": "i32", "steps": "i32", "rate": "fp32", "BLOCK": "constexpr"}
known = {(0,): [["tt.divisibility", 16], ["tt.pointer_range", 32]], (1,): [["tt.divisibility", 16]]}
kernel = triton.compile(ASTSource(accumulate, signature, {"BLOCK": 1024}, known), GPUTarget("hip", "gfx942", 64))

for depth, accesses in loomlog.triton.inspect(kernel).report["machine"]["by_loop_depth"].items():
    print(f"loop depth {depth}: loads {accesses['loads']}, stores {accesses['stores']}")
