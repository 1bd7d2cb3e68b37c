"""What a code object from MLIR defines besides code: the names that it exports, and its writable globals."""

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Operation

from loomlog.diagnostics import Label, LoomlogError
from loomlog.dialect import GraphOp, marks
from loomlog.frontend.mlir.extensions.memref_others import GlobalOp
from loomlog.frontend.mlir.places import span_of
from loomlog.frontend.mlir.symbols import lookup, scope_of

_RESERVED = ("\1", "llvm.", ".L", ".constant.", ".workgroup.", ".variable.")
_LEAST_ALIGNMENT = 16


def escaped(data: bytes | bytearray) -> str:
    return "\\" * bool(data) + data.hex("\\")


class Symbols:
    """Those of one code object. Its kernels share each writable global, which keeps its value between launches."""

    def __init__(self) -> None:
        self.exported: dict[str, Operation] = {}
        self._variables: dict[GlobalOp, tuple[str, bytes]] = {}

    def export(self, op: GraphOp | GlobalOp) -> str:
        name, kind = op.sym_name.data, "kernel" if isinstance(op, GraphOp) else "global"
        for each in [name, f"{name}.kd"] if isinstance(op, GraphOp) else [name]:  # a kernel has a descriptor too
            if (first := self.exported.setdefault(each, op)) is not op:
                kinds = "kernels" if isinstance(op, GraphOp) and each == name else "symbols"
                related = [Label(span_of(first), "the other one")]
                raise LoomlogError(
                    "cannot-build", f"two {kinds} would be called `{each}`", span_of(op), related=related
                )
        if not name or "\0" in name or name.startswith(_RESERVED):
            raise LoomlogError("cannot-build", f"LLVM cannot have a {kind} called {name!r}", span_of(op))
        return f'@"{escaped(name.encode())}"'

    def variable(self, definition: GlobalOp, contents: bytes) -> str:
        """A typed pointer to the storage of a writable global."""
        if (other := definition.attributes.get(marks.SAME_STORAGE)) is not None:
            named = lookup(scope_of(definition), other.data) if isinstance(other, StringAttr) else None
            if not isinstance(named, GlobalOp):
                raise LoomlogError("invalid", f"`{marks.SAME_STORAGE}` must name a global", span_of(definition))
            definition = named
        if definition not in self._variables:
            name = self.export(definition) if _is_public(definition) else f"@.variable.{len(self._variables)}"
            self._variables[definition] = name, contents
        name, known = self._variables[definition]
        self._variables[definition] = name, max(known, contents, key=len)  # each type of elements pads it otherwise
        return f"ptr addrspace(1) {name}"

    def text(self) -> str:
        lines = []
        for op, (name, data) in self._variables.items():
            kind = "protected addrspace(1) externally_initialized" if _is_public(op) else "internal addrspace(1)"
            alignment = max(_LEAST_ALIGNMENT, op.alignment.value.data if op.alignment else 0)
            lines.append(f'{name} = {kind} global [{len(data)} x i8] c"{escaped(data)}", align {alignment}\n')
        return "".join(lines)


def _is_public(op: GlobalOp) -> bool:
    return op.sym_visibility is None or op.sym_visibility.data == "public"
