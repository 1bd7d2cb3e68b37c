"""Lowers the ops that name or access storage."""

from collections.abc import Callable, Sequence
from math import prod

from xdsl.dialects import memref
from xdsl.dialects.builtin import DenseArrayBase, MemRefType, i64
from xdsl.ir import Attribute, Operation, SSAValue

from loomlog import dialect
from loomlog.backend.lowering.addresses import Arithmetic, Layout, Number, Term, claims, exact_layout
from loomlog.backend.lowering.decisions import Decisions
from loomlog.backend.lowering.emitter import Emitter, Scope, Token
from loomlog.backend.lowering.refusals import refuse, reject, require_valid
from loomlog.backend.lowering.vectors import VectorLowering, check_contiguous
from loomlog.dialect import GraphOp, marks
from loomlog.dialect.contracts import Contract, SyncScope, UpdateContractAttr
from loomlog.dialect.graph import Port
from loomlog.dialect.memory import CONTRACT, MemoryOp
from loomlog.dialect.syntax import EVENT, integer_of
from loomlog.dialect.types import bit_width, is_memory, is_number
from loomlog.frontend.mlir.constants import literal
from loomlog.frontend.mlir.extensions.memref import VIEWS, CastOp, ElementAccess, RankOp, uncast
from loomlog.frontend.mlir.extensions.memref_others import AtomicUpdateOp, DistinctObjectsOp, GlobalOp
from loomlog.frontend.mlir.extensions.scf import IfOp
from loomlog.frontend.mlir.extensions.vector_memory import VectorAccess
from loomlog.frontend.mlir.index_width import index_width
from loomlog.frontend.mlir.nodes import operands_of
from loomlog.frontend.mlir.places import shown
from loomlog.frontend.mlir.shapes import footprint, row_major, shape_of
from loomlog.frontend.mlir.symbols import definition_of

ACCESSES = (ElementAccess, AtomicUpdateOp, VectorAccess, MemoryOp)
NAMINGS = (memref.AllocOp, memref.GetGlobalOp, DistinctObjectsOp, *VIEWS)

_UPDATES = {
    **{"addf": "fadd", "addi": "add", "andi": "and", "ori": "or", "xori": "xor", "assign": "xchg"},
    **{"maxs": "max", "maxu": "umax", "mins": "min", "minu": "umin"},
    **{"maximumf": "fmaximum", "maxnumf": "fmax", "minimumf": "fminimum", "minnumf": "fmin"},
}


class Memory:
    """In a graph made from a function every access goes to its root. Any other graph keeps its casts."""

    def __init__(self, graph: GraphOp, decisions: Decisions, emit: Emitter, token: Callable[[SSAValue], Token]) -> None:
        self._decisions, self._emit, self._token = decisions, emit, token
        self._folds_views = marks.FUNCTION in graph.attributes
        self._index_width = index_width(graph)
        self._layouts: dict[SSAValue, Layout | None] = {}

    def enter(self, graph: GraphOp, top: Scope) -> None:
        ports = graph.inputs if self._folds_views else []
        given: dict[int | None, list[Token]] = {}
        for port in ports:
            argument = integer_of(port.attributes.get(marks.ARGUMENT))
            if marks.DYNAMIC in port.attributes:
                given.setdefault(argument, []).append(self._token(port.value))
            elif marks.SERVICE in port.attributes:
                self._layouts[port.value] = Layout(0, (None,), (1,))
            elif port.kind == "memory":
                self._layouts[port.value] = Arithmetic(self._emit, top).layout(port.value.type, given.get(argument, []))

    def _root(self, op: Operation, memory: SSAValue) -> SSAValue:
        if memory not in self._decisions.root_of:
            refuse(op, f"the rules found no root for {shown(memory)}")
        return self._decisions.root_of[memory]

    def _storage(self, op: Operation, memory: SSAValue) -> SSAValue:
        return self._token(self._root(op, memory) if self._folds_views else memory).value

    def _layout(self, op: Operation, memory: SSAValue) -> Layout:
        if not self._folds_views:
            return exact_layout(op, memory.type, self._index_width)
        return self._layouts.get(memory) or refuse(
            op, f"the type of {shown(memory)} does not say where its elements are"
        )

    def name(self, op: Operation, scope: Scope) -> dict[SSAValue, SSAValue]:
        """What stands in the flat graph for each result of one of `NAMINGS`. A folded view has nothing."""
        if isinstance(op, memref.AllocOp):
            return {op.memref: self._allocate(op, scope)}
        if isinstance(op, memref.GetGlobalOp):
            return self._global(op, scope)
        if isinstance(op, memref.ExtractStridedMetaDataOp):
            layout, (base, *numbers) = self._layout(op, op.source), op.results
            self._layouts[base] = Layout(0, (), ())
            stated = (layout.offset, *(size or 0 for size in layout.sizes), *layout.strides)
            arithmetic = Arithmetic(self._emit, scope)
            return {
                result: arithmetic.value(number)
                for result, number in zip(numbers, stated, strict=True)
                if result.first_use
            }
        pairs = [*zip(op.results, op.operands, strict=False)]
        if not self._folds_views:
            if isinstance(op, CastOp):
                return {op.result: self._emit.copy(op, [self._token(op.source).value]).results[0]}
            return {view: self._token(source).value for view, source in pairs}
        for view, source in pairs:
            layout_of = self._layouts.get(source)
            is_same = isinstance(op, DistinctObjectsOp)
            self._layouts[view] = (
                layout_of if is_same else Arithmetic(self._emit, scope).view(op, layout_of, self._token)
            )
        return {}

    def _global(self, op: memref.GetGlobalOp, scope: Scope) -> dict[SSAValue, SSAValue]:
        if not isinstance(definition_of(op), GlobalOp):
            refuse(op, f"there is no `memref.global` called `{op.name_}`")
        self._layouts[op.memref] = Arithmetic(self._emit, scope).layout(op.memref.type, [])
        if self._folds_views and self._root(op, op.memref) is not op.memref:
            return {}
        return {op.memref: self._emit.copy(op, []).results[0]}

    def _allocate(self, op: memref.AllocOp, scope: Scope) -> SSAValue:
        extents, shape = [self._token(operand) for operand in op.operands], shape_of(op.memref.type)
        type = op.memref.type
        assert shape
        if self._folds_views:
            self._layouts[op.memref] = Arithmetic(self._emit, scope).layout(type, extents)
        if shape.strides is not None and not any(
            isinstance(use.operation, dialect.ReturnOp | CastOp) for use in op.memref.uses
        ):
            type = MemRefType(type.element_type, [footprint(shape, [])], memory_space=type.memory_space)
        operands = [scope.take(extent) for extent in extents]
        return self._emit.add(memref.AllocOp, operands, [type], op.properties, op.attributes).results[0]

    def release(self, op: memref.DeallocOp) -> None:
        """It frees nothing. Bufferization also frees arguments, in branches that are never taken."""
        root = self._decisions.root_of.get(op.memref)
        if not (root and isinstance(root.owner, memref.AllocOp)) and not (self._folds_views and _is_in_branch(op)):
            reject(op, "only graph-local allocations may be deallocated inside a graph")

    def exported(self, op: Operation, port: Port) -> Port:
        memory = port.value
        port = port._replace(value=self._storage(op, memory))
        if not self._folds_views or uncast(memory) is (root := self._root(op, memory)):
            return port
        shape, stored = _dense_shape(self._layouts.get(memory)), _dense_shape(self._layouts.get(root))
        if shape is None or stored is None or prod(shape) != prod(stored):
            hint = "return the memref that it views, or copy it to a new allocation"
            refuse(op, f"{shown(memory)} cannot be returned, as it is not known to view all of a memref in order", hint)
        return port._replace(attributes={**port.attributes, marks.SHAPE: DenseArrayBase.from_list(i64, shape)})

    def measure(self, op: memref.DimOp | RankOp, scope: Scope) -> SSAValue:
        arithmetic = Arithmetic(self._emit, scope)
        sizes: list[Number] = [size or 0 for size in self._layout(op, op.source).sizes]
        if isinstance(op, RankOp):
            return arithmetic.value(len(sizes))
        known = literal(op.index)
        if not sizes or (known is not None and known not in range(len(sizes))):
            refuse(op, f"{shown(op.source)} has no such dimension")
        result = arithmetic.value(sizes[known or 0])
        for position in range(1, len(sizes) if known is None else 0):
            chosen = self._emit.compare("eq", scope.take(self._token(op.index)), arithmetic.value(position))
            result = self._emit.arith("select", chosen, arithmetic.value(sizes[position]), result)
            self._emit.keep_name(chosen, op.index)
            self._emit.keep_name(result, op.result)
        return result

    def access(self, op: Operation, scope: Scope, ctrl: SSAValue) -> tuple[Sequence[SSAValue], SSAValue]:
        """Lowers one of `ACCESSES`. Returns what it reads, and its event."""

        def take(value: SSAValue) -> SSAValue:
            return self._storage(op, value) if is_memory(value.type) else scope.take(self._token(value))

        if isinstance(op, MemoryOp):
            taken = [ctrl if position == op.CTRL else take(value) for position, value in enumerate(op.operands)]
            *results, done = self._emit.copy(op, taken).results
            return results, done
        assert isinstance(op, ElementAccess | AtomicUpdateOp | VectorAccess)
        if isinstance(op, VectorAccess):
            layout = self._layout(op, op.memory)
            if not self._folds_views:
                check_contiguous(op, layout)
            lowering = VectorLowering(op, layout, self._emit, scope, take)
            return lowering.access(take(op.memory), ctrl, pads=self._folds_views)
        operands, levels = operands_of(op), self._decisions.term_hoisted_by
        written = op.STORES if isinstance(op, ElementAccess) else len(operands) - len(op.indices) - 1
        layout, subscripts = self._layout(op, memory := operands[written]), []
        for axis, index in enumerate(operands[written + 1 :]):
            home = scope.outer(levels.get((op, axis), 0)) if levels else scope
            subscripts.append(Token(home.take(self._token(index)), home))
        address, extent = Arithmetic(self._emit, scope).address(layout, subscripts)
        storage, data = self._storage(op, memory), [*map(take, operands[:written])]
        attributes = op.attributes
        # On a root, the bounds of the storage say as much as a claim.
        if self._folds_views and layout != self._layouts.get(self._root(op, memory)):
            terms = [Term(storage), Term(address, extent), *map(Term, data), Term(ctrl)]
            attributes = attributes | claims(terms)
        made = self._emit.add(
            dialect.UpdateOp if data and op.results else dialect.StoreOp if data else dialect.LoadOp,
            [storage, address, *data, ctrl],
            [*[result.type for result in op.results], EVENT],
            _update_contract(op) if isinstance(op, AtomicUpdateOp) else {},
            attributes,
        )
        if not _is_plain(op, memory.type, storage.type):
            require_valid(made, op)
        *results, done = made.results
        return results, done


def _is_plain(op: Operation, memory: Attribute, storage: Attribute) -> bool:
    """Whether it loads or stores one number of its storage and says no more, so that what it becomes is valid."""
    return (
        isinstance(op, ElementAccess)
        and not op.attributes
        and isinstance(memory, MemRefType)
        and isinstance(storage, MemRefType)
        and (memory.element_type is storage.element_type or memory.element_type == storage.element_type)
        and is_number(memory.element_type)
    )


def _is_in_branch(op: Operation) -> bool:
    parent = op.parent_op()
    return parent is not None and (isinstance(parent, IfOp) or _is_in_branch(parent))


def _dense_shape(layout: Layout | None) -> list[int] | None:
    """None unless the layout is fixed, and row-major from the start of the storage."""
    sizes = [size for size in layout.sizes if isinstance(size, int)] if layout else []
    return sizes if layout == Layout(0, tuple(sizes), tuple(row_major(sizes))) else None


def _update_contract(op: AtomicUpdateOp) -> dict[str, Attribute]:
    if op.kind_name not in _UPDATES or not is_number(op.value.type):
        refuse(op, f"there is no atomic `{op.kind_name}` on '{op.value.type}' in the dataflow dialect")
    size = max(1, bit_width(op.value.type) // 8)
    return {
        CONTRACT: UpdateContractAttr(
            Contract(op.ORDERING, None, SyncScope("system"), size, kind=_UPDATES[op.kind_name])
        )
    }
