"""Makes what `mlir-translate --import-llvm` would, of some functions and of the symbols that they use."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence

from xdsl.dialects.builtin import BytesAttr, IntegerAttr, ModuleOp, StringAttr, UnitAttr, i32, i64
from xdsl.ir import Attribute, Block, Operation, Region

from loomlog.diagnostics import Span
from loomlog.dialect.data_layout import DATA_LAYOUT, DataLayout
from loomlog.dialect.graph import dictionaries
from loomlog.frontend.importing import literals
from loomlog.frontend.importing.bodies import Body
from loomlog.frontend.importing.constants import Constants
from loomlog.frontend.importing.preparing import Prepared
from loomlog.frontend.importing.symbols import Symbols, source_name
from loomlog.frontend.importing.types import Types, Unsupported
from loomlog.frontend.llvm.ir import Function
from loomlog.frontend.llvm.reader import first_type, type_at
from loomlog.frontend.llvm.words import SIGNATURE, fields, unescaped
from loomlog.frontend.mlir.extensions.llvm_attributes import OpaqueAttr
from loomlog.frontend.mlir.extensions.llvm_functions import LlvmFuncOp, LlvmReturnOp
from loomlog.frontend.mlir.extensions.llvm_globals import LlvmGlobalOp
from loomlog.frontend.mlir.extensions.llvm_keywords import LINKAGE
from loomlog.frontend.mlir.extensions.llvm_types import LlvmFunctionType
from loomlog.frontend.mlir.llvm import refusals
from loomlog.frontend.mlir.parser import allow_nesting
from loomlog.frontend.mlir.places import location

_FLAGS, _WITH_TYPES = ("noalias", "signext", "zeroext"), ("byval", "sret")
_TARGET = re.compile(r'"target-(cpu|features)"="(.*)"')
_ALIGNMENT = re.compile(r"align (\d+)")
_SPACE = re.compile(r"addrspace\((\d+)\)")


def imported(prepared: Prepared, names: Mapping[str, str], triple: str, place: Span) -> ModuleOp:
    """`names` has the symbols of the functions that are wanted, each with the name that it is to have."""
    allow_nesting()
    scope = _Scope(prepared, names)
    functions = [scope.function(symbol) for symbol in names]
    attributes = {DATA_LAYOUT: StringAttr(prepared.module.data_layout)}
    attributes |= {"llvm.target_triple": StringAttr(triple)} if triple else {}
    module = ModuleOp([*scope.declared.values(), *functions], attributes)
    module.location = location(place)
    return module


class _Scope:
    def __init__(self, prepared: Prepared, names: Mapping[str, str]) -> None:
        self._prepared, self._names, self._symbols = prepared, names, Symbols(prepared.module)
        self.module, self.types = prepared.module, Types(prepared.module.definitions)
        self._layout = DataLayout(self.module.data_layout)
        self.declared: dict[str, Operation] = {}
        self._begun: set[str] = set()

    def function(self, symbol: str) -> LlvmFuncOp:
        function = self._symbols.functions[symbol]
        origins = self._prepared.tags.origins(self.module, function)
        body = Body(function, origins, self).region()
        result, result_words = _result(function.header)
        type = LlvmFunctionType.of(
            body.blocks[0].arg_types, [] if result == "void" else [self.types.or_stand_in(result)]
        )
        attributes = dict(_target(self._prepared.attributes[symbol]))
        attributes |= dictionaries("arg_attrs", [*map(self._attributes, function.argument_attributes)])
        attributes |= dictionaries("res_attrs", [self._attributes(result_words)] * (result != "void"))
        op = LlvmFuncOp.of(self._names[symbol], type, body, attributes=attributes)
        op.location = location(origins.spans[function])
        return op

    def _attributes(self, words: Sequence[str]) -> dict[str, Attribute]:
        found: dict[str, Attribute] = {f"llvm.{word}": UnitAttr() for word in words if word in _FLAGS}
        for name, _, rest in (word.partition("(") for word in words):
            found |= {f"llvm.{name}": self.types.or_stand_in(rest[:-1])} if name in _WITH_TYPES else {}
        if "align" in words:
            found["llvm.align"] = IntegerAttr(int(words[words.index("align") + 1]), i64)
        return found

    def _add(self, name: str, op: Operation, place: Span) -> None:
        op.location, self.declared[name] = location(place), op

    def declare_callee(self, name: str, type: tuple[Sequence[Attribute], Sequence[Attribute]], place: Span) -> None:
        """Every call of a function that is defined was inlined, if it can be."""
        shown = f"`{source_name(name)}`"
        if name in self._prepared.recursive:
            raise Unsupported(*refusals.of_recursion(source_name(name)))
        if function := self._symbols.functions.get(name):
            raise Unsupported(f"{shown} cannot be inlined: {_obstacle(function)}")
        if name not in self._symbols.declarations or name in self._names.values():
            raise Unsupported(f"{shown} cannot be called: it is not known which function that is")
        declared = self._signature(self._symbols.declarations[name])
        inputs = type[0][: len(declared.inputs)] if declared.variadic.data else type[0]
        if (tuple(inputs), tuple(type[1])) != (declared.inputs.data, declared.outputs.data):
            raise Unsupported(f"{shown} is called with other types than it is declared with")
        if name not in self.declared:
            self._add(name, LlvmFuncOp.of(name, declared, Region()), place)

    def _signature(self, line: str) -> LlvmFunctionType:
        head = SIGNATURE.match(line)
        assert head
        (_, end), *_ = fields(line, head.start(1))[0]
        inputs = [type_at(line, words, 0)[0] for words in fields(line, head.end(), end - 1)]
        outputs = [self.types.of(result) for result in _result(line)[:1] if result != "void"]
        return LlvmFunctionType.of(
            [self.types.of(each) for each in inputs if each != "..."], outputs, variadic="..." in inputs
        )

    def declare(self, name: str, place: Span) -> None:
        """Of a symbol whose address is taken."""
        if name not in self._symbols.globals:
            raise Unsupported(f"the address of the function `{source_name(name)}` is not supported")
        if name in self._prepared.constructed:
            raise Unsupported(*refusals.of_late_value(source_name(name)))
        if name in self._names.values():
            raise Unsupported(f"`{name}` is the name of both a function and a variable", "give `--graph` the symbol")
        if name not in self._begun:  # its value may have its own address
            self._begun.add(name)
            try:
                self._add(name, self._global(name, place), place)
            except Unsupported:
                self._begun.remove(name)
                raise

    def _global(self, name: str, place: Span) -> LlvmGlobalOp:
        text = self._symbols.globals[name]
        words, *others = fields(text)
        spelt = [text[slice(*word)] for word in words]
        if not (kind := next((word for word in spelt if word in ("global", "constant")), None)):
            raise Unsupported(f"`{source_name(name)}` is an alias, which is not supported")
        keywords = spelt[: spelt.index(kind)]
        written, first = type_at(text, words, len(keywords) + 1)
        initial = text[words[first][0] : words[-1][1]] if words[first:] and not spelt[first].startswith("#") else None
        alignments = (_ALIGNMENT.match(text, field[0][0]) for field in others)
        op = LlvmGlobalOp.of(
            name,
            self.types.of(written),
            None if initial is None else self._initial_value(initial, written, place),
            constant=kind == "constant",
            linkage=next((word for word in keywords if word in LINKAGE.meanings), "external"),
            alignment=next((int(found[1]) for found in alignments if found), None),
        )
        if space := _SPACE.search(" ".join(keywords)):
            op.attributes["addr_space"] = IntegerAttr(int(space[1]), i32)
        return op

    def _initial_value(self, text: str, type: str, place: Span) -> Attribute | Region:
        if text in (*literals.ZEROS, "poison"):
            return OpaqueAttr.of("undef" if text in ("undef", "poison") else "zero")
        if (data := literals.bytes_in(text, self.types.of(type), self._layout)) is not None:
            return BytesAttr(data)
        block = Block()
        ending = LlvmReturnOp.create(
            operands=[Constants(self.module, self.types, block, self.declare).of(text, type, place)]
        )
        ending.location = location(place)
        block.add_op(ending)
        return Region(block)


def _result(header: str) -> tuple[str, list[str]]:
    """Its type, and the words before that."""
    words = fields(header)[0]
    position = first_type(header, words)
    return type_at(header, words, position)[0], [header[slice(*word)] for word in words[:position]]


def _target(attributes: Sequence[str]) -> Iterator[tuple[str, Attribute]]:
    for kind, text in (found.groups() for found in map(_TARGET.fullmatch, attributes) if found):
        if kind == "cpu":
            yield "target_cpu", StringAttr(unescaped(text))
        elif text:
            yield "target_features", OpaqueAttr.of("target_features", json.dumps(unescaped(text).split(",")))


def _obstacle(function: Function) -> str:
    opcodes = {instruction.opcode for instruction in function.instructions()}
    if "llvm.va_start" in opcodes:
        return "it takes a variable number of arguments"
    if "indirectbr" in opcodes:
        return "it has a computed `goto`"
    return "the call has other types than the function, or LLVM does not inline what it contains"
