"""What a goal about races needs that others do not: its own program of the rules, and only the flat graphs."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from loomlog.datalog.syntax import Atom, Constant, Literal, Variable, rewritten
from loomlog.diagnostics import LoomlogError
from loomlog.frontend.launch import Launched
from loomlog.frontend.subject import Subject
from loomlog.questions.library import Library
from loomlog.questions.names import Part

RACES = frozenset({"race", "race_across"})
_MOST_LISTED = 6


class RaceLibrary(Library):
    """`questions/races.dl`. The user's rules are written for the program of a language, so it has none of those."""

    def __init__(self, folder: Path) -> None:
        super().__init__("mlir", folder, program="races")


def flat_graphs(subject: Subject) -> Subject:
    from loomlog.backend.lowering import is_flat
    from loomlog.dialect import GraphOp
    from loomlog.frontend.mlir.facts import Graphs

    subject = subject.subject if isinstance(subject, Launched) else subject
    assert isinstance(subject, Graphs)
    if not (flat := [graph for graph in subject.functions if isinstance(graph, GraphOp) and is_flat(graph)]):
        message = "only a flat graph can have a race, and this input has none"
        raise LoomlogError("question", message, help="add `--lowered` to ask about the graph that `lower` makes of it")
    return Graphs(flat)


def with_lines(body: Sequence[Literal], accesses: Sequence[Part]) -> tuple[Literal, ...]:
    """`check` names the accesses of a race by their lines, so here `12` and `@12` stand for the access on line 12."""

    def as_reference(term: Any) -> Any:
        if not isinstance(term, Constant | Variable) or not (line := re.fullmatch(r"@?([0-9]{1,9})", term.span.text)):
            return term
        found = [access.name for access in accesses if access.line == int(line[1])]
        if len(found) > 1:
            hint = "write one of " + ", ".join(f"`{name}`" for name in found[:_MOST_LISTED])
            raise LoomlogError("question", f"line {line[1]} has {len(found):,} accesses", term.span, help=hint)
        return Variable(found[0] if found else f"@{line[1]}", term.span)

    def with_references(node: Any) -> Any:
        if not isinstance(node, Atom) or node.relation not in RACES:
            return node
        return Atom(
            node.relation, (*map(as_reference, node.arguments[:3]), *node.arguments[3:]), node.span, node.negated
        )

    return tuple(rewritten(literal, with_references) for literal in body)
