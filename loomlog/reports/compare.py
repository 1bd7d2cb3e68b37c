"""What changed between two reports, and whether that is a change for the worse."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

from loomlog.reports.data import ACCESS_METRICS, LEVELS, METRICS, TRAFFIC_METRICS, Kernel

HIGHER_IS_BETTER = ("occupancy",)
_GROUPED = ("by_space", "by_root", "by_loop_depth")  # not lines, which any edit moves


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
    old: Kernel
    new: Kernel

    def changes(self) -> list[Change]:
        """A level that only one side has is no change."""
        old, new = _flat(self.old), _flat(self.new)
        shared = tuple(f"{level}." for level in LEVELS if level in self.old and level in self.new)
        paths = (path for path in old | new if path.startswith(shared) and is_metric(path))
        figures = (Change(path, _value(old, path), _value(new, path)) for path in paths)
        return sorted((each for each in figures if each.old != each.new), key=lambda each: each.metric.split(".")[0])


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
            {"old": identity(pair.old), "new": identity(pair.new), "changes": changes(pair)} for pair in self.pairs
        ]
        return {"kernels": kernels, "removed": [*map(identity, self.removed)], "added": [*map(identity, self.added)]}

    def failures(self, metrics: Sequence[str]) -> Iterator[str]:
        """What cannot be compared fails too, so that a job never passes for want of a figure."""
        if metrics:
            gone = {kernel["name"] for kernel in self.removed}
            for name in dict.fromkeys(kernel["name"] for kernel in self.added if kernel["name"] in gone):
                yield f"`{name}`: several kernels have this name, and nothing tells which to compare"
        for metric in metrics:
            is_compared = False
            for pair in self.pairs:
                old, new = _flat(pair.old), _flat(pair.new)
                for path in _paths(metric):
                    change = Change(path, _value(old, path), _value(new, path))
                    is_compared |= None not in change
                    is_lost = change.old is not None and change.new is None
                    if change.is_worse:
                        yield f"`{pair.new['name']}`: {path} went from {change.old:,} to {change.new:,}"
                    elif is_lost and (path == metric or not path.startswith("ir.")):
                        yield f"`{pair.new['name']}`: {path} was {change.old:,}, and is no longer known"
            if not is_compared:
                yield f"no kernel has {metric} on both sides"


def is_metric(name: str) -> bool:
    """With or without its level."""
    level, _, rest = name.partition(".")
    match (rest if level in LEVELS else name).split("."):
        case [metric]:
            return metric in (TRAFFIC_METRICS if level == "ir" else METRICS)
        case ["mix", _]:
            return True
        case [view, _, *_, metric]:
            return view in _GROUPED and metric in ACCESS_METRICS
    return False


def compare(old: Sequence[Kernel], new: Sequence[Kernel]) -> Comparison:
    """Pairs kernels by the most telling identity that leaves one on each side. Folders of a Triton cache are hashes."""
    sides = [dict(enumerate(old)), dict(enumerate(new))]
    paths = [relative_paths(old), relative_paths(new)]
    paired = {}
    for identity in _IDENTITIES if (len(old), len(new)) != (1, 1) else [lambda kernel, path: None]:
        groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, kernels in enumerate(sides):
            for position, kernel in kernels.items():
                groups[identity(kernel, paths[side][position])][side].append(position)
        for before, after in groups.values():
            if len(before) == len(after) and (len(after) == 1 or identity is _IDENTITIES[0]):
                for first, second in zip(before, after, strict=True):
                    paired[second] = Pair(sides[0].pop(first), sides[1].pop(second))
    return Comparison([paired[position] for position in sorted(paired)], *(list(side.values()) for side in sides))


def relative_paths(kernels: Sequence[Kernel]) -> list[tuple[str, ...]]:
    """The parts of each one's path, below the folder that has them all."""
    paths = [PurePath(kernel["file"]).parts for kernel in kernels]
    shared = len(os.path.commonprefix([path[:-1] for path in paths]))  # noqa: RUF071
    return [path[shared:] for path in paths]


def _launch(kernel: Kernel) -> tuple[int | None, int | None]:
    return kernel.get("machine", {}).get("workgroup_size"), kernel.get("machine", {}).get("launch_lds_bytes")


_IDENTITIES: Sequence[Callable[[Kernel, tuple[str, ...]], Hashable]] = (
    lambda kernel, path: (kernel["name"], kernel["target"], path),
    lambda kernel, path: (kernel["name"], path),
    lambda kernel, path: (kernel["name"], kernel["target"], path[-1:]),
    lambda kernel, path: (kernel["name"], kernel["target"], _launch(kernel)),
    lambda kernel, path: (kernel["name"], kernel["target"]),
    lambda kernel, path: kernel["name"],
)


def _paths(metric: str) -> list[str]:
    return [metric] if metric.partition(".")[0] in LEVELS else [f"{level}.{metric}" for level in LEVELS]


def _flat(kernel: Kernel) -> dict[str, int]:
    flat: dict[str, int] = {}
    for level in LEVELS:
        traffic: Mapping[str, Any] = kernel.get(level, {})
        flat |= {f"{level}.{name}": traffic[name] for name in METRICS if name in traffic}
        flat |= {f"{level}.mix.{name}": count for name, count in traffic.get("mix", {}).items()}
        flat |= {f"{level}.{view}": 0 for view in ("mix", *_GROUPED) if view in traffic}  # marks the view as known
        for view in _GROUPED:
            for key, accesses in traffic.get(view, {}).items():
                flat |= {f"{level}.{view}.{key}.{name}": accesses[name] for name in ACCESS_METRICS}
    return flat


def _value(flat: Mapping[str, int], path: str) -> int | None:
    """A group that a view does not list has nothing in it, and neither has any group where there is no access."""
    level, view, *key = path.split(".")
    if path in flat or not key:
        return flat.get(path)
    is_known = flat.get(f"{level}.memory_instructions") == 0 or f"{level}.{view}" in flat
    return 0 if is_known else None
