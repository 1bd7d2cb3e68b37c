"""Arithmetic on offsets, which are of type `index`. What is known now is computed now."""

from xdsl.dialects.builtin import IntegerType
from xdsl.ir import SSAValue

from loomlog.frontend.mlir.builder import INDEX, Builder
from loomlog.frontend.mlir.constants import literal
from loomlog.frontend.mlir.extensions.compute import NO_SIGNED_WRAP, OPS, ComputeOp


class Offsets:
    """If they are `in_bounds` of some storage, nothing overflows, and the ops say so."""

    def __init__(self, builder: Builder, *, in_bounds: bool = False) -> None:
        self._builder, self._flags = builder, NO_SIGNED_WRAP if in_bounds else {}

    def _apply(self, name: str, left: SSAValue, right: SSAValue) -> SSAValue:
        return self._builder.add(OPS[f"arith.{name}"], [left, right], [INDEX], self._flags).results[0]

    def add(self, left: SSAValue, right: SSAValue) -> SSAValue:
        one, other = literal(left), literal(right)
        if one is not None and other is not None:
            return self._builder.integer(one + other, INDEX)
        return right if one == 0 else left if other == 0 else self._apply("addi", left, right)

    def scaled(self, count: SSAValue, size: int, unit: int) -> SSAValue:
        """`count` times `size` bytes, as a number of `unit` bytes, which the rules have found to be whole."""
        while size % unit and (parts := _factored(count)):
            count, size = parts[0], size * parts[1]
        if (known := literal(count)) is not None:
            bits = count.type.bitwidth if isinstance(count.type, IntegerType) else 64
            return self._builder.integer(
                ((known + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)) * size // unit, INDEX
            )
        if count.type != INDEX:
            count = self._builder.arith("index_cast", count, type=INDEX)
        if size % unit:
            missing = unit // (size & -size)
            count = self._builder.arith("shrsi", count, self._builder.index(missing.bit_length() - 1))
            size *= missing
        return count if size == unit else self._apply("muli", count, self._builder.integer(size // unit, INDEX))


def _factored(value: SSAValue) -> tuple[SSAValue, int] | None:
    """A value and a constant whose product it is, with no overflow."""
    op = value.owner
    if not (isinstance(op, ComputeOp) and op.meaning in ("muli", "shli") and op.has_no_signed_wrap):
        return None
    if (known := literal(op.operands[1])) is None or not 0 < known < (32 if op.meaning == "shli" else 2**32):
        return None
    return op.operands[0], 1 << known if op.meaning == "shli" else known
