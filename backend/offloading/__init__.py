"""`--offload`: a function as several kernels, and the host program that launches them.

The function is rewritten until `rules/offload.dl` has no more to change. Each rewrite keeps what it does in sequence.
"""

from collections.abc import Sequence

from loomlog.backend.analysis import Rules
from loomlog.backend.codegen.work_items import is_collective
from loomlog.backend.graph_optimizer.values import Rewrite
from loomlog.backend.lowering.decisions import refuse_constant_writes
from loomlog.backend.offloading.cells import spill, store_results
from loomlog.backend.offloading.dead_code import remove_dead_code
from loomlog.backend.offloading.distribution import distribute
from loomlog.backend.offloading.expansion import expand
from loomlog.backend.offloading.normalizing import fold_extents, normalize
from loomlog.backend.offloading.outlining import outline
from loomlog.backend.offloading.plan import Plan
from loomlog.backend.offloading.reductions import split_reductions
from loomlog.backend.offloading.remarks import source_nests, summary
from loomlog.diagnostics import Label, LoomlogError
from loomlog.dialect import GraphOp, marks
from loomlog.frontend.mlir.extensions.gpu import PositionOp
from loomlog.frontend.mlir.facts import Graphs
from loomlog.frontend.mlir.places import nested_ops, shown, span_of

_REWRITES = (normalize, distribute, expand, split_reductions, spill)  # each says whether it had anything to do


def require_sequential(graph: GraphOp, *, was_function: bool) -> None:
    name = f"`{graph.sym_name.data}`"
    if marks.KERNEL in graph.attributes or any(
        isinstance(op, PositionOp) or is_collective(op) for op in nested_ops(graph)
    ):
        message, hint = f"{name} is written for a grid already", "drop `--offload`, or choose a function with `--graph`"
        raise LoomlogError("cannot-offload", message, span_of(graph), help=hint)
    if not was_function:
        message = f"{name} is a graph, and `--offload` needs the loops of a function"
        raise LoomlogError("cannot-offload", message, span_of(graph), help="give the source that it was made from")


def offload(function: GraphOp, rules: Rules) -> Plan:
    """`function` is prepared for flattening. It becomes the host program, and the kernels are still structured."""
    nests = source_nests(function)
    fold_extents(function)
    results = store_results(function, rules)
    while True:
        remove_dead_code(function, rules)
        found = rules.entry("offload").conclude(Graphs([function]))
        if not any(rewrite(found) for rewrite in _REWRITES):
            break
    refuse_constant_writes(found)
    for op, extent in found["unknown_extent"]:
        message = f"the host cannot work out the size of {shown(op.results[0])}, so it cannot allocate it"
        notes = ["it has only the integer arguments, and allocates each temporary once"]
        related = [Label(span_of(extent), "the size")] * (span_of(extent) != span_of(op))
        hint = "give it a size that is fixed, or that follows from the arguments"
        raise LoomlogError("cannot-offload", message, span_of(op), related=related, notes=notes, help=hint)
    kernels, remarks = outline(function, found, nests)
    remove_dead_code(function, rules)
    remarks.insert(0, summary(function, len(kernels), results))
    return Plan(function, {kernel.sym_name.data: kernel for kernel in kernels}, results, remarks)


def promote_values(kernels: Sequence[GraphOp], rules: Rules) -> None:
    """As `-O` does, before they are flattened: a running sum stays in a register."""
    if kernels:
        Rewrite(rules.entry("values").conclude(Graphs(kernels))).run(kernels)
