"""A flat graph as its caller sees it: arguments and results in source order, and what one call is given and gives."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, IndexType, IntegerType, UnitAttr
from xdsl.dialects.memref import AllocOp, DimOp, GetGlobalOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.utils.exceptions import VerifyException

from loomlog.backend.invocation.launch import Launch
from loomlog.backend.invocation.scalars import Number, Scalar, Vector, layout_around, scalar_of
from loomlog.backend.lowering.refusals import check_allocation, check_routes_no_memory, is_lowerable
from loomlog.diagnostics import Diagnostic, LoomlogError
from loomlog.dialect import GraphOp, ReturnOp, marks
from loomlog.dialect.data_layout import AMDGPU, DATA_LAYOUT
from loomlog.dialect.graph import Port
from loomlog.dialect.memory import AccessOp
from loomlog.dialect.syntax import integer_of
from loomlog.dialect.types import element_of, is_pointer, shaped_like
from loomlog.frontend.mlir.extensions.compute import ROUNDING, ComputeOp
from loomlog.frontend.mlir.extensions.llvm_compute import FieldOp, OffsetOp
from loomlog.frontend.mlir.extensions.llvm_types import placement
from loomlog.frontend.mlir.extensions.memref import VIEWS, CastOp, RankOp
from loomlog.frontend.mlir.extensions.memref_others import GlobalOp
from loomlog.frontend.mlir.index_width import index_width
from loomlog.frontend.mlir.literals import DenseAttr, element_size
from loomlog.frontend.mlir.places import name_of, opcode, shown, span_of
from loomlog.frontend.mlir.shapes import footprint, question_marks, shape_of
from loomlog.frontend.mlir.symbols import definition_of

MAX_STORAGE_BYTES = 2**30


class Argument(NamedTuple):
    kind: str
    value: SSAValue
    question_marks: list[SSAValue | None]  # the port, if any, for each `?` in a memref's type


class Served(NamedTuple):
    """A pointer argument, and the memory ports for what it points to."""

    pointer: SSAValue
    services: list[SSAValue]
    takes_bytes: bool  # as a C function's does; an array for a kernel or thread of MLIR is converted
    is_typed: bool  # whether it is accessed, and only as the element type of its first port
    alignment: int


class Interface:
    def __init__(self, graph: GraphOp, *, is_flat: bool = True) -> None:
        """Of a graph that is not flat, only the ports are looked at."""
        self.graph, self.name = graph, graph.sym_name.data
        self._scalars: dict[Attribute, Scalar] = {}
        if is_flat:
            self._check_ops()
        inputs = graph.inputs
        self._extent_ports: dict[int | None, SSAValue] = {
            position: port.value
            for position, port in enumerate(inputs)
            if port.kind == "value" and isinstance(port.value.type, IndexType)
        }
        given = [port for port in inputs if not port.attributes.keys() & {marks.DYNAMIC, marks.SERVICE}]
        self.arguments = [
            Argument(port.kind, port.value, [None] * question_marks(port.value.type))
            for port in self._ordered(given, marks.ARGUMENT)
        ]
        self.served = self._serve([port for port in inputs if marks.SERVICE in port.attributes])
        self.serves = {port: number for number, served in self.served.items() for port in served.services}
        for port in inputs:
            if marks.DYNAMIC in port.attributes:
                argument, mark = (integer_of(port.attributes.get(name)) for name in (marks.ARGUMENT, marks.DYNAMIC))
                if (
                    argument is None
                    or mark is None
                    or min(argument, mark) < 0
                    or not isinstance(port.value.type, IndexType)
                ):
                    raise self._damaged(marks.DYNAMIC)
                try:
                    self.arguments[argument].question_marks[mark] = port.value
                except IndexError as error:
                    raise self._damaged(marks.DYNAMIC) from error
        self.results = self._ordered(graph.outputs, marks.RESULT)

    def _serve(self, services: list[Port]) -> dict[int, Served]:
        """A pointer that has storage behind it is given as that storage, in the widest of its element types."""
        ports: dict[int, list[Port]] = {}
        pointers = {number: value for number, (_, value, _) in enumerate(self.arguments) if is_pointer(value.type)}
        for port in sorted(services, key=lambda port: -self.scalar(port.value).size):
            number = integer_of(port.attributes.get(marks.ARGUMENT))
            if port.kind != "memory" or number is None or number not in pointers:
                raise self._damaged(marks.SERVICE)
            ports.setdefault(number, []).append(port)
            self.arguments[number] = Argument(port.kind, ports[number][0].value, [])
        return {number: self._served(pointers[number], own) for number, own in sorted(ports.items())}

    def _served(self, pointer: SSAValue, ports: list[Port]) -> Served:
        services, attributes = [port.value for port in ports], ports[0].attributes
        users = [use.operation for service in services for use in service.uses]
        by_pointer = any(isinstance(op, AccessOp) and is_pointer(element_of(op.address.type)) for op in users)
        takes_bytes = len(ports) == 1 and not by_pointer and marks.THREAD not in self.graph.attributes
        alignment = integer_of(attributes.get(marks.ALIGNMENT)) or (1 if takes_bytes else self.scalar(services[0]).size)
        return Served(pointer, services, takes_bytes, bool(users) and marks.UNTYPED not in attributes, alignment)

    def takes_bytes(self, number: int) -> bool:
        return number in self.served and self.served[number].takes_bytes

    @cached_property
    def index_width(self) -> int:
        return index_width(self.graph)

    def scalar(self, value: SSAValue) -> Scalar:
        """The type of a token, or of the elements of a memref."""
        if value.type not in self._scalars:
            self._scalars[value.type] = scalar_of(value.type, value)
        return self._scalars[value.type]

    def result_type(self, port: Port) -> Scalar:
        """As it is shown."""
        scalar = self.scalar(port.value)
        is_unsigned = marks.ZERO_EXTENDED in port.attributes and scalar.name == f"i{scalar.bits}" and scalar.bits > 1
        return Scalar(f"ui{scalar.bits}", scalar.bits) if is_unsigned else scalar

    def argument_name(self, number: int) -> str:
        """To start a sentence with. A name that is only a number says nothing more."""
        value = self.arguments[number].value if self.takes_bytes(number) else self.declared(number)
        is_named = (name_of(value) or "").removeprefix("arg") not in ("", str(number))
        return f"argument {number}, {shown(value)}," if is_named else f"argument {number}"

    def declared(self, number: int) -> SSAValue:
        """The port that has the argument's type in the source."""
        return self.served[number].pointer if number in self.served else self.arguments[number].value

    def initial_contents(self, op: GetGlobalOp) -> "Buffer":
        definition, element, shape = definition_of(op), self.scalar(op.memref), shape_of(op.memref.type)
        value = definition.initial_value if isinstance(definition, GlobalOp) else None
        if (
            not isinstance(value, DenseAttr)
            or shape is None
            or shape.strides is not None
            or footprint(shape, []) != value.count
        ):
            message = f"`{op.name_}` needs a dense initial value and the row-major layout, to be run or built"
            raise LoomlogError("unsupported", message, span_of(op))
        if element.size == element_size(value.type):  # weights can be too many to look at one by one
            return Buffer(bytearray(value.data.data), value.count)
        return Buffer(
            bytearray(b"".join(element.pack(element.converted(each)) for each in value.numbers())), value.count
        )

    def claimed_extents(self, op: Operation) -> dict[int, int | SSAValue]:
        """For each operand that is said to be a subscript in bounds, its extent or the port that gives it."""
        claims = op.attributes.get(marks.IN_BOUNDS)
        if claims is None:
            return {}
        if (
            not isinstance(claims, ArrayAttr)
            or len(claims) != len(op.operands)
            or not isinstance(op, ComputeOp | AccessOp)
        ):
            raise self._damaged(marks.IN_BOUNDS, op)
        extents: dict[int, int | SSAValue] = {}
        for position, claim in enumerate(claims):
            if isinstance(claim, UnitAttr):
                continue
            port = integer_of(claim.data.get("port")) if isinstance(claim, DictionaryAttr) else None
            extent = self._extent_ports.get(port, integer_of(claim))
            if extent is None or not isinstance(op.operands[position].type, IndexType):
                raise self._damaged(marks.IN_BOUNDS, op)
            extents[position] = extent
        return extents

    def _check_ops(self) -> None:
        for op in self.graph.body.block.ops:
            is_folded = isinstance(op, (*VIEWS, DimOp, RankOp, FieldOp)) and not isinstance(op, CastOp)
            if is_folded or not is_lowerable(op, self.graph):
                raise LoomlogError("unsupported", f"`{opcode(op)}` cannot be run or built", span_of(op))
            if isinstance(op, AllocOp):
                check_allocation(op)
            elif isinstance(op, OffsetOp):
                try:
                    op.offset(layout_around(op))
                except VerifyException as error:
                    raise LoomlogError("mlir-invalid", f"'{op.name}' op {error}", span_of(op)) from error
            elif isinstance(op, AccessOp):
                if is_pointer(element_of(op.address.type)) and layout_around(op).is_big_endian:
                    raise LoomlogError("unsupported", "a big-endian layout cannot be run or built", span_of(op))
                self._check_element(op)
            elif not isinstance(op, ReturnOp | CastOp | GetGlobalOp):
                check_routes_no_memory(op)
            if integer_of(op.properties.get(ROUNDING)):
                raise LoomlogError("unsupported", f"`{opcode(op)}` can only round to the nearest even", span_of(op))

    def _check_element(self, op: AccessOp) -> None:
        element, layout = self.scalar(op.memory), layout_around(op)
        if op.contract.ordering and isinstance(element, Vector) and element.has_gaps:
            message = f"'{element.name}' has padding between its rows, so an access to all of it cannot be atomic"
            raise LoomlogError("unsupported", message, span_of(op))
        if layout is AMDGPU or not element.bits or (is_pointer(element_of(op.address.type)) and not op.has_lanes):
            return
        is_index = isinstance(element_of(op.element_type), IndexType)
        type = shaped_like(op.element_type, IntegerType(self.index_width)) if is_index else op.element_type
        if (stated := placement(type, layout).size) != (own := placement(type, AMDGPU).size):
            message = f"'{element.name}' takes {stated} bytes in this module's `{DATA_LAYOUT}`, but {own} on AMDGPU"
            raise LoomlogError("unsupported", message, span_of(op), help="give the module AMDGPU's data layout")

    def _ordered(self, ports: list[Port], mark: str) -> list[Port]:
        if marks.FUNCTION not in self.graph.attributes:
            return ports
        by_position = {integer_of(port.attributes.get(mark)): port for port in ports}
        if by_position.keys() != set(range(len(ports))):
            raise self._damaged(mark)
        return [by_position[position] for position in range(len(ports))]

    def _damaged(self, mark: str, op: Operation | None = None) -> LoomlogError:
        return LoomlogError(
            "mlir-invalid", f"a `{mark}` attribute here is missing or malformed", span_of(op or self.graph)
        )


class Buffer(NamedTuple):
    """Two buffers alias if they have the same `data` object."""

    data: bytearray
    elements: int  # from element 0 on
    question_marks: tuple[int, ...] = ()
    offset: int = 0  # of element 0 in `data`, in bytes
    first: int = 0  # the least index, which is negative if a pointer points past the start
    is_borrowed: bool = False  # the pointer was given as an address, and so has no array of its own
    is_null: bool = False

    @classmethod
    def behind_pointer(cls, data: bytearray, offset: int, element_size: int) -> "Buffer":
        first = -(offset // element_size)
        end = max(first, (len(data) - offset) // element_size)
        return cls(data, end, (end,), offset, first)


READ, WRITTEN = 1, 2


@dataclass
class Call:
    tokens: dict[SSAValue, list[Number]] = field(default_factory=dict)  # for value and stream ports
    buffers: dict[SSAValue, Buffer] = field(default_factory=dict)  # also for a global that has outlived a launch
    launch: Launch = field(default_factory=Launch)
    warnings: list[Diagnostic] = field(default_factory=list)  # about the arguments
    # For the ports that it has, a byte for each element from the first, in which the run sets `READ` and `WRITTEN`.
    touched: dict[SSAValue, bytearray] = field(default_factory=dict)

    def copy(self) -> "Call":
        """With storage of its own, which the same ports share."""
        storages = {id(buffer.data): buffer.data for buffer in self.buffers.values()}
        copies = {key: data.copy() for key, data in storages.items()}
        buffers = {port: buffer._replace(data=copies[id(buffer.data)]) for port, buffer in self.buffers.items()}
        return replace(self, buffers=buffers, touched={port: each.copy() for port, each in self.touched.items()})


@dataclass(frozen=True)
class Stall(Diagnostic):
    """Ops have stopped with work left. `full` has the numbers of the edges on which they lack room."""

    full: Sequence[int] = ()


class Sizing(NamedTuple):
    """What a run takes with the depths that were found for its queues."""

    fifo_slots: int
    cycles: int
    unbounded_cycles: int


@dataclass
class Outcome:
    """The buffers of the call have been changed in place. `results` is in the order of `Interface.results`."""

    status: Literal["pass", "blocked", "unsupported"] = "pass"
    results: list[list[Number] | Buffer] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    firings: Counter[str] | None = None
    cycles: int | None = None
    fifo_slots: int | None = None  # in all the queues of one work-item, if they are finite
    sizing: Sizing | None = None
    launches: int | None = None  # of a plan
    work_items: int | None = None  # in all of those

    @property
    def full_edges(self) -> set[int]:
        return {edge for each in self.diagnostics if isinstance(each, Stall) for edge in each.full}
