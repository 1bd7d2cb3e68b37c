"""Adds the user's rules to a program, so that what one scope declares means nothing to another."""

import re
from collections.abc import Collection, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, count
from typing import NamedTuple

from loomlog.datalog.language.renaming import Renaming, declared_names
from loomlog.datalog.syntax import Atom, Name, Program, declared_twice, joined
from loomlog.diagnostics import Label, LoomlogError

SHARED_QUALIFIER = "my"


class Scope(NamedTuple):
    """A file of a folder with all that it includes, or the files that are named one by one, or the typed rules."""

    qualifier: str  # goes before a name that is taken
    program: Program


@dataclass(frozen=True)
class Linked:
    """`meaning` says what the names in a goal stand for, and `ambiguous` has those that several files declare."""

    program: Program
    meaning: Renaming = field(default_factory=Renaming)
    ambiguous: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def relation(self, name: str) -> str:
        return self.meaning.relations.get(name, name)


def link(bundled: Program, reserved: Container[str], shared: Program, private: Sequence[Scope]) -> Linked:
    """Any relation of ours that is not `reserved` gives way to the user's, so that a new release breaks no rules."""
    for program in (shared, *(scope.program for scope in private)):
        _refuse_reserved(program, bundled, reserved)
    own = _renaming(shared, SHARED_QUALIFIER, [bundled])
    linked, candidates = joined(bundled, own.of_program(shared)), dict[str, list[str]]()
    programs, aliases = [bundled, shared, *(scope.program for scope in private)], dict[str, str]()
    for qualifier, program in _with_distinct_qualifiers(private):
        others = [other for other in programs if other is not program]
        _refuse_foreign(program, bundled, others)
        renaming = _renaming(program, qualifier, others)
        linked = joined(linked, renaming.of_program(program))
        aliases |= {f"{qualifier}.{name}": name for name in program.relations.keys() - renaming.relations.keys()}
        for name, qualified in renaming.relations.items():
            candidates.setdefault(name, []).append(qualified)
    for scope in private:
        _refuse_foreign(shared, bundled, [scope.program])
    ambiguous = {name: found for name, found in candidates.items() if name not in linked.relations}
    return Linked(linked, own._replace(relations={**aliases, **own.relations}), ambiguous)


def with_typed(base: Linked, bundled: Program, reserved: Container[str], typed: Program) -> Linked:
    """Typed rules see what goals do."""
    _refuse_reserved(typed, bundled, reserved)
    own = _renaming(typed, SHARED_QUALIFIER, [bundled])
    meaning = Renaming(*({**old, **new} for old, new in zip(base.meaning, own, strict=True)))
    typed = meaning.of_program(typed)
    for new, old in zip(declared_names(typed), declared_names(base.program), strict=True):
        for name in new.keys() & old.keys():
            raise declared_twice(new[name], old[name])
    return Linked(joined(base.program, typed), meaning, base.ambiguous)


def _renaming(program: Program, qualifier: str, others: Sequence[Program]) -> Renaming:
    """A name stays as it is unless one of the `others` has it too."""
    taken = zip(*map(declared_names, others), strict=True)
    return Renaming(
        *(
            {name: f"{qualifier}.{name}" for name in names if any(name in each for each in others_names)}
            for names, others_names in zip(declared_names(program), taken, strict=True)
        )
    )


def _with_distinct_qualifiers(scopes: Sequence[Scope]) -> Iterator[Scope]:
    used = {SHARED_QUALIFIER}
    for scope in scopes:
        word = re.sub(r"\W|^(?=\d)", "_", scope.qualifier, flags=re.ASCII)
        used.add(word := next(each for each in chain([word], (f"{word}_{n}" for n in count(2))) if each not in used))
        yield scope._replace(qualifier=word)


def _refuse_reserved(program: Program, bundled: Program, reserved: Container[str]) -> None:
    for name, relation in program.relations.items():
        if name in reserved:
            raise LoomlogError(
                "datalog-name",
                f"`{name}` is declared twice: it is a public relation of loomlog",
                relation.name.span,
                related=[Label(bundled.relations[name].name.span, "first declared here")],
                help="remove your declaration to use that relation, or give yours another name",
            )


def _refuse_foreign(program: Program, bundled: Program, others: Collection[Program]) -> None:
    """A name that is not renamed would otherwise reach another scope's relation."""
    for atom in mentioned(program):
        is_foreign = atom.text not in program.relations and atom.text not in bundled.relations
        for other in others if is_foreign else ():
            if relation := other.relations.get(atom.text):
                home = relation.name.span.source.name
                raise LoomlogError(
                    "datalog-name",
                    f"`{atom.text}` is private to {home}",
                    atom.span,
                    related=[Label(relation.name.span, "declared here")],
                    help="to share it, `.include` that file",
                )


def mentioned(program: Program) -> Iterator[Name]:
    """Each place where a rule or a directive names a relation."""
    atoms: Iterator[Atom] = (atom for rule in program.rules for atom in (rule.head, *rule.atoms))
    yield from (Name(atom.relation, atom.span) for atom in atoms)
    yield from (directive.relation for directive in program.directives)
