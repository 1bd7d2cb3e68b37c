"""Appends derived ops to a block. Each gets the place of the op that it was derived from."""

from collections.abc import Mapping, Sequence

from xdsl.dialects.builtin import IndexType, IntegerAttr, i1, i64
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from loomlog.dialect.streaming import PREDICATES
from loomlog.frontend.mlir.extensions.compute import OPS

INDEX = IndexType()


def wrapped(number: int) -> int:
    """As a signed 64-bit integer."""
    return (number + 2**63) % 2**64 - 2**63


class Builder:
    def __init__(self, block: Block, origin: Operation) -> None:
        self.block, self.origin = block, origin

    def add(
        self,
        kind: type[Operation],
        operands: Sequence[SSAValue],
        types: Sequence[Attribute],
        properties: Mapping[str, Attribute] = {},
        attributes: Mapping[str, Attribute] = {},
        regions: Sequence[Region] = (),
    ) -> Operation:
        op = kind.create(
            operands=operands,
            result_types=types,
            properties=properties,
            attributes=attributes,
            regions=regions,
            location=self.origin.location,
        )
        self.block.add_op(op)
        return op

    def copy(self, op: Operation, operands: Sequence[SSAValue], regions: Sequence[Region] = ()) -> Operation:
        return self.add(type(op), operands, op.result_types, op.properties, op.attributes, regions)

    def index(self, number: int) -> SSAValue:
        return self.add(OPS["arith.constant"], [], [INDEX], {"value": IntegerAttr(number, INDEX)}).results[0]

    def arith(self, name: str, *operands: SSAValue, type: Attribute | None = None) -> SSAValue:
        return self.add(OPS[f"arith.{name}"], operands, [type or operands[-1].type]).results[0]

    def compare(self, predicate: str, left: SSAValue, right: SSAValue) -> SSAValue:
        properties = {"predicate": IntegerAttr(PREDICATES.index(predicate), i64)}
        return self.add(OPS["arith.cmpi"], [left, right], [i1], properties).results[0]
