"""What a goal about races needs that others do not: its own program of the rules, and only the flat graphs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from loomlog.datalog.syntax import Atom, Constant, Literal, Variable, rewritten
from loomlog.diagnostics import LoomlogError
from loomlog.frontend.subject import Language, Subject
from loomlog.questions.library import Library

RACES = frozenset({"race", "race_across"})


class RaceLibrary(Library):
    """`questions/races.dl`. The user's rules are written for the program of a language, so it has none of those."""

    def __init__(self, folder: Path) -> None:
        super().__init__(cast(Language, "races"), folder)
        self.language = "mlir"


def flat_graphs(subject: Subject) -> Subject:
    from loomlog.backend.lowering import is_flat
    from loomlog.dialect import GraphOp
    from loomlog.frontend.mlir.facts import Graphs

    assert isinstance(subject, Graphs)
    if not (flat := [graph for graph in subject.functions if isinstance(graph, GraphOp) and is_flat(graph)]):
        message = "only a flat graph can have a race, and this input has none"
        raise LoomlogError("question", message, help="add `--lowered` to ask about the graph that `lower` makes of it")
    return Graphs(flat)


def with_lines(body: Sequence[Literal]) -> tuple[Literal, ...]:
    """`check` names the accesses of a race by their lines, so `race(12, 15)` stands for `race(@12, @15)`."""

    def as_reference(term: Any) -> Any:
        is_line = isinstance(term, Constant) and isinstance(term.value, int) and term.value > 0
        return Variable(f"@{term.value}", term.span) if is_line else term

    def with_references(node: Any) -> Any:
        if not isinstance(node, Atom) or node.relation not in RACES:
            return node
        return Atom(
            node.relation, (*map(as_reference, node.arguments[:3]), *node.arguments[3:]), node.span, node.negated
        )

    return tuple(rewritten(literal, with_references) for literal in body)
