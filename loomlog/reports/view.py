"""Reports and comparisons for people. Every name goes through `Text`, so none is read as markup."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from rich import box
from rich.console import RenderableType
from rich.table import Column, Table
from rich.text import Text

from loomlog.diagnostics import counted
from loomlog.render import plain
from loomlog.reports.changed_waits import ChangedWaits, End, Wait
from loomlog.reports.compare import HIGHER_IS_BETTER, Change, Comparison, relative_paths
from loomlog.reports.data import LEVELS, VIEWS, Accesses, AccessSums, Kernel, Machine

_LONGEST_VIEW = 8
_LONGEST_UNFOLDED = 24
_GROUP_TITLES = {"by_space": "space", "by_root": "root", "by_line": "line", "by_loop_depth": "depth"}
_LIMITS = {"vgprs": "VGPRs", "sgprs": "SGPRs", "lds": "LDS", "workgroup_size": "the workgroup size"}
_RANKED = {"vgprs": "VGPRs", "lds_bytes": "LDS", "spills": "spills", "occupancy": "waves"}
_UNKNOWN = Text("-", "dim")


def details(kernel: Kernel) -> Iterator[RenderableType]:
    yield _heading(kernel)
    table = _table(["", ""], ["loads", "stores", "atomics", "bytes read", "written"])
    for level in LEVELS:
        if level in kernel:
            table.add_row(level, "", *_cells(kernel[level]), style="bold")
            for row in _group_rows(kernel[level]):
                table.add_row(*row)
            table.add_section()
    yield table
    if "machine" in kernel:
        yield from _lane_table(kernel["machine"])
    remarks = Table.grid(Column(style="dim", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for title, text in _remarks(kernel):
        remarks.add_row(f"  {title}", text)
    yield remarks
    yield ""


def ranking(kernels: Sequence[Kernel], metric: str | None) -> Iterator[RenderableType]:
    """The worst come first, by `metric` or else by the bytes that they move."""

    def figures(kernel: Kernel) -> Any:
        return kernel.get("machine") or kernel.get("ir") or {}

    def badness(kernel: Kernel) -> tuple[bool, int]:
        known = figures(kernel)
        value = known.get(metric) if metric else known.get("read_bytes", 0) + known.get("write_bytes", 0)
        return value is None, (value or 0) * (1 if metric in HIGHER_IS_BETTER else -1)

    columns = _RANKED if metric in (None, "read_bytes", "write_bytes", *_RANKED) else {str(metric): str(metric)}
    table = _table(["kernel", "target"], ["read", "written", *columns.values()])
    table.add_column("file", style="dim")  # the first to be cut short on a narrow terminal
    table.columns[0].no_wrap = all(len(kernel["name"]) <= _LONGEST_UNFOLDED for kernel in kernels)
    table.columns[1].no_wrap = True
    for kernel, path in sorted(zip(kernels, relative_paths(kernels), strict=True), key=lambda row: badness(row[0])):
        known = figures(kernel)
        moved = _cells(known)[-2:] if known else [_UNKNOWN] * 2
        level = Text(" (ir)" * ("machine" not in kernel), "dim")
        numbers = (_number(known.get(name)) for name in columns)
        table.add_row(_text(kernel["name"]), _text(kernel["target"]) + level, *moved, *numbers, _text("/".join(path)))
    yield Text(f"{counted(len(kernels), 'kernel')}, by {metric or 'bytes moved for each lane'}", "bold")
    yield table


def differences(comparison: Comparison) -> Iterator[RenderableType]:
    changed = [(pair, changes) for pair in comparison.pairs if (changes := pair.changes()) or any(pair.waits or ())]
    for pair, changes in changed:
        yield _heading(pair.new, pair.old)
        table = _table([""], ["old", "new", "change"])
        totals = [change for change in changes if change.metric.count(".") == 1]
        for change in totals + [each for each in changes if each.metric.endswith("_bytes") and each not in totals]:
            table.add_row(*_change_cells(change), style=None if change in totals else "dim")
        for change in changes if not table.row_count else ():
            table.add_row(*_change_cells(change))
        yield from (table, "") if changes else ()
        yield from (*_wait_rows(pair.waits), "") if pair.waits and any(pair.waits) else ()
    for word, kernels in (("removed", comparison.removed), ("added", comparison.added)):
        yield from (Text(f"{word} ") + _heading(kernel) for kernel in kernels)
    for pair in comparison.pairs:
        yield from (_text(f"{pair.new['name']}: {note}") for kernel in pair.sides for note in kernel.get("notes", ()))
    if unknown := [pair for pair in comparison.pairs if ("waits" in pair.old) != ("waits" in pair.new)]:
        causes = "it is no MLIR, cannot be lowered, or was saved by an earlier release"
        yield Text(f"the waits of {counted(len(unknown), 'kernel')} are not compared, as one side has none: {causes}")
    yield Text(f"{len(changed):,} of {counted(len(comparison.pairs), 'kernel')} changed")


def _wait_rows(changes: ChangedWaits) -> Iterator[RenderableType]:
    """One row for each two accesses. Those that are deepest in loops are shown, as they cost most."""

    def named(end: End, unpaired: str) -> Text:
        access = end.access
        words = " ".join([access["kind"], *([access["root"]] if "root" in access else [])])
        return _text(f"{words}, line {access['line']}") + Text(f" ({unpaired})" * (not end.is_paired), "dim")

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
        deepest = sorted(range(len(groups)), key=lambda at: weight(groups[at]))[:_LONGEST_VIEW]
        shown = [groups[at] for at in sorted(deepest)]
        firsts = [named(group[0].access, unpaired) for group in shown]
        width = max(first.cell_len for first in firsts)
        yield Text.assemble((f" {counted(len(waits), 'wait')} {word}", style), (f", by the {side} lines", "dim"))
        for first, group in zip(firsts, shown, strict=True):
            first.align("left", width)
            yield Text.assemble("  ", first, (" for ", "dim"), named(group[0].earlier, unpaired), " ", when(group))
        if hidden := len(waits) - sum(map(len, shown)):
            yield Text(f"  and {hidden:,} more, which `--format json` lists", "dim")


def _heading(kernel: Kernel, earlier: Kernel | None = None) -> Text:
    def field(key: Any, style: str) -> Text:
        sides: list[Any] = [earlier or kernel, kernel]
        return _text(" -> ".join(dict.fromkeys(side[key] for side in sides)), style)

    return Text("  ").join([field("name", "bold cyan"), field("target", "cyan"), field("file", "dim")])


def _table(names: Iterable[str], numbers: Iterable[str]) -> Table:
    columns = [Column(title, overflow="fold") for title in names]
    columns += [Column(title, justify="right", no_wrap=True) for title in numbers]
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, header_style="dim", collapse_padding=True)


def _group_rows(traffic: Mapping[str, Any]) -> Iterator[list[RenderableType]]:
    for view in VIEWS:
        groups: dict[str, Accesses] = traffic.get(view, {})
        busiest = sorted(groups, key=lambda key: -groups[key]["read_bytes"] - groups[key]["write_bytes"])
        shown = [key for key in groups if key in busiest[:_LONGEST_VIEW]]  # in their own order
        for position, key in enumerate(shown):
            yield [Text(f"  {_GROUP_TITLES[view]}" * (position == 0), "dim"), _text(key), *_cells(groups[key])]
        if len(groups) > len(shown):
            yield ["", Text(f"and {len(groups) - len(shown):,} more", "dim")]


def _cells(accesses: Accesses) -> list[Text]:
    def moved(known: int, unknown: int) -> Text:
        return Text(f"{known:,} + {unknown:,}?", "yellow") if unknown else _number(known)

    counts = (accesses["loads"], accesses["stores"], accesses["atomics"])
    reads = moved(accesses["read_bytes"], accesses["unknown_width_reads"])
    return [*map(_number, counts), reads, moved(accesses["write_bytes"], accesses["unknown_width_writes"])]


def _lane_table(machine: Machine) -> Iterator[RenderableType]:
    """The sums for a wave, and the source lines that lose most. There is none if no address is known."""

    def cells(sums: AccessSums) -> list[Text]:
        def cell(known: int | None, unknown: int, prefix: str = "") -> Text:
            if unknown:
                return Text(f"{prefix}{known:,} + {unknown:,}?" if known else f"{unknown:,}?", "yellow")
            return Text("") if known is None else Text(prefix) + _number(known)

        guess = "~" if sums.get("guessed_conflicts") else ""
        return [
            cell(sums.get("conflict_cycles"), sums.get("unknown_conflicts", 0), guess),
            cell(sums.get("cache_lines"), sums.get("unknown_cache_lines", 0)),
            cell(sums.get("least_cache_lines") or None, 0),
        ]

    def loss(sums: AccessSums) -> int:
        return sums.get("conflict_cycles", 0) + sums.get("cache_lines", 0) - sums.get("least_cache_lines", 0)

    if not any("conflict_cycles" in each or "cache_lines" in each for each in machine.get("accesses", ())):
        return
    table = _table(["", ""], ["conflict cycles", "cache lines", "at least"])
    table.add_row("each wave", "", *cells(machine), style="bold")
    lines = machine.get("accesses_by_line", {})
    worst = sorted(lines, key=lambda key: -loss(lines[key]))[:_LONGEST_VIEW] if lines.keys() != {"unknown"} else []
    for position, key in enumerate(key for key in lines if key in worst):
        table.add_row(Text("  line" * (position == 0), "dim"), _text(key), *cells(lines[key]))
    if len(lines) > _LONGEST_VIEW:
        table.add_row("", Text(f"and {len(lines) - _LONGEST_VIEW:,} more", "dim"))
    yield from ("", table)


def _remarks(kernel: Kernel) -> Iterator[tuple[str, Text]]:
    if "machine" in kernel:
        yield from _resources(kernel["machine"])
    levels = [(level, kernel[level]) for level in LEVELS if level in kernel]
    external = [
        f"{traffic['external_effects']:,} in {level}" for level, traffic in levels if traffic["external_effects"]
    ]
    if external:
        yield "external", Text(f"{', '.join(external)}; such effects move no data")
    if any(traffic["unknown_width_reads"] or traffic["unknown_width_writes"] for _, traffic in levels):
        yield "?", Text("counts the accesses of unknown width", "yellow")
    if "machine" in kernel:
        yield from _lane_remarks(kernel["machine"])
    for level, traffic in levels:
        if opcodes := traffic.get("unclassified_opcodes"):
            yield "unclassified", _text(f"in {level}, {_tally(opcodes)}", "yellow")
    yield from (("note", _text(note)) for note in kernel.get("notes", ()))


def _lane_remarks(machine: Machine) -> Iterator[tuple[str, Text]]:
    if unknown := machine.get("unknown_conflicts", 0) + machine.get("unknown_cache_lines", 0):
        text = f"not known for {unknown:,} of {len(machine.get('accesses', ())):,} accesses; `--arg` may help"
        yield "addresses", Text(text, "yellow")
    if guessed := machine.get("guessed_conflicts"):
        yield "~", Text(f"the bank model is a guess for {counted(guessed, 'instruction')}", "yellow")


def _resources(machine: Machine) -> Iterator[tuple[str, Text]]:
    def listed(**patterns: str) -> Text:
        known: Mapping[str, Any] = machine
        return Text(", ".join(pattern.format(known[name]) for name, pattern in patterns.items() if name in known))

    registers = listed(vgprs="{:,} VGPRs", sgprs="{:,} SGPRs")
    registers += f"; {machine['agprs']:,} of the VGPRs are AGPRs" if machine.get("agprs") else ""
    memory = listed(lds_bytes="{:,} bytes of LDS", scratch_bytes="{:,} bytes of scratch")
    memory += " and a dynamic stack" if machine.get("dynamic_stack") else ""
    memory += "; more LDS comes with the launch, and may lower the occupancy" if machine.get("dynamic_lds") else ""
    spills = listed(vgpr_spills="{:,} VGPRs", sgpr_spills="{:,} SGPRs") if machine.get("spills") else Text()
    spills.stylize("bold red")
    occupancy = listed(occupancy="{:,} waves on each SIMD")
    if limits := machine.get("occupancy_limited_by"):
        named = " and ".join(_LIMITS.get(limit, limit) for limit in limits)
        occupancy += ", the most that fit" if limits == ["hardware"] else _text(f", limited by {named}", "yellow")
    code = listed(instructions="{:,} instructions", code_bytes="{:,} bytes")
    mix = _text(_tally(machine.get("mix", {})))
    rows = {
        "registers": registers,
        "memory": memory,
        "spills": spills,
        "occupancy": occupancy,
        "code": code,
        "mix": mix,
    }
    return ((title, text) for title, text in rows.items() if text)


def _change_cells(change: Change) -> list[Text]:
    if change.old is None or change.new is None:
        step = Text("")
    else:
        share = f" ({(change.new - change.old) / change.old:+.0%})" if change.old else ""
        step = Text(f"{change.new - change.old:+,}{share}", "red" if change.is_worse else "green")
    return [_text(change.metric), _number(change.old), _number(change.new), step]


def _tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{counts[name]:,} {name}" for name in sorted(counts, key=lambda name: -counts[name]))


def _number(value: int | None) -> Text:
    return _UNKNOWN if value is None else Text(f"{value:,}", "" if value else "dim")


def _text(text: str, style: str = "") -> Text:
    return Text(plain(text), style)
