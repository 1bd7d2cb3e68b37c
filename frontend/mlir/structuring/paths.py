"""What is known on one path through the nest, and the branch that joins several paths."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from xdsl.dialects.builtin import IntegerAttr, i1, i64
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from loomlog.frontend.mlir.builder import INDEX, Builder
from loomlog.frontend.mlir.constants import CONSTANTS
from loomlog.frontend.mlir.extensions import scf
from loomlog.frontend.mlir.extensions.compute import ComputeOp
from loomlog.frontend.mlir.extensions.llvm_compute import OffsetOp
from loomlog.frontend.mlir.places import name_of, set_name
from loomlog.frontend.mlir.structuring.flow import Incoming, Variable
from loomlog.frontend.mlir.structuring.nest import Targets, union

_OPPOSITES = {"eq": "ne", "slt": "sge", "sle": "sgt", "ult": "uge", "ule": "ugt"}
_OPPOSITES |= {opposite: predicate for predicate, opposite in _OPPOSITES.items()}


class Test(NamedTuple):
    condition: SSAValue
    holds_if: bool = True

    def value(self, builder: Builder) -> SSAValue:
        op = self.condition.owner
        if self.holds_if:
            return self.condition
        if not (isinstance(op, ComputeOp) and op.meaning == "cmpi"):
            return builder.arith("xori", self.condition, builder.literal(IntegerAttr(1, i1)))
        opposite = {"predicate": IntegerAttr(op.predicates.index(_OPPOSITES[op.predicate]), i64)}
        return Builder(builder.block, op).add(type(op), op.operands, [i1], opposite).results[0]


class Choice(NamedTuple):
    """One of two blocks, by a condition."""

    condition: SSAValue
    then: int
    otherwise: int


@dataclass
class Path:
    """It has a value for each variable that is live in a `pending` block. If there are several, `next` says which."""

    block: Block
    values: dict[Variable, SSAValue]
    pending: Targets
    next: SSAValue | Choice | None = None

    def next_number(self, builder: Builder) -> SSAValue:
        if len(self.pending) < 2 or self.next is None:
            return builder.index(min(self.pending, default=0))
        if isinstance(self.next, Choice):
            return builder.arith("select", self.next.condition, *map(builder.index, self.next[1:]))
        return self.next

    def goes_to(self, targets: Targets, builder: Builder) -> Test:
        if self.pending <= targets:
            return Test(builder.literal(IntegerAttr(1, i1)))
        if isinstance(self.next, Choice):
            return Test(self.next.condition, self.next.then in targets)
        fewer, number = min(self.pending & targets, self.pending - targets, key=len), self.next_number(builder)
        tests = (builder.compare("eq", number, builder.index(block)) for block in sorted(fewer))
        return Test(reduce(lambda a, b: builder.arith("ori", a, b), tests), fewer <= targets)


def type_of(variable: Variable) -> Attribute:
    return (variable.argument if isinstance(variable, Incoming) else variable).type


def name_like(value: SSAValue, variable: Variable) -> None:
    """What is on its way to an argument gets its name when it arrives."""
    set_name(value, None if isinstance(variable, Incoming) else name_of(variable))


def join(
    path: Path,
    arms: Sequence[Path],
    builder: Builder,
    branch: Callable[[Sequence[Attribute], Sequence[Region]], Operation],
    condition: SSAValue | None = None,
) -> None:
    """Ends the `arms` of a `branch`, and goes on with `path` after it. Two arms may have a `condition`."""
    path.values, path.pending, path.next = {}, union(arm.pending for arm in arms), None
    inners = [Builder(arm.block, builder.origin) for arm in arms]
    rows: dict[tuple[SSAValue | None, ...], list[Variable]] = {}
    for variable in {variable: None for arm in arms for variable in arm.values}:
        row = tuple(arm.values.get(variable) for arm in arms)
        only, *others = dict.fromkeys(filter(None, row))
        if isinstance(variable, Incoming) and not others:
            _hoist_step(only, arms, builder)
        if others or _is_in(only, arms):
            rows.setdefault(row, []).append(variable)
        else:
            path.values[variable] = only
    numbers: list[SSAValue] = []
    if len(path.pending) > 1 and condition and all(len(arm.pending) == 1 for arm in arms):
        path.next = Choice(condition, *(min(arm.pending) for arm in arms))
    elif len(path.pending) > 1:
        numbers = [arm.next_number(inner) for arm, inner in zip(arms, inners, strict=True)]
    types = [type_of(variables[0]) for variables in rows.values()]
    results: list[SSAValue]
    if condition and not any(arm.block.first_op for arm in arms) and not numbers:
        results = [builder.arith("select", condition, *filter(None, row)) for row in rows]
    else:
        for position, inner in enumerate(inners):
            given = [row[position] or inner.poison(type) for row, type in zip(rows, types, strict=True)]
            inner.add(scf.YieldOp, [*given, *numbers[position : position + 1]], [])
        results = [*branch([*types, *[INDEX] * bool(numbers)], [Region(arm.block) for arm in arms]).results]
    if numbers:
        path.next = results.pop()
        set_name(path.next, "next")
    for variables, result in zip(rows.values(), results, strict=True):
        name_like(result, variables[0])
        path.values |= dict.fromkeys(variables, result)


def _is_in(value: SSAValue, arms: Sequence[Path]) -> bool:
    return isinstance(value.owner, Operation) and any(value.owner.parent is arm.block for arm in arms)


def _hoist_step(value: SSAValue, arms: Sequence[Path], outside: Builder) -> None:
    """Where the other arms leave a loop, its counter can advance before the branch, and then is still seen to count."""
    op = value.owner
    is_step = isinstance(op, OffsetOp) or (isinstance(op, ComputeOp) and op.meaning in ("addi", "subi"))
    if not (is_step and isinstance(op, Operation) and _is_in(value, arms)):
        return
    needed = dict.fromkeys(operand.owner for operand in op.operands if _is_in(operand, arms))
    if all(isinstance(each, CONSTANTS) for each in needed):
        for each in (*needed, op):
            assert isinstance(each, Operation) and each.parent
            outside.block.add_op(each.parent.detach_op(each))
