"""The directives that move rows in and out, as plain data that can be cached without the syntax tree."""

from typing import NamedTuple

from loomlog.datalog.syntax import Program
from loomlog.diagnostics import Span


class Transfer(NamedTuple):
    """An `.input`, `.output` or `.printsize`."""

    kind: str
    relation: str
    options: dict[str, str]
    columns: tuple[str, ...]
    number: int  # among the program's directives

    def span(self, program: Program) -> Span:
        """Only for a message: it may make a cached program be parsed."""
        return program.directives[self.number].relation.span


def transfers_of(program: Program) -> list[Transfer]:
    return [
        Transfer(kind, name.text, options, tuple(each.name for each in program.relations[name.text].columns), number)
        for number, (kind, name, options) in enumerate(program.directives)
        if kind != "limitsize" and name.text in program.relations  # the checker refuses any other
    ]
