"""The dialect's own types, and what it asks of others."""

from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import (
    AnyFloat,
    ArrayAttr,
    IndexType,
    IntAttr,
    IntegerType,
    MemRefType,
    UnrankedMemRefType,
    VectorType,
    i1,
)
from xdsl.ir import Attribute, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser

POINTER = "llvm.ptr"  # known by name, so that xDSL's definition and the frontend's both serve
_MEMORY = (MemRefType, UnrankedMemRefType)


@irdl_attr_definition
class ThreadTokenType(ParametrizedAttribute, TypeAttribute):
    name = "dataflow.thread_token"


@irdl_attr_definition
class ChannelType(ParametrizedAttribute, TypeAttribute):
    name = "dataflow.channel"
    element_type: Attribute

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        position = parser.pos
        with parser.in_angle_brackets():
            element = parser.parse_type()
        for test, what in ((is_channel, "!dataflow.channel"), (is_token, "!dataflow.thread_token")):
            if contains(element, test):
                parser.raise_error(f"channel element type must not contain {what}", position)
        if contains(element, is_memory):
            parser.raise_error("channel element type must not contain a memory capability", position)
        return [element]


def is_memory(type: Attribute) -> bool:
    return isinstance(type, _MEMORY)


def is_pointer(type: Attribute) -> bool:
    return type.name == POINTER


def is_channel(type: Attribute) -> bool:
    return isinstance(type, ChannelType)


def is_token(type: Attribute) -> bool:
    return isinstance(type, ThreadTokenType)


def contains(type: Attribute, test: Callable[[Attribute], bool]) -> bool:
    """Whether `test` holds for the type, or for one that it is made of."""
    parts = type.parameters if isinstance(type, ParametrizedAttribute) else type if isinstance(type, ArrayAttr) else ()
    return test(type) or any(contains(part, test) for part in parts)


def address_space(pointer: Attribute) -> int:
    assert isinstance(pointer, ParametrizedAttribute)
    return next((int(space.data) for space in pointer.parameters if isinstance(space, IntAttr)), 0)


def element_of(type: Attribute) -> Attribute:
    """The type of a lane. A scalar is its own."""
    return type.element_type if isinstance(type, VectorType) else type


def lane_shape(type: Attribute) -> tuple[int, ...]:
    return type.get_shape() if isinstance(type, VectorType) else ()


def shaped_like(like: Attribute, element: Attribute = i1) -> Attribute:
    return VectorType(element, like.shape, like.scalable_dims) if isinstance(like, VectorType) else element


def is_fixed_vector(type: Attribute) -> bool:
    return isinstance(type, VectorType) and min(type.get_shape(), default=0) > 0 and not type.get_num_scalable_dims()


def is_integer_like(type: Attribute) -> bool:
    return isinstance(type, IntegerType | IndexType)


def is_number(type: Attribute) -> bool:
    """An integer or a float, whose width needs no data layout."""
    return isinstance(type, IntegerType | AnyFloat)


def bit_width(type: Attribute) -> int:
    """Of a number, or of a vector of numbers."""
    element = element_of(type)
    assert isinstance(element, IntegerType | AnyFloat)
    return element.bitwidth * (type.element_count() if isinstance(type, VectorType) else 1)
