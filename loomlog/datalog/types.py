"""The lattice of declared types."""

from collections.abc import Sequence
from typing import NamedTuple

from loomlog.datalog.syntax import PRIMITIVES, Column, Name, Program, TypeDeclaration, declared_twice
from loomlog.diagnostics import Errors, LoomlogError, did_you_mean

SubtypePath = tuple[str, ...]  # a primitive, then each subtype on the way down


class Type(NamedTuple):
    """A union of subtypes of one primitive. A record type or an algebraic data type is its own primitive."""

    name: str
    members: frozenset[SubtypePath]

    @property
    def primitive(self) -> str:
        return next(iter(self.members))[0]

    def holds(self, path: SubtypePath) -> bool:
        return any(path[: len(member)] == member for member in self.members)

    def is_within(self, other: "Type") -> bool:
        return self is other or all(other.holds(member) for member in self.members)

    def meet(self, other: "Type") -> "Type | None":
        if self.is_within(other):
            return self
        if other.is_within(self):
            return other
        common = frozenset(m for m in self.members | other.members if self.holds(m) and other.holds(m))
        return Type(" | ".join(sorted(member[-1] for member in common)), common) if common else None


def root(primitive: str) -> Type:
    return Type(primitive, frozenset({(primitive,)}))


class BranchType(NamedTuple):
    name: str
    sum: Type
    tag: int
    fields: tuple[Type, ...]


class Types:
    def __init__(self, program: Program) -> None:
        self._declared = program.types
        self._resolved = {primitive: root(primitive) for primitive in PRIMITIVES}
        self._faults: dict[str, LoomlogError | None] = {}  # None while the type is being resolved
        self.records: dict[str, tuple[Type, ...]] = {}
        self.sums: dict[str, list[BranchType]] = {}
        self.branches: dict[str, BranchType] = {}
        self._branch_names: dict[str, Name] = {}
        self.columns: dict[str, tuple[Type, ...]] = {}
        self.functors: dict[str, tuple[tuple[Type, ...], Type]] = {}
        errors = Errors(program.sources)
        for declaration in program.types.values():
            with errors:
                self._declare(declaration)
        for name, relation in program.relations.items():
            with errors:
                self.columns[name] = self._of(relation.columns)
        for name, functor in program.functors.items():
            with errors:
                *parameters, result = self._all([*functor.parameters, functor.result])
                self.functors[f"@{name}"] = tuple(parameters), result
        errors.raise_any()
        # All are resolved, and a cached copy must not hold their source.
        self._declared, self._branch_names, self._faults = {}, {}, {}

    def _declare(self, declaration: TypeDeclaration) -> None:
        name, span = declaration.name
        if name in PRIMITIVES:
            raise LoomlogError("datalog-name", f"`{name}` is a built-in type", span)
        declared = self.resolve(declaration.name)
        if declaration.form == "record":
            self.records[name] = self._of(declaration.fields)
        self._of([field for branch in declaration.branches for field in branch.fields])  # for the errors of them all
        for tag, (branch, fields) in enumerate(sorted(declaration.branches, key=lambda branch: branch.name.text)):
            if self._branch_names.setdefault(branch.text, branch) is not branch:
                raise declared_twice(branch, self._branch_names[branch.text])
            self.branches[branch.text] = BranchType(branch.text, declared, tag, self._of(fields))
            self.sums.setdefault(name, []).append(self.branches[branch.text])

    def _of(self, columns: Sequence[Column]) -> tuple[Type, ...]:
        return self._all([column.type for column in columns])

    def _all(self, names: Sequence[Name]) -> tuple[Type, ...]:
        if unresolved := [name for name in names if name.text not in self._resolved]:
            errors = Errors()
            for name in unresolved:
                with errors:
                    self.resolve(name)
            errors.raise_any()
        return tuple([self._resolved[name.text] for name in names])

    def primitives(self, relation: str) -> list[str]:
        return [column.primitive for column in self.columns[relation]]

    def is_enumeration(self, primitive: str) -> bool:
        """A value of such a type is just its tag. Any other branch is a record of its tag and its fields."""
        return not any(branch.fields for branch in self.sums[primitive])

    def resolve(self, name: Name) -> Type:
        if name.text in self._resolved:
            return self._resolved[name.text]
        if name.text not in self._declared:
            suggestion = did_you_mean(name.text, [*self._declared, *self._resolved])
            raise LoomlogError("datalog-name", f"the type `{name.text}` is not declared", name.span, help=suggestion)
        if name.text in self._faults:
            message = f"the type `{name.text}` is defined by itself"
            raise self._faults[name.text] or LoomlogError("datalog-type", message, name.span)
        self._faults[name.text] = None
        try:
            self._resolved[name.text] = self._define(self._declared[name.text])
        except LoomlogError as error:
            self._faults[name.text] = error
            raise
        return self._resolved[name.text]

    def _define(self, declaration: TypeDeclaration) -> Type:
        name, span = declaration.name
        if not declaration.members:
            return root(name)
        members = frozenset(path for member in self._all(declaration.members) for path in member.members)
        for member in (member for member in declaration.members if member.text in self._declared):
            form = self._declared[member.text].form
            if declaration.form == "subtype" and (form == "record" or len(members) > 1):
                kind = "a record" if form == "record" else "a union"
                help = f"for another name of the same type, write `.type {span.text} = {member.span.text}`"
                raise LoomlogError("datalog-type", f"{kind} cannot have subtypes", member.span, help=help)
            if len(declaration.members) > 1 and form in ("record", "sum"):
                message = f"a union is made of numbers or of symbols, and `{member.text}` is neither"
                raise LoomlogError("datalog-type", message, member.span)
        first, *others = sorted({path[0] for path in members})
        if others:
            raise LoomlogError("datalog-type", f"`{name}` mixes `{first}` and `{others[0]}`", span)
        return Type(name, members if declaration.form == "union" else frozenset((*path, name) for path in members))
