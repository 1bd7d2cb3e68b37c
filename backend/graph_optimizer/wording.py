"""Words, as remarks, what `-O` did with each loop, and why it did no more."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from xdsl.ir import Operation, SSAValue

from loomlog.backend.analysis import Conclusions
from loomlog.backend.analysis.obstacles import OBSTACLES, UNEXAMINED, Mention
from loomlog.diagnostics import Diagnostic, Label, counted
from loomlog.dialect import GraphOp, marks
from loomlog.dialect.types import is_memory
from loomlog.frontend.mlir.advice import noalias_in
from loomlog.frontend.mlir.places import name_of, shown, span_of

_PROMISED = "this rests on the promise of a parallel loop, that its iterations do not conflict"
_VOUCH = "if they never overlap, mark them {}, or pass `--assume-noalias`"


def head(op: Operation, text: str = "") -> Label:
    """Only its first line, as a loop may have hundreds."""
    span = span_of(op)
    return Label(span._replace(end=span.start + len(span.text.partition("\n")[0].rstrip())), text)


def _remark(code: str, message: str, *labels: Label, note: str = "", help: str | None = None) -> Diagnostic:
    return Diagnostic("remark", code, message, labels, [note] if note else [], help)


def _mention(value: SSAValue) -> Mention:
    return Mention(shown(value) if name_of(value) else None, span_of(value).position[0])


def memory_of(access: Operation) -> SSAValue:
    return next(operand for operand in access.operands if is_memory(operand.type))


def obstacle(loop: Operation, reason: str, first: SSAValue, second: SSAValue, distance: int) -> tuple[str, str | None]:
    """Why two accesses of the loop may meet, and what to do about that."""
    note = OBSTACLES[reason].format(
        first=_mention(first), second=_mention(second), distance=counted(distance, "iteration")
    )
    return note, _VOUCH.format(noalias_in(span_of(loop))) if reason == "arguments" else None


def _origin(loop: Operation) -> object:
    """The same for all the loops that one parallel region became."""
    return span_of(loop) if marks.PARALLEL in loop.attributes else loop


def of_values(found: Conclusions) -> Iterator[Diagnostic]:
    for loop, cause, reason in {row[0]: row for row in reversed(found["unoptimized_loop"])}.values():
        causes = [] if cause is loop else [head(cause, "here")]
        yield _remark("order-kept", f"this loop keeps the contract's order: {UNEXAMINED[reason]}", head(loop), *causes)
    for (op,) in found["window_overflows"][:1]:
        message = f"the contract's order is kept here, and at {counted(len(found['window_overflows']), 'place')} in all"
        yield _remark("order-kept", message, head(op), note="there are too many accesses in a row to compare in pairs")
    saved: dict[Operation, dict[Operation, str]] = defaultdict(dict)
    for relation, position, text in (
        ("hoisted_load", 2, "is read once, beforehand"),
        ("forwarded_across", 1, "takes its value from the iteration before"),
        ("sunk_store", 2, "is written once, at the end"),
    ):
        for row in found[relation]:
            saved[row[0]][row[position]] = text
    for op, accesses in saved.items():
        names = ", ".join(dict.fromkeys(shown(memory_of(access)) for access in accesses))
        labels = (Label(span_of(access), text) for access, text in accesses.items())
        yield _remark("value-kept", f"values stand in for elements of {names} here", head(op), *labels)


def of_order(found: Conclusions) -> Iterator[Diagnostic]:
    promised = {_origin(loop) for (loop,) in found["relies_on_promise"]}
    kept = {_origin(row[0]): row for row in found["costliest_order"]}
    for origin, loop in {_origin(loop): loop for (loop,) in found["independent_iterations"]}.items():
        if origin not in kept:
            message = "no access in this loop waits for another iteration of it"
            yield _remark("order-dropped", message, head(loop), note=_PROMISED * (origin in promised))
    writes = {op for (op,) in found["writes"]}
    obstacles = {row[:3]: row[3:] for row in reversed(found["dependence_obstacle"])}
    orders = Counter(loop for loop, *_ in found["loop_carried"])
    compared = {*found["disambiguated"]}
    for loop, earlier, later, distance in kept.values():
        reason, first, second = obstacles[earlier, later, loop]
        kinds = ["store" if op in writes else "load" for op in (later, earlier)]
        own = "itself" if earlier is later else f"a {kinds[1]}"
        when = "the iteration before" if distance == 1 else "an earlier iteration"
        if (loop, earlier, later) in compared:
            when = "the last few iterations only if their addresses are equal"
        labels = [head(loop), Label(span_of(later), f"this {kinds[0]} of {shown(memory_of(later))} waits")]
        if span_of(earlier) != span_of(later):
            labels.append(Label(span_of(earlier), f"for this {kinds[1]} of {shown(memory_of(earlier))}"))
        note, hint = obstacle(loop, reason, first, second, distance)
        others = f" (1 of {orders[loop]:,} such orders)" if orders[loop] > 1 else ""
        message = f"in this loop a {kinds[0]} waits for {own} in {when}{others}"
        yield _remark("order-kept", message, *labels, note=note, help=hint)


def of_posts(found: Conclusions) -> Iterator[Diagnostic]:
    for producer, consumer, offset, events, level in found["posts_to"]:
        labels, run = [head(consumer)], "its own last run"
        if producer is not consumer:
            run = "another" if isinstance(level, GraphOp) else "the last run of another"
            labels.append(head(producer, "this one"))
        needed = f"j + {offset}" if offset else "j"
        note = f"iteration j needs only the iterations up to {needed}, and as many as {events} overlap"
        yield _remark("loop-aligned", f"this loop follows {run} element by element", *labels, note=note)
