"""What running a compiled program takes of its text. It has no syntax tree, so it is quick to load from the cache."""

from collections.abc import Iterable
from typing import NamedTuple

from loomlog.datalog.machine import library
from loomlog.datalog.planning.strata import Needs, needs_of, reachable
from loomlog.datalog.stated import stated_row
from loomlog.datalog.syntax import Program, Row
from loomlog.datalog.types import Types


class Outline(NamedTuple):
    identity: str
    types: Types
    symbols: list[str]
    stated: dict[str, list[Row]]
    inputs: list[str]
    outputs: list[str]
    needs: Needs

    def inputs_of(self, relations: Iterable[str]) -> set[str]:
        return reachable(self.needs, relations).intersection(self.inputs)


def outline_of(program: Program) -> Outline:
    types, stated = Types(program), dict[str, list[Row]]()
    for rule in program.rules:
        if (row := stated_row(rule, types)) is not None:
            stated.setdefault(rule.head.relation, []).append(row)
    needs = {name: [*dict.fromkeys(needed)] for name, needed in needs_of(program.rules).items()}
    inputs, outputs = program.named_by("input"), program.named_by("output")
    return Outline(_identity(program), types, [*program.symbols], stated, inputs, outputs, needs)


def stored_outline(program: Program) -> Outline:
    """With a warm cache, it looks at nothing but the program's sources."""
    return library.cached(("outline", _identity(program)), lambda: outline_of(program))


def _identity(program: Program) -> str:
    return library.digest_of_texts(source.text for source in program.sources)
