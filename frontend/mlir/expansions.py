"""Ops of a function that stand for simpler ones."""

import math
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TypeVar

from xdsl.dialects import memref
from xdsl.dialects.builtin import AnyFloat, IndexType, IntAttr, IntegerAttr, IntegerType, MemRefType
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from loomlog.dialect.contracts import Contract, FenceContractAttr, SyncScope
from loomlog.dialect.types import element_of, is_memory
from loomlog.frontend.mlir.affine_arithmetic import digits, from_digits
from loomlog.frontend.mlir.builder import INDEX, Builder, abandon
from loomlog.frontend.mlir.extensions import scf
from loomlog.frontend.mlir.extensions.affine_indices import DelinearizeOp, LinearizeOp
from loomlog.frontend.mlir.extensions.compute import OPS
from loomlog.frontend.mlir.extensions.memref import LoadOp, StoreOp
from loomlog.frontend.mlir.extensions.memref_others import CopyOp
from loomlog.frontend.mlir.float_bits import bits_of
from loomlog.frontend.mlir.literals import FloatAttr
from loomlog.frontend.mlir.places import blocks_of, name_of, replace_uses, set_name

Value = TypeVar("Value", bound=SSAValue)

FULL_FENCE = FenceContractAttr(Contract("seq_cst", scope=SyncScope("system")))


def loop(
    builder: Builder,
    bounds: Sequence[SSAValue],
    inits: Sequence[SSAValue],
    body: Callable[..., Sequence[SSAValue]],
    attributes: Mapping[str, Attribute] = {},
) -> Sequence[SSAValue]:
    """`body` takes a builder, the counter and the carried values, and gives the next of those."""
    types = [init.type for init in inits]
    inner = Builder(block := Block(arg_types=[bounds[0].type, *types]), builder.origin)
    results = builder.add(scf.ForOp, [*bounds, *inits], types, {}, attributes, [Region(block)]).results
    inner.add(scf.YieldOp, body(inner, *block.args), [])
    return results


@contextmanager
def when(builder: Builder, condition: SSAValue) -> Iterator[Builder]:
    then = Builder(Block(), builder.origin)
    builder.add(scf.IfOp, [condition], [], regions=[Region(then.block), Region()])
    yield then
    then.add(scf.YieldOp, [], [])


def combined(
    builder: Builder, kind: str, left: SSAValue, right: SSAValue, flags: Mapping[str, Attribute] = {}
) -> SSAValue:
    """By one of the kinds of reduction that `vector` and `gpu` have."""
    if kind in ("add", "mul", "and", "or", "xor"):
        kind += "f" if isinstance(element_of(left.type), AnyFloat) else "i"
    return builder.add(OPS[f"arith.{kind}"], [left, right], [left.type], flags).results[0]


def neutral(builder: Builder, kind: str, type: Attribute, index_bits: int, zero: float = 0.0) -> SSAValue:
    """The scalar that a reduction of that kind starts from. Only a `zero` of -0.0 changes no sum of floats."""
    if isinstance(type, AnyFloat):
        floats = {"add": zero, "mul": 1.0, "minimumf": math.inf, "maximumf": -math.inf}
        return builder.literal(FloatAttr(IntAttr(bits_of(floats.get(kind, math.nan), type)), type))
    assert isinstance(type, IntegerType | IndexType)
    least = -(1 << (type.bitwidth if isinstance(type, IntegerType) else index_bits) - 1)
    numbers = {"mul": 1, "and": -1, "minui": -1, "minsi": ~least, "maxsi": least}
    return builder.literal(IntegerAttr(numbers.get(kind, 0), type))


def expanded(op: Operation, operands: Sequence[SSAValue], builder: Builder) -> Sequence[SSAValue] | None:
    """The values that stand for the results of `op`, or None if it stays as it is."""
    if isinstance(op, CopyOp) and all(isinstance(type, MemRefType) for type in op.operand_types):
        copy_elements(builder, operands[0], operands[1], [])
        return []
    if isinstance(op, DelinearizeOp):
        return digits(builder, operands[0], op.inner_basis(operands))
    if isinstance(op, LinearizeOp):
        return [from_digits(builder, operands[: op.index_count], op.inner_basis(operands))]
    return None


def copy_elements(builder: Builder, source: SSAValue, target: SSAValue, subscripts: list[SSAValue]) -> None:
    assert isinstance(source.type, MemRefType)
    if len(subscripts) == len(source.type.shape):
        element = builder.add(LoadOp, [source, *subscripts], [source.type.element_type]).results[0]
        builder.add(StoreOp, [element, target, *subscripts], [])
        return
    extent = builder.add(memref.DimOp, [source, builder.index(len(subscripts))], [INDEX]).results[0]
    body = Builder(Block(arg_types=[INDEX]), builder.origin)
    copy_elements(body, source, target, [*subscripts, body.block.args[0]])
    body.add(scf.YieldOp, [], [])
    builder.add(scf.ForOp, [builder.index(0), extent, builder.index(1)], [], regions=[Region(body.block)])


def without_fixed_memory(op: Operation) -> Sequence[SSAValue]:
    """The results of a loop or branch. Bufferization leaves memrefs among them that are the same on every path."""
    if not any(map(is_memory, op.result_types)):
        return op.results
    ends = [end for block in blocks_of(op) if (end := block.last_op)]
    inits, carried = (op.inits, op.body.block.args[1:]) if isinstance(op, scf.ForOp) else ((), ())
    firsts = inits or ends[0].operands
    fixed = {
        position: first
        for position, first in enumerate(firsts)
        if is_memory(first.type)
        and all(end.operands[position] in (first, *carried[position : position + 1]) for end in ends)
    }
    for position, argument in enumerate(carried):
        if position in fixed:
            set_name(argument, None)
            replace_uses(argument, fixed[position])
    results = op.results
    kept = iter(without_results(op, fixed).results)
    return [fixed.get(result.index) or next(kept) for result in results]


def without_results(op: Operation, positions: Container[int]) -> Operation:
    """Replaces an `scf.for` or `scf.if`. What takes those results, or the state for them, must be about to go."""

    def others(values: Sequence[Value]) -> list[Value]:
        return [value for position, value in enumerate(values) if position not in positions]

    for end in (block.last_op for block in blocks_of(op) if block.last_op):
        end.operands = others(end.operands)
    operands = [*op.operands]
    if isinstance(op, scf.ForOp):
        operands[3:], body = others(op.inits), op.body.block
        for argument in [argument for argument in body.args[1:] if argument.index - 1 in positions]:
            set_name(argument, None)
            body.erase_arg(argument, safe_erase=False)
    regions = [op.detach_region(region) for region in op.regions]
    kept = others(op.results)
    remaining = Builder.before(op).add(
        type(op), operands, [each.type for each in kept], op.properties, op.attributes, regions
    )
    for old, new in zip(kept, remaining.results, strict=True):
        set_name(new, name_of(old))
        replace_uses(old, new)
    abandon(op)
    return remaining
