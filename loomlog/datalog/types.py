"""The lattice of declared types."""

from typing import NamedTuple

from loomlog.datalog.syntax import PRIMITIVES, Column, Name, Program, declared_twice
from loomlog.diagnostics import LoomlogError, did_you_mean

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
        return all(other.holds(member) for member in self.members)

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
        self._resolving: set[str] = set()
        self.records: dict[str, tuple[Type, ...]] = {}
        self.sums: dict[str, list[BranchType]] = {}
        self.branches: dict[str, BranchType] = {}
        branch_names: dict[str, Name] = {}
        for name, declaration in program.types.items():
            if name in PRIMITIVES:
                raise LoomlogError("datalog-name", f"`{name}` is a built-in type", declaration.name.span)
            declared = self.resolve(declaration.name)
            if declaration.form == "record":
                self.records[name] = self._of(declaration.fields)
            for tag, (branch, fields) in enumerate(sorted(declaration.branches, key=lambda branch: branch.name.text)):
                if branch_names.setdefault(branch.text, branch) is not branch:
                    declared_twice(branch, branch_names[branch.text])
                self.branches[branch.text] = BranchType(branch.text, declared, tag, self._of(fields))
                self.sums.setdefault(name, []).append(self.branches[branch.text])
        self.columns = {name: self._of(relation.columns) for name, relation in program.relations.items()}
        self.functors = {
            f"@{name}": (tuple(map(self.resolve, functor.parameters)), self.resolve(functor.result))
            for name, functor in program.functors.items()
        }
        self._declared = {}  # all are resolved, and a cached copy must not hold their source

    def _of(self, columns: tuple[Column, ...]) -> tuple[Type, ...]:
        return tuple(self.resolve(column.type) for column in columns)

    def primitives(self, relation: str) -> list[str]:
        return [column.primitive for column in self.columns[relation]]

    def is_enumeration(self, primitive: str) -> bool:
        """A value of such a type is just its tag. Any other branch is a record of its tag and its fields."""
        return not any(branch.fields for branch in self.sums[primitive])

    def resolve(self, name: Name) -> Type:
        if name.text not in self._resolved:
            self._resolved[name.text] = self._define(name)
        return self._resolved[name.text]

    def _define(self, name: Name) -> Type:
        if name.text not in self._declared:
            suggestion = did_you_mean(name.text, [*self._declared, *self._resolved])
            raise LoomlogError("datalog-name", f"the type `{name.text}` is not declared", name.span, help=suggestion)
        if name.text in self._resolving:
            raise LoomlogError("datalog-type", f"the type `{name.text}` is defined by itself", name.span)
        self._resolving.add(name.text)
        declaration = self._declared[name.text]
        if not declaration.members:
            return root(name.text)
        members = frozenset(path for member in declaration.members for path in self.resolve(member).members)
        first, *others = sorted({path[0] for path in members})
        if others:
            raise LoomlogError(
                "datalog-type", f"`{name.text}` mixes `{first}` and `{others[0]}`", declaration.name.span
            )
        if declaration.form == "union":
            return Type(name.text, members)
        if len(members) > 1:
            raise LoomlogError("datalog-type", "a union cannot have subtypes", declaration.members[0].span)
        return Type(name.text, frozenset((*path, name.text) for path in members))
