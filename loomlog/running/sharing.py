"""Finds the arguments that a call binds to one storage, though the rules take them not to overlap."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import combinations
from typing import NamedTuple

from xdsl.ir import SSAValue

from loomlog.backend.analysis import Rules
from loomlog.backend.invocation.address_space import AddressSpace
from loomlog.backend.invocation.interface import WRITTEN, Call, Interface
from loomlog.diagnostics import Diagnostic, Label
from loomlog.dialect import marks
from loomlog.dialect.memory import AccessOp
from loomlog.dialect.types import element_of, is_pointer
from loomlog.frontend.mlir.facts import Graphs
from loomlog.frontend.mlir.places import shown, span_of


class _Bound(NamedTuple):
    """A memref or pointer port, and the number of the argument that it is given as."""

    number: int
    port: SSAValue


class Sharing:
    """Make it before the run, which it has record what the pointers of a C function touch."""

    def __init__(self, interface: Interface, call: Call, rules: Rules) -> None:
        self._interface, self._call = interface, call
        self._suspects = [*_suspects(interface, call, rules)]
        for first, second, *_ in self._suspects:
            for number in (first.number, second.number) if self._is_restrict(first, second) else ():
                buffer = call.buffers[port := interface.arguments[number].value]
                call.touched[port] = bytearray(buffer.elements - buffer.first)

    def _is_restrict(self, *pair: _Bound) -> bool:
        """In C, such pointers may share an array, as long as neither writes a byte that the other accesses."""
        return all(self._interface.takes_bytes(each.number) for each in pair)

    def warnings(self) -> list[Diagnostic]:
        """One for each argument that shares storage with an earlier one, and may not."""
        warnings: dict[int, Diagnostic] = {}
        common = cache(self._first_conflict)
        for first, second, cause, remedy in self._suspects:
            notes = []
            if self._is_restrict(first, second):
                if (byte := common(first.number, second.number)) is None:
                    continue
                notes = [f"both access byte {byte} of it, and one of them writes that byte"]
            message = f"arguments {first.number} and {second.number} are bound to one storage, but {cause}"
            labels = [Label(span_of(port), f"argument {number}") for number, port in (second, first)]
            advice = f"bind different storage, or {remedy}"
            warnings.setdefault(second.number, Diagnostic("warning", "noalias", message, labels, notes, advice))
        return [*warnings.values()]

    def _first_conflict(self, *numbers: int) -> int | None:
        import numpy as np

        sides = []
        for port in (self._interface.arguments[number].value for number in numbers):
            buffer, size = self._call.buffers[port], self._interface.scalar(port).size
            touched = np.repeat(np.frombuffer(self._call.touched[port], np.uint8), size)
            sides.append(np.zeros(len(buffer.data), np.uint8))
            sides[-1][buffer.offset % size :][: touched.size] = touched
        conflicts = (np.minimum(*sides) != 0) & (np.maximum(*sides) >= WRITTEN)
        return int(conflicts.argmax()) if conflicts.any() else None


def _suspects(interface: Interface, call: Call, rules: Rules) -> Iterator[tuple[_Bound, _Bound, str, str]]:
    """The pairs that share storage, why they are taken not to, and how to take that back."""
    if not (pairs := [*_sharing(interface, call)]):
        return
    found = rules.entry("run").conclude(Graphs([interface.graph]))
    noalias, spaces = {port for (port,) in found["noalias"]}, dict(found["stated_space"])
    for first, second in pairs:
        ports = first.port, second.port
        if marked := [each for each in (first, second) if each.port in noalias]:
            if interface.takes_bytes(marked[0].number):
                name = interface.argument_name(marked[0].number)
                yield first, second, f"{name} is `restrict`", "drop `restrict`, `noalias` or `--assume-noalias`"
            else:
                cause = f"{shown(marked[0].port)} is `{marks.NOALIAS}`"
                yield first, second, cause, "drop the mark or `--assume-noalias`"
        elif len({spaces[port] for port in ports if port in spaces}) == 2:
            cause = f"{shown(first.port)} is in {spaces[first.port]} memory and {shown(second.port)} is not"
            yield first, second, cause, "give both the same address space"


def _sharing(interface: Interface, call: Call) -> Iterator[tuple[_Bound, _Bound]]:
    by_storage: dict[int, dict[_Bound, None]] = defaultdict(dict)
    for number, (kind, port, _) in enumerate(interface.arguments):
        if kind == "memory":
            by_storage[id(call.buffers[port].data)][_Bound(number, port)] = None
        if is_pointer((pointer := interface.declared(number)).type):
            space = AddressSpace(interface, call.buffers, interface.scalar(pointer).bits)
            for memory in filter(None, (space.locate(int(address))[0] for address in call.tokens[pointer])):
                by_storage[id(call.buffers[memory].data)][_Bound(number, pointer)] = None
    for group in by_storage.values():
        for first, second in combinations(group, 2):
            if first.number != second.number and not _is_pointee(first, second) and not _is_pointee(second, first):
                yield first, second


def _is_pointee(memory: _Bound, pointer: _Bound) -> bool:
    """A memref that is accessed only through pointers is how they are given storage, and no second way to reach it."""
    users = (use.operation for use in memory.port.uses)
    return (
        is_pointer(pointer.port.type)
        and not is_pointer(memory.port.type)
        and all(isinstance(op, AccessOp) and is_pointer(element_of(op.address.type)) for op in users)
    )
