"""Prints what a run gave."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from xdsl.ir import SSAValue

from loomlog.backend.fabric.profile.results import LoopProfile
from loomlog.backend.invocation.address_space import AddressSpace
from loomlog.backend.invocation.interface import Buffer, Call, Interface, Outcome
from loomlog.backend.invocation.scalars import Number, Scalar, Vector
from loomlog.diagnostics import Diagnostic, counted
from loomlog.running import profile_views
from loomlog.running.arguments import Arguments

Tokens = dict[str, dict[str, list[str]]]  # by kind, and then by key
Loops = Sequence[LoopProfile] | None  # if the run was profiled

_MOST_SHOWN = 16


def _elements(contents: Sequence[Number] | Buffer, scalar: Scalar, most: int | None = None) -> Sequence[Number]:
    if not isinstance(contents, Buffer):
        return contents[:most]
    return [scalar.unpack(contents.data, position * scalar.size) for position in range(contents.elements)[:most]]


class _Listing(NamedTuple):
    """A result or an argument, with the texts of its first items."""

    key: str
    kind: str
    type: str
    item_type: str
    items: list[str]
    size: int


def _listings(arguments: Arguments, call: Call, outcome: Outcome, *, for_people: bool) -> Iterator[_Listing]:
    """After a race, nothing has a defined value."""
    interface, most = arguments.interface, _MOST_SHOWN if for_people else None

    def listed(key: str, kind: str, port: SSAValue, scalar: Scalar, contents: Sequence[Number] | Buffer) -> _Listing:
        shown = _elements(contents, scalar, most)
        if for_people and isinstance(scalar, Vector):
            items = [f"<{', '.join(texts(interface, call, scalar.lane, scalar.split(each)))}>" for each in shown]
        else:
            items = texts(interface, call, scalar, shown)
        size = contents.elements if isinstance(contents, Buffer) else len(contents)
        type = scalar.name if kind == "value" else str(port.type)
        return _Listing(key, kind, type, scalar.name * bool(scalar.bits), items, size)

    for number, (port, result) in enumerate(zip(interface.results, outcome.results, strict=False)):
        if outcome.status == "pass":
            yield listed(f"result{number}", port.kind, port.value, interface.result_type(port), result)
    for number, (kind, value, _) in enumerate(interface.arguments if outcome.status != "unsupported" else ()):
        key = f"arg{number}"
        if number in arguments.given_as_address:
            type = str(interface.served[number].pointer.type)
            if for_people:
                yield _Listing(key, "value", type, type, [pointer_text(arguments, call, number)], 1)
        elif number in arguments.given:
            from loomlog.running.pointees import as_given, item_texts, type_name

            array = as_given(arguments.given[number], call.buffers[value])
            name, items = type_name(array.dtype), [*item_texts(array.reshape(-1)[:most])]
            yield _Listing(key, kind, f"{name}{[*array.shape] or ''}", name, items, array.size)
        elif kind == "memory":
            each = listed(key, kind, value, arguments.element(number), call.buffers[value])
            yield each._replace(type=f"{each.item_type}[{each.size}]") if interface.takes_bytes(number) else each


def pointer_text(arguments: Arguments, call: Call, number: int) -> str:
    """Where a served pointer points."""
    interface = arguments.interface
    pointer = interface.served[number].pointer
    return texts(interface, call, interface.scalar(pointer), call.tokens[pointer])[0]


def texts(interface: Interface, call: Call, scalar: Scalar, payloads: Sequence[Number]) -> list[str]:
    if scalar.is_pointer:
        space = AddressSpace(interface, call.buffers, scalar.bits)
        return [space.text(int(payload)) for payload in payloads]
    return [*map(scalar.text, payloads)]


def as_json(arguments: Arguments, call: Call, outcome: Outcome, loops: Loops = None) -> str:
    by_kind: Tokens = defaultdict(dict)
    for each in _listings(arguments, call, outcome, for_people=False):
        prefix = each.item_type and f"{each.item_type}:"
        by_kind[each.kind][each.key] = [prefix + text for text in each.items]
    return _json(outcome, by_kind, loops)


def refusal_as_json(diagnostics: list[Diagnostic], loops: Loops = None) -> str:
    return _json(Outcome("blocked", diagnostics=diagnostics), defaultdict(dict), loops)


def _json(outcome: Outcome, by_kind: Tokens, loops: Loops) -> str:
    report = {
        "status": outcome.status,
        "final_outputs": ["none"] * (outcome.status == "pass") + [tokens[0] for tokens in by_kind["value"].values()],
        "final_stream_outputs": list(by_kind["stream"].values()),
        "final_memory_state": by_kind["memory"],
        "operation_fire_counts": dict(sorted((outcome.firings or {}).items())),
        "event_count": None if outcome.firings is None else outcome.firings.total(),
        "cycles": outcome.cycles,
        **({} if outcome.launches is None else {"launches": outcome.launches, "work_items": outcome.work_items}),
        **({} if outcome.fifo_slots is None else {"fifo_slots": outcome.fifo_slots}),
        **({} if outcome.sizing is None else {"sized": outcome.sizing._asdict()}),
        **({} if loops is None else {"loops": [*map(profile_views.as_data, loops)]}),
        "diagnostics": [str(diagnostic) for diagnostic in outcome.diagnostics],
    }
    return json.dumps(report, indent=2) + "\n"


def as_text(arguments: Arguments, call: Call, outcome: Outcome, loops: Loops = None) -> str:
    lines: list[str] = [outcome.status]
    if outcome.firings is not None and outcome.cycles is not None:
        lines[0] += f": {counted(outcome.cycles, 'cycle')}, {counted(outcome.firings.total(), 'firing')}"
        lines[0] += f", {counted(outcome.fifo_slots, 'queue slot')}" if outcome.fifo_slots else ""
    for each in _listings(arguments, call, outcome, for_people=True) if outcome.status == "pass" else ():
        listed = ", ".join(each.items + [f"... {each.size - len(each.items):,} more"] * (each.size > len(each.items)))
        lines.append(f"{each.key}: {each.type} = {listed if each.kind == 'value' else f'[{listed}]'}")
    if sizing := outcome.sizing:
        figures = f"{counted(sizing.cycles, 'cycle')}, {counted(sizing.fifo_slots, 'queue slot')}"
        lines.append(f"sized for `--fifo-depth 2`: {figures}; unbounded queues take {sizing.unbounded_cycles:,}")
    lines += [] if loops is None else profile_views.as_lines(loops)
    return "".join(f"{line}\n" for line in lines)
