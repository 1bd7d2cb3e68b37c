"""What `-O` gains on a fabric with finite queues, and the slots that `run --size-fifos` spends to keep that gain.

Each gain is the contract's cycles over those under `-O`, with both graphs on the same kind of fabric: both unbounded,
both at depth 2, or each sized for itself.
"""

from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from common import kernels, print_machine, print_table
from optimizing import data

import loomlog
from loomlog.backend.fabric.reruns import least


class Figures(NamedTuple):
    """Of one lowering of one kernel. The first three are cycles."""

    unbounded: int
    at_depth_2: int
    sized: int
    slots: int
    uniform_depth: int  # the least that is as fast as the sized queues
    uniform_slots: int


def measured(path: Path, noalias: bool, optimize: bool) -> Figures:
    module, arguments = loomlog.loads(loomlog.load(path, optimize=optimize, assume_noalias=noalias).lower()), data(path)
    unbounded = module.run(*arguments, size_fifos=True)
    assert unbounded.cycles and unbounded.sized

    def finite(graph: loomlog.Module, depth: int) -> tuple[int, int]:
        run = graph.run(*arguments, fifo_depth=depth)
        assert run.cycles and run.fifo_slots and not run.warnings, path
        assert all(array.tobytes() == unbounded.memrefs[k].tobytes() for k, array in run.memrefs.items()), path
        return run.cycles, run.fifo_slots

    cycles, slots = finite(loomlog.loads(unbounded.sized), 2)
    depth = least(lambda depth: finite(module, depth)[0] <= cycles, 0)
    return Figures(unbounded.cycles, finite(module, 2)[0], cycles, slots, depth, finite(module, depth)[1])


def table(paths: list[Path], noalias: bool) -> None:
    pairs = [(measured(path, noalias, False), measured(path, noalias, True)) for path in paths]
    rows: list[list[object]] = [
        [
            path.stem,
            *(f"{slow:,} / {fast:,}" for slow, fast in zip(contract[:3], optimized[:3], strict=True)),
            f"{optimized.sized / optimized.unbounded:.3f}",
            f"{optimized.slots:,}",
            f"{optimized.uniform_slots:,} at {optimized.uniform_depth}",
        ]
        for path, (contract, optimized) in zip(paths, pairs, strict=True)
    ]
    gains = [geometric_mean(contract[k] / optimized[k] for contract, optimized in pairs) for k in range(3)]
    slots, uniform = sum(each.slots for _, each in pairs), sum(each.uniform_slots for _, each in pairs)
    worst = max(each.sized / each.unbounded for _, each in pairs)
    rows.append(["geometric mean of the gains", *(f"{gain:.2f}" for gain in gains), "", "", ""])
    rows.append(["worst, or sum", "", "", "", f"{worst:.3f}", f"{slots:,} ({slots / uniform:.2f})", f"{uniform:,}"])
    print("With `--assume-noalias`" if noalias else "Where arguments may alias", "(cycles: contract / `-O`)\n")
    print_table(["kernel", "unbounded", "depth 2", "sized", "sized over unbounded", "slots", "uniform slots"], rows)


if __name__ == "__main__":
    given = kernels(__doc__)
    print_machine()
    for distinct in (True, False):
        table(given, distinct)
