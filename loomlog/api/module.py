"""One input, and all that can be done with it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, get_args

from loomlog.api.keywords import check_sizes, one_of, simulation_of
from loomlog.api.nodes import with_nodes
from loomlog.api.results import Answers, Diagnostics, Explanation, Run, warn_about, warn_of
from loomlog.diagnostics import LoomlogError
from loomlog.inputs import Input, Level
from loomlog.languages import Written
from loomlog.questions.checks import Checks
from loomlog.questions.explanation import explain
from loomlog.questions.library import library_for
from loomlog.questions.many import Stage, StagedAnswers, stage_of
from loomlog.questions.mistakes import mistakes_in_files
from loomlog.questions.rule_files import RuleFile
from loomlog.questions.session import Session, subject_of
from loomlog.reports.data import Kernel

if TYPE_CHECKING:
    from networkx import MultiDiGraph


class Module:
    """One input, as `load` or `loads` gives it. Its relations are computed once, when a question first needs them."""

    def __init__(self, given: Input, own: Sequence[RuleFile]) -> None:
        self._input, self._own = given, own
        self._sessions: dict[Stage, Session] = {}
        self._parts = given.split()
        if given.is_imported:  # a function that is not asked for costs nothing
            given.read()
        elif len(self._parts) == 1:
            self._session(None, lowered=False)

    def __repr__(self) -> str:
        return f"<loomlog.Module {self._input.name!r}>"

    @property
    def language(self) -> Written:
        return self._input.written_in

    def _session(self, level: Level | None, lowered: bool) -> Session:
        one_of("level", level, (None, *get_args(Level)))
        given = self._input
        if lowered:
            given.require_graphs("`lowered`")
        if (stage := stage_of(self._input.language, level, lowered)) not in self._sessions:
            subject = subject_of(given, level, lowered)
            own = [file for file in self._own if subject.language == given.language or file.states(subject.language)]
            self._sessions[stage] = Session(
                subject, library_for(subject.language, given.settings.rules, own), given=given
            )
            is_loading = (
                len(self._sessions) == 1 and not given.is_imported
            )  # then `load` is one more frame away from the user
            warn_of([*given.left_out, *mistakes_in_files(self._sessions[stage].library)], stacklevel=3 + is_loading)
        return self._sessions[stage]

    def define(self, rules: str, *, level: Level | None = None, lowered: bool = False) -> None:
        """Adds rules for `query` and `why` at that level, as the shell does."""
        warn_of(self._session(level, lowered).define(rules), stacklevel=2)

    def query(self, goal: str, *, level: Level | None = None, lowered: bool = False) -> Answers:
        """One dictionary for each answer, by variable. An op, block or value is a `Node`."""
        staged = StagedAnswers(
            self._session(level, lowered).query(goal), stage_of(self._input.language, level, lowered)
        )
        found = with_nodes(staged, self._input.name)
        answers = Answers(found.as_dicts(), found.variables, found.remarks)
        warn_about(answers)
        return answers

    def why(self, fact: str, *, level: Level | None = None, lowered: bool = False, full: bool = False) -> Explanation:
        return Explanation(**vars(explain(self._session(level, lowered), fact, full)))

    def check(self, *, remarks: bool = False) -> Diagnostics:
        checks = Checks(self._own, remarks=remarks)
        found = (each for part in self._parts for each in checks.of(part) if checks.is_finding(each, part.name))
        return Diagnostics(found)

    def report(self) -> list[Kernel]:
        """The `kernels` of `loomlog report --format json`."""
        from loomlog.reports.measure import measure

        return measure(self._input)

    def lower(self, *, graph: str | None = None) -> str:
        self._input.require_graphs("`lower`")
        unit = self._input.mlir(graph=graph)
        return unit.offloaded_text(graph) if self._input.settings.offload else unit.lowered_text(graph)

    def graph(self, name: str | None = None) -> "MultiDiGraph[str]":
        """The token graph called `name`, or all of them. Its nodes and attributes are plain strings and numbers."""
        from loomlog.api.network import network_of

        self._input.require_graphs("`graph`")
        return network_of(self._input, name)

    def build(self, emit: Literal["hsaco", "asm", "llvm"] = "hsaco", *, graph: str | None = None) -> bytes:
        one_of("emit", emit, ("hsaco", "asm", "llvm"))
        return self._input.build(emit, graph)

    def launcher(self, *, graph: str | None = None) -> str:
        """The text of the Python module that launches the kernels of one function."""
        from loomlog.backend.offloading.launcher import launcher_of

        if not self._input.settings.offload:
            raise ValueError("a launcher is for the kernels that `offload=True` makes: give that to `load`")
        self._input.require("`offload`", "mlir")
        return launcher_of(self._input.mlir(graph=graph).offloaded(graph, one=True, flat=False)[0]).text

    def run(
        self,
        *arguments: Any,
        graph: str | None = None,
        on: Literal["simulator", "cpu"] = "simulator",
        seed: int = 0,
        grid: Sequence[int] | None = None,
        block: Sequence[int] | None = None,
        subgroup_size: Literal[32, 64] | None = None,
        fifo_depth: int | None = None,
        memory_ports: int | None = None,
        latency: Mapping[str, int] | None = None,
        profile: bool = False,
        size_fifos: bool = False,
    ) -> Run:
        """Takes numbers and arrays, and changes none. An array that is given twice is one storage."""
        from loomlog.running.arguments import Arguments
        from loomlog.running.arrays import call_with, memref_arrays, result_arrays
        from loomlog.running.executable import Executable

        one_of("subgroup_size", subgroup_size, (None, 32, 64))
        one_of("on", on, ("simulator", "cpu"))
        check_sizes("grid", grid)
        check_sizes("block", block)
        simulation = simulation_of(on, seed, fifo_depth, memory_ports, latency)
        study = "profile" if profile else "size_fifos" if size_fifos else None
        if study and on == "cpu":
            raise ValueError(f"`{study}` is for the simulator: the CPU counts no cycles")
        if study and self._input.settings.offload:
            raise ValueError(f"`{study}` is about one graph: run a kernel of `lower()`, or drop `offload`")
        executable = Executable(self._input, graph, on_grid=bool(grid or block))
        executable.check(on)
        interface = executable.interface
        if len(arguments) != len(interface.arguments):
            types = ", ".join(str(interface.declared(number).type) for number in range(len(interface.arguments)))
            message = f"`{interface.name}` takes {len(interface.arguments)} arguments, not {len(arguments)}"
            raise ValueError(f"{message}: its parameters are ({types})")
        bound = Arguments(interface)
        call = call_with(bound, arguments)
        if profile:
            from loomlog.running.profiling import Profiling

            profiling = Profiling(executable, call, simulation)
            simulation = replace(simulation, observer=profiling.add)
        unchanged = call.copy() if size_fifos else call
        outcome = executable.run(call, on, simulation, grid=grid, block=block, subgroup_size=subgroup_size)
        if outcome.status != "pass":
            error = next(each for each in outcome.diagnostics if each.severity == "error")
            causes = [each.message for each in outcome.diagnostics if each.code in ("noalias", "argument")]
            raise LoomlogError.of(replace(error, notes=[*causes, *error.notes]))
        # Copies, as these may be read-only, or views of one storage.
        results = [array.copy("A")[()] for array in result_arrays(interface, call, outcome).values()]
        memrefs = {number: array.copy("A") for number, array in memref_arrays(bound, call).items()}
        loops = profiling.loops(outcome) if profile else None
        sized = executable.sized(replace(unchanged, launch=call.launch), simulation)[1] if size_fifos else None
        warnings, launched = Diagnostics(outcome.diagnostics), (outcome.launches, outcome.work_items)
        return Run(results, memrefs, outcome.cycles, warnings, outcome.fifo_slots, loops, sized, *launched)
