"""Checks the description of a fabric, for the command and the API alike."""

from collections.abc import Collection, Sequence
from numbers import Integral

from loomlog.backend.simulator.netlist import FIRING_OPS, kind_named
from loomlog.backend.simulator.options import MAX_LATENCY
from loomlog.diagnostics import Diagnostic, did_you_mean
from loomlog.dialect import GraphOp
from loomlog.frontend.mlir.extensions import new_context


def check_count(what: str, count: object, least: int, most: int) -> int:
    if not isinstance(count, Integral) or isinstance(count, bool) or not least <= int(count) <= most:
        raise ValueError(f"{what} is a number from {least} to {most:,}, not {count!r}")
    return int(count)


def check_latency(name: str, cycles: object) -> int:
    known = [op.name for op in new_context().loaded_ops if issubclass(op, FIRING_OPS)]
    if name not in known:
        lowered = f"dataflow.{str(name).rpartition('.')[2]}"
        hint = did_you_mean(lowered if lowered in known else str(name), known)
        raise ValueError(f"`{name}` is not an op that fires in a token graph" + f"; {hint}" * bool(hint))
    return check_count(f"the latency of `{name}`", cycles, 0, MAX_LATENCY)


def unused_latencies(graphs: Sequence[GraphOp], names: Collection[str]) -> list[Diagnostic]:
    present = {kind_named(op.name) for graph in graphs for op in graph.body.block.ops} if names else set()
    message = "the graph has no `{}`, so its latency changes nothing"
    hint = "`loomlog lower` shows its ops"
    return [
        Diagnostic("remark", "latency", message.format(name), help=hint)
        for name in names
        if kind_named(name) not in present
    ]
