"""Puts registers into pruned SSA form, with phis at iterated dominance frontiers. A set of registers is a bit mask."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from loomlog.frontend.assembly.listing import Value
from loomlog.frontend.assembly.registers import Usage
from loomlog.frontend.subject import Row


class _Step(NamedTuple):
    op: int
    taken: Sequence[str]
    given: Sequence[str]


def observe_values(usages: Mapping[int, Usage], rows: dict[str, list[Row]], nodes: list[Any]) -> None:
    """`rows` has the blocks, the ops and the control flow. The values are appended to `nodes`."""
    graph = _Graph(rows)
    for blocks in _grouped(rows["block"]).values():
        _Function(blocks, graph, usages, rows, nodes).observe()


def _grouped(table: Iterable[tuple[Any, ...]]) -> dict[int, list[int]]:
    """The first column, by the second."""
    groups = defaultdict(list)
    for member, key, *_ in table:
        groups[key].append(member)
    return groups


class _Graph:
    """An edge from a block that nothing reaches is left out: it would put a phi on every live register."""

    def __init__(self, rows: Mapping[str, list[Any]]) -> None:
        self.ops = _grouped(rows["operation"])
        self.intervals: dict[int, tuple[int, int]] = {row[0]: row[1:] for row in rows["dominator_interval"]}
        self.parents: dict[int, int] = dict(rows["immediate_dominator"])
        edges = [edge for edge in rows["successor"] if edge[0] in self.intervals]
        self.predecessors, self.successors = _grouped(edges), _grouped(edge[::-1] for edge in edges)


class _Function:
    def __init__(
        self,
        blocks: list[int],
        graph: _Graph,
        usages: Mapping[int, Usage],
        rows: dict[str, list[Row]],
        nodes: list[Any],
    ) -> None:
        self._blocks, self._graph, self._rows, self._nodes = blocks, graph, rows, nodes
        self._reached = sorted(filter(graph.intervals.__contains__, blocks), key=graph.intervals.__getitem__)
        own = {usages[op] for block in blocks for op in graph.ops[block]}
        named = {register for usage in own for register in (*usage.reads, *usage.writes)}
        self._registers = sorted(named, key=lambda name: (name.rstrip("0123456789"), len(name), name))
        self._bits = {register: 1 << index for index, register in enumerate(self._registers)}
        self._steps = {block: [self._step(op, usages[op]) for op in graph.ops[block]] for block in blocks}
        self._arguments: dict[int, dict[str, int]] = {}
        self._results: dict[int, dict[str, int]] = {}

    def _step(self, op: int, usage: Usage) -> _Step:
        """What may write any register may as well keep it. Registers that the function never names do not matter."""
        taken = usage.reads + usage.kept, self._registers if usage.reads_any or usage.writes_any else ()
        given = usage.writes, self._registers if usage.writes_any else ()
        return _Step(op, *(tuple(dict.fromkeys([*stated, *others])) for stated, others in (taken, given)))

    def observe(self) -> None:
        live, written = self._liveness()
        phis = self._phis(live, written)
        for block in self._blocks:
            is_start = block not in self._graph.parents
            self._define(block, self._members(live[block] if is_start else phis[block]))
        self._rename(phis)
        for block in self._blocks:
            if block not in self._graph.intervals:
                self._state_operands(block, {})

    def _members(self, mask: int) -> Iterator[str]:
        while mask:
            yield self._registers[(mask & -mask).bit_length() - 1]
            mask &= mask - 1

    def _liveness(self) -> tuple[dict[int, int], dict[int, int]]:
        """The registers that are live at the start of each block, and those that it writes."""
        live, written, bit = {}, {}, self._bits.__getitem__
        for block, steps in self._steps.items():
            exposed = defined = 0
            for _, taken, given in steps:
                exposed |= sum(map(bit, taken)) & ~defined
                defined |= sum(map(bit, given))
            live[block], written[block] = exposed, defined
        pending = list(self._reached)
        while pending:
            block = pending.pop()
            for before in self._graph.predecessors[block]:
                if more := live[block] & ~written[before] & ~live[before]:
                    live[before] |= more
                    pending.append(before)
        return live, written

    def _phis(self, live: Mapping[int, int], written: Mapping[int, int]) -> dict[int, int]:
        frontiers: dict[int, set[int]] = defaultdict(set)
        parents = self._graph.parents
        for join in self._reached:
            for before in self._graph.predecessors[join]:
                block: int | None = before
                while block is not None and block != parents.get(join) and join not in frontiers[block]:
                    frontiers[block].add(join)
                    block = parents.get(block)
        phis, pending = dict.fromkeys(self._blocks, 0), self._reached[::-1]
        while pending:
            source = pending.pop()
            for join in frontiers[source]:
                if more := (written[source] | phis[source]) & live[join] & ~phis[join]:
                    phis[join] |= more
                    pending.append(join)
        return phis

    def _define(self, block: int, arguments: Iterable[str]) -> None:
        rows = self._rows
        values = self._arguments[block] = self._new_values(block, arguments)
        rows["block_argument"] += [(block, *each) for each in enumerate(values.values())]
        for op, _, given in self._steps[block]:
            values = self._results[op] = self._new_values(op, given)
            rows["result"] += [(op, *each) for each in enumerate(values.values())]

    def _new_values(self, owner: int, registers: Iterable[str]) -> dict[str, int]:
        rows = self._rows
        values = {register: value for value, register in enumerate(registers, len(self._nodes))}
        self._nodes += [Value(register, self._nodes[owner]) for register in values]
        rows["value_register"] += [(value, register) for register, value in values.items()]
        rows["value_name"] += [(value, f"%{register}") for register, value in values.items()]
        return values

    def _rename(self, phis: Mapping[int, int]) -> None:
        """Walks the dominator tree. On the way back up, each register gets the value back that a block had hidden."""
        rows = self._rows
        current: dict[str, int] = dict.fromkeys(self._registers, -1)
        path: list[tuple[int, dict[str, int]]] = []
        for block in self._reached:
            first, last = self._graph.intervals[block]
            while path and path[-1][0] < first:
                current.update(path.pop()[1])
            defined = (self._arguments[block], *(self._results[step.op] for step in self._steps[block]))
            path.append((last, {register: current[register] for values in defined for register in values}))
            self._state_operands(block, current)
            for next in self._graph.successors[block]:
                arguments = self._arguments[next]
                rows["incoming"] += [(arguments[each], block, current[each]) for each in self._members(phis[next])]

    def _state_operands(self, block: int, current: dict[str, int]) -> None:
        rows = self._rows
        current.update(self._arguments[block])
        for op, taken, _ in self._steps[block]:
            rows["operand"] += [(op, index, current[register]) for index, register in enumerate(taken)]
            current.update(self._results[op])
