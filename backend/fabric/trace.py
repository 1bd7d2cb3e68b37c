"""A run as trace events in Chrome's JSON, which Perfetto opens. A cycle is shown as a microsecond."""

import json
from collections.abc import Iterator
from itertools import islice

import numpy as np
from xdsl.ir import Operation, SSAValue

from loomlog.backend.invocation.launch import Launch
from loomlog.backend.simulator.log import CHUNK, FIRING, Firings
from loomlog.backend.simulator.netlist import PORT, Netlist
from loomlog.backend.simulator.options import Options, Refusal
from loomlog.diagnostics import LoomlogError
from loomlog.dialect import GraphOp
from loomlog.dialect.memory import AccessOp
from loomlog.frontend.mlir.places import name_of, span_of

MOST_FIRINGS = 2_000_000  # about 300 MB of text, and Perfetto opens little more


class Trace:
    """An observer. Each work-item is a process, and each op a thread of that."""

    def __init__(self, graph: GraphOp, options: Options) -> None:
        self._netlist, self._chunks, self._count = Netlist(graph, options), [np.empty(0, FIRING)], 0

    def add(self, firings: Firings) -> None:
        self._count += len(firings)
        if self._count > MOST_FIRINGS:
            message = f"a trace holds at most {MOST_FIRINGS:,} firings, and this run has more"
            hint = "give it smaller arguments, or trace its beginning with `--max-event-steps 1000000`"
            raise Refusal(LoomlogError("limit", message, help=hint))
        self._chunks.append(firings.copy())

    def contents(self, launch: Launch) -> Iterator[bytes]:
        yield b'{"traceEvents":['
        events, separator = self._events(launch), "\n"
        while portion := [*islice(events, CHUNK)]:
            yield (separator + ",\n".join(portion)).encode()
            separator = ",\n"
        yield b"\n]}\n"

    def _in_order(self) -> Iterator[tuple[int, ...]]:
        log = np.concatenate(self._chunks)
        self._chunks = [log]
        order = np.lexsort((log["op"], log["item"]))
        for first in range(0, len(log), CHUNK):
            yield from log[order[first : first + CHUNK]].tolist()

    def _events(self, launch: Launch) -> Iterator[str]:
        ops, edges = self._netlist.ops, self._netlist.edges
        firing = [_slice(op.name, "firing") for op in ops]
        for_token = [_slice(f"waits for {self._source(edge.value, edge.producer)}", "stall,token") for edge in edges]
        for_room = [_slice(f"waits for room before {_title(ops[edge.consumer])}", "stall,room") for edge in edges]
        for_others = [_wait_for_others(op) for op in ops]
        last, idle, track = (-1, -1), 0, ""
        for start, enabled, ready, item, op, token, room, _ in self._in_order():
            if item != last[0]:
                yield _metadata("process_name", item, 0, name=launch.name(item))
            if (item, op) != last:
                last, idle, track = (item, op), 0, f'"pid":{item + 1},"tid":{op + 1}}}'
                yield _metadata("thread_name", item, op, name=_title(ops[op]), latency=self._netlist.latencies[op])
                yield _metadata("thread_sort_index", item, op, sort_index=op)
            if ready > idle:
                yield f'{for_token[token]}"ts":{idle},"dur":{ready - idle},{track}'
            if enabled > ready:
                yield f'{for_room[room]}"ts":{ready},"dur":{enabled - ready},{track}'
            if start > enabled:
                yield f'{for_others[op]}"ts":{enabled},"dur":{start - enabled},{track}'
            yield f'{firing[op]}"ts":{start},"dur":1,{track}'
            idle = start + 1

    def _source(self, value: SSAValue, producer: int) -> str:
        return _named(value) if producer == PORT else _title(self._netlist.ops[producer], value)


def _named(value: SSAValue) -> str:
    return f"%{name}" if (name := name_of(value)) else ""


def _title(op: Operation, result: SSAValue | None = None) -> str:
    """As in `%x = dataflow.load %a, line 7`."""
    gives = _named(result) if result else next(filter(None, map(_named, op.results)), "").partition("#")[0]
    memory = _named(op.memory) if isinstance(op, AccessOp) else ""
    return f"{gives} = " * bool(gives) + f"{op.name} {memory}".rstrip() + f", line {span_of(op).position[0]}"


def _wait_for_others(op: Operation) -> str:
    if isinstance(op, AccessOp):
        return _slice(f"waits for a port of {_named(op.memory) or 'its memory'}", "stall,port")
    return _slice("waits for other work-items", "stall,peers")


def _slice(name: str, categories: str) -> str:
    """The beginning of its text."""
    return f'{{"name":{json.dumps(name)},"cat":"{categories}","ph":"X",'


def _metadata(kind: str, item: int, op: int, **arguments: object) -> str:
    return json.dumps({"name": kind, "ph": "M", "pid": item + 1, "tid": op + 1, "args": arguments})
