"""Takes the profile of a run, and tries the flags that may lift an order which limits a loop."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from xdsl.ir import SSAValue

from loomlog.backend.analysis.obstacles import OBSTACLES
from loomlog.backend.fabric.profile.profiler import Profiler
from loomlog.backend.fabric.profile.results import LoopProfile, figure
from loomlog.backend.invocation.interface import Call, Outcome
from loomlog.backend.simulator.options import Options
from loomlog.diagnostics import Diagnostic, LoomlogError, Span
from loomlog.dialect import GraphOp
from loomlog.running.executable import Executable

Place = tuple[str, int]

_CERTAIN = tuple(OBSTACLES[reason].partition("{")[0] for reason in ("same", "distance"))
_GAIN = 0.95  # of an interval: a flag that leaves more is not advised


class _Trial(NamedTuple):
    """A run of one lowering. `flags` are those that it has beyond the user's."""

    flags: str
    loops: dict[tuple[Place, int], LoopProfile]
    remarks: Sequence[Diagnostic]

    @property
    def keeps_order(self) -> bool:
        return any(loop.limit and loop.limit.is_order for loop in self.loops.values())


class Profiling:
    """Make it before the run, whose observer is `add`. Flags are advised only if a run with them is faster."""

    def __init__(self, executable: Executable, call: Call, options: Options) -> None:
        self._executable, self._call, self._options = executable, call, options
        self._profiler = Profiler(executable.graph, call, executable.settings.rules, options)
        self.add = self._profiler.add
        self._untried = [*self._other_flags()]
        self._original = call.copy() if self._untried else call

    def _other_flags(self) -> Iterator[tuple[str, bool]]:
        settings = self._executable.settings
        if self._executable.can_be_optimized and not settings.optimize:
            yield "-O", settings.assume_noalias
        if self._executable.can_be_optimized and not settings.assume_noalias:
            yield "--assume-noalias" if settings.optimize else "-O --assume-noalias", True

    def loops(self, outcome: Outcome, progress: Callable[[int], None] | None = None) -> list[LoopProfile]:
        trials = [_Trial("", _by_place(self._profiler.loops()), self._executable.remarks)]
        options = replace(self._options, progress=progress)
        for flags, assume_noalias in self._untried:
            if trials[-1].keeps_order and (trial := self._try(flags, assume_noalias, options, outcome)):
                trials.append(trial)
        return [_advised(key, trials) for key in trials[0].loops]

    def _try(self, flags: str, assume_noalias: bool, options: Options, first: Outcome) -> _Trial | None:
        """None if those flags do not suit the program or its arguments."""
        try:
            other = self._executable.optimized(assume_noalias)
            if (call := self._call_of(other.graph)) is None:
                return None
            profiler, launch = Profiler(other.graph, call, other.settings.rules, options), self._call.launch
            options = replace(options, observer=profiler.add)
            outcome = other.run(
                call, "simulator", options, grid=launch.grid, block=launch.block, subgroup_size=launch.subgroup_size
            )
        except LoomlogError as error:
            if error.is_about_input:
                return None
            raise
        if outcome.status != first.status or any(each.code == "noalias" for each in outcome.diagnostics):
            return None
        return _Trial(flags, _by_place(profiler.loops()), other.remarks)

    def _call_of(self, graph: GraphOp) -> Call | None:
        """With the arguments as they were before the run."""
        own, others = self._executable.graph.body.block, graph.body.block
        if own.arg_types != others.arg_types:
            return None
        ports: dict[SSAValue, SSAValue] = dict(zip(own.args, others.args, strict=True))
        call = self._original.copy()
        tokens = {ports[port]: payloads for port, payloads in call.tokens.items()}
        return Call(tokens, {ports[port]: buffer for port, buffer in call.buffers.items()})


def _place(span: Span) -> Place:
    return span.source.name, span.start


def _by_place(loops: Sequence[LoopProfile]) -> dict[tuple[Place, int], LoopProfile]:
    """Several may have one place, as the copies of an inlined loop do."""
    seen, keyed = Counter[Place](), {}
    for loop in loops:
        keyed[place := _place(loop.span), seen[place]] = loop
        seen[place] += 1
    return keyed


def _advised(key: tuple[Place, int], trials: Sequence[_Trial]) -> LoopProfile:
    loop = best = trials[0].loops[key]
    if not (loop.limit and loop.limit.is_order):
        return loop
    gains, notes, advice = [], [*loop.limit.notes], loop.limit.advice
    for trial in trials[1:]:
        other = trial.loops.get(key, best)
        if other.initiation_interval and other.initiation_interval < _GAIN * (best.initiation_interval or 0):
            condition = "if the arguments never overlap, " * ("noalias" in trial.flags)
            gains.append(f"{condition}`{trial.flags}` brings the interval to {figure(other.initiation_interval)}")
            best = other
    kept = [each for each in trials[-1].remarks if each.code == "order-kept" and _place(each.labels[0].span) == key[0]]
    if kept and best.limit and best.limit.is_order:
        reason = kept[0].notes[0] if kept[0].notes else kept[0].message.rpartition(": ")[2]
        notes.append(f"`-O` keeps an order here: {reason}")
        advice = f"this is a true dependence; {advice}" if reason.startswith(_CERTAIN) else advice
    return replace(loop, limit=replace(loop.limit, notes=notes, advice="; ".join(gains) or advice))
