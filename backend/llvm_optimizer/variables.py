"""Puts variables in SSA form, with phis at the iterated dominance frontier of their definitions."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

from loomlog.backend.llvm_optimizer.editor import Editor, resolved
from loomlog.frontend.control_flow import flow_rows
from loomlog.frontend.llvm.ir import Block, Value


class Variables:
    """For the blocks and edges as they are when this is made."""

    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        blocks = editor.blocks
        numbers = {block: number for number, block in enumerate(blocks)}
        self._parent: dict[Block, Block] = {}
        self._interval: dict[Block, tuple[int, int]] = {}
        for relation, row in flow_rows(0, {numbers[b]: [numbers[each] for each in b.successors] for b in blocks}):
            if relation == "immediate_dominator":
                self._parent[blocks[int(row[0])]] = blocks[int(row[1])]
            elif relation == "dominator_interval":
                self._interval[blocks[int(row[0])]] = int(row[1]), int(row[2])
        self._frontier: dict[Block, dict[Block, None]] = defaultdict(dict)
        for join, parent in self._parent.items():
            for block in filter(self._interval.__contains__, editor.predecessors[join]):
                while block is not parent and join not in self._frontier[block]:
                    self._frontier[block][join] = None
                    block = self._parent[block]

    def at_starts(
        self,
        blocks: Iterable[Block],
        defining: Collection[Block],
        at_end: Callable[[Block], Value],
        type: str,
        name: str,
    ) -> dict[Block, Value]:
        """The value of a variable at the start of each of `blocks`. The blocks in `defining` leave `at_end` in it."""
        joins, poison = self._iterated_frontier(defining), Value("poison", type)
        nearest = self._nearest_of({*defining, *joins})
        phis: dict[Block, Value] = {}
        pending: list[Block] = []

        def entering(block: Block) -> Value:
            if block not in joins:
                return leaving(self._parent.get(block))
            if block not in phis:
                phis[block] = Value("", type)
                pending.append(block)
            return phis[block]

        def leaving(block: Block | None) -> Value:
            found = nearest(block)
            return poison if not found else at_end(found) if found in defining else entering(found)

        starts = {block: entering(block) for block in blocks}
        sources: dict[Block, list[Value]] = {}
        for block in pending:  # it grows
            sources[block] = [*map(leaving, self._editor.predecessors[block])]
        same: dict[Value, Value] = {}
        remaining, before = sorted(phis, key=self._interval.__getitem__), None
        while len(remaining) != before:  # a phi with one source besides itself is that source
            before = len(remaining)
            for block in remaining:
                distinct = {resolved(each, same) for each in sources[block]} - {phis[block]}
                if len(distinct) <= 1:
                    same[phis[block]] = distinct.pop() if distinct else poison
            remaining = [block for block in remaining if phis[block] not in same]
        for block in remaining:
            phis[block].name = self._editor.name(name)
            values = (resolved(each, same) for each in sources[block])
            self._editor.phi(block, phis[block], zip(values, self._editor.predecessors[block], strict=True))
        return {block: resolved(value, same) for block, value in starts.items()}

    def _iterated_frontier(self, blocks: Iterable[Block]) -> set[Block]:
        found, pending = set(), list(blocks)
        while pending:
            new = [join for join in self._frontier[pending.pop()] if join not in found]
            found.update(new)
            pending += new
        return found

    def _nearest_of(self, blocks: Iterable[Block]) -> Callable[[Block | None], Block | None]:
        """Gives the nearest of `blocks` that dominates a block, which may be itself."""
        reachable = [(self._interval[block], block) for block in blocks if block in self._interval]
        opening = [(first, True, block) for (first, _), block in reachable]
        closing = [(last + 1, False, block) for (_, last), block in reachable]
        inside: list[Block | None] = [None]
        numbers, owners = [0], [*inside]
        for number, opens, block in sorted(opening + closing, key=lambda event: event[:2]):
            if opens:
                inside.append(block)
            else:
                inside.pop()
            numbers.append(number)
            owners.append(inside[-1])

        def nearest(block: Block | None) -> Block | None:
            return owners[bisect_right(numbers, self._interval[block][0]) - 1] if block in self._interval else None

        return nearest
