"""The answers to a goal, as a table, JSON or CSV."""

import json
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.box import SIMPLE_HEAD
from rich.console import Console
from rich.table import Table
from rich.text import Text

from loomlog.datalog.syntax import Variant
from loomlog.diagnostics import Span, counted
from loomlog.files import csv_text
from loomlog.questions.names import Part
from loomlog.questions.session import Answers
from loomlog.questions.wording import written
from loomlog.render import plain

LEAST_WIDTH = 30
_LARGEST_TABLE = 500  # rich takes about a millisecond for a row


class _Unknown:
    """The cell of a place that is not known. None would be `nil`."""

    def __str__(self) -> str:
        return ""


_UNKNOWN = _Unknown()


def _cell(value: Any) -> str:
    return str(value) if isinstance(value, str | Part | _Unknown) else written(value)


def with_places(answers: Answers) -> Answers:
    """With `X.line` and `X.origin` after each variable `X` that can hold an op, a block or a value."""

    def placed(value: Any) -> tuple[Any, ...]:
        line, origin = (value.line, value.origin) if isinstance(value, Part) else (None, None)
        return value, line or _UNKNOWN, str(origin) if origin else _UNKNOWN

    holds_parts = [name in answers.of_parts for name in answers.variables]
    variables = [
        column
        for name, is_placed in zip(answers.variables, holds_parts, strict=True)
        for column in ((name, f"{name}.line", f"{name}.origin") if is_placed else (name,))
    ]
    rows = [
        tuple(
            cell
            for value, is_placed in zip(row, holds_parts, strict=True)
            for cell in (placed(value) if is_placed else (value,))
        )
        for row in answers.rows
    ]
    return replace(answers, variables=variables, rows=rows)


def line_of(span: Span) -> str:
    return plain(span.source.line(span.position[0]).strip())


def excerpt_of(span: Span, room: int) -> str:
    """The line, or as much as fits from where `span` starts."""
    (number, column), line = span.position, line_of(span)
    if len(line) > room and (before := span.source.line(number)[: column - 1].lstrip()) and len(before) > room // 3:
        line = f"...{line[len(plain(before)) :]}"
    return line if len(line) <= room else f"{line[: room - 3]}..."


def _quoted(node: Part, room: int) -> str:
    origin = plain(f"{Path(node.origin.file).name}:{node.origin.line}: ")[-room // 2 :] if node.origin else ""
    return origin + (excerpt_of(node.span, room - len(origin)) if node.span else "")


def show_answers(console: Console, answers: Answers, most: int | None = None) -> None:
    """Where one column has ops and there is room, their lines are beside them."""
    if not answers.variables or not answers.rows:
        console.print(Text("yes" if answers.rows else "no answers" if answers.variables else "no"))
        return
    shown, header = answers.rows[:most], list(answers.variables)
    rows = [[plain(_cell(value)) for value in row] for row in shown]
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    ops = [at for at in range(len(header)) if all(isinstance(row[at], Part) and row[at].kind == "Op" for row in shown)]
    if len(ops) == 1 and (room := console.width - sum(widths) - 3 * len(widths)) >= LEAST_WIDTH:
        header.append("")
        for cells, row in zip(rows, shown, strict=True):
            cells.append(_quoted(row[ops[0]], room))
    if len(rows) > _LARGEST_TABLE:
        lines = ("   ".join(map(str.ljust, cells, [*widths, 0])).rstrip() for cells in (header, *rows))
        console.file.write("".join(f"{line}\n" for line in lines))
    else:
        table = Table(box=SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for name in header:
            table.add_column(Text(name), overflow="fold", style=None if name else "dim")
        for cells in rows:
            table.add_row(*map(Text, cells))
        console.print(table)
    total = counted(len(answers.rows), "answer")
    console.print(Text(total if len(shown) == len(answers.rows) else f"the first {len(shown)} of {total}", "dim"))


def _as_json(value: Any) -> Any:
    if value is _UNKNOWN:
        return None
    if isinstance(value, float) and not math.isfinite(value):  # JSON has no such numbers
        return str(value)
    if isinstance(value, Variant):
        return {value.branch: _as_json(value.fields)}
    return list(map(_as_json, value)) if isinstance(value, tuple) else value.name if isinstance(value, Part) else value


def answers_as_json(answers: Answers) -> str:
    objects = (json.dumps({name: _as_json(value) for name, value in row.items()}) for row in answers.as_dicts())
    return "[" + ",".join(f"\n  {each}" for each in objects) + "\n" * bool(answers.rows) + "]\n"


def answers_as_csv(answers: Answers) -> str:
    """A negative number is no formula."""
    rows = ([value if isinstance(value, int | float) else _cell(value) for value in row] for row in answers.rows)
    return ",".join(answers.variables) + "\n" + csv_text(rows)
