"""Removes what `rules/dead_code.dl` finds no need for."""

from collections import defaultdict

from xdsl.ir import Operation

from loomlog.backend.analysis import Rules
from loomlog.dialect import GraphOp
from loomlog.frontend.mlir.builder import abandon
from loomlog.frontend.mlir.expansions import without_results
from loomlog.frontend.mlir.facts import Graphs


def remove_dead_code(graph: GraphOp, rules: Rules) -> None:
    found = rules.entry("dead_code").conclude(Graphs([graph]))
    slots: dict[Operation, set[int]] = defaultdict(set)
    for op, position in found["dead_slot"]:
        slots[op].add(position)
    for op, positions in slots.items():
        without_results(op, positions)
    for (op,) in found["dead_op"]:
        abandon(op)
