"""LLVM's types as MLIR's."""

import re
from collections.abc import Mapping
from functools import cache

from xdsl.dialects import builtin
from xdsl.dialects.builtin import ArrayAttr, IntAttr, IntegerType, NoneAttr, StringAttr, VectorType
from xdsl.ir import Attribute

from loomlog.frontend.llvm.layout import integer_bits, space_of
from loomlog.frontend.llvm.words import items, plain_name
from loomlog.frontend.mlir.extensions.llvm_types import ArrayType, PointerType, StructType

_FLOATS: dict[str, Attribute] = {
    "half": builtin.f16,
    "bfloat": builtin.bf16,
    "float": builtin.f32,
    "double": builtin.f64,
    "x86_fp80": builtin.f80,
    "fp128": builtin.f128,
}
_SEQUENCE = re.compile(r"([<\[])(\d+) x (.*)[>\]]", re.DOTALL)


class Unsupported(Exception):
    """It becomes a refusal at the place that is being imported."""

    def __init__(self, message: str, help: str | None = None) -> None:
        self.message, self.help = message, help


def members_in(text: str) -> list[str]:
    """Of a struct, an array or a vector: its type, or a constant."""
    return items(text[1:-1] if text.startswith("<{") else text)


class Types:
    def __init__(self, definitions: Mapping[str, str]) -> None:
        self._definitions = definitions
        self.of = cache(self._converted)

    def or_stand_in(self, text: str) -> Attribute:
        """Whatever uses a value of a type that is not supported is refused, so any type will do for that."""
        try:
            return self.of(text)
        except Unsupported:
            return builtin.i8

    def _converted(self, text: str) -> Attribute:
        if bits := integer_bits(text):
            return IntegerType(bits)
        if text in _FLOATS:
            return _FLOATS[text]
        if sequence := _SEQUENCE.fullmatch(text):
            length, element = int(sequence[2]), self.of(sequence[3])
            return ArrayType(IntAttr(length), element) if sequence[1] == "[" else VectorType(element, [length])
        if text.startswith("ptr"):
            return PointerType(IntAttr(space_of(text) or 0))
        label = StringAttr(plain_name(text)) if text.startswith("%") else NoneAttr()
        body = self._definitions[text].removeprefix("type ") if text.startswith("%") else text
        if body == "opaque":
            return StructType(label, StringAttr(body), NoneAttr())
        if body.startswith(("{", "<{")):
            fields = ArrayAttr(map(self.of, members_in(body)))
            return StructType(label, StringAttr("packed" if body.startswith("<") else ""), fields)
        if text.startswith("<vscale "):
            advice = "compile for a target without them, or with `-fno-vectorize -fno-slp-vectorize`"
            raise Unsupported("scalable vectors are not supported", advice)
        raise Unsupported(f"the type `{text}` is not supported")
