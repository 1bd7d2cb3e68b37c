"""What tells a reduction from other values that a loop carries."""

from collections.abc import Iterator, Sequence

from xdsl.dialects.builtin import AnyFloat, StringAttr
from xdsl.ir import Operation, SSAValue

from loomlog.dialect import marks
from loomlog.dialect.types import bit_width, is_integer_like
from loomlog.frontend.mlir.extensions import scf
from loomlog.frontend.mlir.extensions.compute import FASTMATH, ComputeOp, SelectOp
from loomlog.frontend.mlir.extensions.scf_switch import IndexSwitchOp
from loomlog.frontend.mlir.facts.rows import Add
from loomlog.frontend.mlir.places import blocks_of

_NARROWEST_FLOAT = 16  # some narrower ones have no infinity, NaN or negative zero to start from


def observe(op: Operation, add: Add) -> None:
    for user, start, values in _handed_on(op):
        for index, value in enumerate(values, start):
            add("may_become", user, index, value)
    if isinstance(role := op.attributes.get(marks.SPLIT), StringAttr):
        add("comes_of_split", op, role.data)
    if not isinstance(op, ComputeOp) or not op.meaning or not op.operands:
        return
    type = op.operands[-1].type
    if is_float := isinstance(type, AnyFloat) and bit_width(type) >= _NARROWEST_FLOAT:
        add("on_floats", op)
        for flag in op.flag_names(FASTMATH):
            add("fast_math", op, flag)
    if is_float or is_integer_like(type):
        add("computes", op, f"{op.meaning} {op.predicate}" if op.predicates else op.meaning)


def _handed_on(op: Operation) -> Iterator[tuple[Operation, int, Sequence[SSAValue]]]:
    """An op, a position among its operands, and the values that those from there on may become."""
    ends = [block.last_op for block in blocks_of(op) if block.last_op]
    match op:
        case SelectOp():
            yield op, 1, [op.results[0]] * 2
        case scf.IfOp() | IndexSwitchOp():
            yield from ((end, 0, op.results) for end in ends)
        case scf.ForOp():
            for values in (op.body.block.args[1:], op.results):
                yield from ((op, 3, values), (ends[0], 0, values))
        case scf.WhileOp():
            yield from ((user, 0, op.before.block.args) for user in (op, ends[1]))
            yield from ((ends[0], 1, values) for values in (op.after.block.args, op.results))
