"""Where each pointer token or memref may come from."""

from collections.abc import Iterable, Iterator

from xdsl.ir import Operation, SSAValue

from loomlog import dialect
from loomlog.dialect.types import is_memory, is_pointer
from loomlog.frontend.mlir.extensions import scf
from loomlog.frontend.mlir.extensions.compute import ComputeOp, SelectOp
from loomlog.frontend.mlir.extensions.llvm_compute import OffsetOp
from loomlog.frontend.mlir.extensions.memref import ElementAccess
from loomlog.frontend.mlir.extensions.scf_switch import IndexSwitchOp
from loomlog.frontend.mlir.facts.rows import Add
from loomlog.frontend.mlir.nodes import operands_of
from loomlog.frontend.mlir.places import blocks_of

FORWARD, BACK = ("comes_from", "comes_back_from")


def observe(op: Operation, add: Add) -> None:
    if isinstance(op, (ComputeOp, ElementAccess)) and not isinstance(op, (OffsetOp, SelectOp)):
        return  # most ops are these
    for relation, values, sources in flows(op):
        for value, source in zip(values, sources, strict=True):
            if is_pointer(value.type) or is_memory(value.type):
                add(relation, value, source)


def flows(op: Operation) -> Iterator[tuple[str, Iterable[SSAValue], Iterable[SSAValue]]]:
    """Values of any type, and beside them those that they may come from."""
    ends = [operands_of(block.last_op) for block in blocks_of(op) if block.last_op]
    match op:
        case OffsetOp():
            yield FORWARD, op.results, op.operands[:1]
        case SelectOp() | dialect.MuxOp():
            yield FORWARD, [op.results[0]] * (len(op.operands) - 1), op.operands[1:]
        case dialect.SyncOp():
            yield FORWARD, op.results, op.operands
        case dialect.DemuxOp():
            yield FORWARD, op.lanes, [op.input] * len(op.lanes)
        case dialect.CarryOp() | dialect.InvariantOp() | dialect.GateOp():
            yield FORWARD, [op.output], op.operands[1:2]
            yield from ((BACK, [op.output], [later]) for later in op.operands[2:])
        case scf.IfOp() | IndexSwitchOp():
            yield from ((FORWARD, op.results, yielded) for yielded in ends)
        case scf.ForOp() if op.results:
            yield FORWARD, op.body.block.args[1:], op.inits
            yield BACK, op.body.block.args[1:], ends[0]
            yield from ((FORWARD, op.results, sources) for sources in (op.inits, ends[0]))
        case scf.WhileOp():
            yield FORWARD, op.before.block.args, op.inits
            yield BACK, op.before.block.args, ends[1]
            yield from ((FORWARD, values, ends[0][1:]) for values in (op.after.block.args, op.results))
