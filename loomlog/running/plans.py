"""Runs a plan: its launcher is executed, on a device that is the simulator or the CPU."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from traceback import walk_tb
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.memref import GetGlobalOp
from xdsl.ir import BlockArgument, Operation, SSAValue

from loomlog.backend.analysis import Rules
from loomlog.backend.invocation import faults
from loomlog.backend.invocation.interface import MAX_STORAGE_BYTES, Buffer, Call, Interface, Outcome
from loomlog.backend.invocation.launch import Launch, Sizes
from loomlog.backend.offloading.launcher import launcher_of
from loomlog.backend.offloading.launcher_signature import numpy_type
from loomlog.backend.offloading.plan import Plan
from loomlog.diagnostics import Diagnostic, LoomlogError
from loomlog.dialect import GraphOp
from loomlog.dialect.types import is_pointer
from loomlog.frontend.mlir.places import op_of
from loomlog.frontend.mlir.shapes import footprint, shape_of
from loomlog.frontend.mlir.symbols import definition_of

LaunchOf = Callable[[GraphOp, Sizes, Sizes], Launch]


class Stopped(Exception):
    """A launch has failed, and the outcome says how."""


class HostFault(Exception):
    """Its `error` is about the op that the launcher has come to."""

    def __init__(self, error: Callable[[Operation], LoomlogError]) -> None:
        self.error = error


class _Argument(NamedTuple):
    """A pointer that stands for one of the function's arguments. Any other pointer is a `bytearray`."""

    number: int


class Kernel(NamedTuple):
    """Every launch of it takes the same storage, so one call serves them all."""

    interface: Interface
    call: Call


class Device(ABC):
    """For one call of the function. Each kernel is prepared at its first launch."""

    def __init__(self, plan: Plan, function: Interface, call: Call, rules: Rules, launch_of: LaunchOf) -> None:
        self._plan, self._function, self._call, self._rules = plan, function, call, rules
        self._launch_of = cache(launch_of)
        self._kernels: dict[str, Kernel] = {}
        self._globals: dict[Operation | None, Buffer] = {}
        self._outcome, self._launches, self._work_items = Outcome(), 0, 0

    @abstractmethod
    def _start(self, kernel: Kernel) -> None:
        """Runs it as its call now is, or sees to it that `_finish` will."""

    @abstractmethod
    def _finish(self) -> None: ...

    def _host_range(self, *bounds: int) -> Iterator[int]:
        return iter(range(*bounds))

    def run(self) -> Outcome:
        launcher, namespace = launcher_of(self._plan), dict[str, Any](range=self._host_range)
        exec(compile(launcher.text, "<launcher>", "exec"), namespace)
        launch, outcome = namespace["launch"], self._outcome
        rooms = {storage: bytearray() for _, storage in launcher.results if isinstance(storage.owner, Operation)}
        try:
            try:
                extents = iter(launch(self, *self._arguments(), *rooms.values()) or ())
            finally:
                self._finish()
            buffers = {root: _filled(room, root, self._function, extents) for root, room in rooms.items()}
            outcome.results = [self._result(*result, buffers) for result in launcher.results]
        except Stopped:
            pass
        except (HostFault, ZeroDivisionError) as fault:
            line = next(line for frame, line in walk_tb(fault.__traceback__) if frame.f_code is launch.__code__)
            op = launcher.places[line]
            error = fault.error(op) if isinstance(fault, HostFault) else faults.bad_arithmetic(op, faults.ZERO_DIVISOR)
            self._fail(error.diagnostic, "this is on the host")
        except LoomlogError as error:
            if error.diagnostic.code != "limit":
                raise
            self._fail(error.diagnostic)
        outcome.launches, outcome.work_items = self._launches, self._work_items
        return outcome

    def _fail(self, error: Diagnostic, *notes: str) -> None:
        outcome = self._outcome
        outcome.status = "unsupported" if error.code == "race" else "blocked"
        outcome.cycles, outcome.diagnostics = None, [replace(error, notes=[*error.notes, *notes])]

    def _stop(self, error: Diagnostic, kernel: Kernel, launch: int) -> Stopped:
        self._fail(error, f"the kernel is `{kernel.interface.name}`, in launch {launch:,}")
        return Stopped()

    def _arguments(self) -> Iterator[object]:
        """By the kernel ABI."""
        for number, (kind, value, question_marks) in enumerate(self._function.arguments):
            if kind == "memory" or is_pointer(value.type):
                yield _Argument(number)
                extents = self._call.buffers[value].question_marks if question_marks else ()
                yield from map(np.int64, (*extents, *[0] * len(question_marks))[: len(question_marks)])
            else:
                scalar = self._function.scalar(value)
                data, type = scalar.pack(self._call.tokens[value][0]), numpy_type(scalar)
                yield np.frombuffer(data, type)[0] if type else np.void(data)

    def _result(self, is_value: bool, storage: SSAValue, buffers: dict[SSAValue, Buffer]) -> Any:
        if isinstance(storage, BlockArgument):
            return self._call.buffers[self._function.graph.body.block.args[storage.index]]
        return [self._function.scalar(storage).unpack(buffers[storage].data)] if is_value else buffers[storage]

    def allocate(self, size: int) -> bytearray:
        if size > MAX_STORAGE_BYTES:
            raise HostFault(faults.allocation_too_large)
        return bytearray(size)

    def launch(self, name: str, groups: Sizes, block: Sizes, arguments: Sequence[Any]) -> None:
        if name not in self._kernels:
            self._kernels[name] = self._prepared(self._plan.kernels[name])
        interface, call = kernel = self._kernels[name]
        call.launch, given = self._launch_of(interface.graph, groups, block), iter(arguments)
        for number, (kind, port, question_marks) in enumerate(interface.arguments):
            argument, extents = next(given), tuple(int(next(given)) for _ in question_marks)
            for mark, extent in zip(question_marks, extents, strict=True):
                if mark:
                    call.tokens[mark] = [extent & interface.scalar(mark).mask]
            if isinstance(argument, np.generic):
                call.tokens[port] = [interface.scalar(port).unpack(argument.tobytes())]
            elif port in (call.buffers if kind == "memory" else call.tokens):
                continue
            elif isinstance(argument, _Argument):
                self._share(kernel, number, argument.number)
            else:
                call.buffers[port] = _filled(argument, port, interface, iter([[max(each, 0) for each in extents]]))
        self._launches += 1
        self._work_items += call.launch.items
        self._start(kernel)

    def _prepared(self, graph: GraphOp) -> Kernel:
        interface, call = kernel = Kernel(Interface(graph), Call())
        for op in graph.body.block.ops:
            if isinstance(op, GetGlobalOp):
                if (definition := definition_of(op)) not in self._globals:
                    self._globals[definition] = interface.initial_contents(op)
                call.buffers[op.memref] = self._globals[definition]
        return kernel

    def _share(self, kernel: Kernel, number: int, own: int) -> None:
        """The kernel's argument `number` is bound as the function's argument `own` is."""
        for port, source in zip(_ports(kernel.interface, number), _ports(self._function, own), strict=True):
            if source in self._call.tokens:
                kernel.call.tokens[port] = self._call.tokens[source]
            else:
                kernel.call.buffers[port] = self._call.buffers[source]
            if source in self._call.touched:
                kernel.call.touched[port] = self._call.touched[source]


def _ports(interface: Interface, number: int) -> list[SSAValue]:
    served = interface.served.get(number)
    return [served.pointer, *served.services] if served else [interface.arguments[number].value]


def _filled(data: bytearray, memory: SSAValue, interface: Interface, extents: Iterator[Sequence[int]]) -> Buffer:
    """Takes the next `extents`, if the type has a `?`. A result gets its room here, as only the launcher knows them."""
    shape = shape_of(memory.type)
    assert shape
    own = tuple(next(extents)) if None in shape.numbers else ()
    elements = footprint(shape, own)
    if min(own, default=0) < 0 or (size := elements * interface.scalar(memory).size) > MAX_STORAGE_BYTES:
        raise faults.allocation_too_large(op_of(memory))
    data += bytes(size * (not data))
    return Buffer(data, min(elements, len(data) // interface.scalar(memory).size), own)
