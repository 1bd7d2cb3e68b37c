"""The stateful ops that loops are made of. A phase of K trues and one false drives each activation."""

from typing import ClassVar, Self

from xdsl.dialects.builtin import IntegerAttr, i1, i32, i64
from xdsl.ir import Attribute
from xdsl.irdl import (
    AnyAttr,
    IRDLOperation,
    VarConstraint,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer

from loomlog.dialect.syntax import is_integer, parse_choice, parse_operands, print_operands, print_tail, require

STEP_KINDS = ("add", "sub", "mul", "sdiv", "udiv", "shl", "ashr", "lshr")
PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")


@irdl_op_definition
class StreamOp(IRDLOperation):
    name = "dataflow.stream"
    T: ClassVar = VarConstraint("T", AnyAttr())
    init = operand_def(T)
    limit = operand_def(T)
    step = operand_def(T)
    step_kind = prop_def(IntegerAttr)
    predicate = prop_def(IntegerAttr)
    iv = result_def(T)
    phase = result_def(i1)

    @staticmethod
    def configuration(step_kind: int, predicate: int) -> dict[str, Attribute]:
        return {"step_kind": IntegerAttr(step_kind, i32), "predicate": IntegerAttr(predicate, i64)}

    @property
    def step_name(self) -> str:
        return STEP_KINDS[self.step_kind.value.data]

    @property
    def predicate_name(self) -> str:
        return PREDICATES[self.predicate.value.data]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position, operands = parser.pos, parse_operands(parser)
        parser.parse_keyword("step", ", as in `step add while slt`")
        step_kind = parse_choice(parser, STEP_KINDS)
        parser.parse_keyword("while")
        properties = cls.configuration(step_kind, parse_choice(parser, PREDICATES))
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        counter = parser.parse_type()
        resolved = parser.resolve_operands(operands, [counter] * 3, position)
        return cls.create(operands=resolved, result_types=[counter, i1], properties=properties, attributes=attributes)

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands)
        printer.print_string(f" step {self.step_name} while {self.predicate_name}")
        print_tail(printer, self, [self.iv.type])

    def verify_(self) -> None:
        require(is_integer(self.init.type), f"operand #0 must be signless integer, but got '{self.init.type}'")
        require(self.step_kind.value.data in range(len(STEP_KINDS)), "has an invalid 'step_kind'")
        require(self.predicate.value.data in range(len(PREDICATES)), "has an invalid 'predicate'")


@irdl_op_definition
class CarryOp(IRDLOperation):
    name = "dataflow.carry"
    T: ClassVar = VarConstraint("T", AnyAttr())
    phase = operand_def(i1)
    init = operand_def(T)
    next = operand_def(T)
    output = result_def(T)
    assembly_format = "$phase `,` $init `,` $next attr-dict `:` type($output)"


@irdl_op_definition
class InvariantOp(IRDLOperation):
    name = "dataflow.invariant"
    T: ClassVar = VarConstraint("T", AnyAttr())
    phase = operand_def(i1)
    init = operand_def(T)
    output = result_def(T)
    assembly_format = "$phase `,` $init attr-dict `:` type($output)"


@irdl_op_definition
class GateOp(IRDLOperation):
    name = "dataflow.gate"
    T: ClassVar = VarConstraint("T", AnyAttr())
    phase = operand_def(i1)
    value = operand_def(T)
    another_follows = result_def(i1)
    output = result_def(T)
    assembly_format = "$phase `,` $value attr-dict `:` type($output)"
