"""What tells the variants of one kernel apart, spelt alike for every version of Triton."""

import json
import re
from collections.abc import Mapping, Sequence
from itertools import groupby

from loomlog.triton_cache.ttir import Parameter, Ttir

# Each option with its default. `enable_fp_fusion` is left out, since its default depends on the version.
_TUNED = {
    "num_warps": "4",
    "num_stages": "2",
    "waves_per_eu": "0",
    "matrix_instr_nonkdim": "0",
    "kpack": "1",
    "schedule_hint": "none",
}
_RARELY_SET = {
    "num_ctas": "1",
    "wgp_cu_mode": "wgp",
    "llvm_fn_attrs": "",
    "allow_flush_denorm": "False",
    "instrumentation_mode": "",
    "debug": "False",
}
_LAST_WITH_ONE_WAVE_AS_DEFAULT = (3, 5)

# The keys of a config, by what they tell.
OPTIONS = tuple(_TUNED)
SHAPES = ("dot", "tiles")  # what a cache shows of the constexprs
SPECIALIZATION = ("types", "aligned", "pointer_range")
SIZE, VERSION = "ops", "triton"
BODY = (SIZE, "ttir")  # any edit changes these


def config_of(metadata: bytes, ttir: Ttir | None) -> dict[str, str]:
    """`metadata` is valid or empty. Either source may be missing, and then its keys are."""
    described = json.loads(metadata or b"{}")
    config = _options(described) if described else {}
    if ttir:
        shown = {
            "dot": " ".join(ttir.dots()),
            "tiles": " ".join(ttir.tiles()),
            "types": _types(ttir.parameters),
            "aligned": _positions_with("tt.divisibility", ttir.parameters),
            "pointer_range": _positions_with("tt.pointer_range", ttir.parameters),
            SIZE: str(ttir.size()),
            "ttir": ttir.digest(),
        }
        config |= {key: value for key, value in shown.items() if value}
    if version := described.get("triton_version"):
        config[VERSION] = spelt(version)
    return config


def with_constexprs(config: Mapping[str, str], constexprs: Mapping[str, str]) -> dict[str, str]:
    """They come first. One that has the name of another setting, and not its value, is marked."""
    named = {name + " (constexpr)" * (config.get(name, value) != value): value for name, value in constexprs.items()}
    return {**named, **config}


def spelt(value: object) -> str:
    """On one line, as a cell of a table."""
    if isinstance(value, list):
        return ",".join(
            "=".join(filter(None, map(spelt, each))) if isinstance(each, list) else spelt(each) for each in value
        )
    return " ".join(str(value).split())


def _options(described: Mapping[str, object]) -> dict[str, str]:
    given = {key: spelt(value) for key, value in described.items() if value is not None}
    hint = given.get("schedule_hint", given.get("instruction_sched_variant", ""))
    given["schedule_hint"] = "none" if hint in ("", "default") else hint
    version = tuple(map(int, re.findall(r"\d{1,4}", given.get("triton_version", ""))[:2]))
    if version <= _LAST_WITH_ONE_WAVE_AS_DEFAULT and given.get("waves_per_eu") == "1":
        given["waves_per_eu"] = "0"  # it meant "at least one" then, which is no limit
    tuned = {key: given.get(key, default) for key, default in _TUNED.items()}
    return tuned | {key: given[key] for key, default in _RARELY_SET.items() if given.get(key, default) != default}


def _types(parameters: Sequence[Parameter]) -> str:
    """Such as `*f16(3) i32(6)`."""
    names = (re.sub(r"^!tt\.ptr<(\w+).*", r"*\1", each.type) for each in parameters)
    runs = ((name, len([*run])) for name, run in groupby(re.sub(r"^!tt\.(\w+).*", r"\1", name) for name in names))
    return " ".join(f"{name}({length})" if length > 1 else name for name, length in runs)


def _positions_with(attribute: str, parameters: Sequence[Parameter]) -> str:
    """Such as `0-2,5`. Positions, since older versions have no names."""
    positions = [position for position, each in enumerate(parameters) if attribute in each.attributes]
    runs = ([position for _, position in run] for _, run in groupby(enumerate(positions), lambda at: at[1] - at[0]))
    return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs) or "none"
