"""The variants of one kernel in one table, with the settings that differ as its columns."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from loomlog.diagnostics import counted
from loomlog.reports.data import Kernel, findings_of, machine_of
from loomlog.reports.loops import hottest_first
from loomlog.reports.paths import relative_paths
from loomlog.reports.variants import (
    BYTES,
    MULTIPLY_ADDS,
    differing_settings,
    multiplies,
    overhead,
    ranked,
    settings_of,
)
from loomlog.reports.views.cells import (
    UNKNOWN,
    add_word_columns,
    conflict_cycles,
    finding_codes,
    number,
    table_of,
    text,
)

_RESOURCES = {"occupancy": "waves", "vgprs": "VGPRs", "spills": "spills", "lds_bytes": "LDS"}


def table(variants: Sequence[Kernel], metric: str | None = None) -> Iterator[RenderableType]:
    """The best come first."""
    variants, by_products = ranked(variants, metric), multiplies(variants)
    keys = differing_settings(variants)
    figures = _RESOURCES | ({metric: metric} if metric and metric not in _RESOURCES else {})
    rows = table_of([], [*keys, *figures.values(), "conflicts", "overhead"])
    paths = relative_paths(variants)
    are_apart = len({*paths}) > 1
    words = {
        "findings": [finding_codes(findings_of(kernel)) for kernel in variants],
        "folder": [text(str(PurePath(*path[:-1] or path)) if are_apart else "", "dim") for path in paths],
    }
    word_cells = add_word_columns(rows, words)
    for kernel, *cells in zip(variants, *word_cells, strict=True):
        machine: Any = machine_of(kernel)
        hot: Mapping[str, Any] = next(iter(hottest_first(machine)), machine)
        settings, cost = settings_of(kernel), overhead(kernel, by_products=by_products)
        rows.add_row(
            *(text(settings[key], "cyan") if key in settings else UNKNOWN for key in keys),
            *(number(machine.get(name)) for name in figures),
            conflict_cycles(hot) or UNKNOWN,
            UNKNOWN if cost is None else Text(f"{cost:,.1f}" + " + ?" * bool(hot.get("unknown_conflicts")), "bold"),
            *cells,
        )
    targets = {each["target"] for each in variants}
    title = f"{counted(len(variants), 'variant')} of {variants[0]['name']}" + f" for {min(targets)}" * (
        len(targets) < 2
    )
    yield text(f"{title}, best first by {metric or 'findings, spills and overhead'}", "bold")
    yield rows
    work = f"{MULTIPLY_ADDS:,} multiply-adds" if by_products else f"{BYTES} bytes that a lane moves"
    cost_words = f"{'other ' * by_products}instructions plus conflict cycles, for each {work}"
    scope = "Conflicts and overhead are the hot loop's. " * any(machine_of(each).get("loops") for each in variants)
    yield Text(f"{scope}Overhead is no time, but {cost_words}.", "dim")
    if any(machine_of(each).get("unknown_conflicts") for each in variants):
        yield Text("A `?` counts accesses whose conflicts are not known, and so are left out; `--arg` may help.", "dim")
    if any(machine_of(each).get("occupancy") == 0 for each in variants):
        yield Text("A variant with 0 waves does not fit on the processor, and cannot be launched.", "dim")
