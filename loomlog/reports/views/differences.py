"""A comparison for a terminal, in one screenful unless all of it is asked for."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.text import Text

from loomlog.diagnostics import counted
from loomlog.reports.compare import Change, Comparison
from loomlog.reports.data import findings_of
from loomlog.reports.loops import hottest_first
from loomlog.reports.summary import Changed, changed_pairs, labels_of
from loomlog.reports.views import text_of
from loomlog.reports.views.cells import finding_codes, finding_line, heading, number, table_of, text
from loomlog.reports.views.limits import loop_name
from loomlog.reports.views.waits import wait_lines

SCREENFUL = 40

_MOST_FINDINGS, _MOST_ROWS, _MOST_LOOP_ROWS, _MOST_IN_A_LINE, _MOST_ASIDES = 3, 10, 4, 3, 3


def differences(comparison: Comparison, *, details: bool = False) -> Iterator[RenderableType]:
    """The worst kernels get a table each while there is room, and the next a line."""
    changed = changed_pairs(comparison, details=details)
    asides = [*aside_lines(comparison, details=details)]
    room, tabled = SCREENFUL - len(asides) - 2, 0
    for each in changed:
        block = [*_block(each if details else shortened(each))]
        height = 0 if details else text_of(block).count("\n")
        if tabled and not details and room - height < min(len(changed) - tabled - 1, SCREENFUL // 3):
            break
        yield from block
        room, tabled = room - height, tabled + 1
    rest = changed[tabled:]
    yield from map(_cropped, map(one_line, rest[: max(room, 0)]))
    if unlisted := rest[max(room, 0) :]:
        yield Text(f"and {len(unlisted):,} more, of which {sum(each.is_worse for each in unlisted):,} got worse", "dim")
    yield from asides
    is_cut = not details and (rest or any(shortened(each).hidden for each in changed))
    yield Text(verdict(comparison, changed)) + Text("; `--details` shows all changes" * bool(is_cut), "dim")


def shortened(changed: Changed) -> Changed:
    most = {"gone": _MOST_FINDINGS, "added": _MOST_FINDINGS, "rows": _MOST_ROWS, "loop_rows": _MOST_LOOP_ROWS}
    hidden = changed.hidden + sum(len(getattr(changed, name)[count:]) for name, count in most.items())
    return changed._replace(hidden=hidden, **{name: getattr(changed, name)[:count] for name, count in most.items()})


def verdict(comparison: Comparison, changed: Sequence[Changed]) -> str:
    new = sum(len(each.added) for each in changed) + sum(len(findings_of(each)) for each in comparison.added)
    gone = sum(len(each.gone) for each in changed)
    findings = [f"{counted(new, 'new finding')}"] * bool(new) + [f"{counted(gone, 'finding')} gone"] * bool(gone)
    return ", ".join([f"{len(changed):,} of {counted(len(comparison.pairs), 'kernel')} changed", *findings])


def _block(changed: Changed) -> Iterator[RenderableType]:
    pair = changed.pair
    yield _cropped(heading(pair.new, pair.old))
    if settings := "; ".join(filter(None, [changed.label, changed.changed_settings()])):
        yield _cropped(text(f" {settings}", "cyan"))
    yield from (_cropped(Text(" new   ", "bold red") + finding_line(each)) for each in changed.added)
    yield from (_cropped(Text(" gone  ", "bold green") + finding_line(each)) for each in changed.gone)
    table = table_of([""], ["old", "new", "change"])
    for row in changed.rows:
        table.add_row(text(changed.name_of(row)), *change_cells(row))
    if changed.loop_rows:
        table.add_row(text(hot_loop_title(changed), "dim"))
    for row in changed.loop_rows:
        table.add_row(text(f"  {row.metric}"), *change_cells(row))
    yield from [table] * bool(table.row_count)
    yield from wait_lines(pair.waits) if pair.waits else ()
    yield ""


def hot_loop_title(changed: Changed) -> str:
    return f"in the loop at {loop_name(hottest_first(changed.pair.new['machine'])[0])}"


def one_line(changed: Changed) -> Text:
    parts = [Text("new ", "red") + finding_codes(changed.added)] * bool(changed.added)
    parts += [Text("gone ", "green") + finding_codes(changed.gone)] * bool(changed.gone)
    for row in changed.rows[:_MOST_IN_A_LINE]:
        old, new, _ = (cell.plain for cell in change_cells(row))
        words = f"{changed.name_of(row).removeprefix('machine.')} {old} -> {new}"
        parts.append(text(words, "red" if row.is_worse else "green"))
    name = text(changed.pair.new["name"], "bold cyan") + text(f" {changed.label}" * bool(changed.label), "cyan")
    return name + ": " + Text(", ").join(parts or [Text("its waits" if any(changed.pair.waits or ()) else "its loop")])


def aside_lines(comparison: Comparison, *, details: bool) -> Iterator[Text]:
    """The kernels that only one side has, and what kept a figure from being known."""

    def some(lines: Sequence[Text], noun: str) -> Iterator[Text]:
        shown = lines if details or len(lines) <= _MOST_ASIDES else lines[: _MOST_ASIDES - 1]
        yield from shown
        yield from [Text(f"and {len(lines) - len(shown):,} more {noun}", "dim")] * (shown != lines)

    _, of_removed, of_added = labels_of(comparison)
    for word, kernels, labels in (("removed", comparison.removed, of_removed), ("added", comparison.added, of_added)):
        lines = []
        for kernel, label in sorted(zip(kernels, labels, strict=True), key=lambda each: not findings_of(each[0])):
            parts = [heading(kernel), text(label, "cyan"), finding_codes(findings_of(kernel))]
            lines.append(Text(f"{word} ") + Text("  ").join(filter(None, parts)))
        yield from some(lines, word)
    pairs = comparison.pairs
    notes = [f"{pair.new['name']}: {note}" for pair in pairs for side in pair.sides for note in side.get("notes", ())]
    yield from some([*map(text, dict.fromkeys(notes))], "notes")
    if unknown := sum(("waits" in pair.old) != ("waits" in pair.new) for pair in pairs):
        causes = "it is no MLIR, cannot be lowered, or was saved by an earlier release"
        yield Text(f"the waits of {counted(unknown, 'kernel')} are not compared, as one side has none: {causes}")
    if unknown := sum(pair.findings() is None and any(map(findings_of, pair.sides)) for pair in pairs):
        causes = "it has no machine code, or was saved by an earlier release"
        yield Text(f"the findings of {counted(unknown, 'kernel')} are not compared, as one side is unchecked: {causes}")


def change_cells(change: Change) -> list[Text]:
    """The old figure, the new one, and the step between them."""
    if change.old is None or change.new is None:
        step = Text("")
    else:
        share = f" ({(change.new - change.old) / change.old:+.0%})" if change.old else ""
        step = Text(f"{change.new - change.old:+,}{share}", "red" if change.is_worse else "green")
    return [number(change.old), number(change.new), step]


def _cropped(line: Text) -> Text:
    """On a narrow terminal, or the screenful would be more."""
    line.no_wrap, line.overflow = True, "ellipsis"
    return line
