"""What limits a kernel, in words: its findings, its occupancy, its registers and its loops."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from rich.text import Text

from loomlog.diagnostics import counted
from loomlog.reports.data import Kernel, Loop, Machine, findings_of, machine_of
from loomlog.reports.loops import hottest_first
from loomlog.reports.views.cells import MOST_ROWS, bytes_moved, conflict_cycles, finding_line, text

_MOST_FINDINGS, _MOST_SHARES = 3, 3
_LIMITS = {"vgprs": "VGPRs", "sgprs": "SGPRs", "lds": "LDS", "workgroup_size": "the workgroup size"}
_EXCESSES = {"vgprs": "VGPR", "sgprs": "SGPR", "lds_bytes": "byte"}

Row = tuple[str, Text]  # with its title, which is empty if it goes on from the one before


def limits(kernel: Kernel) -> Iterator[Row]:
    machine = machine_of(kernel)
    rows = {
        "findings": _findings(kernel),
        "occupancy": _occupancy(machine),
        "spills": _spills(machine),
        "registers": _registers(machine),
        "memory": _memory(machine),
    }
    for title, lines in rows.items():
        yield from _titled(title, lines)
    loops = hottest_first(machine)
    for loop in loops[:MOST_ROWS]:
        yield from _titled("loop", loop_lines(loop))
    if loops[MOST_ROWS:]:
        yield "", Text(f"and {counted(len(loops) - MOST_ROWS, 'more loop')}, which `--format json` lists", "dim")


def _titled(title: str, lines: Iterator[Text]) -> Iterator[Row]:
    return ((title * (position == 0), line) for position, line in enumerate(filter(None, lines)))


def listed(figures: Mapping[str, Any], **patterns: str) -> Text:
    """Those that are known."""
    return Text(", ".join(pattern.format(figures[name]) for name, pattern in patterns.items() if name in figures))


def _findings(kernel: Kernel) -> Iterator[Text]:
    """A spill has a row of its own."""
    findings = sorted((each for each in findings_of(kernel) if each["code"] != "spill"), key=lambda f: f["severity"])
    yield from map(finding_line, findings[:_MOST_FINDINGS])
    if more := findings[_MOST_FINDINGS:]:
        yield Text(f"and {len(more):,} more, which `check` shows", "dim")


def _occupancy(machine: Machine) -> Iterator[Text]:
    if "occupancy" not in machine:
        return
    causes = machine.get("occupancy_limited_by", [])
    named = " and ".join(_LIMITS.get(cause, cause) for cause in causes)
    why = (
        Text(", the most that fit") if causes == ["hardware"] else text(f", limited by {named}" * any(causes), "yellow")
    )
    yield Text(f"{counted(machine['occupancy'], 'wave')} on each SIMD") + why
    if step := machine.get("next_occupancy"):
        excess: Mapping[str, Any] = step
        amounts = (
            counted(excess[name], noun) + " of LDS" * (name == "lds_bytes")
            for name, noun in _EXCESSES.items()
            if name in step
        )
        yield Text(f"for {counted(step['occupancy'], 'wave')}, {' and '.join(amounts)} must go")


def _spills(machine: Machine) -> Iterator[Text]:
    if machine.get("spills"):
        spills = listed(machine, vgpr_spills="{:,} VGPRs", sgpr_spills="{:,} SGPRs")
        spills.stylize("bold red")
        yield spills


def _registers(machine: Machine) -> Iterator[Text]:
    stated = listed(machine, vgprs="{:,} VGPRs", sgprs="{:,} SGPRs")
    yield stated + (f"; {machine['agprs']:,} of the VGPRs are AGPRs" if machine.get("agprs") else "")
    if (peak := machine.get("peak")) and "peak_live_vgprs" in machine:
        known = (f"{count:,} from {place}" for place, count in peak["live"].items() if place != "unknown")
        shares = ", ".join(islice(known, _MOST_SHARES))
        place = peak.get("source") or f"line {peak['line']} of the assembly"
        yield text(f"at most {machine['peak_live_vgprs']:,} live, at {place}" + f": {shares}" * bool(shares))


def _memory(machine: Machine) -> Iterator[Text]:
    memory = listed(machine, lds_bytes="{:,} bytes of LDS", scratch_bytes="{:,} bytes of scratch")
    memory += " and a dynamic stack" if machine.get("dynamic_stack") else ""
    memory += "; more LDS comes with the launch, and may lower the occupancy" if machine.get("dynamic_lds") else ""
    yield memory


def loop_name(loop: Loop) -> str:
    return loop.get("source") or f"lines {loop['line']} to {loop['last_line']} of the assembly"


def loop_lines(loop: Loop) -> Iterator[Text]:
    """Where it is and what it does, and then a line for each space."""
    counts = [counted(loop["instructions"], "instruction"), f"{loop['matrix_instructions']:,} matrix"]
    counts += [counted(loop["waits"], "wait"), counted(loop["barriers"], "barrier")]
    first = text(loop_name(loop), "bold") + Text(f", at depth {loop['depth']}" * (loop["depth"] > 1))
    first += f": {', '.join(counts)}"
    yield first
    width = max(map(len, loop["by_space"]), default=0)
    for space, accesses in loop["by_space"].items():
        (read, written), style = bytes_moved(accesses), "bold red" if space == "scratch" else "dim"
        line = Text.assemble("  ", text(space.ljust(width), style), "  ", read, " bytes read, ", written, " written")
        if space == "lds":
            line += Text.assemble(", ", conflict_cycles(loop), " conflict cycles")
        if (distance := loop["load_to_wait"].get(space)) is not None:
            line += f"; {counted(distance, 'instruction')} from a load to its wait"
        yield line
