"""Compiles a matmul in 20 configurations, and ranks them. It needs Triton, but neither a GPU nor PyTorch."""

from itertools import product

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, CompiledKernel

import loomlog

TARGET = GPUTarget("hip", "gfx942", 64)
TILES = [(64, 64), (128, 64), (128, 128), (256, 128), (256, 256)]
CONFIGS = [
    triton.Config({"BLOCK_M": m, "BLOCK_N": n, "BLOCK_K": k}, num_warps=warps, num_stages=2)
    for (m, n), k, warps in product(TILES, (32, 64), (4, 8))
]


@triton.jit
def matmul(
    a, b, c, M, N, K, stride_a, stride_b, stride_c, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr
):
    tl.assume(stride_a > 0)
    tl.assume(stride_b > 0)
    tl.assume(stride_c > 0)
    rows = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    columns = tl.program_id(1) * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    total = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for start in range(0, K, BLOCK_K):
        k = start + tl.arange(0, BLOCK_K)
        left = tl.load(a + rows * stride_a + k[None, :], mask=(rows < M) & (k[None, :] < K), other=0.0)
        right = tl.load(b + k[:, None] * stride_b + columns, mask=(k[:, None] < K) & (columns < N), other=0.0)
        total = tl.dot(left, right, total)
    tl.store(c + rows * stride_c + columns, total.to(tl.float16), mask=(rows < M) & (columns < N))


def compiled(config: triton.Config) -> CompiledKernel:
    """As a launch specialises it for aligned tensors below 2 GiB, whose sizes are multiples of 16."""
    pointers, sizes = matmul.arg_names[:3], matmul.arg_names[3:9]
    signature = dict.fromkeys(pointers, "*fp16") | dict.fromkeys(sizes, "i32")
    known = {
        (position,): [["tt.divisibility", 16], *[["tt.pointer_range", 32]] * (name in pointers)]
        for position, name in enumerate(signature)
    }
    source = ASTSource(matmul, signature | dict.fromkeys(config.kwargs, "constexpr"), config.kwargs, known)
    return triton.compile(source, TARGET, {"num_warps": config.num_warps, "num_stages": config.num_stages})


if __name__ == "__main__":
    print(loomlog.triton.rank(compiled(config) for config in CONFIGS))
