"""Which symbols a column of a program can ever hold, whatever the input. It errs towards too many."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from functools import reduce

from loomlog.datalog.syntax import (
    Comparison,
    Constant,
    Literal,
    Program,
    Row,
    Rule,
    Term,
    Variable,
    bare,
    positive_atoms,
)
from loomlog.frontend.stated import stated_for
from loomlog.frontend.subject import Language
from loomlog.frontend.vocabulary import words_of

Words = frozenset[str | Callable[[str], object]]
Column = tuple[str, int]
Bounds = list[Words | Column]  # a symbol is in all of them

ANYTHING: Words = frozenset({lambda _: True})


def holds(words: Words, symbol: str) -> bool:
    return symbol in words or any(test(symbol) for test in words if not isinstance(test, str))


def listed(words: Words) -> list[str]:
    return sorted(word for word in words if isinstance(word, str))


def _common(one: Words, other: Words) -> Words:
    if one >= ANYTHING or other >= ANYTHING:
        return other if one >= ANYTHING else one
    both = {word for word in (*listed(one), *listed(other)) if holds(one, word) and holds(other, word)}
    tests = [{test for test in each if not isinstance(test, str)} for each in (one, other)]
    return frozenset(both | (tests[0] if tests[1] else set()))


def bounds_of(term: Term, body: Sequence[Literal]) -> Bounds:
    """A constant, or the columns and constants that `body` makes a variable equal to."""
    term = bare(term)
    if isinstance(term, Constant):
        return [frozenset({str(term.value)})]
    if not isinstance(term, Variable):
        return []

    def is_it(other: Term) -> bool:
        return isinstance(other, Variable) and other.name == term.name

    columns = [
        (atom.relation, at) for atom in positive_atoms(body) for at, each in enumerate(atom.arguments) if is_it(each)
    ]
    equations = (each for each in body if isinstance(each, Comparison) and each.operator == "=")
    sides = (pair for each in equations for pair in ((each.left, each.right), (each.right, each.left)))
    return [*columns, *(frozenset({str(b.value)}) for a, b in sides if is_it(a) and isinstance(b, Constant))]


class Vocabulary:
    """A column is worked out when it is first asked about, with those that flow into it.

    The inputs in `schema` come from the frontend of `language` or from the `tables`. Others are the user's.
    """

    def __init__(
        self, program: Program, schema: Container[str], tables: Mapping[str, list[Row]], language: Language
    ) -> None:
        self._program, self._schema, self._tables, self._language = program, schema, tables, language
        self._inputs = {*program.named_by("input")}
        self._rules: dict[str, list[Rule]] = defaultdict(list)
        for rule in program.rules:
            self._rules[rule.head.relation] += [rule] * (not rule.subsumes)
        self._known: dict[Column, Words] = {}

    def within(self, bounds: Bounds) -> Words:
        self._solve([each for each in bounds if isinstance(each, tuple)])
        return self._meet(bounds)

    def _meet(self, bounds: Bounds) -> Words:
        return reduce(_common, (self._known[each] if isinstance(each, tuple) else each for each in bounds), ANYTHING)

    def _solve(self, columns: list[Column]) -> None:
        sources: dict[Column, list[Bounds]] = {}
        for column in columns:
            if column not in self._known:
                self._known[column], sources[column] = frozenset(), list(self._sources(*column))
                columns += [each for bounds in sources[column] for each in bounds if isinstance(each, tuple)]
        has_grown = True
        while has_grown:
            has_grown = False
            for column, alternatives in reversed(sources.items()):
                words = self._known[column].union(*map(self._meet, alternatives))
                has_grown |= words != self._known[column]
                self._known[column] = words

    def _sources(self, name: str, at: int) -> Iterator[Bounds]:
        relation = self._program.relations.get(name)
        if not relation or at >= len(relation.columns) or "eqrel" in relation.qualifiers:
            yield []
            return
        if name in self._tables:
            yield [frozenset(str(row[at]) for row in self._tables[name])]
        elif name in self._schema and name in stated_for(self._language):
            words = words_of(name, relation.columns[at].name, self._language)
            yield [] if words is None else [frozenset(words)]
        elif name in self._inputs and name not in self._schema:
            yield []
        for rule in self._rules[name]:
            yield bounds_of(rule.head.arguments[at], rule.body) if at < len(rule.head.arguments) else []
