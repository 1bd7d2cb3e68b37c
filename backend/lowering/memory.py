"""Lowers the ops that name or access storage."""

from collections.abc import Callable

from xdsl.dialects import memref
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Operation, SSAValue

from loomlog import dialect
from loomlog.backend.lowering.addresses import Arithmetic, Layout, Number, Term, claims, exact_layout
from loomlog.backend.lowering.decisions import Decisions
from loomlog.backend.lowering.emitter import Emitter, Scope, Token
from loomlog.backend.lowering.refusals import refuse
from loomlog.dialect import GraphOp, marks
from loomlog.dialect.memory import AccessOp
from loomlog.dialect.syntax import EVENT, integer_of
from loomlog.frontend.mlir.extensions.memref import AssumeAlignmentOp, CastOp, RankOp, StoreOp
from loomlog.frontend.mlir.index_width import index_width
from loomlog.frontend.mlir.places import shown
from loomlog.frontend.mlir.shapes import footprint, shape_of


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

    def allocate(self, op: memref.AllocOp, scope: Scope) -> SSAValue:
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
        if not isinstance(self._root(op, op.memref).owner, memref.AllocOp):
            refuse(op, "only graph-local allocations may be deallocated inside a graph")

    def view(self, op: Operation, scope: Scope) -> SSAValue | None:
        """The value that stands for the view in the flat graph, if there is one."""
        source = op.operands[0]
        if self._folds_views:
            layout = Arithmetic(self._emit, scope).view(op, self._layouts.get(source), self._token)
            self._layouts[op.results[0]] = layout
            return None
        flat = self._token(source).value
        return flat if isinstance(op, AssumeAlignmentOp) else self._emit.copy(op, [flat]).results[0]

    def exported(self, op: Operation, memory: SSAValue) -> SSAValue:
        whole = memory
        while self._folds_views and isinstance(whole.owner, CastOp | AssumeAlignmentOp):
            whole = whole.owner.operands[0]
        if self._folds_views and whole is not self._root(op, memory):
            refuse(op, f"{shown(memory)} is a view of part of a memref, which cannot be returned")
        return self._storage(op, memory)

    def measure(self, op: memref.DimOp | RankOp, scope: Scope) -> SSAValue:
        arithmetic = Arithmetic(self._emit, scope)
        sizes: list[Number] = [size or 0 for size in self._layout(op, op.source).sizes]
        if isinstance(op, RankOp):
            return arithmetic.value(len(sizes))
        owner = op.index.owner
        known = integer_of(owner.properties.get("value")) if isinstance(owner, Operation) else None
        if not sizes or (known is not None and known not in range(len(sizes))):
            refuse(op, f"{shown(op.source)} has no such dimension")
        result = arithmetic.value(sizes[known or 0])
        for position in range(1, len(sizes) if known is None else 0):
            chosen = self._emit.compare("eq", scope.take(self._token(op.index)), arithmetic.value(position))
            result = self._emit.arith("select", chosen, arithmetic.value(sizes[position]), result)
            self._emit.keep_name(chosen, op.index)
            self._emit.keep_name(result, op.result)
        return result

    def access(self, op: Operation, scope: Scope, ctrl: SSAValue) -> Operation:
        def take(value: SSAValue) -> SSAValue:
            return scope.take(self._token(value))

        if isinstance(op, AccessOp):
            memory, *others, _ = op.operands
            return self._emit.copy(op, [self._storage(op, memory), *map(take, others), ctrl])
        stores = isinstance(op, StoreOp)
        memory, *subscripts = op.operands[stores:]
        layout = self._layout(op, memory)
        address = Arithmetic(self._emit, scope).address(layout, [take(subscript) for subscript in subscripts])
        if not self._folds_views or layout == self._layouts.get(self._root(op, memory)):
            address = Term(address.value)  # the bounds of the storage say as much
        terms = [
            Term(self._storage(op, memory)),
            address,
            *(Term(take(data)) for data in op.operands[:stores]),
            Term(ctrl),
        ]
        kind = dialect.StoreOp if stores else dialect.LoadOp
        return self._emit.add(
            kind, [term.value for term in terms], [*op.result_types, EVENT], {}, op.attributes | claims(terms)
        )
