"""Structured graphs to flat ones, whose only order is made of events."""

from collections.abc import Sequence

from xdsl.dialects.memref import DeallocOp
from xdsl.ir import BlockArgument

from loomlog.backend.analysis import Rules
from loomlog.backend.lowering.boundary import Boundary
from loomlog.backend.lowering.decisions import Decisions
from loomlog.backend.lowering.external_calls import refuse_external_calls
from loomlog.backend.lowering.flatten import Flattening
from loomlog.backend.lowering.memrefs import resolve_memrefs
from loomlog.backend.lowering.parallel import check_parallel
from loomlog.backend.lowering.pointers import PointerRewrite, uses_llvm
from loomlog.backend.lowering.refusals import ROUTING, check_index_width, check_lowerable, reject
from loomlog.backend.lowering.text_order import needs_own_events, put_in_text_order
from loomlog.diagnostics import Label
from loomlog.dialect import GraphOp, marks
from loomlog.frontend.mlir.extensions import llvm_memory
from loomlog.frontend.mlir.extensions.func import CallOp
from loomlog.frontend.mlir.extensions.memref import AssumeAlignmentOp, ElementAccess
from loomlog.frontend.mlir.extensions.memref_others import AtomicUpdateOp, CopyOp, DistinctObjectsOp
from loomlog.frontend.mlir.extensions.scf_parallel import PARALLEL
from loomlog.frontend.mlir.extensions.vector_memory import Transfer, VectorAccess
from loomlog.frontend.mlir.facts import Graphs
from loomlog.frontend.mlir.places import Kinds, nested_ops, opcode, span_of

_REWRITTEN = (
    *(ElementAccess, AtomicUpdateOp, CopyOp, VectorAccess, llvm_memory.MemoryOp),
    *(DeallocOp, AssumeAlignmentOp, DistinctObjectsOp, llvm_memory.LifetimeOp),
)


def is_flat(graph: GraphOp) -> bool:
    """Whether it is to be taken with its events as written: it has no region, and only dataflow accesses."""
    return not any(
        op.regions or isinstance(op, _REWRITTEN) or opcode(op) in llvm_memory.BULK for op in graph.body.block.ops
    )


def is_lowered(graph: GraphOp, rules: Rules) -> bool:
    """Whether `lower` must leave it alone, as its text order means nothing."""
    return is_flat(graph) and (
        marks.FUNCTION in graph.attributes
        or any(isinstance(op, ROUTING) for op in graph.body.block.ops)
        or needs_own_events(graph, rules)
    )


def flattened(graphs: Sequence[GraphOp], rules: Rules) -> list[GraphOp]:
    """A flat graph in the place of each structured one, with every order of the contract."""
    decisions = Decisions(graphs, rules)
    return [Flattening(graph, decisions).run() for graph in graphs]


def prepare(graphs: Sequence[GraphOp], rules: Rules, boundary: Boundary, assume_noalias: bool, unrolls: bool) -> None:
    """Makes the graphs fit to be flattened, in place. After a refusal, the module is of no further use."""
    if not graphs:
        return
    kinds = {graph: Kinds(graph) for graph in graphs}
    for graph in graphs:
        if kinds[graph].include(CallOp):
            refuse_external_calls(graph)
        check_index_width(graph)
        put_in_text_order(graph, kinds[graph], rules)
    _rewrite_pointers([graph for graph in graphs if uses_llvm(graph, kinds[graph])], rules, boundary, assume_noalias)
    check_parallel([graph for graph in graphs if kinds[graph].include(PARALLEL)], rules, unrolls)
    resolve_memrefs([graph for graph in graphs if marks.FUNCTION in graph.attributes], rules)
    check_lowerable(graphs)
    _check_padding([graph for graph in graphs if marks.FUNCTION not in graph.attributes], rules)


def _rewrite_pointers(graphs: Sequence[GraphOp], rules: Rules, boundary: Boundary, assume_noalias: bool) -> None:
    mixed = set()  # in these a pointer may move to another's storage, whose port then does not see its accesses
    if graphs:
        found = rules.entry("pointers").conclude(Graphs(graphs))
        roots = {pointer: root for pointer, root in found["root_of"] if isinstance(root, BlockArgument)}
        mixed = {graph for (graph,) in found["changes_root"]}
        noalias = set(roots.values()) if assume_noalias else {port for (port,) in found["noalias"]}
        boundary.bind(
            {
                graph: PointerRewrite(graph, roots).run(
                    was_region=graph in boundary.outlined, noalias=() if graph in mixed else noalias
                )
                for graph in graphs
            }
        )
    boundary.inherit_noalias(mixed)


def _check_padding(graphs: Sequence[GraphOp], rules: Rules) -> None:
    if concerned := [graph for graph in graphs if any(isinstance(op, Transfer) for op in nested_ops(graph))]:
        for read, user in rules.entry("padding").conclude(Graphs(concerned))["padding_seen"]:
            hint = "pad with zero, or `arith.select` the padding in by the mask"
            reject(read, "observable vector read padding must be zero", hint, Label(span_of(user), "may see it"))
