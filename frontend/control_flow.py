"""The dominator tree and the loop nest of a graph of blocks, as the rows of `rules/schema/flow.dl`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from loomlog.frontend.subject import Row

Successors = Mapping[int, Sequence[int]]


def flow_rows(entry: int, successors: Successors) -> Iterator[tuple[str, Row]]:
    """Blocks are given by their numbers, and each of them is a key of `successors`."""
    for block, following in successors.items():
        for next in dict.fromkeys(following):
            yield "successor", (block, next)
    order = reverse_postorder(entry, successors)
    predecessors = predecessors_of(order, successors)
    rank = {block: position for position, block in enumerate(order)}
    parents = immediate_dominators(order, rank, predecessors)
    intervals = _intervals(order, parents)
    for block in order[1:]:
        yield "immediate_dominator", (block, parents[block])
    for block, interval in intervals.items():
        yield "dominator_interval", (block, *interval)

    is_reducible = True
    for header in order:
        first, last = intervals[header]
        back = [block for block in predecessors[header] if rank[block] >= rank[header]]
        pending = [block for block in back if first <= intervals[block][0] <= last]
        is_reducible &= len(pending) == len(back)
        body = {header} if pending else set()
        while pending:
            if (block := pending.pop()) not in body:
                body.add(block)
                pending += predecessors[block]
        for block in body:
            yield "in_loop", (block, header)
    for block in () if is_reducible else order:
        yield "irreducible", (block,)


def dominator_intervals(entry: int, successors: Successors) -> dict[int, tuple[int, int]]:
    """Of each block that is reached: its number in a preorder of the dominator tree, and the last one below it."""
    order = reverse_postorder(entry, successors)
    rank = {block: position for position, block in enumerate(order)}
    return _intervals(order, immediate_dominators(order, rank, predecessors_of(order, successors)))


def predecessors_of(order: Sequence[int], successors: Successors) -> Successors:
    predecessors: dict[int, list[int]] = defaultdict(list)
    for block in order:
        for next in successors[block]:
            predecessors[next].append(block)
    return predecessors


def post_dominator_rows(successors: Successors) -> list[Row]:
    """A block has no row if its paths meet only after the function has ended, or if it never ends."""
    end = -1
    onward = {block: following or [end] for block, following in successors.items()}
    backward: dict[int, list[int]] = defaultdict(list)
    for block, following in onward.items():
        for next in following:
            backward[next].append(block)
    order = reverse_postorder(end, backward)
    parents = immediate_dominators(order, {block: position for position, block in enumerate(order)}, onward)
    return [(block, parent) for block, parent in parents.items() if parent != end]


def reverse_postorder(entry: int, successors: Successors) -> list[int]:
    finished, seen, path = [], {entry}, [(entry, iter(successors[entry]))]
    while path:
        block, remaining = path[-1]
        if (unseen := next((each for each in remaining if each not in seen), None)) is None:
            finished.append(block)
            path.pop()
        else:
            seen.add(unseen)
            path.append((unseen, iter(successors[unseen])))
    return finished[::-1]


def immediate_dominators(order: Sequence[int], rank: Mapping[int, int], predecessors: Successors) -> dict[int, int]:
    """networkx has this too, but takes longer to import than most commands take to run."""
    parents, is_settled = {order[0]: order[0]}, False
    while not is_settled:
        is_settled = True
        for block in order[1:]:
            common, *others = (each for each in reversed(predecessors[block]) if each in parents)
            for other in others:
                while common != other:
                    common, other = (parents[common], other) if rank[common] > rank[other] else (common, parents[other])
            is_settled &= parents.get(block) == common
            parents[block] = common
    return parents


def _intervals(order: Sequence[int], parents: Mapping[int, int]) -> dict[int, tuple[int, int]]:
    sizes = dict.fromkeys(order, 1)
    for block in reversed(order[1:]):
        sizes[parents[block]] += sizes[block]
    firsts, free = {order[0]: 0}, {order[0]: 1}
    for block in order[1:]:
        firsts[block] = free[parents[block]]
        free[parents[block]] += sizes[block]
        free[block] = firsts[block] + 1
    return {block: (first, first + sizes[block] - 1) for block, first in firsts.items()}
