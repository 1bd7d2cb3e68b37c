"""Post and wait: the last iterations of one loop each give an event to one of the first iterations of another.

`rules/checks/races/post_counts.dl` proves from this arithmetic that the two counts are equal.
"""

import operator
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from xdsl.dialects.builtin import IntegerType
from xdsl.ir import Block, Operation, SSAValue
from xdsl.parser import ForwardDeclaredValue

from loomlog.backend.analysis import Conclusions
from loomlog.backend.graph_optimizer.overlap import Overlapping, Waits
from loomlog.backend.lowering.decisions import Decisions, Frontier, Source
from loomlog.backend.lowering.emitter import Scope, Token
from loomlog.backend.lowering.flatten import State
from loomlog.dialect import DemuxOp, GraphOp, StreamOp, marks
from loomlog.dialect.depths import depths_attribute
from loomlog.frontend.mlir.constants import literal
from loomlog.frontend.mlir.extensions import scf
from loomlog.frontend.mlir.places import replace_uses

_FOLDED: dict[str, Callable[[int, int], int]] = {
    **{"addi": operator.add, "subi": operator.sub, "muli": operator.mul, "divui": operator.floordiv},
    **{"maxsi": max, "maxui": max, "minui": min},
}
_IDENTITIES = {("addi", 0), ("subi", 0), ("maxui", 0), ("muli", 1), ("divui", 1)}
_SMALL = 2**31  # below which a number is the same with a sign and without, in any counter


@dataclass
class _Queue:
    producer: Operation
    consumer: Operation
    offset: int
    depth: int
    level: Operation  # the loop that carries it to its next iteration, or else the graph
    streams: dict[Frontier, Source] = field(default_factory=dict)  # those posted, and where they have the whole run
    wait: Operation = field(init=False)
    count: SSAValue = field(init=False)

    @property
    def is_carried(self) -> bool:
        return not isinstance(self.level, GraphOp)


class _Loop(NamedTuple):
    stream: StreamOp
    outer: Scope
    body: Scope


class Posts:
    """What the rules concluded about neighbouring loops, indexed for the rewriter."""

    def __init__(self, found: Conclusions, waits: Waits) -> None:
        queues = {row[:2]: _Queue(*row) for row in found["posts_to"]}
        self.queue_of: dict[tuple[Operation, Operation], _Queue] = {}
        for op, other, position, *loops in found["waits_for_post"]:
            queue = self.queue_of[op, other] = queues[*loops]
            queue.streams[waits.stream_of[other]] = position
        self.given: dict[Operation, list[_Queue]] = defaultdict(list)
        self.taken: dict[Operation, list[_Queue]] = defaultdict(list)
        for queue in queues.values():
            self.given[queue.producer].append(queue)
            self.taken[queue.consumer].append(queue)
        self.loops = {*self.given, *self.taken, *(each.level for each in queues.values() if each.is_carried)}


class Posting(Overlapping):
    """A count needs the bounds of both loops, so the post is wired when the later of them is built."""

    def __init__(self, graph: GraphOp, decisions: Decisions, waits: Waits, posts: Posts) -> None:
        super().__init__(graph, decisions, waits)
        self._posts = posts
        self._outer: dict[Operation, Scope] = {}
        self._loops: dict[Operation, _Loop] = {}

    def _for(self, op: scf.ForOp, scope: Scope) -> State:
        self._outer[op] = scope
        return super()._for(op, scope)

    def _ops(self, block: Block, scope: Scope) -> None:
        if (op := block.parent_op()) is None or op not in self._posts.loops:
            return super()._ops(block, scope)
        entry = scope.execution.owner
        assert isinstance(entry, DemuxOp) and isinstance(entry.selector.owner, StreamOp)
        self._loops[op] = _Loop(entry.selector.owner, self._outer[op], scope)
        for queue in self._posts.taken[op]:
            if queue.is_carried:
                queue.count = ForwardDeclaredValue(self._loops[op].stream.iv.type)
                self._wait(queue, self._carried_count(queue, queue.count, to_next=False))
            else:
                queue.count = self._count(queue)
                self._wait(queue, queue.count)
                self._post(queue, queue.count)
        super()._ops(block, scope)
        self._emit.origin = op
        for queue in self._posts.given[op]:
            if queue.is_carried:
                replace_uses(queue.count, count := self._count(queue))
                self._post(queue, self._carried_count(queue, count, to_next=True))
        return None

    def _firings(self, op: Operation, other: Operation, moment: Source, lag: int) -> Token:
        if queue := self._posts.queue_of.get((op, other)):
            return Token(queue.wait.results[0], self._loops[queue.consumer].body)
        return super()._firings(op, other, moment, lag)

    def _number(self, number: int, like: SSAValue, scope: Scope) -> SSAValue:
        assert isinstance(like.type, IntegerType)
        return self._emit.in_scope(scope).integer(number, like.type)

    def _arith(self, scope: Scope, name: str, left: SSAValue, right: SSAValue) -> SSAValue:
        """Most loops start at zero and step by one, and many have a constant limit."""
        first, second = literal(left), literal(right)
        if first is not None and second is not None and 0 <= first < _SMALL and 0 <= second < _SMALL:
            return self._number(_FOLDED[name](first, second), left, scope)
        if (name, second) in _IDENTITIES:
            return left
        return self._emit.in_scope(scope).arith(name, left, right)

    def _count(self, queue: _Queue) -> SSAValue:
        """The least of the depth, the consumer's trips, and the producer's less the offset. Trips are rounded down."""
        producer, consumer = self._loops[queue.producer], self._loops[queue.consumer]
        arith = partial(self._arith, producer.outer)
        trips, awaiting = (
            arith("divui", arith("subi", arith("maxsi", each.limit, each.init), each.init), each.step)
            for each in (producer.stream, consumer.stream)
        )
        offset, depth = (self._number(number, trips, producer.outer) for number in (queue.offset, queue.depth))
        count = arith("subi", arith("maxui", trips, offset), offset)
        return arith("minui", count if awaiting is trips else arith("minui", count, awaiting), depth)

    def _carried_count(self, queue: _Queue, count: SSAValue, to_next: bool) -> SSAValue:
        """The loop that carries the posts takes none into its first iteration, and none out of its last."""
        (stream, outer, body), scope = self._loops[queue.level], self._loops[queue.consumer].outer
        emit = self._emit.in_scope(body)
        if to_next:
            step, limit = (body.take(Token(each, outer)) for each in (stream.step, stream.limit))
            test = emit.compare("slt", emit.arith("addi", stream.iv, step), limit)
        else:
            test = emit.compare("ne", stream.iv, body.take(Token(stream.init, outer)))
        zero = self._number(0, count, scope)
        return self._emit.in_scope(scope).arith("select", scope.take(Token(test, body)), count, zero)

    def _within(self, loop: _Loop, count: SSAValue, of_end: bool) -> SSAValue:
        """Whether an iteration is one of the first `count`, or of the last."""
        stream, arith = loop.stream, partial(self._arith, loop.outer)
        span = arith("muli", count, stream.step)
        threshold = arith("subi", stream.limit, span) if of_end else arith("addi", span, stream.init)
        inside = loop.body.take(Token(threshold, loop.outer))
        return self._emit.in_scope(loop.body).compare("sge" if of_end else "slt", stream.iv, inside)

    def _wait(self, queue: _Queue, count: SSAValue) -> None:
        """The last post stands for the whole run, so later iterations repeat it. Only with no post is that awaited."""
        emit, loop = self._emit, self._loops[queue.consumer]
        runs = [self._as_it_stood(moment, stream, 1) for stream, moment in queue.streams.items()]
        whole_run = loop.outer.take(Token(self._joined(*(run.value for run in runs)), runs[0].scope))
        has_posts = emit.in_scope(loop.outer).compare("ne", count, self._number(0, count, loop.outer))
        lanes = emit.demux(has_posts, whole_run, "g")[0], emit.demux(has_posts, loop.outer.execution, "e")[1]
        ring = emit.carry(loop.stream.phase, emit.mux(has_posts, lanes, "held"), "held")
        waits = self._within(loop, count, of_end=False)
        held = emit.demux(waits, emit.demux(loop.stream.phase, ring.results[0], "held")[1], "held")[0]
        event = ring.operands[2] = emit.mux(waits, [held, held], "wait")  # until its post replaces lane 1
        assert isinstance(event.owner, Operation)
        queue.wait = event.owner
        queue.wait.attributes[marks.LEAST_DEPTHS] = depths_attribute([None, None, queue.depth])

    def _post(self, queue: _Queue, count: SSAValue) -> None:
        emit, loop = self._emit, self._loops[queue.producer]
        waiting, emit.origin = emit.origin, queue.producer
        event = self._joined(*(self._streams[loop.body][each] for each in queue.streams))
        queue.wait.operands[2] = emit.demux(self._within(loop, count, of_end=True), event, "post")[1]
        emit.origin = waiting
