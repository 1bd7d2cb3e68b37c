"""What the views are made of. Every name goes through `Text`, so none is read as markup."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from rich import box
from rich.table import Column, Table
from rich.text import Text

from loomlog.findings import FindingRecord
from loomlog.render import plain
from loomlog.reports.data import Accesses, Kernel

MOST_ROWS = 8
SEVERITY_STYLES = {"error": "bold red", "warning": "yellow"}
UNKNOWN = Text("-", "dim")


def heading(kernel: Kernel, earlier: Kernel | None = None) -> Text:
    def field(key: Any, style: str) -> Text:
        sides: list[Any] = [earlier or kernel, kernel]
        return text(" -> ".join(dict.fromkeys(side[key] for side in sides)), style)

    return Text("  ").join([field("name", "bold cyan"), field("target", "cyan"), field("file", "dim")])


def table_of(names: Iterable[str], numbers: Iterable[str]) -> Table:
    columns = [Column(text(title), overflow="fold") for title in names]
    columns += [Column(text(title), justify="right", no_wrap=True) for title in numbers]
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, header_style="dim", collapse_padding=True)


def add_word_columns(table: Table, columns: Mapping[str, list[Text]]) -> list[list[Text]]:
    """Adds those that say anything, and gives their cells. On a narrow terminal they are the first to be cut short."""
    kept = {title: cells for title, cells in columns.items() if any(cells)}
    for title in kept:
        table.add_column(title)
    return [*kept.values()]


def bytes_moved(accesses: Accesses) -> list[Text]:
    """Read and written."""
    return [
        Text(f"{known:,} + {unknown:,}?", "yellow") if unknown else number(known)
        for known, unknown in (
            (accesses["read_bytes"], accesses["unknown_width_reads"]),
            (accesses["write_bytes"], accesses["unknown_width_writes"]),
        )
    ]


def partial_sum(known: int | None, unknown: int, prefix: str = "") -> Text:
    """`unknown` counts what the sum leaves out."""
    if unknown:
        return Text(f"{prefix}{known:,} + {unknown:,}?" if known else f"{unknown:,}?", "yellow")
    return Text("") if known is None else Text(prefix) + number(known)


def conflict_cycles(sums: Mapping[str, Any]) -> Text:
    guess = "~" if sums.get("guessed_conflicts") else ""
    return partial_sum(sums.get("conflict_cycles"), sums.get("unknown_conflicts", 0), guess)


def place_of(finding: FindingRecord) -> str:
    return finding.get("source") or (f"line {finding['line']}" if "line" in finding else "")


def finding_line(finding: FindingRecord) -> Text:
    place = place_of(finding)
    code = text(f"{finding['severity']}[{finding['code']}]", SEVERITY_STYLES.get(finding["severity"], ""))
    return code + text(f" {place}" * bool(place) + f": {finding['message']}")


def finding_codes(findings: Iterable[FindingRecord]) -> Text:
    counts = Counter((each["severity"], each["code"]) for each in findings)
    return Text(", ").join(
        text(f"{count:,} {code}" if count > 1 else code, SEVERITY_STYLES.get(severity, ""))
        for (severity, code), count in sorted(counts.items())
    )


def number(value: int | None) -> Text:
    return UNKNOWN.copy() if value is None else Text(f"{value:,}", "" if value else "dim")


def text(words: str, style: str = "") -> Text:
    return Text(plain(words), style)
