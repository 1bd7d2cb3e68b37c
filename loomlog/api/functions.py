"""The functions that a program starts with."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, Literal, get_args

from loomlog.api.facts import FactReader
from loomlog.api.keywords import AnyPath, launched, one_of, own_rules, settings_of
from loomlog.api.module import Module
from loomlog.api.nodes import with_nodes
from loomlog.api.results import Answers, warn_about
from loomlog.datalog.engine import Engine
from loomlog.datalog.parser import parse
from loomlog.diagnostics import Diagnostic, LoomlogError, Source
from loomlog.inputs import Input, Level
from loomlog.languages import Written
from loomlog.questions import many


def load(
    path: AnyPath,
    *,
    language: Written | None = None,
    target: str | None = None,
    optimize: bool = False,
    assume_noalias: bool = False,
    offload: bool = False,
    rules: Sequence[AnyPath] = (),
    rules_dir: AnyPath | None = None,
    code_object_version: Literal[5, 6] | None = None,
    fp_contract: Literal["on", "fast"] | None = None,
    unsafe_fp_atomics: bool = False,
    device_libs: AnyPath | None = None,
    cflags: Sequence[str] = (),
    arguments: Mapping[int, int] | None = None,
    block: Sequence[int] | None = None,
) -> Module:
    """Reads C, MLIR, LLVM IR, assembly or code objects. The keywords are the command line's flags."""
    settings = settings_of(
        language,
        target,
        optimize,
        assume_noalias,
        code_object_version,
        fp_contract,
        unsafe_fp_atomics,
        device_libs,
        cflags,
        rules_dir,
        offload,
    )
    if os.path.isdir(path):  # noqa: PTH112, which can raise
        name = os.fspath(path)
        raise LoomlogError("file", f"{name} is a folder: call `loomlog.query({name!r}, goal)`, or load each file")
    return Module(Input(os.fspath(path), launched(settings, arguments, block)), own_rules(rules, settings))


def loads(
    text: str,
    *,
    language: Written = "mlir",
    target: str | None = None,
    optimize: bool = False,
    assume_noalias: bool = False,
    offload: bool = False,
    rules: Sequence[AnyPath] = (),
    rules_dir: AnyPath | None = None,
    code_object_version: Literal[5, 6] | None = None,
    fp_contract: Literal["on", "fast"] | None = None,
    unsafe_fp_atomics: bool = False,
    device_libs: AnyPath | None = None,
    cflags: Sequence[str] = (),
    arguments: Mapping[int, int] | None = None,
    block: Sequence[int] | None = None,
) -> Module:
    """As `load`, from a string."""
    settings = settings_of(
        language,
        target,
        optimize,
        assume_noalias,
        code_object_version,
        fp_contract,
        unsafe_fp_atomics,
        device_libs,
        cflags,
        rules_dir,
        offload,
    )
    data = text.encode(errors="surrogatepass")
    return Module(Input("<string>", launched(settings, arguments, block), data), own_rules(rules, settings))


def query(
    paths: AnyPath | Iterable[AnyPath],
    goal: str,
    *,
    level: Level | None = None,
    lowered: bool = False,
    jobs: int = 1,
    language: Written | None = None,
    target: str | None = None,
    optimize: bool = False,
    assume_noalias: bool = False,
    offload: bool = False,
    rules: Sequence[AnyPath] = (),
    rules_dir: AnyPath | None = None,
    code_object_version: Literal[5, 6] | None = None,
    fp_contract: Literal["on", "fast"] | None = None,
    unsafe_fp_atomics: bool = False,
    device_libs: AnyPath | None = None,
    cflags: Sequence[str] = (),
    arguments: Mapping[int, int] | None = None,
    block: Sequence[int] | None = None,
) -> Answers:
    """Answers one goal about files and folders. Each answer starts with its `file`.

    A file that fails is in `errors`, and gives a `RuntimeWarning`. If all fail, the first error is raised.
    """
    one_of("level", level, (None, *get_args(Level)))
    if not isinstance(jobs, Integral) or jobs < 0:
        raise ValueError(f"`jobs` is a number of processes, or 0 for one on each processor, not {jobs!r}")
    files = [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if not files:
        raise ValueError("`paths` is empty: give a file or a folder, or a list of those")
    settings = settings_of(
        language,
        target,
        optimize,
        assume_noalias,
        code_object_version,
        fp_contract,
        unsafe_fp_atomics,
        device_libs,
        cflags,
        rules_dir,
        offload,
    )
    question = many.Question(goal, own_rules(rules, settings), level, lowered)
    outcomes = many.ask(question, files, launched(settings, arguments, block), int(jobs))
    errors = {file: outcome for file, outcome in outcomes.items() if isinstance(outcome, Diagnostic)}
    found, failures = many.gathered(
        {file: each if isinstance(each, Diagnostic) else with_nodes(each, file) for file, each in outcomes.items()},
        is_single=False,
    )
    if not found:
        raise LoomlogError.of(*failures)
    answers = Answers(found.as_dicts(), found.variables, found.remarks, errors)
    warn_about(answers)
    return answers


def solve(
    rules: str,
    facts: Mapping[str, object] | None = None,
    *,
    outputs: Sequence[str] | None = None,
    functors: Mapping[str, Callable[..., Any]] | None = None,
) -> dict[str, list[tuple[Any, ...]]]:
    """Runs a Soufflé program on rows in memory, and gives its `.output` relations, or else `outputs`, in no order.

    The facts of a relation are tuples, or else dictionaries, a data frame or the like with the names of its columns.
    """
    if not isinstance(rules, str):
        raise ValueError("`rules` is the text of a program: for a file, give `Path(name).read_text()`")
    if facts is not None and not isinstance(facts, Mapping):
        raise ValueError('`facts` maps the names of relations to their rows, as in `{"edge": [(1, 2)]}`')
    if isinstance(outputs, str):
        raise ValueError(f"`outputs` is a list of relations, such as `[{outputs!r}]`")
    program = parse(Source("<rules>", rules))
    wanted = program.named_by("output") if outputs is None else [*outputs]
    engine = Engine(program, wanted, functors=functors)
    reader = FactReader(program, engine.types)
    return engine.run({name: reader.rows(name, rows) for name, rows in (facts or {}).items()})
