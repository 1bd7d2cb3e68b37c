"""Limits on what a few characters of text can make the parser build."""

import re
from math import prod

from xdsl.dialects.builtin import IntegerType, ShapedType
from xdsl.ir import Attribute

from loomlog.diagnostics import LoomlogError, Span
from loomlog.frontend.mlir.extensions.llvm_attributes import ALIAS

MAX_TYPE_BITS = 2**24 - 1  # as in MLIR
MAX_RANK = 64
MAX_DENSE_ELEMENTS = 2**24
MAX_ALIAS_CHARACTERS = 2**20

_OPAQUE = re.compile(r"\S+\s*=\s*#llvm\.")
_LOCATION = re.compile(r"\S+\s*=\s*loc\b")


def require_within(amount: int, most: int, what: str, unit: str, place: Span) -> None:
    if amount > most:
        raise LoomlogError("limit", f"{what} more than {most:,} {unit}", place)


def check_type(type: Attribute | None, place: Span) -> None:
    if isinstance(type, IntegerType):
        require_within(type.bitwidth, MAX_TYPE_BITS, "this type has", "bits", place)
    elif isinstance(type, ShapedType):
        require_within(type.get_num_dims(), MAX_RANK, "this type has", "dimensions", place)


class Budget:
    """Of one input."""

    def __init__(self) -> None:
        self._elements = 0
        self._lengths: dict[str, int] = {}  # of each alias, written out

    def add_dense(self, type: ShapedType, place: Span) -> None:
        self._elements += abs(prod(type.get_shape()))
        require_within(self._elements, MAX_DENSE_ELEMENTS, "the dense attributes up to here have", "elements", place)

    def add_alias(self, definition: Span) -> None:
        if not _LOCATION.match(definition.text):  # those are dropped
            name, *used = ALIAS.findall(definition.text)
            inherited = 0 if _OPAQUE.match(definition.text) else sum(self._lengths.get(other, 0) for other in used)
            require_within(
                inherited, MAX_ALIAS_CHARACTERS, "the aliases in this one stand for", "characters", definition
            )
            self._lengths[name] = len(definition.text) + inherited
