"""The ops of `llvm` that only compute. Most mean what one of `arith` or `math` means."""

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseArrayBase,
    IntAttr,
    IntegerAttr,
    NoneAttr,
    UnitAttr,
    i32,
    i64,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer

from loomlog.dialect.data_layout import DataLayout
from loomlog.dialect.streaming import PREDICATES
from loomlog.dialect.syntax import (
    integer_of,
    integers_of,
    is_integer,
    parse_choice,
    print_attributes,
    print_mixed,
    print_operands,
    print_tail,
    require,
)
from loomlog.dialect.types import element_of, is_pointer, lane_shape
from loomlog.frontend.mlir.extensions import compute
from loomlog.frontend.mlir.extensions.compute import (
    ANY,
    DISJOINT,
    EXACT,
    FASTMATH,
    FLOAT,
    INTEGER,
    NON_NEGATIVE,
    OVERFLOW,
    ComputeOp,
)
from loomlog.frontend.mlir.extensions.llvm_attributes import FASTMATH_FLAGS, LlvmFastMathAttr, parse_dereferenceable
from loomlog.frontend.mlir.extensions.llvm_types import ArrayType, StructType, lane_bits, placement

KEYWORDS = {"exact": EXACT, "disjoint": DISJOINT, "nneg": NON_NEGATIVE}
WRAPS = ("nsw", "nuw")  # in the order of their bits
GEP_FLAGS = {"inbounds": 3, "nusw": 2, "nuw": 4}
DYNAMIC = -(2**31)


def flag_words(name: str, flags: int) -> list[str] | None:
    """The keywords for the bits of the property called `name`, or None if that is no set of flags."""
    if name == OVERFLOW:
        return [word for bit, word in enumerate(WRAPS) if flags >> bit & 1]
    words: list[str] = []
    for word, bits in GEP_FLAGS.items():
        if flags & bits == bits:
            flags, words = flags & ~bits, [*words, word]
    return words if name == "noWrapFlags" else None


class _LlvmOp(ComputeOp):
    """A property that has no keyword is kept among the attributes, where MLIR also finds it."""

    inherent: ClassVar[tuple[str, ...]] = (*KEYWORDS.values(), OVERFLOW, "predicate")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.attributes |= {name: self.properties.pop(name) for name in [*self.properties] if name not in self.inherent}

    @property
    def has_no_signed_wrap(self) -> bool:
        bits = integer_of(self.properties.get(OVERFLOW)) or 0
        return bool(bits >> WRAPS.index("nsw") & 1) or NON_NEGATIVE in self.properties

    def flag_names(self, flag: str) -> list[str]:
        takes_flags = flag == FASTMATH and self.takes == FLOAT and not self.meaning.startswith("fpto")
        found = self.attributes.get(FASTMATH_FLAGS) if takes_flags else None
        return sorted(map(str, found.data)) if isinstance(found, LlvmFastMathAttr) else []

    @classmethod
    def parse_head(cls, parser: Parser, properties: dict[str, Attribute]) -> list[UnresolvedOperand]:
        if word := parser.parse_optional_keyword_in(tuple(KEYWORDS)):
            properties[KEYWORDS[word]] = UnitAttr()
        if cls.predicates:
            position, predicate = parser.pos, parser.parse_str_literal()
            if predicate not in cls.predicates:
                parser.raise_error(f"expected one of {', '.join(cls.predicates)}", position)
            properties["predicate"] = IntegerAttr(cls.predicates.index(predicate), i64)
        operands = cls.parse_operand_list(parser)
        if parser.parse_optional_keyword("overflow"):
            words = ("none", *WRAPS)
            bits = parser.parse_comma_separated_list(parser.Delimiter.ANGLE, lambda: parse_choice(parser, words))
            properties[OVERFLOW] = IntegerAttr(sum(set(bits)), i32)
        properties |= parse_dereferenceable(parser)
        return operands

    def print_head(self, printer: Printer) -> None:
        printer.print_string("".join(f" {word}" for word, name in KEYWORDS.items() if name in self.properties))
        printer.print_string(f' "{self.predicate}"' if self.predicates else "")
        print_operands(printer, self.operands)
        if wraps := flag_words(OVERFLOW, integer_of(self.properties.get(OVERFLOW)) or 0):
            printer.print_string(f" overflow<{', '.join(wraps)}>")


class _TestOp(_LlvmOp, compute.TestOp):
    pass


class _CastOp(_LlvmOp, compute.CastOp):
    pass


class _SelectOp(_LlvmOp, compute.SelectOp):
    def written_types(self) -> Sequence[Attribute]:
        return self.operand_types[:2]


class BitcastOp(_LlvmOp, compute.ReshapeOp):
    name = "llvm.bitcast"
    meaning = "bitcast"


class _IntrinsicOp(_LlvmOp):
    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position, operands, attributes = parser.pos, parser.parse_op_args_list(), parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        signature = parser.parse_function_type()
        resolved = parser.resolve_operands(operands, signature.inputs.data, position)
        return cls.create(operands=resolved, result_types=signature.outputs.data, attributes=attributes)

    def print(self, printer: Printer) -> None:
        printer.print_operands(self.operands)
        print_tail(printer, self, [])
        printer.print_operation_type(self)


class ConstantOp(compute.ConstantOp):
    name = "llvm.mlir.constant"

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        with parser.in_parens():
            value = parser.parse_attribute()
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        return cls.create(result_types=[parser.parse_type()], properties={"value": value}, attributes=attributes)

    def __post_init__(self) -> None:
        super().__post_init__()
        number = integer_of(self.properties.get("value"))
        if number is not None and len(self.results) == 1 and is_integer(self.results[0].type):  # such as `1 : index`
            self.properties["value"] = IntegerAttr(number, self.results[0].type, truncate_bits=True)  # type: ignore[call-overload]

    def print(self, printer: Printer) -> None:
        with printer.in_parens():
            printer.print_attribute(self.properties["value"])
        print_tail(printer, self, self.result_types)

    def verify_(self) -> None:
        if len(self.results) == 1 and isinstance(self.results[0].type, ArrayType | StructType):
            require("value" in self.properties and not self.operands, "needs a 'value', and no operands")
        else:
            super().verify_()


class AddressSpaceCastOp(_LlvmOp, compute.ConversionOp):
    name = "llvm.addrspacecast"

    def verify_(self) -> None:
        super().verify_()
        require(all(is_pointer(element_of(type)) for type in self.written_types()), "takes and gives pointers")


class OffsetOp(ComputeOp):
    name = "llvm.getelementptr"
    inherent = ("elem_type", "rawConstantIndices", "noWrapFlags")

    @property
    def indices(self) -> list[int | SSAValue]:
        dynamic = iter(self.operands[1:])
        stated = integers_of(self.properties["rawConstantIndices"]) or []
        return [next(dynamic) if index == DYNAMIC else index for index in stated]

    @property
    def is_in_bounds(self) -> bool:
        """Whether its offset is promised not to overflow, as a signed number."""
        return bool((integer_of(self.properties.get("noWrapFlags")) or 0) & GEP_FLAGS["nusw"])

    def offset(self, layout: DataLayout) -> tuple[int, list[int]]:
        """The bytes that it always adds, and those for each unit of each operand after the first."""
        fixed, strides = 0, []
        outer: Attribute = ArrayType.new([IntAttr(0), self.properties["elem_type"]])
        for index in self.indices:
            if isinstance(outer, StructType):
                offsets = placement(outer, layout).field_offsets
                require(isinstance(index, int) and index in range(len(offsets)), f"has no such field in '{outer}'")
                assert isinstance(index, int) and not isinstance(outer.fields, NoneAttr)
                fixed, outer = fixed + offsets[index], outer.fields.data[index]
                continue
            if isinstance(outer, ArrayType):
                size = placement(outer.element, layout).size
                outer = outer.element
            else:
                require(len(lane_shape(outer)) == 1, f"cannot index into '{outer}'")
                size, spare = divmod(lane_bits(outer, layout), 8)  # lanes have no padding between them
                require(not spare, f"cannot index into '{outer}', whose lanes are not whole bytes")
                outer = element_of(outer)
            if isinstance(index, int):
                fixed += index * size
            else:
                strides.append(size)
        return fixed, strides

    def subscripts(self, layout: DataLayout) -> list[tuple[int | SSAValue, int, int]]:
        """If it only goes into arrays: each index, but a first that is 0, with its stride and its extent or else 0."""
        (first, *others), type = self.indices, self.properties["elem_type"]
        found = [] if first == 0 and others else [(first, placement(type, layout).size, 0)]
        for index in others:
            if not isinstance(type, ArrayType):
                return []
            found.append((index, placement(type.element, layout).size, type.length.data))
            type = type.element
        return found

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def index() -> int:
            if operand := parser.parse_optional_unresolved_operand():
                operands.append(operand)
            return DYNAMIC if operand else parser.parse_integer()

        position, flags = parser.pos, 0
        while word := parser.parse_optional_keyword_in(tuple(GEP_FLAGS)):
            flags |= GEP_FLAGS[word]
            parser.parse_optional_punctuation("|")
        operands = [parser.parse_unresolved_operand()]
        indices = DenseArrayBase.from_list(i32, parser.parse_comma_separated_list(parser.Delimiter.SQUARE, index))
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        signature = parser.parse_function_type()
        parser.parse_punctuation(",")
        return cls.create(
            operands=parser.resolve_operands(operands, signature.inputs.data, position),
            result_types=signature.outputs.data,
            properties=dict(zip(cls.inherent, (parser.parse_type(), indices, IntegerAttr(flags, i32)), strict=True)),
            attributes=attributes,
        )

    def print(self, printer: Printer) -> None:
        words = flag_words("noWrapFlags", integer_of(self.properties.get("noWrapFlags")) or 0)
        printer.print_string(f" {'|'.join(words)}" if words else "")
        print_operands(printer, self.operands[:1])
        print_mixed(printer, self.indices)
        print_tail(printer, self, [])
        printer.print_operation_type(self)
        printer.print_string(f", {self.properties['elem_type']}")

    def verify_(self) -> None:
        stated = integers_of(self.properties.get("rawConstantIndices"))
        require(stated is not None and "elem_type" in self.properties, "needs 'elem_type' and 'rawConstantIndices'")
        require(len(self.operands) == 1 + (stated or []).count(DYNAMIC), "needs one operand for each dynamic index")
        base, *indices = map(element_of, self.operand_types)
        require(is_pointer(base) and [*map(element_of, self.result_types)] == [base], "takes and gives one pointer")
        require(all(map(is_integer, indices)), "needs integer indices")


class _MemberOp(ComputeOp):
    inherent = ("position",)

    @property
    def position(self) -> list[int]:
        return integers_of(self.properties.get("position")) or []

    @staticmethod
    def _type_at(type: Attribute, position: Sequence[int]) -> Attribute:
        for index in position:
            if isinstance(type, ArrayType) and index in range(type.length.data):
                type = type.element
            else:
                fields = type.parameters[-1] if isinstance(type, StructType) else None
                require(isinstance(fields, ArrayAttr) and index in range(len(fields)), "has no such field")
                assert isinstance(fields, ArrayAttr)
                type = fields.data[index]
        return type

    @staticmethod
    def _parse_access(parser: Parser) -> tuple[SSAValue, list[int], dict[str, Attribute]]:
        operand = parser.parse_unresolved_operand()
        position = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_integer)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        return parser.resolve_operand(operand, parser.parse_type()), position, attributes

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands[::-1])
        print_mixed(printer, self.position)
        print_attributes(printer, self)
        printer.print_string(f" : {self.operands[0].type}")


class FieldOp(_MemberOp):
    name = "llvm.extractvalue"

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        whole, position, attributes = cls._parse_access(parser)
        return cls.create(
            operands=[whole],
            result_types=[cls._type_at(whole.type, position)],
            properties={"position": DenseArrayBase.from_list(i64, position)},
            attributes=attributes,
        )

    def verify_(self) -> None:
        require(len(self.operands) == 1 and self.position, "needs one operand and a 'position'")
        require(
            self.result_types == (self._type_at(self.operands[0].type, self.position),), "has the wrong result type"
        )


class InsertValueOp(_MemberOp):
    """The operands are the aggregate and the member."""

    name = "llvm.insertvalue"

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        member = parser.parse_unresolved_operand()
        parser.parse_punctuation(",")
        whole, position, attributes = cls._parse_access(parser)
        return cls.create(
            operands=[whole, parser.resolve_operand(member, cls._type_at(whole.type, position))],
            result_types=[whole.type],
            properties={"position": DenseArrayBase.from_list(i64, position)},
            attributes=attributes,
        )

    def verify_(self) -> None:
        require(len(self.operands) == 2 and self.position, "needs two operands and a 'position'")
        whole, member = self.operand_types
        require(self.result_types == (whole,) and member == self._type_at(whole, self.position), "has the wrong types")


OPS: dict[str, type[ComputeOp]] = {
    op.name: op for op in (BitcastOp, AddressSpaceCastOp, ConstantOp, OffsetOp, FieldOp, InsertValueOp)
}


def _define(names: str, takes: str, base: type[ComputeOp] = _LlvmOp, **fields: object) -> None:
    """Each entry of `names` is `op`, or `op=meaning`."""
    for entry in names.split():
        name, _, meaning = entry.partition("=")
        name = f"llvm.{'intr.' * (base is _IntrinsicOp)}{name}"
        OPS[name] = type(name, (base,), {"name": name, "meaning": meaning or entry, "takes": takes, **fields})


_GENERIC = {"parse": Operation.__dict__["parse"], "print": Operation.print}

_define("add=addi sub=subi mul=muli udiv=divui sdiv=divsi urem=remui srem=remsi", INTEGER)
_define("and=andi or=ori xor=xori shl=shli lshr=shrui ashr=shrsi", INTEGER)
_define("fadd=addf fsub=subf fmul=mulf fdiv=divf frem=remf", FLOAT)
_define("fneg=negf", FLOAT, arity=1)
_define("freeze=bitcast", ANY, arity=1)
_define("icmp=cmpi", ANY, _TestOp, predicates=PREDICATES)
_define("fcmp=cmpf", FLOAT, _TestOp, predicates=compute.FLOAT_PREDICATES)
_define("select", ANY, _SelectOp)
_define("zext=extui sext=extsi", INTEGER, _CastOp, gives=INTEGER, widths=compute.WIDER)
_define("trunc=trunci", INTEGER, _CastOp, gives=INTEGER, widths=compute.NARROWER)
_define("fpext=extf", FLOAT, _CastOp, gives=FLOAT, widths=compute.WIDER)
_define("fptrunc=truncf", FLOAT, _CastOp, gives=FLOAT, widths=compute.NARROWER)
_define("sitofp uitofp", INTEGER, _CastOp, gives=FLOAT)
_define("fptosi fptoui", FLOAT, _CastOp, gives=INTEGER)
_define("ptrtoint=index_castui inttoptr=index_castui", ANY, _CastOp, gives=ANY)
_define("mlir.zero mlir.poison", ANY, compute.UndefinedOp)

_define("smax=maxsi smin=minsi umax=maxui umin=minui sadd.sat uadd.sat ssub.sat usub.sat", INTEGER, _IntrinsicOp)
_define("ctpop bswap bitreverse", INTEGER, _IntrinsicOp, arity=1)
_define("abs=absi ctlz cttz", INTEGER, _IntrinsicOp, arity=1, **_GENERIC)
_define("fshl fshr", INTEGER, _IntrinsicOp, arity=3)
_define("fabs=absf ceil floor round roundeven trunc sqrt exp exp2 log log2 log10 sin cos", FLOAT, _IntrinsicOp, arity=1)
_define("maximum=maximumf minimum=minimumf maxnum=maxnumf minnum=minnumf copysign pow=powf", FLOAT, _IntrinsicOp)
_define("tan asin acos atan sinh cosh tanh exp10 rint=roundeven nearbyint=roundeven", FLOAT, _IntrinsicOp, arity=1)
_define("atan2", FLOAT, _IntrinsicOp)
_define("fma fmuladd=fma", FLOAT, _IntrinsicOp, arity=3)
