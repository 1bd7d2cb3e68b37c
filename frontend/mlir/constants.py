"""The values that the text states outright."""

from xdsl.dialects.builtin import IntegerAttr
from xdsl.dialects.ub import PoisonOp
from xdsl.ir import Attribute, SSAValue

from loomlog import dialect
from loomlog.dialect.syntax import integer_of
from loomlog.frontend.mlir.extensions.compute import ConstantOp, UndefinedOp
from loomlog.frontend.mlir.literals import DenseAttr, FloatAttr

CONSTANTS = (ConstantOp, UndefinedOp, PoisonOp, dialect.ConstantOp)


def stated(value: SSAValue) -> Attribute | None:
    if isinstance(value.owner, dialect.ConstantOp):
        return value.owner.const_value
    return value.owner.properties.get("value") if isinstance(value.owner, ConstantOp) else None


def literal(value: int | SSAValue) -> int | None:
    return value if isinstance(value, int) else integer_of(stated(value))


def numbers_in(attribute: Attribute | None) -> list[int] | None:
    """Of a number, or of each element of a dense attribute. A float is given as its bits."""
    if isinstance(attribute, DenseAttr):
        return attribute.numbers()
    if isinstance(attribute, FloatAttr):
        return [attribute.bits.data]
    return [attribute.value.data] if isinstance(attribute, IntegerAttr) else None


def is_zero(value: SSAValue) -> bool:
    """Whether it has no bit set. What is undefined counts as that."""
    return isinstance(value.owner, UndefinedOp | PoisonOp) or not any(numbers_in(stated(value)) or [1])
