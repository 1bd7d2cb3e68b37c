"""Short ways to lower, run and build text."""

import io
import re
import tempfile
from pathlib import Path

import numpy as np
import pytest

from loomlog import pipeline
from loomlog.backend.analysis import Rules
from loomlog.backend.codegen import device
from loomlog.backend.codegen.host import run_on_host
from loomlog.backend.interface import Interface
from loomlog.backend.simulator.machine import Options, simulate
from loomlog.cli.arguments import Arguments
from loomlog.cli.arrays import load_arguments, saved_outcome
from loomlog.diagnostics import LoomlogError, Source

RULES = Rules()
ENGINES = ("simulator", "cpu")


def lower(text, rules=RULES, **options):
    return pipeline.lower(Source("test.mlir", text), rules, **options)


def build(text, target="gfx942", product="hsaco", rules=RULES):
    return device.build(pipeline.flat_graphs(Source("test.mlir", text), rules), rules, target, product)


class Program:
    def __init__(self, text, name=None, rules=RULES):
        (graph,) = pipeline.flat_graphs(Source("test.mlir", text), rules, name, one=True)
        self.interface, self.rules = Interface(graph), rules

    def attempt(self, *values, on="simulator", aliases=(), **options):
        """Returns the outcome, and what `--out` would save if it passed. None stands for an aliased argument."""
        arguments = Arguments(self.interface)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "in.npz")
            np.savez(path, **{f"arg{k}": value for k, value in enumerate(values) if value is not None})
            load_arguments(str(path), arguments, ())
        call = arguments.call([], [], [(k, str(j)) for k, j in aliases])
        if on == "cpu":
            outcome = run_on_host(self.interface, call, self.rules)
        else:
            outcome = simulate(self.interface, call, Options(**{"strict": True, **options}))
        saved = dict(np.load(io.BytesIO(saved_outcome(arguments, call, outcome)))) if outcome.status == "pass" else None
        return outcome, saved

    def run(self, *values, **options):
        outcome, saved = self.attempt(*values, **options)
        assert outcome.status == "pass", [str(diagnostic) for diagnostic in outcome.diagnostics]
        return saved

    def failure(self, *values, **options):
        outcome, _ = self.attempt(*values, **options)
        assert outcome.status != "pass"
        (diagnostic,) = outcome.diagnostics
        return diagnostic


def as_lists(saved):
    return {key: array.tolist() for key, array in saved.items()}


def assert_same(actual, expected):
    assert actual.keys() == expected.keys()
    for key in expected:
        np.testing.assert_array_equal(actual[key], expected[key], err_msg=key)


def refusal(job, *arguments, **options):
    with pytest.raises(LoomlogError) as caught:
        job(*arguments, **options)
    return caught.value.diagnostic


def lines_of(diagnostic):
    return [label.span.position[0] for label in diagnostic.labels]


def marked_line(text):
    """The line that has the comment `// here`."""
    return text[: text.index("// here")].count("\n") + 1


def graph(ports, body, results=""):
    """A graph's text. Memref ports come last."""
    memories = len(re.findall(r": memref<", ports))
    values = ports.count("%") - memories
    segments = (
        f"input_segments = array<i32: {values}, 0, {memories}>, "
        f"result_segments = array<i32: {len(results.split(',')) if results else 0}, 0, 0>"
    )
    return f"dataflow.graph private @g(%start: none, {ports}) -> ({results}) attributes {{{segments}}} {{\n{body}\n}}"
