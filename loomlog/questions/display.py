"""Answers and explanations for people and for scripts. All goes through `Text`, so nothing is read as markup."""

from __future__ import annotations

import csv
import io
import json
import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.box import SIMPLE_HEAD
from rich.console import Console
from rich.table import Table
from rich.text import Text

from loomlog.datalog.syntax import Variant
from loomlog.diagnostics import Diagnostic, Label, Span, counted
from loomlog.files import escaped
from loomlog.questions.names import Node
from loomlog.questions.session import Answers
from loomlog.questions.wording import written
from loomlog.render import plain, render

if TYPE_CHECKING:
    from loomlog.questions.causes import Cause
    from loomlog.questions.explanation import Explanation, Step

_STYLES = {"missing": "yellow", "false": "bold red", "attempt": "italic", "folded": "italic", "given": "green"}
_PREFIXES = {"absent": "!", "missing": "no ", "false": "fails: "}
_INTERNAL_PREFIXES = {"missing": "not so: ", "false": "but "}
_MOST_CAUSES = 4
_LEAST_WIDTH = 30
_LARGEST_TABLE = 500  # rich takes about a millisecond for a row


def _cell(value: Any) -> str:
    return str(value) if isinstance(value, str | Node) else written(value)


def _line(span: Span) -> str:
    return plain(span.source.line(span.position[0]).strip())


def _excerpt(span: Span, room: int) -> str:
    """The line, or as much as fits from where `span` starts."""
    (number, column), line = span.position, _line(span)
    if len(line) > room and (before := span.source.line(number)[: column - 1].lstrip()) and len(before) > room // 3:
        line = f"...{line[len(plain(before)) :]}"
    return line if len(line) <= room else f"{line[: room - 3]}..."


def _quoted(node: Node, room: int) -> str:
    origin = plain(f"{Path(node.origin.file).name}:{node.origin.line}: ")[-room // 2 :] if node.origin else ""
    return origin + (_excerpt(node.span, room - len(origin)) if node.span else "")


def show_answers(console: Console, answers: Answers, most: int | None = None) -> None:
    """Where one column has ops and there is room, their lines are beside them."""
    if not answers.variables or not answers.rows:
        console.print(Text("yes" if answers.rows else "no answers" if answers.variables else "no"))
        return
    shown, header = answers.rows[:most], list(answers.variables)
    rows = [[plain(_cell(value)) for value in row] for row in shown]
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    ops = [at for at in range(len(header)) if all(isinstance(row[at], Node) and row[at].kind == "Op" for row in shown)]
    if len(ops) == 1 and (room := console.width - sum(widths) - 3 * len(widths)) >= _LEAST_WIDTH:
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
    if isinstance(value, Variant):
        return {value.branch: _as_json(value.fields)}
    return list(map(_as_json, value)) if isinstance(value, tuple) else value.name if isinstance(value, Node) else value


def answers_as_json(answers: Answers) -> str:
    objects = (json.dumps({name: _as_json(value) for name, value in row.items()}) for row in answers.as_dicts())
    return "[" + ",".join(f"\n  {each}" for each in objects) + "\n" * bool(answers.rows) + "]\n"


def answers_as_csv(answers: Answers) -> str:
    def cell(value: Any) -> str:
        """A spreadsheet would run text that starts like a formula."""
        is_formula = isinstance(value, str | Node) and str(value).startswith(tuple("=+-@\t\r"))
        return "'" * is_formula + escaped(_cell(value)).replace("\t", "\\t").replace("\n", "\\n")

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([answers.variables, *(map(cell, row) for row in answers.rows)])
    return text.getvalue()


def explanation_as_json(explanation: Explanation) -> str:
    def place(span: Span) -> dict[str, object]:
        return {"file": span.source.name, "line": span.position[0], "text": _line(span)}

    def stated(cause: Cause) -> dict[str, object]:
        places = [{**place(label.span), "label": label.text} for label in cause.labels]
        words = {"kind": cause.kind, "text": cause.text, "consequence": cause.consequence, "help": cause.help}
        return {**words, "places": places}

    def described(step: Step) -> dict[str, object]:
        optional = {
            "rule": step.rule,
            "source": step.source and place(step.source),
            "meaning": step.meaning,
            "cut": step.is_cut,
            "repeat": step.is_repeat,
            "internal": step.is_internal,
        }
        present = {key: value for key, value in optional.items() if value}
        return {"kind": step.kind, "text": step.text, **present, "steps": list(map(described, step.steps))}

    top = {"holds": explanation.holds, "because": explanation.because, "matches": explanation.matches}
    causes = {"causes": list(map(stated, explanation.causes)), "help": explanation.help}
    return json.dumps({**top, **causes, "step": described(explanation.step)}, indent=2) + "\n"


def explanation_as_text(explanation: Explanation) -> str:
    console = Console(file=(text := io.StringIO()), width=80, color_system=None)
    show_explanation(console, explanation, "pass `full=True`")
    return text.getvalue()


def show_explanation(console: Console, explanation: Explanation, how_to_see_all: str) -> None:
    step, holds, causes = explanation.step, explanation.holds, explanation.causes
    shown, has_tree = causes if explanation.is_full else causes[:_MOST_CAUSES], explanation.is_full or not causes

    def paragraph(text: str | None, style: str = "") -> Iterator[Text]:
        return (Text(line, style) for line in _wrapped(plain(text or ""), console.width))

    notes = [f"This is the first of {explanation.matches:,} facts that match."] * (explanation.matches > 1)
    notes += [f"To see {counted(len(causes) - len(shown), 'more cause')}, {how_to_see_all}."] * (causes != shown)
    notes += [f"A step with `...` has reasons too: ask about it, or {how_to_see_all}."] * (has_tree and _has_cut(step))
    lines = [*paragraph(f"{step.text} {'holds' if holds else 'does not hold'}", "bold")]
    lines += _cause_lines(shown)
    if not causes:
        lines += paragraph(step.meaning if holds else f"because {explanation.because}" * bool(step.steps))
    if has_tree:
        lines += [Text(), *_lines(console, step, "", "", set())]
    lines += [*[Text()] * bool(notes), *(line for note in notes for line in paragraph(note, "dim"))]
    console.print(Text("\n").join(lines), soft_wrap=True)


def _cause_lines(causes: Sequence[Cause]) -> Iterator[Text]:
    """As in a diagnostic, no sentence is wrapped, so that a script can look for it."""
    labels: dict[Span, str] = {}
    for cause in causes:
        yield Text(plain(f"{'because' if cause is causes[0] else 'and'} {cause.text}"))
        if cause.consequence:
            yield Text(plain(f"  so {cause.consequence}"))
        for span, text in cause.labels:
            known = labels.get(span, "")
            labels[span] = known if text in known else f"{known}; {text}".removeprefix("; ")
    _headline, *source = render(Diagnostic("remark", "question", "", list(starmap(Label, labels.items())))).split("\n")
    yield from source
    for advice in dict.fromkeys(cause.help for cause in causes if cause.help):
        yield Text.assemble(("help", "bold cyan"), f": {plain(advice)}")


def _wrapped(text: str, room: int) -> list[str]:
    """Not inside a symbol. The text is plain, so it has no NUL of its own."""
    joined = re.sub(r'"[^"]*"', lambda symbol: symbol[0].replace(" ", "\0"), text)
    return [line.replace("\0", " ") for line in textwrap.wrap(joined, room, break_on_hyphens=False)]


def _has_cut(step: Step) -> bool:
    return step.is_cut or any(map(_has_cut, step.steps))


def _lines(console: Console, step: Step, lead: str, indent: str, quoted: set[str]) -> Iterator[Text]:
    source = step.source and f"{Path(step.source.source.name).name}:{step.source.position[0]}"
    place, below = plain(step.rule or source or ""), indent + ("│ " if step.steps else "  ")
    prefix = (_INTERNAL_PREFIXES if step.is_internal else _PREFIXES).get(step.kind, "")
    text = prefix + plain(step.text) + " ..." * step.is_cut + " (as elsewhere)" * step.is_repeat
    room = max(_LEAST_WIDTH, console.width - len(below))
    first, *others = _wrapped(text, room)
    lines = [(lead, first), *((below, part) for part in others)]
    if place and len("".join(lines[-1])) + 2 + len(place) > console.width:
        lines.append((below, ""))
    for number, (start, part) in enumerate(lines, 1):
        end = place.rjust(console.width - len(start + part)) if number == len(lines) and place else ""
        yield Text.assemble((start, "dim"), (part, _STYLES.get(step.kind, "")), (end, "dim"))
    if step.source and source and (excerpt := _excerpt(step.source, _LEAST_WIDTH * 2)) + source not in quoted:
        quoted.add(excerpt + source)
        margin = f"{below}{step.source.position[0]} | "
        yield Text.assemble((margin, "dim"), (_excerpt(step.source, len(below) + room - len(margin)), "cyan"))
    for each in step.steps:
        is_last = each is step.steps[-1]
        yield from _lines(
            console, each, indent + ("└ " if is_last else "├ "), indent + ("  " if is_last else "│ "), quoted
        )
