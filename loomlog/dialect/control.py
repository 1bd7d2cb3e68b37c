"""The stateless ops that make, join and steer tokens."""

from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import IndexType, i1
from xdsl.ir import Attribute, SSAValue, TypedAttribute
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer

from loomlog.dialect.syntax import (
    EVENT,
    FunctionalSyntax,
    print_operands,
    print_tail,
    require,
    require_same,
    take_inherent,
)


@irdl_op_definition
class ConstantOp(IRDLOperation):
    name = "dataflow.constant"
    ctrl = operand_def()
    const_value = prop_def()
    value = result_def()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        ctrl, attributes = parser.parse_operand(EVENT), parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        op = cls.create(operands=[ctrl], result_types=[parser.parse_type()], attributes=attributes)
        take_inherent(op, ["const_value"])
        return op

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands)
        print_tail(printer, self, self.result_types, ["const_value"])

    def verify_(self) -> None:
        require(self.ctrl.type == EVENT, "operand #0 must be none type")
        require(isinstance(self.const_value, TypedAttribute), "'const_value' must be a typed attribute")
        assert isinstance(self.const_value, TypedAttribute)
        require_same("'const_value'", self.const_value.get_type(), "result", self.value.type)


@irdl_op_definition
class SyncOp(FunctionalSyntax, IRDLOperation):
    name = "dataflow.sync"
    inputs = var_operand_def()
    outputs = var_result_def()

    def verify_(self) -> None:
        inputs, outputs = self.operand_types, self.result_types
        require(
            len(inputs) == len(outputs),
            f"number of inputs ({len(inputs)}) must equal number of outputs ({len(outputs)})",
        )
        for position, (taken, given) in enumerate(zip(inputs, outputs, strict=True)):
            require_same(f"input #{position}", taken, f"output #{position}", given)


def _verify_lanes(selector: Attribute, lanes: Sequence[SSAValue], side: str, other_side: str, other: Attribute) -> None:
    require(len(lanes) >= 2, f"requires at least 2 {side}s")
    if len(lanes) == 2:
        require(selector == i1, f"with 2 {side}s, 'sel' must be 'i1'")
    else:
        require(isinstance(selector, IndexType), f"with more than 2 {side}s, 'sel' must be 'index'")
    for position, lane in enumerate(lanes):
        require_same(f"{side} #{position}", lane.type, other_side, other)


@irdl_op_definition
class MuxOp(FunctionalSyntax, IRDLOperation):
    name = "dataflow.mux"
    selector = operand_def()
    lanes = var_operand_def()
    output = result_def()

    def verify_(self) -> None:
        _verify_lanes(self.selector.type, self.lanes, "input", "output", self.output.type)


@irdl_op_definition
class DemuxOp(FunctionalSyntax, IRDLOperation):
    name = "dataflow.demux"
    selector = operand_def()
    input = operand_def()
    lanes = var_result_def()

    def verify_(self) -> None:
        _verify_lanes(self.selector.type, self.lanes, "output", "input", self.input.type)
