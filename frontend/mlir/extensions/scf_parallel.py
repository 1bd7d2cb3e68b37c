"""The `scf` ops whose iterations are lanes: they have no order."""

from typing import Self

from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseArrayBase, IndexType, i64
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    region_def,
    traits_def,
    var_operand_def,
    var_region_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasParent, IsTerminator, NoTerminator

from loomlog.dialect.syntax import (
    SEGMENTS,
    integers_of,
    listed,
    mixed,
    parse_mixed,
    parse_operands,
    parse_types,
    print_attributes,
    print_mixed,
    require,
    segment_sizes,
    segments_of,
    take_inherent,
)
from loomlog.frontend.mlir.extensions.scf import (
    parse_assignments,
    parse_body,
    parse_result_types,
    print_assignments,
    resolve_assignments,
    verify_region,
)

MAPPING = "mapping"


def _parse_counters(parser: Parser) -> list[Parser.Argument]:
    return parser.parse_comma_separated_list(
        parser.Delimiter.PAREN, lambda: parser.parse_argument(expect_type=False).resolve(IndexType())
    )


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

    @property
    def bounds(self) -> list[list[int | SSAValue]]:
        """The lower bounds, the upper bounds and the steps."""
        return [[*self.lower], [*self.upper], [*self.steps]]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def bounds(lead: str) -> list[SSAValue]:
            parser.parse_characters(lead)
            return parser.parse_comma_separated_list(parser.Delimiter.PAREN, lambda: parser.parse_operand(IndexType()))

        counters = _parse_counters(parser)
        ranges, inits = [bounds(lead) for lead in ("=", "to", "step")], []
        if parser.parse_optional_keyword("init"):
            inits = parser.parse_op_args_list()
        types = parse_result_types(parser)
        return cls.build(
            operands=[*ranges, parser.resolve_operands(inits, types, parser.pos)],
            result_types=[types],
            regions=[parse_body(parser, ReduceOp, counters)],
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


class InParallelOp(Operation):
    name = "scf.forall.in_parallel"
    traits = traits_def(IsTerminator(), NoTerminator())

    def __post_init__(self) -> None:
        if not self.regions:
            self.add_region(Region())
        if not self.regions[0].blocks:
            self.regions[0].add_block(Block())

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.create(regions=[parser.parse_region()], attributes=parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_region(self.regions[0], print_empty_block=False)
        printer.print_op_attributes(self.attributes)

    def verify_(self) -> None:
        require(isinstance(self.parent_op(), ForallOp), "expects parent op 'scf.forall'")


class ForallOp(Operation):
    name = "scf.forall"
    traits = traits_def()
    _BOUNDS = ("staticLowerBound", "staticUpperBound", "staticStep")

    def __post_init__(self) -> None:
        take_inherent(self, (*self._BOUNDS, SEGMENTS, MAPPING))

    @property
    def bounds(self) -> list[list[int | SSAValue]]:
        stated = [integers_of(self.properties.get(name)) or [] for name in self._BOUNDS]
        dynamic = segments_of(self, 4)[:3]
        counts = [numbers.count(DYNAMIC_INDEX) for numbers in stated]
        require(counts == [*map(len, dynamic)], "needs one operand for each dynamic bound")
        return [*map(mixed, stated, dynamic)]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def bounds(lead: str) -> tuple[list[int], list[SSAValue]]:
            parser.parse_characters(lead)
            return parse_mixed(parser, parser.Delimiter.PAREN)

        counters = _parse_counters(parser)
        if parser.parse_optional_keyword("in"):
            upper = parse_mixed(parser, parser.Delimiter.PAREN)
            ranges = [([0] * len(counters), []), upper, ([1] * len(counters), [])]
        else:
            ranges = [bounds(lead) for lead in ("=", "to", "step")]
        pairs = parse_assignments(parser) if parser.parse_optional_keyword("shared_outs") else []
        types = parse_result_types(parser)
        arguments, shared = resolve_assignments(parser, pairs, types)
        groups = [*(dynamic for _, dynamic in ranges), shared]
        stated = [DenseArrayBase.from_list(i64, numbers) for numbers, _ in ranges]
        return cls.create(
            operands=[operand for group in groups for operand in group],
            result_types=types,
            properties={**dict(zip(cls._BOUNDS, stated, strict=True)), SEGMENTS: segment_sizes(groups)},
            regions=[parse_body(parser, InParallelOp, [*counters, *arguments])],
            attributes=parser.parse_optional_attr_dict(),
        )

    def print(self, printer: Printer) -> None:
        block, (lower, upper, steps) = self.regions[0].block, self.bounds
        is_normal = set(lower) <= {0} and set(steps) <= {1}
        groups = {" in ": upper} if is_normal else {" = ": lower, " to ": upper, " step ": steps}
        for lead, entries in {" ": block.args[: len(upper)], **groups}.items():
            printer.print_string(lead)
            print_mixed(printer, entries, "()")
        if self.results:
            printer.print_string(" shared_outs")
            print_assignments(printer, block, segments_of(self, 4)[3])
            printer.print_string(f" -> ({listed(self.result_types)})")
        printer.print_string(" ")
        printer.print_region(self.regions[0], False, False, print_block_terminators=bool(self.results))
        print_attributes(printer, self, [MAPPING])

    def verify_(self) -> None:
        (rank, *others), shared = map(len, self.bounds), segments_of(self, 4)[3]
        require(others == [rank] * 2 and len(self.regions) == 1, "needs two bounds and a step for each counter")
        require(
            self.operand_types[len(self.operands) - len(shared) :] == self.result_types, "needs an output per result"
        )
        verify_region(self.regions[0], (*[IndexType()] * rank, *self.result_types), InParallelOp, ())


PARALLEL = (ParallelOp, ForallOp)
OPS: list[type[Operation]] = [*PARALLEL, ReduceOp, ReduceReturnOp, InParallelOp]
