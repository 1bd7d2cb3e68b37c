"""Diagnostics for people. Everything goes through `Text`, so a user's brackets are never read as markup."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from loomlog.diagnostics import Diagnostic, Label

_COLOURS = {"error": "bold red", "warning": "bold yellow", "remark": "bold green"}
_FRAME = "bold blue"
_WIDEST_LINE = 160


def show(diagnostic: Diagnostic) -> None:
    Console(stderr=True, soft_wrap=True).print(render(diagnostic))


def render(diagnostic: Diagnostic) -> Text:
    colour = _COLOURS[diagnostic.severity]
    labels = list(dict.fromkeys(diagnostic.labels))
    margin = " " * max((len(str(label.span.position[0])) for label in labels), default=0)
    lines = [
        Text.assemble(
            (f"{diagnostic.severity}[{plain(diagnostic.code)}]", colour), (f": {plain(diagnostic.message)}", "bold")
        )
    ]
    for source in dict.fromkeys(label.span.source for label in labels):
        here = [label for label in labels if label.span.source is source]
        lines.append(Text.assemble((f"{margin}--> ", _FRAME), plain(str(here[0].span))))
        lines.append(Text(f"{margin} |", _FRAME))
        lines += _excerpt(here, labels[0], margin, colour)
        lines.append(Text(f"{margin} |", _FRAME))
    lines += [
        Text.assemble((f"{margin} = ", _FRAME), ("note", "bold"), f": {plain(note)}") for note in diagnostic.notes
    ]
    if diagnostic.help:
        lines.append(Text.assemble(("help", "bold cyan"), f": {plain(diagnostic.help)}"))
    return Text("\n").join(lines)


def _excerpt(labels: Sequence[Label], primary: Label, margin: str, colour: str) -> Iterator[Text]:
    previous = None
    for number, group in groupby(
        sorted(labels, key=lambda label: label.span.start), lambda label: label.span.position[0]
    ):
        if previous is not None and number > previous + 1:
            yield Text("...", _FRAME)
        previous, shown_from = number, None
        for label in group:
            line, column = label.span.source.line(number), label.span.position[1] - 1
            if shown_from is None or column >= shown_from + _WIDEST_LINE:
                shown_from = 0 if column < _WIDEST_LINE * 3 // 4 else column - _WIDEST_LINE // 4
                lead, tail = "..." * bool(shown_from), "..." * (len(line) > shown_from + _WIDEST_LINE)
                text = lead + plain(line[shown_from : shown_from + _WIDEST_LINE]) + tail
                yield Text.assemble((f"{number:>{len(margin)}} | ", _FRAME), text)
            end = min(column + label.span.end - label.span.start, shown_from + _WIDEST_LINE)
            indent = cell_len(lead + plain(line[shown_from:column]))
            marks = ("^" if label is primary else "-") * max(1, cell_len(plain(line[column:end])))
            note = f"{marks} {plain(label.text)}".rstrip()
            yield Text.assemble((f"{margin} | ", _FRAME), " " * indent, (note, colour if label is primary else _FRAME))


def plain(text: str) -> str:
    """Without tabs, and without characters that a terminal would obey."""
    return "".join(c if c.isprintable() else "    " if c == "\t" else ascii(c)[1:-1] for c in text)
