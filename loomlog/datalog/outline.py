"""What running a compiled program takes of its text. It has no syntax tree, so it is quick to load from the cache."""

from collections.abc import Iterable
from typing import NamedTuple

from loomlog.datalog.language.strata import Needs, needs_of, reachable
from loomlog.datalog.machine import library
from loomlog.datalog.stated import stated_row
from loomlog.datalog.syntax import Call, Program, Row
from loomlog.datalog.transfers import Transfer, transfers_of
from loomlog.datalog.types import Types


class Outline(NamedTuple):
    identity: str
    types: Types
    symbols: list[str]
    stated: dict[str, list[Row]]
    inputs: list[str]
    outputs: list[str]
    needs: Needs
    counted: list[str]  # by `.printsize`
    transfers: list[Transfer]
    called: dict[str, bool]  # the user's functors that some rule calls, and whether each is stateful
    pragmas: list[tuple[str, str]]

    def inputs_of(self, relations: Iterable[str]) -> set[str]:
        return reachable(self.needs, relations).intersection(self.inputs)

    def needed_inputs(self) -> list[Transfer]:
        """As in Soufflé, an input that no output needs is not read, and symbols are numbered by relation name."""
        needed = self.inputs_of([*self.outputs, *self.counted])
        inputs = [each for each in self.transfers if each.kind == "input" and each.relation in needed]
        return sorted(inputs, key=lambda each: each.relation.split("."))


def outline_of(program: Program) -> Outline:
    types, stated = Types(program), dict[str, list[Row]]()
    for rule in program.rules:
        if (row := stated_row(rule, types)) is not None:
            stated.setdefault(rule.head.relation, []).append(row)
    needs = {name: [*dict.fromkeys(needed)] for name, needed in needs_of(program.rules).items()}
    inputs, outputs = program.named_by("input"), program.named_by("output")
    return Outline(
        *(_identity(program), types, [*program.symbols], stated, inputs, outputs, needs),
        counted=program.named_by("printsize"),
        transfers=transfers_of(program),
        called={name: program.functors[name].stateful for name in functor_calls(program) if name in program.functors},
        pragmas=[(pragma.key, pragma.value) for pragma in program.pragmas],
    )


def functor_calls(program: Program) -> dict[str, Call]:
    """The first call of each of the user's functors."""
    calls: dict[str, Call] = {}
    for rule in program.rules if program.functors else ():
        for call in rule.calls:
            if call.functor.startswith("@"):
                calls.setdefault(call.functor[1:], call)
    return calls


def stored_outline(program: Program) -> Outline:
    """With a warm cache, it looks at nothing but the program's sources."""
    return library.cached(("outline", _identity(program)), lambda: outline_of(program))


def _identity(program: Program) -> str:
    return library.digest_of_texts(source.text for source in program.sources)
