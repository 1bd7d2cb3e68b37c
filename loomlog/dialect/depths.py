"""The depths of queues, as an op states them for its operands."""

from collections.abc import Sequence

from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, UnitAttr, i64
from xdsl.ir import Attribute, Operation

from loomlog.dialect import marks
from loomlog.dialect.syntax import integer_of, require
from loomlog.dialect.types import is_memory

MAX_DEPTH = 2**31 - 1


def stated_depths(op: Operation, mark: str) -> list[int | None]:
    """For each operand. `mark` is `marks.DEPTHS` or `marks.LEAST_DEPTHS`."""
    stated = op.attributes.get(mark)
    return [*map(integer_of, stated)] if isinstance(stated, ArrayAttr) else [None] * len(op.operands)


def depths_attribute(depths: Sequence[int | None]) -> Attribute:
    return ArrayAttr(UnitAttr() if depth is None else IntegerAttr(depth, i64) for depth in depths)


def drop_outdated_depths(op: Operation) -> None:
    """Lowering keeps the attributes of an op to which it gives other operands."""
    for mark in (marks.DEPTHS, marks.LEAST_DEPTHS):
        if mark in op.attributes and len(stated_depths(op, mark)) != len(op.operands):
            del op.attributes[mark]


def verify_depths(op: Operation) -> None:
    for mark in (marks.DEPTHS, marks.LEAST_DEPTHS):
        if (stated := op.attributes.get(mark)) is None:
            continue
        count = len(op.operands)
        entries = stated.data if isinstance(stated, ArrayAttr) else None
        require(
            entries is not None and len(entries) == count,
            f"needs `{mark}` to be an array with an entry for each operand, of which it has {count}",
        )
        for position, (operand, entry) in enumerate(zip(op.operands, entries or (), strict=True)):
            if not isinstance(entry, UnitAttr):
                where = f"for operand #{position} in `{mark}`"
                require(not is_memory(operand.type), f"needs `unit` {where}, as a memref has no queue")
                require(0 < (integer_of(entry) or 0) <= MAX_DEPTH, f"needs `unit` or 1 to {MAX_DEPTH:,} {where}")
