"""The `gpu` ops that say where a work-item is, and those in which work-items meet."""

from typing import ClassVar, Self

from xdsl.dialects.builtin import AnyFloat, IndexType, IntegerAttr, MemRefType, UnitAttr, UnregisteredAttr, i1, i32
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import Attribute, Data, Operation, SpacedOpaqueSyntaxAttribute
from xdsl.irdl import irdl_attr_definition, traits_def
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator
from xdsl.utils.str_enum import StrEnum

from loomlog.dialect.syntax import (
    integer_of,
    parse_choice,
    parse_operands,
    parse_typed_operands,
    print_operands,
    print_tail,
    print_typed_operands,
    require,
    take_inherent,
)
from loomlog.dialect.types import element_of, is_number
from loomlog.frontend.mlir.extensions.scf import verify_region
from loomlog.frontend.mlir.extensions.vector_reductions import COMBINATIONS

BOUND = "upper_bound"
MAX_BLOCK = 1024  # work-items in a workgroup
WORKGROUP = UnregisteredAttr.with_name_and_type("gpu.address_space", False)(
    "gpu.address_space", False, False, "workgroup"
)
_WORKGROUP_NUMBER = 3
_INDEX = IndexType()


def is_workgroup_memory(type: Attribute) -> bool:
    space = type.memory_space if isinstance(type, MemRefType) else None
    return str(space) == str(WORKGROUP) or integer_of(space) == _WORKGROUP_NUMBER


class Axis(StrEnum):
    X = "x"
    Y = "y"
    Z = "z"


class Mode(StrEnum):
    XOR = "xor"
    DOWN = "down"
    UP = "up"
    IDX = "idx"


@irdl_attr_definition
class AxisAttr(EnumAttribute[Axis], SpacedOpaqueSyntaxAttribute):
    name = "gpu.dim"


@irdl_attr_definition
class ModeAttr(EnumAttribute[Mode], SpacedOpaqueSyntaxAttribute):
    name = "gpu.shuffle_mode"


@irdl_attr_definition
class ReductionAttr(Data[str], SpacedOpaqueSyntaxAttribute):
    name = "gpu.all_reduce_op"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        return COMBINATIONS[parse_choice(parser, COMBINATIONS)]

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(self.data)


class PositionOp(Operation):
    """An id or a size. It is the same for the whole life of a work-item."""

    traits = traits_def()
    quantity: ClassVar[str]
    has_axis: ClassVar[bool] = False
    writes_type: ClassVar[bool] = False

    def __post_init__(self) -> None:
        take_inherent(self, ("dimension", BOUND))

    @property
    def axis(self) -> int:
        stated = self.properties.get("dimension")
        return list(Axis).index(stated.data) if isinstance(stated, AxisAttr) else 0

    @property
    def limit(self) -> int | None:
        """What it is said to be below. The bound of a size, unlike that of an id, can be reached."""
        bound = integer_of(self.properties.get(BOUND))
        return None if bound is None else bound + (not self.quantity.endswith("_id"))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties: dict[str, Attribute] = {"dimension": AxisAttr(parser.parse_str_enum(Axis))} if cls.has_axis else {}
        if parser.parse_optional_keyword(BOUND):
            properties[BOUND] = IntegerAttr(parser.parse_integer(allow_boolean=False), _INDEX)
        attributes = parser.parse_optional_attr_dict()
        if cls.writes_type:
            parser.parse_punctuation(":")
        result = parser.parse_type() if cls.writes_type else _INDEX
        return cls.create(result_types=[result], properties=properties, attributes=attributes)

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {list(Axis)[self.axis]}" * self.has_axis)
        printer.print_string(f" {BOUND} {integer_of(self.properties.get(BOUND))}" * (BOUND in self.properties))
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : index" * self.writes_type)

    def verify_(self) -> None:
        require(self.result_types == (_INDEX,) and not self.operands and not self.regions, "gives one index")
        require(isinstance(self.properties.get("dimension"), AxisAttr) == self.has_axis, "has an invalid 'dimension'")
        bound = integer_of(self.properties.get(BOUND)) or 0
        require(BOUND not in self.properties or bound > 0, f"needs a positive '{BOUND}'")


class BarrierOp(Operation):
    name = "gpu.barrier"
    traits = traits_def()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.create(attributes=parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        printer.print_op_attributes(self.attributes)

    def verify_(self) -> None:
        require(not (self.operands or self.results or self.regions), "expects no operands, results or regions")


class ShuffleOp(Operation):
    """Takes a value, an offset and a width. Gives another lane's value, and whether that lane is within the width."""

    name = "gpu.shuffle"
    traits = traits_def()

    def __post_init__(self) -> None:
        take_inherent(self, ["mode"])

    @property
    def mode(self) -> Mode:
        stated = self.properties["mode"]
        assert isinstance(stated, ModeAttr)
        return stated.data

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        mode, position, named = ModeAttr(parser.parse_str_enum(Mode)), parser.pos, parse_operands(parser)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        data = parser.parse_type()
        operands = parser.resolve_operands(named, [data, i32, i32], position)
        return cls.create(operands=operands, result_types=[data, i1], properties={"mode": mode}, attributes=attributes)

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.mode}")
        print_operands(printer, self.operands)
        print_tail(printer, self, self.result_types[:1])

    def verify_(self) -> None:
        require(isinstance(self.properties.get("mode"), ModeAttr) and not self.regions, "has an invalid 'mode'")
        data = self.result_types[0]
        fits = (self.operand_types, self.result_types) == ((data, i32, i32), (data, i1))
        require(fits, "takes a value and two of 'i32', and gives such a value and an 'i1'")
        require(is_number(element_of(data)), f"needs integers or floats, but got '{data}'")


class AllReduceOp(Operation):
    """Combines a value from each work-item of the workgroup, by its `kind` or else by its region."""

    name = "gpu.all_reduce"
    traits = traits_def()

    def __post_init__(self) -> None:
        take_inherent(self, ("op", "uniform"))

    @property
    def kind(self) -> str | None:
        stated = self.properties.get("op")
        return stated.data if isinstance(stated, ReductionAttr) else None

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        kind = parser.parse_optional_keyword_in(COMBINATIONS)
        properties: dict[str, Attribute] = {"op": ReductionAttr(kind)} if kind else {}
        position, named = parser.pos, parse_operands(parser)
        properties |= {"uniform": UnitAttr()} if parser.parse_optional_keyword("uniform") else {}
        region, attributes = parser.parse_region(), parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        signature = parser.parse_function_type()
        return cls.create(
            operands=parser.resolve_operands(named, signature.inputs.data, position),
            result_types=signature.outputs.data,
            properties=properties,
            attributes=attributes,
            regions=[region],
        )

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.kind}" if self.kind else "")
        print_operands(printer, self.operands)
        printer.print_string(" uniform " if "uniform" in self.properties else " ")
        printer.print_region(self.regions[0])
        print_tail(printer, self, [])
        printer.print_operation_type(self)

    def verify_(self) -> None:
        require(len(self.operands) == len(self.regions) == 1, "expects one operand and one region")
        (type,), (region,) = self.operand_types, self.regions
        require(self.result_types == (type,), "must give the type that it takes")
        require(bool(self.kind) != bool(region.blocks), "needs either a kind of reduction or a body")
        if not self.kind:
            verify_region(region, [type, type], YieldOp, [type])
        elif self.kind not in ("add", "mul"):
            require(isinstance(type, AnyFloat) == self.kind.endswith("f"), f"cannot take the `{self.kind}` of '{type}'")
        require(not self.kind or is_number(type), f"needs an integer or a float, but got '{type}'")


class YieldOp(Operation):
    name = "gpu.yield"
    traits = traits_def(IsTerminator())

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        attributes = parser.parse_optional_attr_dict()
        return cls.create(operands=parse_typed_operands(parser), attributes=attributes)

    def print(self, printer: Printer) -> None:
        printer.print_op_attributes(self.attributes)
        printer.print_string(" " if self.operands else "")
        print_typed_operands(printer, self.operands)


POSITIONS: dict[str, type[PositionOp]] = {
    quantity: type(quantity, (PositionOp,), {"name": f"gpu.{quantity}", "quantity": quantity, **fields})
    for quantities, fields in (
        ("thread_id block_id global_id block_dim grid_dim", {"has_axis": True}),
        ("subgroup_id subgroup_size num_subgroups", {"writes_type": True}),
        ("lane_id", {}),
    )
    for quantity in quantities.split()
}
OPS: list[type[Operation]] = [*POSITIONS.values(), BarrierOp, ShuffleOp, AllReduceOp, YieldOp]
