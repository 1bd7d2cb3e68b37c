"""The diagnostics that the rules state, from the rows of `diagnostic` and the relations beside it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from loomlog.datalog.syntax import Row
from loomlog.diagnostics import SEVERITIES, Diagnostic, Frame, Label, LoomlogError, Span
from loomlog.frontend.assembly.listing import Instruction
from loomlog.frontend.subject import Frames, origin_of
from loomlog.questions.relations import Relations

OF_DIAGNOSTICS = ("diagnostic", "diagnostic_label", "diagnostic_note", "diagnostic_help")
OF_REMARKS = ("diagnostic_remark", "remark_label", "remark_note", "remark_help")


class Ranked(NamedTuple):
    rank: int | None  # only what `--remarks` adds has one
    diagnostic: Diagnostic


def stated_diagnostics(relations: Relations, asked: Sequence[str], function: str | None) -> Iterator[Ranked]:
    """Of the relations that are `asked` for, in the order of the text. With a `function`, only those in it."""

    def rows(*names: str) -> list[Row]:
        return sorted(row for name in names if name in asked for row in relations.rows(name))

    found: list[Row] = [(*row, None) for row in rows("diagnostic")]
    found += [("remark", *row) for row in rows("diagnostic_remark")]
    if not found:
        return
    labels, own_notes = defaultdict(list), defaultdict(list)
    advice = {(code, op): text for code, op, text in rows("diagnostic_help", "remark_help")}
    for code, op, _, text in rows("diagnostic_note", "remark_note"):
        own_notes[code, op].append(text)
    for code, op, other, text in rows("diagnostic_label", "remark_label"):
        if (node := relations.names.node(other)) and node.span:
            labels[code, op].append(Label(node.span, text))
    depths = {op: int(depth) for op, depth in relations.rows("user_depth")}
    expansions: set[tuple[object, ...]] = set()  # a `.rept` would say the same many times
    for severity, code, op, message, rank in sorted(found, key=lambda row: row[2]):
        if severity not in SEVERITIES:
            hint = 'write "error", "warning" or "remark"'
            raise LoomlogError("rules", f"a rule gives `{code}` the severity {severity!r}", help=hint)
        node = relations.names.node(op)
        places = _places(node.span, labels[code, op]) if node and node.span else []
        frames = relations.subject.frames(relations.observed.nodes[op]) if node else ()
        origin = frames[depths[op]] if frames and op in depths else None
        notes = _where_from(frames, origin)
        notes += own_notes[code, op]
        if node and isinstance(written := relations.observed.nodes[op], Instruction) and written.is_expanded:
            if (key := (node.span, code, message)) in expansions:
                continue
            expansions.add(key)
            notes.append(f"the instruction is `{written.opcode} {written.operands.strip()}`")
        owner = relations.names.function_name(op) if node else None
        if function is None or owner == function.removeprefix("@"):
            yield Ranked(
                rank, Diagnostic(severity, code, message, places, notes, advice.get((code, op)), owner, origin)
            )


def _where_from(frames: Frames, origin: Frame | None) -> list[str]:
    own = origin_of(frames)
    if origin is None:
        return [f"it comes from {own}, in a library"] if own else []
    return [f"it comes from {origin}" + (f", which inlines {own}" if own and origin != frames[0] else "")]


def _places(span: Span, labels: Sequence[Label]) -> list[Label]:
    """A label at the diagnostic's own place gives that its words."""
    own = next((label for label in labels if label.span == span), Label(span))
    return [own, *(label for label in labels if label is not own)]
