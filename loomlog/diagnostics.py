"""Source text, places in it, and messages about those places, as plain data."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

from loomlog.dependencies import note_unrepeatable

SEVERITIES = ("error", "warning", "remark")  # the gravest first
MAX_ERRORS = 50
_MOST_LABELS = 5
_MAY_NOT_RECUR = ("system", "file", "limit", "tool", "worker", "interrupted", "internal")


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    text: str = field(repr=False)  # or the `repr` of each span, diagnostic and explanation would hold it all

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(newline.end() for newline in re.finditer("\n", self.text))]

    def position(self, offset: int) -> tuple[int, int]:
        """The line and column of `offset`, both from 1."""
        line = bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1

    def offset(self, line: int) -> int:
        return self._line_starts[line - 1]

    def line(self, number: int) -> str:
        start = self.offset(number)
        end = self.text.find("\n", start)
        return self.text[start:] if end < 0 else self.text[start:end]


class AbsentSource(Source):
    """A file that is missing or has changed. It has no text, but an offset still tells a line and a column."""

    COLUMNS = 1 << 16  # LLVM keeps no higher one

    def position(self, offset: int) -> tuple[int, int]:
        line, column = divmod(offset, self.COLUMNS)
        return line + 1, column + 1

    def offset(self, line: int) -> int:
        return (line - 1) * self.COLUMNS


class Span(NamedTuple):
    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def position(self) -> tuple[int, int]:
        return self.source.position(self.start)

    def through(self, last: Span) -> Span:
        return Span(self.source, self.start, last.end) if last.source is self.source else self

    def __str__(self) -> str:
        line, column = self.position
        return f"{self.source.name}:{line}:{column}"


class Label(NamedTuple):
    span: Span
    text: str = ""


class Frame(NamedTuple):
    """A line of Triton, HIP or OpenCL, as debug information names it. A column of 0 is none."""

    folder: str
    file: str
    line: int
    column: int
    checksum: str = ""  # the file's MD5 when it was compiled, if that is known

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Diagnostic:
    """One cause, one message. The first label is the primary place; the others show the cause.

    That place is in `function`, and is charged to `origin`, in the user's own code.
    """

    severity: Literal["error", "warning", "remark"]
    code: str
    message: str
    labels: Sequence[Label] = ()
    notes: Sequence[str] = ()
    help: str | None = None
    function: str | None = None
    origin: Frame | None = None

    def __str__(self) -> str:
        place = f"{self.labels[0].span}: " if self.labels else ""
        return f"{place}{self.severity}[{self.code}]: {self.message}"


class LoomlogError(Exception):
    """The input was refused, or could not be run."""

    def __init__(
        self,
        code: str,
        message: str,
        span: Span | None = None,
        label: str = "",
        *,
        related: Iterable[Label] = (),
        notes: Sequence[str] = (),
        help: str | None = None,
    ) -> None:
        labels = [Label(span, label)] if span else []
        self.diagnostic = Diagnostic("error", code, message, [*labels, *related], notes, help)
        self.others: Sequence[Diagnostic] = ()  # further refusals that were found together with it
        super().__init__(str(self.diagnostic))
        if code in _MAY_NOT_RECUR:
            note_unrepeatable()

    @classmethod
    def of(cls, diagnostic: Diagnostic, *others: Diagnostic) -> LoomlogError:
        notes, help = diagnostic.notes, diagnostic.help
        error = cls(diagnostic.code, diagnostic.message, related=diagnostic.labels, notes=notes, help=help)
        error.others = others
        return error

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return [self.diagnostic, *self.others]

    @property
    def is_about_input(self) -> bool:
        """Otherwise the machine, a file or the rules failed, and going on without the result would hide that."""
        code = self.diagnostic.code
        return code not in ("system", "file", "rules", "facts", "souffle") and not code.startswith("datalog-")

    def __reduce__(self) -> tuple[object, ...]:
        return LoomlogError.of, (*self.diagnostics,)


class Errors:
    """Gathers errors, to raise them as one. `with errors:` takes the one that its block raises, and goes on.

    A place has one error of each code, however often its text is used, and a name has one for all its places. They
    come in the order of `sources`.
    """

    def __init__(self, sources: Sequence[Source] = ()) -> None:
        self._sources = sources
        self._places: set[tuple[str, str]] = set()
        self._found: dict[object, Diagnostic] = {}

    def __bool__(self) -> bool:
        return bool(self._found)

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, LoomlogError):
            self.add([error])
        return isinstance(error, LoomlogError)

    def add(self, errors: Iterable[LoomlogError]) -> None:
        """Raises at once when there are too many."""
        for error in errors:
            for diagnostic in error.diagnostics:
                self._keep(diagnostic)
            if len(self._found) > MAX_ERRORS:
                self.raise_any()

    def _keep(self, new: Diagnostic) -> None:
        place = new.code, str(new.labels[0].span) if new.labels else new.message
        if place not in self._places:
            self._places.add(place)
            key = new.message if new.code == "datalog-name" and new.labels else place
            if (old := self._found.setdefault(key, new)) is not new and len(old.labels) < _MOST_LABELS:
                self._found[key] = replace(old, labels=[*old.labels, Label(new.labels[0].span, "and here")])

    def raise_any(self) -> None:
        if not self._found:
            return
        sources = [*self._sources, *(label.span.source for each in self._found.values() for label in each.labels)]
        files = {name: number for number, name in enumerate(dict.fromkeys(source.name for source in sources))}

        def place(diagnostic: Diagnostic) -> tuple[int, ...]:
            if not diagnostic.labels:
                return (len(files),)
            span = diagnostic.labels[0].span
            return files[span.source.name], *span.position

        found = sorted(self._found.values(), key=place)
        if len(found) > MAX_ERRORS:
            found[MAX_ERRORS:] = [Diagnostic("error", "limit", f"there are more errors than these {MAX_ERRORS}")]
        raise LoomlogError.of(*found) from None


def did_you_mean(word: str, known: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    close = get_close_matches(word, list(known), n=1)
    return f"did you mean `{close[0]}`?" if close else None


def tally(diagnostics: Sequence[Diagnostic]) -> str:
    """As in "no errors, 2 warnings"."""
    totals = {kind: sum(each.severity == kind for each in diagnostics) for kind in SEVERITIES}
    return ", ".join(["no errors"] * (not totals["error"]) + [counted(n, kind) for kind, n in totals.items() if n])


def joined(words: Iterable[str]) -> str:
    """As in "a, b and c"."""
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
