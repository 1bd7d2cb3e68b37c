"""`scf.index_switch` and `scf.execute_region`."""

from typing import Self

from xdsl.dialects.builtin import DenseArrayBase, IndexType, UnitAttr, i64
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    var_region_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer

from loomlog.dialect.syntax import listed, parse_types, print_operands, require
from loomlog.frontend.mlir.extensions.cf import BranchOp
from loomlog.frontend.mlir.extensions.scf import YieldOp, parse_body, parse_result_types, verify_region


@irdl_op_definition
class IndexSwitchOp(IRDLOperation):
    name = "scf.index_switch"
    argument = operand_def(IndexType)
    cases = prop_def(DenseArrayBase.constr(i64))
    outputs = var_result_def()
    default_region = region_def("single_block")
    case_regions = var_region_def("single_block")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        argument, attributes = parser.parse_operand(IndexType()), parser.parse_optional_attr_dict()
        types = parse_types(parser) if parser.parse_optional_punctuation("->") else []
        cases, regions = [], []
        while parser.parse_optional_keyword("case"):
            cases.append(parser.parse_integer())
            regions.append(parse_body(parser, YieldOp))
        parser.parse_keyword("default")
        return cls.create(
            operands=[argument],
            result_types=types,
            properties={"cases": DenseArrayBase.from_list(i64, cases)},
            attributes=attributes,
            regions=[parse_body(parser, YieldOp), *regions],
        )

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands)
        printer.print_op_attributes(self.attributes)
        printer.print_string(f" -> {listed(self.result_types)}" if self.results else "")
        labels = [*(f"case {case}" for case in self.cases.get_values()), "default"]
        for label, region in zip(labels, (*self.case_regions, self.default_region), strict=True):
            printer.print_string(f"\n{label} ")
            printer.print_region(region)

    def verify_(self) -> None:
        cases = self.cases.get_values()
        require(len(set(cases)) == len(cases) == len(self.case_regions), "needs one region for each distinct case")
        for region in self.regions:
            verify_region(region, (), YieldOp, self.result_types)


@irdl_op_definition
class ExecuteRegionOp(IRDLOperation):
    name = "scf.execute_region"
    no_inline = opt_prop_def(UnitAttr)
    outputs = var_result_def()
    body = region_def()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        types = parse_result_types(parser)
        properties = {"no_inline": UnitAttr()} if parser.parse_optional_keyword("no_inline") else {}
        body, attributes = parser.parse_region(), parser.parse_optional_attr_dict()
        return cls.create(result_types=types, properties=properties, regions=[body], attributes=attributes)

    def print(self, printer: Printer) -> None:
        printer.print_string(f" -> ({listed(self.result_types)})" if self.results else "")
        printer.print_string(" no_inline " if self.no_inline else " ")
        printer.print_region(self.body)
        printer.print_op_attributes(self.attributes)

    def verify_(self) -> None:
        require(self.body.blocks and not self.body.blocks[0].args, "needs a region that takes no arguments")
        for end in (block.last_op for block in self.body.blocks):
            if not isinstance(end, BranchOp):
                require(isinstance(end, YieldOp), "needs each block to end with a branch or 'scf.yield'")
                require(end and end.operand_types == self.result_types, "yields values that do not fit its results")
