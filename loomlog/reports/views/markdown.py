"""A comparison for a pull request. What the user named stands in code spans, where nothing is markup or a mention."""

import re
from collections.abc import Iterator, Sequence

from loomlog.render import plain
from loomlog.reports.compare import Change, Comparison
from loomlog.reports.data import Failure
from loomlog.reports.summary import Changed, changed_pairs
from loomlog.reports.views.cells import finding_line
from loomlog.reports.views.differences import aside_lines, change_cells, hot_loop_title, one_line, shortened, verdict
from loomlog.reports.views.waits import wait_lines

# A comment on GitHub holds 65,536 characters.
_MOST_TABLES, _MOST_LINES, _LONGEST_SPAN = 5, 25, 300


def markdown(comparison: Comparison, failures: Sequence[str], errors: Sequence[Failure], *, details: bool) -> str:
    changed = changed_pairs(comparison, details=details)
    tabled = changed if details else [*map(shortened, changed[:_MOST_TABLES])]
    faults = [*(f"{error['file']}: {error['message']}" for error in errors), *failures]
    paragraphs = [
        f"### loomlog: {verdict(comparison, changed)}",
        _list(faults, "**failed:** ", details=details),
        *(paragraph for each in tabled for paragraph in _kernel(each)),
        _list([one_line(each).plain for each in changed[len(tabled) :]], details=details),
        _list([line.plain for line in aside_lines(comparison, details=details)], details=details),
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _kernel(changed: Changed) -> Iterator[str]:
    old, new = changed.pair.sides
    names = (
        " -> ".join(dict.fromkeys(sides)) for sides in ((old["name"], new["name"]), (old["target"], new["target"]))
    )
    yield "#### " + " ".join(map(_code, filter(None, [*names, changed.label, changed.changed_settings()])))
    findings = (("**new:**", changed.added), ("gone:", changed.gone))
    yield "\n".join(f"- {word} {_code(finding_line(each).plain)}" for word, found in findings for each in found)
    rows = [_row(changed.name_of(row), row) for row in changed.rows]
    rows += [_row(f"{row.metric} {hot_loop_title(changed)}", row) for row in changed.loop_rows]
    yield "\n".join(["| Figure | Old | New | Change |", "|---|--:|--:|--:|", *rows] if rows else [])
    if changed.pair.waits:
        yield "\n".join(f"    {line.plain}" for line in wait_lines(changed.pair.waits))


def _row(name: str, change: Change) -> str:
    old, new, step = (cell.plain for cell in change_cells(change))
    cells = [_code(name).replace("|", r"\|"), old, new, f"**{step}**" if change.is_worse else step]
    return f"| {' | '.join(cells)} |"


def _list(lines: Sequence[str], lead: str = "", *, details: bool) -> str:
    shown = lines if details else lines[:_MOST_LINES]
    more = [f"- and {len(lines) - len(shown):,} more"] * (len(shown) < len(lines))
    return "\n".join([*(f"- {lead}{_code(line)}" for line in shown), *more])


def _code(words: str) -> str:
    words = plain(words if len(words) <= _LONGEST_SPAN else f"{words[:_LONGEST_SPAN]}...")
    fence = "`" * (1 + max(map(len, re.findall("`+", words)), default=0))
    return f"{fence} {words} {fence}" if "`" in words else f"`{words}`"
