"""The ops of `vector` that access memory."""

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import AffineMapAttr, ArrayAttr, BoolAttr, IndexType, MemRefType, TensorType, VectorType, i1
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.ir.affine import AffineConstantExpr, AffineDimExpr, AffineMap
from xdsl.irdl import traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from loomlog.dialect.syntax import (
    SEGMENTS,
    Conversion,
    integer_of,
    is_integer,
    parse_operands,
    parse_types,
    print_mixed,
    print_operands,
    print_tail,
    require,
    segment_sizes,
    take_inherent,
)
from loomlog.dialect.types import element_of, lane_shape, shaped_like
from loomlog.frontend.mlir.advice import TENSORS

_MAP, _IN_BOUNDS = "permutation_map", "in_bounds"


def _own_rank(memory: Attribute) -> int:
    require(isinstance(memory, MemRefType | TensorType), f"needs a ranked memref, but got '{memory}'")
    assert isinstance(memory, MemRefType | TensorType)
    return len(memory.shape)


class VectorAccess(Operation):
    """Its operands are those of `BEFORE`, the subscripts, and those of `AFTER`. A read's `data` is its result."""

    traits = traits_def()
    BEFORE: ClassVar[tuple[str, ...]] = ("memory",)
    AFTER: ClassVar[tuple[str, ...]] = ()
    INHERENT: ClassVar[tuple[str, ...]] = ("alignment", "nontemporal")

    def __post_init__(self) -> None:
        take_inherent(self, self.INHERENT)

    @classmethod
    def stores(cls) -> bool:
        return "data" in cls.BEFORE + cls.AFTER

    @classmethod
    def written(cls) -> list[str]:
        """The parts whose types are written, in that order."""
        return list(dict.fromkeys(["memory", *cls.AFTER, "data"]))

    @property
    def memory(self) -> SSAValue:
        return self.operands[len(self.BEFORE) - 1]

    @property
    def indices(self) -> Sequence[SSAValue]:
        return self.operands[len(self.BEFORE) :][: _own_rank(self.memory.type)]

    @property
    def parts(self) -> dict[str, SSAValue]:
        after = self.operands[len(self.BEFORE) + len(self.indices) :]
        parts = dict(zip(self.BEFORE + self.AFTER, (*self.operands[: len(self.BEFORE)], *after), strict=False))
        return parts if self.stores() else parts | {"data": self.results[0]}

    @property
    def axes(self) -> list[int | None]:
        """For each dimension of the vector, the one of the memref that it runs along. None if it repeats a lane."""
        rank = len(self.indices)
        return list(range(rank - self._lane_rank, rank))

    @property
    def in_bounds(self) -> list[bool]:
        return [True] * self._lane_rank

    @property
    def _lane_rank(self) -> int:
        """The dimensions of the vector that are not those of the memref's element."""
        assert isinstance(self.memory.type, MemRefType | TensorType)
        return len(lane_shape(self.parts["data"].type)) - len(lane_shape(self.memory.type.element_type))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position, named = parser.pos, parse_operands(parser)
        indices = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, lambda: parser.parse_operand(IndexType()))
        if "offsets" in cls.AFTER:
            named += parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_unresolved_operand)
        named += parse_operands(parser) if parser.parse_optional_punctuation(",") else []
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        written = parse_types(parser) + ([parser.parse_type()] if parser.parse_optional_keyword("into") else [])
        if len(written) != len(cls.written()):
            parser.raise_error(f"expected {len(cls.written())} types", position)
        types = dict(zip(cls.written(), written, strict=True))
        if isinstance(types["memory"], TensorType):
            parser.raise_error(f"`{cls.name}` on a tensor is not supported: {TENSORS}", position)
        if len(indices) != _own_rank(types["memory"]):
            parser.raise_error(f"`{cls.name}` requires one index per memref dimension", position)
        cls.complete(types, attributes, [indices, named])
        resolved = parser.resolve_operands(
            named, [types[part] for part in cls.BEFORE + cls.AFTER][: len(named)], position
        )
        return cls.create(
            operands=[*resolved[: len(cls.BEFORE)], *indices, *resolved[len(cls.BEFORE) :]],
            result_types=[] if cls.stores() else [types["data"]],
            attributes=attributes,
        )

    @classmethod
    def complete(
        cls, types: dict[str, Attribute], attributes: dict[str, Attribute], operands: Sequence[Sequence[object]]
    ) -> None:
        """Adds the types and attributes that the custom form implies."""

    def shown_properties(self) -> Sequence[str]:
        return self.INHERENT

    def print(self, printer: Printer) -> None:
        parts = self.parts
        print_operands(printer, [parts[part] for part in self.BEFORE])
        print_mixed(printer, self.indices)
        for part in self.AFTER:
            if part == "offsets":
                printer.print_string(" ")
                print_mixed(printer, [parts[part]])
            elif part in parts:
                printer.print_string(",")
                print_operands(printer, [parts[part]])
        *first, last = (parts[part].type for part in self.written())
        print_tail(printer, self, first, self.shown_properties())
        printer.print_string(f"{' into' if 'padding' in self.written() else ','} {last}")

    def verify_(self) -> None:
        require(len(self.operands) >= len(self.BEFORE) and not self.regions, "needs a memref, and no regions")
        rank, memory = _own_rank(self.memory.type), self.memory.type
        assert isinstance(memory, MemRefType | TensorType)
        missing = len(self.BEFORE + self.AFTER) + rank - len(self.operands)
        require(missing in range(1 + isinstance(self, Transfer)), "requires one index per memref dimension")
        require(all(isinstance(index.type, IndexType) for index in self.indices), "needs indices of type index")
        require(len(self.results) == (not self.stores() or isinstance(memory, TensorType)), "has the wrong results")
        data = self.parts["data"].type
        require(isinstance(data, VectorType), f"needs a vector, but got '{data}'")
        require(element_of(data) == element_of(memory.element_type), "needs a vector of the memref's element type")
        self.verify_lanes(data, memory.element_type)

    def verify_lanes(self, data: Attribute, element: Attribute) -> None:
        parts = self.parts
        require(element == data or not lane_shape(element), "needs a vector of the memref's element type")
        require(
            self._lane_rank <= len(self.indices) or "offsets" in parts, "needs a memref of at least the vector's rank"
        )
        for part, wanted in (("mask", shaped_like(data)), ("padding", data)):
            require(part not in parts or parts[part].type == wanted, f"needs '{wanted}' for its {part}")
        if offsets := parts.get("offsets"):
            lane = element_of(offsets.type)
            fits = offsets.type == shaped_like(data, lane) and (is_integer(lane) or isinstance(lane, IndexType))
            require(fits and self.indices, "needs an integer offset for each lane, and a memref with dimensions")


class Transfer(VectorAccess):
    """It may permute and repeat dimensions, and reach past the end of the memref. Its mask is optional."""

    INHERENT = (_MAP, _IN_BOUNDS, SEGMENTS)

    @classmethod
    def written(cls) -> list[str]:
        return [*cls.BEFORE, "data"][:2]

    @property
    def axes(self) -> list[int | None]:
        return _axes(self.properties.get(_MAP))

    @property
    def in_bounds(self) -> list[bool]:
        stated = self.properties.get(_IN_BOUNDS)
        return [bool(integer_of(flag)) for flag in stated] if isinstance(stated, ArrayAttr) else []

    @property
    def is_minor_identity(self) -> bool:
        return self.axes == super().axes

    @classmethod
    def complete(
        cls, types: dict[str, Attribute], attributes: dict[str, Attribute], operands: Sequence[Sequence[object]]
    ) -> None:
        (indices, named), memory, shape = operands, types["memory"], lane_shape(types["data"])
        assert isinstance(memory, MemRefType)
        rank = len(shape) - len(lane_shape(memory.element_type))
        if _MAP not in attributes:
            require(0 <= rank <= len(indices), f"needs a '{_MAP}' for a memref and a vector of these ranks")
            attributes[_MAP] = AffineMapAttr(AffineMap.minor_identity(len(indices), rank))
        attributes.setdefault(_IN_BOUNDS, ArrayAttr([BoolAttr.from_bool(False)] * rank))
        attributes[SEGMENTS] = cls.segments(len(indices), is_masked=len(named) > 2)
        types |= {"padding": memory.element_type, "mask": _mask_type(_axes(attributes[_MAP]), shape)}

    @classmethod
    def segments(cls, indices: int, *, is_masked: bool) -> Attribute:
        return segment_sizes(map(range, [*[1] * len(cls.BEFORE), indices, *[1] * (len(cls.AFTER) - 1), is_masked]))

    @property
    def mask_type(self) -> Attribute:
        return _mask_type(self.axes, lane_shape(self.parts["data"].type))

    def shown_properties(self) -> Sequence[str]:
        return [_IN_BOUNDS] * any(self.in_bounds) + [_MAP] * (not self.is_minor_identity)

    def verify_lanes(self, data: Attribute, element: Attribute) -> None:
        axes, parts = self.axes, self.parts
        along = [axis for axis in axes if axis is not None]
        fits = len(set(along)) == len(along) and set(along) <= set(range(len(self.indices)))
        require(fits and (along == axes or not self.stores()), f"has an invalid '{_MAP}'")
        require(len(axes) == len(self.in_bounds) == self._lane_rank, f"needs '{_MAP}' and '{_IN_BOUNDS}' of its rank")
        require("padding" not in parts or parts["padding"].type == element, f"needs '{element}' for its padding")
        wanted = self.mask_type
        mask = parts["mask"].type if "mask" in parts else wanted
        require((lane_shape(mask), element_of(mask)) == (lane_shape(wanted), i1), f"needs '{wanted}' for its mask")


def _axes(function: Attribute | None) -> list[int | None]:
    require(isinstance(function, AffineMapAttr), f"requires attribute '{_MAP}'")
    assert isinstance(function, AffineMapAttr)
    results = function.data.results
    fits = all(isinstance(each, AffineDimExpr) or each == AffineConstantExpr(0) for each in results)
    require(fits, f"has an invalid '{_MAP}'")
    return [each.position if isinstance(each, AffineDimExpr) else None for each in results]


def _mask_type(axes: Sequence[int | None], shape: Sequence[int]) -> Attribute:
    """A mask has the dimensions in the memref's order, without those that repeat a lane."""
    along = sorted((axis, size) for axis, size in zip(axes, shape, strict=False) if axis is not None)
    return VectorType(i1, [size for _, size in along] or [1])


class TypeCastOp(Conversion):
    """Moves the boundary between the dimensions of a memref and those of its elements."""

    name = "vector.type_cast"
    ARROW = "to"

    def verify_(self) -> None:
        super().verify_()
        types = [type for type in (*self.operand_types, *self.result_types) if isinstance(type, MemRefType)]
        require(len(types) == 2, "takes a memref, and gives one")
        wholes = {(type.get_shape() + lane_shape(type.element_type), element_of(type.element_type)) for type in types}
        require(len(wholes) == 1, "must keep the dimensions, and the type of a lane")


def _define(name: str, base: type[VectorAccess], before: str, after: str = "") -> type[VectorAccess]:
    return type(name, (base,), {"name": f"vector.{name}", "BEFORE": (*before.split(),), "AFTER": (*after.split(),)})


LOAD, STORE = _define("load", VectorAccess, "memory"), _define("store", VectorAccess, "data memory")
OPS: list[type[Operation]] = [
    TypeCastOp,
    LOAD,
    STORE,
    _define("maskedload", VectorAccess, "memory", "mask padding"),
    _define("maskedstore", VectorAccess, "memory", "mask data"),
    _define("gather", VectorAccess, "memory", "offsets mask padding"),
    _define("scatter", VectorAccess, "memory", "offsets mask data"),
    _define("transfer_read", Transfer, "memory", "padding mask"),
    _define("transfer_write", Transfer, "data memory", "mask"),
]
