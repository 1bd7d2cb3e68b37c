"""IR to MLIR text, under the names that its values have."""

from io import StringIO
from itertools import groupby

from xdsl.dialects.builtin import AffineMapAttr, ModuleOp
from xdsl.ir import Attribute, Operation, SSAValue, TypeAttribute

from loomlog.frontend.mlir.extensions.gpu_kernels import GpuFuncOp
from loomlog.frontend.mlir.extensions.llvm_attributes import Alias, OpaqueAttr, definitions
from loomlog.frontend.mlir.extensions.llvm_functions import LlvmFuncOp
from loomlog.frontend.mlir.literals import BlobPrinter
from loomlog.frontend.mlir.places import name_of, nested_ops
from loomlog.frontend.mlir.resources import section_of


def to_text(module: ModuleOp, *, generic: bool = False) -> str:
    stream = StringIO()
    printer = _Printer(stream)
    printer.print_generic_format = generic
    for op in nested_ops(module) if generic else ():
        if isinstance(op, GpuFuncOp):  # MLIR has no property for its name
            op.attributes["sym_name"] = op.properties.pop("sym_name")
        elif isinstance(op, LlvmFuncOp):
            op.properties = op.generic_properties
    printer.print_op(module)
    aliases = "".join(f"{alias} = {function}\n" for function, alias in printer.maps.items())
    body = stream.getvalue().removeprefix("builtin.")
    return f"{definitions(printer.aliases)}{aliases}{body}\n{section_of(printer.blobs)}"


class _Printer(BlobPrinter):
    def __init__(self, stream: StringIO) -> None:
        super().__init__(stream)
        self.maps: dict[AffineMapAttr, str] = {}
        self.aliases: set[Alias] = set()
        self._put = stream.write
        self._types: dict[int, tuple[Attribute, str]] = {}

    def print_ssa_value(self, value: SSAValue) -> str:
        name = name_of(value)
        assert name, "only the unused results of an op can be nameless"
        self._put(f"%{name}")
        return name

    def _print_results(self, op: Operation) -> None:
        if op.results and name_of(op.results[0]):
            groups = groupby(str(name_of(result)).partition("#")[0] for result in op.results)
            sizes = [(name, len(list(members))) for name, members in groups]
            self.print_string(", ".join(f"%{name}:{size}" if size > 1 else f"%{name}" for name, size in sizes) + " = ")

    def print_string(self, text: str, *, indent: int | None = None) -> None:
        if "\n" in text:
            super().print_string(text, indent=indent)
        else:
            self._put(text)  # xDSL also counts columns, for messages that are never printed here

    def _type_text(self, type: Attribute) -> str:
        if id(type) not in self._types:
            self._types[id(type)] = type, str(type)
        return self._types[id(type)][1]

    def print_attribute(self, attribute: Attribute) -> None:
        if isinstance(attribute, TypeAttribute):
            self._put(self._type_text(attribute))
        elif isinstance(attribute, AffineMapAttr):
            self._put(self.maps.setdefault(attribute, f"#map{len(self.maps) or ''}"))
        else:
            self.aliases.update(attribute.data.uses if isinstance(attribute, OpaqueAttr) else ())
            super().print_attribute(attribute)

    def print_operation_type(self, op: Operation) -> None:
        taken, given = (
            ", ".join([self._type_text(value.type) for value in side]) for side in (op.operands, op.results)
        )
        self._put(f"({taken}) -> {given}" if len(op.results) == 1 and given[0] != "(" else f"({taken}) -> ({given})")
