"""The report of one kernel: what limits it, and then its traffic."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from rich.console import RenderableType
from rich.table import Column, Table
from rich.text import Text

from loomlog.diagnostics import counted
from loomlog.reports.data import LEVELS, Accesses, AccessSums, Kernel, Machine, machine_of
from loomlog.reports.views.cells import (
    MOST_ROWS,
    bytes_moved,
    conflict_cycles,
    heading,
    number,
    partial_sum,
    table_of,
    text,
)
from loomlog.reports.views.limits import Row, limits, listed


def details(kernel: Kernel) -> Iterator[RenderableType]:
    yield heading(kernel)
    if opening := [*limits(kernel)]:
        yield from (_grid(opening), "")
    table = table_of(["", ""], ["loads", "stores", "atomics", "bytes read", "written"])
    for level in LEVELS:
        if level in kernel:
            table.add_row(level, "", *_cells(kernel[level]), style="bold")
            for row in _group_rows(kernel[level], kernel.get("argument_names", {})):
                table.add_row(*row)
            table.add_section()
    yield table
    if "machine" in kernel:
        yield from _lane_table(kernel["machine"])
    yield from (_grid(_remarks(kernel)), "")


def _grid(rows: Iterable[Row]) -> Table:
    grid = Table.grid(Column(style="dim", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for title, words in rows:
        grid.add_row(f"  {title}", words)
    return grid


def _group_rows(traffic: Mapping[str, Any], names: Mapping[str, str]) -> Iterator[list[RenderableType]]:
    views: dict[str, Mapping[str, Accesses]] = {
        "space": traffic.get("by_space", {}),
        "root": traffic.get("by_root", {}),
        "line": traffic.get("by_user_line") or traffic.get("by_line", {}),
        "depth": traffic.get("by_loop_depth", {}),
    }
    for title, groups in views.items():
        busiest = sorted(groups, key=lambda key: -groups[key]["read_bytes"] - groups[key]["write_bytes"])
        named = names.keys() & groups.keys() if title == "root" else set()
        shown = [key for key in groups if key in busiest[:MOST_ROWS] or key in named]  # in their own order
        for position, key in enumerate(shown):
            name = names[key] if key in named else key
            yield [Text(f"  {title}" * (position == 0), "dim"), text(name), *_cells(groups[key])]
        if len(groups) > len(shown):
            yield ["", Text(f"and {len(groups) - len(shown):,} more", "dim")]


def _cells(accesses: Accesses) -> list[Text]:
    return [*map(number, (accesses["loads"], accesses["stores"], accesses["atomics"])), *bytes_moved(accesses)]


def _lane_table(machine: Machine) -> Iterator[RenderableType]:
    """The sums for a wave, and the source lines that lose most. There is none if no address is known."""

    def cells(sums: AccessSums) -> list[Text]:
        return [
            conflict_cycles(sums),
            partial_sum(sums.get("cache_lines"), sums.get("unknown_cache_lines", 0)),
            partial_sum(sums.get("least_cache_lines") or None, 0),
        ]

    def loss(sums: AccessSums) -> int:
        return sums.get("conflict_cycles", 0) + sums.get("cache_lines", 0) - sums.get("least_cache_lines", 0)

    if not any("conflict_cycles" in each or "cache_lines" in each for each in machine.get("accesses", ())):
        return
    table = table_of(["", ""], ["conflict cycles", "cache lines", "at least"])
    table.add_row("each wave", "", *cells(machine), style="bold")
    lines = machine.get("accesses_by_user_line") or machine.get("accesses_by_line", {})
    worst = sorted(lines, key=lambda key: -loss(lines[key]))[:MOST_ROWS] if lines.keys() != {"unknown"} else []
    for position, key in enumerate(key for key in lines if key in worst):
        table.add_row(Text("  line" * (position == 0), "dim"), text(key), *cells(lines[key]))
    if len(lines) > MOST_ROWS:
        table.add_row("", Text(f"and {len(lines) - MOST_ROWS:,} more", "dim"))
    yield from ("", table)


def _remarks(kernel: Kernel) -> Iterator[Row]:
    machine = machine_of(kernel)
    code = {
        "arguments": text(", ".join(kernel.get("argument_names", {}).values())),
        "code": listed(machine, instructions="{:,} instructions", code_bytes="{:,} bytes"),
        "mix": text(_tally(machine.get("mix", {}))),
    }
    yield from ((title, words) for title, words in code.items() if words)
    if graph := kernel.get("graph"):
        kinds = _tally({name.removeprefix("dataflow."): count for name, count in graph["by_kind"].items()})
        yield "graph", text(counted(graph["ops"], "op") + f": {kinds}" * bool(kinds))
    levels = [(level, kernel[level]) for level in LEVELS if level in kernel]
    external = [
        f"{traffic['external_effects']:,} in {level}" for level, traffic in levels if traffic["external_effects"]
    ]
    if external:
        yield "external", Text(f"{', '.join(external)}; such effects move no data")
    if any(traffic["unknown_width_reads"] or traffic["unknown_width_writes"] for _, traffic in levels):
        yield "?", Text("counts the accesses of unknown width", "yellow")
    if unknown := machine.get("unknown_conflicts", 0) + machine.get("unknown_cache_lines", 0):
        words = f"not known for {unknown:,} of {len(machine.get('accesses', ())):,} accesses; `--arg` may help"
        yield "addresses", Text(words, "yellow")
    if guessed := machine.get("guessed_conflicts"):
        yield "~", Text(f"the bank model is a guess for {counted(guessed, 'instruction')}", "yellow")
    for level, traffic in levels:
        if opcodes := traffic.get("unclassified_opcodes"):
            yield "unclassified", text(f"in {level}, {_tally(opcodes)}", "yellow")
    yield from (("note", text(note)) for note in kernel.get("notes", ()))


def _tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{counts[name]:,} {name}" for name in sorted(counts, key=lambda name: -counts[name]))
