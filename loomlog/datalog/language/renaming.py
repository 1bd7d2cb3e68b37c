"""Gives types, branches and relations other names, wherever they are declared or used. The rest is not copied."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from operator import attrgetter
from types import MappingProxyType
from typing import Any, NamedTuple

from loomlog.datalog.syntax import (
    LEAVES,
    Aggregate,
    Atom,
    Branch,
    Cast,
    Column,
    Directive,
    Name,
    Program,
    Record,
    Relation,
    Rule,
    TypeDeclaration,
    parts,
    with_parts,
)

_TYPE_NAME = attrgetter("type.text")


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
        return Relation(_new(old.name, self.relations), self._of_columns(old.columns), *old[2:])

    def of_directive(self, old: Directive) -> Directive:
        return old._replace(relation=_new(old.relation, self.relations))

    def of_rule(self, old: Rule) -> Rule:
        return self.of_rules([old])[0]

    def of_rules(self, old: Iterable[Rule]) -> list[Rule]:
        """The alternatives of a disjunction share most of their literals, and go on doing so."""
        new = cache(self._of_node)
        return [Rule(new(r.head), tuple(map(new, r.body)), r.span, r.subsumes, r.plan) for r in old]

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
        if self.types.keys().isdisjoint(map(_TYPE_NAME, old)):
            return old
        return tuple([Column(name, _new(type, self.types)) for name, type in old])

    def _of_node(self, old: Any) -> Any:
        if type(old) is Atom:
            name = self.relations.get(old.relation)
            if not LEAVES.issuperset(map(type, old.arguments)):
                return Atom(name or old.relation, tuple(map(self._of_node, old.arguments)), old.span, old.negated)
            return Atom(name, old.arguments, old.span, old.negated) if name else old
        if type(old) in LEAVES:
            return old
        if type(old) is Aggregate:
            target = old.target and self._of_node(old.target)
            return replace(old, target=target, body=tuple(map(self._of_node, old.body)))
        if type(old) is Cast:
            return Cast(self._of_node(old.term), _new(old.type, self.types), old.span)
        if type(old) is Record and old.branch:
            return Record(tuple(map(self._of_node, old.arguments)), old.span, _new(old.branch, self.branches))
        return old if LEAVES.issuperset(map(type, parts(old))) else with_parts(old, self._of_node)


def _new(name: Name, names: Mapping[str, str]) -> Name:
    return Name(names[name.text], name.span) if name.text in names else name


def declared_names(program: Program) -> tuple[dict[str, Name], ...]:
    """Its types, branches and relations, in the order of a `Renaming`."""
    return (
        {text: declaration.name for text, declaration in program.types.items()},
        {branch.name.text: branch.name for declaration in program.types.values() for branch in declaration.branches},
        {text: relation.name for text, relation in program.relations.items()},
    )
