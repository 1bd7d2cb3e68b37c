"""Runs one call on the plain and on the native simulator, and requires all that can be seen of it to be the same."""

import copy
from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import patch

import numpy as np

from loomlog.backend.invocation.interface import Buffer
from loomlog.backend.simulator import machine
from loomlog.backend.simulator.log import FIRING

_simulate, _plain = machine.simulate, machine._Attempts.plain
_OTHER_SEEDS = range(100, 112)


def _copied(call):
    data = {id(buffer.data): bytearray(buffer.data) for buffer in call.buffers.values()}
    buffers = {port: buffer._replace(data=data[id(buffer.data)]) for port, buffer in call.buffers.items()}
    return replace(call, buffers=buffers, touched={port: copy.copy(each) for port, each in call.touched.items()})


def _seen(interface, call, rules, options, logged):
    chunks = [np.empty(0, FIRING)]
    observer = (lambda chunk: chunks.append(chunk.copy())) if logged else None
    call = _copied(call)
    outcome = _simulate(interface, call, rules, replace(options, observer=observer))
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


def _compare(interface, call, rules, options, logged):
    """Returns the engine that decided the native run. Of a failed run, only what no seed changes must agree."""
    with patch.object(machine._Attempts, "plain", autospec=True, side_effect=_plain) as fallback:
        native = _seen(interface, call, rules, replace(options, engine="native"), logged)
    plain = _seen(interface, call, rules, replace(options, engine="plain"), logged)
    different = {key for key in plain if native.get(key) != plain[key]}
    for seed in _OTHER_SEEDS if different and plain["status"] != "pass" else ():
        other = _seen(interface, call, rules, replace(options, engine="plain", seed=seed), logged)
        different = {key for key in different if other.get(key) == plain[key]}
    assert not different, {key: (native.get(key), plain[key]) for key in different if key != "log"} or "log"
    return "plain" if fallback.called else "native"


@contextmanager
def both_simulators(logged=False):
    """Within this, each simulation is compared first. It gives the engine that decided each, with its diagnostics."""
    runs = []

    def simulate(interface, call, rules, options):
        engine = _compare(interface, call, rules, options, logged)
        outcome = _simulate(interface, call, rules, replace(options, engine="native"))
        runs.append((engine, *(diagnostic.code for diagnostic in outcome.diagnostics)))
        return outcome

    with patch.object(machine, "simulate", simulate):
        yield runs
