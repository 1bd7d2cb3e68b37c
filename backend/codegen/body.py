"""Writes a schedule as the body of an LLVM function. The device and the host each supply the edges."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import gcd
from typing import ClassVar

from xdsl.dialects.memref import GetGlobalOp
from xdsl.ir import Operation, OpResult, SSAValue

from loomlog import dialect
from loomlog.backend.codegen import accesses, work_items
from loomlog.backend.codegen.instructions import literal, llvm_type, resize
from loomlog.backend.codegen.lanes import compute_any
from loomlog.backend.codegen.rates import Rates, not_sequential
from loomlog.backend.codegen.schedule import Assign, Branch, Loop, Statement, schedule
from loomlog.backend.invocation.interface import Interface
from loomlog.backend.invocation.scalars import Scalar, constant_of
from loomlog.diagnostics import LoomlogError
from loomlog.dialect.adapters import BitsOp
from loomlog.dialect.memory import AccessOp
from loomlog.dialect.types import is_memory
from loomlog.frontend.mlir.constants import CONSTANTS
from loomlog.frontend.mlir.extensions import gpu
from loomlog.frontend.mlir.extensions.assertion import AssertOp
from loomlog.frontend.mlir.extensions.compute import ComputeOp
from loomlog.frontend.mlir.places import shown, span_of
from loomlog.frontend.mlir.shapes import footprint, shape_of
from loomlog.llvm_text import Function


@dataclass
class _Region:
    is_open: bool = True


@dataclass
class _Definition:
    """An LLVM value. It is stored to a variable only if it turns out to be used after its region has closed."""

    name: str
    region: _Region
    line: int
    variable: str | None = None


class Body(ABC):
    VARIABLE_SPACE: ClassVar[str] = ""
    MOVES_BFLOATS: ClassVar[bool] = True

    def __init__(self, interface: Interface, rates: Rates) -> None:
        self.interface, self.rates = interface, rates
        self.f = Function("")
        self.pointers: dict[SSAValue, str] = {}  # a typed pointer for each root
        self._region = _Region()
        self._definitions: dict[SSAValue, _Definition] = {}
        self._variables: dict[SSAValue, str] = {}
        self._origins: dict[SSAValue, SSAValue] = {}

    @abstractmethod
    def allocate(self, op: Operation) -> None:
        """Makes private storage, for `pointer` to find."""

    @abstractmethod
    def library(self, op: ComputeOp, name: str, type: Scalar, operands: Sequence[str]) -> str: ...

    @abstractmethod
    def check_division(self, op: Operation, signed: bool, type: Scalar, dividend: str, divisor: str) -> None: ...

    @abstractmethod
    def stop_if(self, condition: str, op: AssertOp) -> None: ...

    @abstractmethod
    def check_operands(self, op: Operation) -> None: ...

    @abstractmethod
    def check_address(self, op: AccessOp, address: str) -> None: ...

    @abstractmethod
    def through_pointer(self, op: AccessOp, address: str) -> str:
        """A typed pointer, from the integer that a pointer token is."""

    @abstractmethod
    def place_global(self, op: GetGlobalOp) -> str:
        """A typed pointer to storage that has the global's initial value."""

    @abstractmethod
    def coordinate(self, quantity: str, axis: int) -> str:
        """As an `i32`: a `thread_id`, `block_id`, `block_dim`, `grid_dim`, `lane_id` or `subgroup_size`."""

    @abstractmethod
    def barrier(self, op: Operation) -> None: ...

    @abstractmethod
    def exchange(self, op: Operation, word: str, source: str, first: str, width: str) -> str:
        """The `word` that the lane `source` gives. The `width` lanes from `first` on take part."""

    @abstractmethod
    def check_width(self, op: Operation, width: str) -> None: ...

    def variable(self, type: str) -> str:
        space = self.VARIABLE_SPACE
        return f"ptr {space} {self.f.slot(f'{type}, {space}' if space else type)}"

    def type(self, value: SSAValue) -> str:
        return llvm_type(self.interface.scalar(value))

    def root(self, op: Operation, memory: SSAValue) -> SSAValue:
        if memory not in self.rates.root_of:
            raise LoomlogError("rules", f"the rules found no root for {shown(memory)}", span_of(op))
        return self.rates.root_of[memory]

    def pointer(self, root: SSAValue) -> str:
        return self.pointers[root]

    def alignment(self, root: SSAValue) -> int:
        natural, number = accesses.natural_alignment(self.interface.scalar(root)), self.interface.serves.get(root)
        return natural if number is None else gcd(natural, self.interface.served[number].alignment)

    def element_count(self, root: SSAValue) -> int:
        shape = shape_of(root.type)
        if shape is None or None in shape.numbers:
            raise LoomlogError("cannot-build", f"{shown(root)} needs a fixed size to be built", span_of(root))
        return footprint(shape, [])

    def trailing_results(self) -> list[SSAValue]:
        """Each value result, and each exported allocation once. The caller passes a pointer for each."""
        trailing: list[SSAValue] = []
        for port in self.interface.results:
            if port.kind == "value":
                trailing.append(port.value)
            elif (
                isinstance(root := self.root(self.interface.graph.terminator, port.value), OpResult)
                and root not in trailing
            ):
                trailing.append(root)
        return trailing

    def write(self, trailing: Sequence[tuple[SSAValue, str]]) -> None:
        """The ports must have been defined. `trailing` has the pointer for each of `trailing_results`."""
        self.pointers |= {value: pointer for value, pointer in trailing if is_memory(value.type)}
        for op in self.interface.graph.body.block.ops:
            if isinstance(op, GetGlobalOp) and self.root(op, op.memref) is op.memref:
                self._global(op)
        self._statements(schedule(self.interface.graph, self.rates))
        for value, pointer in trailing:
            if value not in self.pointers:
                type = self.interface.scalar(value)
                accesses.store(self.f, type, self.value(value), pointer, type.size, accesses.natural_alignment(type))

    def _global(self, op: GetGlobalOp) -> None:
        storage = self.place_global(op)
        if (returned := self.pointers.setdefault(op.memref, storage)) is not storage:
            size = self.element_count(op.memref) * self.interface.scalar(op.memref).size
            self.f.do(f"call void @llvm.memcpy({returned}, {storage}, i64 {size}, i1 false)")

    def define(self, value: SSAValue, name: str) -> None:
        self._definitions[value] = _Definition(name, self._region, len(self.f.lines) - 1)

    def value(self, wanted: SSAValue) -> str:
        value = self._origin(wanted)
        owner, type = value.owner, self.type(value)
        if definition := self._definitions.get(value):
            if definition.region.is_open:
                return definition.name
            if definition.variable is None:
                definition.variable = self.variable(type)
                self.f.lines[definition.line] += f"\n  store {type} {definition.name}, {definition.variable}"
            return self.f.value(f"load {type}, {definition.variable}")
        if isinstance(owner, CONSTANTS):
            scalar = self.interface.scalar(value)
            return literal(scalar, constant_of(value, scalar))
        if isinstance(owner, dialect.GateOp):
            return self._look_ahead(owner)
        if value not in self._variables:
            raise LoomlogError("rules", f"the rules did not ask for {shown(value)}, but it is needed", span_of(value))
        return self.f.value(f"load {type}, {self._variables[value]}")

    def _origin(self, value: SSAValue) -> SSAValue:
        """Steps back through the ops that hand a payload on unchanged."""
        path = []
        while value not in self._origins and (source := self._source(value)):
            path.append(value)
            value = source
        origin = self._origins.get(value, value)
        self._origins |= dict.fromkeys(path, origin)
        return origin

    def _source(self, value: SSAValue) -> SSAValue | None:
        if not isinstance(value, OpResult):
            return None
        match op := value.op:
            case dialect.SyncOp():
                return op.operands[value.index]
            case dialect.DemuxOp() if value.index or self.rates.choice[op.selector] not in self.rates.closing:
                return op.operands[1]
            case dialect.InvariantOp() | dialect.GateOp() if value is op.results[-1]:
                return op.operands[1]
        return None

    def _variable_of(self, value: SSAValue) -> str:
        if value not in self._variables:
            self._variables[value] = self.variable(self.type(value))
        return self._variables[value]

    def _assign(self, target: SSAValue, name: str) -> None:
        self.f.do(f"store {self.type(target)} {name}, {self._variable_of(target)}")

    def element_type(self, memory: SSAValue) -> str:
        scalar = self.interface.scalar(memory)
        unit = accesses.natural_alignment(scalar)
        whole = llvm_type(scalar) if scalar.is_float else f"i{8 * unit}"
        return whole if scalar.size == unit else f"[{scalar.size // unit} x {whole}]"

    def locate(self, op: AccessOp, address: str) -> str:
        type = self.interface.scalar(op.address).lane
        if type.is_pointer:
            return self.through_pointer(op, address)
        root = self.root(op, op.memory)
        base, offset = self.pointer(root), f"{llvm_type(type)} {address}"
        flags = "nusw" if root in self.interface.serves else "inbounds nuw"  # a pointer may point anywhere in its array
        element = self.f.value(f"getelementptr {flags} {self.element_type(op.memory)}, {base}, {offset}")
        return f"{base.rpartition(' ')[0]} {element}"

    @contextmanager
    def _nested(self) -> Iterator[None]:
        outer, self._region = self._region, _Region()
        yield
        self._region.is_open, self._region = False, outer

    def _statements(self, statements: Sequence[Statement]) -> None:
        for statement in statements:
            if isinstance(statement, Assign):
                self._assign(statement.target, self.value(statement.source))
            elif isinstance(statement, Branch):
                self._branch(statement)
            elif isinstance(statement, Loop):
                self._loop(statement)
            else:
                self._op(statement)

    def _op(self, op: Operation) -> None:
        self.check_operands(op)
        scalar = self.interface.scalar
        names: Sequence[str] = ()
        if isinstance(op, ComputeOp):
            operands = [self.value(operand) for operand in op.operands]
            names = compute_any(self, op, operands, [*map(scalar, op.operands)], [*map(scalar, op.results)])
        elif isinstance(op, AccessOp):
            names = accesses.Access(self, op).write()
        elif isinstance(op, gpu.PositionOp):
            names = [resize(self.f, work_items.position(self, op), 32, self.interface.index_width, signed=False)]
        elif isinstance(op, gpu.ShuffleOp):
            names = work_items.shuffle(self, op, scalar(op.results[0]), *map(self.value, op.operands))
        elif work_items.is_barrier(op):
            self.barrier(op)
        elif isinstance(op, dialect.FenceOp):
            self.f.do(f"fence{accesses.ordering(op.contract)}")
        elif isinstance(op, AssertOp):
            self.stop_if(self.f.value(f"xor i1 {self.value(op.operands[0])}, true"), op)
        elif isinstance(op, BitsOp):
            (source,), (result,) = op.operands, op.results
            names = [self.f.value(f"bitcast {self.type(source)} {self.value(source)} to {self.type(result)}")]
        elif isinstance(op, dialect.MuxOp):
            (selector, otherwise, chosen), type = map(self.value, op.operands), self.type(op.output)
            names = [self.f.value(f"select i1 {selector}, {type} {chosen}, {type} {otherwise}")]
        elif self.root(op, op.results[0]) not in self.pointers:
            self.allocate(op)
        for result, name in zip(op.results, names, strict=False):
            self.define(result, name)

    def _branch(self, branch: Branch) -> None:
        f, type, selector = self.f, self.type(branch.choice), self.value(branch.choice)
        after, labels = f.label(), {lane: f.label() for lane in branch.lanes}
        if type == "i1":
            f.terminate(f"br i1 {selector}, label %{labels.get(1, after)}, label %{labels.get(0, after)}")
        else:
            cases = " ".join(f"{type} {lane}, label %{label}" for lane, label in labels.items())
            f.terminate(f"switch {type} {selector}, label %{after} [{cases}]")
        for lane, statements in branch.lanes.items():
            f.start(labels[lane])
            with self._nested():
                self._statements(statements)
            f.jump(after)
        f.start(after)

    def _loop(self, loop: Loop) -> None:
        f = self.f
        carried = [op for op in loop.state if isinstance(op, dialect.CarryOp) and op.output in self.rates.demanded]
        streams = [op for op in loop.state if isinstance(op, dialect.StreamOp)]
        state = [(op.output, op.init) for op in carried] + [(op.iv, op.init) for op in streams]
        for value, init in state:
            self._assign(value, self.value(init))
        with f.loop() as labels, self._nested():
            for value, _ in state:
                self.define(value, f.value(f"load {self.type(value)}, {self._variables[value]}"))
            for stream in streams:
                self.define(stream.phase, self._continues(stream, self.value(stream.iv)))
            self._statements(loop.header)
            f.leave_unless(self.value(loop.phase), labels.done)
            with self._nested():
                self._statements(loop.body)
                for stream in streams:
                    self._assign(stream.iv, self._advanced(stream))

    def _continues(self, stream: dialect.StreamOp, counter: str) -> str:
        return self.f.value(
            f"icmp {stream.predicate_name} {self.type(stream.iv)} {counter}, {self.value(stream.limit)}"
        )

    def _advanced(self, stream: dialect.StreamOp) -> str:
        counter, step = self.value(stream.iv), self.value(stream.step)
        if stream.step_name.endswith("div"):
            self.check_division(stream, stream.step_name == "sdiv", self.interface.scalar(stream.iv), counter, step)
        return self.f.value(f"{stream.step_name} {self.type(stream.iv)} {counter}, {step}")

    def _look_ahead(self, gate: dialect.GateOp) -> str:
        stream = self.rates.choice[gate.phase].owner
        if not isinstance(stream, dialect.StreamOp):
            raise not_sequential("work in one iteration depends on whether the next will happen", gate)
        return self._continues(stream, self._advanced(stream))
