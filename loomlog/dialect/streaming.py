"""The stateful ops that loops are made of. A phase of K trues and one false drives each activation."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import ClassVar, Self

from xdsl.dialects.builtin import IntegerAttr, i1, i32, i64
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer

from loomlog.dialect.syntax import is_integer, parse_choice, parse_operands, print_operands, print_tail, require

STEP_KINDS = ("add", "sub", "mul", "sdiv", "udiv", "shl", "ashr", "lshr")
PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")


def _verify_types(op: Operation, operands: Sequence[str], results: Sequence[str], same: Attribute) -> None:
    """The operands and results whose names end in `phase` are `i1`, and all others have one type."""
    for side, names, types in (("operand", operands, op.operand_types), ("result", results, op.result_types)):
        require(len(types) == len(names), f"expected {len(names)} {side}s, but found {len(types)}")
        for position, (name, type) in enumerate(zip(names, types, strict=True)):
            if name.endswith("phase") and type != i1:
                require(False, f"{side} #{position} must be 1-bit signless integer, but got '{type}'")
            if not name.endswith("phase") and type != same:
                alike = ", ".join(each for each in (*operands, *results) if not each.endswith("phase"))
                require(False, f"failed to verify that all of {{{alike}}} have same type")


@irdl_op_definition
class StreamOp(IRDLOperation):
    name = "dataflow.stream"
    init = operand_def()
    limit = operand_def()
    step = operand_def()
    step_kind = prop_def(IntegerAttr)
    predicate = prop_def(IntegerAttr)
    iv = result_def()
    phase = result_def()

    @staticmethod
    @cache
    def configuration(step_kind: int, predicate: int) -> Mapping[str, Attribute]:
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
        _verify_types(self, ("init", "limit", "step"), ("iv", "phase"), self.init.type)
        require(self.step_kind.value.data in range(len(STEP_KINDS)), "has an invalid 'step_kind'")
        require(self.predicate.value.data in range(len(PREDICATES)), "has an invalid 'predicate'")


class _PhasedOp(Operation):
    """Takes a phase, and then values of the one type that is written."""

    OPERANDS: ClassVar[tuple[str, ...]]
    RESULTS: ClassVar[tuple[str, ...]] = ("output",)
    traits = traits_def()

    @property
    def phase(self) -> SSAValue:
        return self.operands[0]

    @property
    def init(self) -> SSAValue:
        return self.operands[1]

    @property
    def output(self) -> SSAValue:
        return self.results[-1]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position, operands, attributes = parser.pos, parse_operands(parser), parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        type = parser.parse_type()
        resolved = parser.resolve_operands(operands, [i1, *[type] * len(cls.OPERANDS[1:])], position)
        return cls.create(operands=resolved, result_types=[i1, type][-len(cls.RESULTS) :], attributes=attributes)

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands)
        print_tail(printer, self, [self.output.type])

    def verify_(self) -> None:
        require(self.results and not self.regions and not self.properties, "expects a result, and nothing but operands")
        _verify_types(self, self.OPERANDS, self.RESULTS, self.output.type)


class CarryOp(_PhasedOp):
    name = "dataflow.carry"
    OPERANDS = ("phase", "init", "next")

    @property
    def next(self) -> SSAValue:
        return self.operands[2]


class InvariantOp(_PhasedOp):
    name = "dataflow.invariant"
    OPERANDS = ("phase", "init")


class GateOp(_PhasedOp):
    name = "dataflow.gate"
    OPERANDS = ("phase", "value")
    RESULTS = ("inner_phase", "output")

    @property
    def another_follows(self) -> SSAValue:
        return self.results[0]
