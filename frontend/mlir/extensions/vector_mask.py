"""`vector.mask`, which gives a mask to the one op in its region."""

from collections.abc import Sequence
from itertools import count
from typing import Self

from xdsl.dialects.builtin import VectorType, i1
from xdsl.ir import Block, Operation, SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, traits_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator

from loomlog.dialect.syntax import (
    listed,
    parse_operands,
    print_operands,
    print_tail,
    require,
)
from loomlog.dialect.types import element_of, lane_shape
from loomlog.frontend.mlir.extensions.scf import parse_result_types
from loomlog.frontend.mlir.extensions.vector_memory import Transfer, VectorAccess
from loomlog.frontend.mlir.extensions.vector_reductions import CombiningOp, ScanOp
from loomlog.frontend.mlir.places import name_of, set_name


@irdl_op_definition
class YieldOp(IRDLOperation):
    name = "vector.yield"
    values = var_operand_def()
    traits = traits_def(IsTerminator())
    assembly_format = "attr-dict ($values^ `:` type($values))?"

    def verify_(self) -> None:
        require(isinstance(self.parent_op(), MaskOp), "must end a 'vector.mask'")


class MaskOp(Operation):
    """Its operands are the mask, and perhaps a value for the lanes of the result that are masked off."""

    name = "vector.mask"
    traits = traits_def()

    @property
    def masked(self) -> Operation | None:
        first = self.regions[0].block.first_op
        return None if isinstance(first, YieldOp) else first

    @property
    def yielded(self) -> Sequence[SSAValue]:
        last = self.regions[0].block.last_op
        return last.operands if last else ()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position, named, region = parser.pos, parse_operands(parser), parser.parse_region()
        if not region.blocks:
            region.add_block(Block())
        if not isinstance(last := region.block.last_op, YieldOp):
            region.block.add_op(YieldOp.create(operands=last.results if last else ()))
            name = next(name for number in count() if (name := f"masked{number or ''}") not in parser.ssa_values)
            for result in last.results if last else ():
                set_name(result, name_of(result) or name)  # the generic form needs one
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        mask, results = parser.parse_type(), parse_result_types(parser)
        operands = parser.resolve_operands(named, [mask, *results][: len(named)], position)
        return cls.create(operands=operands, result_types=results, attributes=attributes, regions=[region])

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands)
        shown = self.regions[0].block.first_op
        assert shown
        printer.print_string(f" {{ {shown.name}")
        shown.print(printer)
        printer.print_string(" }")
        print_tail(printer, self, self.operand_types[:1])
        printer.print_string(f" -> {listed(self.result_types)}" if self.results else "")

    def verify_(self) -> None:
        blocks = [block for region in self.regions for block in region.blocks]
        fits = len(blocks) == 1 and not blocks[0].args and len(blocks[0].ops) <= 2
        require(fits and isinstance(blocks[0].last_op, YieldOp), "expects only one operation to mask")
        require(len(self.results) <= 1 and self.operands, "takes a mask, and gives at most one result")
        (mask, *rest), masked, yielded = self.operand_types, self.masked, [*self.yielded]
        require(isinstance(mask, VectorType) and element_of(mask) == i1, "needs a vector of 'i1' as its mask")
        require([value.type for value in yielded] == [*self.result_types], "must give what its region yields")
        has_lanes = rest == [*self.result_types] and all(lane_shape(type) == lane_shape(mask) for type in rest)
        require(not rest or has_lanes, "needs a passthru of its result's type, and of its mask's shape")
        if masked:
            masked.verify_()
            require(yielded == [*masked.results], "must yield the results of the op that it masks")
            require(lane_shape(mask) == _mask_shape(masked), f"has a mask that does not fit its '{masked.name}'")


def _mask_shape(op: Operation) -> tuple[int, ...] | None:
    if isinstance(op, Transfer):
        return None if "mask" in op.parts else lane_shape(op.mask_type)
    if isinstance(op, VectorAccess) and "offsets" in op.parts:
        return lane_shape(op.parts["mask"].type)
    return tuple(op.extents) if isinstance(op, CombiningOp) and not isinstance(op, ScanOp) else None


OPS: list[type[Operation]] = [MaskOp, YieldOp]
