"""Gives subscripts and counted loops to the graphs that were made of pointers and blocks, as the rules decide."""

from collections.abc import Sequence

from xdsl.dialects.ub import PoisonOp
from xdsl.ir import Block, SSAValue

from loomlog.backend.analysis import Rules
from loomlog.backend.raising.loops import count_loops
from loomlog.dialect import GraphOp, marks
from loomlog.frontend.mlir.builder import Builder, erase
from loomlog.frontend.mlir.extensions.compute import ComputeOp, ConstantOp, UndefinedOp
from loomlog.frontend.mlir.facts import Graphs
from loomlog.frontend.mlir.places import blocks_of, nested_ops
from loomlog.frontend.mlir.symbols import scope_of


def raise_graphs(graphs: Sequence[GraphOp], rules: Rules) -> None:
    """In place. Any other graph is left as it is."""
    if with_pointers := [graph for graph in graphs if graph.attributes.pop(marks.FROM_LLVM, None)]:
        _raise_pointers(with_pointers, rules)
    if with_loops := [graph for graph in graphs if any(marks.RECOVERED in op.attributes for op in nested_ops(graph))]:
        count_loops(with_loops, rules)
    for graph in {*with_pointers, *with_loops}:
        _localize_constants(graph.body.block)
        _prune(graph.body.block)


def _raise_pointers(graphs: Sequence[GraphOp], rules: Rules) -> None:
    from loomlog.backend.raising.pointers import Subscripting
    from loomlog.backend.raising.refusals import refuse_together
    from loomlog.backend.raising.roots import Decided, Globals, make_roots

    decided = Decided(rules.entry("raise_pointers").conclude(Graphs(graphs)))
    refuse_together(graphs, decided)
    globals = Globals()
    for graph in graphs:
        Subscripting(graph, decided, make_roots(graph, decided, globals)).run()
    globals.replace_definitions({*map(scope_of, graphs)})


def _prune(block: Block) -> None:
    """Of the arithmetic that only the pointers and the loops' tests needed."""
    for op in reversed([*block.ops]):
        for inner in blocks_of(op):
            _prune(inner)
        if isinstance(op, ComputeOp | PoisonOp) and not any(result.first_use for result in op.results):
            erase(op)


def _localize_constants(block: Block) -> None:
    """A constant from outside a loop or branch would have to be steered into it."""
    own: dict[SSAValue, SSAValue] = {}
    for op in block.ops:
        for position, value in enumerate(op.operands):
            if isinstance(value.owner, ConstantOp | UndefinedOp) and value.owner.parent is not block:
                if value not in own:
                    own[value] = Builder.before(op).copy(value.owner, []).results[0]
                op.operands[position] = own[value]
        for inner in blocks_of(op):
            _localize_constants(inner)
