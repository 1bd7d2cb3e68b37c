"""Ids, sizes and shuffles as LLVM instructions, from the few that the device and the host each supply."""

from typing import Protocol

from xdsl.ir import Operation

from loomlog.backend.codegen.instructions import llvm_type, resize
from loomlog.backend.invocation.scalars import Scalar
from loomlog.dialect import FenceOp, marks
from loomlog.frontend.mlir.extensions.gpu import Mode, PositionOp, ShuffleOp
from loomlog.llvm_text import Function

_SOURCES = {Mode.XOR: "xor", Mode.DOWN: "add", Mode.UP: "sub", Mode.IDX: "add"}


class WorkItem(Protocol):
    f: Function

    def coordinate(self, quantity: str, axis: int) -> str: ...

    def exchange(self, op: Operation, word: str, source: str, first: str, width: str) -> str: ...

    def check_width(self, op: Operation, width: str) -> None: ...


def is_barrier(op: Operation) -> bool:
    return isinstance(op, FenceOp) and marks.BARRIER in op.attributes


def is_collective(op: Operation) -> bool:
    return is_barrier(op) or isinstance(op, ShuffleOp)


def position(item: WorkItem, op: PositionOp) -> str:
    """As an `i32`, which is enough: the hardware counts a grid's work-items along each axis in 32 bits."""
    f, of = item.f, item.coordinate

    def scaled(outer: str, axis: int, inner: str) -> str:
        product = f.value(f"mul nuw i32 {outer}, {of('block_dim', axis)}")
        return f.value(f"add nuw i32 {product}, {inner}")

    if op.quantity == "global_id":
        number = scaled(of("block_id", op.axis), op.axis, of("thread_id", op.axis))
    elif op.quantity == "subgroup_id":
        member = scaled(scaled(of("thread_id", 2), 1, of("thread_id", 1)), 0, of("thread_id", 0))
        number = f.value(f"udiv i32 {member}, {of('subgroup_size', 0)}")
    elif op.quantity == "num_subgroups":
        spare = f.value(f"sub i32 {of('subgroup_size', 0)}, 1")
        number = f.value(f"udiv i32 {scaled(scaled(of('block_dim', 2), 1, '0'), 0, spare)}, {of('subgroup_size', 0)}")
    else:
        number = of(op.quantity, op.axis)
    if op.limit and op.limit < 2**32:
        f.do(f"call void @llvm.assume(i1 {f.value(f'icmp ult i32 {number}, {op.limit}')})")
    return number


def shuffle(item: WorkItem, op: ShuffleOp, type: Scalar, value: str, offset: str, width: str) -> list[str]:
    """A lane whose source is outside the width keeps its own value."""
    f, lane = item.f, item.coordinate("lane_id", 0)
    item.check_width(op, width)
    first = f.value(f"sub i32 {lane}, {f.value(f'urem i32 {lane}, {width}')}")
    source = f.value(f"{_SOURCES[op.mode]} i32 {first if op.mode == Mode.IDX else lane}, {offset}")
    is_valid = f.value(f"icmp ult i32 {f.value(f'sub i32 {source}, {first}')}, {width}")
    source = f.value(f"select i1 {is_valid}, i32 {source}, i32 {lane}")

    count = -(-type.bits // 32)
    bits = resize(f, f.value(f"bitcast {llvm_type(type)} {value} to i{type.bits}"), type.bits, 32 * count, False)
    words = f.value(f"bitcast i{32 * count} {bits} to <{count} x i32>")
    for at in range(count):
        word = item.exchange(op, f.value(f"extractelement <{count} x i32> {words}, i32 {at}"), source, first, width)
        words = f.value(f"insertelement <{count} x i32> {words}, i32 {word}, i32 {at}")
    bits = resize(f, f.value(f"bitcast <{count} x i32> {words} to i{32 * count}"), 32 * count, type.bits)
    return [f.value(f"bitcast i{type.bits} {bits} to {llvm_type(type)}"), is_valid]
