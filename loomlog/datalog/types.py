"""The lattice of declared types."""

from typing import NamedTuple

from loomlog.datalog.syntax import Name, Program
from loomlog.diagnostics import LoomlogError, did_you_mean

Lineage = tuple[str, ...]  # a primitive, then each subtype on the way down


class Type(NamedTuple):
    """A union of subtypes of one primitive."""

    name: str
    members: frozenset[Lineage]

    @property
    def primitive(self) -> str:
        return next(iter(self.members))[0]

    def holds(self, lineage: Lineage) -> bool:
        return any(lineage[: len(member)] == member for member in self.members)

    def is_within(self, other: "Type") -> bool:
        return all(other.holds(member) for member in self.members)

    def meet(self, other: "Type") -> "Type | None":
        if self.is_within(other):
            return self
        if other.is_within(self):
            return other
        common = frozenset(m for m in self.members | other.members if self.holds(m) and other.holds(m))
        return Type(" | ".join(sorted(member[-1] for member in common)), common) if common else None


NUMBER = Type("number", frozenset({("number",)}))
SYMBOL = Type("symbol", frozenset({("symbol",)}))


class Types:
    def __init__(self, program: Program) -> None:
        self._declared = program.types
        self._resolved = {"number": NUMBER, "symbol": SYMBOL}
        self._resolving: set[str] = set()
        for declaration in program.types.values():
            if declaration.name.text in ("number", "symbol", "float", "unsigned"):
                message = f"`{declaration.name.text}` is a built-in type"
                raise LoomlogError("datalog-name", message, declaration.name.span)
            self.resolve(declaration.name)
        self.columns = {
            name: tuple(self.resolve(column.type) for column in relation.columns)
            for name, relation in program.relations.items()
        }

    def resolve(self, name: Name) -> Type:
        if name.text not in self._resolved:
            self._resolved[name.text] = self._define(name)
        return self._resolved[name.text]

    def _define(self, name: Name) -> Type:
        if name.text in ("float", "unsigned"):
            raise LoomlogError("datalog-unsupported", f"the type `{name.text}` is not supported", name.span)
        if name.text not in self._declared:
            suggestion = did_you_mean(name.text, [*self._declared, *self._resolved])
            raise LoomlogError("datalog-name", f"the type `{name.text}` is not declared", name.span, help=suggestion)
        if name.text in self._resolving:
            raise LoomlogError("datalog-type", f"the type `{name.text}` is defined by itself", name.span)
        self._resolving.add(name.text)
        declaration = self._declared[name.text]
        members = frozenset(lineage for member in declaration.members for lineage in self.resolve(member).members)
        if len({lineage[0] for lineage in members}) > 1:
            raise LoomlogError("datalog-type", f"`{name.text}` mixes numbers and symbols", declaration.name.span)
        if not declaration.is_subtype:
            return Type(name.text, members)
        if len(members) > 1:
            raise LoomlogError("datalog-type", "a union cannot have subtypes", declaration.members[0].span)
        return Type(name.text, frozenset((*lineage, name.text) for lineage in members))
