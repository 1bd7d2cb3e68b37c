"""How the ops of a flat graph route tokens."""

from xdsl.ir import Operation

from loomlog import dialect
from loomlog.dialect import marks
from loomlog.dialect.adapters import GroupingOp
from loomlog.dialect.graph import KINDS
from loomlog.frontend.mlir.extensions.assertion import AssertOp
from loomlog.frontend.mlir.extensions.compute import ComputeOp
from loomlog.frontend.mlir.facts.rows import Add

# Most ops of a flat graph. To look one up here is much quicker than to fail a row of `isinstance` tests.
STEERING = frozenset([dialect.CarryOp, dialect.InvariantOp, dialect.DemuxOp, dialect.MuxOp, dialect.SyncOp])


def observe(op: Operation, add: Add) -> None:
    match op:
        case ComputeOp():
            if op.meaning == "cmpi":
                add("compares", op.results[0], op.predicate, *op.operands)
        case dialect.SyncOp():
            for output, taken in zip(op.results, op.operands, strict=True):
                add("passes", output, taken)
        case dialect.DemuxOp():
            add("splits", op, *op.operands)
        case dialect.MuxOp():
            add("merges", op, op.selector, op.output)
            for lane, value in enumerate(op.lanes):
                add("merge_input", op, lane, value)
        case dialect.StreamOp():
            add("counts", op, op.iv, op.phase)
            add("counts_while", op, op.predicate_name, op.init, op.limit)
        case dialect.CarryOp() | dialect.InvariantOp():
            add("repeats", op, op.phase, op.init, op.output)
            if isinstance(op, dialect.CarryOp):
                add("feedback", op, op.next)
        case dialect.GateOp():
            add("admits", op, *op.operands, op.output)
            add("looks_ahead", op.another_follows, op.phase)
        case GroupingOp():
            add("regroups", op, op.operands[-1], op.results[-1])
        case AssertOp():
            add("assertion", op)
        case dialect.ReturnOp():
            for kind, values in zip(
                (*KINDS, "complete"), (op.values, op.streams, op.memories, op.complete), strict=True
            ):
                for position, value in enumerate(values):
                    add("returns", op, kind, position, value)
        case dialect.GraphOp() if marks.FUNCTION in op.attributes:
            add("was_function", op)
