"""Finds the type of each variable of a rule."""

from collections.abc import Sequence
from typing import NamedTuple

from loomlog.datalog.language.grounding import paired
from loomlog.datalog.language.signatures import FIXED, STRING_TESTS, UNIFORM
from loomlog.datalog.syntax import (
    Aggregate,
    Atom,
    Call,
    Cast,
    Comparison,
    Constant,
    Record,
    Rule,
    Term,
    Variable,
    Wildcard,
    walk,
    walk_all,
)
from loomlog.datalog.types import BranchType, Type, Types
from loomlog.diagnostics import Label, LoomlogError, Span, counted, did_you_mean


class Known(NamedTuple):
    """`type` is None for constants and computed values, which fit every subtype."""

    primitive: str
    type: Type | None
    span: Span

    def __str__(self) -> str:
        return f"`{self.type.name if self.type else self.primitive}`"


def uniform_operands(term: Term) -> Sequence[Term]:
    """The terms inside `term` that must have its primitive."""
    if isinstance(term, Call) and term.functor in UNIFORM:
        return term.arguments
    return [term.target] if isinstance(term, Aggregate) and term.target and term.function in UNIFORM else []


class Inference:
    """Atoms and equations narrow a variable's type. Any other use only tells its primitive, if nothing else has.

    In Soufflé `<` and `!=` narrow it too. That decides which rules are valid, but not what a variable can hold.
    """

    def __init__(self, types: Types, rule: Rule, *, as_souffle: bool = False) -> None:
        self._types, self._as_souffle = types, as_souffle
        self._variables: dict[str, Known] = {}
        self._changed = False
        nodes = list(walk_all([*rule.body, rule.head]))
        self._atoms = [node for node in nodes if isinstance(node, Atom)]
        self._comparisons = [node for node in nodes if isinstance(node, Comparison)]
        self._applications = [node for node in nodes if isinstance(node, (Call, Record, Aggregate))]
        for atom in self._atoms:
            if not atom.negated and atom is not rule.head:
                self._give_all(atom.arguments, types.columns[atom.relation], narrows=True)
        self._spread(with_hints=False)
        self.untyped = [node for node in nodes if isinstance(node, Variable) and node.name not in self._variables]
        if self.untyped:
            self._spread(with_hints=True)
            self._default_casts([node for node in nodes if isinstance(node, Cast)])
            self._default()
            self.untyped = [node for node in self.untyped if node.name not in self._variables]

    def of(self, term: Term) -> Known | None:
        """None where the context decides."""
        match term:
            case Variable():
                return self._variables.get(term.name)
            case Constant(primitive=str(primitive)):
                return Known(primitive, None, term.span)
            case Cast():
                return _exactly(self._types.resolve(term.type), term.span)
            case Record(branch=branch) if branch:
                return Known(self.branch(term).sum.primitive, None, term.span)
            case Call(functor=functor) if functor in FIXED:
                return Known(FIXED[functor].result, None, term.span)
            case Call(functor=functor) if functor not in UNIFORM:
                result = self.functor(term)[1]
                return Known(result.primitive, None if result.name == result.primitive else result, term.span)
            case Aggregate(function="count" | "mean"):
                return Known("number" if term.function == "count" else "float", None, term.span)
        known = next(filter(None, map(self.of, uniform_operands(term))), None)
        return known and Known(known.primitive, None, term.span)

    def branch(self, record: Record) -> BranchType:
        assert record.branch
        name, span = record.branch
        if name not in self._types.branches:
            suggestion = did_you_mean(name, self._types.branches)
            raise LoomlogError("datalog-name", f"the branch `{name}` is not declared", span, help=suggestion)
        branch = self._types.branches[name]
        check_count(record, f"`${name}`", len(branch.fields), "field")
        return branch

    def functor(self, call: Call) -> tuple[tuple[Type, ...], Type]:
        if call.functor not in self._types.functors:
            suggestion = did_you_mean(call.functor, self._types.functors)
            message = f"the functor `{call.functor}` is not declared"
            raise LoomlogError("datalog-name", message, call.span, help=suggestion)
        parameters, result = self._types.functors[call.functor]
        check_count(call, f"`{call.functor}`", len(parameters), "parameter")
        return parameters, result

    def _spread(self, with_hints: bool) -> None:
        self._changed = bool(self._comparisons) or with_hints
        while self._changed:
            self._changed = False
            for comparison in self._comparisons:
                if with_hints or self._narrows(comparison):
                    self._compare(comparison)
            if with_hints and not self._changed:
                self._hint()

    def _narrows(self, comparison: Comparison) -> bool:
        """Where primitives differ, elaboration says it better."""
        if comparison.operator == "=" or not self._as_souffle:
            return comparison.operator == "="
        left, right = self.of(comparison.left), self.of(comparison.right)
        return bool(left and right and left.type and right.type and left.primitive == right.primitive)

    def _compare(self, comparison: Comparison) -> None:
        sides, narrows = (comparison.left, comparison.right), self._narrows(comparison)
        if comparison.operator.lstrip("!") in STRING_TESTS:
            for side in sides:
                self._give(side, Known("symbol", None, side.span), narrows=False)
            return
        for left, right in dict.fromkeys((sides, *paired(*sides))):
            for target, source in ((left, right), (right, left)):
                if known := self.of(source):
                    self._give(target, Known(known.primitive, known.type, comparison.span), narrows)

    def _hint(self) -> None:
        for atom in self._atoms:
            self._give_all(atom.arguments, self._types.columns.get(atom.relation, ()), narrows=False)
        for node in self._applications:
            if isinstance(node, Call) and node.functor in FIXED:
                for term, primitive in zip(node.arguments, FIXED[node.functor].parameters, strict=True):
                    if primitive:
                        self._give(term, Known(primitive, None, term.span), narrows=False)
            elif isinstance(node, Call) and node.functor not in UNIFORM:
                self._give_all(node.arguments, self.functor(node)[0], narrows=False)
            elif isinstance(node, Aggregate) and node.function == "mean" and node.target:
                self._give(node.target, Known("float", None, node.span), narrows=False)
            elif known := self.of(node):
                self._give(node, known, narrows=False)

    def _default_casts(self, casts: Sequence[Cast]) -> None:
        """A cast says nothing of what is inside it, so this comes after every other hint."""
        for cast in casts:
            if not self.of(cast.term):
                self._give(cast.term, _exactly(self._types.resolve(cast.type), cast.span), narrows=False)
                self._spread(with_hints=True)

    def _default(self) -> None:
        """What is made of whole numbers alone is a `number`."""
        for comparison in self._comparisons:
            for left, right in paired(comparison.left, comparison.right):
                leaves = list(walk([left, right]))
                unknown = [leaf for leaf in leaves if isinstance(leaf, Variable) and not self.of(leaf)]
                wholes = (isinstance(n, Constant) and type(n.value) is int for n in walk_all([left, right]))
                if unknown and any(wholes) and not any(isinstance(leaf, Record) for leaf in leaves):
                    self._give(unknown[0], Known("number", None, comparison.span), narrows=False)
                    self._spread(with_hints=True)

    def _give_all(self, terms: Sequence[Term], types: Sequence[Type], narrows: bool) -> None:
        for term, wanted in zip(terms, types, strict=False):
            if type(term) not in (Wildcard, Constant):
                self._give(term, _exactly(wanted, term.span), narrows)

    def _give(self, term: Term, new: Known, narrows: bool) -> None:
        if isinstance(term, Variable):
            if term.name not in self._variables:
                self._variables[term.name], self._changed = new if narrows else new._replace(type=None), True
            elif narrows:
                self._narrow(term, new)
        elif isinstance(term, Cast):
            if isinstance(term.term, Record):
                self._give(term.term, _exactly(self._types.resolve(term.type), term.span), narrows=False)
        elif isinstance(term, Record):
            fields = self.branch(term).fields if term.branch else self._types.records.get(new.primitive, ())
            self._give_all(term.arguments, fields, narrows and self._is_matched(term, new))
        else:
            for operand in uniform_operands(term):
                self._give(operand, new, narrows=False)

    def _is_matched(self, record: Record, new: Known) -> bool:
        """A record that is taken apart narrows its variables. One that is built must fit them, as a head must."""
        return new.type is not None or not all(map(self.of, record.arguments))

    def _narrow(self, variable: Variable, new: Known) -> None:
        old = self._variables[variable.name]
        common = old.type.meet(new.type) if old.type and new.type else old.type or new.type
        if old.primitive != new.primitive or (old.type and not common):
            message = f"`{variable.span.text}` cannot be both {old} and {new}"
            related = [Label(old.span, f"{old} here")]
            raise LoomlogError("datalog-type", message, new.span, f"{new} here", related=related)
        if common != old.type:
            self._variables[variable.name], self._changed = new._replace(type=common), True


def _exactly(type: Type, span: Span) -> Known:
    return Known(type.primitive, type, span)


def check_count(node: Atom | Call | Record, what: str, wanted: int, noun: str, *related: Label) -> None:
    if len(node.arguments) != wanted:
        message = f"{what} has {counted(wanted, noun)}, not {len(node.arguments)}"
        raise LoomlogError("datalog-type", message, node.span, related=related)
