"""What `import loomlog` gives. A refused input raises `LoomlogError`, and a wrong argument `ValueError`."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from loomlog.backend.codegen.targets import CODE_OBJECT_VERSIONS, Contraction, Target
from loomlog.datalog.engine import Engine
from loomlog.datalog.parser import parse
from loomlog.diagnostics import Diagnostic, LoomlogError, Source
from loomlog.files import read_source
from loomlog.frontend.subject import Language
from loomlog.inputs import Input, Level, Settings
from loomlog.questions.checks import Checks
from loomlog.questions.explanation import Explanation, Step, explain
from loomlog.questions.library import shared_library
from loomlog.questions.names import Node
from loomlog.questions.session import Session
from loomlog.reports.data import Kernel

__all__ = ["Diagnostic", "Explanation", "LoomlogError", "Module", "Node", "Run", "Step", "load", "loads", "solve"]

AnyPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Run:
    """`memrefs` has the final contents of each memref argument, by its position. `cycles` is None on the CPU."""

    results: list[Any]
    memrefs: dict[int, Any]
    cycles: int | None
    warnings: list[Diagnostic]


class Module:
    """One input, as `load` or `loads` gives it. Its relations are computed once, when a question first needs them."""

    def __init__(self, given: Input, own: Sequence[Source]) -> None:
        self._input, self._own = given, own
        self._sessions: dict[Level, Session] = {}
        self._session(None)

    @property
    def language(self) -> Language:
        return self._input.language

    def _session(self, level: Level | None) -> Session:
        _one_of("level", level, (None, *get_args(Level)))
        level = level or ("machine" if self.language == "asm" else "ir")
        if level not in self._sessions:
            subject = self._input.subject(level)
            own = self._own if not self._sessions else ()
            self._sessions[level] = Session(
                subject, shared_library(subject.language, self._input.settings.rules.folder, own)
            )
        return self._sessions[level]

    def define(self, rules: str, *, level: Level | None = None) -> None:
        """Adds rules for `query` and `why`, as the shell does."""
        self._session(level).define(rules)

    def query(self, goal: str, *, level: Level | None = None) -> list[dict[str, Any]]:
        """One dictionary for each answer, by variable. An op, block or value is a `Node`."""
        return self._session(level).query(goal).as_dicts()

    def why(self, fact: str, *, level: Level | None = None, full: bool = False) -> Explanation:
        return explain(self._session(level), fact, full)

    def check(self) -> list[Diagnostic]:
        return list(Checks(self._own).of(self._input))

    def report(self) -> list[Kernel]:
        """The `kernels` of `loomlog report --format json`."""
        from loomlog.reports.measure import measure

        return measure(self._input)

    def lower(self) -> str:
        self._input.require("`lower`", "mlir")
        return self._input.mlir().lowered_text()

    def build(self, emit: Literal["hsaco", "asm", "llvm"] = "hsaco", *, graph: str | None = None) -> bytes:
        _one_of("emit", emit, ("hsaco", "asm", "llvm"))
        return self._input.build(emit, graph)

    def run(
        self,
        *arguments: Any,
        graph: str | None = None,
        on: Literal["simulator", "cpu"] = "simulator",
        seed: int = 0,
        grid: Sequence[int] | None = None,
        block: Sequence[int] | None = None,
        subgroup_size: Literal[32, 64] | None = None,
    ) -> Run:
        """Takes numbers and arrays, and changes none. An array that is given twice is one storage."""
        import numpy as np

        from loomlog.backend.codegen.host import run_on_host
        from loomlog.backend.codegen.mlir_targets import lanes_to_run
        from loomlog.backend.invocation.interface import Interface
        from loomlog.backend.invocation.launch import launch_of
        from loomlog.backend.simulator.machine import Options, simulate
        from loomlog.running.arguments import Arguments
        from loomlog.running.arrays import bind_array, memref_arrays, result_arrays

        _one_of("subgroup_size", subgroup_size, (None, 32, 64))
        _one_of("on", on, ("simulator", "cpu"))
        self._input.require("`run`", "mlir")
        unit, rules = self._input.mlir(), self._input.settings.rules
        (flat,) = unit.flat_graphs(graph, one=True, on_grid=bool(grid or block))
        unit.check_as_written(for_code=on == "cpu")
        interface, aliases, first = Interface(flat), [], dict[int, int]()
        if len(arguments) != len(interface.arguments):
            raise ValueError(f"`{interface.name}` takes {len(interface.arguments)} arguments, not {len(arguments)}")
        bound = Arguments(interface)
        for number, (value, port) in enumerate(zip(arguments, interface.arguments, strict=True)):
            if port.kind == "memory" and first.setdefault(id(value), number) != number:
                aliases.append((number, str(first[id(value)])))
            else:
                bind_array(bound, number, np.asarray(value))
        call = bound.call([], [], aliases)
        lanes = subgroup_size or lanes_to_run(flat, self._input.settings.target)
        call.launch = launch_of(flat, _sizes("grid", grid), _sizes("block", block), lanes)
        outcome = run_on_host(interface, call, rules) if on == "cpu" else simulate(interface, call, Options(seed))
        if outcome.status != "pass":
            raise LoomlogError.of(next(each for each in outcome.diagnostics if each.severity == "error"))
        # Copies, as these may be read-only, or views of one storage.
        results = [array.copy("A")[()] for array in result_arrays(interface, call, outcome).values()]
        memrefs = {number: array.copy("A") for number, array in memref_arrays(bound, call).items()}
        return Run(results, memrefs, outcome.cycles, [*bound.warnings, *outcome.diagnostics])


def load(
    path: AnyPath,
    *,
    language: Language | None = None,
    target: str | None = None,
    optimize: bool = False,
    assume_noalias: bool = False,
    rules: Sequence[AnyPath] = (),
    code_object_version: Literal[5, 6] | None = None,
    fp_contract: Literal["on", "fast"] | None = None,
    unsafe_fp_atomics: bool = False,
) -> Module:
    """Reads MLIR, LLVM IR or assembly. The keywords are the command line's flags."""
    settings = _settings(
        language, target, optimize, assume_noalias, code_object_version, fp_contract, unsafe_fp_atomics
    )
    return Module(Input(os.fspath(path), settings), _sources(rules))


def loads(
    text: str,
    *,
    language: Language = "mlir",
    target: str | None = None,
    optimize: bool = False,
    assume_noalias: bool = False,
    rules: Sequence[AnyPath] = (),
    code_object_version: Literal[5, 6] | None = None,
    fp_contract: Literal["on", "fast"] | None = None,
    unsafe_fp_atomics: bool = False,
) -> Module:
    """As `load`, from a string."""
    settings = _settings(
        language, target, optimize, assume_noalias, code_object_version, fp_contract, unsafe_fp_atomics
    )
    return Module(Input("<string>", settings, text.encode(errors="surrogatepass")), _sources(rules))


def solve(
    rules: str,
    facts: Mapping[str, Collection[tuple[Any, ...]]] | None = None,
    *,
    outputs: Sequence[str] | None = None,
    functors: Mapping[str, Callable[..., Any]] | None = None,
) -> dict[str, list[tuple[Any, ...]]]:
    """Runs a Soufflé program on rows in memory, and gives its `.output` relations, or else `outputs`, in no order."""
    program = parse(Source("<rules>", rules))
    wanted = program.named_by("output") if outputs is None else outputs
    return Engine(program, wanted, functors=functors).run(facts or {})


def _settings(
    language: Language | None,
    target: str | None,
    optimize: bool,
    assume_noalias: bool,
    version: int | None,
    fp_contract: Contraction | None,
    unsafe_fp_atomics: bool,
) -> Settings:
    _one_of("language", language, (None, *get_args(Language)))
    _one_of("code_object_version", version, (None, *CODE_OBJECT_VERSIONS))
    _one_of("fp_contract", fp_contract, (None, *get_args(Contraction)))
    try:
        target = None if target is None else str(Target.parse(target))
    except LoomlogError as error:
        causes = "; ".join([error.diagnostic.message, *error.diagnostic.notes])
        raise ValueError(f"`target` is a processor or a target ID: {causes}") from None
    return Settings(
        assume_noalias=assume_noalias,
        optimize=optimize,
        target=target,
        language=language,
        code_object_version=version,
        fp_contract=fp_contract,
        unsafe_fp_atomics=unsafe_fp_atomics,
    )


def _sources(paths: Sequence[AnyPath]) -> list[Source]:
    if isinstance(paths, str | os.PathLike):
        raise ValueError("`rules` is a list of files")
    return [read_source(os.fspath(path)) for path in paths]


def _sizes(name: str, sizes: Sequence[int] | None) -> tuple[int, ...] | None:
    if sizes is not None and not (1 <= len(sizes) <= 3 and min(sizes) > 0):
        raise ValueError(f"`{name}` has one to three positive sizes")
    return None if sizes is None else (*sizes, 1, 1)[:3]


def _one_of(name: str, value: object, known: Sequence[object]) -> None:
    if value not in known:
        raise ValueError(f"`{name}` is one of {', '.join(map(repr, known))}, not {value!r}")
