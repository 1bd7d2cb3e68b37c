"""The calls that inlining has left: those of external functions, and those in host code."""

from xdsl.ir import Operation

from loomlog.frontend.mlir.extensions.func import CallOp
from loomlog.frontend.mlir.facts.rows import Add


def observe(op: Operation, add: Add) -> None:
    if isinstance(op, CallOp):
        add("callee", op, op.callee_name)
