"""Deals the iterations of a flat graph's loops out over the grid, as `rules/spread.dl` allows.

A spread loop counts iteration numbers, from the work-item's rank in steps of the number of work-items. If the loop
inside it is spread too, the work-items that it has to spare form a team for each iteration, to share that loop.
"""

from collections.abc import Iterator
from typing import NamedTuple

from xdsl.dialects.builtin import IntegerAttr, UnitAttr, i1, i64
from xdsl.ir import Attribute, Operation, SSAValue

from loomlog import dialect
from loomlog.backend.analysis import Conclusions, Rules
from loomlog.backend.codegen.rates import HEADER, Rates
from loomlog.backend.codegen.work_items import is_collective
from loomlog.backend.invocation.faults import verb
from loomlog.diagnostics import Diagnostic, Label, LoomlogError
from loomlog.dialect import GraphOp, marks
from loomlog.dialect.memory import AccessOp, MemoryOp
from loomlog.dialect.streaming import PREDICATES, STEP_KINDS
from loomlog.dialect.types import bit_width, is_memory
from loomlog.frontend.mlir.builder import Builder, erase
from loomlog.frontend.mlir.extensions.gpu import PositionOp
from loomlog.frontend.mlir.facts import Graphs
from loomlog.frontend.mlir.places import name_of, replace_uses, set_name, shown, span_of

MAX_ACCESSES = 1024

_REASONS = ("uncounted", "order", "value", "memory")  # the first that a loop has is the one to give


class _Team(NamedTuple):
    """The work-items that share a loop. Both numbers are `i64`."""

    rank: SSAValue
    size: SSAValue


def spread(graph: GraphOp, rules: Rules) -> list[Diagnostic]:
    """Says what it did. A graph that is for a grid already is left alone."""
    ops = graph.body.block.ops
    if marks.KERNEL in graph.attributes or any(isinstance(op, PositionOp) or is_collective(op) for op in ops):
        return []
    if sum(isinstance(op, MemoryOp) for op in ops) > MAX_ACCESSES:
        raise LoomlogError("limit", f"`--parallel` compares at most {MAX_ACCESSES:,} accesses", span_of(graph))
    rates = Rates(graph, rules)
    found = rules.entry("spread").conclude(Graphs([graph]))
    for refusal in _refusals(graph, rates, found):
        raise refusal
    loops, solos = ([piece for (piece,) in found[name]] for name in ("spread", "runs_once"))
    labels = [Label(span_of(phase), "spread") for phase in loops]
    labels += [Label(span_of(piece), "left to the first work-item") for piece in solos]
    inner_of = {outer: inner for inner, outer in found["perfectly_nested"] if inner in loops}
    rewrite = _Rewrite(graph, rates, inner_of)
    for piece in solos:
        rewrite.leave_to_first(piece)
    for phase in loops:
        if phase not in inner_of.values():
            rewrite.deal_out(phase, rewrite.grid_at(phase))
    for (op,) in found["unused_trap"]:
        _leave_out(op)
    graph.attributes[marks.KERNEL] = UnitAttr()
    return [Diagnostic("remark", "parallel", f"`{graph.sym_name.data}` is spread over the grid", labels)]


def _refusals(graph: GraphOp, rates: Rates, found: Conclusions) -> Iterator[LoomlogError]:
    def refusal(problem: str, first: Label, *others: Label, help: str | None = None) -> LoomlogError:
        message = f"`{graph.sym_name.data}` cannot be spread over the grid: {problem}"
        return LoomlogError("not-parallel", message, *first, related=others, help=help)

    def conflict(problem: str, write: AccessOp, other: AccessOp, where: str, *loop: Label) -> LoomlogError:
        roots = [rates.root_of.get(op.memory, op.memory) for op in (write, other)]
        own, theirs = (f"{verb(op)} {shown(root)}" for op, root in zip((write, other), roots, strict=True))
        if write is other:
            return refusal(problem, Label(span_of(write), f"{own}, and again {where}"), *loop)
        hint = (
            f"if {shown(roots[0])} never overlaps {shown(roots[1])}, say so with `llvm.noalias` or `--assume-noalias`"
        )
        labels = Label(span_of(write), own), Label(span_of(other), f"{theirs} {where}"), *loop
        return refusal(problem, *labels, help=None if roots[0] is roots[1] else hint)

    def is_doubtful(write: Operation, other: Operation) -> bool:
        """A conflict between two roots is the last to give, as the user can rule it out."""
        return len({rates.root_of.get(op.operands[0]) for op in (write, other)}) > 1

    stuck = [piece for (piece,) in found["unskippable"] or (() if found["spread"] else found["runs_once"])]
    obstacles = [row for row in found["obstacle"] if row[0] in stuck or not (stuck or found["spread"])]
    for phase, reason, op, other in sorted(obstacles, key=lambda row: (_REASONS.index(row[1]), is_doubtful(*row[2:]))):
        loop = Label(span_of(phase if isinstance(phase.owner, dialect.StreamOp) else op), "the loop")
        if reason == "memory":
            yield conflict("its iterations may touch the same element", op, other, "in another iteration", loop)
        elif reason == "value":
            yield refusal(f"each iteration needs {shown(op.results[0])} from the one before", loop)
        elif reason == "order":
            yield refusal("a fence or a volatile access keeps the iterations in order", Label(span_of(op)), loop)
        elif isinstance(phase.owner, dialect.StreamOp):
            yield refusal("only a loop that counts up, in signed numbers, can be dealt out", loop)
        else:
            yield refusal("each iteration decides whether another follows", loop)
    if not found["spread"]:
        yield refusal("it has no loop that writes to an argument", Label(span_of(graph)))
    for op in stuck:
        yield refusal("this must happen once, and in order with what all work-items do", Label(span_of(op)))
    for write, other in sorted(found["needs_barrier"], key=lambda pair: is_doubtful(*pair)):
        when = "afterwards" if span_of(other).start > span_of(write).start else "before that"
        yield conflict("it would need a barrier across the grid", write, other, f"{when}, perhaps in another work-item")
    for _, value, _ in graph.outputs:
        if is_memory(value.type) and isinstance(rates.root_of[value].owner, Operation):
            hint = "pass the storage in as an argument"
            yield refusal(f"it returns {shown(value)}, which is no argument", Label(span_of(value)), help=hint)


class _Rewrite:
    def __init__(self, graph: GraphOp, rates: Rates, inner_of: dict[SSAValue, SSAValue]) -> None:
        self._rates, self._inner_of = rates, inner_of
        top = Builder.at_start(graph.body.block, graph)
        group, groups = (top.arith("index_castui", n, type=i64) for n in top.linear_position("block_id", "grid_dim"))
        own, size = (top.arith("index_castui", n, type=i64) for n in top.linear_position("thread_id", "block_dim"))
        self._grid = _Team(top.arith("addi", top.arith("muli", group, size), own), top.arith("muli", groups, size))
        self._is_first = top.compare("eq", self._grid.rank, top.literal(IntegerAttr(0, i64)))

    def grid_at(self, piece: Operation | SSAValue) -> _Team:
        return _Team(*(self._brought_to(piece, number) for number in self._grid))

    def _brought_to(self, piece: Operation | SSAValue, value: SSAValue) -> SSAValue:
        """Through the branches that a piece is in."""
        op, rate = (piece, self._rates.of[piece]) if isinstance(piece, Operation) else (piece.owner, (piece, HEADER))
        assert isinstance(op, Operation)
        for choice, lane in reversed(self._rates.lineage(rate)[rate[1] == HEADER : -1]):
            assert isinstance(choice, SSAValue)
            lanes = max(2, *(each + 1 for clock, each in self._rates.of.values() if clock is choice))
            value = Builder.before(op).add(dialect.DemuxOp, [choice, value], [value.type] * lanes).results[lane]
        return value

    def leave_to_first(self, piece: Operation | SSAValue) -> None:
        op = piece if isinstance(piece, Operation) else piece.owner
        assert isinstance(op, Operation)
        builder = Builder.before(op)
        is_first = self._brought_to(piece, self._is_first)
        if isinstance(op, dialect.StreamOp):
            op.operands[1] = builder.arith("select", is_first, op.limit, op.init)
            return
        assert isinstance(op, MemoryOp)
        lanes = {
            position: builder.add(dialect.DemuxOp, [is_first, operand], [operand.type] * 2).results
            for position, operand in enumerate(op.operands)
            if not is_memory(operand.type)
        }
        for position, (_, taken) in lanes.items():
            op.operands[position] = taken
        done, skipped = op.results[-1], lanes[op.CTRL][0]
        merge = builder.add(dialect.MuxOp, [is_first, skipped, skipped], [done.type])
        _replace(done, merge.results[0])
        merge.operands[2] = done

    def deal_out(self, phase: SSAValue, team: _Team) -> None:
        stream = phase.owner
        assert isinstance(stream, dialect.StreamOp)
        builder, inner = Builder.before(stream), self._inner_of.get(phase)
        trips = _resized(builder, _trips(builder, stream), i64)
        if inner:
            busy = builder.arith("select", builder.compare("sgt", stream.limit, stream.init), trips, team.size)
            size = builder.arith("divui", team.size, builder.arith("minui", busy, team.size))
            helpers = _Team(builder.arith("remui", team.rank, size), size)
            team = _Team(*(builder.arith("divui", number, size) for number in team))
        configuration = dialect.StreamOp.configuration(STEP_KINDS.index("add"), PREDICATES.index("ult"))
        number, dealt = builder.add(dialect.StreamOp, [team.rank, trips, team.size], [i64, i1], configuration).results

        def inside(value: SSAValue) -> SSAValue:
            held = builder.add(dialect.InvariantOp, [dealt, value], [value.type]).results[0]
            return builder.add(dialect.DemuxOp, [dealt, held], [value.type] * 2).results[1]

        distance = builder.arith("muli", _resized(builder, number, stream.iv.type), inside(stream.step))
        _replace(stream.iv, builder.arith("addi", inside(stream.init), distance))
        _replace(phase, dealt)
        if inner:
            self.deal_out(inner, _Team(*map(inside, helpers)))
        erase(stream)


def _replace(old: SSAValue, new: SSAValue) -> None:
    set_name(new, name_of(old))
    set_name(old, None)  # xDSL would check the name again
    replace_uses(old, new)


def _leave_out(op: Operation) -> None:
    """A `sync` takes its place, as events may still wait for its token."""
    _replace(op.results[0], Builder.before(op).add(dialect.SyncOp, op.operands, op.operand_types).results[0])
    erase(op)


def _resized(builder: Builder, value: SSAValue, type: Attribute) -> SSAValue:
    if value.type == type:
        return value
    return builder.arith("trunci" if bit_width(type) < bit_width(value.type) else "extui", value, type=type)


def _trips(builder: Builder, stream: dialect.StreamOp) -> SSAValue:
    length = builder.arith("subi", builder.arith("maxsi", stream.limit, stream.init), stream.init)
    return builder.arith("ceildivui", length, stream.step)
