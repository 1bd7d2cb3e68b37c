"""What the `datalog` command tells people besides results: warnings, progress and the profile."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import starmap

from loomlog.datalog.execution.database import Cost, Progress
from loomlog.datalog.machine import library
from loomlog.datalog.syntax import Program
from loomlog.diagnostics import Diagnostic, Label, Span, counted

_MOST_SLOWEST, _MOST_LARGEST = 25, 10


def empty_relations(program: Program, excused: Iterable[str] = ()) -> Iterator[Diagnostic]:
    return starmap(_always_empty, _first_uses_of_empty(program, excused))


def stored_empty_relations(program: Program, identity: str) -> Iterator[Diagnostic]:
    """With a warm cache, it looks at nothing but the program's sources."""

    def find() -> list[tuple[str, int, int, int]]:
        return [(name, program.sources.index(span.source), *span[1:]) for name, span in _first_uses_of_empty(program)]

    for name, source, start, end in library.cached(("empty", identity), find):
        yield _always_empty(name, Span(program.sources[source], start, end))


def _first_uses_of_empty(program: Program, excused: Iterable[str] = ()) -> Iterator[tuple[str, Span]]:
    filled = {*excused, *program.named_by("input"), *(rule.head.relation for rule in program.rules)}
    for rule in program.rules:
        for atom in rule.atoms:
            if atom.relation not in filled:
                filled.add(atom.relation)
                yield atom.relation, atom.span


def _always_empty(relation: str, use: Span) -> Diagnostic:
    message = f"`{relation}` is always empty: it has no rule, no fact and no `.input`"
    return Diagnostic("warning", "datalog-empty", message, [Label(use)])


def profile_tables(costs: Sequence[Cost], is_whole: bool) -> str:
    """The rules by time, and the first few by tuples where there are too many to take in at a glance."""
    slowest = sorted(costs, key=lambda cost: (-cost.seconds, -cost.rows))
    shown = len(slowest) if is_whole else _MOST_SLOWEST
    text = _table(slowest[:shown])
    if rest := slowest[shown:]:
        seconds = sum(cost.seconds for cost in rest)
        text += f"and {counted(len(rest), 'more rule')} in {seconds:.3f} s; a file or a pipe gets them all\n"
    if len(costs) > _MOST_LARGEST:
        text += "\nmost new tuples:\n" + _table(sorted(slowest, key=lambda cost: -cost.rows)[:_MOST_LARGEST])
    return text


def _table(costs: Sequence[Cost]) -> str:
    from loomlog.render import plain

    rows = [(f"{cost.seconds:.3f}", f"{cost.rows:,}", cost.relation, plain(str(cost.span))) for cost in costs]
    rows.insert(0, ("seconds", "new tuples", "relation", "rule"))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "".join(f"{a:>{widths[0]}}  {b:>{widths[1]}}  {c:{widths[2]}}  {d}\n" for a, b, c, d in rows)


def progress_text(progress: Progress) -> str:
    rounds = f", iteration {progress.rounds:,}" * (progress.rounds > 1)
    return f"{progress.relation} has {counted(progress.rows, 'tuple')}{rounds} ({progress.span})"
