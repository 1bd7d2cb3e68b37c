"""Asks the rules about each level of an input, and arranges their figures as a report."""

import re
from pathlib import PurePath
from typing import Any

from loomlog.backend.analysis import Conclusions, Rules
from loomlog.batch import Item
from loomlog.diagnostics import LoomlogError
from loomlog.frontend.parts import in_parts
from loomlog.frontend.subject import Subject
from loomlog.inputs import Input, Settings
from loomlog.reports.data import ACCESS_METRICS, LANE_METRICS, TRAFFIC_METRICS, VIEWS, Kernel, Machine, Report, load

_SAVED_REPORT = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"|\xff\xfe\{')
_KEY_ORDER = {key: position for position, key in enumerate(Machine.__annotations__)}

Figures = dict[str, list[Any]]  # the traffic of each function with that name


def measure(given: Input, with_waits: bool = True) -> list[Kernel]:
    """One entry for each function that `given` defines. If LLVM cannot compile it, they have no machine level."""
    kernels = [kernel for each in given.split() for kernel in _measured(each)]
    if with_waits and kernels and given.language == "mlir":
        _add_waits(given, kernels)
    return kernels


def _add_waits(given: Input, kernels: list[Kernel]) -> None:
    """Those of the lowered graphs, so that `-O` counts, and structured MLIR compares with a flat graph."""
    from loomlog.reports.waits import waits_of

    try:
        graphs = given.built_graphs or given.mlir().flat_graphs()
    except LoomlogError as error:
        if not error.is_about_input:
            raise
        return  # it has no machine level either, and the note on that says why
    waiting: dict[str, list[Kernel]] = {}
    for kernel in kernels:
        waiting.setdefault(kernel["name"], []).append(kernel)
    for graph in graphs:
        if namesakes := waiting.get(graph.sym_name.data):
            namesakes.pop(0)["waits"] = waits_of(graph, given.settings.rules)


def _measured(given: Input) -> list[Kernel]:
    rules, file = given.settings.rules, given.name
    notes = [remark.message for remark in given.target_remarks]
    if given.language == "asm":
        return _kernels(given, given.target, {"machine": _figures(given.subject(), rules, file)}, notes)
    levels = {"ir": _figures(given.subject("ir"), rules, file)}
    try:
        machine = given.subject("machine") if levels["ir"] else None
    except LoomlogError as error:
        if not error.is_about_input:
            raise
        machine, notes = None, [*notes, f"no machine level: {error.diagnostic.message}"]
    if machine:
        levels["machine"] = _figures(machine, rules, file)
    return _kernels(given, given.target, levels, notes, given.argument_names())


def measure_item(item: Item, settings: Settings, with_waits: bool = True) -> list[Kernel] | Report:
    """Also takes a saved report, and a kernel of a Triton cache."""
    if item.path.endswith(".json") or _SAVED_REPORT.match(item.data(item.path)):
        return load(item.path, item.data(item.path))
    if not (item.ir_path or item.launch_path):
        return measure(item.input(settings), with_waits)
    given, launch = item.input(settings), item.launch()
    listing = given.subject()
    levels, notes, names = {}, [], {}
    if item.ir_path:
        try:
            ir = item.input(settings, "ir")
            levels["ir"], names = _figures(ir.subject("ir"), settings.rules, item.ir_path), ir.argument_names()
        except LoomlogError as error:
            if not error.is_about_input:
                raise
            notes.append(f"no ir level: {error.diagnostic.message}")
    levels["machine"] = _figures(listing, settings.rules, item.path)
    return _kernels(given, launch.target if launch else given.target, levels, notes, names)


def _kernels(
    given: Input,
    target: str,
    levels: dict[str, Figures],
    notes: list[str],
    argument_names: dict[str, dict[str, str]] | None = None,
) -> list[Kernel]:
    kernels: dict[tuple[str, int], Any] = {}
    config = given.config()
    for level, figures in levels.items():
        for name, namesakes in figures.items():
            known = {"config": config, "argument_names": (argument_names or {}).get(name)}
            head = {"file": given.name, "name": name, "target": target} | {k: v for k, v in known.items() if v}
            for number, traffic in enumerate(namesakes):
                kernels.setdefault((name, number), {**head})[level] = traffic
    return [kernel | ({"notes": notes} if notes else {}) for kernel in kernels.values()]


def _figures(subject: Subject, rules: Rules, file: str) -> Figures:
    figures: Figures = {}
    for part in in_parts(subject):
        for name, traffic in _traffic(part, rules, file):
            figures.setdefault(name, []).append(traffic)
    return figures


def _traffic(subject: Subject, rules: Rules, file: str) -> list[tuple[str, dict[str, Any]]]:
    concluded = rules.entry(f"reports/{subject.language}").conclude(subject)
    is_machine = subject.language == "asm"
    counts = (*TRAFFIC_METRICS, *LANE_METRICS, "instructions", "branches") if is_machine else TRAFFIC_METRICS
    found: dict[Any, dict[str, Any]] = {function: dict.fromkeys(counts, 0) for function, _ in concluded["reported"]}
    for function, view, key, metric, value in sorted(concluded["figure"], key=lambda row: _natural(row[2])):
        traffic = found[function]
        if view == "total":
            traffic[metric] = value
        elif view in VIEWS:
            key = PurePath(file).name + key if key.startswith(":") else key
            traffic.setdefault(view, {}).setdefault(key, dict.fromkeys(ACCESS_METRICS, 0))[metric] = value
        elif view == "accesses_by_line":
            sums = traffic.setdefault(view, {})
            sums[key] = _ordered({**sums.get(key, {}), metric: value})
        else:
            traffic.setdefault(view, {})[metric] = value
    if is_machine:
        for function, limit in concluded["occupancy_limit"]:
            found[function].setdefault("occupancy_limited_by", []).append(limit)
        for function, accesses in _accesses(concluded).items():
            found[function]["accesses"] = accesses
    return [(name, _ordered(found[function])) for function, name in concluded["reported"]]


def _accesses(concluded: Conclusions) -> dict[Any, list[dict[str, Any]]]:
    """Of each function, in the order of its text."""
    listed: dict[Any, list[dict[str, Any]]] = {function: [] for function, _ in concluded["reported"]}
    accesses = {}
    for function, op, line, opcode, space in concluded["listed_access"]:
        accesses[op] = {"line": line, "opcode": opcode, "space": space}
        listed[function].append(accesses[op])
    for op, source in concluded["access_source"]:
        accesses[op]["source"] = source
    for op, metric, value in sorted(concluded["access_figure"], key=lambda row: row[1]):
        accesses[op][metric] = value
    return listed


def _ordered(figures: dict[str, Any]) -> dict[str, Any]:
    return dict(sorted(figures.items(), key=lambda pair: _KEY_ORDER.get(pair[0], len(_KEY_ORDER))))


def _natural(key: str) -> tuple[str, int, str]:
    """Line 9 comes before line 10."""
    stem = key.rstrip("0123456789")
    return stem, len(key), key
