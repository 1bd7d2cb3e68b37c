"""`expect:` and `expect-not:`. A name such as `%a` is that of the function that the comment is in, or right above."""

import math
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from loomlog.diagnostics import Diagnostic, Label, LoomlogError, Source
from loomlog.expectations.comments import RELATIVE_LINE, Comments, Directive, failure
from loomlog.questions.goals import tokens_of
from loomlog.questions.names import REFERENCE
from loomlog.questions.session import Answers, Session

_STRING_OR_RELATIVE_LINE = re.compile(rf'"(?:[^"\\]|\\.)*"|@(?P<relative>{RELATIVE_LINE})')
_MOST_ROWS_SHOWN = 10


class _Function(NamedTuple):
    name: str
    first_line: int
    last_line: int


def goal_failures(comments: Comments, session: Session) -> Iterator[Diagnostic]:
    """With the warnings about the goals."""
    functions = list(_functions(session))
    for expectation in comments.named("expect", "expect-not"):
        try:
            answers = session.query(_as_asked(expectation, comments, functions))
        except LoomlogError as error:
            yield replace(error.diagnostic, labels=[Label(expectation.span)])
            continue
        yield from (replace(each, labels=[Label(expectation.span)]) for each in answers.remarks)
        if expectation.name == "expect" and not answers.rows:
            yield failure("this goal does not hold", expectation.span)
        elif expectation.name == "expect-not" and answers.rows:
            yield failure("this goal holds", expectation.span, *_rows(answers))


def _as_asked(expectation: Directive, comments: Comments, functions: Sequence[_Function]) -> str:
    def absolute(found: re.Match[str]) -> str:
        return f"@{comments.line_from(expectation.line, found['relative'])}" if found["relative"] else found[0]

    goal = _STRING_OR_RELATIVE_LINE.sub(absolute, expectation.text)
    function = _function_at(expectation.line, comments, functions)
    return _scoped(goal, function, functions) if function else goal


def _functions(session: Session) -> Iterator[_Function]:
    """Ops are numbered in the order of the text, so a function ends with the last op before the next one."""
    rows, names = session.observed.rows, session.names
    starts, ops = (sorted(int(op) for op, _ in rows[name]) for name in ("function", "opcode"))
    for start, following in zip(starts, [*starts, math.inf][1:], strict=True):
        first, last = names.node(start), names.node(ops[at - 1] if (at := bisect_left(ops, following)) else start)
        if first and first.line and last and last.line:
            yield _Function(first.name, first.line, last.line)


def _function_at(line: int, comments: Comments, functions: Sequence[_Function]) -> _Function | None:
    """None between functions, where a name must be one that only one function has."""
    previous, following = comments.line_from(line + 1, "above"), comments.line_from(line - 1, "below")
    is_attached = following >= line and all(comments.source.line(each).strip() for each in range(line, following))
    around = (
        each
        for each in functions
        if (is_attached and following == each.first_line) or each.first_line <= previous <= min(line, each.last_line)
    )
    return max(around, key=lambda function: function.first_line, default=None)


def _scoped(goal: str, function: _Function, functions: Sequence[_Function]) -> str:
    """With the function before each name that says nothing of where it is."""
    for token in reversed(tokens_of(Source("<goal>", goal))):
        parts = REFERENCE.fullmatch(token.text) if token.kind == "name" else None
        if parts and not (parts["function"] or parts["line"] or any(token.text == each.name for each in functions)):
            goal = f"{goal[: token.span.start]}{function.name}::{goal[token.span.start :]}"
    return goal


def _rows(answers: Answers) -> list[str]:
    rows = ["for " + ", ".join(f"{name} = {value}" for name, value in row.items()) for row in answers.as_dicts() if row]
    return rows[:_MOST_ROWS_SHOWN] + [f"and {len(rows) - _MOST_ROWS_SHOWN:,} more"] * (len(rows) > _MOST_ROWS_SHOWN)
