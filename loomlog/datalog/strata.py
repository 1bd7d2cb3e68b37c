"""The order in which relations are computed."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import networkx

from loomlog.datalog.checker import CheckedRule
from loomlog.datalog.syntax import Atom, Program, Rule, walk_all
from loomlog.diagnostics import LoomlogError


class Stratum(NamedTuple):
    """Relations that are defined by each other, and their rules."""

    relations: list[str]
    rules: list[CheckedRule]


def stratify(program: Program, rules: Sequence[CheckedRule], wanted: Iterable[str]) -> list[Stratum]:
    """Checks the whole program, and returns only what `wanted` needs."""
    feeds: networkx.DiGraph[str] = networkx.DiGraph()
    feeds.add_nodes_from(program.relations)
    feeds.add_edges_from((atom.relation, rule.head.relation) for _, rule, _ in rules for atom in _atoms(rule))
    condensed = networkx.condensation(feeds)
    component = condensed.graph["mapping"]
    strata = {number: Stratum([], []) for number in networkx.topological_sort(condensed)}
    for name in program.relations:
        strata[component[name]].relations.append(name)
    for checked in rules:
        rule = checked.rule
        strata[component[rule.head.relation]].rules.append(checked)
        for atom in _atoms(rule):
            if component[atom.relation] == component[rule.head.relation] and (atom.negated or atom not in rule.body):
                raise _unstratified(atom, networkx.shortest_path(feeds, rule.head.relation, atom.relation))
    needed = {component[name] for name in wanted}
    for number in reversed(strata):
        if number in needed:
            needed.update(condensed.predecessors(number))
    return [stratum for number, stratum in strata.items() if number in needed and stratum.rules]


def _atoms(rule: Rule) -> Iterator[Atom]:
    return (node for node in walk_all([*rule.body, *rule.head.arguments]) if isinstance(node, Atom))


def _unstratified(atom: Atom, cycle: list[str]) -> LoomlogError:
    through = "negation" if atom.negated else "an aggregate"
    return LoomlogError(
        "datalog-stratification",
        f"`{cycle[0]}` depends on itself through {through}",
        atom.span,
        f"needs all of `{atom.relation}` first",
        notes=["the cycle is " + " needs ".join(f"`{name}`" for name in [cycle[0], *reversed(cycle)])],
    )
