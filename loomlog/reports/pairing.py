"""Which access of one graph is which of another. Lines say nothing, and names are only hints."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, pairwise
from typing import NamedTuple

from loomlog.reports.data import OrderedAccess

_RENAMED = re.compile(r"^%_(?=\d)|^%|(?:\.\d+)+(?:#\d+)?$")  # lowering makes `%_2.1` of a second `%2`


class _Traits(NamedTuple):
    kind: str
    root: str | None
    depth: int
    value: str


Key = Callable[[_Traits], Hashable]
Pairs = list[tuple[int, int]]


def paired(old: Sequence[OrderedAccess], new: Sequence[OrderedAccess]) -> dict[int, int]:
    """The position in `old` of each access of `new` that has a counterpart there."""
    if [*map(_without_names, old)] == [*map(_without_names, new)]:
        return {position: position for position in range(len(new))}
    before, after = _traits(old, {}), _traits(new, _renamed_roots(old, new))
    by_name, by_order = _aligned(before, after, [], _by_all), _aligned(before, after, [], _by_depth)
    has_kept_names = 2 * len(by_name) >= len(by_order)  # else an edit may have renumbered `%0`, `%1`, ...
    pairs = by_name + _aligned(before, after, by_name, _by_depth) if has_kept_names else by_order
    for key in (_by_all, _by_value, _by_root):
        pairs += _moved(before, after, pairs, key)
    return {second: first for first, second in pairs}


def _without_names(access: OrderedAccess) -> Hashable:
    return access["kind"], access.get("root_position"), len(access["loops"])


def _by_all(traits: _Traits) -> Hashable:
    return traits


def _by_depth(traits: _Traits) -> Hashable:
    return traits.kind, traits.root, traits.depth


def _by_value(traits: _Traits) -> Hashable:
    return traits.kind, traits.root, traits.value


def _by_root(traits: _Traits) -> Hashable:
    return traits.kind, traits.root


def _renamed_roots(old: Sequence[OrderedAccess], new: Sequence[OrderedAccess]) -> dict[str | None, str]:
    """If as many names of roots are new as are gone, each new one takes the place of an old one."""
    before, after = ({a["root"]: a.get("root_position", 0) for a in side if "root" in a} for side in (old, new))
    gone = sorted(before.keys() - after.keys(), key=before.__getitem__)
    come = sorted(after.keys() - before.keys(), key=after.__getitem__)
    return dict(zip(come, gone, strict=True)) if len(gone) == len(come) else {}


def _traits(accesses: Sequence[OrderedAccess], renamed: dict[str | None, str]) -> list[_Traits]:
    return [
        _Traits(
            access["kind"],
            renamed.get(access.get("root"), access.get("root")),
            len(access["loops"]),
            _RENAMED.sub("", access.get("value", "")),
        )
        for access in accesses
    ]


def _aligned(old: Sequence[_Traits], new: Sequence[_Traits], pairs: Pairs, key: Key) -> Pairs:
    """What lies between the `pairs`, paired as lines are in a diff of text."""
    more: Pairs = []
    for (i, j), (end_i, end_j) in pairwise([(-1, -1), *pairs, (len(old), len(new))]):
        first, second = list(map(key, old[i + 1 : end_i])), list(map(key, new[j + 1 : end_j]))
        for a, b, size in SequenceMatcher(None, first, second, autojunk=False).get_matching_blocks():
            more += [(i + 1 + a + step, j + 1 + b + step) for step in range(size)]
    return more


def _moved(old: Sequence[_Traits], new: Sequence[_Traits], pairs: Pairs, key: Key) -> Pairs:
    """Of those that are left, as a store that has left its loop is. Where there is a choice, the nearest are paired."""
    groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, accesses in enumerate((old, new)):
        taken = {pair[side] for pair in pairs}
        for position, traits in enumerate(accesses):
            if position not in taken:
                groups[key(traits)][side].append(position)
    counterparts = {second: first for first, second in pairs}
    expected = list(accumulate(range(len(new)), lambda before, at: counterparts.get(at, before), initial=-1))
    moved: Pairs = []
    for firsts, seconds in groups.values():
        if len(firsts) == len(seconds):
            moved += zip(firsts, seconds, strict=True)
            continue
        for second in seconds[: len(firsts)]:
            nearest = min((abs(first - expected[second] - 1), first) for first in firsts)[1]
            firsts.remove(nearest)
            moved.append((nearest, second))
    return moved
