"""HTML of a bounded size. It sets no background and only mid-tone colours, so it suits a light or a dark theme."""

import io
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

from rich.console import Console, RenderableType
from rich.terminal_theme import TerminalTheme
from rich.text import Text

from loomlog.api.nodes import Node
from loomlog.diagnostics import Diagnostic, counted
from loomlog.questions.explanation import Explanation
from loomlog.questions.explanation_display import explanation_lines
from loomlog.questions.wording import written
from loomlog.render import plain, render

_MOST_ROWS, _MOST_DIAGNOSTICS, _MOST_ERRORS, _MOST_LINES, _LONGEST_CELL, _LONGEST_LINE = 50, 20, 5, 200, 120, 400
_WIDTH = 100
_GREY = (128, 128, 128)
# Black, red, green, yellow, blue, magenta, cyan and white.
_COLOURS = [_GREY, (222, 62, 52), (40, 150, 70), (184, 134, 11), (60, 125, 225), (180, 85, 190), (20, 150, 165), _GREY]
_THEME = TerminalTheme(_GREY, _GREY, _COLOURS)
# Without these classes, a notebook would typeset what lies between two `$`.
_NO_MATHS = 'class="tex2jax_ignore mathjax_ignore"'
_LEFT = 'style="text-align: left"'


def answers_as_html(rows: Sequence[Mapping[str, Any]], variables: Sequence[str], errors: Sequence[str]) -> str:
    shown = rows[:_MOST_ROWS]
    columns = list(dict.fromkeys([*variables, *(key for row in shown for key in row)]))  # the user may have added some
    parts = []
    if shown and columns:
        header = "".join(f"<th {_LEFT}>{_text(str(name))}</th>" for name in columns)
        body = "".join(f"<tr>{''.join(_cell(row.get(name, '')) for name in columns)}</tr>" for row in shown)
        parts.append(f"<table><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>")
    parts.append(f"<p>{_count(len(shown), len(rows), 'answer') if columns else 'yes' if rows else 'no'}</p>")
    if errors:
        failed = errors[:_MOST_ERRORS]
        items = "".join(f"<li>{_text(error, _LONGEST_LINE)}</li>" for error in failed)
        parts.append(f"<p>Could not be asked: {_count(len(failed), len(errors), 'file')}</p><ul>{items}</ul>")
    return f"<div {_NO_MATHS}>{''.join(parts)}</div>"


def diagnostics_as_html(diagnostics: Sequence[Diagnostic]) -> str:
    shown = diagnostics[:_MOST_DIAGNOSTICS]
    blocks = "".join(_preformatted(render(each).split()) for each in shown)
    return f"<div {_NO_MATHS}>{blocks}<p>{_count(len(shown), len(diagnostics), 'diagnostic')}</p></div>"


def explanation_as_html(explanation: Explanation) -> str:
    return f"<div {_NO_MATHS}>{_preformatted(explanation_lines(explanation, _WIDTH, 'pass `full=True`'))}</div>"


def report_as_html(parts: Iterable[RenderableType]) -> str:
    from loomlog.reports.views import text_of

    console = Console(file=io.StringIO(), force_jupyter=False, color_system="standard", width=_LONGEST_LINE)
    return f"<div {_NO_MATHS}>{_preformatted(Text.from_ansi(text_of(parts, console)).split())}</div>"


def _count(shown: int, total: int, noun: str) -> str:
    return f"the first {shown} of " * (shown < total) + counted(total, noun)


def _text(text: str, room: int = _LONGEST_CELL) -> str:
    """Without its middle if it is long, since paths and names differ at their ends."""
    return escape(plain(text if len(text) <= room else f"{text[: room // 2]}...{text[-room // 2 :]}"))


def _cell(value: Any) -> str:
    if not isinstance(value, Node):
        return f"<td {_LEFT}>{_text(value if isinstance(value, str) else written(value))}</td>"
    place = f"line {value.line}" if value.line else value.kind
    origin = f' <span style="opacity: 0.6">{_text(str(value.origin).rpartition("/")[2])}</span>' if value.origin else ""
    return f'<td {_LEFT} title="{place}"><code>{_text(value.name)}</code>{origin}</td>'


def _preformatted(lines: Iterable[Text]) -> str:
    console = Console(file=io.StringIO(), record=True, force_jupyter=False, width=_WIDTH)
    every = list(lines)
    for line in every[:_MOST_LINES]:
        console.print(line if len(line) <= _LONGEST_LINE else line[:_LONGEST_LINE] + "...", soft_wrap=True)
    if len(every) > _MOST_LINES:
        console.print(Text(f"... and {counted(len(every) - _MOST_LINES, 'more line')}: `print` shows all", "dim"))
    code = console.export_html(theme=_THEME, inline_styles=True, code_format="{code}")
    return f'<pre style="line-height: 1.25; white-space: pre; overflow-x: auto">{code}</pre>'
