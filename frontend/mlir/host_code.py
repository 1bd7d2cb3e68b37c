"""The functions that start threads, or that threads call. They are sequential code, and never become graphs."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from loomlog.diagnostics import LoomlogError
from loomlog.dialect.launches import ThreadLaunchOp, ThreadWaitOp
from loomlog.dialect.threads import CreateOp, ThreadOp
from loomlog.frontend.mlir.extensions.cf import BranchOp
from loomlog.frontend.mlir.extensions.func import CallOp
from loomlog.frontend.mlir.places import nested_ops, span_of
from loomlog.frontend.mlir.symbols import definition_of


def host_code(scope: ModuleOp) -> list[Operation]:
    """The threads of one module, and those functions, in text order."""
    if not any(isinstance(op, ThreadOp) for op in scope.ops):
        return []
    import networkx as nx

    calls: nx.DiGraph[Operation] = nx.DiGraph()
    calls.add_node(scope)
    for owner in scope.ops:
        if isinstance(owner, ThreadOp):
            calls.add_edge(owner, scope)
        for op in nested_ops(owner) if isinstance(owner, ThreadOp | FuncOp) else ():
            if isinstance(op, ThreadLaunchOp | ThreadWaitOp | CreateOp):
                calls.add_edge(owner, scope)
            elif isinstance(op, CallOp) and (callee := definition_of(op)):
                calls.add_edge(owner, callee)
    calls.add_edges_from([(scope, owner) for owner in nx.ancestors(calls, scope)])
    found = nx.descendants(calls, scope)
    hosts = [op for op in scope.ops if op in found]
    for op in (op for host in hosts for op in nested_ops(host) if isinstance(op, BranchOp)):
        advice = "raise branches to `scf` first, with `mlir-opt --lift-cf-to-scf`"
        raise LoomlogError("unsupported", "host code cannot have branches between blocks", span_of(op), help=advice)
    return hosts
