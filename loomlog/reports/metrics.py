"""The names of a report's figures, such as `machine.by_space.lds.loads`, and their values."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from loomlog.reports.data import ACCESS_METRICS, LEVELS, METRICS, TRAFFIC_METRICS, Kernel, Machine

CLASSES = (
    *("load", "store", "atomic", "copy", "prefetch", "clock", "message", "register", "wait", "barrier", "cache"),
    *("fence", "branch", "call", "control", "hint", "scalar_alu", "vector_alu", "matrix", "dot", "conversion"),
    *("move", "exchange", "unclassified"),
)
SPACES = ("global", "constant", "lds", "scratch", "flat", "buffer", "image", "gds")
KERNEL_METRICS = (
    *("lds_bytes", "static_lds_bytes", "launch_lds_bytes", "dynamic_lds", "dynamic_stack", "spills", "vgpr_spills"),
    *("sgpr_spills", "kernarg_bytes", "wave_size", "workgroup_size", "occupancy"),
)
HIGHER_IS_BETTER = ("occupancy", "load_to_wait")
SHORT_NAMES = {"waits": "mix.wait", "barriers": "mix.barrier"}
_GROUPED = ("by_space", "by_root", "by_loop_depth")  # not lines, which any edit moves
_MACHINE_CLASSES = ("branch", "call", "hint", "scalar_alu", "vector_alu", "dot", "conversion", "move")


class Metric(NamedTuple):
    """The parts that it does not have are empty. Without a level, it is about each that has such a figure."""

    level: str
    view: str
    group: str
    name: str

    @classmethod
    def parse(cls, text: str) -> "Metric | None":
        if text == str(GRAPH_OPS):
            return GRAPH_OPS
        level, _, rest = text.partition(".")
        level, rest = (level, rest) if level in LEVELS else ("machine" * (text in SHORT_NAMES), text)
        match SHORT_NAMES.get(rest, rest).split("."):
            case [name] if name in METRICS:
                metric = cls(level, "", "", name)
            case ["mix", group]:
                metric = cls(level, "mix", group, "")
            case [view, first, *others, name] if view in _GROUPED and name in ACCESS_METRICS:
                metric = cls(level, view, ".".join([first, *others]), name)
            case _:
                return None
        return metric if metric.levels else None

    def __str__(self) -> str:
        return ".".join(filter(None, self))

    @property
    def levels(self) -> list[str]:
        if self == GRAPH_OPS:
            return [self.level]
        in_ir = self.group not in _MACHINE_CLASSES if self.view == "mix" else self.name in TRAFFIC_METRICS
        has_it = {"ir": in_ir, "machine": self.view != "by_root" and (self.view, self.group) != ("mix", "fence")}
        return [level for level in LEVELS if has_it[level] and self.level in ("", level)]

    def at(self, level: str) -> "Metric":
        return self._replace(level=level)

    def of(self, kernel: Mapping[str, Any]) -> int | None:
        """At its level. None if that is not known."""
        if (figures := kernel.get(self.level)) is None:
            return None
        if not self.view:
            value: int | None = figures.get(self.name, 0 if _is_none_if_absent(self.name, figures) else None)
        elif self.view not in figures and figures["memory_instructions"]:
            value = None
        else:  # a group that is not listed has nothing in it
            roots = {name: root for root, name in _argument_names(kernel, self).items()}
            group = figures.get(self.view, {}).get(roots.get(self.group, self.group), 0)
            value = group[self.name] if group and self.name else group
        return value


GRAPH_OPS = Metric("graph", "", "", "ops")


def _argument_names(kernel: Mapping[str, Any], metric: Metric) -> dict[str, str]:
    return kernel.get("argument_names", {}) if metric.view == "by_root" else {}


def _is_none_if_absent(name: str, figures: Machine) -> bool:
    if name == "agprs":  # LLVM states them on every processor that has any
        return "spills" in figures or is_callee(figures)
    return name == "dynamic_lds" and "static_lds_bytes" in figures


def is_callee(figures: Machine) -> bool:
    """LLVM states the scratch of every function, and the figures of a launch only for a kernel."""
    return "scratch_bytes" in figures and figures.keys().isdisjoint(KERNEL_METRICS)


def metrics_of(kernel: Mapping[str, Any], level: str) -> Iterator[Metric]:
    figures = kernel[level]
    yield from (Metric(level, "", "", name) for name in METRICS if name in figures)
    yield from (Metric(level, "mix", group, "") for group in figures.get("mix", ()))
    for view in _GROUPED:
        yield from (Metric(level, view, group, name) for group in figures.get(view, ()) for name in ACCESS_METRICS)


def groups_of(kernel: Mapping[str, Any], metric: Metric) -> set[str]:
    """An argument goes by its name in the source too."""
    groups = {group for level in metric.levels for group in kernel.get(level, {}).get(metric.view, ())}
    return groups | {name for root, name in _argument_names(kernel, metric).items() if root in groups}


def possible_groups(metric: Metric, kernels: Iterable[Kernel]) -> set[str]:
    """Those that its view has in some kernel, or could have in any."""
    depths = [metric.group.lstrip("0") or "0"] if metric.group.isascii() and metric.group.isdigit() else []
    usual = {"mix": CLASSES, "by_space": [*SPACES, "unknown"], "by_loop_depth": [*depths, "unknown"]}
    return {*usual.get(metric.view, ["unknown"])}.union(*(groups_of(kernel, metric) for kernel in kernels))
