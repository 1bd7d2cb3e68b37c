"""A report, as its JSON has it. What is not known is absent."""

import json
from functools import cache
from typing import Any, Literal, NotRequired, TypedDict, cast, get_args, get_origin, get_type_hints, is_typeddict

from loomlog.diagnostics import LoomlogError
from loomlog.findings import FindingRecord

FORMAT_VERSION = 1
LEVELS: tuple[Literal["ir", "machine"], ...] = ("ir", "machine")


class Accesses(TypedDict):
    """Static, and for one lane."""

    memory_instructions: int
    loads: int
    stores: int
    atomics: int
    read_bytes: int
    write_bytes: int
    unknown_width_reads: int
    unknown_width_writes: int


class Traffic(Accesses):
    external_effects: int
    unclassified: NotRequired[int]
    unclassified_opcodes: NotRequired[dict[str, int]]
    mix: NotRequired[dict[str, int]]
    by_space: NotRequired[dict[str, Accesses]]
    by_root: NotRequired[dict[str, Accesses]]
    by_line: NotRequired[dict[str, Accesses]]
    by_user_line: NotRequired[dict[str, Accesses]]
    by_loop_depth: NotRequired[dict[str, Accesses]]
    inline_chains: NotRequired[list[list[str]]]
    findings: NotRequired[list[FindingRecord]]


class Access(TypedDict):
    """One instruction, the first time that its worst wave runs it."""

    line: int
    opcode: str
    space: str
    source: NotRequired[str]
    user_source: NotRequired[str]
    inline_chain: NotRequired[list[str]]
    conflict_cycles: NotRequired[int]
    cache_lines: NotRequired[int]
    least_cache_lines: NotRequired[int]
    load_to_wait: NotRequired[int]


class AccessSums(TypedDict, total=False):
    """The last three count instructions. A report from an earlier release has none of these."""

    conflict_cycles: int
    cache_lines: int
    least_cache_lines: int
    guessed_conflicts: int
    unknown_conflicts: int
    unknown_cache_lines: int


class Loop(AccessSums):
    """A natural loop with those inside it, where each instruction counts once. It starts at `line` of the assembly."""

    line: int
    last_line: int
    source: NotRequired[str]
    depth: int
    instructions: int
    matrix_instructions: int
    multiply_adds: int
    waits: int
    barriers: int
    by_space: dict[str, Accesses]
    load_to_wait: dict[str, int]


class Peak(TypedDict):
    """Where most vector registers are live, and how many of them come from each line."""

    line: int
    source: NotRequired[str]
    live: dict[str, int]


class NextOccupancy(TypedDict):
    """The next step of occupancy, and how much of each resource must go to reach it."""

    occupancy: int
    vgprs: NotRequired[int]
    sgprs: NotRequired[int]
    lds_bytes: NotRequired[int]


class Machine(Traffic, AccessSums, total=False):
    instructions: int
    branches: int
    multiply_adds: int
    code_bytes: int
    vgprs: int
    agprs: int
    sgprs: int
    lds_bytes: int
    static_lds_bytes: int
    launch_lds_bytes: int
    dynamic_lds: int
    scratch_bytes: int
    dynamic_stack: int
    spills: int
    vgpr_spills: int
    sgpr_spills: int
    kernarg_bytes: int
    wave_size: int
    workgroup_size: int
    occupancy: int
    occupancy_limited_by: list[str]
    next_occupancy: NextOccupancy
    peak_live_vgprs: int
    peak: Peak
    loops: list[Loop]
    accesses_by_line: dict[str, AccessSums]
    accesses_by_user_line: dict[str, AccessSums]
    accesses: list[Access]


class LoopWaits(TypedDict):
    """What an access waits for from earlier iterations of the loop at `line`."""

    line: int
    waits_for: list[int]


class OrderedAccess(TypedDict):
    """An access or fence of a token graph. It names those that it waits for by their positions in the same list."""

    line: int
    kind: str
    root: NotRequired[str]
    root_position: NotRequired[int]
    value: NotRequired[str]
    waits_for: list[int]
    loops: list[LoopWaits]


class Graph(TypedDict):
    """The ops of a token graph, but for its return. `by_kind` goes by their names, the commonest first."""

    ops: int
    by_kind: dict[str, int]


class Kernel(TypedDict):
    """Any defined function. `notes` say why a level is missing."""

    file: str
    name: str
    target: str
    config: NotRequired[dict[str, str]]
    argument_names: NotRequired[dict[str, str]]
    ir: NotRequired[Traffic]
    machine: NotRequired[Machine]
    graph: NotRequired[Graph]
    waits: NotRequired[list[OrderedAccess]]
    notes: NotRequired[list[str]]


class Failure(TypedDict):
    file: str
    code: str
    message: str


class Report(TypedDict):
    """It has a `folder` if that one folder was given."""

    format_version: NotRequired[int]
    folder: NotRequired[str]
    kernels: list[Kernel]
    errors: NotRequired[list[Failure]]


ACCESS_METRICS = tuple(Accesses.__annotations__)
LANE_METRICS = tuple(AccessSums.__annotations__)
TRAFFIC_METRICS = (*ACCESS_METRICS, "external_effects", "unclassified")
METRICS = tuple(name for name, type in get_type_hints(Machine).items() if type is int)
VIEWS = ("by_space", "by_root", "by_line", "by_user_line", "by_loop_depth")


def machine_of(kernel: Kernel) -> Machine:
    """Empty if it has no such level, so use only the keys that may be absent."""
    return kernel.get("machine") or cast(Machine, {})


def findings_of(kernel: Kernel) -> list[FindingRecord]:
    """At the levels that were checked."""
    return [finding for level in LEVELS if level in kernel for finding in kernel[level].get("findings", ())]


def load(name: str, data: bytes) -> Report:
    """Keys that this version does not know are kept, and not looked at."""
    try:
        saved = json.loads(data)
    except ValueError as error:
        raise LoomlogError("file", f"{name} is not valid JSON: {error}") from None
    if not isinstance(saved, dict) or "kernels" not in saved:
        advice = "save one with `report --format json`; for a Triton kernel, give its folder"
        raise LoomlogError("file", f"{name} is not a saved report", help=advice)
    if (version := saved.get("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
        message = f"{name} has format version {version!r}, and this loomlog reads {FORMAT_VERSION}"
        raise LoomlogError("file", message, help="upgrade loomlog, or save the report again")
    report: Report = saved  # type: ignore[assignment]
    if fault := _fault(saved, Report, "report") or _stray_wait(report):
        raise LoomlogError("file", f"{name} is not a whole report: {fault}")
    return report


def _stray_wait(report: Report) -> str | None:
    for number, kernel in enumerate(report["kernels"]):
        accesses = kernel.get("waits", [])
        for position, access in enumerate(accesses):
            awaited = [*access["waits_for"], *(each for loop in access["loops"] for each in loop["waits_for"])]
            if not all(0 <= each < len(accesses) for each in awaited):
                return f"`report.kernels.{number}.waits.{position}` waits for an access that is not listed"
    return None


def _fault(value: Any, type: Any, path: str) -> str | None:
    shape = dict if is_typeddict(type) else get_origin(type) or type
    if value.__class__ is not shape:
        return f"`{path}` should be of type {shape.__name__}"
    if is_typeddict(type):
        if missing := sorted(type.__required_keys__ - value.keys()):
            return f"`{path}` has no `{missing[0]}`"
        parts: list[tuple[object, Any, Any]] = [
            (key, value[key], hint) for key, hint in _hints(type).items() if key in value
        ]
    else:
        members = value.items() if shape is dict else enumerate(value) if shape is list else ()
        parts = [(key, member, get_args(type)[-1]) for key, member in members]
    return next(filter(None, (_fault(part, hint, f"{path}.{key}") for key, part, hint in parts)), None)


_hints = cache(get_type_hints)
