"""The settings of a simulation."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    seed: int = 0
    strict: bool = False
    memory_latency: int = 10
    max_steps: int = 25_000_000
