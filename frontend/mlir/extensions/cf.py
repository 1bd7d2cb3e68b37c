"""Branches between blocks, of the dialects `cf` and `llvm`."""

from collections.abc import Sequence
from itertools import accumulate, chain, pairwise
from typing import NamedTuple, Self

from xdsl.dialects.builtin import DenseArrayBase, IntegerType, VectorType, i1, i32
from xdsl.ir import Block, Operation, SSAValue
from xdsl.irdl import traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator

from loomlog.dialect.syntax import (
    SEGMENTS,
    integers_of,
    parse_typed_operands,
    print_attributes,
    print_mixed,
    print_operands,
    print_typed_operands,
    require,
    segment_sizes,
    segments_of,
    take_inherent,
)
from loomlog.frontend.mlir.literals import DenseAttr

_WEIGHTS, _CASES, _CASE_SEGMENTS = "branch_weights", "case_values", "case_operand_segments"


class Edge(NamedTuple):
    target: Block
    arguments: Sequence[SSAValue]


def parse_edge(parser: Parser) -> Edge:
    target = parser.parse_successor()
    if not parser.parse_optional_punctuation("("):
        return Edge(target, ())
    arguments = parse_typed_operands(parser)
    parser.parse_punctuation(")")
    return Edge(target, arguments)


def print_edge(printer: Printer, edge: Edge) -> None:
    printer.print_block_name(edge.target)
    if edge.arguments:
        with printer.in_parens():
            print_typed_operands(printer, edge.arguments)


def keep_as_properties(op: Operation, names: Sequence[str]) -> None:
    """The others are kept among the attributes, where MLIR also finds them."""
    take_inherent(op, names)
    op.attributes |= {name: op.properties.pop(name) for name in [*op.properties] if name not in names}


class BranchOp(Operation):
    traits = traits_def(IsTerminator())

    def __post_init__(self) -> None:
        keep_as_properties(self, (SEGMENTS, _CASES, _CASE_SEGMENTS))

    @property
    def passed(self) -> Sequence[Sequence[SSAValue]]:
        """To each successor."""
        raise NotImplementedError

    @property
    def edges(self) -> list[Edge]:
        return [Edge(*pair) for pair in zip(self.successors, self.passed, strict=True)]

    def verify_(self) -> None:
        require(not self.regions and not self.results, "expects no regions and no results")
        self.verify_edges()

    def verify_edges(self) -> None:
        require(len(self.successors) == len(self.passed), f"expects {len(self.passed)} successors")
        for number, (target, arguments) in enumerate(self.edges):
            types = tuple(argument.type for argument in arguments)
            require(types == target.arg_types, f"gives successor {number} operands that do not fit its arguments")
            require(target.prev_block, "cannot branch to the entry block")

    def _with_attributes(self, parser: Parser) -> Self:
        self.attributes |= parser.parse_optional_attr_dict()
        return self


class JumpOp(BranchOp):
    name = "cf.br"

    @classmethod
    def of(cls, edge: Edge) -> Self:
        return cls.create(operands=edge.arguments, successors=[edge.target])

    @property
    def passed(self) -> Sequence[Sequence[SSAValue]]:
        return [tuple(self.operands)]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.of(parse_edge(parser))._with_attributes(parser)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        print_edge(printer, *self.edges)
        print_attributes(printer, self)


class ConditionalOp(BranchOp):
    name = "cf.cond_br"

    @classmethod
    def of(cls, condition: SSAValue, then: Edge, otherwise: Edge) -> Self:
        groups = [[condition], then.arguments, otherwise.arguments]
        return cls.create(
            operands=[*chain(*groups)],
            successors=[then.target, otherwise.target],
            properties={SEGMENTS: segment_sizes(groups)},
        )

    @property
    def passed(self) -> Sequence[Sequence[SSAValue]]:
        return segments_of(self, 3)[1:]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        condition, weights = parser.resolve_operand(parser.parse_unresolved_operand(), i1), None
        if parser.parse_optional_keyword("weights"):
            with parser.in_parens():
                weights = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_integer)
        parser.parse_punctuation(",")
        then = parse_edge(parser)
        parser.parse_punctuation(",")
        op = cls.of(condition, then, parse_edge(parser))._with_attributes(parser)
        op.attributes |= {_WEIGHTS: DenseArrayBase.from_list(i32, weights)} if weights else {}
        return op

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands[:1])
        if weights := integers_of(self.attributes.get(_WEIGHTS)):
            with printer.delimited(" weights(", ")"):
                print_mixed(printer, weights)
        printer.print_string(", ")
        printer.print_list(self.edges, lambda edge: print_edge(printer, edge))
        printer.print_op_attributes(self.attributes, reserved_attr_names=[_WEIGHTS])

    def verify_(self) -> None:
        require([value.type for value in segments_of(self, 3)[0]] == [i1], "needs one condition of the type 'i1'")
        super().verify_()


class SwitchOp(BranchOp):
    name = "cf.switch"

    @classmethod
    def of(cls, selector: SSAValue, default: Edge, cases: Sequence[int], edges: Sequence[Edge]) -> Self:
        groups = [[selector], default.arguments, [value for edge in edges for value in edge.arguments]]
        properties = {SEGMENTS: segment_sizes(groups), _CASE_SEGMENTS: segment_sizes(edge.arguments for edge in edges)}
        if cases:
            properties[_CASES] = DenseAttr.of(VectorType(selector.type, [len(cases)]), cases)
        successors = [edge.target for edge in (default, *edges)]
        return cls.create(operands=[*chain(*groups)], successors=successors, properties=properties)

    @property
    def cases(self) -> list[int]:
        """With their signs."""
        stated = self.properties.get(_CASES)
        return stated.numbers() if isinstance(stated, DenseAttr) else []

    @property
    def passed(self) -> Sequence[Sequence[SSAValue]]:
        _, default, others = segments_of(self, 3)
        sizes = integers_of(self.properties.get(_CASE_SEGMENTS)) or []
        require(sum(sizes) == len(others) and min(sizes, default=0) >= 0, f"has invalid '{_CASE_SEGMENTS}'")
        return [default, *(others[start:end] for start, end in pairwise(accumulate(sizes, initial=0)))]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position, named = parser.pos, parser.parse_unresolved_operand()
        parser.parse_punctuation(":")
        selector = parser.resolve_operand(named, parser.parse_type())
        if not isinstance(selector.type, IntegerType):
            parser.raise_error("expected an integer to switch on", position)
        parser.parse_punctuation(",")
        default, cases, edges = cls._parse_default(parser), list[int](), []
        while not parser.parse_optional_punctuation("]"):
            if cases or cls is SwitchOp:
                parser.parse_punctuation(",")
            cases.append(parser.parse_integer())
            parser.parse_punctuation(":")
            edges.append(parse_edge(parser))
        return cls.of(selector, default, cases, edges)._with_attributes(parser)

    @staticmethod
    def _parse_default(parser: Parser) -> Edge:
        for text in ("[", "default", ":"):
            parser.parse_characters(text)
        return parse_edge(parser)

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands[:1])
        printer.print_string(f" : {self.operands[0].type}, ")
        entries = [*zip(("default", *self.cases), self.edges, strict=True)]
        if type(self) is not SwitchOp:
            print_edge(printer, entries.pop(0)[1])
            printer.print_string(" ")
        with printer.delimited("[", "\n]"), printer.indented():
            for position, (case, edge) in enumerate(entries):
                printer.print_string(f"{',' * bool(position)}\n{case}: ")
                print_edge(printer, edge)
        print_attributes(printer, self)

    def verify_(self) -> None:
        selectors, stated = segments_of(self, 3)[0], self.properties.get(_CASES)
        require(len(selectors) == 1 and isinstance(selectors[0].type, IntegerType), "needs one integer to switch on")
        fits = stated is None or (isinstance(stated, DenseAttr) and stated.type.element_type == selectors[0].type)
        require(fits and len(self.cases) == len(self.passed) - 1, "needs one value of its type for each case")
        super().verify_()


class UnreachableOp(BranchOp):
    name = "ub.unreachable"

    @classmethod
    def of(cls) -> Self:
        return cls.create()

    @property
    def passed(self) -> Sequence[Sequence[SSAValue]]:
        return []

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.of()._with_attributes(parser)

    def print(self, printer: Printer) -> None:
        print_attributes(printer, self)


class LlvmJumpOp(JumpOp):
    name = "llvm.br"


class LlvmConditionalOp(ConditionalOp):
    name = "llvm.cond_br"


class LlvmSwitchOp(SwitchOp):
    name = "llvm.switch"

    @staticmethod
    def _parse_default(parser: Parser) -> Edge:
        default = parse_edge(parser)
        parser.parse_punctuation("[")
        return default


class LlvmUnreachableOp(UnreachableOp):
    name = "llvm.unreachable"


OPS: list[type[Operation]] = [
    *(JumpOp, ConditionalOp, SwitchOp, UnreachableOp),
    *(LlvmJumpOp, LlvmConditionalOp, LlvmSwitchOp, LlvmUnreachableOp),
]
