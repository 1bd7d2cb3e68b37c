"""A branch with one arm for each number that a selector may hold."""

from collections.abc import Callable, Mapping, Sequence

from xdsl.dialects.builtin import DenseArrayBase, i64
from xdsl.ir import Block, Region, SSAValue

from loomlog.frontend.mlir.builder import Builder
from loomlog.frontend.mlir.extensions import scf
from loomlog.frontend.mlir.extensions.scf_switch import IndexSwitchOp

Arm = Callable[[Builder], Sequence[SSAValue]]


def branch(builder: Builder, condition: SSAValue, then: Arm, otherwise: Arm) -> Sequence[SSAValue]:
    regions, values = _regions(builder, [then, otherwise])
    return builder.add(scf.IfOp, [condition], [value.type for value in values], regions=regions).results


def dispatch(builder: Builder, selector: Callable[[], SSAValue], arms: Mapping[int, Arm]) -> Sequence[SSAValue]:
    """`selector` gives an `index`, and is called only if there is a choice. Any other number takes the first arm."""
    (_, first), *others = arms.items()
    if not others:
        return first(builder)
    if len(others) == 1:
        ((number, second),) = others
        return branch(builder, builder.compare("eq", selector(), builder.index(number)), second, first)
    regions, values = _regions(builder, [*arms.values()])
    cases = {"cases": DenseArrayBase.from_list(i64, [number for number, _ in others])}
    return builder.add(IndexSwitchOp, [selector()], [value.type for value in values], cases, regions=regions).results


def _regions(builder: Builder, arms: Sequence[Arm]) -> tuple[list[Region], Sequence[SSAValue]]:
    inners = [Builder(Block(), builder.origin) for _ in arms]
    ends = [inner.add(scf.YieldOp, arm(inner), []) for inner, arm in zip(inners, arms, strict=True)]
    return [Region(inner.block) for inner in inners], ends[0].operands
