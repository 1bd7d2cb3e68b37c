"""What the driver must know of a planned pass, whether it is interpreted or compiled."""

from collections.abc import Iterable

from loomlog.datalog.planning.clauses import Clause, effectful_calls
from loomlog.datalog.planning.enumeration import numbers_values
from loomlog.datalog.planning.passes import Pass
from loomlog.datalog.planning.plan import Plan
from loomlog.datalog.planning.steps import Fold, Scan
from loomlog.datalog.schedule import Job, Operand
from loomlog.datalog.syntax import positive_atoms


def job_for(item: Pass, plan: Plan, function: str, operands: Iterable[Operand], probed: Iterable[str]) -> Job:
    rule = item.clause.rule
    source = next((step for step in plan.steps if isinstance(step, Scan) and step.is_source), None)
    return Job(
        function,
        item.clause.number,
        rule.head.relation,
        tuple(operands),
        source.relation if source else None,
        bool(source and source.only_new),
        None if item.delta is None else item.recursive_atoms[item.delta].relation,
        tuple(dict.fromkeys(atom.relation for atom in positive_atoms(rule.body))),
        item.needs_old_rows,
        tuple(probed),
        may_be_shared=_may_be_shared(item.clause, plan),
    )


def _may_be_shared(clause: Clause, plan: Plan) -> bool:
    """Threads go through the source in any order, and may repeat a part of it."""
    outermost = next((step for step in plan.steps if isinstance(step, (Scan, Fold))), None)
    if not (isinstance(outermost, Scan) and outermost.is_source and plan.row) or clause.claims:
        return False
    return not (clause.is_observed and numbers_values(plan)) and not effectful_calls(clause.rule)
