"""A function that calls one which is only declared can be analysed, but has no token graph."""

from collections.abc import Sequence

from xdsl.dialects.func import FuncOp

from loomlog.diagnostics import Diagnostic, Label, LoomlogError
from loomlog.dialect import GraphOp, marks
from loomlog.frontend.mlir.extensions.func import CallOp
from loomlog.frontend.mlir.places import nested_ops, span_of
from loomlog.frontend.mlir.symbols import definition_of


def _first_external_call(graph: GraphOp) -> tuple[str, list[Label]] | None:
    """The callee's name, and the places to show. In a hand-written graph, the contract forbids any call."""
    for op in nested_ops(graph) if marks.FUNCTION in graph.attributes else ():
        if isinstance(op, CallOp) and isinstance(callee := definition_of(op), FuncOp) and callee.is_declaration:
            return op.callee_name, [Label(span_of(op)), Label(span_of(callee), "declared here")]
    return None


def refuse_external_calls(graph: GraphOp) -> None:
    if found := _first_external_call(graph):
        callee, places = found
        message = f"`@{callee}` has no body, which the token graph of `@{graph.sym_name.data}` needs"
        hint = "define it in this file; `query`, `check` and `report` take the call as it is"
        raise LoomlogError("unsupported", message, related=places, help=hint)


def without_external_calls(graphs: Sequence[GraphOp], remarks: list[Diagnostic]) -> list[GraphOp]:
    """The graphs that `check` can lower. Each of the others gets a remark, since such a call is no fault."""
    lowerable = []
    for graph in graphs:
        if found := _first_external_call(graph):
            callee, places = found
            message = f"the token graph of `@{graph.sym_name.data}` is not checked, as `@{callee}` has no body"
            remarks.append(Diagnostic("remark", "race-unchecked", message, places))
        else:
            lowerable.append(graph)
    return lowerable
