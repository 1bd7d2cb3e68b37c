"""Instantiates components: inheritance, overriding, parameters and qualified names."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from loomlog.datalog.language.renaming import Renaming
from loomlog.datalog.syntax import (
    Directive,
    Name,
    Relation,
    Rule,
    TypeDeclaration,
)
from loomlog.diagnostics import LoomlogError, counted

MAX_NESTING = 64
MAX_INSTANCES = 10_000

Binding = Mapping[str, str]  # of type parameters


class Reference(NamedTuple):
    """`Name<A, B>`."""

    name: Name
    arguments: tuple[Name, ...]


class Content:
    def __init__(self) -> None:
        self.types: list[TypeDeclaration] = []
        self.relations: list[Relation] = []
        self.rules: list[Rule] = []
        self.directives: list[Directive] = []

    def add(self, other: Content) -> None:
        self.types += other.types
        self.relations += other.relations
        self.rules += other.rules
        self.directives += other.directives


class Component(Content):
    """The program itself is the component with no parent."""

    def __init__(self, parent: Component | None = None, header: Reference | None = None) -> None:
        super().__init__()
        self.parent, self.header = parent, header
        self.bases: tuple[Reference, ...] = ()
        self.components: dict[str, Component] = {}
        self.instances: list[tuple[Name, Reference]] = []
        self.overrides: list[Name] = []


def instantiate(program: Component) -> Content:
    return _Instantiation().content(program, {}, 0)


class _Instantiation:
    def __init__(self) -> None:
        self._instances = 0
        self._instantiated: set[Rule] = set()  # the rules of instances, which no `.override` reaches

    def content(self, component: Component, binding: Binding, depth: int) -> Content:
        content = Content()
        for base in component.bases:
            content.add(self._referenced(base, component.parent, binding, depth))
        is_generic = any(base.name.text in binding for base in component.bases)
        overridable = {r.name.text for r in content.relations if is_generic or "overridable" in r.qualifiers}
        for name in component.overrides:
            if name.text not in overridable:
                message = f"no base of this component declares `{name.text}` as `overridable`"
                raise LoomlogError("datalog-name", message, name.span)
            content.rules = [
                rule for rule in content.rules if rule.head.relation != name.text or rule in self._instantiated
            ]
        content.add(_renamed(component, Renaming(types=binding)) if binding else component)
        for name, reference in component.instances:
            instance = _qualified(self._referenced(reference, component, binding, depth), name.text)
            self._instantiated.update(instance.rules)
            content.add(instance)
        return content

    def _referenced(self, reference: Reference, scope: Component | None, binding: Binding, depth: int) -> Content:
        name = reference.name
        self._instances += 1
        if depth == MAX_NESTING or self._instances > MAX_INSTANCES:
            limit = f"nest more than {MAX_NESTING} deep" if depth == MAX_NESTING else f"number over {MAX_INSTANCES:,}"
            raise LoomlogError("limit", f"the instances of components {limit}", name.span, "does this contain itself?")
        component = _find(binding.get(name.text, name.text), scope, binding)
        if not component or not component.header:
            raise LoomlogError("datalog-name", f"the component `{name.text}` is not declared", name.span)
        parameters = component.header.arguments
        if len(parameters) != len(reference.arguments):
            message = f"`{name.text}` takes {counted(len(parameters), 'parameter')}, not {len(reference.arguments)}"
            raise LoomlogError("datalog-type", message, name.span)
        given = {p.text: binding.get(a.text, a.text) for p, a in zip(parameters, reference.arguments, strict=True)}
        return self.content(component, given, depth + 1)


def _find(name: str, scope: Component | None, binding: Binding) -> Component | None:
    while scope:
        for candidate in _with_bases(scope, binding, []):
            if name in candidate.components:
                return candidate.components[name]
        scope = scope.parent
    return None


def _with_bases(component: Component, binding: Binding, seen: list[Component]) -> Iterator[Component]:
    yield component
    seen.append(component)
    for base in component.bases:
        found = _find(binding.get(base.name.text, base.name.text), component.parent, binding)
        if found and found not in seen:
            yield from _with_bases(found, binding, seen)


def _qualified(content: Content, instance: str) -> Content:
    """Puts the instance's name before all that it declares. Any other name belongs to a scope further out."""
    declared = (
        [declaration.name for declaration in content.types],
        [branch.name for declaration in content.types for branch in declaration.branches],
        [relation.name for relation in content.relations],
    )
    new = ({name.text: f"{instance}.{name.text}" for name in names} for names in declared)
    return _renamed(content, Renaming(*new))


def _renamed(content: Content, renaming: Renaming) -> Content:
    result = Content()
    result.types = [*map(renaming.of_type, content.types)]
    result.relations = [*map(renaming.of_relation, content.relations)]
    result.rules = renaming.of_rules(content.rules)
    result.directives = [*map(renaming.of_directive, content.directives)]
    return result
