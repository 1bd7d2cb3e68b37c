"""Diagnostics for people. Everything goes through `Text`, so a user's brackets are never read as markup.

rich takes as long to import as a small kernel does to check, so it is left out where there is no colour.
"""

import os
import sys
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from loomlog.diagnostics import AbsentSource, Diagnostic, Label, Source, Span

if TYPE_CHECKING:
    from rich.text import Text

_Line = list[tuple[str, str]]  # pieces of text, each with its style

_COLOURS = {"error": "bold red", "warning": "bold yellow", "remark": "bold green"}
_FRAME = "bold blue"
_WIDEST_LINE = 160
_SECONDS_TO_COPY = 5  # files that were copied or checked out together are not quite of one age


def show(diagnostic: Diagnostic) -> None:
    if sys.stderr.isatty() or "FORCE_COLOR" in os.environ or "TTY_COMPATIBLE" in os.environ:
        from rich.console import Console

        Console(stderr=True, soft_wrap=True).print(render(diagnostic))
    else:
        sys.stderr.write("".join("".join(text for text, _ in line) + "\n" for line in _lines(diagnostic)))
        sys.stderr.flush()


def render(diagnostic: Diagnostic) -> "Text":
    from rich.text import Text

    return Text("\n").join(Text.assemble(*line) for line in _lines(diagnostic))


def _lines(diagnostic: Diagnostic) -> Iterator[_Line]:
    colour = _COLOURS[diagnostic.severity]
    labels = list(dict.fromkeys(diagnostic.labels))
    written = [*_user_line(diagnostic)]
    primary = [*written, *labels[:1]]
    labels = primary + labels[1:]
    margin = " " * max((len(str(label.span.position[0])) for label in labels), default=0)
    yield [(f"{diagnostic.severity}[{plain(diagnostic.code)}]", colour), (f": {plain(diagnostic.message)}", "bold")]
    for source in dict.fromkeys(label.span.source for label in labels):
        here = [label for label in labels if label.span.source is source]
        yield [(f"{margin}--> ", _FRAME), (plain(str(here[0].span)), "")]
        if isinstance(source, AbsentSource):
            lines = [f"{label.span}: {label.text}" for label in here if label.text]
            for line in (*lines, f"{source.name} is missing or has changed, so its lines are not shown"):
                yield [(f"{margin} = ", _FRAME), (plain(line), "")]
            continue
        yield [(f"{margin} |", _FRAME)]
        yield from _excerpt(here, primary, margin, colour)
        yield [(f"{margin} |", _FRAME)]
    for note in _notes_below(written[0].span.source, diagnostic) if written else diagnostic.notes:
        yield [(f"{margin} = ", _FRAME), ("note", "bold"), (f": {plain(note)}", "")]
    if diagnostic.help:
        yield [("help", "bold cyan"), (f": {plain(diagnostic.help)}", "")]


def _user_line(diagnostic: Diagnostic) -> Iterator[Label]:
    """The place in Python or HIP, if that file can be found."""
    if not (origin := diagnostic.origin) or not (source := shown_source(diagnostic)):
        return
    line = source.line(origin.line)
    before = line.encode()[: max(origin.column - 1, 0)].decode(errors="ignore")
    start = source.offset(origin.line) + max(len(before), len(line) - len(line.lstrip()))
    yield Label(Span(source, start, start))


def _notes_below(source: Source, diagnostic: Diagnostic) -> Iterator[str]:
    from loomlog.files.sources import seconds_newer

    assert diagnostic.origin
    if seconds_newer(source, diagnostic.origin, diagnostic.labels[0].span.source.name) > _SECONDS_TO_COPY:
        yield f"{source.name} is newer than this code, so another line may have moved to line {diagnostic.origin.line}"
    yield from (note for note in diagnostic.notes if note != f"it comes from {diagnostic.origin}")


def shown_source(diagnostic: Diagnostic) -> Source | None:
    """The file that is shown above the input's own lines."""
    if not (diagnostic.origin and diagnostic.labels):
        return None
    from loomlog.files.sources import find_source

    return find_source(diagnostic.origin, diagnostic.labels[0].span.source.name)


def _excerpt(labels: Sequence[Label], primary: Sequence[Label], margin: str, colour: str) -> Iterator[_Line]:
    previous = None
    for number, group in groupby(
        sorted(labels, key=lambda label: label.span.start), lambda label: label.span.position[0]
    ):
        if previous is not None and number > previous + 1:
            yield [("...", _FRAME)]
        previous, shown_from = number, None
        for label in group:
            line, column = label.span.source.line(number), label.span.position[1] - 1
            if shown_from is None or column >= shown_from + _WIDEST_LINE:
                shown_from = 0 if column < _WIDEST_LINE * 3 // 4 else column - _WIDEST_LINE // 4
                lead, tail = "..." * bool(shown_from), "..." * (len(line) > shown_from + _WIDEST_LINE)
                text = lead + plain(line[shown_from : shown_from + _WIDEST_LINE]) + tail
                yield [(f"{number:>{len(margin)}} | ", _FRAME), (text, "")]
            end = min(column + label.span.end - label.span.start, shown_from + _WIDEST_LINE)
            indent = _width(lead + plain(line[shown_from:column]))
            marks = ("^" if label in primary else "-") * max(1, _width(plain(line[column:end])))
            note = f"{marks} {plain(label.text)}".rstrip()
            yield [(f"{margin} | ", _FRAME), (" " * indent, ""), (note, colour if label in primary else _FRAME)]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def plain(text: str) -> str:
    """Without tabs, and without characters that a terminal would obey."""
    return "".join(c if c.isprintable() else "    " if c == "\t" else ascii(c)[1:-1] for c in text)
