"""The memref that each pointer argument, local array and global becomes."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import count
from typing import Any

from xdsl.dialects import memref
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    BytesAttr,
    IntegerAttr,
    IntegerType,
    MemRefType,
    ModuleOp,
    StringAttr,
    SymbolRefAttr,
    TensorType,
    UnitAttr,
    i64,
)
from xdsl.ir import Attribute, BlockArgument, Operation, SSAValue

from loomlog.backend.lowering.memrefs.storages import ANY_SIZE
from loomlog.backend.raising.storage import Storage, stored_lane
from loomlog.dialect import GraphOp, marks
from loomlog.dialect.data_layout import data_layout
from loomlog.dialect.graph import Port
from loomlog.dialect.types import bit_width, is_pointer
from loomlog.frontend.mlir.builder import INDEX, Builder
from loomlog.frontend.mlir.constants import literal
from loomlog.frontend.mlir.extensions import llvm_memory
from loomlog.frontend.mlir.extensions.llvm_functions import AddressOfOp, LlvmGlobalOp
from loomlog.frontend.mlir.extensions.llvm_keywords import LINKAGE
from loomlog.frontend.mlir.extensions.llvm_types import placement
from loomlog.frontend.mlir.extensions.memref_others import GlobalOp
from loomlog.frontend.mlir.literals import DenseAttr
from loomlog.frontend.mlir.places import name_of, nested_ops, set_name
from loomlog.frontend.mlir.symbols import lookup, name_defined_by, scope_of


class Decided:
    """What `raise_pointers.dl` concludes."""

    def __init__(self, found: Mapping[str, list[Any]]) -> None:
        self.roots: dict[SSAValue, list[SSAValue]] = defaultdict(list)
        self.accesses: dict[SSAValue, list[Operation]] = defaultdict(list)
        for pointer, root in found["may_address"]:
            self.roots[pointer].append(root)
        for op, root, _ in found["may_touch"]:
            self.accesses[root].append(op)
        self.absolute: set[SSAValue] = {pointer for (pointer,) in found["may_be_absolute"]}
        self.element_size: dict[SSAValue, int] = dict(found["element_size"])
        self.alignment: dict[SSAValue, int] = dict(found["root_alignment"])
        self.unit: dict[SSAValue, int] = dict(found["offset_unit"])
        self.leaving: set[SSAValue] = {root for (root,) in found["leaves_block"]}
        self.viewed: dict[SSAValue, SSAValue] = dict(found["in_view"])
        self.axes: dict[SSAValue, list[tuple[int, int]]] = {}  # strides and extents, from the outermost
        for root, stride, extent in reversed(found["view_axis"]):
            self.axes.setdefault(root, []).append((stride, extent))
        self.obstacles: list[tuple[Operation, str, SSAValue]] = found["pointer_obstacle"]

    def element(self, root: SSAValue) -> tuple[Attribute, bool]:
        """Its type, and whether that is the one type that it is accessed as."""
        lanes = {stored_lane(op.data_type) for op in self.accesses[root] if isinstance(op, llvm_memory.MemoryOp)}
        bits = 8 * self.element_size[root]
        is_typed = [*map(bit_width, lanes)] == [bits]
        return lanes.pop() if is_typed else IntegerType(bits), is_typed


class Globals:
    """One `memref.global` for each `llvm.mlir.global` and type of elements that it is wanted in."""

    def __init__(self) -> None:
        self._made: dict[tuple[LlvmGlobalOp, Attribute], GlobalOp] = {}
        self._names: dict[ModuleOp, set[str | None]] = {}

    def of(self, original: LlvmGlobalOp, element: Attribute) -> GlobalOp:
        if (original, element) not in self._made:
            data, size = original.contents(), bit_width(element) // 8
            shape = [-(-len(data) // size)]
            first = next((made for (each, _), made in self._made.items() if each is original), None)
            is_local = original.properties["linkage"] in (LINKAGE.meanings["internal"], LINKAGE.meanings["private"])
            properties = {
                "sym_name": StringAttr(self._name(original)),
                "sym_visibility": StringAttr("private" if original.constant or is_local or first else "public"),
                "type": MemRefType(element, shape),
                "initial_value": DenseAttr(TensorType(element, shape), BytesAttr(data.ljust(shape[0] * size, b"\0"))),
            }
            constant = {"constant": UnitAttr()} if original.constant else {}
            self._made[original, element] = made = GlobalOp.create(properties=properties | constant)
            made.location = original.location
            if first and not original.constant:
                made.attributes[marks.SAME_STORAGE] = first.sym_name
        return self._made[original, element]

    def _name(self, original: LlvmGlobalOp) -> str:
        scope, own = scope_of(original), name_defined_by(original)
        if scope not in self._names:
            self._names[scope] = {name_defined_by(op) for op in scope.ops if not isinstance(op, LlvmGlobalOp)}
        name = next(
            each for each in (f"{own}.{n}" if n else f"{own}" for n in count()) if each not in self._names[scope]
        )
        self._names[scope].add(name)
        return name

    def replace_definitions(self, scopes: set[ModuleOp]) -> None:
        for (original, _), made in self._made.items():
            Builder.before(original).place(made)
        for scope in scopes:
            for op in [op for op in scope.ops if isinstance(op, LlvmGlobalOp)]:
                scope.body.block.detach_op(op)


def make_roots(graph: GraphOp, decided: Decided, globals: Globals) -> dict[SSAValue, Storage]:
    """A root that nothing touches has no memref, unless it is an argument."""
    made: dict[SSAValue, SSAValue | None] = {**_serve_arguments(graph, decided)}
    first = graph.body.block.first_op
    memory: SSAValue
    for op in [*nested_ops(graph)]:
        if op.results and (root := op.results[0]) in decided.element_size:
            top, (element, _) = Builder(graph.body.block, op, first), decided.element(root)
            if not decided.accesses[root]:
                made[root] = None
                continue
            if isinstance(op, AddressOfOp):
                original = lookup(scope_of(op), op.global_name)
                assert isinstance(original, LlvmGlobalOp)
                own = globals.of(original, element)
                memory = top.add(memref.GetGlobalOp, [], [own.type], {"name": SymbolRefAttr(own.sym_name)}).results[0]
            else:
                memory = _allocate(op, element, top if root in decided.leaving else None)
            set_name(memory, name_of(root))
            made[root] = memory
    return {
        root: Storage(root, tag, decided.element_size[root], memory)
        for tag, (root, memory) in enumerate(made.items(), 1)
    }


def _serve_arguments(graph: GraphOp, decided: Decided) -> dict[SSAValue, SSAValue]:
    inputs, block, made = graph.inputs, graph.body.block, {}
    for _, pointer, stated in [port for port in inputs if is_pointer(port.value.type)]:
        assert isinstance(pointer, BlockArgument)
        element, is_typed = decided.element(pointer)
        memory = block.insert_arg(MemRefType(element, [DYNAMIC_INDEX]), len(block.args), pointer.location)
        name = name_of(pointer) or ""
        set_name(memory, name)
        set_name(pointer, f"{'_' * name.isdigit()}{name}.address")
        kept = {mark: stated[mark] for mark in (marks.ARGUMENT, marks.NOALIAS) if mark in stated}
        untyped = {} if is_typed else {marks.UNTYPED: UnitAttr()}
        served = {marks.SERVICE: UnitAttr(), marks.ALIGNMENT: IntegerAttr(decided.alignment.get(pointer, 1), i64)}
        inputs.append(Port("memory", memory, {**kept, **served, **untyped}))
        made[SSAValue.get(pointer)] = SSAValue.get(memory)
    graph.declare(inputs, graph.outputs)
    return made


def _allocate(op: Operation, element: Attribute, hoisted: Builder | None) -> SSAValue:
    """If it is `hoisted` out of its branch, a size that is not constant is not yet known, and stands for any."""
    each, size = placement(op.properties["elem_type"], data_layout(op)).size, bit_width(element) // 8
    builder, attributes = hoisted or Builder.before(op), {marks.READABLE: UnitAttr()}
    extents, shape = [], DYNAMIC_INDEX
    if (known := literal(op.operands[0])) is not None:
        shape = -(-max(known, 0) * each // size)
    elif hoisted:
        extents, attributes[marks.ON_DEMAND] = [builder.index(ANY_SIZE)], UnitAttr()
    else:
        extents = [builder.arith("index_castui", op.operands[0], type=INDEX)]
        if each != size:
            total = builder.arith("muli", extents[0], builder.index(each))
            extents = [builder.arith("ceildivui", total, builder.index(size))]
    allocation = builder.place(memref.AllocOp(extents, [], MemRefType(element, [shape])))
    allocation.attributes |= attributes
    return allocation.results[0]
