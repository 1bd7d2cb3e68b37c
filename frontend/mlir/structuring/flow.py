"""A region as numbered blocks: their distinct edges, and what is live on the way into each."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from loomlog.dialect.types import is_memory, is_pointer
from loomlog.frontend.control_flow import reverse_postorder
from loomlog.frontend.mlir.extensions.cf import BranchOp, Edge
from loomlog.frontend.mlir.places import nested_ops


class Incoming(NamedTuple):
    """What an edge has given to a block's argument, which keeps its last value until that block runs."""

    argument: SSAValue


Variable = SSAValue | Incoming


class Flow:
    """Every path that ends goes to the block `end`, which is added. One that is unreachable gives it nothing."""

    def __init__(self, region: Region, results: Sequence[Attribute]) -> None:
        self.blocks = [*region.blocks, Block(arg_types=results)]
        self.numbers = {block: number for number, block in enumerate(self.blocks)}
        self.end = len(self.blocks) - 1
        self.terminators = [block.last_op for block in region.blocks if block.last_op]
        self.edges = [[*dict.fromkeys(self.edges_of(terminator))] for terminator in self.terminators] + [[]]
        everywhere = {number: [self.numbers[edge.target] for edge in edges] for number, edges in enumerate(self.edges)}
        self.successors = {number: everywhere[number] for number in reverse_postorder(0, everywhere)}
        self.homes = {
            value: number
            for number, block in enumerate(self.blocks)
            for value in (*block.args, *(result for op in block.ops for result in op.results))
        }
        self._live: dict[int, dict[Variable, None]] = defaultdict(dict)
        self.incoming: dict[SSAValue, Incoming] = {}

    def edges_of(self, terminator: Operation) -> list[Edge]:
        if not isinstance(terminator, BranchOp):
            return [Edge(self.blocks[-1], tuple(terminator.operands))]
        return [Edge(target, tuple(given)) for target, given in terminator.edges] or [Edge(self.blocks[-1], ())]

    def live(self, blocks: Iterable[int]) -> dict[Variable, None]:
        return {variable: None for block in sorted(blocks) for variable in self._live[block]}

    def home(self, variable: Variable) -> int:
        return self.homes[variable.argument if isinstance(variable, Incoming) else variable]

    def _share_incoming(self, entries: Container[int]) -> None:
        """Only one block is next, so their arguments can share variables, and a switch need not give one for each case.

        Those of loops' `entries` do not, or their counters would be hidden, nor do addresses, which have roots.
        """
        shared: dict[tuple[Attribute, int], Incoming] = {}
        for number, block in enumerate(self.blocks):
            taken = Counter[Attribute]()
            for argument in block.args:
                type, own = argument.type, Incoming(argument)
                taken[type] += 1
                is_apart = number in entries or is_pointer(type) or is_memory(type)
                self.incoming[argument] = own if is_apart else shared.setdefault((type, taken[type]), own)

    def find_live(self, entries: Container[int]) -> None:
        self._share_incoming(entries)
        into: dict[int, list[tuple[int, Edge]]] = defaultdict(list)
        uses: list[tuple[SSAValue, int]] = [(argument, self.end) for argument in self.blocks[-1].args]
        for number in self.successors:
            for edge in self.edges[number]:
                into[self.numbers[edge.target]].append((number, edge))
            for op in self.blocks[number].ops:
                # What an edge hands on is used only if its argument is.
                operands = op.operands if op.next_op else op.operands[: len(self.edges[number]) > 1]
                uses += ((value, number) for value in operands)
                uses += ((value, number) for inner in nested_ops(op) for value in inner.operands)
        for value, number in uses:
            is_argument = value.owner is self.blocks[number]
            variable = self.incoming[value] if is_argument else value
            if value not in self.homes or variable in self._live[number]:
                continue
            if is_argument:
                position = self.blocks[number].args.index(value)
                uses += ((edge.arguments[position], source) for source, edge in into[number] if edge.arguments)
            elif self.homes[value] != number:
                uses += ((value, source) for source, _ in into[number])
            else:
                continue
            self._live[number][variable] = None
