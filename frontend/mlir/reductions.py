"""`gpu.all_reduce`, as a loop over workgroup memory."""

from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import IntegerAttr, i32
from xdsl.ir import Block, SSAValue

from loomlog.dialect.streaming import STEP_KINDS
from loomlog.frontend.mlir.builder import Builder
from loomlog.frontend.mlir.expansions import combined, loop, when
from loomlog.frontend.mlir.extensions import gpu, scf
from loomlog.frontend.mlir.extensions.memref import LoadOp, StoreOp

Inline = Callable[[Block, Builder, Sequence[SSAValue]], list[SSAValue]]
"""Converts a block with these arguments, and gives the operands of its terminator."""

_DOUBLING = {scf.STEP_OVERRIDE: IntegerAttr(STEP_KINDS.index("mul"), i32)}


def all_reduce(
    op: gpu.AllReduceOp,
    value: SSAValue,
    room: SSAValue,
    builder: Builder,
    inline: Inline,
    barrier: Callable[[Builder], None],
) -> SSAValue:
    """As a tree over `room`, which is workgroup memory. Neighbours are combined first, so operands keep their order."""
    own, count = builder.linear_position("thread_id", "block_dim")

    def load(builder: Builder, at: SSAValue) -> SSAValue:
        return builder.add(LoadOp, [room, at], [value.type]).results[0]

    def level(body: Builder, distance: SSAValue) -> list[SSAValue]:
        other, zero = body.arith("addi", own, distance), body.index(0)
        low_bits = body.arith("subi", body.arith("addi", distance, distance), body.index(1))
        leads = body.compare("eq", body.arith("andi", own, low_bits), zero)
        with when(body, body.arith("andi", leads, body.compare("ult", other, count))) as then:
            pair = load(then, own), load(then, other)
            total = combined(then, op.kind, *pair) if op.kind else inline(op.regions[0].block, then, pair)[0]
            then.add(StoreOp, [total, room, own], [])
        barrier(body)
        return []

    builder.add(StoreOp, [value, room, own], [])
    barrier(builder)
    loop(builder, [builder.index(1), count, builder.index(2)], [], level, _DOUBLING)
    total = load(builder, builder.index(0))
    barrier(builder)  # before `room` is used again
    return total
