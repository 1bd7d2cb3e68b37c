"""LLVM's functions and calls, which are a function and a call to everything else here."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from xdsl.dialects import func
from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseArrayBase,
    DictionaryAttr,
    FunctionType,
    StringAttr,
    SymbolRefAttr,
    i32,
)
from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.irdl import traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator
from xdsl.utils.hints import isa

from loomlog.dialect.graph import Attributes, dictionaries
from loomlog.dialect.syntax import (
    SEGMENTS,
    integers_of,
    parse_typed_operands,
    print_attributes,
    print_operands,
    print_typed_operands,
    require,
    segment_sizes,
    segments_of,
)
from loomlog.dialect.types import is_pointer
from loomlog.frontend.mlir.extensions.cf import BranchOp, Edge, keep_as_properties, parse_edge, print_edge
from loomlog.frontend.mlir.extensions.func import CallOp
from loomlog.frontend.mlir.extensions.llvm_attributes import OpaqueAttr, body_of
from loomlog.frontend.mlir.extensions.llvm_globals import AddressOfOp, LlvmGlobalOp
from loomlog.frontend.mlir.extensions.llvm_keywords import (
    CONVENTION,
    LINKAGE,
    TAIL_CALL,
    UNNAMED_ADDRESS,
    VISIBILITY,
    parse_comdat,
    parse_keywords,
    print_comdat,
    print_keywords,
)
from loomlog.frontend.mlir.extensions.llvm_types import LlvmFunctionType

__all__ = ["OPS", "AddressOfOp", "LlvmCallOp", "LlvmFuncOp", "LlvmGlobalOp", "LlvmReturnOp", "RefusedOp"]

_FUNCTION_KEYWORDS = (LINKAGE, VISIBILITY, UNNAMED_ADDRESS, CONVENTION)
_CALL_KEYWORDS = (CONVENTION, TAIL_CALL)
_SIDES = ("arg_attrs", "res_attrs")
_VARIADIC_TYPE, _BUNDLE_SIZES, _LLVM_TYPE = "var_callee_type", "op_bundle_sizes", "llvm_type"
_CALL_PROPERTIES = ("callee", "intrin", "CConv", "TailCallKind", _VARIADIC_TYPE, SEGMENTS, _BUNDLE_SIZES, *_SIDES)
_LOCAL = ("private", "internal", "linkonce", "linkonce_odr", "available_externally")

Typed = tuple[Attribute, Attributes]


def attributes_by_position(op: Operation, side: str, count: int) -> list[Attributes]:
    """Of each argument or result, as `side` is `arg_attrs` or `res_attrs`."""
    stated = op.properties.get(side) or op.attributes.get(side)
    return [entry.data for entry in stated] if isa(stated, ArrayAttr[DictionaryAttr]) else [{}] * count


def _parse_typed(parser: Parser) -> Typed:
    return parser.parse_type(), parser.parse_optional_attr_dict()


def _parse_results(parser: Parser) -> list[Typed]:
    listed = parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, lambda: _parse_typed(parser))
    return [(parser.parse_type(), {})] if listed is None else listed


def _sides(*sides: Sequence[Typed]) -> dict[str, Attribute]:
    found: dict[str, Attribute] = {}
    for name, side in zip(_SIDES, sides, strict=True):
        found |= dictionaries(name, [attributes for _, attributes in side])
    return found


def _print_typed(printer: Printer, op: Operation, side: str, types: Sequence[Attribute], named: bool = False) -> None:
    for position, attributes in enumerate(attributes_by_position(op, side, len(types))):
        printer.print_string(", " * bool(position))
        if named:
            printer.print_ssa_value(op.regions[0].blocks[0].args[position])
            printer.print_string(": ")
        printer.print_attribute(types[position])
        printer.print_op_attributes(attributes)


def _print_results(printer: Printer, op: Operation, types: Sequence[Attribute]) -> None:
    is_bare = len(types) == 1 and "res_attrs" not in op.properties
    with printer.delimited(" -> " + "(" * (not is_bare), ")" * (not is_bare)):
        _print_typed(printer, op, "res_attrs", types)


def _verify_sides(op: Operation, *counts: int) -> None:
    for side, count in zip(_SIDES, counts, strict=True):
        stated = op.properties.get(side)
        fits = stated is None or (isa(stated, ArrayAttr[DictionaryAttr]) and len(stated) == count)
        require(fits, f"needs '{side}' to be an array of {count} dictionaries")


class LlvmFuncOp(func.FuncOp):
    """Its `function_type` is a builtin one here, and `llvm_type` is what MLIR has under that name."""

    name = "llvm.func"

    @classmethod
    def of(
        cls,
        name: str,
        type: LlvmFunctionType,
        body: Region,
        linkage: str = "external",
        attributes: Mapping[str, Attribute] = {},
    ) -> Self:
        """A declaration has an empty region. `attributes` may have `arg_attrs` and `res_attrs`."""
        properties = {"sym_name": StringAttr(name), "function_type": type, "linkage": OpaqueAttr.of("linkage", linkage)}
        return cls.create(properties=properties, attributes=attributes, regions=[body])

    def __post_init__(self) -> None:
        keyed = [group.property for group in _FUNCTION_KEYWORDS]
        keep_as_properties(self, ("sym_name", "sym_visibility", "function_type", _LLVM_TYPE, "comdat", *_SIDES, *keyed))
        if isinstance(type := self.properties.get("function_type"), LlvmFunctionType):
            self.properties |= {_LLVM_TYPE: type, "function_type": FunctionType(type.inputs, type.outputs)}

    @property
    def generic_properties(self) -> dict[str, Attribute]:
        properties = dict(self.properties)
        return properties | {"function_type": properties.pop(_LLVM_TYPE)}

    @property
    def is_variadic(self) -> bool:
        type = self.properties[_LLVM_TYPE]
        return isinstance(type, LlvmFunctionType) and bool(type.variadic.data)

    @property
    def is_local(self) -> bool:
        """Whether other modules cannot count on calling this definition."""
        return body_of(self.properties.get("linkage")) in _LOCAL

    def takes(self, arguments: Sequence[Attribute], results: Sequence[Attribute]) -> bool:
        fixed = arguments[: len(self.function_type.inputs)] if self.is_variadic else arguments
        return self.function_type == FunctionType.from_lists(fixed, results)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def parameter() -> None:
            if parser.parse_optional_punctuation("..."):
                variadic.append(True)
            elif argument := parser.parse_optional_argument():
                arguments.append(argument)
                inputs.append((argument.type, parser.parse_optional_attr_dict()))
                parser.parse_optional_location()
            else:
                inputs.append(_parse_typed(parser))

        arguments, inputs, variadic = list[Parser.Argument](), list[Typed](), list[bool]()
        properties = parse_keywords(parser, _FUNCTION_KEYWORDS) | {"sym_name": parser.parse_symbol_name()}
        parser.parse_comma_separated_list(parser.Delimiter.PAREN, parameter)
        position, results = parser.pos, _parse_results(parser) if parser.parse_optional_punctuation("->") else []
        if len(results) > 1:
            parser.raise_error("expected at most one result", position)
        if parser.parse_optional_keyword("vscale_range"):
            least, most = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parser.parse_integer)
            properties["vscale_range"] = OpaqueAttr.of("vscale_range", f"minRange = {least}, maxRange = {most}")
        properties |= parse_comdat(parser) | _sides(inputs, results)
        types = ([type for type, _ in side] for side in (inputs, results))
        properties["function_type"] = LlvmFunctionType.of(*types, variadic=bool(variadic))
        attributes = parser.parse_optional_attr_dict() if parser.parse_optional_keyword("attributes") else {}
        body = parser.parse_optional_region(arguments or None) or Region()
        return cls.create(properties=properties, attributes=attributes, regions=[body])

    def print(self, printer: Printer) -> None:
        print_keywords(printer, self, [group for group in _FUNCTION_KEYWORDS if not self._is_default(group.property)])
        printer.print_string(" ")
        printer.print_symbol_name(self.sym_name)
        inputs, results = self.function_type.inputs.data, self.function_type.outputs.data
        with printer.in_parens():
            _print_typed(printer, self, "arg_attrs", inputs, named=not self.is_declaration)
            printer.print_string(f"{', ' * bool(inputs)}..." * self.is_variadic)
        if results:
            _print_results(printer, self, results)
        print_comdat(printer, self)
        visibility = {"sym_visibility": self.sym_visibility} if self.sym_visibility else {}
        printer.print_op_attributes(dict(sorted((self.attributes | visibility).items())), print_keyword=True)
        if not self.is_declaration:
            printer.print_string(" ")
            printer.print_region(self.body, print_entry_block_args=False)

    def _is_default(self, property: str) -> bool:
        return body_of(self.properties.get(property)) in ("external", "ccc")

    def verify_(self) -> None:
        require(isinstance(self.properties.get("sym_name"), StringAttr), "requires attribute 'sym_name'")
        require(_LLVM_TYPE in self.properties, "needs a 'function_type' that is an '!llvm.func'")
        require(len(self.regions) == 1 and not self.operands and not self.results, "expects only one region")
        inputs = self.function_type.inputs.data
        require(self.is_declaration or self.body.blocks[0].arg_types == inputs, "has the wrong arguments")
        _verify_sides(self, len(inputs), len(self.function_type.outputs))


class LlvmReturnOp(func.ReturnOp):
    name = "llvm.return"

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        attributes = parser.parse_optional_attr_dict()
        return cls.create(operands=parse_typed_operands(parser), attributes=attributes)

    def print(self, printer: Printer) -> None:
        print_attributes(printer, self)
        printer.print_string(" " * bool(self.operands))
        print_typed_operands(printer, self.operands)

    def verify_(self) -> None:
        parent = self.parent_op()
        if isinstance(parent, LlvmGlobalOp):
            require(self.operand_types == (parent.type,), "does not fit the type of the global")
        elif isinstance(parent, func.FuncOp):
            require(self.operand_types == parent.function_type.outputs.data, "does not fit the function's result type")
        else:
            require(parent and parent.name == "llvm.mlir.alias", "expects parent op 'llvm.func'")


class _Call(Operation):
    """`KEYWORDS CALLEE(%arguments) EDGES vararg(TYPE) {..} : (TYPES) -> TYPE`"""

    def __post_init__(self) -> None:
        keep_as_properties(self, _CALL_PROPERTIES)
        self.properties.setdefault(SEGMENTS, segment_sizes([self.operands, ()]))
        self.properties.setdefault(_BUNDLE_SIZES, DenseArrayBase.from_list(i32, []))

    @property
    def is_indirect(self) -> bool:
        """Then the first operand is the callee."""
        return "callee" not in self.properties and "intrin" not in self.properties

    @property
    def call_operands(self) -> Sequence[SSAValue]:
        return self.operands[: (integers_of(self.properties[SEGMENTS]) or [0])[0]]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position, properties = parser.pos, parse_keywords(parser, _CALL_KEYWORDS)
        pointer = parser.parse_optional_unresolved_operand()
        if not pointer and issubclass(cls, CallIntrinsicOp):
            properties["intrin"] = StringAttr(parser.parse_str_literal())
        elif not pointer:
            properties["callee"] = SymbolRefAttr(parser.parse_symbol_name())
        named, edges = parser.parse_op_args_list(), list[Edge]()
        for word in ("to", "unwind") if issubclass(cls, InvokeOp) else ():
            parser.parse_keyword(word)
            edges.append(parse_edge(parser))
        if parser.parse_optional_keyword("vararg"):
            with parser.in_parens():
                properties[_VARIADIC_TYPE] = parser.parse_type()
        attributes, operands = parser.parse_optional_attr_dict(), list[SSAValue]()
        parser.parse_punctuation(":")
        if pointer:
            operands.append(parser.resolve_operand(pointer, parser.parse_type()))
            parser.parse_punctuation(",")
        inputs = parser.parse_comma_separated_list(parser.Delimiter.PAREN, lambda: _parse_typed(parser))
        parser.parse_punctuation("->")
        results = _parse_results(parser)
        operands += parser.resolve_operands(named, [type for type, _ in inputs], position)
        properties[SEGMENTS] = segment_sizes([operands, *(edge.arguments for edge in edges), ()])
        return cls.create(
            operands=[*operands, *(value for edge in edges for value in edge.arguments)],
            result_types=[type for type, _ in results],
            properties=properties | _sides(inputs, results),
            attributes=attributes,
            successors=[edge.target for edge in edges],
        )

    def print(self, printer: Printer) -> None:
        pointer, arguments = self.call_operands[: self.is_indirect], self.call_operands[self.is_indirect :]
        print_keywords(printer, self, _CALL_KEYWORDS[body_of(self.properties.get("CConv")) == "ccc" :])
        print_operands(printer, pointer)
        printer.print_string("" if pointer else f" {self.properties.get('callee') or self.properties['intrin']}")
        printer.print_operands(arguments)
        for word, edge in zip(("to", "unwind"), self.edges if isinstance(self, InvokeOp) else (), strict=False):
            printer.print_string(f" {word} ")
            print_edge(printer, edge)
        printer.print_string(f" vararg({type})" if (type := self.properties.get(_VARIADIC_TYPE)) else "")
        print_attributes(printer, self)
        with printer.delimited(f" : {pointer[0].type}, (" if pointer else " : (", ")"):
            _print_typed(printer, self, "arg_attrs", [argument.type for argument in arguments])
        _print_results(printer, self, self.result_types)

    def verify_(self) -> None:
        require(not segments_of(self, 2 + len(self.successors))[-1], "is supported only without operand bundles")
        require(len(self.results) <= 1 and not self.regions, "expects at most one result, and no regions")
        if self.is_indirect:
            require(self.call_operands and is_pointer(self.operands[0].type), "needs a 'callee', or a pointer to call")
        else:
            stated = self.properties.get("callee"), self.properties.get("intrin")
            require(isinstance(stated[0], SymbolRefAttr) or isinstance(stated[1], StringAttr), "has an invalid callee")
        _verify_sides(self, len(self.call_operands) - self.is_indirect, len(self.results))


class LlvmCallOp(_Call, CallOp):
    name = "llvm.call"

    @classmethod
    def of(
        cls,
        callee: str,
        arguments: Sequence[SSAValue],
        types: Sequence[Attribute],
        attributes: Mapping[str, Attribute] = {},
    ) -> "LlvmCallOp":
        properties = {"callee": SymbolRefAttr(callee)}
        return super().create(operands=arguments, result_types=types, properties=properties, attributes=attributes)

    @classmethod
    def create(cls, **parts: Any) -> Any:
        """MLIR has one name for both kinds of call."""
        is_direct = any("callee" in parts.get(name, ()) for name in ("properties", "attributes"))
        return super().create(**parts) if is_direct else IndirectCallOp.create(**parts)


class IndirectCallOp(_Call):
    name = "llvm.call"
    traits = traits_def()


class CallIntrinsicOp(_Call):
    """A call of an intrinsic for which MLIR has no op."""

    name = "llvm.call_intrinsic"
    traits = traits_def()

    @classmethod
    def of(
        cls,
        name: str,
        arguments: Sequence[SSAValue],
        types: Sequence[Attribute],
        attributes: Mapping[str, Attribute] = {},
    ) -> Self:
        """`name` is LLVM's, such as `llvm.fptosi.sat.i32.f32`."""
        properties = {"intrin": StringAttr(name)}
        return cls.create(operands=arguments, result_types=types, properties=properties, attributes=attributes)

    @property
    def intrinsic(self) -> str:
        name = self.properties["intrin"]
        assert isinstance(name, StringAttr)
        return name.data


class InvokeOp(_Call, BranchOp):
    """Its edges are those for a return and for an exception."""

    name = "llvm.invoke"
    traits = traits_def(IsTerminator())

    @property
    def passed(self) -> Sequence[Sequence[SSAValue]]:
        return segments_of(self, 4)[1:3]

    def verify_(self) -> None:
        self.verify_edges()
        super().verify_()


class RefusedOp(Operation):
    """Stands for what cannot be lowered, so that all such places of a function can be reported together."""

    name = "loomlog.refused"
    traits = traits_def()

    @classmethod
    def of(
        cls, operands: Sequence[SSAValue], types: Sequence[Attribute], message: str, help: str | None = None
    ) -> Self:
        texts: Mapping[str, Attribute] = {"message": StringAttr(message)} | ({"help": StringAttr(help)} if help else {})
        return cls.create(operands=operands, result_types=types, properties=texts)

    @property
    def message(self) -> str:
        return self._text("message") or ""

    @property
    def help(self) -> str | None:
        return self._text("help")

    def _text(self, name: str) -> str | None:
        text = self.properties.get(name)
        return text.data if isinstance(text, StringAttr) else None


OPS: list[type[Operation]] = [LlvmFuncOp, LlvmReturnOp, LlvmCallOp, CallIntrinsicOp, InvokeOp]
