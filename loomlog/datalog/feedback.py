"""What the `datalog` command tells people besides results: warnings, progress and the profile."""

from collections.abc import Iterable, Iterator, Sequence

from loomlog.datalog.execution.database import Cost, Progress
from loomlog.datalog.syntax import Program
from loomlog.diagnostics import Diagnostic, Label, counted


def empty_relations(program: Program, excused: Iterable[str] = ()) -> Iterator[Diagnostic]:
    filled = {*excused, *program.named_by("input"), *(rule.head.relation for rule in program.rules)}
    for rule in program.rules:
        for atom in rule.atoms:
            if atom.relation not in filled:
                filled.add(atom.relation)
                message = f"`{atom.relation}` is always empty: it has no rule, no fact and no `.input`"
                yield Diagnostic("warning", "datalog-empty", message, [Label(atom.span)])


def profile_table(costs: Sequence[Cost]) -> str:
    from loomlog.render import plain

    rows = [
        (f"{cost.seconds:.3f}", f"{cost.rows:,}", cost.relation, plain(str(cost.span)))
        for cost in sorted(costs, key=lambda cost: -cost.seconds)
    ]
    rows.insert(0, ("seconds", "new tuples", "relation", "rule"))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "".join(f"{a:>{widths[0]}}  {b:>{widths[1]}}  {c:{widths[2]}}  {d}\n" for a, b, c, d in rows)


def progress_text(progress: Progress) -> str:
    rounds = f", iteration {progress.rounds:,}" * (progress.rounds > 1)
    return f"{progress.relation} has {counted(progress.rows, 'tuple')}{rounds} ({progress.span})"
