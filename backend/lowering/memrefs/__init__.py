"""Gives each access of a function one root, and puts all roots outside its loops and branches.

`rules/memrefs.dl` says which storage each memref may be, and how long an allocation lives.
"""

from collections.abc import Sequence

from xdsl.dialects import memref
from xdsl.ir import Operation

from loomlog.backend.analysis import Rules
from loomlog.backend.lowering.memrefs.choices import Choices
from loomlog.backend.lowering.memrefs.storages import Storages, return_copies
from loomlog.dialect import GraphOp
from loomlog.dialect.types import is_memory
from loomlog.frontend.mlir.extensions.compute import SelectOp
from loomlog.frontend.mlir.extensions.memref import VIEWS, AddressOp, uncast
from loomlog.frontend.mlir.facts import Graphs
from loomlog.frontend.mlir.nodes import operands_of
from loomlog.frontend.mlir.places import nested_ops


def resolve_memrefs(graphs: Sequence[GraphOp], rules: Rules) -> None:
    for graph in graphs:
        if any(_is_concerned(op, graph) for op in nested_ops(graph)):
            storages = Storages(graph, rules.entry("memrefs").conclude(Graphs([graph])))
            return_copies(graph, storages)
            Choices(graph, storages).run()


def _is_concerned(op: Operation, graph: GraphOp) -> bool:
    if isinstance(op, memref.AllocOp):
        return op.parent_op() is not graph or any(
            isinstance(uncast(value).owner, VIEWS) for value in graph.terminator.memories
        )
    if op.regions or isinstance(op, SelectOp):
        return any(is_memory(value.type) for value in (*operands_of(op), *op.results))
    return isinstance(op, AddressOp)
