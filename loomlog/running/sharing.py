"""Finds the arguments that a call binds to one storage, though the rules take them not to overlap."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from xdsl.ir import SSAValue

from loomlog.backend.analysis import Rules
from loomlog.backend.invocation.address_space import AddressSpace
from loomlog.backend.invocation.interface import Call, Interface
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


def broken_assumptions(interface: Interface, call: Call, rules: Rules) -> list[Diagnostic]:
    """A warning for each argument that shares storage with an earlier one, and may not."""
    if not (pairs := [*_sharing(interface, call)]):
        return []
    found = rules.entry("run").conclude(Graphs([interface.graph]))
    noalias, spaces = {port for (port,) in found["noalias"]}, dict(found["stated_space"])
    warnings: dict[int, Diagnostic] = {}
    for first, second in pairs:
        ports = first.port, second.port
        if marked := [port for port in ports if port in noalias]:
            cause, remedy = f"{shown(marked[0])} is `{marks.NOALIAS}`", "drop the mark or `--assume-noalias`"
        elif len({spaces[port] for port in ports if port in spaces}) == 2:
            cause = f"{shown(first.port)} is in {spaces[first.port]} memory and {shown(second.port)} is not"
            remedy = "give both the same address space"
        else:
            continue
        message = f"arguments {first.number} and {second.number} are bound to one storage, but {cause}"
        labels = [Label(span_of(port), f"argument {number}") for number, port in (second, first)]
        advice = f"bind different storage, or {remedy}"
        warnings.setdefault(second.number, Diagnostic("warning", "noalias", message, labels, help=advice))
    return [*warnings.values()]


def _sharing(interface: Interface, call: Call) -> Iterator[tuple[_Bound, _Bound]]:
    by_storage: dict[int, dict[_Bound, None]] = defaultdict(dict)
    for number, (kind, port, _) in enumerate(interface.arguments):
        if kind == "memory":
            by_storage[id(call.buffers[port].data)][_Bound(number, port)] = None
        pointer = interface.served[number].pointer if number in interface.served else port
        if is_pointer(pointer.type):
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
