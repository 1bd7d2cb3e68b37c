"""Hand-written graphs whose tokens say something else than their text order, which is all that lowering goes by."""

from collections.abc import Iterator
from dataclasses import replace

from xdsl.ir import Operation, OpResult, SSAValue

from loomlog import dialect
from loomlog.backend.analysis import Conclusions, Rules
from loomlog.backend.checks.races import check_flat
from loomlog.backend.lowering.refusals import ROUTING
from loomlog.diagnostics import Label, LoomlogError
from loomlog.dialect import GraphOp
from loomlog.dialect.adapters import GroupingOp
from loomlog.frontend.mlir.facts import Graphs
from loomlog.frontend.mlir.nodes import operands_of, ops_of
from loomlog.frontend.mlir.places import Kinds, nested_ops, shown, span_of

_BY_TEXT = "lowering fires each access once, at its place in the text, and drops the events that were written"


def needs_own_events(flat: GraphOp, rules: Rules) -> bool:
    """Whether text order cannot replace them. The graph is refused if they are not enough either."""
    refusal = next(_refusals(_conclusions(flat, rules)), None) if _may_disagree(flat, Kinds(flat)) else None
    if refusal and (fault := next(check_flat(flat, rules, []), None)):
        notes = [_BY_TEXT, f"the graph cannot stay as it is either: {fault.diagnostic.message}"]
        raise LoomlogError.of(replace(refusal.diagnostic, notes=notes))
    return refusal is not None


def put_in_text_order(graph: GraphOp, kinds: Kinds, rules: Rules) -> None:
    """Puts definitions before their uses, or refuses the graph if an access would have to move for that."""
    if not _may_disagree(graph, kinds):
        return
    found, block = _conclusions(graph, rules), graph.body.block
    for refusal in _refusals(found):
        raise refusal
    if not _has_forward_use(graph):
        return
    import networkx as nx

    needs: nx.DiGraph[Operation] = nx.DiGraph()
    needs.add_nodes_from([*(op for (op,) in found["sequenced"] if op.parent is block), *block.ops])
    for op in block.ops:
        taken = (value for user in (op, *nested_ops(op)) for value in user.operands if isinstance(value, OpResult))
        needs.add_edges_from((op, value.op) for value in taken if value.op.parent is block)
    for op in nx.dfs_postorder_nodes(needs):
        block.add_op(block.detach_op(op))


def _has_forward_use(graph: GraphOp) -> bool:
    defined = set[SSAValue](graph.body.block.args)
    for op in ops_of(graph.body.block):
        if not defined.issuperset(operands_of(op)):
            return True
        defined.update(op.results)
    return False


def _may_disagree(graph: GraphOp, kinds: Kinds) -> bool:
    return (
        _has_forward_use(graph)
        or any(port.kind == "stream" for port in graph.inputs)
        or kinds.include((*ROUTING, GroupingOp))
    )


def _conclusions(graph: GraphOp, rules: Rules) -> Conclusions:
    return rules.entry("text_order").conclude(Graphs([graph]))


def _refusals(found: Conclusions) -> Iterator[LoomlogError]:
    for op, ctrl in sorted(found["repeated_control"], key=lambda row: isinstance(row[0], dialect.ConstantOp)):
        message = f"this op fires for each token of {shown(ctrl)}, which may not be exactly once"
        made = Label(span_of(ctrl), "a stream, or a loop or branch of tokens, decides how often this comes")
        hint = "write the graph's loops and branches all as `scf` ops, or all as tokens, with only `dataflow` accesses"
        yield LoomlogError("cannot-lower", message, span_of(op), related=[made], notes=[_BY_TEXT], help=hint)
    for op, value, source in found["against_text"]:
        message = f"this op waits for {'itself' if source is op else 'a later one'}, through {shown(value)}"
        later = [] if source is op else [Label(span_of(source), "comes first by its tokens, but later in the text")]
        hint = "write the ops in the order in which they are to happen"
        yield LoomlogError("cannot-lower", message, span_of(op), related=later, notes=[_BY_TEXT], help=hint)
