"""Words what `rules/check.dl` finds wrong with a flat graph."""

from collections.abc import Iterator

from xdsl.ir import Operation, SSAValue

from loomlog.backend.analysis import Conclusions, Rules
from loomlog.diagnostics import Label, LoomlogError
from loomlog.dialect import GraphOp
from loomlog.frontend.mlir.facts import Graphs
from loomlog.frontend.mlir.places import opcode, shown, span_of

_LOWER_IT = "`loomlog lower` replaces it"
_MISPLACED = {  # for one op, the first reason here is the one to give
    "structured": ("contains residual structured operation", _LOWER_IT),
    "channel": ("contains a channel-typed value, from", "bind a channel to a stream port, at the launch"),
    "routed": ("routes memory capability through", "a memref is a fixed name: use it directly"),
    "global": ("contains forbidden memory root", "pass the storage in through a memory port"),
    "access": ("contains residual memory operation", _LOWER_IT),
    "memory": ("contains unsupported memory capability operation", "only `memref.alloc` and `memref.cast` may stay"),
    "forbidden": ("contains forbidden operation", None),
    "producer": ("contains unsupported memory capability producer", "pass the storage in through a memory port"),
    "unregistered": ("contains unregistered actor", None),
}
_UNCOVERED = "retirement frontier does not causally cover"


def check_finalized(graph: GraphOp, rules: Rules) -> None:
    """Raises the first failure."""
    found = rules.entry("check").conclude(Graphs([graph]))
    for error in (*_structure(found), *_counts(found), *_coverage(found, graph), *_scatters(found)):
        raise error


def _error(message: str, op: Operation, help: str | None, *related: Label, notes: tuple[str, ...] = ()) -> LoomlogError:
    return LoomlogError("not-finalized", message, span_of(op), related=related, notes=notes, help=help)


def _made(value: SSAValue) -> Label:
    return Label(span_of(value), f"{shown(value)} is made here")


def _structure(found: Conclusions) -> Iterator[LoomlogError]:
    for op, _ in found["misplaced"][:1]:
        reasons = {reason for each, reason in found["misplaced"] if each is op}
        problem, hint = next((wording for name, wording in _MISPLACED.items() if name in reasons), ("contains", None))
        yield _error(f"finalized graph {problem} '{opcode(op)}'", op, hint)
    for op, extent in found["computed_extent"][:1]:
        yield _error("memref.alloc dynamic extent must be a graph value input", op, None, _made(extent))
    for op, root in found["written_constant"][:1]:
        yield _error(f"this writes {shown(root)}, which is constant", op, None, _made(root))


def _counts(found: Conclusions) -> Iterator[LoomlogError]:
    for op, _ in found["completes_at_start"][:1]:
        hint = "complete with events that come after the graph's work; `loomlog lower` derives them from text order"
        yield _error("nontrivial graph uses raw start as a retirement completion witness", op, hint)
    for op, kind, index, value in sorted(found["not_one_shot"], key=lambda row: row[1] != "value")[:1]:
        what = ("value output", "exact-one") if kind == "value" else ("completion witness", "one-shot")
        starved = [Label(span_of(user), f"may wait for ever for {shown(fed)}") for user, fed in found["starves"][:1]]
        hint = "take it from lane 0 of a loop's `demux`, or from a `mux` that has a token in every lane"
        yield _error(f"{what[0]} #{index} is not statically {what[1]}", op, hint, _made(value), *starved)


def _coverage(found: Conclusions, graph: GraphOp) -> Iterator[LoomlogError]:
    effects = [(f"{_UNCOVERED} {op.name} done", op, done) for op, done in found["uncovered_effect"][:1]]
    by_kind = sorted(found["uncovered_result"], key=lambda row: ("value", "stream", "memory").index(row[1]))
    for op, kind, index, value in by_kind[:1]:
        hint = "join it, or whatever writes it, into `complete` with a `dataflow.sync`"
        notes = tuple(message for message, _, _ in effects)
        yield _error(f"{_UNCOVERED} {kind} output #{index}", op, hint, _made(value), notes=notes)
    completes = Label(span_of(graph.terminator), "may complete before that")
    for message, op, done in effects:
        yield _error(
            message, op, f"lead {shown(done)} into `complete`, in every lane in which it has a token", completes
        )
    for op, phase in found["never_reset"][:1]:
        hint = f"lead lane 0 of a `dataflow.demux` that {shown(phase)} steers into `complete`"
        yield _error(f"retirement frontier does not cover close/reset of '{op.name}'", op, hint, completes)


def _scatters(found: Conclusions) -> Iterator[LoomlogError]:
    for op, source in found["unproved_scatter"][:1]:
        hint = "use distinct constant addresses, or those plus a broadcast; a `per_lane` atomic may repeat addresses"
        yield _error("plain scatter active-address distinctness proof not established", op, hint, _made(source))
