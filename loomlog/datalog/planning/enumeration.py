"""The order of a rule's matches, where a program can see it.

A `choice-domain` keeps the first row, and `ord` tells which symbol or record was made first. A rule that can affect
either goes through its matches as Soufflé does: atom by atom as planned, and through each relation in the order of its
columns' words. That does not depend on sizes, on threads or on what is cached.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from loomlog.datalog.language.strata import Needs, reachable
from loomlog.datalog.planning.clauses import AnyClause
from loomlog.datalog.planning.plan import Plan, allocates
from loomlog.datalog.planning.steps import Bind, Order, Scan
from loomlog.datalog.schedule import Stage, Symbol
from loomlog.datalog.syntax import Call, Program, Row, Rule, positive_atoms, walk


def observed_relations(program: Program, needs: Needs) -> set[str]:
    """Those with a choice or with a rule that calls `ord`, and all that they need."""
    roots = [name for name, relation in program.relations.items() if relation.choice_domains]
    roots += [rule.head.relation for rule in program.rules for call in rule.calls if call.functor == "ord"]
    return reachable(needs, roots)


def is_observed(clause: AnyClause, observed: Collection[str]) -> bool:
    """The copy of a relation's facts never is: those are taken as they are written."""
    return clause.head in observed and clause.number >= 0


def constants_in_order(stages: Sequence[Stage], stated: Mapping[str, Sequence[Row]]) -> list[str]:
    """Soufflé numbers those of the rules that it runs, and takes the strata by name."""
    groups = [
        (name, [value for row in rows for value in row if isinstance(value, str)]) for name, rows in stated.items()
    ]
    for stage in stages:
        operands = (operand for job in (*stage.once, *stage.repeated) for operand in job.operands)
        groups.append((min(stage.growing, default=""), [each.text for each in operands if isinstance(each, Symbol)]))
    return [*dict.fromkeys(text for _, texts in sorted(groups, key=lambda group: group[0]) for text in texts)]


def numbers_values(plan: Plan) -> bool:
    """Whether it may make a symbol or a record."""
    terms = [*plan.row, *(step.term for step in plan.steps if isinstance(step, Bind))]
    return any(allocates(node) or (isinstance(node, Call) and node.functor.startswith("@")) for node in walk(terms))


def as_planned(rule: Rule, version: int | None) -> Rule:
    """With its atoms in the order of its `.plan` for that pass, as no sizes will come to mend a bad one."""
    atoms = positive_atoms(rule.body)
    for each, numbers, _ in rule.plan:
        if each == version and sorted(numbers) == [*range(1, len(atoms) + 1)]:  # inlining may have changed them
            others = (literal for literal in rule.body if literal not in atoms)
            return replace(rule, body=(*(atoms[number - 1] for number in numbers), *others))
    return rule


def in_order(plan: Plan, growing: Collection[str]) -> Plan:
    """The old rows of a relation that grows stay as they came: to sort them in each iteration would be quadratic."""

    def ordered(scan: Scan) -> Scan:
        if not scan.binds or (scan.relation in growing and not scan.only_new):
            return scan
        first = next(column for column in range(len(scan.key) + 1) if column not in scan.key)
        order = replace(scan.order or Order(first, [], "number"), breaks_ties=True)
        return replace(scan, order=order, is_source=False)

    return Plan([ordered(step) if isinstance(step, Scan) else step for step in plan.steps], plan.row, has_choice=False)
