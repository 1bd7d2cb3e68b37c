"""Finds what a symbol names. xDSL searches the whole module each time."""

from xdsl.dialects.builtin import ModuleOp, StringAttr, SymbolRefAttr
from xdsl.ir import Operation


def scope_of(op: Operation) -> ModuleOp:
    """The module whose symbols `op` can name."""
    parent = op.parent_op()
    assert parent
    return parent if isinstance(parent, ModuleOp) else scope_of(parent)


def name_defined_by(op: Operation) -> str | None:
    name = op.properties.get("sym_name")
    return name.data if isinstance(name, StringAttr) else None


def lookup(scope: ModuleOp, name: str) -> Operation | None:
    table: dict[str, Operation] = vars(scope).setdefault("_symbol_table", {})  # so that it goes when the module does
    found = table.get(name)
    if found is None or found.parent_op() is not scope:  # the module has changed since
        table.clear()
        table |= {defined: op for op in scope.ops if (defined := name_defined_by(op)) is not None}
    return table.get(name)


def definition_of(user: Operation) -> Operation | None:
    """The callee of a call or launch, or the global of a `get_global`."""
    reference = user.properties.get("callee", user.properties.get("name"))
    assert isinstance(reference, SymbolRefAttr)
    return lookup(scope_of(user), reference.root_reference.data)
