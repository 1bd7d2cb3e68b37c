"""Arranges the rows that the rules give for one level as a report has them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import PurePath
from typing import Any

from loomlog.backend.analysis import Conclusions
from loomlog.reports.data import ACCESS_METRICS, LANE_METRICS, TRAFFIC_METRICS, VIEWS, Loop, Machine

_MACHINE_COUNTS = (*LANE_METRICS, "instructions", "branches", "multiply_adds")
_LOOP_COUNTS = (*LANE_METRICS, "instructions", "multiply_adds")
_LOOP_CLASSES = {"matrix_instructions": "matrix", "waits": "wait", "barriers": "barrier"}
_KEY_ORDER = {key: position for position, key in enumerate(Machine.__annotations__)}
_LOOP_KEY_ORDER = [*(key for key in Loop.__annotations__ if key not in LANE_METRICS), *LANE_METRICS]

Figures = dict[str, Any]


def figures_of(concluded: Conclusions, file: str, *, is_machine: bool) -> list[tuple[str, Figures]]:
    """Those of each function, with its name. Lines of the input itself go under the name of `file`."""
    counts = (*TRAFFIC_METRICS, *_MACHINE_COUNTS) if is_machine else TRAFFIC_METRICS
    found: dict[Any, Figures] = {function: dict.fromkeys(counts, 0) for function, _ in concluded["reported"]}
    _fill(found, concluded["figure"], file)
    chains: dict[tuple[Any, Any], list[str]] = defaultdict(list)
    for function, op, _, place in concluded["access_chain"]:
        chains[function, op].append(place)
    for function, chain in dict.fromkeys((function, tuple(chain)) for (function, _), chain in chains.items()):
        found[function].setdefault("inline_chains", []).append([*chain])
    if is_machine:
        for function, limit in concluded["occupancy_limit"]:
            found[function].setdefault("occupancy_limited_by", []).append(limit)
        _add_peaks(found, concluded)
        _add_loops(found, concluded)
        _add_accesses(found, concluded, chains)
    return [(name, ordered(found[function])) for function, name in concluded["reported"]]


def _fill(found: Mapping[Any, Figures], rows: Iterable[tuple[Any, str, str, str, int]], file: str = "") -> None:
    for owner, view, key, metric, value in sorted(rows, key=lambda row: _natural(row[2])):
        figures = found[owner]
        if view == "total":
            figures[metric] = value
        elif view in VIEWS:
            key = PurePath(file).name + key if key.startswith(":") else key
            figures.setdefault(view, {}).setdefault(key, dict.fromkeys(ACCESS_METRICS, 0))[metric] = value
        elif key:
            sums = figures.setdefault(view, {})
            sums[key] = ordered({**sums.get(key, {}), metric: value})
        else:
            figures.setdefault(view, {})[metric] = value


def _add_peaks(found: Mapping[Any, Figures], concluded: Conclusions) -> None:
    for function, place in concluded["peak_user_source"]:
        found[function]["peak"]["source"] = place
    for function, place, registers in sorted(concluded["peak_share"], key=lambda row: (-row[2], _natural(row[1]))):
        found[function]["peak"].setdefault("live", {})[place] = registers


def _add_loops(found: Mapping[Any, Figures], concluded: Conclusions) -> None:
    loops: dict[Any, Figures] = {
        header: {"line": first, "last_line": last, "depth": depth, "by_space": {}, "load_to_wait": {}}
        | dict.fromkeys(_LOOP_COUNTS, 0)
        for _, header, depth, first, last in concluded["listed_loop"]
    }
    _fill(loops, concluded["loop_figure"])
    for header, place in concluded["loop_source"]:
        loops[header]["source"] = place
    for figures in found.values():
        figures["loops"] = []
    for function, header, *_ in sorted(concluded["listed_loop"], key=lambda row: (row[3], row[2])):
        loop = loops[header]
        loop |= {key: loop.get("mix", {}).get(name, 0) for key, name in _LOOP_CLASSES.items()}
        found[function]["loops"].append({key: loop[key] for key in _LOOP_KEY_ORDER if key in loop})


def _add_accesses(
    found: Mapping[Any, Figures], concluded: Conclusions, chains: Mapping[tuple[Any, Any], list[str]]
) -> None:
    """In the order of the text."""
    accesses: dict[Any, Figures] = {}
    for figures in found.values():
        figures["accesses"] = []
    for function, op, line, opcode, space in concluded["listed_access"]:
        accesses[op] = {"line": line, "opcode": opcode, "space": space}
        found[function]["accesses"].append(accesses[op])
    for op, key, place in concluded["access_source"]:
        accesses[op][key] = place
    for (_, op), chain in chains.items():
        if op in accesses:
            accesses[op]["inline_chain"] = chain
    for op, metric, value in concluded["access_figure"]:
        accesses[op][metric] = value


def ordered(figures: Figures) -> Figures:
    return dict(sorted(figures.items(), key=lambda pair: _KEY_ORDER.get(pair[0], len(_KEY_ORDER))))


def _natural(key: str) -> tuple[str, int, str]:
    """Line 9 comes before line 10."""
    stem = key.rstrip("0123456789")
    return stem, len(key), key
