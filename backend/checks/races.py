"""Words what `rules/races.dl` finds wrong with a finalized graph."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from xdsl.ir import Operation

from loomlog.backend.analysis import Rules
from loomlog.backend.checks.finalized import check_finalized
from loomlog.diagnostics import Diagnostic, Label, LoomlogError, counted
from loomlog.dialect import GraphOp
from loomlog.frontend.mlir.facts import Graphs
from loomlog.frontend.mlir.places import shown, span_of

MOST_RACES = 100

_UNCHECKED = {
    "rate": "a stream decides how often it fires",
    "size": "it is not on its partition's chain of events, and there are too many accesses to compare in pairs",
}
_ONLY_EVENTS = "only a path from the `done` of one to the `ctrl` of the other orders them; data does not"
_POST_AND_WAIT = "the last M iterations of one loop must post, and the first M of the other wait; each needs M or more"


def check_flat(graph: GraphOp, rules: Rules, warnings: list[Diagnostic]) -> Iterator[LoomlogError]:
    """The first failure of the finalized check, and every race. One missing event is often the cause of both."""
    try:
        check_finalized(graph, rules)
    except LoomlogError as error:
        yield error
        if not any(op.regions for op in graph.body.block.ops):
            yield from (each for each in check_races(graph, rules, []) if each.diagnostic.code == "race")
    else:
        yield from check_races(graph, rules, warnings)


def require_race_free(graph: GraphOp, rules: Rules, warnings: list[Diagnostic]) -> None:
    """Code runs the ops in one order of many, so a graph that was given flat must compute the same in all."""
    check_finalized(graph, rules)
    for error in check_races(graph, rules, warnings):
        if _POST_AND_WAIT in error.diagnostic.notes:  # code generation finds the other clashes of rates itself
            raise error
        if error.diagnostic.code == "race":
            hint = "order them by an event, or give `--skip-check` if they never meet"
            raise LoomlogError.of(replace(error.diagnostic, help=hint))


def check_races(graph: GraphOp, rules: Rules, warnings: list[Diagnostic]) -> Iterator[LoomlogError]:
    """The first clash of rates, which the others may follow from, and every race."""
    found = rules.entry("races").conclude(Graphs([graph]))
    for op, value in found["clash"][:1]:
        made = Label(span_of(value), f"{shown(value)} is made here")
        hint = "bring it into a branch with a `dataflow.demux`, and into a loop with a `dataflow.invariant` as well"
        message = f"this op takes {shown(value)} at another rate than its tokens come"
        yield LoomlogError("rate-clash", message, span_of(op), related=[made], help=hint)
    for op, value in found["unbalanced"][:1]:
        made = Label(span_of(value), f"{shown(value)} is posted here")
        message = f"nothing proves that this op waits for as many events as {shown(value)} has"
        yield LoomlogError("rate-clash", message, span_of(op), related=[made], notes=[_POST_AND_WAIT])
    writes = {op for (op,) in found["writes"]}
    races: dict[frozenset[Operation], Any] = {frozenset(pair): (*pair, None, 0) for pair in found["race"]}
    for row in found["race_across"]:
        races.setdefault(frozenset(row[:2]), row)
    ordered = sorted(races.values(), key=lambda row: sorted((span_of(op).start for op in row[:2]), reverse=True))
    for earlier, later, loop, distance in ordered[:MOST_RACES]:
        yield _race(earlier, later, loop, distance, writes)
    if left := ordered[MOST_RACES:]:
        yield LoomlogError("race", f"{counted(len(left), 'more race')} from here on", span_of(left[0][1]))
    for op, reason in {row[1]: row for row in reversed(found["unchecked"])}.values():
        message = f"this access is not fully checked for races: {_UNCHECKED[reason]}"
        warnings.append(Diagnostic("warning", "race-unchecked", message, [Label(span_of(op))]))


def _race(
    earlier: Operation, later: Operation, loop: Operation | None, distance: int, writes: set[Operation]
) -> LoomlogError:
    first, second = (f"{'writes' if op in writes else 'reads'} {shown(op.operands[0])}" for op in (earlier, later))
    low, high = sorted(span_of(op).position[0] for op in (earlier, later))
    message = f"the accesses on lines {low} and {high}" if low != high else f"two accesses on line {low}"
    message += " may touch the same element"
    labels = [] if earlier is later else [Label(span_of(earlier), first)]
    if loop:
        message += " in different iterations" if distance == 1 else f" {distance:,} or more iterations apart"
        labels.append(Label(span_of(loop), "in this loop"))
    message += ", and are not ordered"
    more = f"`loomlog why FILE 'race({low}, {high})'` says why they may meet, and what would order them"
    return LoomlogError("race", message, span_of(later), second, related=labels, notes=[_ONLY_EVENTS, more])
