"""The ops of `arith` and `math`, from one table.

About half of xDSL's own definitions lack a flag, an attribute dictionary or a type check that MLIR 22 has.
"""

from collections.abc import Callable, Sequence
from operator import eq, gt, lt
from typing import ClassVar, Self

from xdsl.dialects.builtin import (
    AnyFloat,
    IndexType,
    IntegerAttr,
    IntegerType,
    TensorType,
    UnitAttr,
    VectorType,
    i1,
    i32,
    i64,
)
from xdsl.dialects.utils import BitEnumAttribute, FastMathAttrBase
from xdsl.ir import Attribute, Operation, TypedAttribute
from xdsl.irdl import irdl_attr_definition, traits_def
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.utils.str_enum import StrEnum

from loomlog.dialect.streaming import PREDICATES
from loomlog.dialect.syntax import (
    integer_of,
    is_integer,
    parse_choice,
    parse_operands,
    parse_types,
    print_operands,
    print_tail,
    require,
    take_inherent,
)
from loomlog.dialect.types import bit_width, is_number

FLOAT_PREDICATES = (
    *("false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord"),
    *("ueq", "ugt", "uge", "ult", "ule", "une", "uno", "true"),
)
ROUNDING_MODES = ("to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away")
EXACT, OVERFLOW, ROUNDING, FASTMATH = "isExact", "overflowFlags", "roundingmode", "fastmath"
DISJOINT, NON_NEGATIVE = "isDisjoint", "nonNeg"  # only the ops of `llvm` have these
POISON_FLAGS = (EXACT, OVERFLOW, DISJOINT, NON_NEGATIVE)
# `ipowi` divides if its exponent is negative.
DIVISIONS = ("divsi", "divui", "ceildivsi", "ceildivui", "floordivsi", "remsi", "remui", "ipowi")


class OverflowFlag(StrEnum):
    NSW = "nsw"
    NUW = "nuw"


@irdl_attr_definition
class OverflowAttr(BitEnumAttribute[OverflowFlag]):
    name = "arith.overflow"
    none_value = "none"


NO_SIGNED_WRAP: dict[str, Attribute] = {OVERFLOW: OverflowAttr(frozenset([OverflowFlag.NSW]))}


@irdl_attr_definition
class FastMathAttr(FastMathAttrBase):
    name = "arith.fastmath"


_FLAG_SETS: dict[str, tuple[str, type[OverflowAttr | FastMathAttr]]] = {
    OVERFLOW: ("overflow", OverflowAttr),
    FASTMATH: ("fastmath", FastMathAttr),
}
_CLASSES: dict[str, Callable[[Attribute], bool]] = {
    "an integer or index": lambda type: is_integer(type) or isinstance(type, IndexType),
    "an integer": is_integer,
    "a float": lambda type: isinstance(type, AnyFloat),
    "an integer or float": lambda type: is_integer(type) or isinstance(type, AnyFloat),
    "a type": lambda _: True,
}
INTEGRAL, INTEGER, FLOAT, BITS, ANY = _CLASSES


def _element(type: Attribute) -> Attribute:
    return type.element_type if isinstance(type, VectorType | TensorType) else type


def _booleans(like: Attribute) -> Attribute:
    if isinstance(like, VectorType):
        return VectorType(i1, like.shape, like.scalable_dims)
    return TensorType(i1, like.shape, like.encoding) if isinstance(like, TensorType) else i1


def _require_class(type: Attribute, wanted: str) -> None:
    if not _CLASSES[wanted](_element(type)):
        require(False, f"needs {wanted}, but got '{type}'")


class ComputeOp(Operation):
    """Takes one value from each operand, and has no effect. By default all its types are the one written."""

    traits = traits_def()
    meaning: ClassVar[str] = ""  # what it computes, by the name that `arith` or `math` has for that
    arity: ClassVar[int] = 2
    result_count: ClassVar[int] = 1
    takes: ClassVar[str] = ANY
    flags: ClassVar[tuple[str, ...]] = ()
    predicates: ClassVar[tuple[str, ...]] = ()
    inherent: ClassVar[tuple[str, ...]] = ()
    separator: ClassVar[str] = ","
    most_types: ClassVar[int] = 1  # in the list after the colon

    def __post_init__(self) -> None:
        take_inherent(self, self.flags + self.inherent)

    @property
    def has_no_signed_wrap(self) -> bool:
        flags = self.properties.get(OVERFLOW)
        return isinstance(flags, OverflowAttr) and OverflowFlag.NSW in flags.data

    @classmethod
    def signature(cls, written: Sequence[Attribute]) -> tuple[Sequence[Attribute], Sequence[Attribute]]:
        return [written[0]] * cls.arity, [written[0]] * cls.result_count

    def written_types(self) -> Sequence[Attribute]:
        return [self.operands[0].type]

    @property
    def predicate(self) -> str:
        return self.predicates[integer_of(self.properties["predicate"]) or 0]

    def flag_names(self, flag: str) -> list[str]:
        found = self.properties.get(flag)
        return sorted(map(str, found.data)) if isinstance(found, OverflowAttr | FastMathAttr) else []

    @classmethod
    def parse_operand_list(cls, parser: Parser) -> list[UnresolvedOperand]:
        return parse_operands(parser)

    def print_operand_list(self, printer: Printer) -> None:
        print_operands(printer, self.operands)

    @classmethod
    def parse_head(cls, parser: Parser, properties: dict[str, Attribute]) -> list[UnresolvedOperand]:
        """Everything before the attribute dictionary."""
        if cls.predicates:
            properties["predicate"] = IntegerAttr(parse_choice(parser, cls.predicates), i64)
            parser.parse_punctuation(",")
        operands = cls.parse_operand_list(parser)
        for flag in cls.flags:
            if flag == EXACT and parser.parse_optional_keyword("exact"):
                properties[flag] = UnitAttr()
            elif flag == ROUNDING and (mode := parser.parse_optional_keyword_in(ROUNDING_MODES)):
                properties[flag] = IntegerAttr(ROUNDING_MODES.index(mode), i32)
            elif flag in _FLAG_SETS and parser.parse_optional_keyword(_FLAG_SETS[flag][0]):
                kind = _FLAG_SETS[flag][1]
                properties[flag] = kind.new(kind.parse_parameter(parser))
        return operands

    def print_head(self, printer: Printer) -> None:
        printer.print_string(f" {self.predicate}," if self.predicates else "")
        self.print_operand_list(printer)
        for flag in self.flags:
            if flag == EXACT and flag in self.properties:
                printer.print_string(" exact")
            elif flag == ROUNDING and flag in self.properties:
                printer.print_string(f" {ROUNDING_MODES[integer_of(self.properties[flag]) or 0]}")
            elif names := self.flag_names(flag):
                printer.print_string(f" {_FLAG_SETS[flag][0]}<{','.join(names)}>")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position, properties = parser.pos, dict[str, Attribute]()
        operands, attributes = cls.parse_head(parser, properties), parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        written = parse_types(parser)
        if len(written) > cls.most_types:
            parser.raise_error(f"too many types for `{cls.name}`", position)
        if cls.separator != ",":
            parser.parse_keyword(cls.separator)
            written.append(parser.parse_type())
        taken, given = cls.signature(written)
        resolved = parser.resolve_operands(operands, taken, position)
        return cls.create(operands=resolved, result_types=given, properties=properties, attributes=attributes)

    def shown_properties(self) -> Sequence[str]:
        """Those that its custom form has in the attribute dictionary."""
        return ()

    def print(self, printer: Printer) -> None:
        self.print_head(printer)
        first, *others = self.written_types()
        print_tail(printer, self, [first], self.shown_properties())
        for other in others:
            printer.print_string(", " if self.separator == "," else f" {self.separator} ")
            printer.print_attribute(other)

    def verify_(self) -> None:
        require(len(self.operands) == self.arity, f"expects {self.arity} operands")
        require(len(self.results) == self.result_count, f"expects {self.result_count} results")
        require(not self.regions, "expects no regions")
        written = self.written_types()
        taken, given = self.signature(written)
        require(
            (*taken, *given) == (*self.operand_types, *self.result_types),
            "has operand and result types that do not fit",
        )
        _require_class(written[0], self.takes)
        if self.predicates:
            require(
                integer_of(self.properties.get("predicate")) in range(len(self.predicates)),
                "has an invalid 'predicate'",
            )
        for name, value in self.properties.items():
            require(name in self.flags or name in self.inherent, f"has no property '{name}'")
            if name in _FLAG_SETS and name in self.flags:
                require(isinstance(value, _FLAG_SETS[name][1]), f"has an invalid '{name}'")
            require(name != ROUNDING or integer_of(value) in range(len(ROUNDING_MODES)), f"has an invalid '{name}'")


class TestOp(ComputeOp):
    inherent: ClassVar[tuple[str, ...]] = ("predicate",)

    @classmethod
    def signature(cls, written: Sequence[Attribute]) -> tuple[Sequence[Attribute], Sequence[Attribute]]:
        return [written[0]] * cls.arity, [_booleans(written[0])]


class ConversionOp(ComputeOp):
    arity = 1
    separator = "to"

    @classmethod
    def signature(cls, written: Sequence[Attribute]) -> tuple[Sequence[Attribute], Sequence[Attribute]]:
        return written[:1], written[-1:]

    def written_types(self) -> Sequence[Attribute]:
        return [self.operands[0].type, self.results[0].type]


class ReshapeOp(ConversionOp):
    """Keeps all the bits, whatever the lanes."""

    def verify_(self) -> None:
        super().verify_()
        before, after = self.written_types()
        if before != after:
            fits = is_number(_element(before)) and is_number(_element(after)) and bit_width(before) == bit_width(after)
            require(fits, "needs a result with as many bits as its operand")


class CastOp(ConversionOp):
    """Converts each lane."""

    gives: ClassVar[str]
    widths: ClassVar[tuple[Callable[[int, int], bool], str] | None] = None

    def verify_(self) -> None:
        super().verify_()
        before, after = self.written_types()
        _require_class(after, self.gives)
        require(_booleans(before) == _booleans(after), "cannot change the shape")
        source, target = _element(before), _element(after)
        if self.takes == INTEGRAL:
            require(
                isinstance(source, IndexType) != isinstance(target, IndexType), "casts between index and an integer"
            )
        if self.widths and isinstance(source, IntegerType | AnyFloat) and isinstance(target, IntegerType | AnyFloat):
            require(self.widths[0](target.bitwidth, source.bitwidth), f"needs a result {self.widths[1]} its operand")


class SelectOp(ComputeOp):
    arity, most_types = 3, 2

    @classmethod
    def signature(cls, written: Sequence[Attribute]) -> tuple[Sequence[Attribute], Sequence[Attribute]]:
        *condition, chosen = written
        return [i1 if condition in ([], [i1]) else _booleans(chosen), chosen, chosen], [chosen]

    def written_types(self) -> Sequence[Attribute]:
        return [*([] if self.operands[0].type == i1 else [self.operands[0].type]), self.results[0].type]


class _ClampOp(ComputeOp):
    arity = 3

    @classmethod
    def parse_operand_list(cls, parser: Parser) -> list[UnresolvedOperand]:
        clamped = parse_operands(parser)
        parser.parse_keyword("to")
        return clamped + parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_unresolved_operand)

    def print_operand_list(self, printer: Printer) -> None:
        print_operands(printer, self.operands[:1])
        printer.print_string(" to ")
        with printer.in_square_brackets():
            printer.print_list(self.operands[1:], printer.print_ssa_value)


class _AddWithCarryOp(ComputeOp):
    result_count = most_types = 2

    @classmethod
    def signature(cls, written: Sequence[Attribute]) -> tuple[Sequence[Attribute], Sequence[Attribute]]:
        return [written[0]] * 2, [written[0], _booleans(written[0])]

    def written_types(self) -> Sequence[Attribute]:
        return self.result_types


class _IntegerPowerOp(ComputeOp):
    most_types = 2

    @classmethod
    def signature(cls, written: Sequence[Attribute]) -> tuple[Sequence[Attribute], Sequence[Attribute]]:
        _require_class(written[-1], INTEGRAL)
        return written, written[:1]

    def written_types(self) -> Sequence[Attribute]:
        return self.operand_types


class ConstantOp(ComputeOp):
    name = "arith.constant"
    inherent = ("value",)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        attributes, position = parser.parse_optional_attr_dict(), parser.pos
        value = parser.parse_attribute()
        if not isinstance(value, TypedAttribute):
            parser.raise_error("expected a number and its type", position)
        return cls.create(result_types=[value.get_type()], properties={"value": value}, attributes=attributes)

    def print(self, printer: Printer) -> None:
        printer.print_op_attributes(self.attributes)
        printer.print_string(" ")
        printer.print_attribute(self.properties["value"])

    def verify_(self) -> None:
        value = self.properties.get("value")
        require(
            isinstance(value, TypedAttribute) and (value.get_type(),) == self.result_types and not self.operands,
            "needs a 'value' of its result type, and no operands",
        )


class UndefinedOp(ComputeOp):
    name = "llvm.mlir.undef"

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        return cls.create(result_types=[parser.parse_type()], attributes=attributes)

    def print(self, printer: Printer) -> None:
        print_tail(printer, self, self.result_types)

    def verify_(self) -> None:
        require(not self.operands and len(self.results) == 1, "expects one result and no operands")


OPS: dict[str, type[ComputeOp]] = {op.name: op for op in (ConstantOp, UndefinedOp)}


def _define(
    dialect: str, names: str, takes: str, *flags: str, base: type[ComputeOp] = ComputeOp, **fields: object
) -> None:
    for meaning in names.split():
        name = f"{dialect}.{meaning}"
        OPS[name] = type(name, (base,), {"name": name, "meaning": meaning, "takes": takes, "flags": flags, **fields})


WIDER, NARROWER = (gt, "wider than"), (lt, "narrower than")

_define("arith", "addi subi muli shli", INTEGRAL, OVERFLOW)
_define("arith", "divsi divui shrsi shrui", INTEGRAL, EXACT)
_define("arith", "ceildivsi ceildivui floordivsi remsi remui andi ori xori maxsi maxui minsi minui", INTEGRAL)
_define("arith", "mulsi_extended mului_extended", INTEGRAL, result_count=2)
_define("arith", "addui_extended", INTEGRAL, base=_AddWithCarryOp)
_define("arith", "addf subf mulf divf remf maximumf maxnumf minimumf minnumf", FLOAT, FASTMATH)
_define("arith", "negf", FLOAT, FASTMATH, arity=1)
_define("arith", "cmpi", INTEGRAL, base=TestOp, predicates=PREDICATES)
_define("arith", "cmpf", FLOAT, FASTMATH, base=TestOp, predicates=FLOAT_PREDICATES)
_define("arith", "select", ANY, base=SelectOp)
_define("arith", "extsi extui", INTEGER, base=CastOp, gives=INTEGER, widths=WIDER)
_define("arith", "trunci", INTEGER, OVERFLOW, base=CastOp, gives=INTEGER, widths=NARROWER)
_define("arith", "extf", FLOAT, FASTMATH, base=CastOp, gives=FLOAT, widths=WIDER)
_define("arith", "truncf", FLOAT, ROUNDING, FASTMATH, base=CastOp, gives=FLOAT, widths=NARROWER)
_define("arith", "sitofp uitofp", INTEGER, base=CastOp, gives=FLOAT)
_define("arith", "fptosi fptoui", FLOAT, base=CastOp, gives=INTEGER)
_define("arith", "index_cast index_castui", INTEGRAL, base=CastOp, gives=INTEGRAL)
_define("arith", "bitcast", BITS, base=CastOp, gives=BITS, widths=(eq, "as wide as"))

_define("math", "absi ctlz cttz ctpop", INTEGRAL, arity=1)
_define("math", "ipowi", INTEGRAL)
_define("math", "absf ceil floor round roundeven trunc sqrt rsqrt cbrt erf erfc", FLOAT, FASTMATH, arity=1)
_define("math", "exp exp2 expm1 log log2 log10 log1p", FLOAT, FASTMATH, arity=1)
_define("math", "sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh", FLOAT, FASTMATH, arity=1)
_define("math", "atan2 copysign powf", FLOAT, FASTMATH)
_define("math", "fma", FLOAT, FASTMATH, arity=3)
_define("math", "clampf", FLOAT, FASTMATH, base=_ClampOp)
_define("math", "sincos", FLOAT, FASTMATH, arity=1, result_count=2)
_define("math", "isnan isinf isfinite isnormal", FLOAT, FASTMATH, base=TestOp, arity=1)
_define("math", "fpowi", FLOAT, FASTMATH, base=_IntegerPowerOp)
