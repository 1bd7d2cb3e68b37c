"""The ops of `llvm` whose custom syntax is simple enough for a table."""

import re
from typing import ClassVar, Self

from xdsl.dialects.builtin import (
    DenseArrayBase,
    IntAttr,
    IntegerAttr,
    IntegerType,
    VectorType,
    f64,
    i32,
    i64,
)
from xdsl.ir import Attribute, Operation
from xdsl.irdl import traits_def
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer

from loomlog.dialect.syntax import (
    integers_of,
    parse_operands,
    print_attributes,
    print_mixed,
    require,
)
from loomlog.dialect.types import element_of, lane_shape
from loomlog.frontend.mlir.extensions.cf import keep_as_properties
from loomlog.frontend.mlir.extensions.llvm_attributes import body_of, parse_unnamed
from loomlog.frontend.mlir.extensions.llvm_types import PointerType
from loomlog.frontend.mlir.float_bits import bits_of
from loomlog.frontend.mlir.literals import FloatAttr

_PIECE = re.compile(r"( ?)(%[0-9*]|T[0-9r]|\{\}|[#$&]\??\w+|\w+|->|\S)")


class FormattedOp(Operation):
    """The pieces of `FORMAT`, between which all else stands for itself:

    `%0` an operand, and `%*` all of them; `T0` an operand's type, `Tr` the result's, and `SIGNATURE` all of them;
    `{}` the attribute dictionary; `#name` a property, which may be missing after `#?`; `$name` bare numbers;
    `&name` an attribute that is named as the op is, without that name.
    """

    traits = traits_def()
    FORMAT: ClassVar[str]

    def __post_init__(self) -> None:
        keep_as_properties(self, re.findall(r"[#$&]\??(\w+)", self.FORMAT))

    @classmethod
    def implied(cls, types: dict[str, Attribute], properties: dict[str, Attribute]) -> dict[str, Attribute]:
        """The types that are not written, from those that are. The keys are `0`, `1` and so on, and `r`."""
        return {}

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position, named = parser.pos, dict[int, UnresolvedOperand]()
        types, properties, attributes = dict[str, Attribute](), dict[str, Attribute](), dict[str, Attribute]()
        for _, piece in _PIECE.findall(cls.FORMAT):
            if piece == "%*":
                named = dict(enumerate(parse_operands(parser)))
            elif piece[0] == "%":
                named[int(piece[1])] = parser.parse_unresolved_operand()
            elif piece == "SIGNATURE":
                signature = parser.parse_function_type()
                types = {str(number): type for number, type in enumerate(signature.inputs)}
                types |= dict(zip("r", signature.outputs, strict=False))
            elif piece[0] == "T":
                types[piece[1]] = parser.parse_type()
            elif piece == "{}":
                attributes = parser.parse_optional_attr_dict()
            elif piece[0] == "$":
                properties[piece[1:]] = cls._parse_bare(parser)
            elif piece[0] == "&":
                properties[piece[1:]] = parse_unnamed(parser, cls.name.removeprefix("llvm."))
            elif piece[0] != "#":
                parser.parse_characters(piece)
            elif (value := (parser.parse_optional_attribute if "?" in piece else parser.parse_attribute)()) is not None:
                properties[piece.lstrip("#?")] = value
        types |= cls.implied(types, properties)
        results = [types.pop("r")] if "r" in types else []
        operands = parser.resolve_operands(
            [named[number] for number in sorted(named)], [types[key] for key in sorted(types, key=int)], position
        )
        return cls.create(operands=operands, result_types=results, properties=properties, attributes=attributes)

    @staticmethod
    def _parse_bare(parser: Parser) -> Attribute:
        listed = parser.parse_optional_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_integer)
        if listed is not None:
            return DenseArrayBase.from_list(i32, listed)
        number = parser.parse_number()
        return IntegerAttr(number, i64) if isinstance(number, int) else FloatAttr(IntAttr(bits_of(number, f64)), f64)

    def print(self, printer: Printer) -> None:
        for space, piece in _PIECE.findall(self.FORMAT):
            if piece == "{}":
                print_attributes(printer, self)
                continue
            if piece.startswith("#?") and piece[2:] not in self.properties:
                continue
            printer.print_string(space)
            if piece[0] == "%":
                operands = self.operands if piece == "%*" else [self.operands[int(piece[1])]]
                printer.print_list(operands, printer.print_ssa_value)
            elif piece == "SIGNATURE":
                printer.print_operation_type(self)
            elif piece[0] == "T":
                printer.print_attribute(self._types[piece[1]])
            elif piece[0] == "#":
                printer.print_attribute(self.properties[piece.lstrip("#?")])
            elif piece[0] == "&":
                printer.print_string(f"<{body_of(self.properties[piece[1:]])}>")
            elif piece[0] != "$":
                printer.print_string(piece)
            elif (listed := integers_of(self.properties[piece[1:]])) is not None:
                print_mixed(printer, listed)
            else:
                printer.print_string(str(self.properties[piece[1:]]).partition(" ")[0])

    @property
    def _types(self) -> dict[str, Attribute]:
        operands = {str(number): type for number, type in enumerate(self.operand_types)}
        return operands | dict(zip("r", self.result_types, strict=False))

    def verify_(self) -> None:
        types, written = self._types, re.findall(r"T([0-9r])", self.FORMAT)
        for name in re.findall(r"[#$&](\w+)", self.FORMAT):
            require(name in self.properties, f"requires attribute '{name}'")
        require(len(self.results) <= 1 and not self.regions, "expects at most one result, and no regions")
        if "SIGNATURE" not in self.FORMAT:
            expected = {key: types[key] for key in written} | self.implied(types, self.properties)
            require(types == expected, "has operand and result types that do not fit")


class _LaneOp(FormattedOp):
    def verify_(self) -> None:
        require(len(lane_shape(self.operands[0].type)) == 1, "needs a vector of one dimension")
        super().verify_()


class _ElementOp(_LaneOp):
    def verify_(self) -> None:
        super().verify_()
        require(isinstance(self.operands[-1].type, IntegerType), "needs an integer position")


class ExtractElementOp(_ElementOp):
    name = "llvm.extractelement"
    FORMAT = " %0[%1 : T1] {} : T0"

    @classmethod
    def implied(cls, types: dict[str, Attribute], properties: dict[str, Attribute]) -> dict[str, Attribute]:
        return {"r": element_of(types["0"])}


class InsertElementOp(_ElementOp):
    """The operands are the vector, the element and the position."""

    name = "llvm.insertelement"
    FORMAT = " %1, %0[%2 : T2] {} : T0"

    @classmethod
    def implied(cls, types: dict[str, Attribute], properties: dict[str, Attribute]) -> dict[str, Attribute]:
        return {"1": element_of(types["0"]), "r": types["0"]}


class ShuffleVectorOp(_LaneOp):
    """Its `mask` is an array of `i32`, with -1 for a lane that is poison."""

    name = "llvm.shufflevector"
    FORMAT = " %0, %1 $mask {} : T0"

    @property
    def mask(self) -> list[int]:
        return integers_of(self.properties["mask"]) or []

    @classmethod
    def implied(cls, types: dict[str, Attribute], properties: dict[str, Attribute]) -> dict[str, Attribute]:
        source, lanes = types["0"], len(integers_of(properties["mask"]) or [])
        require(isinstance(source, VectorType) and lanes, "needs vectors and a 'mask'")
        assert isinstance(source, VectorType)
        return {"1": source, "r": VectorType(source.element_type, [lanes], source.scalable_dims)}

    def verify_(self) -> None:
        super().verify_()
        (lanes,) = lane_shape(self.operands[0].type)
        require(all(-1 <= lane < 2 * lanes for lane in self.mask), "has a 'mask' that names no lane")


OPS: dict[str, type[Operation]] = {op.name: op for op in (ExtractElementOp, InsertElementOp, ShuffleVectorOp)}
_POINTER = PointerType(IntAttr(0))


def _define(names: str, format: str, **implied: str | Attribute) -> None:
    """A type that is implied is that of another key, or a fixed one. `_1` is the key `1`."""

    def types(_: object, written: dict[str, Attribute], __: object) -> dict[str, Attribute]:
        return {key.lstrip("_"): written[same] if isinstance(same, str) else same for key, same in implied.items()}

    for name in (f"llvm.{each}" for each in names.split()):
        OPS[name] = type(name, (FormattedOp,), {"name": name, "FORMAT": format, "implied": classmethod(types)})


_define(
    """intr.scmp intr.ucmp intr.sshl.sat intr.ushl.sat intr.lround intr.llround intr.lrint intr.llrint intr.ldexp
    intr.frexp intr.powi intr.sincos intr.vector.reduce.fmax intr.vector.reduce.fmin intr.vector.reduce.fmaximum
    intr.vector.reduce.fminimum""",
    "(%*) {} : SIGNATURE",
)
_define("va_arg intr.eh.typeid.for intr.ptrmask intr.masked.load intr.masked.gather", " %* {} : SIGNATURE")
_define("intr.masked.store intr.masked.scatter", " %0, %1, %2 {} : T0, T2 into T1")
_define("intr.stepvector intr.stacksave mlir.none", " {} : Tr")
_define("intr.stackrestore intr.vastart intr.vaend", " %0 {} : T0")
_define("intr.vacopy", " %1 to %0 {} : T0, T1")
_define("intr.launder.invariant.group intr.strip.invariant.group intr.ssa.copy", " %0 {} : T0", r="0")
_define("intr.expect", " %0, %1 {} : T0", _1="0", r="0")
_define("intr.expect.with.probability", " %0, %1, $prob {} : T0", _1="0", r="0")
_define("intr.invariant.start", " $size, %0 {} : T0", r=_POINTER)
_define("intr.invariant.end", " %0, $size, %1 {} : T1", _0=_POINTER)
_define("intr.vector.extract", " %0[$pos] {} : Tr from T0")
_define("intr.vector.insert", " %1, %0[$pos] {} : T1 into T0", r="0")
_define("intr.get.active.lane.mask", " %0, %1 {} : T0, T1 to Tr")
_define("intr.dbg.value intr.dbg.declare", " #varInfo #?locationExpr = %0 : T0 {}")
_define("intr.dbg.label", " #label {}")
_define("intr.experimental.noalias.scope.decl", " #scope {}")
_define("intr.trap intr.debugtrap", " {}")
_define("intr.ubsantrap", " <{failureKind = #failureKind}> {}")
_define("blockaddress", " &block_addr {} : Tr")
_define("blocktag", " &tag {}")
_define("module_flags", " #flags {}")
_define("linker_options", " #options {}")
_define("mlir.global_ctors", " ctors = #ctors, priorities = #priorities, data = #data {}")
_define("mlir.global_dtors", " dtors = #dtors, priorities = #priorities, data = #data {}")
