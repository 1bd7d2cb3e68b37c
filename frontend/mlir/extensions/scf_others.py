"""The `scf` ops that are read and printed, but not lowered."""

from typing import Self

from xdsl.dialects.builtin import DenseArrayBase, IndexType, UnitAttr, i64
from xdsl.ir import Operation, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
    var_region_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasParent, IsTerminator

from loomlog.dialect.syntax import listed, parse_operands, parse_types, print_operands, require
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
    body = region_def("single_block")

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
        verify_region(self.body, (), YieldOp, self.result_types)


@irdl_op_definition
class ParallelOp(IRDLOperation):
    name = "scf.parallel"
    lower = var_operand_def(IndexType)
    upper = var_operand_def(IndexType)
    steps = var_operand_def(IndexType)
    inits = var_operand_def()
    outputs = var_result_def()
    body = region_def("single_block")
    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def bounds(lead: str) -> list[SSAValue]:
            parser.parse_characters(lead)
            return parser.parse_comma_separated_list(parser.Delimiter.PAREN, lambda: parser.parse_operand(IndexType()))

        counters = parser.parse_comma_separated_list(
            parser.Delimiter.PAREN, lambda: parser.parse_argument(expect_type=False)
        )
        ranges, inits = [bounds(lead) for lead in ("=", "to", "step")], []
        if parser.parse_optional_keyword("init"):
            inits = parser.parse_op_args_list()
        types = parse_result_types(parser)
        return cls.build(
            operands=[*ranges, parser.resolve_operands(inits, types, parser.pos)],
            result_types=[types],
            regions=[parse_body(parser, ReduceOp, [counter.resolve(IndexType()) for counter in counters])],
            attributes=parser.parse_optional_attr_dict(),
        )

    def print(self, printer: Printer) -> None:
        groups = (self.body.block.args, self.lower, self.upper, self.steps, self.inits)
        for lead, values in zip((" ", " = ", " to ", " step ", " init "), groups, strict=True):
            if values:
                printer.print_string(lead)
                printer.print_operands(values)
        printer.print_string(f" -> ({listed(self.result_types)}) " if self.results else " ")
        printer.print_region(self.body, print_entry_block_args=False)
        printer.print_op_attributes(self.attributes)

    def verify_(self) -> None:
        require(
            len(self.lower) == len(self.upper) == len(self.steps) > 0, "needs two bounds and a step for each counter"
        )
        require(self.inits.types == tuple(self.result_types), "needs an initial value for each result")
        verify_region(self.body, self.steps.types, ReduceOp, self.result_types)


@irdl_op_definition
class ReduceOp(IRDLOperation):
    name = "scf.reduce"
    values = var_operand_def()
    reductions = var_region_def("single_block")
    traits = traits_def(IsTerminator(), HasParent(ParallelOp))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands, regions = list[SSAValue](), []
        if parser.parse_optional_punctuation("("):
            position, named = parser.pos, parse_operands(parser)
            parser.parse_punctuation(":")
            operands += parser.resolve_operands(named, parse_types(parser), position)
            parser.parse_punctuation(")")
            regions = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_region)
        return cls.create(operands=operands, regions=regions, attributes=parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        if self.operands:
            with printer.in_parens():
                printer.print_list(self.operands, printer.print_ssa_value)
                printer.print_string(f" : {listed(self.operand_types)}")
            printer.print_string(" ")
            printer.print_list(self.regions, printer.print_region)
        printer.print_op_attributes(self.attributes)

    def verify_(self) -> None:
        require(len(self.regions) == len(self.operands), "needs one region for each operand")
        for region, type in zip(self.regions, self.operand_types, strict=True):
            verify_region(region, (type, type), ReduceReturnOp, (type,))


@irdl_op_definition
class ReduceReturnOp(IRDLOperation):
    name = "scf.reduce.return"
    value = operand_def()
    traits = traits_def(IsTerminator(), HasParent(ReduceOp))
    assembly_format = "$value attr-dict `:` type($value)"


OPS: list[type[Operation]] = [IndexSwitchOp, ExecuteRegionOp, ParallelOp, ReduceOp, ReduceReturnOp]
