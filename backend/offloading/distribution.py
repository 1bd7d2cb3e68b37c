"""Loop distribution: a copy of a loop for each group of its statements."""

from collections import defaultdict

from xdsl.ir import Operation, SSAValue

from loomlog.backend.analysis import Conclusions
from loomlog.frontend.mlir.builder import Builder, Copies, erase
from loomlog.frontend.mlir.places import replace_uses

Statement = Operation | SSAValue


def distribute(found: Conclusions) -> bool:
    """Each copy loses the statements of the others. What only those needed is then dead."""
    groups: dict[Operation, dict[Statement, set[Statement]]] = defaultdict(lambda: defaultdict(set))
    for loop, _, group, statement in found["distributed"]:
        groups[loop][group].add(statement)
    for loop, own in groups.items():
        effects = {
            statement for statements in own.values() for statement in statements if isinstance(statement, Operation)
        }
        for statements in own.values():
            Builder.before(loop).clone(loop, copies := Copies())
            for other in effects - statements:
                discard(copies.ops[other])
            for result in statements.intersection(loop.results):
                assert isinstance(result, SSAValue)
                replace_uses(result, copies.values[result])
        erase(loop)
    return bool(groups)


def discard(op: Operation) -> None:
    """Only what is about to be dead takes its results."""
    for result in op.results:
        replace_uses(result, Builder.before(op).poison(result.type))
    erase(op)
