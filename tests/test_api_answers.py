"""Answers in pandas, networkx and notebooks."""

import csv
import dataclasses
import io
import json
import pickle
import re
from collections import Counter
from html.parser import HTMLParser
from pathlib import Path

import networkx as nx
import pandas as pd
import pytest

import loomlog
from loomlog.backend.analysis.folder import copy_bundled
from loomlog.questions.session import Session
from support import asking
from support.needs import PROJECT

SCALE, SMOOTH = ((PROJECT / "examples" / name).read_text() for name in ("scale.mlir", "smooth.mlir"))
ROOTS = "access(Op, Kind, _P), root_of(_P, Root)"
WITH_LINES = """\
define void @k(ptr %p) !dbg !3 {
  store i32 0, ptr %p, !dbg !4
  store i32 1, ptr %p
  ret void
}
!llvm.dbg.cu = !{!1}
!llvm.module.flags = !{!0}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C, file: !2, emissionKind: LineTablesOnly)
!2 = !DIFile(filename: "k.py", directory: "")
!3 = distinct !DISubprogram(name: "k", file: !2, type: !DISubroutineType(types: !{}), spFlags: DISPFlagDefinition, unit: !1)
!4 = !DILocation(line: 17, column: 4, scope: !3)
"""  # noqa: E501


@pytest.fixture(autouse=True)
def beside_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    for name, text in {"a.mlir": SCALE, "b.mlir": SCALE, "c.mlir": SMOOTH}.items():
        Path("in", name).write_text(text)


def test_a_table_over_a_folder_groups_by_root():
    table = pd.DataFrame(answers := loomlog.query("in", ROOTS))
    assert [(root.file, root.name, size) for root, size in table.groupby("Root").size().items()] == [
        *((f"in/{name}.mlir", root, 1) for name in "ab" for root in ("%source", "%target")),
        ("in/c.mlir", "%samples", 3),
        ("in/c.mlir", "%smooth", 1),
    ]
    assert len(table.merge(table, on="Op")) == len(table.drop_duplicates("Op")) == 8
    assert table[::-1].sort_values("Op").equals(table)
    assert table.to_csv(index=False) == asking.loomlog(f"query in '{ROOTS}' --format csv").stdout
    fields = {"name": "memref.load@4:10", "kind": "Op", "file": "in/a.mlir", "level": "ir"}
    fields |= {"line": 4, "column": 10, "origin": None}
    assert json.loads(table.to_json(orient="records"))[0]["Op"] == dataclasses.asdict(answers[0]["Op"]) == fields
    assert pickle.loads(saved := pickle.dumps(answers)) == answers and b"arith.mulf" not in saved


def test_a_node_is_of_one_text_at_one_level():
    def source(module, **level):
        return module.query("root(Root, _)", **level)[0]["Root"]

    module = loomlog.load("in/a.mlir")
    same = [source(module), source(loomlog.load(Path("in/a.mlir").absolute())), source(loomlog.load("./in/a.mlir"))]
    Path("in/a.mlir").write_text(SCALE + "// edited")
    others = [
        source(module, lowered=True),
        *(source(loomlog.load(f"in/{name}.mlir")) for name in "ab"),
        *(source(loomlog.loads(text)) for text in (SCALE, SCALE + "\n")),
    ]
    assert {str(node) for node in same + others} == {"%source"}
    assert (len(set(same)), len({*same, *others})) == (1, 6)
    assert sorted([same[0], -1]) == [-1, same[0]]


def test_a_file_that_fails_costs_only_itself():
    Path("in/b.mlir").write_text("func.func @")
    with pytest.warns(RuntimeWarning, match=r"1 file could not be asked.*\n  in/b.mlir:1:"):
        answers = loomlog.query([Path("in")], 'effect(Op, "write")', lowered=True)
    assert [(row["file"], str(row["Op"])) for row in answers] == [
        ("in/a.mlir", "dataflow.store@6:5"),
        ("in/c.mlir", "dataflow.store@14:5"),
    ]
    assert list(answers.errors) == ["in/b.mlir"] and "in/b.mlir:1:" in answers._repr_html_()
    with pytest.raises(loomlog.LoomlogError, match="no relation `efect`"):
        loomlog.query("in/a.mlir", "efect(Op, _)")
    with pytest.raises(loomlog.LoomlogError, match=r"loomlog.query\('in', goal\)"):
        loomlog.load("in")
    for wrong in ({"paths": []}, {"jobs": -1}, {"level": "source"}):
        with pytest.raises(ValueError, match=f"`{next(iter(wrong))}` is"):
            loomlog.query(**{"paths": "in", "goal": "true", **wrong})


def test_a_warning_about_the_goal_is_given_once(monkeypatch):
    query, warning = Session.query, loomlog.Diagnostic("warning", "question", "`Rot` is used once")
    monkeypatch.setattr(Session, "query", lambda *asked: dataclasses.replace(query(*asked), remarks=[warning]))
    assert asking.loomlog("query in 'root(Rot, _)' --target gfx942").stderr.count("used once") == 1
    with pytest.warns(RuntimeWarning, match="used once") as caught:
        assert loomlog.query("in", "root(Rot, _)").remarks == [warning]
    assert [each.filename for each in caught] == [__file__]


def test_the_lowered_level_has_the_users_rules_and_its_own_definitions():
    Path("my.dl").write_text('.decl put(op: Op)\nput(op) :- effect(op, "write").')
    module = loomlog.load("in/a.mlir", rules=["my.dl"])
    module.define('seen(Op) :- put(Op), opcode(Op, "dataflow.store").', lowered=True)
    (answer,) = module.query("seen(Op)", lowered=True)
    assert module.why(f"put({answer['Op']})", lowered=True).holds
    with pytest.raises(loomlog.LoomlogError, match="no relation `seen`"):
        module.query("seen(Op)")


def test_a_folder_sees_each_edit_of_a_copy_of_the_rules():
    def writes():
        return len(loomlog.query("in/a.mlir", 'effect(Op, "write")', rules_dir="mine"))

    copy_bundled(Path("mine"))
    assert writes() == 1
    table = Path("mine/tables/opcode_access.facts")
    table.write_text(table.read_text().replace("memref.load\tread", "memref.load\twrite"))
    assert writes() == 2


def test_a_token_graph_goes_through_graphml():
    module = loomlog.loads(SMOOTH + SCALE)
    nx.write_graphml(module.graph(), "all.graphml")
    graph = nx.read_graphml("all.graphml", force_multigraph=True)
    assert dict(graph.nodes) == dict(module.graph().nodes)

    lines = [line.split(" = ", line.lstrip()[0] == "%")[-1].strip() for line in module.lower().splitlines()[1:]]
    ops = [line for line in lines if not line.startswith(("}", "dataflow.graph "))]
    assert Counter(node["opcode"] for node in graph.nodes.values() if node["kind"] == "op") == Counter(
        line.split()[0] for line in ops
    )
    assert graph.number_of_edges() == sum(line.count("%") for line in ops)

    store = graph.nodes["dataflow.store@14:5"]
    assert [store[key] for key in ("access", "root", "partition", "loop_depth")] == ["store", "%smooth", "%samples", 1]
    taken = [(edge["type"], edge["event"]) for *_, edge in graph.in_edges("dataflow.store@14:5", data=True)]
    assert sorted(taken) == [("f32", False), ("index", False), ("memref<?xf32>", False), ("none", True)]
    forward = graph.edge_subgraph(edge for edge in graph.edges if not graph.edges[edge]["back_edge"])
    assert nx.is_directed_acyclic_graph(forward) and not nx.is_directed_acyclic_graph(graph)
    assert {name for _, name in module.graph("scale").nodes(data="function")} == {"scale"}


class Page(HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.tags, self.text = Counter(), ""
        self.feed(shown._repr_html_())

    def handle_starttag(self, tag, attrs):
        self.tags[tag] += 1

    def handle_data(self, data):
        self.text += data


def test_a_notebook_shows_text_as_text_and_only_so_much():
    Path("my.dl").write_text('diagnostic("warning", "mine", op, "<img>") :- effect(op, "write").')
    module = loomlog.loads(SCALE.replace("@scale", '@"<img>"') + "// padding\n" * 5000, rules=["my.dl"])
    for shown in (module.query("function(F, Name)"), module.why("function(_, _)"), module.check()):
        page = Page(shown)
        assert "<img>" in page.text and "img" not in page.tags and len(repr(shown)) < 200
    many = module.query("N = range(0, 1000)")
    assert many == [{"N": n} for n in range(1000)]
    assert Page(many).tags["td"] == 50 and "the first 50 of 1,000 answers" in Page(many).text
    assert re.search(r"and 980 more\]$", repr(many))


def test_places():
    Path("k.ll").write_text(WITH_LINES)
    line = "query k.ll 'effect(Op, Kind)' --places --format"
    rows = [["store@2:3", 2, "k.py:17", "write"], ["store@3:3", 3, None, "write"]]
    header = ["Op", "Op.line", "Op.origin", "Kind"]
    assert json.loads(asking.loomlog(f"{line} json").stdout) == [dict(zip(header, row, strict=True)) for row in rows]
    printed = csv.reader(io.StringIO(asking.loomlog(f"{line} csv").stdout))
    assert list(printed) == [header, *([str(cell or "") for cell in row] for row in rows)]
