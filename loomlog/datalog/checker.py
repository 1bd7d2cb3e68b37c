"""Checks names, grounding and types, with Soufflé's verdicts."""

from collections.abc import Sequence
from typing import NamedTuple, NoReturn

from loomlog.datalog.scopes import resolve_scopes
from loomlog.datalog.syntax import (
    Aggregate,
    Atom,
    Call,
    Cast,
    Comparison,
    Constant,
    Literal,
    Program,
    Relation,
    Rule,
    Term,
    Variable,
    Wildcard,
    parts,
    variables,
    walk,
    walk_all,
)
from loomlog.datalog.types import Type, Types
from loomlog.diagnostics import Label, LoomlogError, Span, counted, did_you_mean


class CheckedRule(NamedTuple):
    number: int  # its position in the program
    rule: Rule
    symbol_comparisons: frozenset[Comparison]


def check(program: Program, types: Types) -> list[CheckedRule]:
    """Returns the rules that are not plain facts, with their scopes resolved."""
    for directive in program.directives:
        declared(program, directive.relation.text, directive.relation.span)
    checked = []
    for number, written in enumerate(program.rules):
        rule = written if written.row is not None else resolve_scopes(written)
        for atom in walk_all([rule.head, *rule.body]):
            if isinstance(atom, Atom):
                _check_arity(atom, declared(program, atom.relation, atom.span))
        _check_grounding(rule.body, rule.head.arguments, set())
        symbol_comparisons = _Typing(program, types).check(rule)
        if written.row is None:
            checked.append(CheckedRule(number, rule, symbol_comparisons))
    return checked


def declared(program: Program, name: str, span: Span | None) -> Relation:
    if name not in program.relations:
        suggestion = did_you_mean(name, program.relations)
        raise LoomlogError("datalog-name", f"the relation `{name}` is not declared", span, help=suggestion)
    return program.relations[name]


def _check_arity(atom: Atom, relation: Relation) -> None:
    if len(atom.arguments) != len(relation.columns):
        raise LoomlogError(
            "datalog-type",
            f"`{atom.relation}` has {counted(len(relation.columns), 'column')}, not {len(atom.arguments)}",
            atom.span,
            related=[Label(relation.name.span, "declared here")],
        )


def bare(term: Term) -> Term:
    """A cast changes the type and nothing else."""
    return bare(term.term) if isinstance(term, Cast) else term


def _check_grounding(body: Sequence[Literal], results: Sequence[Term], given: set[str]) -> None:
    grounded = set(given)
    for literal in body:
        if isinstance(literal, Atom) and not literal.negated:
            grounded |= {term.name for term in map(bare, literal.arguments) if isinstance(term, Variable)}
    equations = [
        (target.name, variables(source))
        for literal in body
        if isinstance(literal, Comparison) and literal.operator == "="
        for target, source in ((bare(literal.left), literal.right), (bare(literal.right), literal.left))
        if isinstance(target, Variable)
    ]
    while solved := {name for name, needed in equations if needed <= grounded} - grounded:
        grounded |= solved

    nodes = list(walk([*body, *results]))
    columns = {term for literal in body if isinstance(literal, Atom) for term in literal.arguments}
    aggregates = [node for node in nodes if isinstance(node, Aggregate)]
    for aggregate in aggregates:
        for witness in walk_all([aggregate]):
            if isinstance(witness, Variable) and witness.name in aggregate.captured - grounded:
                raise LoomlogError(
                    "datalog-grounding",
                    f"`{witness.span.text}` is used outside this aggregate, but nothing there gives it a value",
                    witness.span,
                    notes=["the witnesses of `min` and `max` are not supported"],
                    help="match the aggregate's atoms again outside it",
                )
    for node in nodes:
        if isinstance(node, Wildcard) and node not in columns:
            raise LoomlogError("datalog-grounding", "`_` can only be an argument of an atom in a body", node.span)
        if isinstance(node, Variable) and node.name not in grounded:
            raise LoomlogError(
                "datalog-grounding",
                f"the variable `{node.span.text}` is not grounded",
                node.span,
                "nothing gives it a value",
                help="use it in an atom that is not negated, or set it with `=`",
            )
    for aggregate in aggregates:
        _check_grounding(aggregate.body, [aggregate.target] if aggregate.target else [], grounded)


class _Known(NamedTuple):
    """`type` is None for constants and computed numbers, which fit every subtype."""

    primitive: str
    type: Type | None
    span: Span

    def __str__(self) -> str:
        return f"`{self.type.name if self.type else self.primitive}`"


class _Typing:
    def __init__(self, program: Program, types: Types) -> None:
        self._program, self._types = program, types
        self._variables: dict[str, _Known] = {}

    def check(self, rule: Rule) -> frozenset[Comparison]:
        nodes = list(walk_all([*rule.body, rule.head]))
        atoms = [node for node in nodes if isinstance(node, Atom)]
        comparisons = [node for node in nodes if isinstance(node, Comparison)]
        for atom in atoms:
            if not atom.negated and atom is not rule.head:
                for term, column in zip(atom.arguments, self._types.columns[atom.relation], strict=True):
                    self._narrow(term, _Known(column.primitive, column, term.span))
        self._spread([comparison for comparison in comparisons if comparison.operator == "="])

        for atom in atoms:
            self._check_atom(atom, must_fit=atom is rule.head)
        for node in nodes:
            if isinstance(node, Call | Aggregate):
                self._check_numbers(node)
        return frozenset(comparison for comparison in comparisons if self._compared(comparison) == "symbol")

    def _spread(self, equations: list[Comparison]) -> None:
        before = None
        while before != (before := {name: known[:2] for name, known in self._variables.items()}):
            for equation in equations:
                for target, source in ((equation.left, equation.right), (equation.right, equation.left)):
                    if known := self._known(source):
                        self._narrow(target, known._replace(span=equation.span))

    def _narrow(self, term: Term, new: _Known) -> None:
        if isinstance(term, Cast) and isinstance(inner := bare(term), Variable):
            self._variables.setdefault(inner.name, new._replace(type=None))
        if not isinstance(term, Variable):
            return
        old = self._variables.setdefault(term.name, new)
        common = old.type.meet(new.type) if old.type and new.type else old.type or new.type
        if old.primitive != new.primitive or (old.type and not common):
            message = f"`{term.span.text}` cannot be both {old} and {new}"
            raise LoomlogError(
                "datalog-type", message, new.span, f"{new} here", related=[Label(old.span, f"{old} here")]
            )
        if common != old.type:
            self._variables[term.name] = new._replace(type=common)

    def _known(self, term: Term) -> _Known | None:
        match term:
            case Variable():
                return self._variables.get(term.name)
            case Wildcard():
                return None
            case Cast():
                target = self._types.resolve(term.type)
                return _Known(target.primitive, target, term.span)
            case Constant(value=str()):
                return _Known("symbol", None, term.span)
        return _Known("number", None, term.span)

    def _check_atom(self, atom: Atom, must_fit: bool) -> None:
        columns = self._program.relations[atom.relation].columns
        for term, column, wanted in zip(atom.arguments, columns, self._types.columns[atom.relation], strict=True):
            known = self._known(term)
            if known and (
                known.primitive != wanted.primitive or (must_fit and known.type and not known.type.is_within(wanted))
            ):
                place = f"column `{column.name}` of `{atom.relation}`"
                self._mismatch(term, known, f"{place} takes `{wanted.name}`", Label(column.type.span, "declared here"))
            for cast in walk([term]):
                self._check_cast(cast)

    def _check_cast(self, node: Term | Literal) -> None:
        if isinstance(node, Cast) and (inner := self._known(node.term)):
            target = self._types.resolve(node.type)
            if inner.primitive != target.primitive:
                self._mismatch(node.term, inner, f"only a {target.primitive} can be cast to `{target.name}`")

    def _check_numbers(self, node: Call | Aggregate) -> None:
        name = node.function if isinstance(node, Aggregate) else node.functor
        for term in [node.target] if isinstance(node, Aggregate) and node.target else parts(node):
            if (known := self._known(term)) and known.primitive != "number":
                self._mismatch(term, known, f"`{name}` takes numbers")

    def _compared(self, comparison: Comparison) -> str:
        left, right = self._known(comparison.left), self._known(comparison.right)
        assert left and right, "every variable is grounded"
        if left.primitive != right.primitive:
            self._mismatch(comparison.right, right, f"it is compared with {left}")
        for cast in walk([comparison]):
            self._check_cast(cast)
        return left.primitive

    def _mismatch(self, term: Term, known: _Known, reason: str, *related: Label) -> NoReturn:
        origin = [Label(known.span, f"{known} here")] if known.span != term.span else []
        message = f"`{term.span.text}` has the type {known}, but {reason}"
        raise LoomlogError("datalog-type", message, term.span, related=[*origin, *related])
