"""Structured graphs to flat ones, whose only order is made of events."""

from collections.abc import Sequence

from loomlog import dialect
from loomlog.backend.analysis import Rules
from loomlog.backend.lowering.decisions import Decisions
from loomlog.backend.lowering.flatten import Flattening
from loomlog.backend.lowering.refusals import check_lowerable
from loomlog.dialect import GraphOp, marks
from loomlog.frontend.mlir.extensions.compute import ComputeOp
from loomlog.frontend.mlir.extensions.memref import CastOp

_CONTROL = (dialect.StreamOp, dialect.CarryOp, dialect.InvariantOp, dialect.GateOp, dialect.MuxOp, dialect.DemuxOp)


def is_flat(graph: GraphOp) -> bool:
    """Whether it can be run with its events as written."""
    return all(
        isinstance(op, ComputeOp | CastOp)
        or op.name in ("memref.alloc", "ub.poison")
        or op.dialect_name() == "dataflow"
        for op in graph.body.block.ops
    )


def is_lowered(graph: GraphOp) -> bool:
    """Text order means nothing once loops or branches are tokens, so such a graph must be left alone."""
    return is_flat(graph) and (
        marks.FUNCTION in graph.attributes or any(isinstance(op, _CONTROL) for op in graph.body.block.ops)
    )


def lower(graphs: Sequence[GraphOp], rules: Rules) -> list[GraphOp]:
    """Replaces each graph in its module. If one is refused, none is replaced."""
    if not graphs:
        return []
    for graph in graphs:
        check_lowerable(graph)
    decisions = Decisions(rules.lower.conclude(graphs, Decisions.RELATIONS))
    lowered = [Flattening(graph, decisions).run() for graph in graphs]
    for graph, flat in zip(graphs, lowered, strict=True):
        assert graph.parent
        graph.parent.insert_op_before(flat, graph)
        graph.parent.detach_op(graph)
    return lowered
