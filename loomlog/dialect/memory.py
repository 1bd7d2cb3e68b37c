"""Plain loads and stores of one element, ordered by events alone."""

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import BoolAttr, IndexType, MemRefType
from xdsl.ir import Attribute, ParametrizedAttribute
from xdsl.irdl import IRDLOperation, irdl_attr_definition, irdl_op_definition, operand_def, opt_prop_def, result_def
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer

from loomlog.dialect.syntax import EVENT, parse_attributes, print_operands, print_tail, require


@irdl_attr_definition
class PlainAccessAttr(ParametrizedAttribute):
    name = "dataflow.plain_access"
    is_volatile: BoolAttr

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            parser.parse_keyword("is_volatile")
            parser.parse_punctuation("=")
            return [BoolAttr.from_bool(parser.parse_boolean())]

    def print_parameters(self, printer: Printer) -> None:
        printer.print_string(f"<is_volatile = {self.is_volatile}>")


class AccessOp(IRDLOperation):
    """The operands are the memory, an address in elements, the data of a store, and the event to wait for."""

    STORES: ClassVar[bool]
    contract = opt_prop_def()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position = parser.pos
        operands = [parser.parse_unresolved_operand()]
        with parser.in_square_brackets():
            operands.append(parser.parse_unresolved_operand())
        operands += [parser.parse_unresolved_operand() for _ in range(1 + cls.STORES)]
        if parser.parse_optional_keyword("mask"):
            parser.raise_error("masked memory accesses are not supported", position)
        properties, attributes = parse_attributes(parser, ["contract"])
        parser.parse_punctuation(":")
        memory = parser.parse_type()
        if not isinstance(memory, MemRefType):
            parser.raise_error(f"expected a ranked memref type, but got '{memory}'", position)
        data = [memory.element_type]
        while parser.parse_optional_punctuation(","):
            if parser.parse_type() not in (IndexType(), *data):
                parser.raise_error("vector and pointer accesses are not supported", position)
        resolved = parser.resolve_operands(operands, [memory, IndexType(), *data * cls.STORES, EVENT], position)
        results = [EVENT] if cls.STORES else [*data, EVENT]
        return cls.create(operands=resolved, result_types=results, properties=properties, attributes=attributes)

    def print(self, printer: Printer) -> None:
        memory, address, *rest = self.operands
        print_operands(printer, [memory])
        with printer.in_square_brackets():
            printer.print_ssa_value(address)
        for operand in rest:
            print_operands(printer, [operand])
        print_tail(printer, self, [memory.type], ["contract"])

    def verify_access(self, data: Attribute) -> None:
        operands, results = self.operand_types, self.result_types
        require(operands[-1] == EVENT, f"operand #{len(operands) - 1} must be none type")
        require(results[-1] == EVENT, f"result #{len(results) - 1} must be none type")
        require(
            isinstance(operands[0], MemRefType) and operands[0].element_type == data,
            "failed to verify that 'data' type matches memref element type",
        )
        require(isinstance(operands[1], IndexType), "operand #1 must be index")


@irdl_op_definition
class LoadOp(AccessOp):
    name = "dataflow.load"
    STORES: ClassVar[bool] = False
    memory = operand_def()
    address = operand_def()
    ctrl = operand_def()
    data = result_def()
    done = result_def()

    def verify_(self) -> None:
        self.verify_access(self.data.type)


@irdl_op_definition
class StoreOp(AccessOp):
    name = "dataflow.store"
    STORES: ClassVar[bool] = True
    memory = operand_def()
    address = operand_def()
    data = operand_def()
    ctrl = operand_def()
    done = result_def()

    def verify_(self) -> None:
        self.verify_access(self.data.type)
