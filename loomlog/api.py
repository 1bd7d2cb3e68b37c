"""What `import loomlog` gives. A refused input raises `LoomlogError`, and a wrong argument `ValueError`."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, get_args

from loomlog.backend.analysis import BUNDLED, Rules
from loomlog.backend.codegen.targets import CODE_OBJECT_VERSIONS, Contraction, Target
from loomlog.datalog.engine import Engine
from loomlog.datalog.parser import parse
from loomlog.diagnostics import Diagnostic, LoomlogError, Source
from loomlog.frontend.launch import argument_bits, block_shape
from loomlog.frontend.subject import Language
from loomlog.inputs import Input, Level, Settings
from loomlog.questions import explanation
from loomlog.questions.causes import Cause
from loomlog.questions.checks import Checks
from loomlog.questions.explanation import Step, explain
from loomlog.questions.library import Library, shared_library
from loomlog.questions.names import Part as Node
from loomlog.questions.rule_files import RuleFile, read_rule_files
from loomlog.questions.session import Session
from loomlog.reports.data import Kernel

__all__ = [
    "Cause",
    "Diagnostic",
    "Explanation",
    "LoomlogError",
    "Module",
    "Node",
    "Run",
    "Step",
    "load",
    "loads",
    "solve",
]

AnyPath = str | os.PathLike[str]


class Explanation(explanation.Explanation):
    """`str` gives what `loomlog why` prints."""

    def __str__(self) -> str:
        from loomlog.questions.explanation_display import explanation_as_text

        return explanation_as_text(self)


@dataclass(frozen=True)
class Run:
    """`memrefs` has the final contents of each memref argument, by its position. `cycles` is None on the CPU."""

    results: list[Any]
    memrefs: dict[int, Any]
    cycles: int | None
    warnings: list[Diagnostic]


class Module:
    """One input, as `load` or `loads` gives it. Its relations are computed once, when a question first needs them."""

    def __init__(self, given: Input, own: Sequence[RuleFile]) -> None:
        self._input, self._own = given, own
        self._sessions: dict[Level, Session] = {}
        self._parts = given.split()
        if len(self._parts) == 1:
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
            folder = self._input.settings.rules.folder
            library = shared_library if folder == BUNDLED else Library  # a copy may be edited between two loads
            self._sessions[level] = Session(subject, library(subject.language, folder, own))
        return self._sessions[level]

    def define(self, rules: str, *, level: Level | None = None) -> None:
        """Adds rules for `query` and `why`, as the shell does."""
        self._session(level).define(rules)

    def query(self, goal: str, *, level: Level | None = None) -> list[dict[str, Any]]:
        """One dictionary for each answer, by variable. An op, block or value is a `Node`."""
        return self._session(level).query(goal).as_dicts()

    def why(self, fact: str, *, level: Level | None = None, full: bool = False) -> Explanation:
        return Explanation(**vars(explain(self._session(level), fact, full)))

    def check(self, *, remarks: bool = False) -> list[Diagnostic]:
        checks = Checks(self._own, remarks=remarks)
        return [each for part in self._parts for each in checks.of(part) if checks.is_finding(each, part.name)]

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

        from loomlog.backend.simulator.options import Options
        from loomlog.running.arguments import Arguments
        from loomlog.running.arrays import bind_array, memref_arrays, result_arrays
        from loomlog.running.executable import Executable

        _one_of("subgroup_size", subgroup_size, (None, 32, 64))
        _one_of("on", on, ("simulator", "cpu"))
        _check_sizes("grid", grid)
        _check_sizes("block", block)
        executable = Executable(self._input, graph, on_grid=bool(grid or block))
        executable.check(on)
        interface, aliases, first = executable.interface, [], dict[int, int]()
        if len(arguments) != len(interface.arguments):
            raise ValueError(f"`{interface.name}` takes {len(interface.arguments)} arguments, not {len(arguments)}")
        bound = Arguments(interface)
        for number, (value, port) in enumerate(zip(arguments, interface.arguments, strict=True)):
            if port.kind == "memory" and first.setdefault(id(value), number) != number:
                aliases.append((number, str(first[id(value)])))
            else:
                bind_array(bound, number, np.asarray(value))
        call = bound.call([], [], aliases)
        outcome = executable.run(call, on, Options(seed), grid=grid, block=block, subgroup_size=subgroup_size)
        if outcome.status != "pass":
            raise LoomlogError.of(next(each for each in outcome.diagnostics if each.severity == "error"))
        # Copies, as these may be read-only, or views of one storage.
        results = [array.copy("A")[()] for array in result_arrays(interface, call, outcome).values()]
        memrefs = {number: array.copy("A") for number, array in memref_arrays(bound, call).items()}
        return Run(results, memrefs, outcome.cycles, outcome.diagnostics)


def load(
    path: AnyPath,
    *,
    language: Language | None = None,
    target: str | None = None,
    optimize: bool = False,
    assume_noalias: bool = False,
    rules: Sequence[AnyPath] = (),
    rules_dir: AnyPath | None = None,
    code_object_version: Literal[5, 6] | None = None,
    fp_contract: Literal["on", "fast"] | None = None,
    unsafe_fp_atomics: bool = False,
    arguments: Mapping[int, int] | None = None,
    block: Sequence[int] | None = None,
) -> Module:
    """Reads MLIR, LLVM IR, assembly or code objects. The keywords are the command line's flags."""
    settings = _settings(
        language, target, optimize, assume_noalias, code_object_version, fp_contract, unsafe_fp_atomics, rules_dir
    )
    return Module(Input(os.fspath(path), _launched(settings, arguments, block)), _rule_files(rules, settings))


def loads(
    text: str,
    *,
    language: Language = "mlir",
    target: str | None = None,
    optimize: bool = False,
    assume_noalias: bool = False,
    rules: Sequence[AnyPath] = (),
    rules_dir: AnyPath | None = None,
    code_object_version: Literal[5, 6] | None = None,
    fp_contract: Literal["on", "fast"] | None = None,
    unsafe_fp_atomics: bool = False,
    arguments: Mapping[int, int] | None = None,
    block: Sequence[int] | None = None,
) -> Module:
    """As `load`, from a string."""
    settings = _settings(
        language, target, optimize, assume_noalias, code_object_version, fp_contract, unsafe_fp_atomics, rules_dir
    )
    data = text.encode(errors="surrogatepass")
    return Module(Input("<string>", _launched(settings, arguments, block), data), _rule_files(rules, settings))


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
    rules_dir: AnyPath | None,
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
        rules=Rules() if rules_dir is None else Rules(Path(rules_dir).absolute()),
        assume_noalias=assume_noalias,
        optimize=optimize,
        target=target,
        language=language,
        code_object_version=version,
        fp_contract=fp_contract,
        unsafe_fp_atomics=unsafe_fp_atomics,
    )


def _launched(settings: Settings, arguments: Mapping[int, int] | None, block: Sequence[int] | None) -> Settings:
    given = {} if arguments is None else arguments
    if not (isinstance(given, Mapping) and _are_integers([*given, *given.values()]) and min(given, default=0) >= 0):
        raise ValueError("`arguments` maps positions, from 0, to integers")
    if block is not None and not _are_integers(block):
        raise ValueError("`block` has one to three positive sizes")
    bits = {int(position): argument_bits(int(value)) for position, value in given.items()}
    return replace(settings, arguments=bits, block=None if block is None else block_shape([*map(int, block)]))


def _are_integers(values: object) -> bool:
    """NumPy's count too."""
    return isinstance(values, Collection) and all(isinstance(value, Integral) for value in values)


def _rule_files(paths: Sequence[AnyPath], settings: Settings) -> Sequence[RuleFile]:
    if isinstance(paths, str | os.PathLike):
        raise ValueError("`rules` is a list of files")
    return read_rule_files(paths, settings.rules.folder)


def _check_sizes(name: str, sizes: Sequence[int] | None) -> None:
    if sizes is not None and not (1 <= len(sizes) <= 3 and min(sizes) > 0):
        raise ValueError(f"`{name}` has one to three positive sizes")


def _one_of(name: str, value: object, known: Sequence[object]) -> None:
    if value not in known:
        raise ValueError(f"`{name}` is one of {', '.join(map(repr, known))}, not {value!r}")
