"""`memref.copy`, `atomic_rmw`, `global`, `memory_space_cast` and `distinct_objects`."""

from typing import ClassVar, Self

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AnyDenseElement,
    IndexType,
    IntegerAttr,
    MemRefType,
    StringAttr,
    TensorType,
    UnitAttr,
    UnrankedMemRefType,
    i64,
)
from xdsl.ir import Attribute, Operation
from xdsl.irdl import (
    IRDLOperation,
    base,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.hints import isa

from loomlog.dialect.syntax import (
    parse_choice,
    parse_operands,
    parse_types,
    print_operands,
    print_tail,
    require,
    take_inherent,
)
from loomlog.frontend.mlir.literals import DenseAttr
from loomlog.frontend.mlir.resources import ResourceParser

ANY_MEMREF = base(MemRefType) | base(UnrankedMemRefType)
_UPDATES = (
    *("addf", "addi", "andi", "assign", "maximumf", "maxnumf", "maxs", "maxu"),
    *("minimumf", "minnumf", "mins", "minu", "mulf", "muli", "ori", "xori"),
)


def same_elements(a: MemRefType | UnrankedMemRefType, b: MemRefType | UnrankedMemRefType) -> bool:
    """Whether they may have the same shape and element type."""
    if isinstance(a, MemRefType) and isinstance(b, MemRefType):
        extents = zip(a.get_shape(), b.get_shape(), strict=False)
        if len(a.shape) != len(b.shape) or any(x != y and DYNAMIC_INDEX not in (x, y) for x, y in extents):
            return False
    return a.element_type == b.element_type


@irdl_op_definition
class CopyOp(IRDLOperation):
    name = "memref.copy"
    source = operand_def(ANY_MEMREF)
    target = operand_def(ANY_MEMREF)
    assembly_format = "$source `,` $target attr-dict `:` type($source) `to` type($target)"

    def verify_(self) -> None:
        source, target = self.operand_types
        assert isinstance(source, MemRefType | UnrankedMemRefType) and isinstance(
            target, MemRefType | UnrankedMemRefType
        )
        require(same_elements(source, target), "needs memrefs of the same shape and element type")


@irdl_op_definition
class MemorySpaceCastOp(IRDLOperation):
    name = "memref.memory_space_cast"
    source = operand_def(ANY_MEMREF)
    result = result_def(ANY_MEMREF)
    assembly_format = "$source attr-dict `:` type($source) `to` type($result)"


@irdl_op_definition
class AtomicUpdateOp(IRDLOperation):
    name = "memref.atomic_rmw"
    ORDERING: ClassVar = "acq_rel"  # as MLIR compiles it
    value = operand_def()
    memory = operand_def(MemRefType)
    indices = var_operand_def(IndexType)
    kind = prop_def(IntegerAttr)
    old = result_def()

    @property
    def kind_name(self) -> str:
        return _UPDATES[self.kind.value.data]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        kind = IntegerAttr(parse_choice(parser, _UPDATES), i64)
        position, named = parser.pos, parse_operands(parser)
        indices = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, lambda: parser.parse_operand(IndexType()))
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        signature = parser.parse_function_type()
        return cls.create(
            operands=[*parser.resolve_operands(named, signature.inputs.data, position), *indices],
            result_types=signature.outputs.data,
            properties={"kind": kind},
            attributes=attributes,
        )

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.kind_name}")
        print_operands(printer, self.operands[:2])
        with printer.in_square_brackets():
            printer.print_list(self.indices, printer.print_ssa_value)
        print_tail(printer, self, [])
        printer.print_function_type(self.operand_types[:2], self.result_types)

    def verify_(self) -> None:
        memory = self.memory.type
        assert isinstance(memory, MemRefType)
        require(self.kind.value.data in range(len(_UPDATES)), "has an invalid 'kind'")
        require(len(self.indices) == len(memory.shape), "requires one index per memref dimension")
        require(self.value.type == self.old.type == memory.element_type, "needs values of the memref's element type")


@irdl_op_definition
class GlobalOp(IRDLOperation):
    name = "memref.global"
    sym_name = prop_def(StringAttr)
    sym_visibility = opt_prop_def(StringAttr)
    type = prop_def(MemRefType)
    initial_value = opt_prop_def(base(UnitAttr) | base(DenseAttr))
    constant = opt_prop_def(UnitAttr)
    alignment = opt_prop_def(IntegerAttr)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties: dict[str, Attribute] = {}
        if visibility := parser.parse_optional_str_literal():
            properties["sym_visibility"] = StringAttr(visibility)
        if parser.parse_optional_keyword("constant"):
            properties["constant"] = UnitAttr()
        properties["sym_name"] = parser.parse_symbol_name()
        parser.parse_punctuation(":")
        memory = properties["type"] = parser.parse_type()
        if parser.parse_optional_punctuation("="):
            form = parse_choice(parser, ("uninitialized", "dense", "dense_resource"))
            if not form:
                properties["initial_value"] = UnitAttr()
            elif isa(memory, MemRefType[AnyDenseElement]):
                assert isinstance(parser, ResourceParser)
                read = parser.parse_dense_int_or_fp_elements_attr if form == 1 else parser.parse_dense_resource
                properties["initial_value"] = read(TensorType(memory.element_type, memory.shape))
            else:
                parser.raise_error(f"'{memory}' cannot have a dense initial value")
        op = cls.create(properties=properties, attributes=parser.parse_optional_attr_dict())
        take_inherent(op, ["alignment"])
        return op

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.sym_visibility}" if self.sym_visibility else "")
        printer.print_string(" constant " if self.constant else " ")
        printer.print_symbol_name(self.sym_name)
        printer.print_string(f" : {self.type}")
        if isinstance(self.initial_value, DenseAttr):
            printer.print_string(" = ")
            self.initial_value.print_without_type(printer)
        elif self.initial_value is not None:
            printer.print_string(" = uninitialized")
        printer.print_op_attributes(self.attributes | ({"alignment": self.alignment} if self.alignment else {}))


class DistinctObjectsOp(Operation):
    name = "memref.distinct_objects"
    traits = traits_def()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position, named, attributes = parser.pos, parse_operands(parser), parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        types = parse_types(parser)
        return cls.create(
            operands=parser.resolve_operands(named, types, position), result_types=types, attributes=attributes
        )

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands)
        print_tail(printer, self, self.operand_types)

    def verify_(self) -> None:
        require(self.operand_types == self.result_types, "must give the types that it takes")
        require(all(isinstance(type, MemRefType) for type in self.operand_types), "takes ranked memrefs")


OPS: list[type[Operation]] = [DistinctObjectsOp, CopyOp, MemorySpaceCastOp, AtomicUpdateOp, GlobalOp]
