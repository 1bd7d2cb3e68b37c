"""`scf.if`, `scf.for` and `scf.while`.

xDSL's own lack `unsigned`, a `while` with no operands, and the check that regions yield what their op promises.
"""

from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import IndexType, UnitAttr, i1
from xdsl.dialects.utils import parse_assignment, print_assignment
from xdsl.ir import Attribute, Block, Dialect, Operation, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    region_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.traits import IsTerminator

from loomlog.dialect.syntax import is_integer, listed, print_operands, require

OVERRIDES = STEP_OVERRIDE, PREDICATE_OVERRIDE = ("loom.stream_step_kind", "loom.stream_predicate")
"""On a `for`: how its counter advances, and how that is compared with its bound."""

Assignments = Sequence[tuple[Parser.UnresolvedArgument, UnresolvedOperand]]


def parse_result_types(parser: Parser) -> Sequence[Attribute]:
    if not parser.parse_optional_punctuation("->"):
        return ()
    listed = parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, parser.parse_type)
    return [parser.parse_type()] if listed is None else listed


def parse_body(parser: Parser, terminator: type[Operation], arguments: Sequence[Parser.Argument] = ()) -> Region:
    """A region whose terminator may be left out when it has no operands."""
    region = parser.parse_region(arguments or None)
    if not region.blocks:
        region.add_block(Block())
    block = region.blocks[-1]
    if not (block.last_op and block.last_op.has_trait(IsTerminator, value_if_unregistered=False)):
        block.add_op(terminator.create())
    return region


def parse_branches(parser: Parser, terminator: type[Operation]) -> list[Region]:
    then = parse_body(parser, terminator)
    return [then, parse_body(parser, terminator) if parser.parse_optional_keyword("else") else Region()]


def print_branches(printer: Printer, op: Operation) -> None:
    if op.results:
        printer.print_string(f" -> ({listed(op.result_types)})")
    for lead, region in zip((" ", " else "), op.regions, strict=True):
        if region.blocks:
            printer.print_string(lead)
            printer.print_region(region, False, False, print_block_terminators=bool(op.results))
    printer.print_op_attributes(op.attributes)


def verify_region(
    region: Region, takes: Sequence[Attribute], terminator: type[Operation], gives: Sequence[Attribute]
) -> None:
    block, last = region.block, region.block.last_op
    if block.arg_types != tuple(takes):
        require(False, f"has a region that takes ({listed(block.arg_types)}), not ({listed(takes)})")
    require(isinstance(last, terminator), f"has a region that does not end with '{terminator.name}'")
    if last and last.operand_types != tuple(gives):
        require(False, f"has a region that yields ({listed(last.operand_types)}), not ({listed(gives)})")


def verify_branches(op: Operation, terminator: type[Operation]) -> None:
    require(op.regions[1].blocks or not op.results, "must have an else block if it defines values")
    for region in op.regions:
        if region.blocks:
            verify_region(region, (), terminator, op.result_types)


def parse_assignments(parser: Parser) -> Assignments:
    return parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, lambda: parse_assignment(parser)) or []


def resolve_assignments(
    parser: Parser, pairs: Assignments, types: Sequence[Attribute]
) -> tuple[list[Parser.Argument], Sequence[SSAValue]]:
    operands = parser.resolve_operands([operand for _, operand in pairs], types, parser.pos)
    return [argument.resolve(type) for (argument, _), type in zip(pairs, types, strict=True)], operands


def print_assignments(printer: Printer, block: Block, operands: Sequence[SSAValue]) -> None:
    with printer.in_parens():
        pairs = zip(block.args[-len(operands) :], operands, strict=True)
        printer.print_list(pairs, lambda pair: print_assignment(printer, *pair))


@irdl_op_definition
class YieldOp(IRDLOperation):
    name = "scf.yield"
    values = var_operand_def()
    traits = traits_def(IsTerminator())
    assembly_format = "attr-dict ($values^ `:` type($values))?"

    def verify_(self) -> None:
        parent = self.parent_op()
        require(
            parent and parent.name.startswith(("scf.", "builtin.unregistered")), "expects an 'scf' op as its parent"
        )


@irdl_op_definition
class ConditionOp(IRDLOperation):
    name = "scf.condition"
    condition = operand_def(i1)
    values = var_operand_def()
    traits = traits_def(IsTerminator())
    assembly_format = "`(` $condition `)` attr-dict ($values^ `:` type($values))?"

    def verify_(self) -> None:
        require(isinstance(self.parent_op(), WhileOp), "expects parent op 'scf.while'")


@irdl_op_definition
class IfOp(IRDLOperation):
    name = "scf.if"
    condition = operand_def(i1)
    outputs = var_result_def()
    then_region = region_def("single_block")
    else_region = region_def()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        condition, types = parser.parse_operand(i1), parse_result_types(parser)
        regions = parse_branches(parser, YieldOp)
        return cls.create(
            operands=[condition], result_types=types, regions=regions, attributes=parser.parse_optional_attr_dict()
        )

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands)
        print_branches(printer, self)

    def verify_(self) -> None:
        verify_branches(self, YieldOp)


@irdl_op_definition
class ForOp(IRDLOperation):
    name = "scf.for"
    lower = operand_def()
    upper = operand_def()
    step = operand_def()
    inits = var_operand_def()
    outputs = var_result_def()
    unsigned = opt_prop_def(UnitAttr, prop_name="unsignedCmp")
    body = region_def("single_block")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties = {"unsignedCmp": UnitAttr()} if parser.parse_optional_keyword("unsigned") else {}
        counter, bounds = parser.parse_argument(expect_type=False), []
        for lead in ("=", "to", "step"):
            parser.parse_characters(lead)
            bounds.append(parser.parse_unresolved_operand())
        pairs = parse_assignments(parser) if parser.parse_optional_keyword("iter_args") else []
        types = parse_result_types(parser)
        arguments, inits = resolve_assignments(parser, pairs, types)
        counter_type = parser.parse_type() if parser.parse_optional_punctuation(":") else IndexType()
        return cls.create(
            operands=[*(parser.resolve_operand(bound, counter_type) for bound in bounds), *inits],
            result_types=types,
            properties=properties,
            regions=[parse_body(parser, YieldOp, [counter.resolve(counter_type), *arguments])],
            attributes=parser.parse_optional_attr_dict(),
        )

    def print(self, printer: Printer) -> None:
        leads = (" unsigned" if self.unsigned else "", " =", " to", " step")
        for lead, value in zip(leads, (self.body.block.args[0], self.lower, self.upper, self.step), strict=True):
            printer.print_string(lead)
            print_operands(printer, [value])
        if self.inits:
            printer.print_string(" iter_args")
            print_assignments(printer, self.body.block, self.inits)
            printer.print_string(f" -> ({listed(self.result_types)})")
        printer.print_string(" " if isinstance(self.lower.type, IndexType) else f" : {self.lower.type} ")
        printer.print_region(self.body, False, False, print_block_terminators=bool(self.inits))
        printer.print_op_attributes(self.attributes)

    def verify_(self) -> None:
        counter = self.lower.type
        require(is_integer(counter) or isinstance(counter, IndexType), "needs integer or index bounds")
        require(
            self.operand_types == (counter,) * 3 + tuple(self.result_types),
            "has operand and result types that do not fit",
        )
        verify_region(self.body, (counter, *self.result_types), YieldOp, self.result_types)


@irdl_op_definition
class WhileOp(IRDLOperation):
    name = "scf.while"
    inits = var_operand_def()
    outputs = var_result_def()
    before = region_def("single_block")
    after = region_def("single_block")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        pairs = parse_assignments(parser)
        parser.parse_punctuation(":")
        signature = parser.parse_function_type()
        arguments, inits = resolve_assignments(parser, pairs, signature.inputs.data)
        before = parser.parse_region(arguments)
        parser.parse_keyword("do")
        regions = [before, parser.parse_region()]
        attributes = parser.parse_optional_attr_dict() if parser.parse_optional_keyword("attributes") else {}
        return cls.create(operands=inits, result_types=signature.outputs.data, regions=regions, attributes=attributes)

    def print(self, printer: Printer) -> None:
        if self.inits:
            printer.print_string(" ")
            print_assignments(printer, self.before.block, self.inits)
        printer.print_string(" : ")
        printer.print_operation_type(self)
        printer.print_string(" ")
        printer.print_region(self.before, print_entry_block_args=False)
        printer.print_string(" do ")
        printer.print_region(self.after)
        printer.print_op_attributes(self.attributes, print_keyword=True)

    def verify_(self) -> None:
        verify_region(self.before, self.operand_types, ConditionOp, (i1, *self.result_types))
        verify_region(self.after, self.result_types, YieldOp, self.operand_types)


Scf = Dialect("scf", [IfOp, ForOp, WhileOp, YieldOp, ConditionOp])
