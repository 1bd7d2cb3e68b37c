"""`diff --fail-on`. What cannot be compared fails too, so that a job never passes for want of a figure."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence

from loomlog.findings import unmatched
from loomlog.reports.compare import Change, Comparison, Pair
from loomlog.reports.counterparts import settings_key
from loomlog.reports.data import ACCESS_METRICS, Kernel, findings_of
from loomlog.reports.metrics import KERNEL_METRICS, Metric, groups_of, is_callee
from loomlog.reports.summary import labels_of

# A figure leaves out what these count, so it proves nothing once they rise.
_LEFT_OUT = {
    "read_bytes": "unknown_width_reads",
    "write_bytes": "unknown_width_writes",
    "scratch_bytes": "dynamic_stack",
    "lds_bytes": "dynamic_lds",
    "occupancy": "dynamic_lds",
    "conflict_cycles": "unknown_conflicts",
    "cache_lines": "unknown_cache_lines",
    "least_cache_lines": "unknown_cache_lines",
}


def failures(comparison: Comparison, metrics: Sequence[Metric], *, on_findings: bool = False) -> Iterator[str]:
    for name in _unpaired(comparison) if metrics or on_findings else ():
        yield f"`{name}`: several kernels have this name, and nothing tells which to compare"
    of_pairs, _, of_added = labels_of(comparison)
    names = [_named(pair.new, label) for pair, label in zip(comparison.pairs, of_pairs, strict=True)]
    if on_findings:
        for name, pair in zip(names, comparison.pairs, strict=True):
            yield from (f"{name}: {fault}" for fault in _new_findings(pair.old, pair.new))
        for kernel, label in zip(comparison.added, of_added, strict=True):
            yield from (f"{_named(kernel, label)}: {fault}" for fault in _new_findings(None, kernel))
    old_files = _compiled([*(pair.old for pair in comparison.pairs), *comparison.removed])
    new_files = _compiled([*(pair.new for pair in comparison.pairs), *comparison.added])
    for metric in metrics:
        pairs = [
            (name, pair)
            for name, pair in zip(names, comparison.pairs, strict=True)
            if not (_cannot_have(pair.old, metric, old_files) and _cannot_have(pair.new, metric, new_files))
        ]
        sides = [side for _, pair in pairs for side in pair.sides]
        if all(metric.at(level).of(side) is None for side in sides for level in metric.levels):
            yield f"no kernel has {metric} on both sides"
        else:
            yield from (f"{name}: {fault}" for name, pair in pairs for fault in _faults(pair, metric))


def _named(kernel: Kernel, label: str) -> str:
    return f"`{kernel['name']}`" + f" ({label})" * bool(label)


def _unpaired(comparison: Comparison) -> list[str]:
    """The names that both sides have left. Beside variants that were paired, one with other settings is just new."""
    paired = {pair.new["name"] for pair in comparison.pairs}
    gone = defaultdict(set)
    for kernel in comparison.removed:
        gone[kernel["name"]].add(settings_key(kernel))

    def is_ambiguous(kernel: Kernel) -> bool:
        others, own = gone[kernel["name"]], settings_key(kernel)
        return bool(others) and (kernel["name"] not in paired or own in others or not all([own, *others]))

    return [*dict.fromkeys(kernel["name"] for kernel in comparison.added if is_ambiguous(kernel))]


def _new_findings(old: Kernel | None, new: Kernel) -> Iterator[str]:
    """Where `old` was not checked, any finding may be new."""
    if (why := _why_lacking(new, "machine")) or ("machine" in new and "findings" not in new["machine"]):
        yield f"its findings are not known ({why[0] if why else 'its report was saved by an earlier release'})"
    for finding in unmatched(findings_of(old) if old else [], findings_of(new))[1]:
        place = f" at {finding['source']}" if "source" in finding else ""
        is_known = not old or "findings" in old.get("machine", ())
        what = f"{finding['severity']}[{finding['code']}]{place}"
        yield f"{what} {'is' if is_known else 'may be'} new: {finding['message']}"


def _compiled(kernels: Iterable[Kernel]) -> set[str]:
    return {kernel["file"] for kernel in kernels if "machine" in kernel}


def _cannot_have(function: Kernel, metric: Metric, compiled: Container[str]) -> bool:
    """A function that is inlined everywhere has no code, and one that is called has no launch."""
    if metric.levels != ["machine"]:
        return False
    if "machine" in function:
        return metric.name in KERNEL_METRICS and is_callee(function["machine"])
    return function["file"] in compiled and not _why_lacking(function, "machine")


def _why_lacking(kernel: Kernel, level: str) -> list[str]:
    """Empty where the input simply has no such level."""
    return [note for note in kernel.get("notes", ()) if note.startswith(f"no {level} level")]


def _faults(pair: Pair, metric: Metric) -> Iterator[str]:
    changes = {level: pair.change(metric.at(level)) for level in metric.levels}
    is_compared = any(None not in change for change in changes.values())
    for level, change in changes.items():
        lacking = [side for side, value in zip(pair.sides, change[1:], strict=True) if value is None]
        # Assembly has no IR, and an inlined function no code. Then the other level is all that there is to compare.
        has_no_level = not any(level in side or _why_lacking(side, level) for side in lacking)
        is_lost = level == "machine" and change.old is not None
        if change.is_worse:
            yield _went(change)
        elif not lacking:
            yield from (f"{change.metric} cannot be compared: {each}" for each in _doubts(pair, metric.at(level)))
        elif is_lost or not (is_compared and has_no_level):
            yield _unknown(change, lacking, level)


def _doubts(pair: Pair, metric: Metric) -> Iterator[str]:
    """Ways in which the figure may have risen unseen."""
    others = [metric._replace(name=_LEFT_OUT[metric.name])] if metric.name in _LEFT_OUT else []
    if metric.name in ACCESS_METRICS or (metric.view == "mix" and metric.group != "unclassified"):
        others.append(Metric(metric.level, "", "", "unclassified"))
    if metric.view.startswith("by_"):
        others.append(metric._replace(group="unknown"))
    yield from (_went(change) for change in map(pair.change, others) if change.is_worse)
    if metric.view == "by_root":
        old, new = (groups_of(side, metric) for side in pair.sides)
        if metric.group in old - new and new - old:
            yield f"{metric.group} is gone, and may now be called {min(new - old)}"


def _went(change: Change) -> str:
    return f"{change.metric} went from {change.old:,} to {change.new:,}"


def _unknown(change: Change, lacking: Sequence[Kernel], level: str) -> str:
    why = "".join(f" ({note})" for note in _why_lacking(lacking[-1], level))
    if change.old is not None:
        return f"{change.metric} was {change.old:,}, and is no longer known{why}"
    if change.new is not None:
        return f"{change.metric} is {change.new:,}, and was not known{why}"
    return f"{change.metric} is known on neither side, in {lacking[-1]['file']}{why}"
