"""Turns a rule into nested loops, and picks the index that each loop uses."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import count
from math import prod
from typing import NamedTuple

from loomlog.datalog.language.grounding import pattern_leaves
from loomlog.datalog.planning.bounds import order_by_bounds
from loomlog.datalog.planning.ordering import JoinOrder, Statistics, most_bound
from loomlog.datalog.planning.steps import (
    Bind,
    Fold,
    Generate,
    Lookup,
    Order,
    Scan,
    Step,
    Test,
    Unpack,
    binds,
    is_full_scan,
    may_fault,
    with_cuts,
)
from loomlog.datalog.syntax import (
    Aggregate,
    Atom,
    Call,
    Constant,
    Literal,
    Record,
    Rule,
    Term,
    Variable,
    Wildcard,
    calls,
    positive_atoms,
    variables,
    walk,
    walk_all,
    with_parts,
)

_MAKE_SYMBOLS = ("cat", "substr", "to_string")
_ASSUMED_ROWS = 10_000  # of a relation that is still to grow


class Plan(NamedTuple):
    steps: list[Step]
    row: list[Term]
    has_choice: bool  # other sizes could give another plan


class _Context(NamedTuple):
    growing: Collection[str]
    is_repeated: bool
    statistics: Statistics | None
    uses: Counter[str]
    numbers: Iterator[int]
    choices: list[list[Atom]]  # the atoms that sizes may put in another order


def plan_rule(rule: Rule, growing: Collection[str], delta: Atom | None, statistics: Statistics | None) -> Plan:
    """`growing` names the relations of the rule's own stratum. `delta` matches only their newest rows."""
    uses = Counter(node.name for node in walk_all([rule.head, *rule.body]) if isinstance(node, Variable))
    context = _Context(growing, bool(delta), statistics, uses, count(), [])
    plan = _plan(rule, context, delta, starts_from_delta=True)
    if delta and (for_each_new_row := _full_scans(plan)[1:]):
        # As in `p(x), r(x / 2)`, a key may follow from the other atoms, which no key of theirs follows from.
        written = _plan(rule, context, delta, starts_from_delta=False)
        plan = written if _is_better(_full_scans(written), for_each_new_row, context) else plan
        return plan._replace(has_choice=True)
    return plan


def _full_scans(plan: Plan) -> list[str]:
    return [step.relation for step in plan.steps if isinstance(step, Scan) and is_full_scan(step)]


def _is_better(for_each_iteration: Sequence[str], for_each_new_row: Sequence[str], context: _Context) -> bool:
    """Nothing says how many rows an iteration will have, so only a very small cost for each row is accepted."""
    if len(for_each_iteration) > len(for_each_new_row):
        return False
    if not context.statistics or any(name in context.growing for name in for_each_new_row):
        return True
    rows = context.statistics.rows
    has_known_cost = not any(name in context.growing for name in for_each_iteration)
    once = prod(map(rows, for_each_iteration)) if has_known_cost else _ASSUMED_ROWS
    return prod(map(rows, for_each_new_row)) ** 2 > once


def _plan(rule: Rule, context: _Context, delta: Atom | None, starts_from_delta: bool) -> Plan:
    planner, first = _Planner(context, set()), delta if starts_from_delta else None
    planner.add([literal for literal in rule.body if literal is not first], delta)
    row = [planner.flatten(term) for term in rule.head.arguments]
    steps = planner.finish(first and planner.flatten_atom(first), may_reorder=first is delta)
    first_loop = next((step for step in steps if isinstance(step, (Scan, Generate))), None)
    if isinstance(first_loop, Scan) and not first_loop.order:
        first_loop.is_source = True
    if not calls([rule.head, *rule.body], "autoinc"):
        steps = list(with_cuts(steps, variables(*row)))
    return Plan(steps, row, bool(context.choices))


class _Planner:
    """Plans one scope. Filters run as early as they can, and loops start as late as they can."""

    def __init__(self, context: _Context, bound: set[str], counts_rows: bool = False) -> None:
        self.context, self._bound = context, bound
        self._counts_rows = counts_rows  # every matching row is a solution of its own, as under `count`
        self._steps: list[Step] = []
        self._atoms: list[Atom] = []
        self._delta: Atom | None = None
        self._tests: list[Test] = []
        self._computed: dict[str, Aggregate | Call] = {}  # the variables that stand for aggregates and ranges

    def add(self, body: Sequence[Literal], delta: Atom | None = None) -> None:
        for literal in body:
            if isinstance(literal, Atom):
                self._atoms.append(self.flatten_atom(literal))
                if literal is delta:
                    self._delta = self._atoms[-1]
            else:
                left, right = self.flatten(literal.left), self.flatten(literal.right)
                self._tests.append(Test(literal.operator, left, right, literal.primitive))

    def flatten(self, term: Term) -> Term:
        """Puts a variable in the place of each aggregate, range and wildcard."""
        if isinstance(term, (Variable, Constant)):
            return term
        term = with_parts(term, self.flatten)
        if isinstance(term, Aggregate) or (isinstance(term, Call) and term.functor == "range"):
            result = self._fresh(term)
            self._computed[result.name] = term
            return result
        return self._fresh(term) if isinstance(term, Wildcard) else term

    def flatten_atom(self, atom: Atom) -> Atom:
        arguments: list[Term] = []
        for term in atom.arguments:
            if isinstance(term, Variable) and self.context.uses[term.name] == 1:
                term = Wildcard(term.span)
            elif not isinstance(term, (Variable, Constant, Wildcard)) or variables(term) & variables(*arguments):
                value, term = self.flatten(term), self._fresh(term)
                self._tests.append(Test("=", term, value))
            arguments.append(term)
        return replace(atom, arguments=tuple(arguments))

    def _fresh(self, term: Term) -> Variable:
        return Variable(f"'{next(self.context.numbers)}", term.span)

    def _do(self, step: Step) -> None:
        self._steps.append(step)
        self._bound.update(binds(step))

    def finish(self, delta: Atom | None = None, may_reorder: bool = True) -> list[Step]:
        """With `delta`, it starts from the new rows of that atom."""
        if delta:
            self._delta = delta
            while self._fold():
                pass
            self._scan(delta)
        preferred = self._order_from_sizes(delta) if may_reorder else None
        while self._atoms or self._tests or self._computed:
            if self._test(eagerly=True) or self._look_up() or self._fold():
                continue
            candidates = positive_atoms(self._atoms)
            if preferred:
                candidates = [atom for atom in preferred if atom in candidates][:1]
            best = most_bound(candidates, self._bound) if candidates else None
            if (best and variables(best) & self._bound) or not (self._test(eagerly=False) or self._generate()):
                assert best, "every variable is grounded"
                self._atoms.remove(best)
                self._order_by_bounds(self._scan(best))
        return self._steps

    def _order_from_sizes(self, delta: Atom | None) -> list[Atom] | None:
        atoms = positive_atoms(self._atoms)
        if len(atoms) < 2:
            return None
        self.context.choices.append(atoms)
        if not self.context.statistics:
            return None
        sources = [({name}, variables(term)) for name, term in self._computed.items()]
        for test in self._tests:
            for unknown, known in ((test.left, test.right), (test.right, test.left)):
                if test.operator == "=" and test.primitive != "float":
                    sources.append((_solvable(unknown), variables(known) | variables(unknown) - _solvable(unknown)))

        def closure(bound: frozenset[str]) -> frozenset[str]:
            while more := {name for names, needed in sources if needed <= bound for name in names} - bound:
                bound |= more
            return bound

        runs_once = not self.context.is_repeated and not self._bound
        return JoinOrder(self.context.statistics, closure, runs_once).cheaper(atoms, self._bound, delta)

    def _is_known(self, term: Term) -> bool:
        return not isinstance(term, Wildcard) and variables(term) <= self._bound

    def _leads_to_atom(self, names: set[str]) -> bool:
        """Whether a value for these variables could, through equations, be the key of a loop that is to come."""
        names, equations = names - self._bound, [variables(t.left, t.right) for t in self._tests if t.operator == "="]
        while more := {name for linked in equations if linked & names for name in linked} - self._bound - names:
            names |= more
        return bool(names & variables(*positive_atoms(self._atoms)))

    def _test(self, eagerly: bool) -> bool:
        """What may fault waits for whatever might guard it. What is costly, and no help to a join, waits to the end."""
        is_last = not eagerly and not positive_atoms(self._atoms)
        for test in self._tests:
            if not (step := self._step_for(test)):
                continue
            nodes = list(walk([test.left, test.right]))
            can_fault = any(map(may_fault, nodes))
            is_costly = can_fault or (isinstance(step, Bind) and any(map(allocates, walk([step.term]))))
            if calls([test.left, test.right], "autoinc"):
                waits = not is_last or any(self._is_ready(term) for term in self._computed.values())
            else:
                is_premature = is_costly and not is_last and binds(step) and not self._leads_to_atom(set(binds(step)))
                waits = bool(is_premature) or (can_fault and eagerly)
            if not waits:
                self._tests.remove(test)
                self._do(step)
                if isinstance(step, Unpack):
                    self._match_fields(test, step)
                return True
        return False

    def _step_for(self, test: Test) -> Step | None:
        if test.operator == "=":
            for unknown, known in ((test.left, test.right), (test.right, test.left)):
                if self._is_known(known) and (step := self._solve(unknown, known, test.primitive)):
                    return step
        return test if self._is_known(test.left) and self._is_known(test.right) else None

    def _solve(self, unknown: Term, known: Term, primitive: str) -> Step | None:
        """Also solves `x + 1 = known`, so that a join on `x + 1` has an index from either side."""
        if isinstance(unknown, Record):
            return Unpack(known, [self._fresh(field).name for field in unknown.arguments])
        if self._is_known(unknown):
            return None
        if isinstance(unknown, Variable):
            # Equal floats can have different bits, so such a variable is left to its atom.
            is_left = primitive == "float" and unknown.name in variables(*positive_atoms(self._atoms))
            return None if is_left or unknown.name in self._computed else Bind(unknown.name, known)
        if isinstance(unknown, Call) and unknown.functor in ("+", "-") and unknown.primitive != "float":
            (left, right), adds = unknown.arguments, unknown.functor == "+"
            if self._is_known(right):
                return self._solve(left, Call("-" if adds else "+", (known, right), known.span), primitive)
            if self._is_known(left):
                return self._solve(right, Call("-", (known, left) if adds else (left, known), known.span), primitive)
        return None

    def _match_fields(self, test: Test, unpack: Unpack) -> None:
        """These come first and in order, so a branch's tag is tested before its fields are trusted."""
        pattern = test.right if unpack.record is test.left else test.left
        assert isinstance(pattern, Record)
        pairs = zip(unpack.fields, pattern.arguments, strict=True)
        self._tests[:0] = [Test("=", Variable(name, field.span), field) for name, field in pairs]

    def _key(self, atom: Atom) -> dict[int, Term]:
        return {column: term for column, term in enumerate(atom.arguments) if self._is_known(term)}

    def _look_up(self) -> bool:
        for atom in self._atoms:
            if variables(atom) <= self._bound:
                key = self._key(atom)
                if atom.negated or not self._counts_rows or len(key) == len(atom.arguments):
                    self._atoms.remove(atom)
                    if atom is self._delta:
                        self._scan(atom)
                    else:
                        self._do(Lookup(atom.relation, key, atom.negated, 0 < len(key) == len(atom.arguments)))
                    return True
        return False

    def _scan(self, atom: Atom) -> Scan:
        key = self._key(atom)
        names = {c: term.name for c, term in enumerate(atom.arguments) if isinstance(term, Variable) and c not in key}
        self._do(scan := Scan(atom.relation, key, names, only_new=atom is self._delta))
        return scan

    def _order_by_bounds(self, scan: Scan) -> None:
        before = self._bound - set(scan.binds.values())
        if before and (order := order_by_bounds(scan, self._tests, before)):
            scan.order = replace(order, in_runs=scan.relation in self.context.growing and not scan.only_new)

    def _is_ready(self, term: Aggregate | Call) -> bool:
        return variables(term) <= self._bound

    def _generate(self) -> bool:
        for name, call in self._computed.items():
            is_due = not positive_atoms(self._atoms) or self._leads_to_atom({name})
            if isinstance(call, Call) and self._is_ready(call) and is_due:
                del self._computed[name]
                self._do(Generate(name, call))
                return True
        return False

    def _fold(self) -> bool:
        for name, aggregate in self._computed.items():
            if isinstance(aggregate, Aggregate) and self._is_ready(aggregate):
                del self._computed[name]
                self._do(self._plan_aggregate(name, aggregate))
                return True
        return False

    def _plan_aggregate(self, name: str, aggregate: Aggregate) -> Fold:
        is_extreme = aggregate.function in ("min", "max")
        inner = _Planner(self.context, set(self._bound), counts_rows=not is_extreme)
        inner.add(aggregate.body)
        target = aggregate.target and inner.flatten(aggregate.target)
        steps = inner.finish(may_reorder=not is_extreme)
        outermost = next((step for step in steps if isinstance(step, (Scan, Generate))), None)
        is_worth_sorting = is_extreme and aggregate.primitive != "float" and (self._bound or self.context.is_repeated)
        stops_at_first = False
        if is_worth_sorting and isinstance(target, Variable) and isinstance(outermost, Scan):
            for column, variable in outermost.binds.items():
                order = outermost.order or Order(column, [], aggregate.primitive)
                if variable == target.name and (order.column, order.primitive) == (column, aggregate.primitive):
                    outermost.order, stops_at_first = replace(order, descending=aggregate.function == "max"), True
        return Fold(name, aggregate.function, aggregate.primitive, target, steps, aggregate.captured, stops_at_first)


def _solvable(term: Term) -> set[str]:
    """Roughly, the variables that `_solve` can give values to."""
    if isinstance(term, Call) and term.functor in ("+", "-") and len(names := variables(term)) == 1:
        return names
    return {leaf.name for leaf in pattern_leaves([term]) if isinstance(leaf, Variable)}


def allocates(node: Term | Literal) -> bool:
    return isinstance(node, Record) or (isinstance(node, Call) and node.functor in _MAKE_SYMBOLS)
