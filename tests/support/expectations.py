"""Holds a small input to the goals in its comments: `//` in MLIR, `;` in LLVM IR, and either in assembly.

    // flags: --assume-noalias           how the file is read, as for `loomlog query`
    // expect: may_alias(%a, %b)         the goal has an answer
    // expect-not: effect(@below, _)     the goal has none

`%a`, `^entry` and a global `@g` are those of the function that the comment is in, or right above. As in MLIR's own
tests, `@+N` and `@-N` count lines from the comment, so `@+0` is the op beside it, and `@above` and `@below` are the
nearest lines of code. They go wherever a line number does, as in `^scf.for@above`.
"""

import math
import re
import shlex
from difflib import get_close_matches
from typing import NamedTuple

import click

from loomlog.cli import options
from loomlog.diagnostics import LoomlogError, Source
from loomlog.inputs import Input
from loomlog.questions.goals import tokens_of
from loomlog.questions.names import REFERENCE
from loomlog.questions.session import lowered_subject
from support.asking import session_of

COMMENT_MARKERS = {".mlir": "//", ".ll": ";", ".s": ";|//"}

_DIRECTIVES = ("expect", "expect-not", "flags")
_STRING_OR_RELATIVE_LINE = re.compile(r'"(?:[^"\\]|\\.)*"|@(?P<offset>[+-][0-9]+|above\b|below\b)')
_MOST_ROWS_SHOWN = 10


class Directive(NamedTuple):
    line: int
    name: str
    text: str


class Function(NamedTuple):
    name: str
    first_line: int
    last_line: int


class AnnotatedFile:
    """The directives of a file, and which of its lines have code."""

    def __init__(self, path):
        marker = f"(?:{COMMENT_MARKERS[path.suffix]})"
        self.lines = dict(enumerate(path.read_text().split("\n"), 1))
        self.code_lines = [number for number, line in self.lines.items() if re.split(marker, line)[0].strip()]
        self.directives, self.misspelt = [], []
        for number, line in self.lines.items():
            if found := re.search(rf"{marker}\s*({'|'.join(_DIRECTIVES)}):(.*)", line):
                self.directives.append(Directive(number, found[1], found[2].strip()))
            elif any(_resembles_directive(comment.strip()) for comment in re.split(f"{marker}|#", line)[1:]):
                self.misspelt.append(number)

    def with_absolute_lines(self, goal, line):
        def absolute(found):
            if not found["offset"]:
                return found[0]
            if found["offset"] == "above":
                return f"@{max((each for each in self.code_lines if each < line), default=line)}"
            if found["offset"] == "below":
                return f"@{min((each for each in self.code_lines if each > line), default=line)}"
            return f"@{line + int(found['offset'])}"

        return _STRING_OR_RELATIVE_LINE.sub(absolute, goal)

    def function_at(self, line, functions):
        """None between functions, where a name must be one that only one function has."""
        previous = max((each for each in self.code_lines if each <= line), default=0)
        following = line
        while following not in self.code_lines and self.lines.get(following, "").strip():
            following += 1
        around = (f for f in functions if following == f.first_line or f.first_line <= previous <= f.last_line)
        return max(around, key=lambda function: function.first_line, default=None)


def _resembles_directive(comment):
    """A slip must not turn an expectation into prose."""
    label = re.match(r"\W*([\w -]+):", comment)
    return bool(
        re.search(r"^\W*(expect([-_ ]?not)?|flags)\b|\bexpect(-not)?:|^[\w-]+:\s*!?\w+\(", comment, re.IGNORECASE)
        or (label and get_close_matches(label[1].lower(), _DIRECTIVES, cutoff=0.75))
    )


@click.command(add_help_option=False)
@click.option("--lowered", is_flag=True)
@options.level
@options.settings
@click.pass_obj
def _open(request, lowered, level, settings):
    given = Input(request["path"], settings)
    request["session"] = session_of(lowered_subject(given, level) if lowered else given.subject(level))


def _session(path, flags):
    request = {"path": str(path)}
    with _open.make_context("flags", shlex.split(flags), obj=request) as context:
        _open.invoke(context)
    return request["session"]


def _functions(session):
    """Ops are numbered in the order of the text, so a function ends with the last op before the next one."""
    rows, names = session.observed.rows, session.names
    starts = sorted(function for function, _ in rows["function"])
    ends = [max(op for op, _ in rows["opcode"] if op < following) for following in [*starts, math.inf][1:]]
    return [
        Function(names.function(start), names.node(start).line, names.node(end).line)
        for start, end in zip(starts, ends, strict=True)
    ]


def _scoped(goal, function, functions):
    """With the function before each name that says nothing of where it is."""
    for token in reversed(tokens_of(Source("<goal>", goal))):
        parts = REFERENCE.fullmatch(token.text) if token.kind == "name" else None
        if parts and not (parts["function"] or parts["line"] or any(token.text == each.name for each in functions)):
            goal = f"{goal[: token.span.start]}{function.name}::{goal[token.span.start :]}"
    return goal


def _described(diagnostic):
    return "; ".join(filter(None, [diagnostic.message, *diagnostic.notes, diagnostic.help]))


def _found(answers):
    if not answers.variables:
        return "it holds"
    rows = [", ".join(f"{name} = {value}" for name, value in row.items()) for row in answers.as_dicts()]
    more = [f"and {len(rows) - _MOST_ROWS_SHOWN} more"] * (len(rows) > _MOST_ROWS_SHOWN)
    return "\n    ".join(["it holds for", *rows[:_MOST_ROWS_SHOWN], *more])


def _problem(expectation, file, session, functions):
    try:
        goal = file.with_absolute_lines(expectation.text, expectation.line)
        if function := file.function_at(expectation.line, functions):
            goal = _scoped(goal, function, functions)
        answers = session.query(goal)
    except LoomlogError as error:
        return _described(error.diagnostic)
    if expectation.name == "expect":
        return None if answers.rows else "it does not hold"
    return _found(answers) if answers.rows else None


def failures(path):
    """One message for each comment of the file that is wrong, or that the rules do not bear out."""
    file = AnnotatedFile(path)
    for line in file.misspelt:
        yield f"{path}:{line}: this comment is not quite `expect:`, `expect-not:` or `flags:`"
    flags = [each for each in file.directives if each.name == "flags"]
    expectations = [each for each in file.directives if each.name != "flags"]
    if not expectations:
        yield f"{path}:1: the file expects nothing"
        return
    try:
        session = _session(path, " ".join(each.text for each in flags))
    except click.UsageError as error:
        yield f"{path}:{flags[0].line}: {error.format_message()}"
        return
    except LoomlogError as error:
        yield str(error) if error.diagnostic.labels else f"{path}:1: {error}"
        return
    functions = _functions(session)
    for each in expectations:
        if problem := _problem(each, file, session, functions):
            yield f"{path}:{each.line}: {each.name}: {each.text}\n  {problem}"
