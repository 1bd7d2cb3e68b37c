"""All that a program derives from some facts. A relation is computed when a goal first needs it, and then kept.

A `magic` relation is the exception: it is computed anew for each goal, for just the values that the goal gives it.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from types import MappingProxyType
from typing import Any, NamedTuple

from loomlog.datalog.engine import Facts, check_functors, evaluate
from loomlog.datalog.execution.compilation import Compilation
from loomlog.datalog.execution.database import Database
from loomlog.datalog.execution.store import Shapes, Store
from loomlog.datalog.execution.tiers import Tiers
from loomlog.datalog.execution.values import Values
from loomlog.datalog.hosted import hosted_names
from loomlog.datalog.language.strata import needs_of, reachable
from loomlog.datalog.machine import library
from loomlog.datalog.planning.enumeration import is_observed, observed_relations
from loomlog.datalog.printer import print_program
from loomlog.datalog.schedule import Stage, Storage
from loomlog.datalog.stated import stated_row
from loomlog.datalog.syntax import (
    Atom,
    Column,
    Constant,
    Literal,
    Name,
    Program,
    Relation,
    Row,
    Rule,
    Variable,
    bare,
    positive_atoms,
    rewritten,
    walk_all,
)
from loomlog.datalog.types import Type, Types, root
from loomlog.diagnostics import Span

Variables = Mapping[str, Type]

_GIVEN, _ANSWER, _NUMBER = "?given", "?answer", "?number"
_MOST_LOADED = 1000
_MOST_LEFT_OVER = 1 << 21  # bytes of symbols and records that only past goals needed
_BYTES_PER_VALUE = 200  # besides its text; mostly Python's copy


class Goal(NamedTuple):
    """Asks for the values of `wanted` that make `body` true, once for each of some rows of values for `given`."""

    body: Sequence[Literal]
    wanted: Variables
    span: Span
    given: Variables = MappingProxyType({})
    one_each: bool = False  # any one answer will do for a row
    recurs: bool = True  # its bytecode is worth keeping on disk


_loaded: dict[str, Compilation] = {}  # for all models, the most recently used last


def _prepared(
    program: Program, types: Types, wanted: Collection[str], observed: Collection[str]
) -> tuple[Storage, list[Stage]]:
    """Every cell has 64 bits, so that all parts agree on a table's layout."""
    from loomlog.datalog.codegen.bytecode import interpreted_jobs
    from loomlog.datalog.planning.stages import Stages, checked_clauses

    stages, hosted = Stages(program, checked_clauses(program, types, ()), wanted, ()), hosted_names(types)
    schemas = {name: each._replace(may_narrow=False, numbered=True) for name, each in stages.storage.schemas.items()}
    storage = stages.storage._replace(schemas=schemas, dead_after=[[] for _ in stages.strata])
    return storage, stages.arranged(
        lambda clause, growing, subsuming: interpreted_jobs(
            clause.unpacked()._replace(is_observed=is_observed(clause, observed)), growing, subsuming, hosted
        )
    )


class Model:
    """What needs only rules of the library is compiled apart, so that its bytecode outlasts an edit to the others."""

    def __init__(
        self,
        program: Program,
        facts: Facts,
        on_souffle: bool = False,
        is_library: Callable[[Span], bool] = lambda _: True,
    ) -> None:
        self._on_souffle, self._is_library = on_souffle, is_library
        self._start(program)
        self.rules: dict[str, list[Rule]] = {}
        self.revise(program, facts)

    def _start(self, program: Program) -> None:
        self._store = Store(Shapes({}, narrow=False))
        self._values = Values(self._store, Types(program), program.symbols)
        self._complete: set[str] = set()
        self._left_over = self._most_at_once = 0

    def close(self) -> None:
        self._store.close()
        self._values.close()

    def trim(self) -> None:
        """Once goals have left many symbols and records behind, drops all tables, which are computed again as needed.

        A symbol cannot be freed alone, since the tables hold only its number.
        """
        if self._left_over > max(_MOST_LEFT_OVER, 8 * self._most_at_once):
            self.close()
            self._start(self.program)

    def revise(self, program: Program, facts: Facts) -> None:
        """Takes a program that has more declarations and rules, and keeps the relations that those leave alone."""
        check_functors(program, None)
        rules: dict[str, list[Rule]] = {name: [] for name in program.relations}
        for rule in program.rules:
            rules.setdefault(rule.head.relation, []).append(rule)
        self.program, self.facts, self.types, self.needs = program, facts, Types(program), needs_of(program.rules)
        self._values.types = self.types
        stale = {name for name in rules if len(rules[name]) != len(self.rules.get(name, ()))}
        for name in self.users_of(stale) & self._complete if self._complete else ():
            self._store.forget(name)
            self._complete.remove(name)
        self.rules = rules
        own = Program(
            relations={name: each for name, each in program.relations.items() if not self._is_library(each.name.span)},
            rules=[rule for rule in program.rules if not self._is_library(rule.span)],
        )
        edited = {*own.relations, *(rule.head.relation for rule in own.rules)}
        self._edited = self.users_of(edited) if edited else edited
        # The library's rules are content with any order, and their bytecode must not depend on who uses them.
        self._observed = observed_relations(own, self.needs) & own.relations.keys()

    def users_of(self, names: Iterable[str]) -> set[str]:
        """These relations, and all that depend on them."""
        users = defaultdict(list)
        for name, needed in self.needs.items():
            for other in needed:
                users[other].append(name)
        return reachable(users, names)

    def is_on_demand(self, name: str) -> bool:
        return name not in self._complete and bool(self.program.relations[name].qualifiers & {"magic", "inline"})

    def compute(self, names: Iterable[str]) -> None:
        """Makes sure of these relations and what they need, except those that are computed on demand."""
        needed = self._needed(names)
        for some in ([name for name in needed if name not in self._edited], needed):
            if wanted := [name for name in some if name not in self._complete and not self.is_on_demand(name)]:
                self._run(self._part(self._needed(wanted)), wanted, {}, recurs=True)

    def solve(self, goal: Goal, rows: Sequence[Row] = ((),)) -> list[Row]:
        """Each answer starts with the position of the row that it is for."""
        span, number = goal.span, {_NUMBER: root("number")}
        tables: dict[str, Collection[Row]] = {_GIVEN: [(position, *row) for position, row in enumerate(rows)]}
        columns = {_GIVEN: {**number, **goal.given}, _ANSWER: {**number, **goal.wanted}}
        given, answer = (_atom(name, columns[name], span) for name in columns)
        rule = Rule(answer, (given, *self._with_demand_met(goal, columns, tables)), span)
        used = [atom.relation for atom in rule.atoms if atom.relation not in columns]
        if not self._on_souffle:
            self.compute(used)
        part = self._part(self._needed(used))
        part.rules.append(rule)
        for name, variables in columns.items():
            typed = (Column(f"c{at}", Name(type.primitive, span)) for at, type in enumerate(variables.values()))
            choice = ((0,),) if name == _ANSWER and goal.one_each else ()
            part.relations[name] = Relation(Name(name, span), tuple(typed), choice_domains=choice)
        before = self._value_bytes()
        try:
            return self._run(part, [_ANSWER], tables, goal.recurs)
        finally:
            added = self._value_bytes() - before
            self._left_over, self._most_at_once = self._left_over + added, max(self._most_at_once, added)

    def _value_bytes(self) -> int:
        records = sum(self._store.rows(name) for name in self._store.shapes.current if name.startswith("["))
        return self._values.symbols.size + _BYTES_PER_VALUE * (self._values.symbols.table.count + records)

    def _with_demand_met(
        self, goal: Goal, columns: dict[str, dict[str, Type]], tables: dict[str, Collection[Row]]
    ) -> Iterable[Literal]:
        """Demand does not pass into a negation or an aggregate, so an atom there that has constants is solved first."""
        outermost = {atom.span for atom in positive_atoms(goal.body)}

        def solved(atom: Any) -> Any:
            if not isinstance(atom, Atom) or atom.span in outermost or not self.is_on_demand(atom.relation):
                return atom
            free = {f"?{at}": term for at, term in enumerate(atom.arguments) if not isinstance(bare(term), Constant)}
            if len(free) == len(atom.arguments) or "inline" in self.program.relations[atom.relation].qualifiers:
                return atom
            types = {f"?{at}": type for at, type in enumerate(self.types.columns[atom.relation]) if f"?{at}" in free}
            terms = [Variable(f"?{at}", atom.span) if f"?{at}" in free else t for at, t in enumerate(atom.arguments)]
            alone = Goal([Atom(atom.relation, tuple(terms), atom.span)], types, atom.span, recurs=goal.recurs)
            name = f"?solved{len(tables)}"
            columns[name], tables[name] = types, [row[1:] for row in self.solve(alone)]
            return replace(atom, relation=name, arguments=tuple(free.values()))

        return [rewritten(literal, solved) for literal in goal.body]

    def _needed(self, names: Iterable[str]) -> list[str]:
        found = list(dict.fromkeys(names))
        seen = set(found)
        for name in found:
            for other in () if name in self._complete else self.needs.get(name, ()):
                if other not in seen:
                    seen.add(other)
                    found.append(other)
        return sorted(found)

    def _part(self, names: Sequence[str]) -> Program:
        """The program for just these relations. Those that are complete are plain tables in it."""
        whole, missing = self.program, [name for name in names if name not in self._complete]
        return Program(
            types=whole.types,
            relations={name: Relation(*whole.relations[name][:2]) for name in names}
            | {name: whole.relations[name] for name in missing},
            rules=[rule for name in missing for rule in self.rules[name]],
            directives=[each for each in whole.directives if each.kind != "output" and each.relation.text in missing],
        )

    def _run(self, part: Program, wanted: Sequence[str], tables: Facts, recurs: bool) -> list[Row]:
        missing = [name for name in part.relations if name not in self._complete]
        facts = {name: self.facts[name] for name in missing if name in self.facts} | dict(tables)
        nodes = walk_all(literal for rule in part.rules for literal in (rule.head, *rule.body))
        texts = [node.value for node in nodes if isinstance(node, Constant) and isinstance(node.value, str)]
        part.symbols = dict(zip(texts, self._values.words(texts, "symbol"), strict=True))
        if self._on_souffle:
            from loomlog.datalog.souffle import SouffleEngine

            for name, relation in part.relations.items():  # with any `magic`, Soufflé 2.5 fails on some valid rules
                part.relations[name] = relation._replace(qualifiers=relation.qualifiers - {"magic"})
            return SouffleEngine(part, wanted).run(facts)[_ANSWER]
        types = Types(part)
        compiled = self._compiled_part(part, types, wanted, recurs)
        schemas = {name: schema for name, schema in compiled.storage.schemas.items() if name not in self._complete}
        for name, schema in schemas.items():
            self._store.shapes.add(name, schema)
        try:
            database = Database(part, compiled, {}, self._values, types)
            for rule in part.rules:
                if (row := stated_row(rule, types)) is not None:
                    database.add_rows(rule.head.relation, [row], is_stated=True)
            for name, rows in facts.items():
                database.add_rows(name, rows)
            evaluate(database)
            computed = (job.head for stage in compiled.stages for job in (*stage.once, *stage.repeated))
            self._complete |= {*wanted, *computed} & self.program.relations.keys()
            return database.rows(_ANSWER) if _ANSWER in wanted else []
        finally:
            for name in schemas.keys() - self._complete:
                self._store.forget(name)

    def _compiled_part(self, part: Program, types: Types, wanted: Sequence[str], recurs: bool) -> Compilation:
        directives = [(kind, relation.text, options) for kind, relation, options in part.directives]
        observed = sorted(self._observed & part.relations.keys())
        key = library.digest(("part", list(print_program(part)), directives, wanted, observed))
        if not (compiled := _loaded.pop(key, None)):
            make = partial(_prepared, part, types, wanted, observed)
            storage, stages = library.cached(key, make) if recurs else make()
            compiled = Compilation(storage, stages, tiers=Tiers(hosted_names(types)))
        _loaded[key] = compiled
        if len(_loaded) > _MOST_LOADED:
            del _loaded[next(iter(_loaded))]
        return compiled


def _atom(relation: str, variables: Iterable[str], span: Span) -> Atom:
    return Atom(relation, tuple(Variable(name, span) for name in variables), span)
