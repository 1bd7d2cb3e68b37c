"""What a page opens with, in the words of the text report."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rich.text import Text

from loomlog.diagnostics import counted
from loomlog.reports.data import Kernel, Machine
from loomlog.reports.loops import hottest_first
from loomlog.reports.variants import labels
from loomlog.reports.views import cells
from loomlog.reports.views.limits import limits, loop_lines

_LIMITS = ("occupancy", "spills", "registers", "memory")
_INDEXED = {"occupancy": "waves", "vgprs": "VGPRs", "spills": "spills", "lds_bytes": "LDS", "instructions": "length"}
_TONES = {"red": "bad", "yellow": "costly", "dim": "muted", "bold": "strong"}

Words = list[tuple[str, str]]  # pieces of text, each with its tone


def of_kernel(kernel: Kernel, *, is_saved: bool) -> dict[str, Any]:
    """A saved report has no code to tie findings to, so it shows its own among the limits."""
    machine: Any = kernel.get("machine", {})
    names = kernel.get("argument_names", {})
    peak = None if is_saved else machine.get("peak")
    cards = _cards([*limits(kernel), *_traffic(kernel)])
    return {
        "limits": [card for card in cards if card["title"] in _LIMITS or (is_saved and card["title"] == "findings")],
        "loops": [{"line": loop["line"], "lines": [*map(_words, loop_lines(loop))]} for loop in hottest_first(machine)],
        "peak": peak and {"line": peak["line"], "live": machine["peak_live_vgprs"], "shares": [*peak["live"].items()]},
        "levels": _levels(machine),
        "arguments": {key.removeprefix("%"): name for key, name in names.items()},
    }


def index(kernels: Sequence[Kernel]) -> dict[str, Any]:
    def row(kernel: Kernel, label: str) -> list[Words]:
        machine: Any = kernel.get("machine", {})
        figures = [*(cells.number(machine.get(name)) for name in _INDEXED), cells.conflict_cycles(machine)]
        return [*map(_words, [Text(" ".join([kernel["target"], label])), *figures])]

    figures = [{"title": title, "isNumber": True} for title in (*_INDEXED.values(), "conflict cycles")]
    return {"columns": [{"title": "variant"}, *figures], "rows": [*map(row, kernels, labels(kernels))]}


def _cards(rows: Iterable[tuple[str, Text]]) -> list[dict[str, Any]]:
    cards: list[dict[str, Any]] = []
    for title, line in rows:
        cards += [{"title": title, "lines": []}] * bool(title)
        cards[-1]["lines"].append(_words(line))
    return cards


def _traffic(kernel: Kernel) -> Iterator[tuple[str, Text]]:
    """All that is known without machine code."""
    if "ir" in kernel and "machine" not in kernel:
        read, written = cells.bytes_moved(kernel["ir"])
        yield "memory", Text.assemble("in the IR, a lane reads ", read, " bytes and writes ", written)


def _levels(machine: Machine) -> list[dict[str, Any]]:
    """The lines across the curve: what is allocated, and what the next step of occupancy allows."""
    if "vgprs" not in machine:
        return []
    levels = [{"vgprs": machine["vgprs"], "text": f"{machine['vgprs']:,} allocated", "tone": "muted"}]
    if (step := machine.get("next_occupancy")) and "vgprs" in step:
        allowed = machine["vgprs"] - step["vgprs"]
        others = ", if the other resources fit too" * (len(step) > 2)
        text = f"{allowed:,} for {counted(step['occupancy'], 'wave')}{others}"
        levels.append({"vgprs": allowed, "text": text, "tone": "costly"})
    return levels


def _words(text: Text) -> Words:
    def tone(piece: Text) -> str:
        styles = " ".join(str(each) for each in (piece.style, *(span.style for span in piece.spans))).split()
        return next((tone for style, tone in _TONES.items() if style in styles), "")

    ends = sorted({end for span in text.spans for end in (span.start, span.end)})
    return [(piece.plain, tone(piece)) for piece in text.divide(ends) if piece]
