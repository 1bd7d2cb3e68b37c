"""What `rules/lower.dl` concluded, indexed for the rewriter."""

from collections import defaultdict
from collections.abc import Sequence

from xdsl.ir import Block, Operation, SSAValue

from loomlog.backend.analysis import Conclusions, Rules
from loomlog.backend.lowering.refusals import refuse
from loomlog.dialect import GraphOp
from loomlog.frontend.mlir.facts import Graphs
from loomlog.frontend.mlir.places import shown

Partition = SSAValue | Operation
Frontier = tuple[Partition | None, str]  # a partition and a side, or None and a chain
Source = Operation | Block

STEMS = {
    **{"write": "w", "read": "r", "atomic": "a", "volatile": "v", "acquire": "q"},
    **{"gathered": "g", "over": "over", "address": "past"},
}


def refuse_constant_writes(found: Conclusions) -> None:
    for op, root in found["written_constant"]:
        refuse(op, f"this writes {shown(root)}, which is constant")


class Decisions:
    def __init__(self, graphs: Sequence[GraphOp], rules: Rules, entry: str = "lower") -> None:
        self.found = found = rules.entry(entry).conclude(Graphs(graphs))
        refuse_constant_writes(found)
        self.root_of: dict[SSAValue, SSAValue] = dict(found["root_of"])
        self.waits_for_execution: set[Operation] = {op for (op,) in found["waits_for_execution"]}
        self.hoisted_by: dict[Operation, int] = {}  # the regions that it leaves, which only `-O` concludes
        self.term_hoisted_by: dict[tuple[Operation, int], int] = {}  # the same for an access's term on one axis
        self.only_bounds: set[SSAValue] = set()
        if "hoisted_by" in found:
            self.only_bounds = {value for (value,) in found["only_bound"]}
            self.hoisted_by = dict(found["hoisted_by"])
            self.term_hoisted_by = {(op, axis): levels for op, axis, levels in found["term_hoisted_by"]}
        self.crossing: dict[Operation, list[Frontier]] = defaultdict(list)
        for op, partition in found["crosses"]:
            self.crossing[op] += [(partition, "write"), (partition, "read")]
        for op, chain in found["chain_crosses"]:
            self.crossing[op].append((None, chain))
        self.sources: dict[Operation, dict[Frontier, list[Source]]] = defaultdict(dict)
        for op, partition, side, source in found["frontier"]:
            self.sources[op].setdefault((partition, side), []).append(source)
        for op, chain, source in found["chain_link"]:
            self.sources[op].setdefault((None, chain), []).append(source)
