"""The storage that each memref of a flat graph names, as `rules/run.dl` says."""

from xdsl.dialects.memref import GetGlobalOp
from xdsl.ir import SSAValue

from loomlog.backend.analysis import Rules
from loomlog.diagnostics import LoomlogError
from loomlog.dialect import GraphOp
from loomlog.frontend.mlir.extensions.memref import CastOp
from loomlog.frontend.mlir.facts import Graphs
from loomlog.frontend.mlir.places import shown, span_of

NAMINGS = (CastOp, GetGlobalOp)  # they give storage a name, and never fire


class Roots:
    """The rules are not run for a graph whose only memrefs are its ports and allocations."""

    def __init__(self, graph: GraphOp, rules: Rules) -> None:
        self._root_of: dict[SSAValue, SSAValue] | None = None
        if any(isinstance(op, NAMINGS) for op in graph.body.block.ops):
            self._root_of = dict(rules.entry("run").conclude(Graphs([graph]))["root_of"])

    def of(self, memory: SSAValue) -> SSAValue:
        if self._root_of is None:
            return memory
        if memory not in self._root_of:
            note = "a cast that leads back to itself has none"
            raise LoomlogError("rules", f"the rules found no root for {shown(memory)}", span_of(memory), notes=[note])
        return self._root_of[memory]
