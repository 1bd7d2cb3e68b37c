"""Asks the rules about each level of an input, and gathers their answers for each function."""

import re
from typing import Any, NamedTuple

from loomlog.batch import Item
from loomlog.diagnostics import Diagnostic, LoomlogError
from loomlog.findings import lasting_record
from loomlog.frontend.parts import in_parts
from loomlog.frontend.subject import Subject
from loomlog.inputs import Input, Level, Settings
from loomlog.questions.checks import Checks
from loomlog.questions.relations import Relations
from loomlog.questions.stated import OF_DIAGNOSTICS, stated_diagnostics
from loomlog.reports.data import Kernel, Report, load
from loomlog.reports.figures import Figures, figures_of, ordered

_SAVED_REPORT = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"|\xff\xfe\{')


class Measured(NamedTuple):
    """A function, with the `findings` of each level that was checked still apart from its figures."""

    figures: Kernel
    findings: dict[Level, list[Diagnostic]]

    def kernel(self) -> Kernel:
        """This reads the user's source files, so it is no work for another machine, and no result to keep."""
        kernel: Any = {**self.figures}
        for level, found in self.findings.items():
            kernel[level] = ordered(
                {**kernel[level], "findings": [lasting_record(kernel["file"], each) for each in found]}
            )
        return kernel  # type: ignore[no-any-return]


class _Level(NamedTuple):
    """`figures` has those of each function with that name. `findings` is None if it was not checked."""

    figures: dict[str, list[Figures]]
    findings: list[Diagnostic] | None


def measure(given: Input, is_whole: bool = True) -> list[Kernel]:
    """One entry for each function that `given` defines. If LLVM cannot compile it, they have no machine level.

    Unless it `is_whole`, it lacks what takes long and no table shows: the waits of MLIR, and the findings in LLVM IR.
    """
    return [each.kernel() for each in _measured(given, is_whole)]


def saved_report(item: Item) -> Report | None:
    is_saved = item.path.endswith(".json") or _SAVED_REPORT.match(item.data(item.path))
    return load(item.path, item.data(item.path)) if is_saved else None


def measure_item(item: Item, settings: Settings, is_whole: bool = True) -> list[Measured] | Report:
    """Also takes a saved report, and a kernel of a Triton cache."""
    if saved := saved_report(item):
        return saved
    if not (item.ir_path or item.launch_path):
        return _measured(item.input(settings), is_whole)
    return measure_compiled(item, settings, is_whole)


def measure_compiled(item: Item, settings: Settings, is_whole: bool = True) -> list[Measured]:
    """A kernel of a Triton cache, whose machine code is Triton's own."""
    given, launch = item.input(settings), item.launch()
    listing = given.subject()
    levels: dict[Level, _Level] = {}
    notes, names = [], given.argument_names()
    if item.ir_path:
        try:
            ir = item.input(settings, "ir")
            levels["ir"], names = _level(ir, ir.subject("ir"), is_whole), ir.argument_names()
        except LoomlogError as error:
            if not error.is_about_input:
                raise
            notes.append(f"no ir level: {error.diagnostic.message}")
    levels["machine"] = _level(given, listing, is_whole)
    return _functions(given, launch.target if launch else given.target, levels, notes, names)


def _measured(given: Input, is_whole: bool) -> list[Measured]:
    measured = [function for each in given.split() for function in _measured_part(each, is_whole)]
    if measured and given.language == "mlir":
        _add_graphs(given, [each.figures for each in measured], is_whole)
    return measured


def _measured_part(given: Input, is_whole: bool) -> list[Measured]:
    notes = [remark.message for remark in given.target_remarks]
    if given.language == "asm":
        return _functions(
            given, given.target, {"machine": _level(given, given.subject(), is_whole)}, notes, given.argument_names()
        )
    levels: dict[Level, _Level] = {"ir": _level(given, given.subject("ir"), is_whole)}
    notes += [remark.message for remark in given.left_out]
    try:
        machine = given.subject("machine") if levels["ir"].figures else None
    except LoomlogError as error:
        if not error.is_about_input:
            raise
        machine, notes = None, [*notes, f"no machine level: {error.diagnostic.message}"]
    if machine:
        levels["machine"] = _level(given, machine, is_whole)
    return _functions(given, given.target, levels, notes, given.argument_names())


def _add_graphs(given: Input, kernels: list[Kernel], with_waits: bool) -> None:
    """The ops and waits of the lowered graphs, so that `-O` counts, and structured MLIR compares with a flat graph."""
    from loomlog.reports.graphs import size_of, waits_of

    try:
        graphs = given.built_graphs or given.flat_graphs(given.examined())
    except LoomlogError as error:
        if not error.is_about_input:
            raise
        return  # it has no machine level either, and the note on that says why
    waiting: dict[str, list[Kernel]] = {}
    for kernel in kernels:
        waiting.setdefault(kernel["name"], []).append(kernel)
    for graph in graphs:
        if namesakes := waiting.get(graph.sym_name.data):
            kernel = namesakes.pop(0)
            kernel["graph"] = size_of(graph)
            if with_waits:
                kernel["waits"] = waits_of(graph, given.settings.rules)


def _functions(
    given: Input, target: str, levels: dict[Level, _Level], notes: list[str], argument_names: dict[str, dict[str, str]]
) -> list[Measured]:
    functions: dict[tuple[str, int], Any] = {}
    config = given.triton.config()
    for level, (figures, findings) in levels.items():
        by_function: dict[str | None, list[Diagnostic]] = {}
        for finding in findings or ():
            by_function.setdefault(finding.function, []).extend([finding] * (finding.severity != "remark"))
        for name, namesakes in figures.items():
            known = {"config": config, "argument_names": argument_names.get(name)}
            head: Any = {"file": given.name, "name": name, "target": target} | {k: v for k, v in known.items() if v}
            for number, traffic in enumerate(namesakes):
                function = functions.setdefault((name, number), Measured(head.copy(), {}))
                function.figures[level] = traffic
                if findings is not None:
                    function.findings[level] = by_function.get(name, [])
    for function in functions.values() if notes else ():
        function.figures["notes"] = notes
    return [*functions.values()]


def _level(given: Input, subject: Subject, is_whole: bool) -> _Level:
    """Machine code is checked in the same run of the rules, as the addresses of its lanes take most of the time."""
    figures: dict[str, list[Figures]] = {}
    findings: list[Diagnostic] = []
    is_machine = subject.language == "asm"
    for part in in_parts(subject):
        concluded = given.settings.rules.entry(f"reports/{part.language}").conclude(part)
        for name, traffic in figures_of(concluded, given.name, is_machine=is_machine):
            figures.setdefault(name, []).append(traffic)
        if is_machine:
            relations = Relations(part, concluded.observed, concluded.numbered)
            findings += [each.diagnostic for each in stated_diagnostics(relations, OF_DIAGNOSTICS, None)]
    if is_whole and subject.language == "llvm":
        return _Level(figures, Checks().of_ir_alone(given))
    return _Level(figures, findings if is_machine else None)
