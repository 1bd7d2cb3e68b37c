"""Puts a flat graph's ops in an order that respects every data and event edge, inside loops and branches.

An op that only routes tokens is *silent*: it gets no statement, and counts as done as soon as its operands
are. The others wait in one queue per rate. Text order only breaks ties.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from loomlog import dialect
from loomlog.backend.codegen.rates import BODY, HEADER, Rate, Rates, not_sequential
from loomlog.dialect.types import is_memory
from loomlog.frontend.mlir.constants import CONSTANTS
from loomlog.frontend.mlir.extensions.memref import CastOp


class Assign(NamedTuple):
    """Sets the variable behind `target`: a lane of a mux, a carry's next token, or a loop's last value."""

    target: SSAValue
    source: SSAValue


class Branch(NamedTuple):
    choice: SSAValue
    lanes: dict[int, list[Statement]]


class Loop(NamedTuple):
    """`header` runs, and then `body` and all of it again for as long as `phase` is true."""

    phase: SSAValue
    state: list[Operation]
    header: list[Statement]
    body: list[Statement]


Statement = Operation | Assign | Branch | Loop


@dataclass(eq=False)
class _Task:
    op: Operation
    position: int
    statement: Statement | None = None
    rate: Rate | None = None
    gives: Sequence[SSAValue | _Task] = ()
    missing: int = 0


@dataclass(order=True)
class _Entry:
    """A task, or else a choice that has work in one of its lanes."""

    position: int
    tie: int
    item: _Task | SSAValue = field(compare=False)


def schedule(graph: dialect.GraphOp, rates: Rates) -> list[Statement]:
    return _Scheduler(graph, rates).run()


class _Scheduler:
    def __init__(self, graph: dialect.GraphOp, rates: Rates) -> None:
        self._graph, self._rates = graph, rates
        self._undone: dict[_Task, None] = {}
        self._waiting: dict[SSAValue | _Task, list[_Task]] = defaultdict(list)
        self._queues: dict[Rate, list[_Entry]] = defaultdict(list)
        self._lanes: dict[SSAValue | Operation, set[int]] = defaultdict(set)
        self._pending: Counter[Rate] = Counter()  # statements still to be placed in each subtree
        self._open = {rates.once}
        self._known: set[SSAValue | _Task] = set()
        self._ties = count()

        loops: dict[SSAValue, list[tuple[int, Operation]]] = defaultdict(list)
        for position, op in enumerate(graph.body.block.ops):
            if isinstance(op, dialect.StreamOp | dialect.CarryOp | dialect.InvariantOp):
                loops[rates.choice[op.phase]].append((position, op))
            elif op is not graph.terminator:
                self._add_op(op, position)
        for phase, members in loops.items():
            self._add_loop(phase, members)

    def _add(self, task: _Task, needs: Iterable[SSAValue | _Task]) -> _Task:
        needed = dict.fromkeys(needs)
        if task.rate:
            for rate in self._rates.lineage(task.rate):
                self._pending[rate] += 1
                self._lanes[rate[0]].add(rate[1])
            if isinstance(clock := task.rate[0], SSAValue) and task.rate[1] != HEADER:
                needed[clock] = None
        for need in needed:
            self._waiting[need].append(task)
        task.missing = len(needed)
        self._undone[task] = None
        return task

    def _add_op(self, op: Operation, position: int) -> None:
        rates, needs = self._rates, list[SSAValue | _Task](op.operands)
        if op in rates.posted:  # its other lane comes after all of the run that posts, which is the order of code
            needs.remove(rates.posted[op])
        statement: Statement | None = None
        if isinstance(op, dialect.MuxOp) and op.output in rates.demanded:
            if rates.choice[op.selector] in rates.loops:
                statement = op  # its lane 0 has a rate from outside the loop, so there is no place to assign it
            else:
                needs += [
                    self._add(_Task(op, position, Assign(op.output, lane), rates.of[lane]), [lane]) for lane in op.lanes
                ]
        elif isinstance(op, dialect.DemuxOp) and rates.choice[op.selector] in rates.closing:
            statement = Assign(op.lanes[0], op.input) if op.lanes[0] in rates.demanded else None
        elif op in rates.runs and not isinstance(op, (*CONSTANTS, CastOp)):
            statement = op
            if not op.operands and any(map(is_memory, op.result_types)):
                position = -1  # no `invariant` brings a memref into a loop, so the loop would not wait for it
        self._add(_Task(op, position, statement, rates.of[op] if statement is not None else None, op.results), needs)

    def _add_loop(self, phase: SSAValue, members: list[tuple[int, Operation]]) -> None:
        ops = [op for _, op in members]
        entries = [
            value for op in ops for value in (op.operands if isinstance(op, dialect.StreamOp) else op.operands[1:2])
        ]
        results = [result for op in ops for result in op.results]
        self._add(
            _Task(ops[0], members[0][0], Loop(phase, ops, [], []), self._rates.lineage((phase, HEADER))[1], results),
            entries,
        )
        for position, op in members:
            if isinstance(op, dialect.CarryOp) and op.output in self._rates.demanded:
                self._add(_Task(op, position, Assign(op.output, op.next), (phase, BODY)), [op.next])

    def run(self) -> list[Statement]:
        unblocked = [task for task in self._undone if not task.missing]
        self._release(self._graph.body.block.args, unblocked)
        statements = self._place(self._rates.once)
        for task in self._undone:
            raise not_sequential("this op waits for itself, or for a loop that waits for it", task.op)
        return statements

    def _release(self, given: Iterable[SSAValue | _Task], unblocked: list[_Task]) -> None:
        def notify(needs: Iterable[SSAValue | _Task]) -> None:
            for need in needs:
                self._known.add(need)
                for waiter in self._waiting.pop(need, ()):
                    waiter.missing -= 1
                    if not waiter.missing:
                        unblocked.append(waiter)

        notify(given)
        while unblocked:
            task = unblocked.pop()
            if task.rate:
                self._enqueue(task, task.rate)
            else:
                del self._undone[task]
                notify(task.gives)

    def _enqueue(self, task: _Task, rate: Rate) -> None:
        item: _Task | SSAValue = task
        for level in self._rates.lineage(rate):
            heappush(self._queues[level], _Entry(task.position, next(self._ties), item))
            if level in self._open or level[0] in self._rates.loops or not isinstance(level[0], SSAValue):
                return  # a loop looks after its own header and body
            item = level[0]

    def _place(self, rate: Rate) -> list[Statement]:
        """Everything at `rate` and below that is ready, or becomes so."""
        statements: list[Statement] = []
        was_open, queue = rate in self._open, self._queues[rate]
        self._open.add(rate)
        while queue:
            item = heappop(queue).item
            if isinstance(item, SSAValue):
                lanes = [lane for lane in sorted(self._lanes[item], reverse=True) if self._queues[item, lane]]
                statements += [Branch(item, {lane: self._place((item, lane)) for lane in lanes})] if lanes else []
                continue
            assert item.statement is not None
            statements.append(item.statement)
            del self._undone[item]
            self._release([item, *item.gives], [])
            if isinstance(item.statement, Loop):
                self._fill(item.statement, rate)
            self._pending.subtract(self._rates.lineage(rate))
        if not was_open:
            self._open.remove(rate)
        return statements

    def _fill(self, loop: Loop, outer: Rate) -> None:
        """It stops short at a branch on its own condition, until both lanes, the body and the exit, have run."""
        header, body = (loop.phase, HEADER), (loop.phase, BODY)
        while True:
            loop.header.extend(self._place(header))
            lane, statements = BODY, self._place(body)
            if loop.phase in self._known and not self._pending[header]:
                loop.body.extend(statements)
                return
            if loop.phase in self._known and not statements:
                lane, statements = 0, self._place(outer)
            if not statements:
                raise not_sequential("this loop needs something that only comes after it", loop.state[0])
            loop.header.append(Branch(loop.phase, {lane: statements}))
