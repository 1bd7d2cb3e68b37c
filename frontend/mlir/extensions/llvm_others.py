"""The ops of `llvm` that are only read and printed, and have a syntax of their own."""

from collections.abc import Sequence
from itertools import accumulate, chain, pairwise
from typing import Self

from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, StringAttr, UnitAttr, i1, i64
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.irdl import traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsolatedFromAbove, IsTerminator, NoTerminator

from loomlog.dialect.syntax import (
    integer_of,
    integers_of,
    parse_choice,
    parse_operands,
    parse_typed_operands,
    print_attributes,
    print_operands,
    print_tail,
    print_typed_operands,
    require,
    segment_sizes,
)
from loomlog.frontend.mlir.extensions.cf import BranchOp, UnreachableOp, keep_as_properties, parse_edge, print_edge
from loomlog.frontend.mlir.extensions.llvm_attributes import OpaqueAttr
from loomlog.frontend.mlir.extensions.llvm_formats import FormattedOp
from loomlog.frontend.mlir.extensions.llvm_globals import bytes_of
from loomlog.frontend.mlir.extensions.llvm_keywords import (
    LINKAGE,
    THREAD_LOCAL,
    UNNAMED_ADDRESS,
    VISIBILITY,
    parse_keywords,
    print_keywords,
)

_SELECTIONS = ("any", "exactmatch", "largest", "nodeduplicate", "samesize")
_ASM_FLAGS, _ASM_DIALECTS = ("has_side_effects", "is_align_stack"), ("att", "intel")
_ALIAS_KEYWORDS = (LINKAGE, VISIBILITY, THREAD_LOCAL, UNNAMED_ADDRESS)


def _groups(values: Sequence[SSAValue], sizes: Attribute | None) -> list[Sequence[SSAValue]]:
    counts = integers_of(sizes) or []
    require(sum(counts) == len(values) and min(counts, default=0) >= 0, "has sizes that do not fit its operands")
    return [values[start:end] for start, end in pairwise(accumulate(counts, initial=0))]


class _SymbolOp(Operation):
    traits = traits_def()

    def print_name(self, printer: Printer) -> None:
        name = self.properties["sym_name"]
        assert isinstance(name, StringAttr)
        printer.print_string(" ")
        printer.print_symbol_name(name)

    def verify_(self) -> None:
        require(isinstance(self.properties.get("sym_name"), StringAttr), "requires attribute 'sym_name'")


class ComdatOp(_SymbolOp):
    name = "llvm.comdat"
    traits = traits_def(NoTerminator())

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name, body = parser.parse_symbol_name(), parser.parse_region()
        if not body.blocks:
            body.add_block(Block())
        return cls.create(properties={"sym_name": name}, regions=[body], attributes=parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        self.print_name(printer)
        for region in self.regions:
            printer.print_string(" ")
            printer.print_region(region, print_empty_block=False)
        print_attributes(printer, self)


class ComdatSelectorOp(_SymbolOp):
    name = "llvm.comdat_selector"

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name, selection = parser.parse_symbol_name(), IntegerAttr(parse_choice(parser, _SELECTIONS), i64)
        attributes = parser.parse_optional_attr_dict()
        return cls.create(properties={"sym_name": name, "comdat": selection}, attributes=attributes)

    def print(self, printer: Printer) -> None:
        self.print_name(printer)
        printer.print_string(f" {_SELECTIONS[integer_of(self.properties['comdat']) or 0]}")
        print_attributes(printer, self)

    def verify_(self) -> None:
        super().verify_()
        require(integer_of(self.properties.get("comdat")) in range(len(_SELECTIONS)), "has an invalid 'comdat'")


class AliasOp(_SymbolOp):
    """Its region gives the address that it stands for."""

    name = "llvm.mlir.alias"
    traits = traits_def(IsolatedFromAbove())

    def __post_init__(self) -> None:
        keep_as_properties(self, ("sym_name", "alias_type", *(group.property for group in _ALIAS_KEYWORDS)))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties = parse_keywords(parser, _ALIAS_KEYWORDS) | {"sym_name": parser.parse_symbol_name()}
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        properties["alias_type"] = parser.parse_type()
        return cls.create(properties=properties, attributes=attributes, regions=[parser.parse_region()])

    def print(self, printer: Printer) -> None:
        print_keywords(printer, self, _ALIAS_KEYWORDS)
        self.print_name(printer)
        print_tail(printer, self, [self.properties["alias_type"]])
        printer.print_string(" ")
        printer.print_region(self.regions[0])

    def verify_(self) -> None:
        super().verify_()
        require("alias_type" in self.properties, "requires attribute 'alias_type'")
        require(len(self.regions) == 1 and self.regions[0].blocks, "needs a body")


class AssumeOp(Operation):
    name = "llvm.intr.assume"
    traits = traits_def()

    def __post_init__(self) -> None:
        keep_as_properties(self, ("op_bundle_sizes", "op_bundle_tags"))
        self.properties.setdefault("op_bundle_sizes", segment_sizes([]))

    @property
    def bundles(self) -> list[tuple[Attribute, Sequence[SSAValue]]]:
        tags, groups = (
            self.properties.get("op_bundle_tags"),
            _groups(self.operands[1:], self.properties["op_bundle_sizes"]),
        )
        return [*zip(tags.data if isinstance(tags, ArrayAttr) else (), groups, strict=True)]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def bundle() -> tuple[Attribute, Sequence[SSAValue]]:
            tag = StringAttr(parser.parse_str_literal())
            with parser.in_parens():
                return tag, parse_typed_operands(parser)

        condition = parser.resolve_operand(parser.parse_unresolved_operand(), i1)
        bundles = parser.parse_optional_comma_separated_list(parser.Delimiter.SQUARE, bundle) or []
        parser.parse_punctuation(":")
        parser.parse_keyword("i1")
        properties = {"op_bundle_sizes": segment_sizes(values for _, values in bundles)}
        properties |= {"op_bundle_tags": ArrayAttr(tag for tag, _ in bundles)} if bundles else {}
        operands = [condition, *chain(*(values for _, values in bundles))]
        return cls.create(operands=operands, properties=properties, attributes=parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands[:1])
        for position, (tag, values) in enumerate(self.bundles):
            with printer.delimited(f"{', ' if position else ' ['}{tag}(", ")"):
                print_typed_operands(printer, values)
        printer.print_string(f"{']' * bool(self.bundles)} : i1")
        print_attributes(printer, self)

    def verify_(self) -> None:
        require(self.operand_types[:1] == (i1,) and not self.results, "takes an 'i1', and gives nothing")
        require(all(isinstance(tag, StringAttr) for tag, _ in self.bundles), "needs strings as its tags")


class InlineAssemblyOp(Operation):
    name = "llvm.inline_asm"
    traits = traits_def()

    def __post_init__(self) -> None:
        keep_as_properties(self, ("asm_string", "constraints", "asm_dialect", *_ASM_FLAGS))

    @property
    def template(self) -> bytes:
        return bytes_of(self.properties["asm_string"]) or b""

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def is_given(name: str) -> bool:
            return bool(parser.parse_optional_keyword(name) and parser.parse_punctuation("="))

        stated: dict[str, Attribute] = {flag: UnitAttr() for flag in _ASM_FLAGS if parser.parse_optional_keyword(flag)}
        if is_given("tail_call_kind"):
            with parser.in_angle_brackets():
                stated["tail_call_kind"] = OpaqueAttr.of("tailcallkind", parser.parse_identifier())
        if is_given("asm_dialect"):
            stated["asm_dialect"] = IntegerAttr(parse_choice(parser, _ASM_DIALECTS), i64)
        if is_given("operand_attrs"):
            stated["operand_attrs"] = parser.parse_attribute()
        stated |= parser.parse_optional_attr_dict()
        stated["asm_string"] = parser.parse_attribute()
        parser.parse_punctuation(",")
        stated["constraints"] = StringAttr(parser.parse_str_literal())
        position, named = parser.pos, parse_operands(parser)
        parser.parse_punctuation(":")
        signature = parser.parse_function_type()
        operands = parser.resolve_operands(named, signature.inputs.data, position)
        return cls.create(operands=operands, result_types=signature.outputs.data, attributes=stated)

    def print(self, printer: Printer) -> None:
        printer.print_string("".join(f" {flag}" for flag in _ASM_FLAGS if flag in self.properties))
        if (dialect := integer_of(self.properties.get("asm_dialect"))) is not None:
            printer.print_string(f" asm_dialect = {_ASM_DIALECTS[dialect]}")
        print_attributes(printer, self)
        printer.print_string(f" {self.properties['asm_string']}, {self.properties['constraints']}")
        print_operands(printer, self.operands)
        printer.print_string(" : ")
        printer.print_operation_type(self)

    def verify_(self) -> None:
        for name in ("asm_string", "constraints"):
            require(bytes_of(self.properties.get(name)) is not None, f"requires attribute '{name}'")
        require(integer_of(self.properties.get("asm_dialect")) in (None, 0, 1), "has an invalid 'asm_dialect'")


class LandingPadOp(Operation):
    name = "llvm.landingpad"
    traits = traits_def()

    def __post_init__(self) -> None:
        keep_as_properties(self, ["cleanup"])

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties, clauses = (
            {"cleanup": UnitAttr()} if parser.parse_optional_keyword("cleanup") else {},
            list[SSAValue](),
        )
        while parser.parse_optional_punctuation("("):
            parse_choice(parser, ("catch", "filter"))
            clauses += parse_typed_operands(parser)
            parser.parse_punctuation(")")
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        type = parser.parse_type()
        return cls.create(operands=clauses, result_types=[type], properties=properties, attributes=attributes)

    def print(self, printer: Printer) -> None:
        printer.print_string(" cleanup" * ("cleanup" in self.properties))
        for clause in self.operands:
            with printer.delimited(f" ({'filter' if clause.type.name == 'llvm.array' else 'catch'} ", ")"):
                print_typed_operands(printer, [clause])
        print_tail(printer, self, self.result_types)

    def verify_(self) -> None:
        require(len(self.results) == 1, "expects one result")


class ResumeOp(FormattedOp, UnreachableOp):
    """It is never reached, as whatever could throw is refused."""

    name = "llvm.resume"
    traits = traits_def(IsTerminator())
    FORMAT = " %0 {} : T0"


class IndirectBranchOp(BranchOp):
    name = "llvm.indirectbr"

    @property
    def passed(self) -> Sequence[Sequence[SSAValue]]:
        return _groups(self.operands[1:], self.attributes.get("indbr_operand_segments"))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        named = parser.parse_unresolved_operand()
        parser.parse_punctuation(":")
        address = parser.resolve_operand(named, parser.parse_type())
        parser.parse_punctuation(",")
        edges = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, lambda: parse_edge(parser))
        sizes = {"indbr_operand_segments": segment_sizes(edge.arguments for edge in edges)}
        return cls.create(
            operands=[address, *chain(*(edge.arguments for edge in edges))],
            successors=[edge.target for edge in edges],
            attributes=sizes | parser.parse_optional_attr_dict(),
        )

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands[:1])
        with printer.delimited(f" : {self.operands[0].type}, [", "]"):
            printer.print_list(self.edges, lambda edge: print_edge(printer, edge))
        printer.print_op_attributes(self.attributes, reserved_attr_names=["indbr_operand_segments"])

    def verify_(self) -> None:
        require(self.operands, "needs an address")
        super().verify_()


OPS: list[type[Operation]] = [
    *(ComdatOp, ComdatSelectorOp, AliasOp, AssumeOp, InlineAssemblyOp, LandingPadOp, ResumeOp, IndirectBranchOp),
]
