"""The waits that `diff` says came and went."""

import json
import re
from pathlib import Path
from random import Random

import networkx as nx
import pytest

from loomlog.reports.changed_waits import WaitComparer
from loomlog.reports.pairing import paired
from support.asking import loomlog
from support.driver import RULES
from support.needs import PROJECT

SCALE = (PROJECT / "examples/scale.mlir").read_text()
APART = SCALE.replace("%target: memref<8xf32>", "%target: memref<8xf32> {llvm.noalias}")
ENDS = ("access", "earlier")
RELOADS = """\
func.func @f(%a: memref<8xf32>, %b: memref<8xf32>, %i: index, %j: index, %x: f32) {
  memref.store %x, %a[%i] : memref<8xf32>
  %again = memref.load %a[%i] : memref<8xf32>
  %other = memref.load %a[%j] : memref<8xf32>
  %sum = arith.addf %again, %other : f32
  memref.store %sum, %b[%j] : memref<8xf32>
  return
}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def compared(old, new, flags=""):
    Path("old.mlir").write_text(old)
    Path("new.mlir").write_text(new)
    return changes(f"old.mlir new.mlir {flags}")


def changes(words):
    def said(wait):
        ends = ("{kind} {root} {line}".format_map(wait[end]) + "!" * (not wait[end]["paired"]) for end in ENDS)
        return " after ".join(ends) + (f" across {wait['loop']}" if "loop" in wait else "")

    (pair,) = json.loads(loomlog(f"diff {words} --format json").stdout)["kernels"]
    return "waits" in pair and [[*map(said, pair["waits"][key])] for key in ("removed", "added")]


def lowered(text, flags=""):
    return loomlog(f"lower - {flags}", given=text).stdout


def test_noalias_removes_waits_and_its_loss_adds_them():
    waits = ["load %source 4 after store %target 6 across 3", "store %target 6 after load %source 4"]
    assert compared(SCALE, APART) == [waits, []]
    assert compared(APART, SCALE, "-O") == [[], waits]
    assert "2 waits added, by the new lines" in loomlog("diff old.mlir new.mlir").stdout


def test_other_lines_names_and_lowering_change_no_wait():
    swapped = re.sub("%source|%target", lambda name: "%source" if name[0] == "%target" else "%target", SCALE)
    assert compared(SCALE, "\n\n" + swapped.replace("%x", "%z")) == [[], []]
    assert compared(SCALE, lowered(SCALE)) == [[], []]


def test_a_load_that_is_forwarded_takes_only_its_own_waits_along():
    plain = lowered(RELOADS)
    accesses = [n for n, line in enumerate(plain.splitlines(), 1) if re.search(r"dataflow\.(load|store)", line)]
    first, again, _, last = accesses
    gone = [f"load %a {again}! after store %a {first}", f"store %b {last} after load %a {again}!"]
    assert compared(plain, lowered(RELOADS, "-O")) == [gone, []]


def test_saved_reports():
    Path("new.mlir").write_text(APART)
    saved = json.loads(loomlog("report - --format json", given=SCALE).stdout)
    Path("old.json").write_text(json.dumps(saved))
    assert list(map(len, changes("old.json new.mlir"))) == [2, 0]

    saved["kernels"][0]["waits"][0]["waits_for"] = [2]
    assert "is not listed" in loomlog("diff - new.mlir", given=json.dumps(saved), status=1).stderr

    del saved["kernels"][0]["waits"]
    Path("old.json").write_text(json.dumps(saved))
    assert changes("old.json new.mlir") is False
    assert "the waits of 1 kernel are not compared" in loomlog("diff old.json new.mlir").stdout


def access(kind, root="%a", depth=0, value="%v"):
    loops = [{"line": 100, "waits_for": []} for _ in range(depth)]
    return {"line": 0, "kind": kind, "root": root, "value": value, "waits_for": [], "loops": loops}


def test_accesses_that_moved_or_were_renamed_are_paired():
    old = [access("store", "%c", 1), access("load", "%c", 2), access("load", "%a", 2), access("store", "%c", 2)]
    assert paired(old, [access("load", "%a", 2), access("store", "%c", 1, "%sum")]) in ({0: 2, 1: 0}, {0: 2, 1: 3})
    assert paired(old, [old[0], old[1], access("atomic", "%c"), access("load", "%in", 2), old[3]]) == {
        0: 0,
        1: 1,
        3: 2,
        4: 3,
    }


def test_against_two_unrolled_iterations():
    """A wait has changed if it is in the transitive reduction of its side, and not in the closure of the other."""

    def side():
        accesses = [access("store", depth=1) | {"line": line} for line in range(6)]
        unrolled = nx.DiGraph()
        for line, each in enumerate(accesses):
            each["waits_for"] = [earlier for earlier in range(line) if random.random() < 0.4]
            each["loops"][0]["waits_for"] = [earlier for earlier in range(6) if random.random() < 0.15]
            unrolled.add_edges_from(((line, i), (earlier, i)) for earlier in each["waits_for"] for i in (0, 1))
            unrolled.add_edges_from(((line, 1), (earlier, 0)) for earlier in each["loops"][0]["waits_for"])
        return accesses, unrolled

    def expected(own, other):
        edges = nx.transitive_reduction(own).edges - nx.transitive_closure_dag(other).edges
        return {(line, earlier, i != j) for (line, i), (earlier, j) in edges}

    def found(waits):
        return {(wait.access.access["line"], wait.earlier.access["line"], bool(wait.loop)) for wait in waits}

    random, comparer = Random(0), WaitComparer(RULES)
    for _ in range(30):
        (old, before), (new, after) = side(), side()
        removed, added = comparer.changes(old, new)
        assert (found(removed), found(added)) == (expected(before, after), expected(after, before))
