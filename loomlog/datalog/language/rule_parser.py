"""The syntax of rules and terms. Disjunctions and several heads become several rules."""

from dataclasses import replace
from itertools import product
from math import prod

from loomlog.datalog.language import signatures
from loomlog.datalog.language.cursor import Cursor, unsupported
from loomlog.datalog.language.lexer import Token, string_value
from loomlog.datalog.language.signatures import AGGREGATES, BINDING_POWER, PREFIX, RESERVED, STRING_TESTS
from loomlog.datalog.syntax import (
    UNSIGNED,
    Aggregate,
    Atom,
    Call,
    Cast,
    Comparison,
    Constant,
    JoinOrder,
    Literal,
    Record,
    Rule,
    Term,
    Variable,
    Wildcard,
)
from loomlog.diagnostics import LoomlogError, Span, counted

MAX_RULE_PARTS = 200  # literals, operators and brackets; every later stage recurses over them
MAX_ALTERNATIVES = 4096

_OPPOSITE = {"=": "!=", "<": ">=", ">": "<=", "match": "!match", "contains": "!contains"}
_OPPOSITE |= {negative: positive for positive, negative in _OPPOSITE.items()}
_COMPARISONS = ("=", "!=", "<", "<=", ">", ">=")
_COMPOUND = {"(", "[", "$", "@", "as", *PREFIX, *AGGREGATES, *signatures.NAMED}

Alternatives = list[tuple[Literal, ...]]


class RuleParser(Cursor):
    def __init__(self, tokens: list[Token], symbols: dict[str, int]) -> None:
        super().__init__(tokens)
        self._symbols = symbols
        self._parts = 0

    def rules(self) -> list[Rule]:
        self._parts = 0
        heads = self.separated(self._head)
        compared = (heads[0], self._atom()) if len(heads) == 1 and self.accept("<=") else ()
        if len(heads) > 1 and self.next.text != ":-":
            self.fail("`:-`")
        bodies: Alternatives = self._disjunction() if self.accept(":-") else [()]
        if not self.accept("."):
            self.fail("`,` or `.`" if bodies[0] else "`:-` or `.`")
        span = self.since(heads[0].span)
        plan = self.separated(self._join_order) if bodies[0] and self.accept(".plan") else ()
        heads = (replace(heads[0], arguments=()),) if compared else heads
        return [Rule(head, compared + body, span, bool(compared), plan) for head in heads for body in bodies]

    def goal(self) -> Alternatives:
        """A body on its own, up to the end."""
        bodies = self._disjunction()
        self.accept(".")
        if self.next.kind != "end":
            self.fail("`,` or the end")
        return bodies

    def _head(self) -> Atom:
        self.skip_annotations()
        return self._atom()

    def _join_order(self) -> JoinOrder:
        start, version = self.next.span, self._whole_number()
        self.expect(":")
        return JoinOrder(version, self.bracketed(self._whole_number), self.since(start))

    def _whole_number(self) -> int:
        if self.next.kind != "number":
            self.fail("a number")
        return _magnitude(self.take(), self.last.span)

    def _count_part(self) -> None:
        self._parts += 1
        if self._parts > MAX_RULE_PARTS:
            message = f"this rule has more than {MAX_RULE_PARTS} literals, operators and brackets"
            raise LoomlogError("limit", message, self.next.span, help="split it into several rules")

    def _disjunction(self, negated: bool = False) -> Alternatives:
        self.skip_annotations()
        before, most = self._parts, self._parts

        def conjunction() -> Alternatives:
            nonlocal most
            self._parts = before  # each alternative ends up in a rule of its own
            result = self._combined(self.separated(lambda: self._literal(negated)), every=not negated)
            most = max(most, self._parts)
            return result

        alternatives = self.separated(conjunction, ";")
        self._parts = most
        return self._combined(alternatives, every=negated)

    def _combined(self, operands: tuple[Alternatives, ...], every: bool) -> Alternatives:
        if len(operands) == 1:
            return operands[0]
        sizes = [len(operand) for operand in operands]
        if (prod(sizes) if every else sum(sizes)) > MAX_ALTERNATIVES:
            message = f"this rule has more than {MAX_ALTERNATIVES:,} alternatives"
            raise LoomlogError("limit", message, self.last.span, help="give a disjunction a relation of its own")
        if every:
            return [sum(choice, ()) for choice in product(*operands)]
        return [body for operand in operands for body in operand]

    def _literal(self, negated: bool) -> Alternatives:
        self._count_part()
        if self.accept("!"):
            return self._literal(not negated)
        if self.next.text == "(" and self.peek(self.bracket_length()).text not in (*_COMPARISONS, *BINDING_POWER):
            self.take()
            group = self._disjunction(negated)
            self.expect(")")
            return group
        if self._at_atom():
            return [(self._atom(negated),)]
        comparison = self._comparison()
        return [(replace(comparison, operator=_OPPOSITE[comparison.operator]) if negated else comparison,)]

    def _at_atom(self) -> bool:
        distance = 1
        while self.peek(distance).text == "." and self.peek(distance + 1).kind == "name":
            distance += 2
        first = self.next
        is_name = first.kind == "name" and first.text not in RESERVED and first.text not in ("true", "false")
        return is_name and self.peek(distance).text == "("

    def _atom(self, negated: bool = False) -> Atom:
        name = self.qualified_name("a rule or a directive")
        arguments = self.bracketed(self._term)
        return Atom(name.text, arguments, self.since(name.span), negated)

    def _comparison(self) -> Comparison:
        first = self.next
        if self.accept("true") or self.accept("false"):
            zero = Constant(0, first.span)
            return Comparison("=" if first.text == "true" else "!=", zero, zero, first.span)
        if first.text in STRING_TESTS:
            pattern, text = self._arguments(self.take(), 2, 2)
            return Comparison(first.text, pattern, text, self.since(first.span))
        left = self._term()
        if self.next.text not in _COMPARISONS:
            self.fail("a comparison")
        return Comparison(self.take().text, left, self._term(), self.since(first.span))

    def _term(self, least_power: int = 0) -> Term:
        start = self.next.span
        term = self._primary()
        while (power := BINDING_POWER.get(self.next.text, -1)) >= least_power:
            self._count_part()
            operator = self.take().text
            right = self._term(power if operator == "^" else power + 1)
            term = Call(operator, (term, right), self.since(start))
        return term

    def _primary(self) -> Term:
        token = self.next
        if token.kind == "name" and token.text not in RESERVED:
            self.take()
            if self.next.text != "(":
                return Variable(token.text, token.span)
            if token.text == "recursive_iteration_cnt":
                unsupported(f"`{token.text}`", token.span)
            raise LoomlogError("datalog-name", f"`{token.text}` is not a functor", token.span)
        if token.kind in ("number", "float", "address"):
            return _number(self.take(), token.span, 1)
        if token.kind == "string":
            text = string_value(self.take())
            self._symbols.setdefault(text, len(self._symbols))
            return Constant(text, token.span, "symbol")
        if self.accept("_"):
            return Wildcard(token.span)
        if self.accept("nil"):
            return Constant(None, token.span)
        if token.text not in _COMPOUND:
            self.fail("a term")
        self._count_part()
        if token.text == "[":
            return Record(self.bracketed(self._term, "[]"), self.since(token.span))
        return self._compound(self.take())

    def _compound(self, first: Token) -> Term:
        match first.text:
            case "(":
                term = self._term()
                self.expect(")")
                return term
            case "as":
                self.expect("(")
                term = self._term()
                self.expect(",")
                return Cast(term, self.qualified_name("a type"), first.span.through(self.expect(")")))
            case "$" if self.next.kind == "name" and self.next.text not in RESERVED:
                branch = self.qualified_name("a branch") if self._at_atom() else self.name("a branch")
                fields = self.bracketed(self._term) if self.next.text == "(" else ()
                return Record(fields, self.since(first.span), branch)
            case "$":
                return Call("autoinc", (), first.span)
            case "@":
                if self.next.text == "@":
                    unsupported("a user-defined aggregate", first.span.through(self.peek(1).span))
                return Call(f"@{self.name('a functor').text}", self.bracketed(self._term), self.since(first.span))
            case "-" if self.next.kind in ("number", "float") and self.peek(1).text != "^":
                return _number(self.take(), self.since(first.span), -1)
            case operator if operator in PREFIX:
                return Call(PREFIX[operator], (self._term(signatures.PREFIX_POWER),), self.since(first.span))
            case functor if functor in signatures.NAMED:
                arity = len(signatures.FIXED[functor].parameters) if functor in signatures.FIXED else 0
                least, most = {"range": (2, 3), "cat": (1, MAX_RULE_PARTS)}.get(functor, (arity, arity))
                return Call(functor, self._arguments(first, least, most), self.since(first.span))
        return self._aggregate_or_extreme(first)

    def _arguments(self, functor: Token, least: int, most: int) -> tuple[Term, ...]:
        arguments = self.bracketed(self._term)
        if not least <= len(arguments) <= most:
            bound = "" if least == most else "at least " if len(arguments) < least else "at most "
            wanted = counted(least if len(arguments) < least else most, "argument")
            message = f"`{functor.text}` takes {bound}{wanted}, not {len(arguments)}"
            raise LoomlogError("datalog-type", message, self.since(functor.span))
        return arguments

    def _aggregate_or_extreme(self, first: Token) -> Term:
        if first.text in ("min", "max") and self.next.text == "(" and self._brackets_hold_a_list():
            return Call(first.text, self._arguments(first, 2, MAX_RULE_PARTS), self.since(first.span))
        target = None if first.text == "count" else self._term()
        self.expect(":")
        if self.accept("{"):
            body, *others = self._disjunction()
            if others:
                help = "give the disjunction a relation of its own"
                unsupported("disjunction inside an aggregate", self.since(first.span), help)
            self.expect("}")
        else:
            body = (self._atom(),)
        return Aggregate(first.text, target, body, self.since(first.span))

    def _brackets_hold_a_list(self) -> bool:
        """Tells the functor `min(a, b)` from the aggregate `min (a + b) * 2 : ...`."""
        depth = 0
        for text in (self.peek(distance).text for distance in range(self.bracket_length())):
            depth += (text in ("(", "[", "{")) - (text in (")", "]", "}"))
            if text == "," and depth == 1:
                return True
        return False


def _number(token: Token, span: Span, sign: int) -> Constant:
    if token.kind == "float":
        return Constant(sign * float(token.text), span, "float")
    if token.kind == "address":
        octets = [int(octet) for octet in token.text.split(".")]
        if max(octets) > 255:
            raise LoomlogError("datalog-syntax", "each part of an IP address is at most 255", span)
        return Constant(int.from_bytes(bytes(octets), signed=True), span)
    return Constant(sign * _magnitude(token, span), span, "unsigned" if token.text.endswith("u") else None)


def _magnitude(token: Token, span: Span) -> int:
    digits = token.text.removesuffix("u")
    if len(digits) > 80 or (value := int(digits, {"0x": 16, "0b": 2}.get(digits[:2], 10))) not in UNSIGNED:
        raise LoomlogError("datalog-type", "this number does not fit in 64 bits", span)
    return value
