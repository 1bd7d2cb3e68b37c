"""Variants of one kernel, as an autotuner makes them: the settings that tell them apart, and their order."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from loomlog.reports.data import Kernel, findings_of, machine_of
from loomlog.reports.loops import hottest_first
from loomlog.reports.metrics import HIGHER_IS_BETTER, is_callee
from loomlog.triton_cache.config import BODY, OPTIONS, SHAPES, SPECIALIZATION, VERSION

MULTIPLY_ADDS, BYTES = 1 << 16, 64  # the units of work: for a wave, and for a lane
_DEVICE_MEMORY = ("global", "buffer", "flat")


def variants_among(functions: Sequence[Kernel]) -> list[Kernel]:
    """The kernels, without what they call, if they are several builds of one Triton kernel. Else none."""
    kernels = [each for each in functions if "machine" in each and not is_callee(each["machine"])]
    files, names = {each["file"] for each in kernels}, {each["name"] for each in kernels}
    is_one = len(names) == 1 and all(each["file"] in files for each in functions)
    return kernels if is_one and kernels[1:] and any("config" in each for each in kernels) else []


def differing_settings(variants: Sequence[Kernel]) -> list[str]:
    """The shapes follow from the constexprs, and the body from everything, so they count only if they tell more."""
    settings = [settings_of(each) for each in variants]

    def kinds(keys: Sequence[str]) -> int:
        return len({tuple(map(each.get, keys)) for each in settings})

    def with_those_that_tell_more(shown: list[str], candidates: Sequence[str]) -> list[str]:
        for key in candidates:
            shown = shown + [key] * (kinds([*shown, key]) > kinds(shown))
        return shown

    keys = [key for key in dict.fromkeys(key for each in settings for key in each) if kinds([key]) > 1]
    constexprs = [key for key in keys if key not in (*OPTIONS, *SHAPES, *SPECIALIZATION, VERSION, *BODY, "target")]
    others = [key for key in keys if key not in (*constexprs, *SHAPES, *BODY)]
    return with_those_that_tell_more(with_those_that_tell_more(constexprs, SHAPES) + others, BODY)


def settings_of(kernel: Kernel) -> dict[str, str]:
    return {**kernel.get("config", {}), "target": kernel["target"]}


def labels(kernels: Sequence[Kernel]) -> list[str]:
    """For each, the settings in which it differs from the others of its name, such as `dot=64x64x32 num_warps=4`."""
    namesakes = defaultdict(list)
    for kernel in kernels:
        namesakes[kernel["name"]].append(kernel)
    keys = {name: [key for key in differing_settings(group) if key != "target"] for name, group in namesakes.items()}
    configs = ((kernel.get("config", {}), keys[kernel["name"]]) for kernel in kernels)
    return [" ".join(f"{key}={config[key]}" for key in differing if key in config) for config, differing in configs]


def multiplies(variants: Sequence[Kernel]) -> bool:
    return any(machine_of(each).get("multiply_adds") for each in variants)


def overhead(kernel: Kernel, *, by_products: bool) -> float | None:
    """Instructions other than matrix ones, plus conflict cycles, for a unit of work. In the hot loop, if it works."""
    if "loops" not in (machine := machine_of(kernel)):
        return None
    scopes: list[Mapping[str, Any]] = [*hottest_first(machine)[:1], machine]
    for scope in scopes:
        memory = [scope.get("by_space", {}).get(space, {}) for space in _DEVICE_MEMORY]
        moved = sum(each.get("read_bytes", 0) + each.get("write_bytes", 0) for each in memory)
        if work := scope.get("multiply_adds", 0) / MULTIPLY_ADDS if by_products else moved / BYTES:
            matrix = scope.get("matrix_instructions", scope.get("mix", {}).get("matrix", 0))
            return float((scope.get("instructions", 0) - matrix + scope.get("conflict_cycles", 0)) / work)
    return None


def ranked(variants: Sequence[Kernel], metric: str | None = None) -> list[Kernel]:
    """The best come first: by `metric`, or else by what is wrong with them, and then by their overhead."""
    by_products = multiplies(variants)

    def badness(kernel: Kernel) -> tuple[float, ...]:
        figures: Mapping[str, Any] = machine_of(kernel)
        faults = Counter(each["severity"] for each in findings_of(kernel) if each["code"] != "spill")
        cost = overhead(kernel, by_products=by_products)
        usual = (figures.get("occupancy") == 0, faults["error"], faults["warning"], figures.get("vgpr_spills", 0))
        value = figures.get(metric or "")
        chosen = (value is None, (value or 0) * (-1 if metric in HIGHER_IS_BETTER else 1))
        return (*chosen, *usual, cost is None, cost or 0, -figures.get("occupancy", 0))

    return sorted(variants, key=badness)
