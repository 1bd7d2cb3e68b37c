"""Short ways to lower, run and build text."""

import io
import tempfile
from pathlib import Path

import numpy as np
import pytest

from loomlog.backend.analysis import Rules
from loomlog.backend.checks.finalized import check_finalized
from loomlog.backend.codegen import device
from loomlog.backend.codegen.targets import CodeOptions, Target
from loomlog.backend.simulator.options import Options
from loomlog.diagnostics import LoomlogError, Source
from loomlog.frontend.mlir.parser import parse
from loomlog.frontend.mlir.printer import to_text
from loomlog.inputs import Input, Settings
from loomlog.running.arguments import Arguments
from loomlog.running.arrays import load_arguments, saved_outcome
from loomlog.running.executable import Executable

RULES = Rules()
ENGINES = ("simulator", "cpu")


def fmt(text, **options):
    return to_text(parse(Source("test.mlir", text)), **options)


def opened(text, rules=RULES, **settings):
    return Input("test.mlir", Settings(rules, **settings), text.encode())


def unit(text, rules=RULES, parallel=False, **settings):
    return opened(text, rules, **settings).mlir(parallel=parallel)


def errors(text, **options):
    """What `check` reports."""
    return [error.diagnostic for error in unit(text).errors(**options)]


def lower(text, rules=RULES, **options):
    return unit(text, rules, **options).lowered_text()


def build(text, target="gfx942", product="hsaco", rules=RULES, check=True):
    parsed = unit(text, rules)
    options = CodeOptions(Target.parse(target))
    return device.build(parsed.flat_graphs(), rules, options, product, parsed.as_written if check else ())


def built(text, language, product="asm", **settings):
    """As text, by all the steps of `build`."""
    return Input("test", Settings(RULES, language=language, **settings), text.encode()).build(product).decode()


class Program:
    def __init__(self, text, name=None, rules=RULES, check=True, parallel=False, **settings):
        """Unlike `run`, it also checks a graph that it has just lowered."""
        self.executable = Executable(opened(text, rules, **settings), name, parallel=parallel)
        if check:
            check_finalized(self.executable.graph, rules)
        self.interface = self.executable.interface

    def attempt(self, *values, on="simulator", aliases=(), grid=None, block=None, subgroup_size=64, **options):
        """Returns the outcome, and what `--out` would save if it passed. None stands for an aliased argument."""
        arguments = Arguments(self.interface)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "in.npz")
            np.savez(path, **{f"arg{k}": value for k, value in enumerate(values) if value is not None})
            load_arguments(str(path), arguments, ())
        call = arguments.call([], [], [(k, str(j)) for k, j in aliases])
        grid, block = (each and np.atleast_1d(each).tolist() for each in (grid, block))
        simulation = Options(**{"strict": True, **options})
        outcome = self.executable.run(call, on, simulation, grid=grid, block=block, subgroup_size=subgroup_size)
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


def graph(ports, body, results="", streams=(0, 0)):
    """A graph's text. Memrefs come last, after the numbers of stream inputs and results in `streams`."""

    def sizes(count, text, streamed):
        memories = text.count("memref<")
        return f"array<i32: {count - streamed - memories}, {streamed}, {memories}>"

    segments = (
        f"input_segments = {sizes(ports.count('%'), ports, streams[0])}, "
        f"result_segments = {sizes(len(results.split(',')) if results else 0, results, streams[1])}"
    )
    signature = f"({', '.join(filter(None, ['%start: none', ports]))}) -> ({results})"
    return f"dataflow.graph private @g{signature} attributes {{{segments}}} {{\n{body}\n}}"


def with_layout(text, layout="e-p:64:64"):
    """In a module, on the same lines."""
    return f'module attributes {{llvm.data_layout = "{layout}"}} {{ {text} }}'


def atomic(ordering, alignment=4, extra="", scope="system"):
    return f"<ordering = {ordering}, sync_scope = <{scope}>, source_alignment_bytes = {alignment}{extra}>"
