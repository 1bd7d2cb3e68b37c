"""LLVM's global variables, and the bytes that they start with."""

from typing import Self

from xdsl.dialects.builtin import (
    ArrayAttr,
    BytesAttr,
    IntAttr,
    IntegerAttr,
    StringAttr,
    SymbolRefAttr,
    UnitAttr,
    i8,
    i64,
)
from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.irdl import traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsolatedFromAbove
from xdsl.utils.exceptions import VerifyException

from loomlog.diagnostics import LoomlogError
from loomlog.dialect.data_layout import DataLayout, data_layout
from loomlog.dialect.syntax import print_attributes, print_tail, require
from loomlog.dialect.types import bit_width, element_of, is_fixed_vector, is_number, is_pointer
from loomlog.frontend.mlir.extensions.cf import keep_as_properties
from loomlog.frontend.mlir.extensions.compute import ConstantOp, UndefinedOp
from loomlog.frontend.mlir.extensions.llvm_attributes import OpaqueAttr
from loomlog.frontend.mlir.extensions.llvm_compute import InsertValueOp
from loomlog.frontend.mlir.extensions.llvm_keywords import (
    CONSTANT,
    LINKAGE,
    THREAD_LOCAL,
    UNNAMED_ADDRESS,
    VISIBILITY,
    parse_comdat,
    parse_keywords,
    print_comdat,
    print_keywords,
)
from loomlog.frontend.mlir.extensions.llvm_types import ArrayType, PointerType, members, offset_at, placement
from loomlog.frontend.mlir.literals import DenseAttr, FloatAttr
from loomlog.frontend.mlir.places import span_of

MAX_BYTES = 2**30
_KEYWORDS = (LINKAGE, VISIBILITY, THREAD_LOCAL, UNNAMED_ADDRESS, CONSTANT)


class LlvmGlobalOp(Operation):
    name = "llvm.mlir.global"
    traits = traits_def(IsolatedFromAbove())

    @classmethod
    def of(
        cls,
        name: str,
        type: Attribute,
        value: Attribute | Region | None,
        *,
        constant: bool = False,
        linkage: str = "external",
        alignment: int | None = None,
    ) -> Self:
        """A BytesAttr is the bytes in memory, whatever the type. A region ends with `llvm.return`."""
        properties = {"sym_name": StringAttr(name), "global_type": type, "linkage": OpaqueAttr.of("linkage", linkage)}
        properties |= {"value": value} if isinstance(value, Attribute) else {}
        properties |= {"constant": UnitAttr()} if constant else {}
        properties |= {"alignment": IntegerAttr(alignment, i64)} if alignment else {}
        return cls.create(properties=properties, regions=[value if isinstance(value, Region) else Region()])

    def __post_init__(self) -> None:
        keep_as_properties(self, ("sym_name", "global_type", "value", "comdat", *(each.property for each in _KEYWORDS)))
        self.properties.setdefault("linkage", LINKAGE.meanings["external"])

    @property
    def sym_name(self) -> StringAttr:
        name = self.properties["sym_name"]
        assert isinstance(name, StringAttr)
        return name

    @property
    def type(self) -> Attribute:
        return self.properties["global_type"]

    @property
    def constant(self) -> bool:
        return "constant" in self.properties

    def contents(self) -> bytes:
        name, value = f"`@{self.sym_name.data}`", self.properties.get("value")
        if value is None and not self.regions[0].blocks:
            advice = "define it in this file, or pass it to the function as an argument"
            raise LoomlogError(
                "unsupported", f"{name} is only declared, so it has no value", span_of(self), help=advice
            )
        try:
            layout = data_layout(self)
            if (size := placement(self.type, layout).size) > MAX_BYTES:
                raise LoomlogError("limit", f"{name} has more than {MAX_BYTES:,} bytes", span_of(self))
            image = _Image(size, layout)
            if value is None:
                image.compute(0, *self.regions[0].block.ops.last.operands)  # type: ignore[union-attr]
            else:
                image.write(0, value, self.type)
        except VerifyException as error:
            raise LoomlogError("unsupported", f"the initial value of {name} {error}", span_of(self)) from error
        return bytes(image.data)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties = parse_keywords(parser, _KEYWORDS) | {"sym_name": parser.parse_symbol_name()}
        with parser.in_parens():
            value = parser.parse_optional_attribute()
        properties |= parse_comdat(parser) | ({} if value is None else {"value": value})
        attributes = parser.parse_optional_attr_dict()
        if parser.parse_optional_punctuation(":"):
            properties["global_type"] = parser.parse_type()
        elif (text := bytes_of(value)) is not None:
            properties["global_type"] = ArrayType(IntAttr(len(text)), i8)
        else:
            parser.raise_error("expected ':' and the type of the global")
        body = parser.parse_optional_region() or Region()
        return cls.create(properties=properties, attributes=attributes, regions=[body])

    def print(self, printer: Printer) -> None:
        print_keywords(printer, self, _KEYWORDS)
        printer.print_string(" ")
        printer.print_symbol_name(self.sym_name)
        with printer.in_parens():
            if (value := self.properties.get("value")) is not None:
                printer.print_attribute(value)
        print_comdat(printer, self)
        print_attributes(printer, self)
        printer.print_string(f" : {self.type}" if bytes_of(value) is None else "")
        if self.regions[0].blocks:
            printer.print_string(" ")
            printer.print_region(self.regions[0])

    def verify_(self) -> None:
        require(isinstance(self.properties.get("sym_name"), StringAttr), "requires attribute 'sym_name'")
        require("global_type" in self.properties, "requires attribute 'global_type'")
        require(len(self.regions) == 1 and len(self.regions[0].blocks) <= 1, "expects one region of at most one block")
        for block in self.regions[0].blocks:
            require("value" not in self.properties, "cannot have both a value and a region")
            require(block.last_op and block.last_op.name == "llvm.return", "needs its region to end with 'llvm.return'")


def bytes_of(string: Attribute | None) -> bytes | None:
    if isinstance(string, StringAttr):
        return string.data.encode()
    return string.data if isinstance(string, BytesAttr) else None


def constant_bytes(value: Attribute, type: Attribute, layout: DataLayout) -> bytes:
    image = _Image(placement(type, layout).size, layout)
    image.write(0, value, type)
    return bytes(image.data)


class _Image:
    """Raises VerifyException, whose text says what is wrong with the value."""

    def __init__(self, size: int, layout: DataLayout) -> None:
        require(not layout.is_big_endian, "is big-endian, which is not supported")
        self.data, self._layout = bytearray(size), layout

    def compute(self, offset: int, value: SSAValue) -> None:
        insertions, written = [], set()
        while isinstance(value.owner, InsertValueOp):
            if (position := tuple(value.owner.position)) not in written:
                insertions.append((position, value.owner.operands[1]))
            written.add(position)
            value = value.owner.operands[0]
        if isinstance(value.owner, ConstantOp):
            self.write(offset, value.owner.properties["value"], value.type)
        else:
            require(isinstance(value.owner, UndefinedOp), "holds an address, which is not supported")
            self.write(offset, OpaqueAttr.of("zero"), value.type)
        for position, part in reversed(insertions):
            self.compute(offset + offset_at(value.type, position, self._layout), part)

    def write(self, offset: int, value: Attribute, type: Attribute) -> None:
        size = placement(type, self._layout).size
        if isinstance(value, ArrayAttr):
            require(len(value) == len(members(type)), f"does not fit the type '{type}'")
            for position, (part, member) in enumerate(zip(value, members(type), strict=True)):
                self.write(offset + offset_at(type, [position], self._layout), part, member)
            return
        if isinstance(value, OpaqueAttr) and value.data.kind in ("zero", "undef", "poison"):
            data = bytes(size)
        elif isinstance(value, IntegerAttr | FloatAttr) and (is_number(type) or is_pointer(type)):
            number = value.bits.data if isinstance(value, FloatAttr) else value.value.data
            data = (number % 2 ** (bit_width(type) if is_number(type) else 8 * size)).to_bytes(size, "little")
        elif isinstance(value, DenseAttr):
            data = self._spaced(value.data.data, type)
        else:
            require(bytes_of(value) is not None, "has a form that is not supported")
            data = bytes_of(value) or b""
        require(len(data) == size, f"does not fit the type '{type}'")
        self.data[offset : offset + size] = data

    def _spaced(self, data: bytes, type: Attribute) -> bytes:
        """With the padding that memory has after each number or vector."""
        while isinstance(type, ArrayType):
            type = type.element
        require(is_number(element_of(type)), "has a form that is not supported")
        require(not is_fixed_vector(type) or bit_width(element_of(type)) % 8 == 0, "has lanes that are not whole bytes")
        used, size = (bit_width(type) + 7) // 8, placement(type, self._layout).size
        if used == size:
            return data
        return b"".join(data[at : at + used].ljust(size, b"\0") for at in range(0, len(data), used))


class AddressOfOp(Operation):
    name = "llvm.mlir.addressof"
    traits = traits_def()

    @classmethod
    def of(cls, name: str, space: int = 0) -> Self:
        return cls.create(result_types=[PointerType(IntAttr(space))], properties={"global_name": SymbolRefAttr(name)})

    def __post_init__(self) -> None:
        keep_as_properties(self, ["global_name"])

    @property
    def global_name(self) -> str:
        reference = self.properties["global_name"]
        assert isinstance(reference, SymbolRefAttr)
        return reference.root_reference.data

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name, attributes = SymbolRefAttr(parser.parse_symbol_name()), parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        return cls.create(result_types=[parser.parse_type()], properties={"global_name": name}, attributes=attributes)

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.properties['global_name']}")
        print_tail(printer, self, self.result_types)

    def verify_(self) -> None:
        require(isinstance(self.properties.get("global_name"), SymbolRefAttr), "requires attribute 'global_name'")
        require([*map(is_pointer, self.result_types)] == [True] and not self.operands, "gives one pointer")


OPS: list[type[Operation]] = [LlvmGlobalOp, AddressOfOp]
