"""Checks a proof against the rules as they are written, with an interpreter that shares nothing with the engine."""

import operator
from functools import reduce

from loomlog.datalog.asking.conditions import Fact
from loomlog.datalog.syntax import Aggregate, Atom, Call, Cast, Constant, Record, Variable, Wildcard, walk

_TESTS = {"=": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_FUNCTORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1),
    "%": lambda a, b: abs(a) % abs(b) * (1 if a >= 0 else -1),
    "band": operator.and_,
    "bor": operator.or_,
    "bxor": operator.xor,
    "bshl": operator.lshift,
    "bshr": operator.rshift,
    "bshru": lambda a, b: a % 2**64 >> b,
    "cat": operator.add,
    "min": min,
    "max": max,
}
_UNARY = {"to_string": str, "negate": operator.neg, "bnot": operator.invert, "strlen": len, "to_number": int}


class Replay:
    """`rows` has every relation in full. It is trusted only for negations and aggregates."""

    def __init__(self, program, inputs, rows):
        self._program, self._inputs, self._rows = program, inputs, rows
        self.checked = set()

    def check(self, prover, fact, above=()):
        assert fact not in above, f"{fact} rests on itself"
        if fact in self.checked or fact.row in self._inputs.get(fact.relation, ()):
            return
        instance = prover.derivation(fact)
        assert instance, f"{fact} has no proof"
        rule, values, premises = instance.form.rule, dict(instance.values), instance.premises
        assert rule in self._program.rules
        assert Fact(rule.head.relation, tuple(self._value(term, values) for term in rule.head.arguments)) == fact
        for literal in rule.body:
            if isinstance(literal, Atom) and not literal.negated:
                rows = [premise.row for premise in premises if premise.relation == literal.relation]
                assert any(self._match(literal.arguments, row, values) == values for row in rows), literal.span.text
            else:
                assert list(self._solutions([literal], values)) == [values], literal.span.text
        for premise in premises:
            self.check(prover, premise, (*above, fact))
        self.checked.add(fact)

    def _value(self, term, values):
        """Raises KeyError if a variable has no value yet."""
        match term:
            case Constant():
                return term.value
            case Variable():
                return values[term.name]
            case Cast():
                return self._value(term.term, values)
            case Record():
                return tuple(self._value(each, values) for each in term.arguments)
            case Call():
                operands = [self._value(each, values) for each in term.arguments]
                if term.functor in _UNARY:
                    return _UNARY[term.functor](*operands)
                result = reduce(_FUNCTORS[term.functor], operands)
                return result if isinstance(result, str) else (result + 2**63) % 2**64 - 2**63
            case Aggregate():
                own = {node.name for node in walk([term.target] if term.target else []) if isinstance(node, Variable)}
                found = list(self._solutions(term.body, {name: values[name] for name in values.keys() - own}))
                if sum(isinstance(each, Atom) and not each.negated for each in term.body) > 1:
                    found = list({tuple(sorted(each.items())): each for each in found}.values())
                targets = [self._value(term.target, each) if term.target else 1 for each in found]
                return {"min": min, "max": max}.get(term.function, sum)(targets)
        raise KeyError("_")

    def _match(self, terms, row, values):
        for term, cell in zip(terms, row, strict=True):
            if isinstance(term, Variable) and term.name not in values:
                values = {**values, term.name: cell}
            elif isinstance(term, Record) and cell is not None:
                if (values := self._match(term.arguments, cell, values)) is None:
                    return None
            elif not isinstance(term, Wildcard) and self._value(term, values) != cell:
                return None
        return values

    def _solutions(self, body, values):
        if not body:
            yield values
            return
        for literal in sorted(body, key=lambda each: not isinstance(each, Atom) or each.negated):
            try:
                found = self._step(literal, values)
            except KeyError:
                continue
            for extended in found:
                yield from self._solutions([each for each in body if each is not literal], extended)
            return
        raise KeyError("no literal can be evaluated")

    def _step(self, literal, values):
        if isinstance(literal, Atom):
            matches = (self._match(literal.arguments, row, values) for row in self._rows[literal.relation])
            found = [each for each in matches if each is not None]
            return [values] * (not found) if literal.negated else found
        for pattern, source in [(literal.left, literal.right), (literal.right, literal.left)] * (
            literal.operator == "="
        ):
            if isinstance(pattern, Variable | Record):
                try:
                    matched = self._match([pattern], [self._value(source, values)], values)
                except KeyError:
                    continue
                return [] if matched is None else [matched]
        return [values] * _TESTS[literal.operator](
            self._value(literal.left, values), self._value(literal.right, values)
        )
