"""Runs one call on the plain and on the native simulator, and requires all that can be seen of it to be the same."""

from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import patch

import numpy as np

from loomlog.backend.invocation.interface import Buffer
from loomlog.backend.simulator import machine
from loomlog.backend.simulator.log import FIRING
from loomlog.running.executable import Executable
from support.driver import RULES

_plain = machine._Attempts.plain
_OTHER_SEEDS = range(100, 112)


def _seen(interface, call, options, logged):
    chunks = [np.empty(0, FIRING)]
    observer = (lambda chunk: chunks.append(chunk.copy())) if logged else None
    call = call.copy()
    outcome = machine.simulate(interface, call, RULES, replace(options, observer=observer))
    log = np.concatenate(chunks)
    seen = {
        "status": outcome.status,
        "diagnostics": outcome.diagnostics,
        "cycles": outcome.cycles,
        "firings": outcome.firings,
        "log": log[np.lexsort((log["op"], log["item"]))].tobytes(),
    }
    if outcome.status == "pass":
        seen["memory"] = [buffer.data for buffer in call.buffers.values()], [*call.touched.values()]
        seen["results"] = [
            result if isinstance(result, Buffer) else [*map(interface.scalar(port.value).to_bits, result)]
            for port, result in zip(interface.results, outcome.results, strict=True)
        ]
    return seen


def _compare(interface, call, options, logged):
    """Returns the engine that decided the native run. Of a failed run, only what no seed changes must agree."""
    with patch.object(machine._Attempts, "plain", autospec=True, side_effect=_plain) as fallback:
        native = _seen(interface, call, replace(options, engine="native"), logged)
    plain = _seen(interface, call, replace(options, engine="plain"), logged)
    different = {key for key in plain if native.get(key) != plain[key]}
    for seed in _OTHER_SEEDS if different and plain["status"] != "pass" else ():
        other = _seen(interface, call, replace(options, engine="plain", seed=seed), logged)
        different = {key for key in different if other.get(key) == plain[key]}
    assert not different, {key: (native.get(key), plain[key]) for key in different if key != "log"} or "log"
    return "plain" if fallback.called else "native"


@contextmanager
def both_simulators(logged=False):
    """Within this, each simulation is compared too. It gives the engine that decided each, with its diagnostics."""
    runs, original = [], Executable.run

    def run(executable, call, on, options, **launch):
        given = call.copy()
        outcome = original(executable, call, on, replace(options, engine="native"), **launch)
        if on == "simulator":
            touched = {port: bytearray(len(each)) for port, each in call.touched.items()}
            given = replace(given, launch=call.launch, touched=touched)
            engine = _compare(executable.interface, given, options, logged)
            runs.append((engine, *(diagnostic.code for diagnostic in outcome.diagnostics)))
        return outcome

    with patch.object(Executable, "run", run):
        yield runs
