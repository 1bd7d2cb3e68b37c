"""The rules make the decisions: edit one, and the output changes."""

import re
import shutil
from typing import get_args

import pytest

from loomlog.backend.analysis import BUNDLED, Analysis, Rules, programs_for
from loomlog.datalog.syntax import Aggregate, Atom, Call, Cast, Record, Wildcard, walk, walk_all
from loomlog.diagnostics import Source
from loomlog.frontend.mlir.facts import Graphs
from loomlog.frontend.mlir.functions import entry_points, to_graphs
from loomlog.frontend.mlir.parser import parse
from loomlog.frontend.mlir.places import opcode, span_of
from loomlog.frontend.subject import Language
from support.driver import RULES, Program, build, errors, lower, refusal, unit

FILES = sorted(BUNDLED.rglob("*.dl"))
COPY = """func.func @f(%a: memref<i32>, %b: memref<i32>, %v: i32) -> i32 {
  memref.store %v, %a[] : memref<i32>
  %x = memref.load %b[] : memref<i32>
  %y = memref.load %b[] : memref<i32>
  return %y : i32
}"""
CHOOSE = """func.func @f(%c: i1, %v: i32, %m: memref<2xi32>) {
  scf.if %c {
    affine.store %v, %m[1] : memref<2xi32>
  } else {
    affine.store %v, %m[0] : memref<2xi32>
  }
  return
}"""
VOLATILE = """dataflow.graph private @g(%start: none, %i: index, %m: memref<2xi32>)
    attributes {input_segments = array<i32: 1, 0, 1>, result_segments = array<i32: 0, 0, 0>} {
  %x, %first = dataflow.load %m[%i] %start {contract = #dataflow.plain_access<is_volatile = true>} : memref<2xi32>
  %y, %second = dataflow.load %m[%i] %start {contract = #dataflow.plain_access<is_volatile = true>} : memref<2xi32>
  dataflow.graph.return %start : none
}"""


@pytest.fixture
def edited(tmp_path):
    def edit(name, old, new):
        folder = shutil.copytree(BUNDLED, tmp_path / "rules")
        text = (folder / name).read_text()
        assert text.count(old) == 1
        (folder / name).write_text(text.replace(old, new))
        return Rules(folder)

    return edit


def control_of(result, lowered):
    return re.search(rf"%{result}, \S+ = dataflow.load \S+ (\S+)", lowered)[1]


def test_editing_a_partition_rule(edited):
    rules = edited(
        "analysis/partitions.dl",
        "partition(root, first) :- shared(root, function), first = min other : { shared(other, function) }.",
        "partition(root, root) :- shared(root, _).",
    )
    assert control_of("x", lower(COPY)) == "%done.1"
    assert control_of("x", lower(COPY, rules)) == "%start"
    assert Program(COPY).run(0, None, 5, aliases=[(1, 0)])["result0"] == 5
    assert Program(COPY, rules=rules).failure(0, None, 5, aliases=[(1, 0)]).code == "race"


def test_editing_a_frontier_rule_so_that_reads_wait_for_reads(edited):
    rules = edited(
        "mlir/frontiers.dl", 'awaits(op, partition, "write") :- affects', 'awaits(op, partition, "read") :- affects'
    )
    assert control_of("y", lower(COPY)) == "%done.1"
    assert control_of("y", lower(COPY, rules)) == "%done.2"
    assert [Program(COPY, rules=each).attempt(0, 0, 5)[0].cycles for each in (RULES, rules)] == [20, 30]


def test_editing_a_rate_rule(edited):
    rules = edited(
        "mlir/tokens/rates.dl",
        "lane_rate(choice, lane, clock, clock_lane) :- local_lane_rate",
        "lane_rate(choice, 1 - lane, clock, clock_lane) :- local_lane_rate",
    )
    lowered = lower(CHOOSE)
    assert Program(lowered).run(True, 5, [0, 0], on="cpu")["arg2"].tolist() == [0, 5]
    assert Program(lowered, rules=rules).run(True, 5, [0, 0], on="cpu")["arg2"].tolist() == [5, 0]
    assert build(lowered, rules=rules) != build(lowered)


def test_editing_a_table(edited):
    rules = edited("tables/opcode_access.facts", "memref.load\tread", "memref.load\twrite")
    assert control_of("y", lower(COPY, rules)) == "%done.2"


def test_a_failed_check_stops_the_lowering(edited):
    rules = edited("analysis/partitions.dl", "partition(root, root)  :- accessed(root), separate(root, _).", "")
    assert "check_effect_without_partition" in refusal(lower, COPY, rules, assume_noalias=True).message


def test_the_unknown_conflicts_with_everything(edited):
    rules = edited("lower.dl", ".output root_of", ".output is_memory_access, root_of")
    text = """func.func @f(%a: memref<i32> {llvm.noalias}, %b: memref<i32> {llvm.noalias}, %c: i1, %v: i32) {
      memref.store %v, %a[] : memref<i32>
      memref.store %v, %b[] : memref<i32>
      %either = arith.select %c, %a, %b : memref<i32>
      %x = memref.load %either[] : memref<i32>
      "arith.unheard_of"() : () -> ()
      %y = memref.load %a[] : memref<i32>
      return
    }"""
    module = parse(Source("test.mlir", text))
    found = Analysis(rules.folder / "lower.dl").conclude(Graphs(to_graphs(module, entry_points(module))))
    waits = {
        (span_of(op).position[0], span_of(source).position[0])
        for op, _, _, source in found["frontier"]
        if hasattr(source, "results")
    }
    assert waits >= {(5, 2), (5, 3), (6, 5), (7, 6)}
    assert (3, 2) not in waits
    assert {opcode(op) for (op,) in found["is_memory_access"]} == {"memref.load", "memref.store"}


def test_editing_an_ordering_rule(edited):
    rules = edited("mlir/ordering.dl", 'defines_chain(op, "volatile") :- volatile(op).', "")
    assert [control_of("y", lower(VOLATILE, each)) for each in (RULES, rules)] == ["%first", "%start"]


def test_editing_a_rule_of_the_dependence_test(edited):
    rules = edited("analysis/dependence/equations.dl", "nearest > farthest.", "nearest > 0.")
    text = """func.func @f(%m: memref<9xi32>) {
      affine.for %i = 0 to 7 {
        %x = affine.load %m[%i] : memref<9xi32>
        affine.store %x, %m[%i + 2] : memref<9xi32>
      }
      return
    }"""
    assert errors(lower(text, optimize=True)) == []
    assert [error.code for error in errors(lower(text, rules, optimize=True))] == ["race"]


def test_editing_a_rule_of_the_finalized_check(edited):
    rules = edited("mlir/finalized/coverage.dl", 'covered(value) :- returns(_, "complete", _, value).', "")
    assert refusal(build, lower(COPY), rules=rules).code == "not-finalized"


def test_facts_cover_every_input():
    facts = unit(COPY).facts()
    for schema in ("structure", "memory", "tables", "tokens", "vectors", "arithmetic", "subscripts"):
        text = (BUNDLED / f"schema/{schema}.dl").read_text()
        assert set(facts) >= set(re.findall(r"^\.input (\w+)", text, re.MULTILINE))
    (port,) = [value for value, name in facts["value_name"] if name == "%a"]
    (store,) = [op for op, name in facts["opcode"] if name == "memref.store"]
    assert (store, 1, port) in facts["operand"]
    assert (store, 2, 3) in facts["position"]
    assert (port, 4) in facts["element_bytes"]


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_rules_are_commented_and_name_no_opcode(path):
    lines = path.read_text().splitlines()
    assert all(lines[number - 1].startswith("/// ") for number, line in enumerate(lines) if line.startswith(".decl"))
    assert [line for line in lines if re.search(r'"\w+\.\w+"', line) and not line.startswith(".include")] == []


@pytest.mark.parametrize("name", [name for language in get_args(Language) for name in programs_for(language)])
def test_rules_keep_to_forms_that_souffle_gets_right(name):
    """Soufflé is seldom installed, so this looks for the forms themselves."""
    for rule in RULES.entry(name).program.rules:
        nodes, where = [rule.head, *rule.body], rule.head.relation
        aggregates = [node for node in walk_all(nodes) if isinstance(node, Aggregate)]
        assert sum(isinstance(each.target, Call) for each in aggregates) < 2, f"{where} aggregates two computed terms"
        assert aggregates == [node for node in walk(nodes) if isinstance(node, Aggregate)], f"{where} nests aggregates"
        fields = [field for node in walk_all(rule.body) if isinstance(node, Record) for field in node.arguments]
        assert not any(isinstance(field, Cast) for field in fields), f"{where} matches a field with a cast"
        negations = [node for node in walk_all(aggregates) if isinstance(node, Atom) and node.negated]
        arguments = [argument for atom in negations for argument in atom.arguments]
        assert not any(isinstance(each, Wildcard) for each in arguments), f"{where} negates with `_` in an aggregate"
