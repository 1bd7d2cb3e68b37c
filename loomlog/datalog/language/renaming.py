"""Gives types, branches and relations other names, wherever they are declared or used."""

from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import NamedTuple

from loomlog.datalog.syntax import (
    Atom,
    Branch,
    Cast,
    Column,
    Directive,
    Literal,
    Name,
    Program,
    Record,
    Relation,
    Rule,
    Term,
    TypeDeclaration,
    rewritten,
)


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
        body = tuple(rewritten(literal, self._of_node) for literal in old.body)
        return replace(old, head=rewritten(old.head, self._of_node), body=body)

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
            rules=[*map(self.of_rule, old.rules)],
            directives=[*map(self.of_directive, named)],
        )

    def _of_columns(self, old: tuple[Column, ...]) -> tuple[Column, ...]:
        return tuple(Column(column.name, _new(column.type, self.types)) for column in old)

    def _of_node(self, old: Term | Literal) -> Term | Literal:
        match old:
            case Atom():
                return replace(old, relation=self.relations.get(old.relation, old.relation))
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
