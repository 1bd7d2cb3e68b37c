"""Splits a loop of reductions into one over partial results, which can go on the grid, and one that combines those.

count = 0 if trips < least else min(base + trips / each, trips, most)
for p in range(count):                              "partial"
    for k in range(p, trips, count): the body       "strided", from the neutral element into partials[p]
if trips < least: the loop as it was                "whole"
else: for p in range(count): take in partials[p]    "combining"
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import AnyFloat, IntegerType, MemRefType, StringAttr
from xdsl.dialects.utils import FastMathAttrBase, FastMathFlag
from xdsl.ir import Attribute, BlockArgument, Operation, SSAValue

from loomlog.backend.analysis import Conclusions
from loomlog.backend.graph_optimizer.edits import drop_flags
from loomlog.backend.graph_optimizer.values import by_first
from loomlog.backend.offloading import cells
from loomlog.backend.offloading.integers import folded, integer_type, number_type, resized, trip_count
from loomlog.dialect import marks
from loomlog.frontend.mlir import expansions
from loomlog.frontend.mlir.builder import INDEX, Builder, Copies, computed_from, detached, erase
from loomlog.frontend.mlir.dispatch import branch
from loomlog.frontend.mlir.extensions import scf
from loomlog.frontend.mlir.extensions.memref import ElementAccess
from loomlog.frontend.mlir.index_width import index_width
from loomlog.frontend.mlir.nodes import ops_of
from loomlog.frontend.mlir.places import name_of, op_of, replace_uses, set_name

_ABOUT_VALUES = {FastMathFlag.NO_NANS, FastMathFlag.NO_INFS}


@dataclass
class _Reduction:
    kind: str
    neutral: SSAValue
    partials: SSAValue
    accesses: Sequence[ElementAccess]  # none if it is a state of the loop


def split_reductions(found: Conclusions) -> bool:
    kinds: dict[Operation, dict[BlockArgument | ElementAccess, str]] = defaultdict(dict)
    for loop, accumulator, kind in found["split_reduction"]:
        kinds[loop][accumulator] = kind
    accesses = defaultdict(list)
    for loop, element, op in found["split_access"]:
        accesses[loop, element].append(op)
    reordered, delayed = by_first(found["reordered"]), by_first(found["delayed_store"])
    for loop, least, base, each, most in found["split_loop"]:
        own = {key: _reduction(loop, key, kind, most, accesses[loop, key]) for key, kind in kinds[loop].items()}
        states = [own[state] for state in loop.body.block.args[1:]]
        split = _Split(loop, states, [reduction for reduction in own.values() if reduction.accesses])
        split.run(reordered[loop], delayed[loop], least, base, each, most)
    return bool(found["split_loop"])


def _reduction(
    loop: scf.ForOp, accumulator: BlockArgument | ElementAccess, kind: str, most: int, accesses: Sequence[ElementAccess]
) -> _Reduction:
    named: SSAValue
    if isinstance(accumulator, BlockArgument):
        named, type = accumulator, accumulator.type
    else:
        named, type = accumulator.memory, (accumulator.operands if accumulator.STORES else accumulator.results)[0].type
    partials = cells.allocation(loop.body.block.args[0], MemRefType(type, [most]))
    set_name(partials, f"partial.{name_of(named) or kind}".replace("#", "."))
    neutral = expansions.neutral(Builder.before(loop), kind, type, index_width(loop), zero=-0.0)
    return _Reduction(kind, neutral, partials, accesses)


def _role(name: str) -> Mapping[str, Attribute]:
    return {marks.SPLIT: StringAttr(name)}


class _Split:
    def __init__(self, loop: scf.ForOp, states: Sequence[_Reduction], elements: Sequence[_Reduction]) -> None:
        self._loop, self._states, self._elements = loop, states, elements

    def run(
        self, reordered: Iterable[Operation], delayed: Iterable[Operation], least: int, base: int, each: int, most: int
    ) -> None:
        emit, type = Builder.before(self._loop), number_type(self._loop)
        trips, zero = trip_count(emit, self._loop.operands[:3], type), emit.integer(0, type)
        is_short = emit.compare("slt", trips, emit.integer(least, type))
        wanted = folded(emit, "addi", emit.arith("divui", trips, emit.integer(each, type)), base)
        room = emit.arith("minui", trips, emit.integer(most, type))
        count = emit.arith("select", is_short, zero, emit.arith("minui", wanted, room))
        bounds, copies = [zero, count, emit.integer(1, type)], Copies()
        expansions.loop(
            emit, bounds, [], lambda body, first: self._partial(body, [first, trips, count], copies), _role("partial")
        )
        for op in reordered:
            _drop_promises(copies.ops[op])
        for store in delayed:
            emit.insert(detached(store))
        results = branch(emit, is_short, self._whole, lambda otherwise: self._combining(otherwise, bounds))
        for old, new in zip(self._loop.results, results, strict=True):
            replace_uses(old, new)
        erase(self._loop)

    def _whole(self, emit: Builder) -> Sequence[SSAValue]:
        whole = emit.clone(self._loop, Copies())
        whole.attributes |= _role("whole")
        return whole.results

    def _partial(self, emit: Builder, bounds: Sequence[SSAValue], copies: Copies) -> list[SSAValue]:
        at, body = resized(emit, bounds[0], INDEX), self._loop.body.block

        def iteration(inner: Builder, number: SSAValue, *totals: SSAValue) -> list[SSAValue]:
            first, _, step = self._loop.operands[:3]
            distance = folded(inner, "muli", resized(inner, number, integer_type(first)), step)
            copies.note(body.args, [folded(inner, "addi", first, distance), *totals])
            *ops, end = ops_of(body)
            for op in ops:
                inner.clone(op, copies)
            return [copies.values[operand] for operand in end.operands]

        for element in self._elements:
            cells.store(emit, element.neutral, element.partials, at)
        totals = expansions.loop(emit, bounds, [state.neutral for state in self._states], iteration, _role("strided"))
        for state, total in zip(self._states, totals, strict=True):
            cells.store(emit, total, state.partials, at)
        for element in self._elements:
            for access in element.accesses:
                copy = copies.ops[access]
                copy.operands = [*copy.operands[: access.STORES], element.partials, at]
                copy.properties, copy.attributes = {}, {}
        return []

    def _combining(self, emit: Builder, bounds: Sequence[SSAValue]) -> Sequence[SSAValue]:
        def iteration(inner: Builder, number: SSAValue, *totals: SSAValue) -> list[SSAValue]:
            at = resized(inner, number, INDEX)
            return [
                expansions.combined(inner, each.kind, total, cells.load(inner, each.partials, at))
                for each, total in zip((*self._states, *self._elements), totals, strict=True)
            ]

        firsts = [*self._loop.inits, *(element.neutral for element in self._elements)]
        totals = expansions.loop(emit, bounds, firsts, iteration, _role("combining"))
        for element, total in zip(self._elements, totals[len(self._states) :], strict=True):
            self._update(emit, element, total)
        return totals[: len(self._states)]

    def _update(self, emit: Builder, element: _Reduction, total: SSAValue) -> None:
        """Only if it changes. Otherwise the loop may never have touched the element, which then need not exist."""
        pair, access = [total, element.neutral], element.accesses[0]
        if isinstance(total.type, AnyFloat):
            pair = [emit.arith("bitcast", value, type=IntegerType(total.type.bitwidth)) for value in pair]
        with expansions.when(emit, emit.compare("ne", *pair)) as then:
            then.origin = access
            address = computed_from([access.memory, *access.indices], then, Copies(), self._if_outside)
            cells.store(then, expansions.combined(then, element.kind, cells.load(then, *address), total), *address)

    def _if_outside(self, value: SSAValue) -> SSAValue | None:
        return None if self._loop.is_ancestor(op_of(value)) else value


def _drop_promises(op: Operation) -> None:
    """A partial result may overflow where no sum of the source did, and may start as an infinity or a NaN."""
    drop_flags(op)
    for stated in (op.properties, op.attributes):
        for name, flags in stated.items():
            if isinstance(flags, FastMathAttrBase):
                stated[name] = type(flags)(frozenset(flags.data) - _ABOUT_VALUES)
