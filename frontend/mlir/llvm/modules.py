"""What is done to a whole module of `llvm.func`s, before and after they become graphs."""

from collections.abc import Iterator

from xdsl.dialects.builtin import ArrayAttr, ModuleOp, StringAttr, SymbolRefAttr, i32
from xdsl.ir import Operation
from xdsl.utils.exceptions import VerifyException

from loomlog.dialect.data_layout import DATA_LAYOUT, data_layout
from loomlog.frontend.mlir.builder import Builder, erase
from loomlog.frontend.mlir.extensions import cf
from loomlog.frontend.mlir.extensions.llvm_functions import IndirectCallOp, InvokeOp, LlvmCallOp, LlvmFuncOp, RefusedOp
from loomlog.frontend.mlir.extensions.llvm_globals import AddressOfOp, LlvmGlobalOp
from loomlog.frontend.mlir.extensions.llvm_others import AliasOp, IndirectBranchOp
from loomlog.frontend.mlir.llvm import refusals
from loomlog.frontend.mlir.llvm.bodies import refused
from loomlog.frontend.mlir.places import nested_ops, opcode, replace_uses
from loomlog.frontend.mlir.symbols import lookup
from loomlog.frontend.mlir.verifier import checked

_USUAL_LAYOUT = "e-i64:64"


def constructors(scope: ModuleOp, kinds: tuple[str, ...] = ("ctors",)) -> list[str]:
    """The functions that run when the program starts. With `dtors`, those that run when it ends."""
    lists = (op.properties[kind] for op in scope.ops for kind in kinds if op.name == f"llvm.mlir.global_{kind}")
    entries = (entry for listed in lists if isinstance(listed, ArrayAttr) for entry in listed)
    return [entry.root_reference.data for entry in entries if isinstance(entry, SymbolRefAttr)]


def prepare(scope: ModuleOp) -> None:
    """Leaves only plain branches, and calls by name wherever the callee is known. Doing it again changes nothing."""
    functions = [op for op in scope.ops if isinstance(op, LlvmFuncOp) and not op.is_declaration]
    if not functions:
        return
    _give_layout(scope)
    for op in [op for function in functions for op in nested_ops(function)]:
        if isinstance(op, AddressOfOp):
            op.properties["global_name"] = SymbolRefAttr(_aliasee(scope, op.global_name))
        elif isinstance(op, IndirectBranchOp):
            _refuse_branch(op)
        elif op.name == "llvm.blocktag":
            erase(op)
    for op in [op for function in functions for op in nested_ops(function)]:
        if isinstance(op, InvokeOp | IndirectCallOp):
            _make_direct(scope, op)
    late = set(_set_at_start(scope))
    for op in [op for function in functions for op in nested_ops(function)] if late else ():
        if isinstance(op, AddressOfOp) and op.global_name in late:
            replace_uses(op.results[0], *refused(op, [], Builder.before(op), refusals.of_late_value(op.global_name)))
            erase(op)


def _give_layout(scope: ModuleOp) -> None:
    stated = (op for op in _around(scope) if DATA_LAYOUT in op.attributes)
    try:
        data_layout(scope)
    except VerifyException:
        if (holder := next(stated, None)) and holder.attributes[DATA_LAYOUT] != StringAttr(""):
            checked(holder, lambda: data_layout(scope))
        scope.attributes[DATA_LAYOUT] = StringAttr(_USUAL_LAYOUT)


def _around(op: Operation | None) -> Iterator[Operation]:
    while op is not None:
        yield op
        op = op.parent_op()


def _aliasee(scope: ModuleOp, name: str) -> str:
    alias = lookup(scope, name)
    end = alias.regions[0].block.last_op if isinstance(alias, AliasOp) else None
    address = end.operands[0].owner if end and end.operands else None
    return address.global_name if isinstance(address, AddressOfOp) else name


def _refuse_branch(op: IndirectBranchOp) -> None:
    builder, edges = Builder.before(op), op.edges
    (selector,) = builder.place(RefusedOp.of(op.operands[:1], [i32], *refusals.INDIRECT_BRANCH)).results
    builder.place(
        cf.SwitchOp.of(selector, edges[0], range(1, len(edges)), edges[1:]) if edges else cf.UnreachableOp.of()
    )
    erase(op)


def _make_direct(scope: ModuleOp, op: InvokeOp | IndirectCallOp) -> None:
    """Whatever could throw is refused, so an `llvm.invoke` always returns."""
    builder, operands, named = Builder.before(op), op.call_operands, op.properties.get("callee")
    name = named.root_reference.data if isinstance(named, SymbolRefAttr) else None
    if name is None and isinstance(address := operands[0].owner, AddressOfOp):
        name = address.global_name
    callee, arguments = None if name is None else lookup(scope, name), operands[op.is_indirect :]
    if isinstance(callee, LlvmFuncOp) and callee.takes([value.type for value in arguments], op.result_types):
        results = builder.place(LlvmCallOp.of(callee.sym_name.data, arguments, op.result_types, op.attributes)).results
    else:
        results = builder.place(RefusedOp.of(operands, op.result_types, *refusals.INDIRECT_CALL)).results
    for old, new in zip(op.results, results, strict=True):
        replace_uses(old, new)
    if isinstance(op, InvokeOp):
        builder.place(cf.JumpOp.of(op.edges[0]))
    erase(op)


def _set_at_start(scope: ModuleOp) -> Iterator[str]:
    """The variables that a constructor names, also by way of other functions and of the addresses in globals."""
    pending = constructors(scope)
    seen = set(pending)
    while pending:
        found = lookup(scope, name := pending.pop())
        if isinstance(found, LlvmGlobalOp) and not found.constant:
            yield name
        for op in nested_ops(found) if found else ():
            named = (
                op.global_name
                if isinstance(op, AddressOfOp)
                else op.callee_name
                if isinstance(op, LlvmCallOp)
                else name
            )
            pending += [named] * (named not in seen)
            seen.add(named)


def drop_metadata(scope: ModuleOp) -> None:
    """Module flags, comdats, aliases and the like say nothing about a graph, and may name functions that are gone."""
    for op in [*scope.ops]:
        if opcode(op).startswith("llvm.") and not isinstance(op, LlvmFuncOp | LlvmGlobalOp):
            scope.body.block.detach_op(op)
