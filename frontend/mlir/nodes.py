"""Making, reading and walking ops, for the loops that every op goes through.

xDSL's own ways put several calls and a wrapper object around each step, which takes longer than the step.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from xdsl.dialects.builtin import UNKNOWN_LOC
from xdsl.ir import Attribute, Block, Operation, OpResult, Region, SSAValue, SSAValues, Use

_new = object.__new__


def operands_of(op: Operation) -> tuple[SSAValue, ...]:
    """As they are now, where `op.operands` is a view."""
    return (*op._operands,)  # a plain tuple, since xDSL indexes its own in Python


def new_op(
    kind: type[Operation],
    operands: Iterable[SSAValue],
    types: Iterable[Attribute],
    properties: Mapping[str, Attribute],
    attributes: Mapping[str, Attribute],
    regions: Sequence[Region] = (),
) -> Operation:
    """An op of exactly that `kind`, with no successors. Its `__post_init__` is left to the caller."""
    op = _new(kind)
    op._operands = taken = SSAValues(operands)
    uses: list[Use] = []
    for operand in taken:
        use = _new(Use)
        use._operation, use._index = op, len(uses)
        use._prev_use, use._next_use = None, (later := operand.first_use)
        if later is not None:
            later._prev_use = use
        operand.first_use = use
        uses.append(use)
    op._operand_uses = tuple(uses)
    results: list[OpResult] = []
    for type in types:
        result = _new(OpResult)
        result._type, result.op, result.index, result._name, result.first_use = type, op, len(results), None, None
        results.append(result)
    op.results = SSAValues(results)
    op.properties, op.attributes = {**properties}, {**attributes}
    op.location = UNKNOWN_LOC
    for region in regions:
        op.add_region(region)
    return op


def replace_last_operand(op: Operation, value: SSAValue) -> None:
    (*others, old), use = op._operands, op._operand_uses[-1]
    old.remove_use(use)
    value.add_use(use)
    op._operands = SSAValues([*others, value])


def append(block: Block, op: Operation) -> None:
    """`op` is new, so it is in no block, and `block` is not in it."""
    op.parent, op._prev_op = block, (last := block._last_op)
    if last is None:
        block._first_op = op
    else:
        last._next_op = op
    block._last_op = op


def ops_of(block: Block) -> list[Operation]:
    """As they are now."""
    ops, op = [], block._first_op
    while op is not None:
        ops.append(op)
        op = op._next_op
    return ops


def blocks_in(region: Region) -> list[Block]:
    blocks, block = [], region._first_block
    while block is not None:
        blocks.append(block)
        block = block._next_block
    return blocks


@contextmanager
def terminators_only(op: Operation) -> Iterator[None]:
    """Meanwhile, a walk of each of its blocks starts at the last op."""
    firsts = {block: block._first_op for region in op.regions for block in blocks_in(region)}
    for block in firsts:
        block._first_op = block._last_op
    try:
        yield
    finally:
        for block, first in firsts.items():
            block._first_op = first


def signature(op: Operation) -> Hashable:
    """Equal for ops of one kind that have the very same types, properties and attributes.

    To compare those by value would take longer than most of the work that this saves. So it holds their addresses,
    and is good only while the op has them.
    """
    key: list[Any] = [type(op)]
    for value in op._operands:
        key.append(id(value._type))
    key.append(None)
    for value in op.results:
        key.append(id(value._type))
    if op.properties:
        for name, attribute in op.properties.items():
            key += name, id(attribute)
    if op.attributes:
        for name, attribute in op.attributes.items():
            key += None, name, id(attribute)
    return tuple(key)
