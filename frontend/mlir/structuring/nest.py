"""The loops and branches in any graph of blocks, with no block copied (after Bahmann and others, 2015).

Each strongly connected component is a loop, whose body is the component without the edges into its entries. What is
left has no cycle, and nests along its tree of dominators. An edge that does not nest leaves its target *pending*, and
a block that is not the only one pending at its turn runs under a guard.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from loomlog.frontend.control_flow import Successors, immediate_dominators, predecessors_of, reverse_postorder

Targets = frozenset[int]
_START = -1


class Nest(NamedTuple):
    """After its statements, control is on its way to one of the blocks that are `pending`."""

    statements: "list[Run | Guard | Loop]"
    pending: Targets


class Run(NamedTuple):
    """The ops of a block, and then one arm for each of its successors."""

    block: int
    arms: list[Nest]


class Guard(NamedTuple):
    """Runs its body if one of the `targets` is next, and not if one of the `others` is."""

    targets: Targets
    others: Targets
    body: Nest


class Loop(NamedTuple):
    """Runs its body again for as long as one of its `entries` is next."""

    entries: Targets
    blocks: Targets
    body: Nest


def nest_of(entry: int, successors: Successors, check_depth: Callable[[int, int], None]) -> Nest:
    """A block with no successors is left pending. `check_depth` takes how deep a block is, and that block."""
    blocks = {block for block, following in successors.items() if following}
    return _Level(successors, blocks, frozenset([entry]), check_depth).nest([_START], 0)


def loop_entries(nest: Nest) -> Iterator[int]:
    for statement in nest.statements:
        yield from statement.entries if isinstance(statement, Loop) else ()
        for inner in statement.arms if isinstance(statement, Run) else [statement.body]:
            yield from loop_entries(inner)


def _components(successors: Successors) -> list[list[int]]:
    """The strongly connected ones, in topological order, by Kosaraju's algorithm."""
    order = reverse_postorder(_START, successors)
    predecessors = predecessors_of(order, successors)
    found, seen = [], set()
    for leader in order:
        if leader not in seen:
            seen.add(leader)
            found.append(members := [leader])
            for member in members:
                members += (unseen := dict.fromkeys(each for each in predecessors[member] if each not in seen))
                seen.update(unseen)
    return found


class _Level:
    """The whole graph, or the body of one loop. A component goes by its first block."""

    def __init__(
        self, whole: Successors, blocks: Collection[int], entries: Targets, check_depth: Callable[[int, int], None]
    ) -> None:
        self._whole, self._check_depth = whole, check_depth
        self._edges = {block: [to for to in whole[block] if to in blocks and to not in entries] for block in blocks}
        self._edges[_START] = sorted(entries)
        self._members = {members[0]: members for members in _components(self._edges)}
        leaders = {block: leader for leader, members in self._members.items() for block in members}
        sources: dict[int, list[int]] = defaultdict(list)
        self._entries: dict[int, set[int]] = defaultdict(set)
        for block, leader in leaders.items():
            for next in self._edges[block]:
                if leaders[next] != leader:
                    sources[leaders[next]].append(leader)
                    self._entries[leaders[next]].add(next)
        order = [*self._members]
        parents = immediate_dominators(order, {leader: rank for rank, leader in enumerate(order)}, sources)
        self._in_arm: dict[int, int] = {}  # by the block that an arm goes to
        self._after: dict[int, list[int]] = defaultdict(list)
        for leader in order[1:]:
            parent = parents[leader]
            if len(sources[leader]) == 1 and parent != _START and not self._is_loop(parent) and whole[parent][1:]:
                self._in_arm |= dict.fromkeys(self._entries[leader], leader)
            else:
                self._after[parent].append(leader)

    def _is_loop(self, leader: int) -> bool:
        return len(self._members[leader]) > 1 or leader in self._edges[leader]

    def nest(self, leaders: Sequence[int], depth: int) -> Nest:
        """Of these components, and of all that they dominate."""
        statements: list[Run | Guard | Loop] = []
        pending, remaining = Targets(), [*leaders]
        while remaining:
            leader = remaining.pop()
            targets = frozenset(self._entries[leader])
            if others := pending - targets:
                body = self.nest([leader], depth + 1)
                statements.append(Guard(targets, others, body))
                pending = others | body.pending
                continue
            remaining += reversed(self._after[leader])
            if leader == _START:
                pending = frozenset(self._edges[_START])
                continue
            self._check_depth(depth, leader)
            if self._is_loop(leader):
                blocks = frozenset(self._members[leader])
                body = _Level(self._whole, blocks, targets, self._check_depth).nest([_START], depth + 1)
                statements.append(Loop(targets, blocks, body))
                pending = body.pending - targets
            else:
                arms = [self._arm(next, depth + 1) for next in self._whole[leader]]
                statements.append(Run(leader, arms))
                pending = union(arm.pending for arm in arms)
        return Nest(statements, pending)

    def _arm(self, next: int, depth: int) -> Nest:
        return self.nest([self._in_arm[next]], depth) if next in self._in_arm else Nest([], frozenset([next]))


def union(sets: Iterable[Targets]) -> Targets:
    return Targets().union(*sets)
