"""The ops of `llvm` that access memory through pointers."""

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import IntegerAttr, StringAttr, UnitAttr, i1, i64
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from loomlog.dialect.syntax import (
    integer_of,
    parse_choice,
    parse_operands,
    parse_types,
    print_operands,
    print_tail,
    require,
    take_inherent,
)
from loomlog.dialect.types import is_pointer
from loomlog.frontend.mlir.extensions.llvm_attributes import parse_dereferenceable
from loomlog.frontend.mlir.extensions.llvm_types import StructType

ORDERINGS = ("not_atomic", "unordered", "monotonic", "", "acquire", "release", "acq_rel", "seq_cst")
UPDATES = (
    *("xchg", "add", "sub", "_and", "nand", "_or", "_xor", "max", "min", "umax", "umin", "fadd", "fsub", "fmax"),
    *("fmin", "uinc_wrap", "udec_wrap", "usub_cond", "usub_sat", "fmaximum", "fminimum", "fmaximumnum", "fminimumnum"),
)
_LEADING = {"weak": "weak", "volatile": "volatile_"}
_TRAILING = {"invariant": "invariant", "invariant_group": "invariantGroup"}
KEYWORDS = _LEADING | _TRAILING


class MemoryOp(Operation):
    """`weak volatile KIND %operands atomic syncscope("s") ORDERINGS invariant : TYPES`, each op having some of that."""

    traits = traits_def()
    OPERANDS: ClassVar[str]  # `p` for the pointer and `d` for data
    ORDERINGS: ClassVar[tuple[str, ...]] = ("ordering",)
    MAY_BE_PLAIN: ClassVar[bool] = False

    def __post_init__(self) -> None:
        keyed = (*KEYWORDS.values(), *self.ORDERINGS, "syncscope", "bin_op")
        take_inherent(self, keyed)
        self.attributes |= {name: self.properties.pop(name) for name in [*self.properties] if name not in keyed}

    @property
    def pointer(self) -> SSAValue:
        return self.operands[self.OPERANDS.index("p")]

    @property
    def payloads(self) -> list[SSAValue]:
        return [operand for operand, role in zip(self.operands, self.OPERANDS, strict=True) if role == "d"]

    @property
    def data_type(self) -> Attribute:
        return (self.payloads or self.results)[0].type

    @property
    def orderings(self) -> list[str]:
        """None for a plain access."""
        return [ORDERINGS[code] for name in self.ORDERINGS if (code := integer_of(self.properties.get(name)))]

    @property
    def is_volatile(self) -> bool:
        return _LEADING["volatile"] in self.properties

    @property
    def kind(self) -> str | None:
        code = integer_of(self.properties.get("bin_op"))
        return None if code is None else UPDATES[code]

    @classmethod
    def gives(cls, data: Attribute) -> Sequence[Attribute]:
        return [data]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def flags(words: dict[str, str]) -> dict[str, Attribute]:
            return {name: UnitAttr() for word, name in words.items() if parser.parse_optional_keyword(word)}

        position, properties = parser.pos, flags(_LEADING)
        if cls is UpdateOp:
            properties["bin_op"] = IntegerAttr(parse_choice(parser, UPDATES), i64)
        named = parse_operands(parser) if cls.OPERANDS else []
        if not cls.MAY_BE_PLAIN or parser.parse_optional_keyword("atomic"):
            if parser.parse_optional_keyword("syncscope"):
                with parser.in_parens():
                    properties["syncscope"] = StringAttr(parser.parse_str_literal())
            words = [word for word in ORDERINGS if word]
            for name in cls.ORDERINGS:
                properties[name] = IntegerAttr(ORDERINGS.index(words[parse_choice(parser, words)]), i64)
        properties |= flags(_TRAILING) | parse_dereferenceable(parser)
        attributes = parser.parse_optional_attr_dict()
        if not cls.OPERANDS:
            return cls.create(properties=properties, attributes=attributes)
        parser.parse_punctuation(":")
        written = parse_types(parser)
        if cls is LoadOp:
            parser.parse_punctuation("->")
            written.append(parser.parse_type())
        if len(written) != 2:
            parser.raise_error("expected the types of the pointer and of the data", position)
        types = dict(zip(f"{cls.OPERANDS}d", written, strict=False))
        operands = parser.resolve_operands(named, [types[role] for role in cls.OPERANDS], position)
        return cls.create(
            operands=operands, result_types=cls.gives(types["d"]), properties=properties, attributes=attributes
        )

    def print(self, printer: Printer) -> None:
        def words(*each: object) -> None:
            printer.print_string("".join(f" {word}" for word in each if word))

        words(*(word for word, name in _LEADING.items() if name in self.properties), self.kind)
        print_operands(printer, self.operands)
        if self.orderings:
            scope = self.properties.get("syncscope")
            words("atomic" * self.MAY_BE_PLAIN, scope and f"syncscope({scope})", *self.orderings)
        words(*(word for word, name in _TRAILING.items() if name in self.properties))
        if not self.operands:
            printer.print_op_attributes(self.attributes)
            return
        print_tail(printer, self, self.operand_types[:2])
        words(isinstance(self, LoadOp) and f"-> {self.data_type}")

    def verify_(self) -> None:
        require(len(self.operands) == len(self.OPERANDS), f"expects {len(self.OPERANDS)} operands")
        for name in self.ORDERINGS:
            code = integer_of(self.properties.get(name)) or 0
            valid = code in range(len(ORDERINGS)) and ORDERINGS[code] and (code or self.MAY_BE_PLAIN)
            require(valid, f"has an invalid '{name}'")
        kinds = range(len(UPDATES)) if isinstance(self, UpdateOp) else [None]
        require(integer_of(self.properties.get("bin_op")) in kinds, "has an invalid 'bin_op'")
        if self.operands:
            require(is_pointer(self.pointer.type), f"needs a pointer, but got '{self.pointer.type}'")
            require(self.payloads or self.results, "expects one result")
            require(all(payload.type == self.data_type for payload in self.payloads), "needs data of one type")
        require(list(self.result_types) == (self.gives(self.data_type) if self.operands else []), "has wrong results")


class LoadOp(MemoryOp):
    name = "llvm.load"
    OPERANDS = "p"
    MAY_BE_PLAIN = True


class StoreOp(MemoryOp):
    name = "llvm.store"
    OPERANDS = "dp"
    MAY_BE_PLAIN = True

    @classmethod
    def gives(cls, data: Attribute) -> Sequence[Attribute]:
        return []


class UpdateOp(MemoryOp):
    name = "llvm.atomicrmw"
    OPERANDS = "pd"


class ExchangeOp(MemoryOp):
    name = "llvm.cmpxchg"
    OPERANDS = "pdd"
    ORDERINGS = ("success_ordering", "failure_ordering")

    @classmethod
    def gives(cls, data: Attribute) -> Sequence[Attribute]:
        return [StructType.of([data, i1])]


class FenceOp(MemoryOp):
    name = "llvm.fence"
    OPERANDS = ""


class LifetimeOp(Operation):
    traits = traits_def()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operand, attributes = parser.parse_unresolved_operand(), parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        return cls.create(operands=[parser.resolve_operand(operand, parser.parse_type())], attributes=attributes)

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands)
        print_tail(printer, self, self.operand_types)

    def verify_(self) -> None:
        require([*map(is_pointer, self.operand_types)] == [True] and not self.results, "takes one pointer")


class AllocaOp(Operation):
    name = "llvm.alloca"
    traits = traits_def()

    def __post_init__(self) -> None:
        take_inherent(self, ["elem_type", "alignment"])

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position, count = parser.pos, parser.parse_unresolved_operand()
        parser.parse_keyword("x")
        attributes = {"elem_type": parser.parse_type(), **parser.parse_optional_attr_dict()}
        parser.parse_punctuation(":")
        signature = parser.parse_function_type()
        operands = parser.resolve_operands([count], signature.inputs.data, position)
        return cls.create(operands=operands, result_types=signature.outputs.data, attributes=attributes)

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands)
        printer.print_string(f" x {self.properties['elem_type']}")
        print_tail(printer, self, [], ["alignment"])
        printer.print_operation_type(self)

    def verify_(self) -> None:
        require(len(self.operands) == 1 and "elem_type" in self.properties, "needs a count and an 'elem_type'")
        require([*map(is_pointer, self.result_types)] == [True], "gives one pointer")


class BulkOp(Operation):
    """It has only the generic form. The operands are the target, the source or the byte, and the length in bytes."""

    traits = traits_def()

    def __post_init__(self) -> None:
        take_inherent(self, ["isVolatile", "arg_attrs", "len"])

    def verify_(self) -> None:
        count = 2 if "len" in self.properties else 3
        require(len(self.operands) == count and not self.results, f"expects {count} operands and no results")
        require(is_pointer(self.operands[0].type), "needs a pointer to write to")


BULK: dict[str, type[BulkOp]] = {
    name: type(name, (BulkOp,), {"name": name})
    for name in (f"llvm.intr.{each}" for each in ("memcpy", "memcpy.inline", "memmove", "memset", "memset.inline"))
}

LIFETIMES: list[type[Operation]] = [
    type(name, (LifetimeOp,), {"name": f"llvm.intr.lifetime.{name}"}) for name in ("start", "end")
]

OPS: list[type[Operation]] = [
    *(LoadOp, StoreOp, UpdateOp, ExchangeOp, FenceOp, AllocaOp),
    *BULK.values(),
    *LIFETIMES,
]
