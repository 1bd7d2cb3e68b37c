"""What changed between two reports, and whether that is a change for the worse."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from itertools import product
from pathlib import PurePath
from typing import NamedTuple

from loomlog.backend.analysis import Rules
from loomlog.reports.changed_waits import ChangedWaits, WaitComparer
from loomlog.reports.data import LANE_METRICS, LEVELS, Kernel, Report
from loomlog.reports.metrics import Metric, metrics_of

HIGHER_IS_BETTER = ("occupancy",)

Parts = tuple[str, ...]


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
        is_earlier = any(map(_is_from_earlier_release, self.sides))
        comparable = (metric for metric in metrics if not (is_earlier and metric.name in LANE_METRICS))
        return [change for change in map(self.change, comparable) if change.old != change.new]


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
        def identity(kernel: Kernel) -> dict[str, str]:
            return {"file": kernel["file"], "name": kernel["name"], "target": kernel["target"]}

        def changes(pair: Pair) -> list[dict[str, object]]:
            return [
                {key: value for key, value in each._asdict().items() if value is not None} for each in pair.changes()
            ]

        kernels = [
            {"old": identity(pair.old), "new": identity(pair.new), "changes": changes(pair)}
            | ({"waits": pair.waits.as_json()} if pair.waits else {})
            for pair in self.pairs
        ]
        return {"kernels": kernels, "removed": [*map(identity, self.removed)], "added": [*map(identity, self.added)]}


def compare(old_report: Report, new_report: Report, rules: Rules) -> Comparison:
    """Pairs kernels by the most telling identity that leaves one on each side. Folders of a Triton cache are hashes."""
    old, new = old_report["kernels"], new_report["kernels"]
    sides = [dict(enumerate(old)), dict(enumerate(new))]
    paths = _aligned_paths(old_report, new_report)
    paired, comparer = {}, WaitComparer(rules)
    for identity in _IDENTITIES if (len(old), len(new)) != (1, 1) else [lambda kernel, path: None]:
        groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, kernels in enumerate(sides):
            for position, kernel in kernels.items():
                groups[identity(kernel, paths[side][position])][side].append(position)
        for before, after in groups.values():
            if len(before) == len(after) and (len(after) == 1 or identity is _IDENTITIES[0]):
                for first, second in zip(before, after, strict=True):
                    one, other = sides[0].pop(first), sides[1].pop(second)
                    has_waits = "waits" in one and "waits" in other
                    waits = comparer.changes(one["waits"], other["waits"]) if has_waits else None
                    paired[second] = Pair(_like_with_like(other, one), _like_with_like(one, other), waits)
    return Comparison([paired[position] for position in sorted(paired)], *(list(side.values()) for side in sides))


def _aligned_paths(old: Report, new: Report) -> tuple[list[Parts], list[Parts]]:
    """Each kernel's path below the folder that was given.

    A report that does not name its folder may be of any that has all its files. The one is taken under which some
    kernel is in the same place on both sides: first the same folder, and then that with the longest paths.
    """

    def below(report: Report, folder: Parts) -> list[Parts]:
        return [PurePath(kernel["file"]).parts[len(folder) :] for kernel in report["kernels"]]

    def places(report: Report) -> dict[Parts, set[tuple[str, Parts]]]:
        names, shared = [kernel["name"] for kernel in report["kernels"]], _shared_folder(report["kernels"])
        folders = [shared[:length] for length in range(len(shared) + 1)]
        if "folder" in report and (given := PurePath(report["folder"]).parts) in folders:
            folders = [given]
        return {folder: {*zip(names, below(report, folder), strict=True)} for folder in folders}

    def fit(folders: tuple[Parts, Parts]) -> tuple[bool, bool, int]:
        first, second = folders
        return not before[first].isdisjoint(after[second]), first == second, -len(first) - len(second)

    before, after = places(old), places(new)
    first, second = max(product(before, after), key=fit)
    return below(old, first), below(new, second)


def _shared_folder(kernels: Sequence[Kernel]) -> Parts:
    return tuple(os.path.commonprefix([PurePath(kernel["file"]).parts[:-1] for kernel in kernels]))  # noqa: RUF071


def relative_paths(kernels: Sequence[Kernel]) -> list[Parts]:
    """The parts of each one's path, below the folder that has them all."""
    shared = len(_shared_folder(kernels))
    return [PurePath(kernel["file"]).parts[shared:] for kernel in kernels]


def _launch(kernel: Kernel) -> tuple[int | None, int | None]:
    return kernel.get("machine", {}).get("workgroup_size"), kernel.get("machine", {}).get("launch_lds_bytes")


_IDENTITIES: Sequence[Callable[[Kernel, Parts], Hashable]] = (
    lambda kernel, path: (kernel["name"], kernel["target"], path),
    lambda kernel, path: (kernel["name"], path),
    lambda kernel, path: (kernel["name"], kernel["target"], path[-1:]),
    lambda kernel, path: (kernel["name"], kernel["target"], _launch(kernel)),
    lambda kernel, path: (kernel["name"], kernel["target"], kernel["file"].partition("#")[2]),  # in two libraries
    lambda kernel, path: (kernel["name"], kernel["target"]),
    lambda kernel, path: kernel["name"],
)
