"""Which kernel of one report is which of another. The folders of a Triton cache are hashes, so they tell nothing."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from loomlog.reports.data import Kernel, Report, machine_of
from loomlog.reports.paths import Parts, aligned_paths
from loomlog.triton_cache.config import BODY, OPTIONS, SHAPES, SIZE, SPECIALIZATION, VERSION


class _Identity(NamedTuple):
    """`key` gives None for a kernel that it says nothing of.

    A key that leaves settings out pairs variants that differ in those only if no other, paired or not, has the same key
    and other settings. One that `keeps_order` pairs several with one key in their order.
    """

    key: Callable[[Kernel, Parts], Hashable]
    keeps_order: bool = False


def counterparts(old: Report, new: Report) -> dict[int, int]:
    """From positions in `new` to those in `old`, by the most telling identity that leaves one on each side."""
    sides = old["kernels"], new["kernels"]
    if all(len(side) == 1 for side in sides):
        return {0: 0}
    paths = aligned_paths(old, new)
    left = [dict(enumerate(side)) for side in sides]
    paired = {}
    for identity in _identities():
        if not all(left):
            break
        keys = [[*map(identity.key, side, places)] for side, places in zip(sides, paths, strict=True)]
        shared = {key for own, side in zip(keys, sides, strict=True) for key in _of_several_settings(own, side)}
        groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, kernels in enumerate(left):
            for position in kernels:
                groups[keys[side][position]][side].append(position)
        for key, (before, after) in groups.items():
            if key is None or len(before) != len(after):
                continue
            if after[1:] and not identity.keeps_order:
                before, after = _by_size(before, left[0]), _by_size(after, left[1])
            for first, second in zip(before, after, strict=False):
                if not (key in shared and _differ_in_settings(left[0][first], left[1][second])):
                    paired[second] = first
                    del left[0][first], left[1][second]
    return paired


def _of_several_settings(keys: Sequence[Hashable], kernels: Sequence[Kernel]) -> list[Hashable]:
    distinct = {(key, settings_key(kernel)) for key, kernel in zip(keys, kernels, strict=True)}
    return [key for key, count in Counter(key for key, _ in distinct).items() if count > 1]


def _by_size(positions: Sequence[int], kernels: Mapping[int, Kernel]) -> list[int]:
    """None, unless they differ only in their bodies, as with a constexpr that turns some code on.

    An edit adds about as much to each, so their order by size stays.
    """
    sizes = {position: kernels[position].get("config", {}).get(SIZE, "") for position in positions}
    if len({settings_key(kernels[position]) for position in positions}) > 1 or len({*sizes.values()}) < len(sizes):
        return []
    return sorted(sizes, key=lambda position: (len(sizes[position]), sizes[position]))


def _differ_in_settings(old: Kernel, new: Kernel) -> bool:
    return "config" in old and "config" in new and settings_key(old) != settings_key(new)


def settings_key(kernel: Kernel, left_out: Sequence[str] = (VERSION, *BODY)) -> Hashable:
    return frozenset(item for item in kernel.get("config", {}).items() if item[0] not in left_out)


def _identities() -> Iterator[_Identity]:
    def by(settings: Callable[[Kernel], Hashable]) -> Iterator[_Identity]:
        yield _Identity(lambda k, _: (k["name"], k["target"], settings(k)) if "config" in k else None)
        yield _Identity(lambda k, _: (k["name"], settings(k)) if "config" in k else None)

    def only(*keys: str) -> Callable[[Kernel], Hashable]:
        return lambda kernel: tuple(map(kernel["config"].get, keys))

    def launch(kernel: Kernel) -> Hashable:
        return machine_of(kernel).get("workgroup_size"), machine_of(kernel).get("launch_lds_bytes")

    yield _Identity(lambda k, path: (k["name"], k["target"], path, settings_key(k)), keeps_order=True)
    yield from by(lambda kernel: settings_key(kernel, ()))
    yield from by(lambda kernel: settings_key(kernel, [VERSION]))
    yield from by(settings_key)
    yield from by(only(*OPTIONS, *SHAPES, *SPECIALIZATION))  # only one side knows the constexprs
    yield _Identity(lambda k, path: (k["name"], k["target"], path), keeps_order=True)
    yield _Identity(lambda k, path: (k["name"], path))
    for keys in (SHAPES, ["dot"], ["tiles"], []):  # an edit may change the arguments, or what is loaded
        yield from by(only(*OPTIONS, *keys))
    yield _Identity(lambda k, path: (k["name"], k["target"], path[-1:]))
    yield _Identity(lambda k, _: (k["name"], k["target"], launch(k)))
    yield _Identity(lambda k, _: (k["name"], k["target"], k["file"].partition("#")[2]))  # in two libraries
    yield _Identity(lambda k, _: (k["name"], k["target"]))
    yield _Identity(lambda k, _: k["name"])
