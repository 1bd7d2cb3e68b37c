"""Instantiates components: inheritance, overriding, parameters and qualified names."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from loomlog.datalog.language.renaming import Renaming
from loomlog.datalog.syntax import (
    Directive,
    Name,
    Relation,
    Rule,
    TypeDeclaration,
)
from loomlog.diagnostics import Errors, Label, LoomlogError, counted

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


def instantiate(program: Component, errors: Errors) -> tuple[Content, bool]:
    """Also returns whether something is missing from it, because of an error."""
    instantiation = _Instantiation(errors)
    instantiation.check_definitions(program)
    return instantiation.content(program, {}, 0), instantiation.is_incomplete


def _faulty_overrides(component: Component, ancestors: Sequence[Component]) -> Iterator[LoomlogError]:
    for name in component.overrides:
        for owner in (component, *ancestors):
            for relation in (relation for relation in owner.relations if relation.name.text == name.text):
                if owner is component or "overridable" not in relation.qualifiers:
                    cause = "is not inherited" if owner is component else "is not `overridable`"
                    related = [Label(relation.name.span, "declared here")]
                    yield LoomlogError("datalog-name", f"`{name.text}` {cause}", name.span, related=related)


class _Instantiation:
    def __init__(self, errors: Errors) -> None:
        self._errors, self._instances = errors, 0
        self._instantiated: set[Rule] = set()  # the rules of instances, which no `.override` reaches
        self.is_incomplete = False

    def check_definitions(self, scope: Component) -> None:
        """What can be told of the components in `scope` with no instance. A parameter may stand for anything."""
        for component in scope.components.values():
            assert component.header
            unknown = {parameter.text: "" for parameter in component.header.arguments}
            instances = [(reference, component) for _, reference in component.instances]
            for reference, home in [*((base, scope) for base in component.bases), *instances]:
                if reference.name.text not in unknown:
                    with self._errors:
                        _named_by(reference, home, unknown)
            ancestors = [*_ancestors(component, unknown, set())]
            if component in ancestors:
                name, span = component.header.name
                self._errors.add([LoomlogError("datalog-name", f"the component `{name}` inherits from itself", span)])
                component.bases, self.is_incomplete = (), True
            else:
                self._errors.add(_faulty_overrides(component, ancestors))
            self.check_definitions(component)

    def content(self, component: Component, binding: Binding, depth: int) -> Content:
        content = Content()
        for base in component.bases:
            content.add(self._referenced(base, component.parent, binding, depth))
        if overridden := {name.text for name in component.overrides}:
            content.rules = [
                rule
                for rule in content.rules
                if rule.head.relation.partition(".")[0] not in overridden or rule in self._instantiated
            ]
        content.add(_renamed(component, Renaming(types=binding)) if binding else component)
        for name, reference in component.instances:
            instance = _qualified(self._referenced(reference, component, binding, depth), name.text)
            self._instantiated.update(instance.rules)
            content.add(instance)
        return content

    def _referenced(self, reference: Reference, scope: Component | None, binding: Binding, depth: int) -> Content:
        self._instances += 1
        if depth == MAX_NESTING or self._instances > MAX_INSTANCES:
            limit = f"nest more than {MAX_NESTING} deep" if depth == MAX_NESTING else f"number over {MAX_INSTANCES:,}"
            message = f"the instances of components {limit}"
            self._errors.add([LoomlogError("limit", message, reference.name.span, "does this contain itself?")])
            self._errors.raise_any()
        try:
            component = _named_by(reference, scope, binding)
        except LoomlogError as error:
            self._errors.add([error])
            self.is_incomplete = True
            return Content()
        assert component.header
        pairs = zip(component.header.arguments, reference.arguments, strict=True)
        return self.content(component, {p.text: binding.get(a.text, a.text) for p, a in pairs}, depth + 1)


def _named_by(reference: Reference, scope: Component | None, binding: Binding) -> Component:
    name, span = binding.get(reference.name.text, reference.name.text), reference.name.span
    component = _find(name, scope, binding)
    if not component or not component.header:
        raise LoomlogError("datalog-name", f"the component `{name}` is not declared", span)
    parameters = component.header.arguments
    if len(parameters) != len(reference.arguments):
        message = f"`{name}` takes {counted(len(parameters), 'parameter')}, not {len(reference.arguments)}"
        raise LoomlogError("datalog-type", message, span)
    return component


def _find(name: str, scope: Component | None, binding: Binding) -> Component | None:
    while scope:
        for candidate in chain([scope], _ancestors(scope, binding, set())):
            if name in candidate.components:
                return candidate.components[name]
        scope = scope.parent
    return None


def _ancestors(component: Component, binding: Binding, seen: set[Component]) -> Iterator[Component]:
    for base in component.bases:
        found = _find(binding.get(base.name.text, base.name.text), component.parent, binding)
        if found and found not in seen:
            seen.add(found)
            yield found
            yield from _ancestors(found, binding, seen)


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
