"""What a comparison says first: the changes that matter, with the worst before the others."""

from collections import Counter
from typing import NamedTuple

from loomlog.findings import FindingRecord
from loomlog.reports.compare import Change, Comparison, Pair
from loomlog.reports.data import Kernel
from loomlog.reports.metrics import SHORT_NAMES
from loomlog.reports.variants import labels
from loomlog.triton_cache.config import BODY

# Within each, the change that is greater for its size comes first.
_GRAVEST = ("machine.spills", "machine.occupancy", "machine.scratch_bytes")
_TRAFFIC = ("read_bytes", "write_bytes", "loads", "stores", "atomics", "unknown_width_reads", "unknown_width_writes")
_NOTABLE = (
    *(f"{level}.{name}" for level in ("ir", "machine") for name in (*_TRAFFIC, "unclassified")),
    *(f"machine.{name}" for name in ("mix.wait", "mix.barrier", "conflict_cycles", "unknown_conflicts")),
    *(f"machine.{name}" for name in ("cache_lines", "unknown_cache_lines", "vgprs", "lds_bytes", "instructions")),
    "graph.ops",
)
_MOST_MINOR = 4


class Changed(NamedTuple):
    """A pair that changed. `rows` and `loop_rows` are to be shown, and `hidden` counts the other changes."""

    pair: Pair
    label: str
    gone: list[FindingRecord]
    added: list[FindingRecord]
    rows: list[Change]
    loop_rows: list[Change]
    hidden: int

    @property
    def is_worse(self) -> bool:
        return bool(self.added) or any(row.is_worse for row in self.rows)

    def name_of(self, row: Change) -> str:
        """One that `--fail-on` takes, with a root under the name that the source has for it."""
        level, _, rest = row.metric.partition(".")
        if rest.startswith("by_root."):
            root, _, name = rest.removeprefix("by_root.").rpartition(".")
            names = self.pair.old.get("argument_names", {}) | self.pair.new.get("argument_names", {})
            return f"{level}.by_root.{names.get(root, root)}.{name}"
        return f"{level}.{next((short for short, path in SHORT_NAMES.items() if path == rest), rest)}"

    def changed_settings(self) -> str:
        old, new = (side.get("config", {}) for side in self.pair.sides)
        return ", ".join(
            f"{key} {old[key]} -> {new[key]}" for key in new if key not in BODY and old.get(key, new[key]) != new[key]
        )


def changed_pairs(comparison: Comparison, *, details: bool) -> list[Changed]:
    """The worst come first. Without `details`, a pair has minor rows only if it has no others."""
    changed = []
    for pair, label in zip(comparison.pairs, labels_of(comparison)[0], strict=True):
        changes, loop_rows = sorted(pair.changes(), key=_badness), sorted(pair.loop_changes(), key=_badness)
        gone, added = pair.findings() or ([], [])
        rows = changes if details else [each for each in changes if _tier(each) < 2] or changes[:_MOST_MINOR]
        if changes or loop_rows or gone or added or any(pair.waits or ()):
            added = sorted(added, key=lambda finding: finding["severity"])
            changed.append(Changed(pair, label, gone, added, rows, loop_rows, len(changes) - len(rows)))
    return sorted(changed, key=_gravity)


def labels_of(comparison: Comparison) -> tuple[list[str], list[str], list[str]]:
    """What tells each variant from the others on its side: for the pairs, the removed kernels, and the added."""

    def of(paired: list[Kernel], others: list[Kernel]) -> list[str]:
        return labels([*paired, *others])

    count = len(comparison.pairs)
    old = of([pair.old for pair in comparison.pairs], comparison.removed)
    new = of([pair.new for pair in comparison.pairs], comparison.added)
    return new[:count], old[count:], new[count:]


def _tier(change: Change) -> int:
    return 0 if change.metric in _GRAVEST else 1 if change.metric in _NOTABLE else 2


def _badness(change: Change) -> tuple[bool, bool, int, float]:
    """A share of the greater side, so that a rise from 0 is only as large as a fall to it."""
    old, new = change.old or 0, change.new or 0
    return _tier(change) == 2, not change.is_worse, _tier(change), -abs(new - old) / max(old, new, 1)


def _gravity(changed: Changed) -> tuple[object, ...]:
    severities = Counter(finding["severity"] for finding in changed.added if finding["code"] != "spill")
    return -severities["error"], -severities["warning"], [*map(_badness, changed.rows), (True, True, 3, 0)]
