"""The functions that start threads, or that threads call. They are sequential code, and never become graphs."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from loomlog.dialect.launches import ThreadLaunchOp, ThreadWaitOp
from loomlog.dialect.threads import CreateOp, ThreadOp
from loomlog.frontend.mlir.extensions.func import CallOp
from loomlog.frontend.mlir.places import nested_ops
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
    return [op for op in scope.ops if op in found]
