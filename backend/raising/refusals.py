"""All that cannot be lowered in the graphs that were `llvm.func`s, as one error."""

from collections.abc import Iterator, Sequence

from xdsl.dialects.builtin import AnyFloat
from xdsl.ir import Operation, SSAValue

from loomlog.backend.raising.roots import Decided
from loomlog.diagnostics import Diagnostic, Label, LoomlogError
from loomlog.dialect import GraphOp
from loomlog.dialect.data_layout import data_layout
from loomlog.dialect.types import bit_width, element_of, is_pointer
from loomlog.frontend.mlir.extensions import llvm_memory
from loomlog.frontend.mlir.extensions.llvm_functions import AddressOfOp, LlvmGlobalOp, RefusedOp
from loomlog.frontend.mlir.places import nested_ops, span_of
from loomlog.frontend.mlir.symbols import lookup, scope_of

_OBSTACLES = {  # by the rules' reason: the message, the label of the value, and the help
    "unknown": (
        "this access may go to any address, so nothing can order it",
        "its pointer is loaded or made here",
        "pass the array as an argument of its own, and keep indices in memory in place of pointers",
    ),
    "escapes": (
        "the address of a local, heap or global array cannot leave the function",
        "this array",
        "let the caller pass the storage in, or give back an index",
    ),
    "punned": (
        "this may read a pointer as plain bytes, and a pointer in a local array has no fixed bits",
        "this array holds pointers",
        "keep the pointers in an array of their own",
    ),
    "outlives": (
        "this allocation is used after the iteration or the branch in a loop that makes it",
        "",
        "allocate it once, before the loop",
    ),
}


def refuse_together(graphs: Sequence[GraphOp], decided: Decided) -> None:
    found = [*_obstacles(decided), *(each for graph in graphs for op in nested_ops(graph) for each in _of(op, decided))]
    distinct = {(each.message, each.labels[0].span): each for each in reversed(found)}  # as inlining repeats them
    if distinct:
        places = sorted(distinct, key=lambda key: (key[1].source.name, key[1].start))
        raise LoomlogError.of(*map(distinct.__getitem__, places))


def _refusal(op: Operation, message: str, help: str | None, *related: Label) -> Diagnostic:
    return Diagnostic("error", "unsupported", message, [Label(span_of(op)), *related], help=help)


def _obstacles(decided: Decided) -> Iterator[Diagnostic]:
    said: set[tuple[str, SSAValue]] = set()
    for op, reason, value in decided.obstacles:
        if (reason, value) not in said and not isinstance(value.owner, RefusedOp):
            said.add((reason, value))
            message, label, help = _OBSTACLES[reason]
            yield _refusal(op, message, help, *[Label(span_of(value), label)] * bool(label))


def _of(op: Operation, decided: Decided) -> Iterator[Diagnostic]:
    if isinstance(op, RefusedOp):
        yield _refusal(op, op.message, op.help)
    elif isinstance(op, AddressOfOp) and decided.accesses[op.results[0]]:
        yield from _of_global(op)
    elif isinstance(op, llvm_memory.MemoryOp) and op.operands and (problem := _of_access(op, decided)):
        yield _refusal(op, *problem)


def _of_global(op: AddressOfOp) -> Iterator[Diagnostic]:
    if not isinstance(original := lookup(scope_of(op), op.global_name), LlvmGlobalOp):
        yield _refusal(op, "the code of a function cannot be read or written", None)
        return
    try:
        original.contents()
    except LoomlogError as error:
        yield _refusal(op, error.diagnostic.message, error.diagnostic.help)


def _of_access(op: llvm_memory.MemoryOp, decided: Decided) -> tuple[str, str] | None:
    if is_pointer(op.data_type):
        if op.orderings or data_layout(op).pointers(op.data_type).bits != 64:
            return "only plain pointers of 64 bits can be kept in memory", "keep an index there in its place"
        return None
    computes_floats = op.kind not in (None, "xchg") and isinstance(element_of(op.data_type), AnyFloat)
    for root in decided.roots[op.pointer] if op.orderings else ():
        element, _ = decided.element(root)
        if bit_width(element) != bit_width(op.data_type) or (computes_floats and element != op.data_type):
            message = f"an atomic '{op.data_type}' is in storage that is also accessed as another type"
            return message, "pass it as an argument of its own"
    return None
