"""What the user is told about a file that has a `gpu.module`."""

from collections.abc import Iterator, Sequence

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp

from loomlog.diagnostics import Diagnostic, Label
from loomlog.dialect import marks
from loomlog.frontend.mlir.extensions.gpu_kernels import GpuModuleOp
from loomlog.frontend.mlir.functions import modules
from loomlog.frontend.mlir.places import span_of
from loomlog.frontend.mlir.symbols import name_defined_by


def skipped_hosts(functions: Sequence[FuncOp]) -> Iterator[Diagnostic]:
    if functions:
        names = ", ".join(f"`@{name_defined_by(function)}`" for function in functions)
        message = f"skipped the host code outside `gpu.module`: {names}"
        yield Diagnostic("remark", "host-code", message, [Label(span_of(functions[0]))])


def rename_duplicate_kernels(module: ModuleOp) -> Iterator[Diagnostic]:
    """Outlining gives all the kernels of one function the same name, in modules of different names."""
    taken: set[str | None] = set()
    for scope in modules(module):
        kernels = [op for op in scope.ops if marks.KERNEL in op.attributes] if isinstance(scope, GpuModuleOp) else []
        for kernel in kernels:
            if (name := name_defined_by(kernel)) in taken:
                other = f"{name_defined_by(scope)}" + f"_{name}" * (len(kernels) > 1)
                kernel.properties["sym_name"] = StringAttr(other)
                message = f"an earlier kernel is called `{name}`, so this one is called `{other}`"
                yield Diagnostic("remark", "renamed", message, [Label(span_of(kernel))])
            taken.add(name_defined_by(kernel))
