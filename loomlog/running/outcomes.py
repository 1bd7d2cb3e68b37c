"""Prints what a run gave."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence

from xdsl.ir import SSAValue

from loomlog.backend.invocation.address_space import AddressSpace
from loomlog.backend.invocation.interface import Buffer, Call, Interface, Outcome
from loomlog.backend.invocation.scalars import Number, Scalar, Vector
from loomlog.diagnostics import Diagnostic, counted

Tokens = dict[str, dict[str, list[str]]]  # by kind, and then by key

_MOST_SHOWN = 16


def _elements(contents: Sequence[Number] | Buffer, scalar: Scalar, most: int | None = None) -> Sequence[Number]:
    if not isinstance(contents, Buffer):
        return contents[:most]
    return [scalar.unpack(contents.data, position * scalar.size) for position in range(contents.elements)[:most]]


def _contents(
    interface: Interface, call: Call, outcome: Outcome
) -> Iterator[tuple[str, str, SSAValue, Sequence[Number] | Buffer]]:
    """The key, kind, port and contents of each result and memref. After a race, nothing has a defined value."""
    for number, (port, result) in enumerate(zip(interface.results, outcome.results, strict=False)):
        if outcome.status == "pass":
            yield f"result{number}", port.kind, port.value, result
    for number, (kind, value, _) in enumerate(interface.arguments):
        if kind == "memory" and outcome.status != "unsupported":
            yield f"arg{number}", kind, value, call.buffers[value]


def texts(interface: Interface, call: Call, scalar: Scalar, payloads: Sequence[Number]) -> list[str]:
    if scalar.is_pointer:
        space = AddressSpace(interface, call.buffers, scalar.bits)
        return [space.text(int(payload)) for payload in payloads]
    return [*map(scalar.text, payloads)]


def as_json(interface: Interface, call: Call, outcome: Outcome) -> str:
    by_kind: Tokens = defaultdict(dict)
    for key, kind, value, contents in _contents(interface, call, outcome):
        scalar = interface.scalar(value)
        prefix = f"{scalar.name}:" if scalar.bits else ""
        by_kind[kind][key] = [prefix + text for text in texts(interface, call, scalar, _elements(contents, scalar))]
    return _json(outcome, by_kind)


def refusal_as_json(diagnostic: Diagnostic) -> str:
    return _json(Outcome("blocked", diagnostics=[diagnostic]), defaultdict(dict))


def _json(outcome: Outcome, by_kind: Tokens) -> str:
    report = {
        "status": outcome.status,
        "final_outputs": ["none"] * (outcome.status == "pass") + [tokens[0] for tokens in by_kind["value"].values()],
        "final_stream_outputs": list(by_kind["stream"].values()),
        "final_memory_state": by_kind["memory"],
        "operation_fire_counts": dict(sorted((outcome.firings or {}).items())),
        "event_count": None if outcome.firings is None else outcome.firings.total(),
        "cycles": outcome.cycles,
        "diagnostics": [str(diagnostic) for diagnostic in outcome.diagnostics],
    }
    return json.dumps(report, indent=2) + "\n"


def as_text(interface: Interface, call: Call, outcome: Outcome) -> str:
    lines: list[str] = [outcome.status]
    if outcome.firings is not None and outcome.cycles is not None:
        lines[0] += f": {counted(outcome.cycles, 'cycle')}, {counted(outcome.firings.total(), 'firing')}"
    for key, kind, value, contents in _contents(interface, call, outcome) if outcome.status == "pass" else ():
        scalar = interface.scalar(value)
        count = contents.elements if isinstance(contents, Buffer) else len(contents)
        shown = _elements(contents, scalar, _MOST_SHOWN)
        if isinstance(scalar, Vector):
            items = [f"<{', '.join(texts(interface, call, scalar.lane, scalar.split(each)))}>" for each in shown]
        else:
            items = texts(interface, call, scalar, shown)
        listed = ", ".join(items + [f"... {count - len(items):,} more"] * (count > len(items)))
        lines.append(f"{key}: {value.type} = {listed if kind == 'value' else f'[{listed}]'}")
    return "".join(f"{line}\n" for line in lines)
