"""Many kernels in one table."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from loomlog.diagnostics import counted
from loomlog.reports.data import Kernel, findings_of
from loomlog.reports.metrics import HIGHER_IS_BETTER
from loomlog.reports.paths import relative_paths
from loomlog.reports.variants import labels, variants_among
from loomlog.reports.views import variants
from loomlog.reports.views.cells import UNKNOWN, add_word_columns, bytes_moved, finding_codes, number, table_of, text

_LONGEST_UNFOLDED = 24
_RANKED = {"vgprs": "VGPRs", "lds_bytes": "LDS", "spills": "spills", "occupancy": "waves"}


def ranking(kernels: Sequence[Kernel], metric: str | None) -> Iterator[RenderableType]:
    """The worst come first, by `metric` or else by the bytes that they move. Variants of one have their own table."""
    if builds := variants_among(kernels):
        yield from variants.table(builds, metric)
        return

    def figures(kernel: Kernel) -> Any:
        return kernel.get("machine") or kernel.get("ir") or {}

    def badness(kernel: Kernel) -> tuple[bool, int]:
        known = figures(kernel)
        value = known.get(metric) if metric else known.get("read_bytes", 0) + known.get("write_bytes", 0)
        return value is None, (value or 0) * (1 if metric in HIGHER_IS_BETTER else -1)

    columns = _RANKED if metric in (None, "read_bytes", "write_bytes", *_RANKED) else {str(metric): str(metric)}
    table = table_of(["kernel", "target"], ["read", "written", *columns.values()])
    words = {
        "findings": [finding_codes(findings_of(kernel)) for kernel in kernels],
        "settings": [text(label, "dim") for label in labels(kernels)],
        "file": [text(str(PurePath(*path)), "dim") for path in relative_paths(kernels)],
    }
    word_cells = add_word_columns(table, words)
    table.columns[0].no_wrap = all(len(kernel["name"]) <= _LONGEST_UNFOLDED for kernel in kernels)
    table.columns[1].no_wrap = True
    for kernel, *cells in sorted(zip(kernels, *word_cells, strict=True), key=lambda row: badness(row[0])):
        known = figures(kernel)
        moved = bytes_moved(known) if known else [UNKNOWN] * 2
        level = Text(" (ir)" * ("machine" not in kernel), "dim")
        numbers = (number(known.get(name)) for name in columns)
        table.add_row(text(kernel["name"]), text(kernel["target"]) + level, *moved, *numbers, *cells)
    yield Text(f"{counted(len(kernels), 'kernel')}, by {metric or 'bytes moved for each lane'}", "bold")
    yield table
