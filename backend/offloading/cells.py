"""Temporaries of one element, for the values that must outlast the kernel that computes them."""

from xdsl.dialects import memref
from xdsl.dialects.builtin import MemRefType, i64
from xdsl.ir import Attribute, Block, Operation, SSAValue

from loomlog.backend.analysis import Conclusions, Rules
from loomlog.backend.offloading.plan import Result
from loomlog.diagnostics import LoomlogError
from loomlog.dialect import GraphOp
from loomlog.dialect.types import element_of, is_pointer, shaped_like
from loomlog.frontend.mlir.builder import Builder
from loomlog.frontend.mlir.expansions import copy_elements
from loomlog.frontend.mlir.extensions import scf
from loomlog.frontend.mlir.extensions.llvm_compute import OPS
from loomlog.frontend.mlir.extensions.memref import LoadOp, StoreOp
from loomlog.frontend.mlir.extensions.memref_others import GlobalOp
from loomlog.frontend.mlir.facts import Graphs
from loomlog.frontend.mlir.places import blocks_of, name_of, op_of, replace_uses, set_name, shown, span_of
from loomlog.frontend.mlir.symbols import definition_of


def top_of(op: Operation) -> Block:
    """The body of the graph that `op` is, or is in."""
    if isinstance(op, GraphOp):
        return op.body.block
    parent = op.parent_op()
    assert parent
    return top_of(parent)


def allocation(like: SSAValue, type: MemRefType) -> SSAValue:
    origin = op_of(like)
    (storage,) = Builder.at_start(top_of(origin), origin).place(memref.AllocOp([], [], type)).results
    set_name(storage, name_of(like))
    return storage


def cell_for(value: SSAValue) -> SSAValue:
    return allocation(value, MemRefType(_stored(value.type), []))


def _stored(type: Attribute) -> Attribute:
    """A memref cannot hold pointers."""
    return shaped_like(type, i64) if is_pointer(element_of(type)) else type


def _cast(emit: Builder, name: str, value: SSAValue, type: Attribute) -> SSAValue:
    return value if value.type == type else emit.add(OPS[name], [value], [type]).results[0]


def save(emit: Builder, value: SSAValue, cell: SSAValue) -> None:
    store(emit, _cast(emit, "llvm.ptrtoint", value, _stored(value.type)), cell)


def restore(emit: Builder, cell: SSAValue, type: Attribute) -> SSAValue:
    return _cast(emit, "llvm.inttoptr", load(emit, cell), type)


def store(emit: Builder, value: SSAValue, cell: SSAValue, *subscripts: SSAValue) -> None:
    emit.add(StoreOp, [value, cell, *subscripts], [])


def load(emit: Builder, cell: SSAValue, *subscripts: SSAValue) -> SSAValue:
    assert isinstance(cell.type, MemRefType)
    return emit.add(LoadOp, [cell, *subscripts], [cell.type.element_type]).results[0]


def spill(found: Conclusions) -> bool:
    """The slots are then dead."""
    for op, position in found["spilled"]:
        cell = cell_for(result := op.results[position])
        if isinstance(op, scf.ForOp):
            save(Builder.before(op), op.inits[position], cell)
            body = op.body.block
            replace_uses(body.args[1 + position], restore(Builder.at_start(body, op), cell, result.type))
        for end in (block.last_op for block in blocks_of(op) if block.last_op):
            save(Builder.before(end), end.operands[position], cell)
        replace_uses(result, restore(Builder.after(op), cell, result.type))
    return bool(found["spilled"])


def store_results(function: GraphOp, rules: Rules) -> list[Result]:
    """Sees to it that each result is in an argument or an allocation when the function ends."""
    end, results = function.terminator, []
    emit = Builder.before(end)
    root_of = dict(rules.entry("pointers").conclude(Graphs([function]))["root_of"]) if end.memories else {}
    copies: dict[SSAValue, SSAValue] = {}
    for position, (kind, value, _) in enumerate(function.outputs):
        if kind == "value":
            save(emit, value, cell := cell_for(value))
            end.operands[position] = emit.poison(value.type)
            results.append(Result(True, cell))
            continue
        root = root_of[value]
        if isinstance(root.owner, memref.GetGlobalOp) and root not in copies:
            copies[root] = _copy_of_global(emit, root)
        results.append(Result(False, copies.get(root, root)))
    return results


def _copy_of_global(emit: Builder, root: SSAValue) -> SSAValue:
    if not (isinstance(definition := definition_of(op_of(root)), GlobalOp) and definition.constant):
        message = f"{shown(root)} is a writable global, so it cannot be returned: the caller would get a copy"
        raise LoomlogError("cannot-offload", message, span_of(root), help="pass the storage in as an argument")
    assert isinstance(root.type, MemRefType)
    copy_elements(emit, root, copy := allocation(root, root.type), [])
    return copy
