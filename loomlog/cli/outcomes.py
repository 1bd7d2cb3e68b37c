"""Prints what a run gave."""

import json
from collections.abc import Iterator, Sequence

from xdsl.ir import SSAValue

from loomlog.backend.interface import Buffer, Call, Interface, Outcome
from loomlog.backend.scalars import Number, Scalar
from loomlog.diagnostics import counted

_MOST_SHOWN = 16


def _elements(contents: Sequence[Number] | Buffer, scalar: Scalar, most: int | None = None) -> Sequence[Number]:
    if not isinstance(contents, Buffer):
        return contents[:most]
    return [scalar.unpack(contents.data, position * scalar.size) for position in range(contents.elements)[:most]]


def _contents(
    interface: Interface, call: Call, outcome: Outcome
) -> Iterator[tuple[str, str, SSAValue, Sequence[Number] | Buffer]]:
    """The key, kind, port and contents of each result and memref. A failed run has none."""
    if outcome.status == "pass":
        for number, (port, result) in enumerate(zip(interface.results, outcome.results, strict=True)):
            yield f"result{number}", port.kind, port.value, result
        for number, (kind, value, _) in enumerate(interface.arguments):
            if kind == "memory":
                yield f"arg{number}", kind, value, call.buffers[value]


def as_json(interface: Interface, call: Call, outcome: Outcome) -> str:
    by_kind: dict[str, dict[str, list[str]]] = {"value": {}, "stream": {}, "memory": {}}
    for key, kind, value, contents in _contents(interface, call, outcome):
        scalar = interface.scalar(value)
        by_kind[kind][key] = [scalar.token(element) for element in _elements(contents, scalar)]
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
    for key, kind, value, contents in _contents(interface, call, outcome):
        scalar = interface.scalar(value)
        count = contents.elements if isinstance(contents, Buffer) else len(contents)
        texts = [scalar.text(element) for element in _elements(contents, scalar, _MOST_SHOWN)]
        listed = ", ".join(texts + [f"... {count - len(texts):,} more"] * (count > len(texts)))
        lines.append(f"{key}: {value.type} = {listed if kind == 'value' else f'[{listed}]'}")
    return "".join(f"{line}\n" for line in lines)
