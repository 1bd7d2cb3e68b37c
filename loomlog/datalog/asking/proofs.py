"""Finds a rule and premises for a fact after the run, so that the run itself records nothing."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from loomlog.datalog.asking.conditions import ANY, Bindings, Condition, Fact, Form, fact_of
from loomlog.datalog.asking.model import Goal, Model
from loomlog.datalog.language.strata import components
from loomlog.datalog.stated import stated_row
from loomlog.datalog.syntax import Atom, Comparison, Row, Rule, Variable, Wildcard, positive_atoms

_LEVELS_BETWEEN_BULK_LOOKUPS = 12


class Instance(NamedTuple):
    """Some conditions of a rule, and values that make them true."""

    form: Form
    conditions: Sequence[Condition]
    values: Bindings

    @property
    def premises(self) -> list[Fact]:
        return [fact_of(atom, self.values) for atom in positive_atoms(each.literal for each in self.conditions)]


_Waiting = dict[Fact, list[tuple[Fact, Instance, dict[Fact, None]]]]  # by a premise that has no proof yet


class Prover:
    """For one state of a model. Following `derivation` from premise to premise never leads in a circle."""

    def __init__(self, model: Model) -> None:
        self.model = model
        groups = components(model.needs, model.program.relations)
        self.stratum = {name: number for number, group in enumerate(groups) for name in group}
        self._forms: dict[Rule, Form] = {}
        self._inputs: dict[str, Collection[Row]] = {}
        self._stated: dict[str, dict[Row | None, Rule]] = {}
        self._chosen: dict[Fact, Instance] = {}

    def form(self, rule: Rule) -> Form:
        if rule not in self._forms:
            self._forms[rule] = Form(rule, self.model.types)
        return self._forms[rule]

    def forms(self, relation: str) -> list[Form]:
        """Of the rules that are more than a plain fact."""
        rules = (rule for rule in self.model.rules[relation] if not rule.subsumes)
        return [self.form(rule) for rule in rules if stated_row(rule, self.model.types) is None]

    def is_input(self, fact: Fact) -> bool:
        if fact.relation not in self._inputs:
            self._inputs[fact.relation] = set(self.model.facts.get(fact.relation, ()))
        return fact.row in self._inputs[fact.relation]

    def matches(self, pattern: Fact, one: bool = False) -> list[Fact]:
        span, types = self.model.program.relations[pattern.relation].name.span, self.model.types
        columns = {f"c{at}": type for at, type in enumerate(types.columns[pattern.relation])}
        known = {name: cell for name, cell in zip(columns, pattern.row, strict=True) if cell is not ANY}
        atom = Atom(pattern.relation, tuple(Variable(name, span) for name in columns), span)
        goal = Goal([atom], columns, span, {name: columns[name] for name in known}, one)
        return [Fact(pattern.relation, row[1:]) for row in self.model.solve(goal, [tuple(known.values())])]

    def instances(
        self, form: Form, conditions: Sequence[Condition], known: Sequence[Bindings], one_each: bool
    ) -> Iterator[tuple[int, Instance]]:
        """Each with the position of the values that it extends. All of those are for the same variables."""
        goal = form.goal(conditions, known[0], one_each)
        for position, *row in self.model.solve(goal, [tuple(values.values()) for values in known]):
            yield position, Instance(form, conditions, dict(zip(goal.wanted, row, strict=True)))

    def support(self, form: Form, condition: Condition, result: str, values: Bindings) -> list[Instance]:
        """What an aggregate went through. For `min` and `max`, only a row that has the result."""
        aggregate, conditions = condition.aggregates[result], form.inner[result]
        known = {name: values[name] for name in sorted(aggregate.captured)}
        is_extreme = aggregate.function in ("min", "max") and result in values
        if is_extreme and aggregate.target:
            reached = Comparison("=", aggregate.target, Variable(result, aggregate.span), aggregate.span)
            conditions, known = [*conditions, Condition((), reached, in_head=True)], {**known, result: values[result]}
        found = [instance for _, instance in self.instances(form, conditions, [known], is_extreme)]
        if not aggregate.distinct:
            return found
        written = positive_atoms(aggregate.body)
        hidden = {term.span for atom in written for term in atom.arguments if isinstance(term, Wildcard)}
        atoms = positive_atoms(each.literal for each in conditions)
        unnamed = {t.name for atom in atoms for t in atom.arguments if isinstance(t, Variable) and t.span in hidden}
        return list({tuple(v for k, v in each.values.items() if k not in unnamed): each for each in found}.values())

    def derivation(self, fact: Fact) -> Instance | None:
        """None for an input, and for what no rule shows: a pair of an `eqrel`, or a result of `autoinc`.

        The search goes back breadth first through the fact's own stratum, so a recursive proof is a low one.
        """
        if self.is_input(fact):
            return None
        waiting: _Waiting = defaultdict(list)
        frontier, seen, levels = [fact], {fact}, count(1)
        while frontier and fact not in self._chosen:
            for found in self._candidates(frontier):
                self._propagate(found, waiting)
            earlier, frontier = frontier[0], [premise for premise in waiting if premise not in seen]
            if frontier and next(levels) % _LEVELS_BETWEEN_BULK_LOOKUPS == 0:
                frontier += [each for each in self._alike(earlier, frontier[0]) if each not in seen]
            frontier = list(dict.fromkeys(frontier))
            seen.update(frontier)
        return self._chosen.get(fact)

    def _propagate(self, found: Iterable[tuple[Fact, Instance]], waiting: _Waiting) -> None:
        """Chooses each instance whose premises have proofs, and then those that waited for its fact."""
        ready = []
        for head, instance in found:
            inside = [each for each in instance.premises if self.stratum[each.relation] == self.stratum[head.relation]]
            unproved = dict.fromkeys(each for each in inside if each not in self._chosen and not self.is_input(each))
            for premise in unproved:
                waiting[premise].append((head, instance, unproved))
            ready += [(head, instance)] * (not unproved)
        for proved, reason in ready:
            if self._chosen.setdefault(proved, reason) is reason:
                for head, instance, unproved in waiting.pop(proved, ()):
                    del unproved[proved]
                    ready += [(head, instance)] * (not unproved)

    def _alike(self, fact: Fact, premise: Fact) -> list[Fact]:
        """A long chain tends to keep some columns. Taking all such facts at once saves a goal for each link."""
        pairs = zip(fact.row, premise.row, strict=True) if fact.relation == premise.relation else ()
        kept = tuple(a if a == b else ANY for a, b in pairs)
        return self.matches(Fact(fact.relation, kept)) if any(cell is not ANY for cell in kept) else []

    def chain_below(self, fact: Fact) -> list[Fact]:
        """The facts that it rests on, for as long as each rests on just one other of its stratum."""
        chain, stratum = [fact], self.stratum[fact.relation]
        while instance := self.derivation(chain[-1]):
            inside = [each for each in instance.premises if self.stratum[each.relation] == stratum]
            if len(inside) != 1:
                break
            chain += inside
        return chain[1:]

    def _candidates(self, facts: Sequence[Fact]) -> Iterator[list[tuple[Fact, Instance]]]:
        """Lazily, so that a fact which has been proved meanwhile is not tried with further rules."""
        for relation in dict.fromkeys(fact.relation for fact in facts):
            here = [fact for fact in facts if fact.relation == relation]
            if relation not in self._stated:
                self._stated[relation] = {stated_row(r, self.model.types): r for r in self.model.rules[relation]}
            stated = self._stated[relation]
            yield [(fact, Instance(self.form(stated[fact.row]), (), {})) for fact in here if fact.row in stated]
            for form in sorted(self.forms(relation), key=self._is_recursive):
                if here := [fact for fact in here if fact not in self._chosen]:
                    known = [dict(zip(form.columns, fact.row, strict=True)) for fact in here]
                    found = self.instances(form, form.conditions, known, one_each=not self._is_recursive(form))
                    yield [(here[position], instance) for position, instance in found]

    def _is_recursive(self, form: Form) -> bool:
        stratum = self.stratum[form.rule.head.relation]
        return any(self.stratum[atom.relation] == stratum for atom in positive_atoms(form.rule.body))
