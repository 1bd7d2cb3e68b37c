"""Clauses, which only ever add rows to plain tables, and the tables that they need.

`eqrel`, `choice-domain` and subsumption each get helper relations, whose names have a `'` in them.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import count, islice
from typing import NamedTuple

from loomlog.datalog.packing import packed, unpacked
from loomlog.datalog.runtime.equivalence import MEMBER_WORDS
from loomlog.datalog.schedule import Schema
from loomlog.datalog.syntax import (
    Aggregate,
    Atom,
    Literal,
    Program,
    Rule,
    Variable,
)
from loomlog.datalog.types import Types
from loomlog.diagnostics import Span


class Claim(NamedTuple):
    """A `choice-domain`: the table of the values of these columns that are taken."""

    table: str
    columns: tuple[int, ...]


class Clause(NamedTuple):
    number: int  # of the rule that it comes from, or -1
    rule: Rule
    claims: tuple[Claim, ...] = ()
    forced: bool = False  # it takes its claims even if they are taken
    is_observed: bool = False  # see `enumeration.py`

    @property
    def head(self) -> str:
        return self.rule.head.relation

    @property
    def reads(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(atom.relation for atom in self.rule.atoms))

    def packed(self) -> "PackedClause":
        return PackedClause(self.number, self.head, self.reads, packed(self[1:]))

    def unpacked(self) -> "Clause":
        return self


class PackedClause(NamedTuple):
    """A clause as it is cached. Its strata can be found without its tree."""

    number: int
    head: str
    reads: tuple[str, ...]
    data: bytes

    def packed(self) -> "PackedClause":
        return self

    def unpacked(self) -> Clause:
        return unpacked_clause(self.number, self.data)


def unpacked_clause(number: int, data: bytes) -> Clause:
    rule, claims, *flags = unpacked(data)
    return Clause(number, rule, tuple(map(Claim._make, claims)), *flags)


AnyClause = Clause | PackedClause


class Rewritten(NamedTuple):
    """What becomes of one written rule."""

    clauses: list[AnyClause]
    helpers: dict[str, Schema]
    never_narrow: list[str]


def members_of(relation: str) -> str:
    return f"{relation}'members"


def subsumed_of(relation: str) -> str:
    return f"{relation}'subsumed"


def numbered_variables(purpose: str, span: Span) -> Iterator[Variable]:
    return (Variable(f"{purpose}'{number}", span) for number in count())


class Clauses:
    """It starts with the clauses that the declarations call for."""

    def __init__(self, program: Program, types: Types, counted: Collection[str]) -> None:
        self.schemas = {name: Schema(tuple(types.primitives(name))) for name in program.relations}
        self.loaded_into: dict[str, str] = {}
        self.stated_into: dict[str, str] = {}
        self.sizes: dict[str, str] = {}
        self.equivalences = [name for name, relation in program.relations.items() if "eqrel" in relation.qualifiers]
        self.subsuming = {rule.head.relation for rule in program.rules if rule.subsumes}
        self.all: list[AnyClause] = []
        self.claims: dict[str, tuple[Claim, ...]] = {}
        for name, relation in program.relations.items():
            if relation.choice_domains:
                self._choice(name, relation.choice_domains, relation.name.span)
        for name in self.subsuming:
            self.schemas[subsumed_of(name)] = self.schemas[name]._replace(numbered=True, same_layout_as=name)
            self.schemas[name] = self.schemas[name]._replace(same_layout_as=subsumed_of(name))
        for name in self.equivalences:
            self._equivalence(name, program.relations[name].name.span, name in counted)

    def add(self, rewritten: Rewritten) -> None:
        self.all += rewritten.clauses
        self.schemas |= rewritten.helpers
        for relation in rewritten.never_narrow:
            for name in filter(None, (relation, self.schemas[relation].same_layout_as)):
                self.schemas[name] = self.schemas[name]._replace(may_narrow=False)

    def _choice(self, name: str, domains: Sequence[tuple[int, ...]], span: Span) -> None:
        schema = self.schemas[name]
        self.claims[name] = tuple(Claim(f"{name}'taken{number}", domain) for number, domain in enumerate(domains))
        for table, columns in self.claims[name]:
            self.schemas[table] = Schema(tuple(schema.primitives[c] for c in columns), may_narrow=False, numbered=True)
        self.schemas[name] = schema._replace(may_narrow=False)
        self.loaded_into[name], self.stated_into[name] = f"{name}'given", f"{name}'stated"
        row = tuple(islice(numbered_variables("column", span), len(schema.primitives)))
        # As in Soufflé, an input is taken whole, but the program's own facts are subject to the choice.
        for table, forced in ((self.loaded_into[name], True), (self.stated_into[name], False)):
            self.schemas[table] = schema
            copy = Rule(Atom(name, row, span), (Atom(table, row, span),), span)
            self.all.append(Clause(-1, copy, self.claims[name], forced))

    def tables_of_equivalence(self, name: str) -> tuple[str, str, str]:
        """The operands of `runtime/equivalence.py`."""
        return f"{name}'pairs", f"{name}'numbers", f"{name}'classes"

    def _equivalence(self, name: str, span: Span, is_counted: bool) -> None:
        """Rules derive pairs, and read members. The relation itself is only filled if it is wanted."""
        pairs, numbers, classes = self.tables_of_equivalence(name)
        self.loaded_into[name] = self.stated_into[name] = pairs
        for table, words in {pairs: 2, members_of(name): 2, numbers: 1, classes: MEMBER_WORDS}.items():
            self.schemas[table] = Schema(("number",) * words, may_narrow=False)
        *pair, leader = islice(numbered_variables("column", span), 3)
        every = Atom(name, tuple(pair), span)
        self.all.append(Clause(-1, Rule(every, through_members(every, leader), span)))
        if is_counted:
            self.sizes[name] = f"{name}'size"
            self.schemas[self.sizes[name]] = Schema(("number",), may_narrow=False)
            size = Aggregate("count", None, through_members(every, leader), span)
            self.all.append(Clause(-1, Rule(Atom(self.sizes[name], (size,), span), (), span)))


def through_members(pair: Atom, leader: Variable) -> tuple[Literal, ...]:
    return tuple(Atom(members_of(pair.relation), (term, leader), pair.span) for term in pair.arguments)


def effectful_calls(rule: Rule) -> list[str]:
    """`autoinc`, and the user's functors."""
    return [call.functor for call in rule.calls if call.functor == "autoinc" or call.functor.startswith("@")]
