"""Makes an `scf.for` of each recovered loop that the rules have found to count."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from xdsl.dialects.builtin import IndexType, IntegerAttr, IntegerType, i32
from xdsl.ir import Attribute, Block, BlockArgument, Operation, Region, SSAValue

from loomlog.backend.analysis import Rules
from loomlog.dialect import GraphOp, marks
from loomlog.dialect.streaming import PREDICATES
from loomlog.frontend.mlir.builder import INDEX, Builder, erase, recomputed
from loomlog.frontend.mlir.extensions import scf
from loomlog.frontend.mlir.extensions.compute import NO_SIGNED_WRAP, OPS
from loomlog.frontend.mlir.facts import Graphs
from loomlog.frontend.mlir.places import name_of, nested_ops, replace_uses, set_name


class _Offset(NamedTuple):
    """From a loop's own counter to the value that it compares, which may be wider."""

    amount: int
    is_exact: bool

    def undone(self, builder: Builder, value: SSAValue, type: Attribute) -> SSAValue:
        assert isinstance(value.type, IntegerType | IndexType)
        flags = NO_SIGNED_WRAP if self.is_exact else {}
        if self.amount:
            operands = [value, builder.integer(self.amount, value.type)]
            (value,) = builder.add(OPS["arith.subi"], operands, [value.type], flags).results
        if INDEX in (value.type, type) and value.type != type:
            return builder.arith("index_cast", value, type=type)
        return value if value.type == type else builder.add(OPS["arith.trunci"], [value], [type], flags).results[0]


def count_loops(graphs: Sequence[GraphOp], rules: Rules) -> None:
    concluded = rules.entry("raise_loops").conclude(Graphs(graphs))
    widened = cache(_widened)
    for user, index, block, source, amount in concluded["signed_use"]:
        user.operands[index] = widened(block, source, amount, user.operands[index].type)
    found = {loop: how for loop, *how in concluded["counted_loop"]}
    offsets = {loop: _Offset(amount, bool(exact)) for loop, _, _, amount, exact in concluded["compared_counter"]}
    loops = [op for graph in graphs for op in nested_ops(graph) if op.attributes.pop(marks.RECOVERED, None)]
    for loop in filter(found.__contains__, loops):
        assert isinstance(loop, scf.WhileOp)
        counter, step, predicate, side, place = found[loop]
        _Counting(loop, counter, tests_first=place == "before").run(step, predicate, side, offsets.get(loop))
    for (block,) in concluded["needless_guard"]:
        _inline(block)


def _inline(block: Block) -> None:
    branch, end = block.parent_op(), block.last_op
    assert branch and branch.parent and end
    branch.parent.insert_ops_before([block.detach_op(op) for op in [*block.ops][:-1]], branch)
    for result, value in zip(branch.results, end.operands, strict=True):
        replace_uses(result, value)
    erase(branch)


def _widened(block: Block, source: SSAValue, amount: int, type: IntegerType | IndexType) -> SSAValue:
    assert block.first_op
    builder = Builder.before(block.first_op)
    wide = builder.arith("index_cast" if type == INDEX else "extsi", source, type=type)
    return builder.arith("addi", wide, builder.integer(amount, type)) if amount else wide


class _Counting:
    def __init__(self, loop: scf.WhileOp, counter: BlockArgument, *, tests_first: bool) -> None:
        self._loop, self._counter, self._tests_first = loop, counter, tests_first
        self._before, self._after = loop.before.block, loop.after.block
        test, end = self._before.last_op, self._after.last_op
        assert test and end
        self._test, self._end = test, end

    def run(self, step: int, predicate: str, side: int, offset: _Offset | None) -> None:
        """The limit is the operand of the loop's comparison on that `side`."""
        loop, counter, builder = self._loop, self._counter, Builder.before(self._loop)
        comparison, *passed = self._test.operands
        assert isinstance(comparison.owner, Operation)
        compared = comparison.owner.operands
        ends = [compared[1 - side] if offset else counter, compared[side]]
        first, limit = recomputed(ends, builder, {counter: loop.inits[counter.index]})
        assert isinstance(first.type, IntegerType | IndexType)
        bounds = [first, limit, builder.integer(step, first.type)]
        for argument, value in zip(self._after.args, passed, strict=True):
            replace_uses(argument, value)
        wanted = {result: value for result, value in zip(loop.results, passed, strict=True) if result.first_use}
        others = [each for each in self._before.args if each is not counter]
        state = [*others, counter] if self._tests_first and {*wanted.values()} - {*others} else others
        inits, nexts = [loop.inits[each.index] for each in state], [self._end.operands[each.index] for each in state]
        # What the last iteration leaves is carried out of the loop, unless it can be worked out from the state.
        for value in () if self._tests_first else wanted.values():
            if value not in nexts:
                inits, nexts = [*inits, builder.poison(value.type)], [*nexts, value]

        types = [each.type for each in inits]
        body = Block(arg_types=[first.type, *types])
        own = offset.undone(Builder(body, loop), body.args[0], counter.type) if offset else body.args[0]
        attributes = (
            {} if predicate == "slt" else {scf.PREDICATE_OVERRIDE: IntegerAttr(PREDICATES.index(predicate), i32)}
        )
        results = builder.add(scf.ForOp, [*bounds, *inits], types, {}, attributes, [Region(body)]).results
        if self._tests_first:
            finals = recomputed([*wanted.values()], builder, dict(zip(state, results, strict=False)))
        else:
            finals = [results[nexts.index(value)] for value in wanted.values()]
        for result, final in zip(wanted, finals, strict=True):
            replace_uses(result, final)
        for block in (self._before, self._after):
            body.add_ops([block.detach_op(op) for op in [*block.ops][:-1]])
        Builder(body, self._end).add(scf.YieldOp, nexts, [])
        renamed: dict[SSAValue, SSAValue] = {**dict(zip(state, body.args[1:], strict=False)), counter: own}
        for old, new in renamed.items():
            set_name(new, name_of(old))
            replace_uses(old, new)
        erase(loop)
