"""Float and dense attributes that hold bits. Those of xDSL hold Python's floats, which lose a NaN's payload."""

import re
from collections.abc import Iterable, Sequence
from io import StringIO
from itertools import chain
from math import prod
from typing import Any, Self

from xdsl.dialects.builtin import (
    AnyFloat,
    BytesAttr,
    ComplexType,
    IndexType,
    IntAttr,
    IntegerAttr,
    IntegerType,
    RankedStructure,
    Signedness,
    f64,
    i1,
    i64,
)
from xdsl.ir import Attribute, BuiltinAttribute, ParametrizedAttribute, TypedAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.lexer import Span
from xdsl.utils.mlir_lexer import MLIRTokenKind

from loomlog.diagnostics import counted
from loomlog.frontend.mlir.float_bits import bits_of, text_of

_MOST_LISTED = 100  # more elements are printed as one hexadecimal string, as in MLIR
_INDEX = IntegerType(64, Signedness.SIGNED)
_NUMBERS = (MLIRTokenKind.INTEGER_LIT, MLIRTokenKind.FLOAT_LIT)

NumberType = IntegerType | AnyFloat
Literal = tuple[bool, Span[Any]]  # whether a minus comes first, and the token


@irdl_attr_definition
class FloatAttr(BuiltinAttribute, TypedAttribute):
    name = "float"
    bits: IntAttr
    type: AnyFloat

    def print_without_type(self, printer: Printer) -> None:
        printer.print_string(text_of(self.bits.data, self.type))

    def print_builtin(self, printer: Printer) -> None:
        self.print_without_type(printer)
        printer.print_string(f" : {self.type}")


@irdl_attr_definition
class FloatArrayAttr(BuiltinAttribute, ParametrizedAttribute):
    name = "array"
    type: AnyFloat
    data: BytesAttr

    def print_builtin(self, printer: Printer) -> None:
        listed = ", ".join(text_of(bits, self.type) for bits in _unpacked(self.data.data, self.type))
        printer.print_string(f"array<{self.type}{': ' * bool(listed)}{listed}>")


class Blob(bytes):
    """The bytes of a `dense_resource`, which is printed as one again."""

    name: str  # as it is written
    header: bytes


class BlobPrinter(Printer):
    def __init__(self, stream: StringIO) -> None:
        super().__init__(stream)
        self.blobs: dict[str, Blob] = {}  # those that it has named


@irdl_attr_definition
class DenseAttr(BuiltinAttribute, TypedAttribute):
    """Each number takes whole bytes of `data`, and a complex one is two numbers."""

    name = "dense"
    type: RankedStructure[Attribute]
    data: BytesAttr

    @classmethod
    def of(cls, type: RankedStructure[Any], numbers: Iterable[int]) -> Self:
        return cls(type, BytesAttr(_packed(numbers, _parts(type)[0])))

    @classmethod
    def of_bytes(cls, type: RankedStructure[Any], data: bytes) -> Self:
        """It clears the spare bits of each number."""
        part = _parts(type)[0]
        if spare := -part.bitwidth % 8:
            size, cleared = _size(part), bytearray(data)
            cleared[size - 1 :: size] = data[size - 1 :: size].translate(
                bytes(byte & 255 >> spare for byte in range(256))
            )
            data = data if cleared == data else bytes(cleared)
        return cls(type, BytesAttr(data))

    @property
    def count(self) -> int:
        return prod(self.type.get_shape())

    def numbers(self) -> list[int]:
        """An integer has its sign, unless its type is unsigned. A float is its bits."""
        return _unpacked(self.data.data, _parts(self.type)[0])

    def splat(self) -> int | None:
        """The one of its `numbers`, if all are the same."""
        part, data = _parts(self.type)[0], self.data.data
        first = data[: _size(part)]
        return _unpacked(first, part)[0] if first and data == first * (len(data) // len(first)) else None

    def print_without_type(self, printer: Printer) -> None:
        if not isinstance(data := self.data.data, Blob):
            printer.print_string(f"dense<{self._contents()}>")
            return
        printer.print_string(f"dense_resource<{data.name}>")
        if isinstance(printer, BlobPrinter):
            printer.blobs[data.name] = data

    def print_builtin(self, printer: Printer) -> None:
        self.print_without_type(printer)
        printer.print_string(" : ")
        printer.print_attribute(self.type)

    def _contents(self) -> str:
        (part, count), data, shape = _parts(self.type), self.data.data, self.type.get_shape()
        first = data[: count * _size(part)]
        if data == first * prod(shape):
            data, shape = first, ()
        elif prod(shape) > _MOST_LISTED:
            if _is_bitmap(part, count):
                data = int("".join(map(str, data[::-1])), 2).to_bytes((len(data) + 7) // 8, "little")
            return f'"0x{data.hex().upper()}"'
        texts = [_text(number, part) for number in _unpacked(data, part)]
        if count == 2:
            texts = [f"({real},{imaginary})" for real, imaginary in zip(texts[::2], texts[1::2], strict=True)]
        for extent in reversed(shape):
            texts = [f"[{', '.join(texts[at : at + extent])}]" for at in range(0, len(texts), extent)]
        return "".join(texts)


def _parts(type: RankedStructure[Any]) -> tuple[NumberType, int]:
    """The type of the numbers in an element, and how many there are."""
    element = type.element_type
    if isinstance(element, ComplexType):
        return element.element_type, 2
    return _INDEX if isinstance(element, IndexType) else element, 1


def element_size(type: RankedStructure[Any]) -> int:
    """The bytes that a `DenseAttr` has for each element."""
    part, count = _parts(type)
    return count * _size(part)


def _is_bitmap(part: NumberType, count: int) -> bool:
    """Whether MLIR's hexadecimal string has eight elements in a byte."""
    return part.bitwidth == count == 1


def _size(type: NumberType) -> int:
    return max(1, (type.bitwidth + 7) // 8)


def _packed(numbers: Iterable[int], type: NumberType) -> bytes:
    size, mask = _size(type), (1 << type.bitwidth) - 1
    return b"".join([(number & mask).to_bytes(size, "little") for number in numbers])


def _unpacked(data: bytes, type: NumberType) -> list[int]:
    is_signed = isinstance(type, IntegerType) and type.signedness.data != Signedness.UNSIGNED
    size, sign = _size(type), (1 << type.bitwidth >> 1) * is_signed
    return [(int.from_bytes(data[at : at + size], "little") ^ sign) - sign for at in range(0, len(data), size)]


def _text(number: int, type: NumberType) -> str:
    if not isinstance(type, IntegerType):
        return text_of(number, type)
    return ("false", "true")[bool(number)] if type == i1 else str(number)


class LiteralParser(AttrParser):
    """Makes these attributes wherever xDSL would make its own."""

    def parse_optional_builtin_int_or_float_attr(self) -> Any:
        start, literal = self.pos, self._optional_literal()
        if literal is None:
            return super().parse_optional_builtin_int_or_float_attr()
        is_typed = self.parse_optional_punctuation(":")
        type = self.parse_type() if is_typed else f64 if "." in literal[1].text else i64
        if isinstance(type, AnyFloat):
            return FloatAttr(IntAttr(self._float(literal, type)), type)
        if not isinstance(type, IntegerType | IndexType):
            self.raise_error("expected the type of an integer or a float", start, self.pos)
        return IntegerAttr(self._integer(literal), type)

    def _parse_builtin_densearray_attr(self) -> Any:
        start = self.pos
        self.parse_punctuation("<", " in dense array")
        if not isinstance(type := self.parse_attribute(), AnyFloat):
            self._resume_from(start)
            return super()._parse_builtin_densearray_attr()
        has_any = self.parse_optional_punctuation(":")
        literals = self.parse_comma_separated_list(self.Delimiter.NONE, self._literal) if has_any else []
        self.parse_punctuation(">", " in dense array")
        return FloatArrayAttr(type, BytesAttr(_packed([self._float(each, type) for each in literals], type)))

    def parse_dense_int_or_fp_elements_attr(self, type: Any) -> Any:
        self.parse_punctuation("<", " in dense attribute")
        place, string = self._current_token.span, self.parse_optional_str_literal()
        is_listed = string is None and self._current_token.kind != MLIRTokenKind.GREATER
        elements, shape = self._nested_elements() if is_listed else ([], None)
        self.parse_punctuation(">", " in dense attribute")
        if type is None:
            self.parse_punctuation(":", " in dense attribute")
            type = self._parse_dense_literal_type()
        (part, count), wanted = _parts(type), [*type.get_shape()]
        if string is not None:
            return DenseAttr.of_bytes(type, self._from_string(string, type, place))
        if shape is None and prod(wanted):
            self.raise_error(f"expected the elements of a '{type}'", place)
        if shape and shape != wanted:
            self.raise_error(f"shape mismatch in dense literal: the type has {wanted}, and the elements {shape}", place)
        if odd := next((element for element in elements if len(element) != count), None):
            self.raise_error(f"expected a {'complex' if count == 2 else 'real'} number", odd[0][1])
        data = _packed([self._number(literal, part) for literal in chain(*elements)], part)
        return DenseAttr(type, BytesAttr(data if shape else data * prod(wanted)))

    def _from_string(self, string: str, type: RankedStructure[Any], place: Span[Any]) -> bytes:
        """It holds one element for all, or each of them."""
        (part, count), elements = _parts(type), prod(type.get_shape())
        if not re.fullmatch("0x(?>[0-9A-Fa-f]{2})*+", string):
            self.raise_error("expected `0x` and pairs of hexadecimal digits", place)
        data, size = bytes.fromhex(string[2:]), count * _size(part)
        is_bitmap, padded = _is_bitmap(part, count), 1 << (_size(part) - 1).bit_length()
        if elements > _MOST_LISTED and len(data) == padded * count * elements and part.bitwidth != 8 * padded:
            # Lowered graphs that were stored by 0.3.0 or before give each number a power of two of bytes.
            return _packed(_unpacked(data, IntegerType(8 * padded)), part)
        is_splat = data in (b"\0", b"\xff") if is_bitmap else len(data) == size
        if not is_splat and len(data) != ((elements + 7) // 8 if is_bitmap else size * elements):
            self.raise_error(f"shape mismatch in dense literal: a '{type}' is not {counted(len(data), 'byte')}", place)
        if is_bitmap and not is_splat:
            return bytes(data[at >> 3] >> at % 8 & 1 for at in range(elements))
        return data * elements if is_splat else data

    def _nested_elements(self) -> tuple[list[Sequence[Literal]], list[int]]:
        """In row-major order, and their shape."""
        start = self.pos
        rows = self.parse_optional_comma_separated_list(self.Delimiter.SQUARE, self._nested_elements)
        if rows is None:
            pair = self.parse_optional_comma_separated_list(self.Delimiter.PAREN, self._literal)
            if pair is not None and len(pair) != 2:
                self.raise_error("a complex number has two parts", start, self.pos)
            return [pair or [self._literal()]], []
        if any(shape != rows[0][1] for _, shape in rows):
            self.raise_error("tensor literal has inconsistent ranks between elements", start, self.pos)
        return [element for elements, _ in rows for element in elements], [len(rows), *(rows[0][1] if rows else ())]

    def _optional_literal(self) -> Literal | None:
        is_negative = self._parse_optional_token(MLIRTokenKind.MINUS) is not None
        if self._current_token.kind in _NUMBERS:
            return is_negative, self._consume_token().span
        if is_negative:
            self.raise_error("expected integer or float literal after '-'")
        return None

    def _literal(self) -> Literal:
        if self._current_token.text in ("true", "false"):
            return False, self._consume_token().span
        return self.expect(self._optional_literal, "expected a number")

    def _number(self, literal: Literal, type: NumberType) -> int:
        if not isinstance(type, IntegerType):
            return self._float(literal, type)
        if type.bitwidth == 1 and literal[1].text in ("true", "false"):
            return int(literal[1].text == "true")
        if (number := type.normalized_value(self._integer(literal))) is None:
            self.raise_error(f"this integer is out of range for type {type}", literal[1])
        return number

    def _integer(self, literal: Literal) -> int:
        is_negative, token = literal
        if "." in token.text or not token.text[0].isdigit():
            self.raise_error("expected an integer, as the type says", token)
        number: int = MLIRTokenKind.INTEGER_LIT.get_int_value(token)
        return -number if is_negative else number

    def _float(self, literal: Literal, type: AnyFloat) -> int:
        is_negative, token = literal
        if not token.text[0].isdigit():
            self.raise_error("expected a float, as the type says", token)
        if not token.text.startswith(("0x", "0X")):
            return bits_of(-float(token.text) if is_negative else float(token.text), type)
        if is_negative:
            self.raise_error("a hexadecimal float is its bits, so it cannot have a minus", token)
        if (bits := int(token.text, 16)) >> type.bitwidth:
            self.raise_error(f"hexadecimal float constant out of range for type {type}", token)
        return bits
