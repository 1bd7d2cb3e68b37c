"""The settings of a simulation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from loomlog.diagnostics import LoomlogError

if TYPE_CHECKING:
    from loomlog.backend.simulator.log import Firings

MAX_COUNT = 2**31 - 1  # of slots in a queue, or of ports
MAX_LATENCY = 10**6


class Refusal(Exception):
    """An observer ends the run with it. A bare `LoomlogError` would be taken for a fault of the graph."""

    def __init__(self, error: LoomlogError) -> None:
        self.error = error


@dataclass(frozen=True)
class Options:
    seed: int = 0
    strict: bool = False
    memory_latency: int = 10
    max_steps: int = 25_000_000
    fifo_depth: int | None = None
    memory_ports: int | None = None
    latencies: Mapping[str, int] = field(default_factory=dict)  # by the name of the op
    depths: Sequence[int] | None = None  # by edge, in place of `fifo_depth` and of those that the graph states
    observer: "Callable[[Firings], None] | None" = None
    engine: Literal["auto", "plain", "native"] = "auto"  # with "auto", a run becomes native once it proves long
    progress: Callable[[int], None] | None = None  # is told the number of firings now and then
    steps_taken: int = 0  # of `max_steps`, by earlier launches
