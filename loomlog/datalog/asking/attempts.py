"""How near each rule comes to giving a fact that does not hold."""

from collections.abc import Sequence
from typing import NamedTuple

from loomlog.datalog.asking.conditions import ANY, Bindings, Condition, Fact, Form, fact_of, literals_of
from loomlog.datalog.asking.proofs import Instance, Prover
from loomlog.datalog.language.grounding import grounded_by
from loomlog.datalog.syntax import Atom, Constant, Variable, positive_atoms, variables

_MOST_ATTEMPTS = 4


class Attempt(NamedTuple):
    """`met` has the conditions that can be true together. With its values, none of `failed` is."""

    met: Instance
    failed: Sequence[Condition]
    untried: int  # conditions that need values from those that failed

    @property
    def successes(self) -> int:
        return sum(not each.in_head for each in self.met.conditions)

    @property
    def failures(self) -> int:
        return len(self.failed) + self.untried


class Failures:
    def __init__(self, prover: Prover) -> None:
        self._prover, self._nearest = prover, dict[Fact, list[Attempt]]()

    def nearest(self, pattern: Fact) -> list[Attempt]:
        """The rule that meets the largest share of its conditions, and the few that are about as near."""
        if pattern not in self._nearest:
            found = attempts(self._prover, pattern)
            near = [e for e in found if e.failures <= found[0].failures and e.successes >= found[0].successes - 1]
            self._nearest[pattern] = near[:_MOST_ATTEMPTS]
        return self._nearest[pattern]

    def closeness(self, tried: Attempt, lookahead: int = 2) -> float:
        """The share of its conditions that is met. A missing fact counts by how near its own rules come."""
        atoms = positive_atoms(each.literal for each in tried.failed if lookahead)
        missing = [self.nearest(fact_of(atom, tried.met.values)) for atom in atoms]
        partly = sum(max((self.closeness(each, lookahead - 1) for each in near), default=0) for near in missing)
        return (tried.successes + partly) / max(1, tried.successes + tried.failures)


def attempts(prover: Prover, pattern: Fact) -> list[Attempt]:
    """One for each rule whose head could fit, the nearest first."""
    found = []
    for form in prover.forms(pattern.relation):
        if _fits(form.rule.head, pattern):
            known = {name: cell for name, cell in zip(form.columns, pattern.row, strict=True) if cell is not ANY}
            found.append(attempt(prover, form, form.conditions, known))
    return sorted(found, key=lambda each: (each.failures / max(1, each.failures + each.successes), each.failures))


def _fits(head: Atom, pattern: Fact) -> bool:
    values: dict[str, object] = {}
    known = [(term, cell) for term, cell in zip(head.arguments, pattern.row, strict=True) if cell is not ANY]
    return all(term.value == cell for term, cell in known if isinstance(term, Constant)) and all(
        values.setdefault(term.name, cell) == cell for term, cell in known if isinstance(term, Variable)
    )


def attempt(prover: Prover, form: Form, conditions: Sequence[Condition], known: Bindings) -> Attempt:
    """Takes on one condition after another, outward from what is known, and passes over those that cannot be met."""
    met, failed, remaining = Instance(form, [], known), [], list(conditions)
    lost: set[str] = set()  # the variables that only a failed condition could give values to
    while condition := _next(met, remaining, lost):
        remaining.remove(condition)
        if found := next(prover.instances(form, [*met.conditions, condition], [known], one_each=True), None):
            met = found[1]
        else:
            failed.append(condition)
            lost |= variables(*literals_of([condition])) - met.values.keys()
    in_order = [each for each in conditions if each in met.conditions]
    return Attempt(met._replace(conditions=in_order), failed, sum(not each.in_head for each in remaining))


def _next(met: Instance, remaining: Sequence[Condition], lost: set[str]) -> Condition | None:
    """Tests come last, so that a test takes the blame, and not an atom that it left without a match."""

    def priority(condition: Condition) -> tuple[bool, bool, int]:
        literal, names = condition.literal, variables(condition.literal) - condition.aggregates.keys()
        is_atom, known = isinstance(literal, Atom) and not literal.negated, names & met.values.keys()
        # A variable of a declared type, such as an identifier, narrows an atom more than a plain symbol does.
        weight = sum(1 + (type.name != type.primitive) for name in known if (type := met.form.types.get(name)))
        return condition.in_head or (not isinstance(literal, Atom) and known != names), is_atom, weight

    def is_ready(condition: Condition) -> bool:
        literals = literals_of([condition])
        names = variables(*literals)
        return not names & lost and names <= grounded_by(literals, met.values)

    return max(filter(is_ready, remaining), key=priority, default=None)
