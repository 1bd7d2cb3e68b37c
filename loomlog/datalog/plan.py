"""Turns a rule into nested loops: picks the join order, and the index that each loop uses."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from loomlog.datalog.checker import CheckedRule, bare
from loomlog.datalog.syntax import (
    Aggregate,
    Atom,
    Call,
    Comparison,
    Constant,
    Literal,
    Term,
    Variable,
    Wildcard,
    variables,
    walk,
    walk_all,
)

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "=", "!=": "!="}


@dataclass
class Order:
    """Visit rows in the order of one column, between bounds such as `("<", term)`."""

    column: int
    bounds: list[tuple[str, Term]]
    descending: bool = False


@dataclass
class Scan:
    """A loop over the rows whose `key` columns have the given values."""

    relation: str
    key: dict[int, Term]
    binds: dict[int, str]
    delta: bool = False
    order: Order | None = None
    distinct: bool = False  # skip rows that differ only in the columns left out


@dataclass
class Lookup:
    relation: str
    key: dict[int, Term]
    negated: bool


@dataclass
class Test:
    operator: str
    left: Term
    right: Term
    on_symbols: bool = False


@dataclass
class Bind:
    variable: str
    term: Term


@dataclass
class Fold:
    variable: str
    function: str
    target: Term | None
    steps: list[Step]
    first_wins: bool


Step = Scan | Lookup | Test | Bind | Fold


@dataclass
class Plan:
    number: int
    steps: list[Step]
    relation: str
    row: list[Term]


def plan_rule(checked: CheckedRule, growing: Collection[str], delta: Atom | None) -> Plan:
    """`growing` names the relations of the rule's own stratum. `delta` matches only their newest rows."""
    rule = checked.rule
    uses = Counter(node.name for node in walk_all([rule.head, *rule.body]) if isinstance(node, Variable))
    planner = _Planner(_Context(checked.symbol_comparisons, growing, uses, count()), set())
    planner.add([literal for literal in rule.body if literal is not delta])
    row = [planner.flatten(term) for term in rule.head.arguments]
    if delta:
        planner.scan(planner.flatten_atom(delta)).delta = True
    return Plan(checked.number, planner.finish(), rule.head.relation, row)


@dataclass
class _Context:
    symbol_comparisons: frozenset[Comparison]
    growing: Collection[str]
    uses: Counter[str]
    numbers: Iterator[int]


@dataclass
class _Planner:
    """Plans one scope. Filters run as early as they can, and loops start as late as they can."""

    context: _Context
    bound: set[str]
    counts_rows: bool = False  # every matching row is a solution of its own, as under `count`
    distinct: bool = False
    steps: list[Step] = field(default_factory=list)
    atoms: list[Atom] = field(default_factory=list)
    tests: list[Test] = field(default_factory=list)
    aggregates: dict[str, Aggregate] = field(default_factory=dict)

    def add(self, body: Sequence[Literal]) -> None:
        for literal in body:
            if isinstance(literal, Atom):
                self.atoms.append(self.flatten_atom(literal))
            else:
                on_symbols = literal in self.context.symbol_comparisons
                self.tests.append(
                    Test(literal.operator, self.flatten(literal.left), self.flatten(literal.right), on_symbols)
                )

    def flatten(self, term: Term) -> Term:
        """Drops casts, and puts a variable in the place of each aggregate."""
        term = bare(term)
        if isinstance(term, Call):
            return replace(term, arguments=tuple(map(self.flatten, term.arguments)))
        if isinstance(term, Aggregate):
            result = self._fresh(term)
            self.aggregates[result.name] = term
            return result
        return term

    def flatten_atom(self, atom: Atom) -> Atom:
        arguments: list[Term] = []
        for term in map(self.flatten, atom.arguments):
            if isinstance(term, Variable) and self.context.uses[term.name] == 1 and not self.distinct:
                term = Wildcard(term.span)
            elif (
                isinstance(term, Call)
                or variables(term) & variables(*arguments)
                or variables(term) & self.aggregates.keys()
            ):
                term = self._equal_to(term)
            arguments.append(term)
        return replace(atom, arguments=tuple(arguments))

    def _fresh(self, term: Term) -> Variable:
        return Variable(f"'{next(self.context.numbers)}", term.span)

    def _equal_to(self, term: Term) -> Variable:
        variable = self._fresh(term)
        self.tests.append(Test("=", variable, term))
        return variable

    def finish(self) -> list[Step]:
        # A division waits for whatever might rule out a zero divisor.
        while self.atoms or self.tests or self.aggregates:
            if self._test(divides=False) or self._look_up() or self._fold():
                continue
            candidates = [atom for atom in self.atoms if not atom.negated]
            best = max(candidates, key=lambda atom: len(variables(atom) & self.bound), default=None)
            if (best and variables(best) & self.bound) or not self._test(divides=True):
                assert best, "every variable is grounded"
                self.atoms.remove(best)
                self._order_by_bounds(self.scan(best))
        return self.steps

    def _is_known(self, term: Term) -> bool:
        return not isinstance(term, Wildcard) and variables(term) <= self.bound

    def _test(self, divides: bool) -> bool:
        for test in self.tests:
            if divides == (_may_fault(test.left) or _may_fault(test.right)) and (step := self._settle(test)):
                self.tests.remove(test)
                self.steps.append(step)
                return True
        return False

    def _settle(self, test: Test) -> Step | None:
        if self._is_known(test.left) and self._is_known(test.right):
            return test
        for unknown, known in ((test.left, test.right), (test.right, test.left)):
            if test.operator == "=" and self._is_known(known) and (step := self._solve(unknown, known)):
                self.bound.add(step.variable)
                return step
        return None

    def _solve(self, unknown: Term, known: Term) -> Bind | None:
        """Also solves `x + 1 = known`, so that a join on `x + 1` has an index from either side."""
        if isinstance(unknown, Variable):
            return None if unknown.name in self.aggregates else Bind(unknown.name, known)
        if isinstance(unknown, Call) and unknown.functor in ("+", "-"):
            left, right = unknown.arguments
            if self._is_known(right):
                return self._solve(left, Call("-" if unknown.functor == "+" else "+", (known, right), known.span))
            if self._is_known(left):
                return self._solve(
                    right, Call("-", (known, left) if unknown.functor == "+" else (left, known), known.span)
                )
        return None

    def _key(self, atom: Atom) -> dict[int, Term]:
        return {column: term for column, term in enumerate(atom.arguments) if self._is_known(term)}

    def _look_up(self) -> bool:
        for atom in self.atoms:
            key = self._key(atom)
            repeats = self.counts_rows and not atom.negated and len(key) < len(atom.arguments)
            if variables(atom) <= self.bound and not repeats:
                self.atoms.remove(atom)
                self.steps.append(Lookup(atom.relation, key, atom.negated))
                return True
        return False

    def scan(self, atom: Atom) -> Scan:
        key = self._key(atom)
        binds = {c: term.name for c, term in enumerate(atom.arguments) if isinstance(term, Variable) and c not in key}
        scan = Scan(atom.relation, key, binds, distinct=self.distinct and len(key) + len(binds) < len(atom.arguments))
        self.steps.append(scan)
        self.bound.update(binds.values())
        return scan

    def _order_by_bounds(self, scan: Scan) -> None:
        if scan.relation in self.context.growing or scan.distinct:
            return
        before = self.bound - set(scan.binds.values())
        for column, name in scan.binds.items():
            bounds = [
                (operator, limit)
                for test in self.tests
                for term, operator, limit in (
                    (test.left, test.operator, test.right),
                    (test.right, _MIRRORED[test.operator], test.left),
                )
                if isinstance(term, Variable) and term.name == name and operator[0] in "<>" and not test.on_symbols
                if variables(limit) <= before and not _may_fault(limit)
            ]
            if before and len(bounds) > (len(scan.order.bounds) if scan.order else 0):
                scan.order = Order(column, bounds)

    def _fold(self) -> bool:
        for name, aggregate in self.aggregates.items():
            if aggregate.captured <= self.bound:
                del self.aggregates[name]
                self.steps.append(self._plan_aggregate(name, aggregate))
                self.bound.add(name)
                return True
        return False

    def _plan_aggregate(self, name: str, aggregate: Aggregate) -> Fold:
        distinct = aggregate.function == "sum" and _sums_distinct_bindings(aggregate)
        counts_rows = aggregate.function in ("count", "sum") and not distinct
        inner = _Planner(self.context, set(self.bound), counts_rows, distinct)
        inner.add(aggregate.body)
        target = inner.flatten(aggregate.target) if aggregate.target else None
        steps = inner.finish()
        first_wins = False
        outermost = next((step for step in steps if isinstance(step, Scan)), None)
        if aggregate.function in ("min", "max") and isinstance(target, Variable) and outermost:
            for column, variable in outermost.binds.items():
                if variable == target.name and (outermost.order is None or outermost.order.column == column):
                    bounds = outermost.order.bounds if outermost.order else []
                    outermost.order = Order(column, bounds, descending=aggregate.function == "max")
                    first_wins = True
        return Fold(name, aggregate.function, target, steps, first_wins)


def _may_fault(term: Term) -> bool:
    return any(
        isinstance(call, Call)
        and call.functor in ("/", "%")
        and not (isinstance(divisor := call.arguments[1], Constant) and divisor.value != 0)
        for call in walk([term])
    )


def _sums_distinct_bindings(aggregate: Aggregate) -> bool:
    """Soufflé sums over the rows of one plain atom, but otherwise over the values of the named variables."""
    atoms = [literal for literal in aggregate.body if isinstance(literal, Atom) and not literal.negated]
    names = [node.name for node in walk(atoms) if isinstance(node, Variable)]
    nested = sum(isinstance(node, Aggregate) for node in walk_all([aggregate])) > 1
    return len(atoms) > 1 or nested or len(names) > len(set(names))
