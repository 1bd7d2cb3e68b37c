"""Gives types, branches and relations other names, wherever they are declared or used."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache
from types import MappingProxyType
from typing import Any, NamedTuple

from loomlog.datalog.syntax import (
    Atom,
    Branch,
    Cast,
    Column,
    Constant,
    Directive,
    Literal,
    Name,
    Program,
    Record,
    Relation,
    Rule,
    Term,
    TypeDeclaration,
    Variable,
    Wildcard,
    parts,
    rewritten,
)

_NAMELESS = frozenset({Variable, Wildcard, Constant})  # a variable keeps its name


class Renaming(NamedTuple):
    types: Mapping[str, str] = MappingProxyType({})
    branches: Mapping[str, str] = MappingProxyType({})
    relations: Mapping[str, str] = MappingProxyType({})

    def of_type(self, old: TypeDeclaration) -> TypeDeclaration:
        return TypeDeclaration(
            _new(old.name, self.types),
            old.form,
            tuple(_new(member, self.types) for member in old.members),
            self._of_columns(old.fields),
            tuple(Branch(_new(name, self.branches), self._of_columns(fields)) for name, fields in old.branches),
        )

    def of_relation(self, old: Relation) -> Relation:
        return old._replace(name=_new(old.name, self.relations), columns=self._of_columns(old.columns))

    def of_directive(self, old: Directive) -> Directive:
        return old._replace(relation=_new(old.relation, self.relations))

    def of_rule(self, old: Rule) -> Rule:
        return self.of_rules([old])[0]

    def of_rules(self, old: Iterable[Rule]) -> list[Rule]:
        """The alternatives of a disjunction share most of their literals, and go on doing so."""
        new: Callable[[Literal], Any] = cache(self._of_literal)
        return [Rule(new(r.head), tuple(map(new, r.body)), r.span, r.subsumes, r.plan, r.counter) for r in old]

    def of_program(self, old: Program) -> Program:
        """An `.input` goes on reading the same file."""
        types, relations = map(self.of_type, old.types.values()), map(self.of_relation, old.relations.values())
        named = [
            each._replace(options={"name": each.relation.text, **each.options}) if each.kind == "input" else each
            for each in old.directives
        ]
        return replace(
            old,
            types={each.name.text: each for each in types},
            relations={each.name.text: each for each in relations},
            rules=self.of_rules(old.rules),
            directives=[*map(self.of_directive, named)],
        )

    def _of_columns(self, old: tuple[Column, ...]) -> tuple[Column, ...]:
        return tuple(Column(column.name, _new(column.type, self.types)) for column in old)

    def _of_literal(self, old: Literal) -> Literal:
        if not _NAMELESS.issuperset(map(type, parts(old))):
            return rewritten(old, self._of_node)
        return self._of_atom(old) if isinstance(old, Atom) else old

    def _of_atom(self, old: Atom) -> Atom:
        name = self.relations.get(old.relation)
        return Atom(name, old.arguments, old.span, old.negated) if name else old

    def _of_node(self, old: Term | Literal) -> Term | Literal:
        match old:
            case Atom():
                return self._of_atom(old)
            case Cast():
                return replace(old, type=_new(old.type, self.types))
            case Record(branch=Name() as branch):
                return replace(old, branch=_new(branch, self.branches))
        return old


def _new(name: Name, names: Mapping[str, str]) -> Name:
    return Name(names.get(name.text, name.text), name.span)


def declared_names(program: Program) -> tuple[dict[str, Name], ...]:
    """Its types, branches and relations, in the order of a `Renaming`."""
    return (
        {text: declaration.name for text, declaration in program.types.items()},
        {branch.name.text: branch.name for declaration in program.types.values() for branch in declaration.branches},
        {text: relation.name for text, relation in program.relations.items()},
    )
