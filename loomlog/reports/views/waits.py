"""The waits of a token graph that came and went."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.text import Text

from loomlog.diagnostics import counted
from loomlog.reports.changed_waits import ChangedWaits, End, Wait
from loomlog.reports.views.cells import MOST_ROWS, text


def wait_lines(changes: ChangedWaits) -> Iterator[Text]:
    """One row for each two accesses. Those that are deepest in loops are shown, as they cost most."""

    def named(end: End, unpaired: str) -> Text:
        access = end.access
        words = " ".join([access["kind"], *([access["root"]] if "root" in access else [])])
        return text(f"{words}, line {access['line']}") + Text(f" ({unpaired})" * (not end.is_paired), "dim")

    def when(waits: Sequence[Wait]) -> str:
        loops = [str(wait.loop) for wait in waits if wait.loop is not None]
        across = f"across the loop{'s' * (len(loops) > 1)} at {', '.join(loops)}"
        return "" if not loops else across if len(loops) == len(waits) else f"also {across}"

    def weight(waits: Sequence[Wait]) -> tuple[int, bool]:
        ends = (waits[0].access, waits[0].earlier)
        return -min(len(end.access["loops"]) for end in ends), not all(end.is_paired for end in ends)

    sides = (("removed", "old", "gone", "green"), ("added", "new", "new", "red"))
    for waits, (word, side, unpaired, style) in zip(changes, sides, strict=True):
        if not waits:
            continue
        groups = [[*group] for _, group in groupby(waits, lambda wait: (id(wait.access), id(wait.earlier)))]
        deepest = sorted(range(len(groups)), key=lambda at: weight(groups[at]))[:MOST_ROWS]
        shown = [groups[at] for at in sorted(deepest)]
        firsts = [named(group[0].access, unpaired) for group in shown]
        width = max(first.cell_len for first in firsts)
        yield Text.assemble((f" {counted(len(waits), 'wait')} {word}", style), (f", by the {side} lines", "dim"))
        for first, group in zip(firsts, shown, strict=True):
            first.align("left", width)
            yield Text.assemble("  ", first, (" for ", "dim"), named(group[0].earlier, unpaired), " ", when(group))
        if hidden := len(waits) - sum(map(len, shown)):
            yield Text(f"  and {hidden:,} more, which `--format json` lists", "dim")
