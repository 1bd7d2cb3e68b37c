"""The profile of a run as remarks, as lines and as JSON."""

from collections.abc import Iterator, Sequence

from loomlog.backend.fabric.profile.results import Limit, LoopProfile, figure, place_of
from loomlog.diagnostics import Diagnostic, Label, counted


def remarks_on(loops: Sequence[LoopProfile]) -> Iterator[Diagnostic]:
    for loop in loops:
        if (limit := loop.limit) and loop.initiation_interval:
            cause = f"a {limit.kind} {'adds to' if loop.other_loops else 'sets'} the interval of this loop"
            message = f"{cause}, {figure(loop.initiation_interval, 'cycle')}"
            yield Diagnostic(
                "remark", limit.kind, message, [Label(loop.span), *limit.labels], limit.notes, limit.advice
            )


def as_lines(loops: Sequence[LoopProfile]) -> Iterator[str]:
    for loop in loops:
        figures = [counted(loop.iterations, "iteration") + f" in {loop.runs:,} runs" * (loop.runs > 1)]
        figures += [f"interval {figure(loop.initiation_interval)}"] if loop.initiation_interval else []
        figures += [f"limited by {'the ' * (loop.kind != 'nothing')}{loop.limited_by}"]
        yield f"{'  ' * loop.level}loop at line {loop.line}: {', '.join(figures)}"
    if not loops:
        yield "the graph has no loop"


def as_data(loop: LoopProfile) -> dict[str, object]:
    return {
        "line": loop.line,
        "iterations": loop.iterations,
        "initiation_interval": _number(loop.initiation_interval),
        "limited_by": loop.limited_by,
        "kind": loop.kind,
        "file": loop.span.source.name,
        "runs": loop.runs,
        "level": loop.level,
        "other_loops": loop.other_loops,
        "limit": loop.limit and _limit_as_data(loop.limit),
    }


def _limit_as_data(limit: Limit) -> dict[str, object]:
    return {
        "kind": limit.kind,
        "cycles": _number(limit.cycles),
        "iterations": _number(limit.iterations),
        **limit.details,
        "ops": [place_of(op) | {"latency": latency} for op, latency in limit.ops.items()],
        "notes": limit.notes,
        "advice": limit.advice,
    }


def _number(number: float | None) -> float | None:
    return number and (int(number) if number == int(number) else round(number, 3))
