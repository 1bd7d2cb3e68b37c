"""What `rules/lower.dl` concluded, indexed for the rewriter."""

from collections import defaultdict

from xdsl.ir import Block, Operation, SSAValue

from loomlog.backend.analysis import Conclusions

Partition = SSAValue | Operation
Frontier = tuple[Partition, str]
Source = Operation | Block

SIDES = ("write", "read")


class Decisions:
    RELATIONS = ("root_of", "crosses", "frontier", "waits_for_execution")

    def __init__(self, conclusions: Conclusions) -> None:
        self.root_of: dict[SSAValue, SSAValue] = dict(conclusions["root_of"])
        self.waits_for_execution: set[Operation] = {op for (op,) in conclusions["waits_for_execution"]}
        self.crossing: dict[Operation, list[Frontier]] = defaultdict(list)
        for op, partition in conclusions["crosses"]:
            self.crossing[op] += [(partition, side) for side in SIDES]
        self.sources: dict[Operation, dict[Frontier, list[Source]]] = defaultdict(dict)
        for op, partition, side, source in conclusions["frontier"]:
            self.sources[op].setdefault((partition, side), []).append(source)
