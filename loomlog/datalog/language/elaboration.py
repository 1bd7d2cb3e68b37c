"""Checks a rule's types, and rewrites it in terms of 64-bit words.

What comes out has no casts or branches. Each constant is a symbol or an `int`, and each operation says which
primitive it works on.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NoReturn

from loomlog.datalog.language.grounding import check_grounding, has_wildcard, paired
from loomlog.datalog.language.inference import Inference, Known, check_count, uniform_operands
from loomlog.datalog.language.signatures import FIXED, STRING_TESTS, UNIFORM
from loomlog.datalog.syntax import (
    NUMERIC,
    PRIMITIVES,
    SAME_BITS,
    Aggregate,
    Atom,
    Call,
    Cast,
    Comparison,
    Constant,
    Literal,
    Program,
    Record,
    Rule,
    Term,
    Variable,
    Wildcard,
    rewritten,
    variables,
)
from loomlog.datalog.types import Type, Types, root
from loomlog.datalog.words import EMPTY_RECORD, fits, to_word
from loomlog.diagnostics import Label, LoomlogError, Span


class Elaboration:
    def __init__(self, program: Program, types: Types, rule: Rule, given: Iterable[str] = ()) -> None:
        self._program, self._types = program, types
        self._inference = Inference(types, rule, as_souffle=True)
        while self._inference.untyped:
            rule = _without_untyped_record(rule, self._inference.untyped)
            self._inference = Inference(types, rule, as_souffle=True)
        self._lost_a_pattern = False
        head = rule.head if rule.subsumes else self._atom(rule.head, must_fit=True)
        self.rule = replace(rule, head=head, body=self._body(rule.body))
        if self._lost_a_pattern:
            check_grounding(self.rule.body, self.rule.head.arguments, given)

    def _body(self, body: Sequence[Literal]) -> tuple[Literal, ...]:
        literals: list[Literal] = []
        for literal in body:
            literals += [self._atom(literal, must_fit=False)] if isinstance(literal, Atom) else self._compare(literal)
        return tuple(literals)

    def _atom(self, atom: Atom, must_fit: bool) -> Atom:
        columns, arguments = self._program.relations[atom.relation].columns, []
        for term, column, wanted in zip(atom.arguments, columns, self._types.columns[atom.relation], strict=True):
            reason = f"column `{column.name}` of `{atom.relation}` takes `{wanted.name}`"
            arguments.append(self._term(term, wanted, reason, must_fit, Label(column.type.span, "declared here")))
        return Atom(atom.relation, tuple(arguments), atom.span, atom.negated)

    def _compare(self, comparison: Comparison) -> list[Comparison]:
        operator, sides, span = comparison.operator, (comparison.left, comparison.right), comparison.span
        known = next(filter(None, map(self._inference.of, sides)), None)
        primitive, reason = (known.primitive, f"it is compared with {known}") if known else ("number", "")
        if operator.lstrip("!") in STRING_TESTS:
            primitive, reason = "symbol", f"`{operator.lstrip('!')}` takes symbols"
        elif not known and operator == "=" and (pairs := list(paired(*sides))) != [sides]:
            return [part for a, b in pairs for part in self._compare(replace(comparison, left=a, right=b))]
        elif not known and operator == "!=" and (pairs := list(paired(*sides))) != [sides]:
            fields = [part for a, b in pairs for part in self._compare(replace(comparison, left=a, right=b))]
            left, right = _packed([each.left for each in fields], span), _packed([each.right for each in fields], span)
            return [Comparison(operator, left, right, span)]
        elif not known and operator == "=" and any(isinstance(side, Wildcard) for side in sides):
            return []
        elif not known and any(isinstance(side, Record) for side in sides):
            message, help = "nothing tells the type of these records", "write `as(value, Type)`"
            raise LoomlogError("datalog-type", message, span, help=help)
        elif not known and all(isinstance(side, Constant) and side.value is None for side in sides):
            return [replace(comparison, left=Constant(0, span), right=Constant(0, span))]
        elif operator not in ("=", "!=") and primitive not in PRIMITIVES:
            raise LoomlogError("datalog-type", f"`{operator}` cannot compare values of `{primitive}`", span)
        left, right = (self._term(side, root(primitive), reason or "it is compared with a number") for side in sides)
        # As in Soufflé, two equal variables are one variable, and so have the same bits even if they are floats.
        is_alias = comparison.primitive == SAME_BITS or all(isinstance(side, Variable) for side in sides)
        if operator != "=" or (primitive == "float" and not is_alias):
            return [Comparison(operator, left, right, span, primitive)]
        return [Comparison("=", a, b, span) for a, b in paired(left, right)]

    def _term(self, term: Term, wanted: Type, reason: str, must_fit: bool = False, *related: Label) -> Term:
        known, primitive = self._inference.of(term), wanted.primitive
        if known and (known.primitive != primitive or (must_fit and known.type and not known.type.is_within(wanted))):
            self._check_operands(term)
            _mismatch(term, known, reason, *related)
        match term:
            case Variable() | Wildcard():
                return term
            case Constant():
                return self._constant(term, primitive, reason)
            case Cast():
                return self._cast(term, wanted)
            case Record():
                return self._record(term, primitive, reason)
            case Call():
                return self._call(term, primitive, reason)
        return self._aggregate(term, primitive, reason)

    def _check_operands(self, term: Term) -> None:
        """A mistake inside a term is the cause, and the type that it then gets only the effect."""
        if isinstance(term, Call) and (known := self._inference.of(term)):
            self._call(term, known.primitive, "")

    def _constant(self, constant: Constant, primitive: str, reason: str) -> Constant:
        value, span = constant.value, constant.span
        if value is None:
            if primitive not in self._types.records:
                raise LoomlogError("datalog-type", f"`nil` is a record, but {reason}", span)
            return Constant(0, span)
        if isinstance(value, str):
            return Constant(value, span)
        if primitive not in NUMERIC:
            _mismatch(constant, Known("number", None, span), reason)
        if not fits(value, primitive):
            limit = "is negative, so it is not `unsigned`" if value < 0 and primitive == "unsigned" else None
            raise LoomlogError("datalog-type", f"this number {limit or 'does not fit in 64 bits'}", span)
        return Constant(to_word(value, primitive), span)

    def _own_primitive(self, term: Term, default: str = "number") -> str:
        known = self._inference.of(term)
        return known.primitive if known else default

    def _cast(self, cast: Cast, target: Type) -> Term:
        """The bits stay as they are. Nothing else becomes a symbol or a record, as there would be none behind it."""
        inner = self._own_primitive(cast.term, target.primitive) if target.primitive in NUMERIC else target.primitive
        term = self._term(cast.term, root(inner), f"only a {inner} can be cast to `{cast.type.text}`")
        if inner == target.primitive or inner in NUMERIC:
            return term
        self._lost_a_pattern = True
        return _opaque(term)

    def _record(self, record: Record, primitive: str, reason: str) -> Term:
        branch = self._inference.branch(record) if record.branch else None
        if not branch and primitive not in self._types.records:
            raise LoomlogError("datalog-type", f"`{record.span.text}` is a record, but {reason}", record.span)
        name, types = (f"${branch.name}", branch.fields) if branch else (primitive, self._types.records[primitive])
        check_count(record, f"`{name}`", len(types), "field")
        fields = tuple(
            self._term(term, wanted, f"this field of `{name}` takes `{wanted.name}`")
            for term, wanted in zip(record.arguments, types, strict=True)
        )
        if not branch:
            return Record(fields, record.span)
        tag = Constant(branch.tag, record.span)
        if self._types.is_enumeration(primitive):
            return tag
        return Record((tag, _packed(fields, record.span)), record.span)

    def _call(self, call: Call, primitive: str, reason: str) -> Term:
        functor = call.functor
        if functor in UNIFORM:
            self._check_uniform(call, functor, primitive, reason)
            wanted = [root(primitive)] * len(call.arguments)
            reasons = [f"`{_spelling(functor)}` is applied to `{primitive}` here"] * len(wanted)
        else:
            if functor in FIXED:
                pairs = zip(call.arguments, FIXED[functor].parameters, strict=True)
                wanted = [root(parameter or self._own_primitive(term)) for term, parameter in pairs]
            else:
                wanted = list(self._inference.functor(call)[0])
            reasons = [f"`{functor}` takes `{parameter.name}` there" for parameter in wanted]
        arguments = tuple(map(self._term, call.arguments, wanted, reasons))
        operand = wanted[0].primitive if wanted else "number"
        if functor.startswith("to_") and operand not in PRIMITIVES:
            raise LoomlogError("datalog-type", f"`{functor}` cannot convert `{operand}`", call.span)
        if functor == "ord" or (functor.startswith("to_") and operand == primitive):
            return _opaque(arguments[0])
        return Call("cat" if (functor, operand) == ("+", "symbol") else functor, arguments, call.span, operand)

    def _check_uniform(self, term: Call | Aggregate, name: str, primitive: str, reason: str) -> None:
        allowed = NUMERIC if isinstance(term, Aggregate) else UNIFORM[name]
        operands = uniform_operands(term)
        adds_to_text = primitive == "symbol" and name == "+" and not all(map(self._inference.of, operands))
        if primitive in allowed and not adds_to_text:
            return
        takes = "symbols" if name == "cat" else "whole numbers" if "float" not in allowed else "numbers"
        takes = "signed numbers" if name == "negate" else takes
        for operand in operands:
            if known := self._inference.of(operand):
                _mismatch(operand, known, f"`{_spelling(name)}` takes {takes}")
        raise LoomlogError("datalog-type", f"`{_spelling(name)}` gives {takes}, but {reason}", term.span)

    def _aggregate(self, aggregate: Aggregate, primitive: str, reason: str) -> Aggregate:
        target = aggregate.target
        if target:
            primitive = self._own_primitive(target, primitive)
            self._check_uniform(aggregate, aggregate.function, primitive, reason)
            target = self._term(target, root(primitive), f"`{aggregate.function}` takes numbers")
        return replace(aggregate, target=target, body=self._body(aggregate.body), primitive=primitive)


def _without_untyped_record(rule: Rule, untyped: Sequence[Variable]) -> Rule:
    """A record that is only built and taken apart again needs no type: it can stand in the place of its variable."""
    names = {variable.name for variable in untyped}
    for equation in rule.body:
        if isinstance(equation, Comparison) and equation.operator == "=":
            for variable, record in ((equation.left, equation.right), (equation.right, equation.left)):
                if isinstance(variable, Variable) and variable.name in names - variables(record) and _is_whole(record):
                    return _substituted(rule, equation, variable.name, record)
    message, help = f"nothing tells the type of `{untyped[0].span.text}`", "write `as(value, Type)`"
    raise LoomlogError("datalog-type", message, untyped[0].span, help=help)


def _is_whole(term: Term) -> bool:
    return isinstance(term, Record) and not has_wildcard(term)


def _substituted(rule: Rule, equation: Comparison, name: str, value: Term) -> Rule:
    def change(node: Term | Literal) -> Term | Literal:
        if isinstance(node, Aggregate) and name in node.captured:
            return replace(node, captured=node.captured - {name} | variables(value))
        return value if isinstance(node, Variable) and node.name == name else node

    body = tuple(rewritten(literal, change) for literal in rule.body if literal is not equation)
    return replace(rule, head=rewritten(rule.head, change), body=body)


def _packed(fields: Sequence[Term], span: Span) -> Term:
    """One word for them all."""
    return Record(tuple(fields), span) if fields[1:] else fields[0] if fields else Constant(EMPTY_RECORD, span)


def _opaque(term: Term) -> Term:
    """The same word, but not a pattern: `ord(x) = y` must not give `x` a value."""
    return Call("bor", (term, Constant(0, term.span)), term.span)


def _spelling(functor: str) -> str:
    return "-" if functor == "negate" else functor


def _mismatch(term: Term, known: Known, reason: str, *related: Label) -> NoReturn:
    origin = [Label(known.span, f"{known} here")] if known.span != term.span else []
    message = f"`{term.span.text}` has the type {known}, but {reason}"
    raise LoomlogError("datalog-type", message, term.span, related=[*origin, *related])
