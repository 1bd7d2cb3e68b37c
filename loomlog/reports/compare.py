"""What changed between two reports, and whether that is a change for the worse."""

from typing import Any, NamedTuple

from loomlog.backend.analysis import Rules
from loomlog.findings import FindingRecord, unmatched
from loomlog.reports.changed_waits import ChangedWaits, WaitComparer
from loomlog.reports.counterparts import counterparts
from loomlog.reports.data import LANE_METRICS, LEVELS, Kernel, Report, machine_of
from loomlog.reports.loops import hottest_first
from loomlog.reports.metrics import GRAPH_OPS, HIGHER_IS_BETTER, Metric, metrics_of

# A report that was saved without one of these keys of `machine` has none of its figures.
_LATER_FIGURES = {"accesses": LANE_METRICS, "loops": ("multiply_adds", "peak_live_vgprs")}
_OF_LOOPS = ("instructions", "waits", "barriers", "conflict_cycles")


class Change(NamedTuple):
    """`metric` is a path into the JSON, such as `machine.read_bytes`. None is a figure that is not known."""

    metric: str
    old: int | None
    new: int | None

    @property
    def is_worse(self) -> bool:
        if self.old is None or self.new is None:
            return False
        return self.new < self.old if self.metric.endswith(HIGHER_IS_BETTER) else self.new > self.old


class Pair(NamedTuple):
    """It has `waits` if both sides are token graphs whose waits are known."""

    old: Kernel
    new: Kernel
    waits: ChangedWaits | None = None

    @property
    def sides(self) -> tuple[Kernel, Kernel]:
        return self.old, self.new

    def change(self, metric: Metric) -> Change:
        return Change(str(metric), metric.of(self.old), metric.of(self.new))

    def changes(self) -> list[Change]:
        """A level that only one side has is no change, and nor is a figure that an earlier release did not give."""
        shared = [level for level in LEVELS if level in self.old and level in self.new]
        metrics = dict.fromkeys(metric for level in shared for side in self.sides for metric in metrics_of(side, level))
        machines = [side["machine"] for side in self.sides if "machine" in side]
        lacking = {
            name for key, names in _LATER_FIGURES.items() if any(key not in m for m in machines) for name in names
        }
        comparable = [metric for metric in metrics if metric.name not in lacking]
        comparable += [GRAPH_OPS] * all("graph" in side for side in self.sides)
        return [change for change in map(self.change, comparable) if change.old != change.new]

    def loop_changes(self) -> list[Change]:
        """Of the hot loop, if each side has one. A `metric` is one of its keys."""
        loops: list[Any] = [loop for side in self.sides for loop in hottest_first(machine_of(side))[:1]]
        if len(loops) < 2:
            return []
        old, new = ({name: loop.get(name) for name in _OF_LOOPS} | _distances(loop) for loop in loops)
        return [Change(name, old[name], new[name]) for name in new if name in old and old[name] != new[name]]

    def findings(self) -> tuple[list[FindingRecord], list[FindingRecord]] | None:
        """Those that are gone and those that are new, at the levels that were checked on both sides, if any was."""
        sides: tuple[Any, Any] = self.sides
        levels = [level for level in LEVELS if all("findings" in side.get(level, ()) for side in sides)]
        old, new = ([finding for level in levels for finding in side[level]["findings"]] for side in sides)
        return unmatched(old, new) if levels else None


def _distances(loop: Any) -> dict[str, int]:
    return {f"{space}.load_to_wait": distance for space, distance in loop["load_to_wait"].items()}


def _is_from_earlier_release(kernel: Kernel) -> bool:
    return "machine" in kernel and "accesses" not in kernel["machine"]


def _like_with_like(earlier: Kernel, later: Kernel) -> Kernel:
    """`later`, without the LDS of its launch if `earlier` was saved before that was read beside a single file."""
    before, after = earlier.get("machine"), later.get("machine")
    if not (before and after and _is_from_earlier_release(earlier) and not _is_from_earlier_release(later)):
        return later
    if "launch_lds_bytes" in before or "launch_lds_bytes" not in after or "static_lds_bytes" not in after:
        return later
    machine, notes = after.copy(), later.get("notes", [])
    machine["lds_bytes"] = after["static_lds_bytes"]
    if machine.pop("launch_lds_bytes"):
        notes = [*notes, "the LDS of the launch is left out, since the saved report lacks it: save that again"]
        if not after["static_lds_bytes"]:
            machine["dynamic_lds"] = 1
        if "lds" in after.get("occupancy_limited_by", ()):
            machine.pop("occupancy", None)
    return {**later, "machine": machine, "notes": notes}


class Comparison(NamedTuple):
    pairs: list[Pair]
    removed: list[Kernel]
    added: list[Kernel]

    def as_json(self) -> dict[str, object]:
        def identity(kernel: Kernel) -> dict[str, object]:
            return {key: value for key, value in kernel.items() if key in ("file", "name", "target", "config")}

        def listed(changes: list[Change]) -> list[dict[str, object]]:
            return [{key: value for key, value in each._asdict().items() if value is not None} for each in changes]

        kernels = [
            {"old": identity(pair.old), "new": identity(pair.new), "changes": listed(pair.changes())}
            | ({"hot_loop": listed(changes)} if (changes := pair.loop_changes()) else {})
            | ({"findings": {"removed": found[0], "added": found[1]}} if (found := pair.findings()) else {})
            | ({"waits": pair.waits.as_json()} if pair.waits else {})
            for pair in self.pairs
        ]
        return {"kernels": kernels, "removed": [*map(identity, self.removed)], "added": [*map(identity, self.added)]}


def compare(old_report: Report, new_report: Report, rules: Rules) -> Comparison:
    old, new = dict(enumerate(old_report["kernels"])), dict(enumerate(new_report["kernels"]))
    pairs, comparer = [], WaitComparer(rules)
    for second, first in sorted(counterparts(old_report, new_report).items()):
        one, other = old.pop(first), new.pop(second)
        waits = comparer.changes(one["waits"], other["waits"]) if "waits" in one and "waits" in other else None
        pairs.append(Pair(_like_with_like(other, one), _like_with_like(one, other), waits))
    return Comparison(pairs, [*old.values()], [*new.values()])
