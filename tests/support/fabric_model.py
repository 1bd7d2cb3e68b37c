"""The timing rules of `docs/fabric.md`, one cycle after another.

It computes no values: each op's selectors and phases are given, and the dialect's tables say what those take and give.
"""

from collections import defaultdict, deque
from itertools import count, product

import numpy as np
from xdsl.dialects.builtin import IntegerAttr, MemRefType

_ACCESSES = {f"dataflow.{name}" for name in ("load", "store", "atomic_rmw", "cmpxchg")}
_INSTANT = {"mux", "demux", "carry", "invariant", "gate", "sync", "constant", "pack", "unpack", "poison", "thread_id"}
_CASTS = ("_cast", "bitcast", "castui", "trunci", "truncf", "extsi", "extui", "extf", "tofp", "tosi", "toui")


def logged(program, *values, **options):
    """The outcome, and the records of each op's firings, by work-item and op."""
    chunks, by_op = [], defaultdict(list)
    outcome, _ = program.attempt(*values, observer=lambda chunk: chunks.append(chunk.copy()), **options)
    for record in np.concatenate(chunks):
        by_op[int(record["item"]), int(record["op"])].append(record)
    return outcome, by_op


def _moves(op, lanes):
    """For each firing, the operands that it takes a token from and the results that it gives one."""
    operands = [k for k, operand in enumerate(op.operands) if not isinstance(operand.type, MemRefType)]
    for lane, before in zip(lanes, [0, *lanes], strict=False):
        match op.name.removeprefix("dataflow."):
            case "mux":
                yield [0, 1 + lane], [0]
            case "demux":
                yield [0, 1], [lane]
            case "carry":
                yield {-1: ([1], [0]), 1: ([0, 2], [0]), 0: ([0], [])}[lane]
            case "invariant":
                yield {-1: ([1], [0]), 1: ([0], [0]), 0: ([0], [])}[lane]
            case "gate":
                yield [0, 1], [0] * before + [1] * lane
            case "stream":
                yield [] if before else operands, [0] * lane + [1]
            case _:
                yield operands, range(len(op.results))


def _stated(op, mark, operand):
    entry = op.attributes[mark].data[operand] if mark in op.attributes else None
    return entry.value.data if isinstance(entry, IntegerAttr) else 0


class _Unit:
    """One op of one work-item."""

    def __init__(self, item, op, lanes, queues):
        self.item, self.op, self.moves, self.queues = item, op, deque(_moves(op, lanes)), queues
        self.starts, self.able_since = [], None

    def inputs(self):
        return [self.queues[self.item, self.op, k] for k in self.moves[0][0]]

    def outputs(self):
        uses = [use for k in self.moves[0][1] for use in self.op.results[k].uses]
        return [self.queues[self.item, use.operation, use.index] for use in uses]

    def is_able(self, now):
        if not self.moves or now in self.starts[-1:]:
            return False
        has_tokens = all(queue.arrivals and queue.arrivals[0] <= now for queue in self.inputs())
        return has_tokens and all(len(each.arrivals) + (each.taken_at == now) < each.depth for each in self.outputs())

    def fire(self, now, latency):
        for queue in self.inputs():
            queue.arrivals.popleft()
            queue.taken_at = now
        for queue in self.outputs():
            queue.arrivals.append(now + latency)
        self.moves.popleft()
        self.starts.append(now)
        self.able_since = None


class _Queue:
    def __init__(self, depth, tokens):
        self.depth, self.arrivals, self.taken_at = depth, deque([0] * tokens), None


def starts(graph, lanes, fifo_depth=None, memory_ports=None, memory_latency=10, latencies=()):
    """The cycle of each firing, for one workgroup with no stream ports, and no two names for one storage.

    That and `lanes` are by work-item and op.
    """
    ops, latencies, queues = [*graph.body.block.ops], dict(latencies), {}

    def latency(op):
        if op.name in _ACCESSES or op.name == "dataflow.fence":
            return latencies.get(op.name, memory_latency)
        return latencies.get(op.name, int(op.name.split(".")[-1] not in _INSTANT and not op.name.endswith(_CASTS)))

    for item, op in product({item for item, _ in lanes}, ops):
        for k in range(len(op.operands)):
            depth = max(_stated(op, "loomlog.depths", k) or fifo_depth or 0, _stated(op, "loomlog.least_depths", k))
            queues[item, op, k] = _Queue(depth if fifo_depth else np.inf, op.operands[k] in graph.body.block.args)
    units = {key: _Unit(key[0], ops[key[1]], lanes[key], queues) for key in sorted(lanes)}
    accesses = [unit for unit in units.values() if unit.op.name in _ACCESSES]
    groups = defaultdict(list)
    for key, unit in units.items():
        if unit not in accesses:
            groups[unit.op if "loomlog.barrier" in unit.op.attributes else key].append(unit)
    quiet_after = longest = max(map(latency, ops)) + 1
    for now in count():
        if now > quiet_after:
            break
        started = defaultdict(int)
        while True:
            able = [unit for group in groups.values() if all(each.is_able(now) for each in group) for unit in group]
            if not able:
                waiting = [unit for unit in accesses if unit.is_able(now)]
                for unit in waiting:
                    unit.able_since = now if unit.able_since is None else unit.able_since
                for unit in sorted(waiting, key=lambda unit: unit.able_since):
                    started[unit.item, unit.op.memory] += 1
                    able += [unit] * (started[unit.item, unit.op.memory] <= (memory_ports or np.inf))
            if not able:
                break
            for unit in able:
                unit.fire(now, latency(unit.op))
            quiet_after = now + longest
    return {key: unit.starts for key, unit in units.items()}
