"""Where storage comes from, and how each access is to be ordered."""

from collections.abc import Sequence

from xdsl.dialects.builtin import FixedBitwidthType, IndexType, MemRefType, NoneAttr, NoneType, UnrankedMemRefType
from xdsl.dialects.func import FuncOp
from xdsl.dialects.memref import DeallocOp, GetGlobalOp
from xdsl.ir import Operation, SSAValue

from loomlog.dialect import GraphOp, marks
from loomlog.dialect.graph import Port
from loomlog.dialect.launches import GraphLaunchOp, LaunchOp, ServiceOp
from loomlog.dialect.memory import MemoryOp
from loomlog.dialect.syntax import integer_of
from loomlog.dialect.threads import ThreadOp
from loomlog.dialect.types import address_space, is_channel, is_memory, is_pointer
from loomlog.frontend.mlir.extensions import llvm_memory
from loomlog.frontend.mlir.extensions.compute import ComputeOp
from loomlog.frontend.mlir.extensions.llvm_compute import OffsetOp
from loomlog.frontend.mlir.extensions.llvm_globals import AddressOfOp
from loomlog.frontend.mlir.extensions.memref import (
    ALLOCATIONS,
    VIEWS,
    AddressOp,
    AssumeAlignmentOp,
    CastOp,
    ElementAccess,
)
from loomlog.frontend.mlir.extensions.memref_others import AtomicUpdateOp, DistinctObjectsOp, GlobalOp
from loomlog.frontend.mlir.facts.rows import Add, Node
from loomlog.frontend.mlir.facts.tokens import STEERING
from loomlog.frontend.mlir.index_width import index_width
from loomlog.frontend.mlir.nodes import operands_of
from loomlog.frontend.mlir.places import op_of
from loomlog.frontend.mlir.symbols import definition_of


def observe_type(value: SSAValue, add: Add) -> None:
    type = value.type
    if isinstance(type, MemRefType | UnrankedMemRefType):
        add("address_space", value, "default" if isinstance(type.memory_space, NoneAttr) else str(type.memory_space))
        if isinstance(type.element_type, FixedBitwidthType):
            add("element_bytes", value, type.element_type.size)
        elif isinstance(type.element_type, IndexType):
            add("element_bytes", value, (index_width(op_of(value)) + 7) // 8)
    elif isinstance(type, NoneType):
        add("event", value)
    elif is_pointer(type):
        add("pointer", value)
        add("address_space", value, str(address_space(type) or "default"))
    elif is_channel(type):
        add("channel", value)


def observe(op: Operation, add: Add) -> None:
    if type(op) in STEERING or isinstance(op, ElementAccess):
        return
    if isinstance(op, (*VIEWS, ServiceOp, OffsetOp)) or _renames_pointer(op):
        add("view", op.results[0], op.operands[0])
        if isinstance(op, CastOp | AssumeAlignmentOp):
            add("whole_view", op.results[0])
    elif isinstance(op, AddressOp):
        add("takes_address", op, op.source)
    elif isinstance(op, DeallocOp):
        add("deallocated", op.memref)
    elif isinstance(op, ComputeOp):
        pass  # most ops are these
    elif isinstance(op, MemoryOp):
        _contract(op, op.contract.orderings, op.contract.volatile, add)
    elif isinstance(op, llvm_memory.MemoryOp):
        _contract(op, op.orderings, op.is_volatile, add)
    elif isinstance(op, AtomicUpdateOp):
        _contract(op, [op.ORDERING], False, add)
    elif isinstance(op, (*ALLOCATIONS, llvm_memory.AllocaOp)):
        add("allocation", op.results[0])
        if depth := integer_of(op.attributes.get(marks.FRESH_IN)):
            add("fresh_in", op.results[0], depth)
    elif isinstance(op, DistinctObjectsOp):
        for result, operand in zip(op.results, op.operands, strict=True):
            add("view", result, operand)
            add("whole_view", result)
    elif isinstance(op, AddressOfOp):
        add("global", op.results[0], op.global_name)
    elif isinstance(op, GetGlobalOp):
        add("global", op.memref, op.name_.root_reference.data)
        named = definition_of(op)
        if isinstance(named, GlobalOp) and named.constant:
            add("read_only", op.memref)
        if isinstance(named, GlobalOp) and named.initial_value is not None:
            add("defined_global", op.memref)
    elif isinstance(op, GraphOp | ThreadOp | FuncOp):
        for port in _ports(op):
            add("port", port.value, op, port.kind)
            if marks.NOALIAS in port.attributes:
                add("noalias", port.value)


def _renames_pointer(op: Operation) -> bool:
    """As a cast and `freeze` do."""
    is_unary = isinstance(op, ComputeOp) and len(operands := operands_of(op)) == 1
    return is_unary and is_pointer(operands[0].type) and is_pointer(op.results[0].type)


def _contract(op: Operation, orderings: Sequence[str], volatile: bool, add: Add) -> None:
    for ordering in orderings:
        add("memory_order", op, ordering)
    if volatile:
        add("volatile", op)


def _ports(function: GraphOp | ThreadOp | FuncOp) -> list[Port]:
    """Outside a graph, a pointer names storage just as a memref does."""
    if isinstance(function, GraphOp):
        return [Port("value", function.start, {}), *function.inputs]
    if isinstance(function, ThreadOp):
        ports = function.inputs
    else:
        arguments = () if function.is_declaration else function.args
        stated = function.arg_attrs.data if function.arg_attrs else None
        ports = [Port("value", value, stated[value.index].data if stated else {}) for value in arguments]
    return [
        port._replace(kind="memory") if is_memory(port.value.type) or is_pointer(port.value.type) else port
        for port in ports
    ]


def observe_launches(functions: Sequence[Operation], nodes: Sequence[Node], add: Add) -> None:
    observed = set(functions)
    for launch in nodes:
        if not isinstance(launch, LaunchOp) or (callee := definition_of(launch)) not in observed:
            continue
        assert isinstance(callee, GraphOp | ThreadOp)
        ports = [port for port in _ports(callee) if port.kind == "memory" or isinstance(callee, ThreadOp)]
        for port, bound in zip(
            ports, launch.groups["inputs" if isinstance(callee, ThreadOp) else "memories"], strict=True
        ):
            if port.kind == "memory":
                add("binds", launch, port.value, bound)
        if isinstance(launch, GraphLaunchOp) and isinstance(callee, GraphOp):
            for result, exported in zip(launch.memory_results, callee.terminator.memories, strict=True):
                add("exports", result, exported)
