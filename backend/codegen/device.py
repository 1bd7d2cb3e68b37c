"""Graphs as AMDGPU kernels."""

from collections.abc import Sequence
from typing import Literal

from xdsl.dialects.builtin import MemRefType, NoneAttr, UnrankedMemRefType
from xdsl.ir import Operation

from loomlog import __version__
from loomlog.backend.analysis import Rules
from loomlog.backend.codegen import linker, toolchain
from loomlog.backend.codegen.body import Body
from loomlog.backend.codegen.instructions import flags, intrinsic, llvm_type, resize
from loomlog.backend.codegen.rates import Rates
from loomlog.backend.interface import Interface
from loomlog.backend.scalars import Scalar
from loomlog.diagnostics import Label, LoomlogError
from loomlog.dialect import GraphOp
from loomlog.dialect.syntax import integer_of
from loomlog.frontend.mlir.extensions.compute import FASTMATH, ComputeOp
from loomlog.frontend.mlir.places import shown, span_of

Product = Literal["hsaco", "object", "asm", "llvm"]

_GLOBAL = "ptr addrspace(1)"
_ACCURATE = ("exp", "exp2", "log", "log2", "log10")  # LLVM expands these to within the usual error
_APPROXIMATE = ("sin", "cos", "pow")


def build(graphs: Sequence[GraphOp], rules: Rules, target: str, product: Product) -> bytes:
    kernels: dict[str, GraphOp] = {}
    for graph in graphs:
        name = graph.sym_name.data
        if (first := kernels.setdefault(name, graph)) is not graph:
            related = [Label(span_of(first), "the other one")]
            raise LoomlogError("cannot-build", f"two kernels would be called `{name}`", span_of(graph), related=related)
        if not name or not name.isprintable() or name.startswith(("llvm.", ".L")):
            raise LoomlogError("cannot-build", f"LLVM cannot have a kernel called {name!r}", span_of(graph))
    text = "".join(_Kernel(Interface(graph), Rates(graph, rules)).text() for graph in graphs)
    place = span_of(graphs[0]) if len(graphs) == 1 else None
    code = toolchain.compile_for_device(text, target, "object" if product == "hsaco" else product, place)
    return linker.link(code, f"Linker: loomlog {__version__}\0".encode()) if product == "hsaco" else code


class _Kernel(Body):
    VARIABLE_SPACE = "addrspace(5)"

    def text(self) -> str:
        parameters: list[str] = []

        def parameter(type: str, attribute: str = "") -> str:
            parameters.append(f"{type}{attribute} %a{len(parameters)}")
            return f"%a{len(parameters) - 1}"

        for kind, value, question_marks in self.interface.arguments:
            if kind == "value":
                self.define(value, parameter(self.type(value)))
                continue
            assert isinstance(value.type, MemRefType | UnrankedMemRefType)
            space = value.type.memory_space
            if not isinstance(space, NoneAttr) and integer_of(space) not in (0, 1) and "<global>" not in str(space):
                message = f"{shown(value)} is in memory space {space}, but a kernel's arguments are in global memory"
                raise LoomlogError("cannot-build", message, span_of(value))
            self.pointers[value] = f"{_GLOBAL} {parameter(_GLOBAL, ' noalias' * (value in self.rates.separate))}"
            for port in question_marks:
                number = parameter("i64")
                if port:
                    self.define(port, resize(self.f, number, 64, self.interface.index_width))
        self.write([(value, f"{_GLOBAL} {parameter(_GLOBAL)}") for value in self.trailing_results()])
        self.f.terminate("ret void")
        name = "".join(f"\\{byte:02x}" for byte in self.interface.name.encode())
        self.f.header = f'protected amdgpu_kernel void @"{name}"({", ".join(parameters)})'
        return str(self.f)

    def allocate(self, op: Operation) -> None:
        root = op.results[0]
        self.pointers[root] = self.variable(f"[{self.static_elements(root)} x {self.element_type(root)}]")

    def library(self, op: ComputeOp, name: str, type: Scalar, operands: Sequence[str]) -> str:
        approximates = "afn" in op.flag_names(FASTMATH)
        if type.bits <= 32 and (name in _ACCURATE or (name in _APPROXIMATE and approximates)):
            return intrinsic(self.f, name, llvm_type(type), operands, flags(op))
        hint = None
        if name in _ACCURATE + _APPROXIMATE:
            hint = "compute it in `f32`" if type.bits > 32 else "`fastmath<afn>` allows the hardware's approximation"
        message = f"`{op.name}` on `{type.name}` needs a device library, and loomlog links none"
        raise LoomlogError("cannot-build", message, span_of(op), help=hint)

    def check_division(self, op: Operation, signed: bool, type: Scalar, dividend: str, divisor: str) -> None:
        """A kernel has nowhere to report a fault."""

    def check_operands(self, op: Operation) -> None:
        """A kernel has nowhere to report a fault."""
