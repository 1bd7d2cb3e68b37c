"""Measures the interval between a loop's iterations at one of its ops, and finds the cycles that it is spent on."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from loomlog.backend.fabric.profile.loops import Loop, Loops
from loomlog.backend.fabric.profile.paths import OWN_FIRING, Batch, Lap, Step, Visit, laps
from loomlog.backend.simulator.log import FIRING, Firings

_RUNS_SAMPLED = 32  # of each batch
_LONGEST_PERIOD = 256
_OVERLAP = 64  # iterations that two parts of a long run share, so that neither is too short to have a steady state
_FIRST_STEPS, _LEAST_STEPS = 16_384, 64  # along critical paths: in the first batch, and for each path in any
_BURST = 16  # iterations that may follow one another at once, in a recurrence over so many

Cycles = NDArray[np.int64]


@dataclass
class Circuit:
    """The totals of all the laps round one cycle of the graph, which is in `loop`.

    Its `steps` go back in time. `held` is by op.
    """

    steps: Sequence[Step]
    loop: Loop
    laps: int = 0
    cycles: int = 0
    iterations: int = 0
    held: Counter[int] = field(default_factory=Counter)

    @property
    def pace(self) -> float:
        return self.cycles / max(self.iterations, 1)


class Clock:
    """An op that takes or gives each of a loop's conditions.

    Critical paths to it go round `circuits`. `spent` has their cycles in each loop.
    """

    def __init__(self, op: int, loop: Loop, loops: Loops) -> None:
        self._op, self._loop, self._around = op, loop, loops.around
        self._unfinished: Firings = np.empty(0, FIRING)
        self._batches, self._cycles, self._iterations = 0, 0.0, 0
        self.circuits: dict[tuple[Step, ...], Circuit] = {}
        self.spent: Counter[Loop] = Counter()

    @property
    def interval(self) -> float | None:
        return round(self._cycles / self._iterations, 3) if self._iterations else None

    def add(self, batch: Batch, is_last: bool) -> None:
        """A run that goes on in the next batch is measured then, unless enough of it is here."""
        if not (len(new := batch.of(self._op)) or is_last):
            return
        firings = np.concatenate([self._unfinished, new])
        firings = firings.take(np.argsort(firings["item"], kind="stable"))
        first, end, goes_on = _runs(firings)
        lengths = end - first
        is_put_off = goes_on & (lengths < 2 * _OVERLAP) & (not is_last)
        kept_from = np.where(is_put_off, first, end - _OVERLAP)
        kept = [firings[at:to] for at, to in zip(kept_from[goes_on], end[goes_on], strict=True)]
        self._unfinished = np.concatenate([firings[:0], *kept], dtype=FIRING)
        self._batches += 1
        for runs, counts in ((~is_put_off, True), (is_put_off & is_put_off.all(), False)):
            chosen = np.flatnonzero(runs & (lengths > 1))
            sample = np.random.default_rng(0).choice(chosen, min(len(chosen), _RUNS_SAMPLED), replace=False)
            interval = self._mean_interval(batch, [firings[first[run] : end[run]] for run in sorted(sample)])
            if counts and interval is not None:
                iterations = int(lengths[chosen].sum())
                self._cycles += interval * iterations
                self._iterations += iterations

    def _mean_interval(self, batch: Batch, runs: Sequence[Firings]) -> float | None:
        alike: dict[bytes, list[Firings]] = defaultdict(list)
        for run in runs:
            alike[np.diff(run["start"]).tobytes()].append(run)
        cycles, iterations = 0.0, 0
        for *others, run in alike.values():
            steps, times = max(_LEAST_STEPS, _FIRST_STEPS // self._batches // len(alike)), len(others) + 1
            if (interval := self._run_interval(batch, run, steps, times)) is not None:
                cycles += interval * len(run) * times
                iterations += len(run) * times
        return cycles / iterations if iterations else None

    def _run_interval(self, batch: Batch, run: Firings, most_steps: int, times: int) -> float | None:
        """Of the middle half of a run, of which there are so many `times`. None if its start hides that."""
        starts, quarter = run["start"], len(run) // 4
        middle = starts[quarter : len(run) - quarter]
        gaps = np.diff(middle)
        if gaps.max() == 1:
            return 1
        since = int(middle[0])
        path = self._path(batch, int(run["item"][0]), _leader(starts, len(run) - quarter - 1), since, most_steps)
        unconditional = self._loop.unconditional
        closed = [*laps(path, unconditional)]
        for lap in closed:
            self._count(lap, times)
        untraced = path[-1].start - since if path else 0
        meets_restart = untraced > 0 and self._restarts(path[-1])
        leaves_batch = untraced > 0 and not meets_restart and len(path) < most_steps
        if leaves_batch and (other := self._around.get(path[-1].cause, self._loop)) is not self._loop:
            self.spent[other] += untraced * times
        if period := _period(gaps):
            return float(gaps[:period].mean())
        own = [*laps([visit for visit in path if visit.step.op in unconditional], unconditional)]
        cycles = sum(lap.cycles for lap in own)
        if own and (meets_restart or untraced <= 0) and cycles >= sum(lap.cycles for lap in closed):
            return cycles / sum(lap.firings for lap in own)
        is_filling = quarter and path and not closed and self._restarts(path[-1])
        return None if meets_restart or is_filling else float(gaps.mean())

    def _path(self, batch: Batch, item: int, start: int, since: int, most_steps: int) -> list[Visit]:
        """Its laps last as long as it is from `since` to `start`, but it never goes into another run."""
        path: list[Visit] = []
        first_visits: dict[int, int] = {}
        end = None
        for visit in batch.path(self._op, item, start):
            path.append(visit)
            if end is None and (first := first_visits.setdefault(visit.step.op, visit.start)) != visit.start:
                end = first - (start - since)
            if len(path) == most_steps or self._restarts(visit) or (end is not None and visit.start <= end):
                break
        return path

    def _restarts(self, visit: Visit) -> bool:
        """Whether that firing starts or ends a run."""
        op, edge, is_room = visit.step
        takes_bounds = op == self._loop.counter and edge != OWN_FIRING and not is_room
        return takes_bounds or (visit.lane != 1 and op in self._loop.header)

    def _count(self, lap: Lap, times: int) -> None:
        steps = [visit.step for visit in lap.visits]
        loops = dict.fromkeys(self._around.get(step.op, self._loop) for step in steps)
        nests = [each.nest for each in loops]
        around_all = [each for each in nests[0] if all(each in nest for nest in nests)]
        loop = self._loop if self._loop in loops else (around_all or nests[0])[-1]
        self.spent[loop] += lap.cycles * times
        least = steps.index(min(steps))
        circuit = self.circuits.setdefault((*steps[least:], *steps[:least]), Circuit(steps, loop))
        circuit.laps += times
        circuit.cycles += lap.cycles * times
        circuit.iterations += times * (lap.firings if self._around.get(steps[0].op, loop) is loop else 1)
        circuit.held.update({visit.step.op: visit.held * times for visit in lap.visits if visit.held})


def _runs(firings: Firings) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.bool_]]:
    """Where the true conditions of each run start and end, and whether its false one is still to come."""
    is_true = firings["lane"] == 1
    is_followed = np.diff(firings["item"], append=-1) == 0
    repeats = is_true & is_followed & np.roll(is_true, -1)
    last = np.flatnonzero(is_true & ~repeats)
    return np.flatnonzero(is_true & ~np.roll(repeats, 1)), last + 1, ~is_followed[last]


def _leader(starts: Cycles, near: int) -> int:
    """The start of a firing that did not merely follow the one before it, if there is one `near` that position."""
    around = range(max(1, near - min(_BURST, len(starts) // 6)), min(len(starts), near + _BURST))
    leaders = (position for position in around if starts[position] - starts[position - 1] > 1)
    return int(starts[min(leaders, key=lambda position: abs(position - near), default=near)])


def _period(gaps: Cycles) -> int | None:
    """The least number of them after which they repeat, if they have twice as many."""
    whole = gaps.tobytes()
    periods = range(1, min(len(gaps) // 2, _LONGEST_PERIOD) + 1)
    return next((each for each in periods if whole.startswith(memoryview(whole)[each * gaps.itemsize :])), None)
