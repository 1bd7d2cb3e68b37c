"""Checks each `.plan`, also where it is not followed.

Soufflé checks one after its own rewrites, which remove rules, plans and atoms, and add atoms. Where they may have
done so, any plan is taken.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from loomlog.datalog.language.strata import groups_of, needs_of, reachable
from loomlog.datalog.syntax import Aggregate, JoinOrder, Program, Rule, positive_atoms, variables, walk
from loomlog.diagnostics import LoomlogError, counted


def faulty_plans(program: Program, groups: Mapping[str, int]) -> Iterator[LoomlogError]:
    faults = [
        (rule, order, cause)
        for rule in program.rules
        for order in rule.plan
        if (cause := _fault_of(order, rule, groups)) and not _is_rewritten(rule, program)
    ]
    live = _live_rules(program) if faults else set()
    for rule, order, cause in faults:
        if rule in live:
            yield LoomlogError("datalog-plan", cause, order.span, help="loomlog needs no `.plan`: you can take it out")


def with_portable_plans(program: Program) -> Program:
    """Without those that Soufflé may refuse."""
    groups = groups_of(needs_of(program.rules))

    def is_portable(rule: Rule) -> bool:
        has_fault = any(_fault_of(order, rule, groups) for order in rule.plan)
        return _versions(rule, groups) > 0 and not has_fault and not _is_rewritten(rule, program)

    rules = [replace(rule, plan=()) if rule.plan and not is_portable(rule) else rule for rule in program.rules]
    return replace(program, rules=rules)


def _versions(rule: Rule, groups: Mapping[str, int]) -> int:
    return sum(groups[atom.relation] == groups[rule.head.relation] for atom in positive_atoms(rule.body))


def _fault_of(order: JoinOrder, rule: Rule, groups: Mapping[str, int]) -> str | None:
    atoms, versions = positive_atoms(rule.body), _versions(rule, groups)
    if not versions:
        return None  # Soufflé 2.5 refuses any plan here, but published programs have them
    if sorted(order.atoms) != [*range(1, len(atoms) + 1)]:
        return f"this rule has {counted(len(atoms), 'positive atom')}, and a plan must number each once, from 1"
    if order.version >= versions:
        return f"this rule has {counted(versions, 'recursive atom')}, so its last version is {versions - 1}"
    return None


def _is_rewritten(rule: Rule, program: Program) -> bool:
    """It is if it has an aggregate or a hint, repeats an atom, or has a part that shares no variable with its head."""
    relations = filter(None, (program.relations.get(atom.relation) for atom in (rule.head, *rule.atoms)))
    if any(relation.qualifiers & {"inline", "magic"} for relation in relations):
        return True
    if any(isinstance(node, Aggregate) for node in walk([rule.head, *rule.body])):
        return True
    if len({"".join(atom.span.text.split()) for atom in rule.atoms}) < len(rule.atoms):
        return True
    neighbours: dict[str, list[str]] = {}
    for names in map(variables, rule.body):
        for name in names:
            neighbours.setdefault(name, []).extend(names)
    return not neighbours.keys() <= reachable(neighbours, variables(rule.body[0] if rule.subsumes else rule.head))


def _live_rules(program: Program) -> set[Rule]:
    """An output needs them, and they read no relation that has neither rules nor an `.input`."""
    inputs, rules, before = program.named_by("input"), program.rules, None
    while rules != before:
        filled, before = {*inputs, *(rule.head.relation for rule in rules)}, rules
        rules = [rule for rule in rules if all(atom.relation in filled for atom in positive_atoms(rule.body))]
    needed = reachable(needs_of(rules), program.named_by("output", "printsize"))
    return {rule for rule in rules if rule.head.relation in needed}
