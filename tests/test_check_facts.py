"""The facts and helpers for the user's checks, against LLVM, MLIR and networkx. `tests/rules/` has the single cases."""

import math
import re
from random import Random

import networkx as nx
import pytest

from loomlog.backend.analysis import BUNDLED
from loomlog.datalog.language.strata import needs_of, reachable
from loomlog.datalog.parser import parse
from loomlog.files import read_source
from loomlog.frontend.mlir.literals import DenseAttr
from loomlog.inputs import Input, Settings
from loomlog.questions.library import shared_library
from support.asking import answers, loomlog, session
from support.needs import PROJECT, tool

ANNOTATIONS = {*parse(read_source(BUNDLED / "schema/annotations.dl")).named_by("input")} - {
    *parse(read_source(BUNDLED / "schema/structure.dl")).named_by("input"),
    "alignment",  # `opt` reads it too
}
CASES = PROJECT / "tests/rules/annotations"


def random_flow(random):
    """Every block is reached. Some cycles have several ways in."""
    size = random.randrange(3, 12)
    graph = nx.DiGraph((block, block + 1) for block in range(size))
    graph.add_edges_from((block, random.randrange(1, size + 1)) for block in range(size) if random.random() < 0.7)
    return graph


def function_for(number, graph):
    lines = [f"define void @f{number}(i1 %c) {{"]
    for block in sorted(graph):
        targets = ", ".join(f"label %f{number}b{each}" for each in graph[block])
        end = ("ret void", f"br {targets}", f"br i1 %c, {targets}")[graph.out_degree(block)]
        lines += [f"f{number}b{block}:", f"  %f{number}v{block} = xor i1 %c, true", f"  {end}"]
    return "\n".join([*lines, "}\n"])


@pytest.fixture(scope="module")
def flows():
    graphs = [random_flow(Random(seed)) for seed in range(40)]
    text = "".join(function_for(*each) for each in enumerate(graphs))
    return graphs, text, session(text, "flows.ll")


def rows(opened, goal):
    return {tuple(map(str, row)) for row in opened.query(goal).rows}


def test_dominance_is_that_of_networkx(flows):
    graphs, _, opened = flows
    expected = set()
    for number, graph in enumerate(graphs):
        tree = nx.DiGraph((parent, block) for block, parent in nx.immediate_dominators(graph, 0).items())
        expected |= {(f"%f{number}v{a}", f"%f{number}v{b}") for a in graph for b in {a, *nx.descendants(tree, a)}}
    assert rows(opened, "result(_Op, _, A), result(_Other, _, B), dominates(_Op, _Other)") == expected
    for a, b in sorted(expected)[::150]:
        assert rows(opened, f"dominates({a}, _Op), result(_Op, _, B)") == {(y,) for x, y in expected if x == a}
        assert rows(opened, f"dominates(_Op, {b}), result(_Op, _, A)") == {(x,) for x, y in expected if y == b}


def test_the_loop_nest_is_that_of_llvm(flows):
    graphs, text, opened = flows
    printed = tool("sh", "-c", "opt-22 -passes='print<loops>' -disable-output 2>&1", given=text.encode()).decode()
    innermost = {}
    for depth, listed in sorted(re.findall(r"Loop at depth (\d) containing: (.*)", printed)):
        header, *others = re.findall(r"%(\w+)", listed)
        innermost |= {f"%{block.replace('b', 'v')}": (f"^{header}", depth) for block in (header, *others)}
    assert {depth for _, depth in innermost.values()} >= {"1", "2", "3"} and answers(opened, "irreducible(B)")
    found = rows(opened, "result(_Op, _, V), innermost_loop(_Op, Loop), loop_depth(_Op, Depth)")
    assert found == {(value, *loop) for value, loop in innermost.items()}
    assert len(rows(opened, "result(_Op, _, V), loop_depth(_Op, 0)")) == sum(map(len, graphs)) - len(innermost)


def test_the_generic_form_has_the_same_attributes():
    """MLIR writes out every default there, and puts numbers for keywords."""
    text = (CASES / "attributes.mlir").read_text()
    generic = tool("mlir-opt-22", "--mlir-print-op-generic", given=text.encode()).decode()
    assert "#arith.fastmath<none>" in generic and "volatile_" in generic
    goal = "attribute(_Op, Name, Value), opcode(_Op, Opcode)"
    found = rows(session(text), goal)
    assert rows(session(generic), goal) == found
    assert {*re.findall(r"my\.\w+", generic)} - {name for name, _, _ in found} == {"my.call"}  # that call is inlined


@pytest.mark.parametrize("language", ["mlir", "llvm"])
def test_nothing_bundled_reads_the_helpers(language):
    including = [path.name for path in BUNDLED.rglob("*.dl") if 'annotations.dl"' in path.read_text()]
    assert sorted(including) == ["helpers.dl", "promises.dl"]
    program = shared_library(language, BUNDLED, ()).bundled
    findings = [name for name in program.relations if name.startswith(("diagnostic", "remark_"))]
    needed = reachable(needs_of(program.rules), findings)
    assert "access" in needed
    assert needed.isdisjoint(
        {*ANNOTATIONS, "uses_value", "loop_variant", "dominates", "clobbered_in", "innermost_loop"}
    )


@pytest.mark.parametrize("name", ["attributes.mlir", "constants.mlir", "attributes.ll", "constants.ll"])
def test_they_are_stated_only_when_wanted(name):
    subject = Input(str(CASES / name), Settings()).subject()
    others = {*shared_library(subject.language, BUNDLED, ()).bundled.named_by("input")} - ANNOTATIONS
    assert not any(subject.observe(others).rows[each] for each in ANNOTATIONS)
    assert any(subject.observe(ANNOTATIONS).rows[each] for each in ANNOTATIONS)


def test_a_large_constant_is_printed_once_however_often_it_is_inlined(monkeypatch):
    printed, print_builtin = [], DenseAttr.print_builtin
    monkeypatch.setattr(DenseAttr, "print_builtin", lambda *given: printed.append(print_builtin(*given)))
    text = f"""func.func private @table() {{
      %t = arith.constant dense<{list(range(1000))}> : vector<1000xi32>
      return
    }}
    func.func @f() {{
      {"func.call @table() : () -> () " * 50}
      return
    }}"""
    stated = Input("test.mlir", Settings(), text.encode()).subject().observe(ANNOTATIONS).rows
    assert (len(stated["attribute"]), len(printed), stated["integer_constant"]) == (50, 1, [])


def test_a_fact_folder_keeps_odd_floats_and_texts(tmp_path):
    text = r"""func.func @f() {
      %nan = arith.constant {my.note = "a\09b"} 0x7FC00000 : f32
      %low = arith.constant 0xFFF0000000000000 : f64
      %wide = arith.constant 0x7FFF8000000000000000000000000000 : f128
      %tiny = arith.constant 4.9406564584124654E-324 : f64
      return
    }"""
    loomlog(f"facts - -o {tmp_path}", given=text)
    (tmp_path / "p.dl").write_text(f'.include "{BUNDLED}/schema/annotations.dl"\n.output float_constant, attribute')
    loomlog(f"datalog {tmp_path}/p.dl -F {tmp_path} -D {tmp_path}")
    nan, low, wide, tiny = map(float, (tmp_path / "float_constant.csv").read_text().split()[1::2])
    assert math.isnan(nan) and math.isnan(wide) and (low, tiny) == (-math.inf, 5e-324)
    assert "\tmy.note\ta\\09b\n" in (tmp_path / "attribute.csv").read_text()
