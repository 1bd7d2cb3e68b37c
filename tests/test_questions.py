"""`query`, the public relations, and the user's own names and rules."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from loomlog.frontend.mlir.facts import Graphs
from loomlog.questions.names import Part
from loomlog.questions.wording import written
from support.asking import VIEWS, answers, loomlog, session, session_of
from support.driver import refusal, unit
from support.needs import PROJECT, kernel, kernel_names, shared
from support.nests import Nest


@pytest.fixture(scope="module")
def views():
    return session()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("views.mlir").write_text(VIEWS)


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        ("root_of(%view, Root)", "@f::%a"),
        ('root_of("%view", Root).', "@f::%a"),
        ("may_alias(%view, Other)", "@f::%a|%b|%view"),
        ("may_alias(Other, %apart)", "%apart"),
        ("partition(@f::%a, P), partition(Other, P), Other != @f::%a", "@f::%a %b"),
        ("partition(@g:%a, P)", "@g::%a"),
        ("is_memory_access(Op), function_of(Op, @g)", "memref.load@11:10|memref.load@14:10"),
        ("waits_for(@4, Earlier)", "memref.load@3:8"),
        ("must_precede(%x, Later)", "memref.store@4:3|memref.load@6:8"),
        ("must_precede(Earlier, %y)", "memref.load@3:8|memref.store@4:3"),
        ('effect(Op, "write"), !must_precede(%x, Op)', "memref.store@5:3"),
        ("write_frontier(%y, _, Source)", "memref.store@4:3"),
        ("read_frontier(@4, _, Source), effect(Source, _)", "memref.load@3:8"),
        ("function(F, _), N = count : { is_memory_access(Op), function_of(Op, F) }", "@f 4|@g 2"),
        ('Last = max Op : { effect(Op, "write") }', "memref.store@5:3"),
        ("result(@11, 0, V)", "%v@11"),
        ("result(affine.load@14, 0, V)", "%v@14"),
        ("opcode(@10, Name)", "scf.for"),
        ("position(%y, Line, _Column), Rest = Line % 4, Same = Line%4", "6 2 2"),
        ("noalias(V) ; view(V, _)", "%apart|%view"),
        ("instruction_class(@4, Class)", "store"),
    ],
)
def test_answers(views, goal, expected):
    assert answers(views, goal) == expected


@pytest.mark.parametrize(
    ("goal", "message", "help"),
    [
        ("rootof(%view, R)", "there is no relation `rootof`", "`root_of`"),
        ("root_of(%veiw, R)", "no value `%veiw`", "`%view`"),
        ("root_of(%a, R)", "could be any of 2 values", "`@f::%a`, `@g::%a`"),
        ("effect(%v, K)", "could be any of 2 operations", "`memref.load@11:10`"),
        ("effect(%b, K)", "`%b` is not an operation", None),
        ("effect(7, K)", "no operation `7`", "`@LINE`"),
        ("effect(@99, K)", "no operation `@99`", ""),
        ("effect(@3, %x)", "takes a `symbol`", "quotes"),
        ("root_of(%view)", "has 2 columns, not 1", None),
        ("root_of(V, R), effect(V, _)", "cannot be both `Value` and `Op`", None),
        ("!root_of(%view, R)", "`R` is not grounded", ""),
        ("noalias(V) ; effect(Op, _)", "is not grounded", ""),
        ("in_loop(B, H)", "MLIR has no relation `in_loop`", None),
        ("root_of(V, R) root_of", "expected `,` or the end", None),
        ("", "expected a term", None),
        ("X = 1 / 0", "divides by zero", None),
    ],
)
def test_mistakes(views, goal, message, help):
    diagnostic = refusal(views.query, goal)
    assert message in diagnostic.message
    assert diagnostic.labels[0].span.source.name == "<goal>"
    assert diagnostic.help is None if help is None else help in diagnostic.help


ODD_NAMES = """
@"a global" = addrspace(1) global i32 0
define amdgpu_kernel void @"my kernel"(ptr addrspace(1) %"p q", i32 %n.) {
"the entry":
  %0 = load i32, ptr addrspace(1) @"a global"
  store i32 %0, ptr addrspace(1) %"p q"
  store i32 7, ptr addrspace(1) null
  br label %1
1:
  ret void
}
define void @"0"(i32 %n.) {
  store i32 7, ptr addrspace(1) @"a global"
  ret void
}
"""
INLINED_TWICE = """
func.func private @one(%m: memref<4xf32>) { %c = arith.constant 0 : index  %x = memref.load %m[%c] : memref<4xf32>
  return }
func.func @two(%m: memref<4xf32>) {
  call @one(%m) : (memref<4xf32>) -> ()
  call @one(%m) : (memref<4xf32>) -> ()
  return
}
"""


@pytest.mark.parametrize(
    ("text", "name", "level"),
    [
        (VIEWS, "a.mlir", None),
        (INLINED_TWICE, "a.mlir", None),
        (ODD_NAMES, "a.ll", None),
        (ODD_NAMES, "a.ll", "machine"),
    ],
    ids=["mlir", "inlined", "llvm", "asm"],
)
def test_every_node_has_a_name_that_a_goal_takes_back(text, name, level):
    opened = session(text, name, level)
    columns = {"Op": "position({}, _, _)", "Block": "block({}, _, _)", "Value": "value_type({}, _)"}
    if opened.library.language == "asm":
        columns["Value"] = "value_register({}, _)"
    for number in range(len(opened.observed.nodes)):
        node = opened.names.node(number)
        assert opened.pattern(columns[node.kind].format(written(node))).row[0] == number


def pairs_of_lines(opened):
    return {(op.span.position, later.span.position) for op, later in opened.query("must_precede(A, B)").rows}


@pytest.mark.parametrize("case", [*kernel_names()[::3], *range(3)])
def test_the_order_of_the_source_is_that_of_the_lowered_events(case):
    """One side follows the frontiers through regions, and the other follows the events that `lower` wired."""
    text = kernel(case) if isinstance(case, str) else Nest(case).text
    from_events = pairs_of_lines(session_of(Graphs(unit(text).flat_graphs())))
    left = {place for pair in from_events for place in pair}  # a parallel loop with no lanes is gone
    assert {pair for pair in pairs_of_lines(session(text)) if {*pair} <= left} == from_events
    assert from_events


def test_a_wait_across_iterations_names_its_loop():
    opened = session(kernel("gemm"), assume_noalias=True)
    assert {(loop.line, earlier.line) for loop, earlier in opened.query("waits_across(L, @18, E)").rows} == {
        (12, 20),
        (13, 20),
    }
    assert answers(opened, "waits_across(L, @14, E)") == ""


def test_the_clock_is_no_memory_access():
    clock = shared("corpus/witnesses/clock.ll")
    ask = f"query {clock} 'is_memory_access(Op)' --format json"
    assert json.loads(loomlog(ask).stdout) == [{"Op": "store@20:3"}]
    machine = json.loads(loomlog(f"{ask} --level machine --target gfx1100").stdout)
    assert [answer["Op"].partition("@")[0] for answer in machine] == ["s_load_b64", "global_store_b32"]
    for relation in ("root_of(V, R)", "access(Op, _, V)", "may_alias(A, B)"):
        lacking = loomlog(f"query {clock} '{relation}' --level machine --target gfx1100", 1)
        assert "assembly has no relation" in lacking.stderr
        assert not lacking.stdout
    assert "LLVM IR has no relation `live_vgprs`" in loomlog(f"query {clock} 'live_vgprs(A, B)'", 1).stderr


def test_formats():
    goal = """'effect(Op, Kind), function_of(Op, @g), Text = "[red]a,\\"b"'"""
    rows = [[f"memref.load@{line}:10", "read", '[red]a,"b'] for line in (11, 14)]
    header = ["Op", "Kind", "Text"]
    assert json.loads(loomlog(f"query views.mlir {goal} --format json").stdout) == [
        dict(zip(header, row, strict=True)) for row in rows
    ]
    assert list(csv.reader(loomlog(f"query views.mlir {goal} --format csv").stdout.splitlines())) == [header, *rows]
    table = loomlog(f"query views.mlir {goal}").stdout.splitlines()
    assert table[2].split()[:6] == [*rows[0], "%v", "=", "affine.load"]
    assert (table[-1], max(map(len, table)) <= 80) == ("2 answers", True)
    for goal, text, as_json in [("noalias(%apart)", "yes\n", [{}]), ("noalias(%b)", "no\n", [])]:
        assert loomlog(f"query views.mlir '{goal}'").stdout == text
        assert json.loads(loomlog(f"query - '{goal}' --format json", given=VIEWS).stdout) == as_json


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_folder(jobs):
    Path("all").mkdir()
    shutil.copy("views.mlir", "all/a.mlir")
    shutil.copy(PROJECT / "examples/scale.mlir", "all/c.mlir")
    Path("all/b.mlir").write_text("func.func @")
    Path("my.dl").write_text(".decl total(n: number) total(count : is_memory_access(_)).")
    result = loomlog(f"query all 'total(N)' --rules my.dl --format json -j {jobs}", 1)
    assert json.loads(result.stdout) == [{"file": "all/a.mlir", "N": 6}, {"file": "all/c.mlir", "N": 2}]
    assert "all/b.mlir" in result.stderr


def test_own_rules_read_their_facts_and_may_take_an_internal_name():
    Path("mine").mkdir()
    Path("mine/wanted.facts").write_text("memref.store\n")
    Path("mine/my.dl").write_bytes(
        b"\xef\xbb\xbf.decl wanted(name: symbol)\r\n.input wanted\r\n.decl op_rate(op: Op)\r\n"
        b"op_rate(op) :- wanted(name), opcode(op, name), waits_for(op, _)."
    )
    assert loomlog("query views.mlir 'op_rate(Op)' --rules mine/my.dl --format csv").stdout == "Op\nmemref.store@4:3\n"
    Path("mine/my.dl").write_text(".decl unused(op: Op)\nunused(op) :- effect(op, 3).")
    assert "mine/my.dl:2:26" in loomlog("query views.mlir 'noalias(V)' --rules mine/my.dl", 1).stderr


def test_a_new_rule_changes_what_depends_on_it():
    opened = session()
    assert answers(opened, "waits_for(%y, E)") == "memref.store@4:3"
    opened.define('separate(%b, "my word").')
    assert answers(opened, "waits_for(%y, E)") == ""
    assert "not grounded" in refusal(opened.define, "far(A, B) :- noalias(A).").message
    assert "depends on itself" in refusal(opened.define, "noalias(V) :- root(V, _), !separate(V, _).").message
    opened.define("far(V, 1, R) :- view(V, R). far(V, N + 1, R) :- far(V, N, S), view(S, R).")
    ((view, steps, root),) = opened.query("far(V, N, R)").rows
    assert (view, steps, root) == (Part("%view", "Value", None, None), 1, Part("@f::%a", "Value", None, None))


def test_souffle_gives_the_same_answers():
    if not shutil.which("souffle"):
        pytest.skip("needs souffle")
    for goal in ("must_precede(%x, Later)", "may_alias(%view, V), N = count : { root_of(_, V) }", "noalias(%apart)"):
        line = f"query views.mlir '{goal}' --format json"
        assert loomlog(f"{line} --engine souffle").stdout == loomlog(line).stdout
    assert "--engine native" in loomlog("why views.mlir 'noalias(%b)' --engine souffle", 2).stderr


def test_the_lowered_graph_has_the_waits_that_are_left():
    ask = f"query {PROJECT}/examples/scale.mlir 'waits_across(_, Op, _)' --assume-noalias --format csv"
    assert loomlog(f"{ask} --lowered").stdout == "Op\ndataflow.store@6:5\n"
    assert loomlog(f"{ask} --lowered -O").stdout == "Op\n"
    assert "add `--lowered`" in loomlog(f"{ask} -O").stderr


def test_pointers_into_distinct_spaces_do_not_alias():
    text = "define amdgpu_kernel void @k(ptr addrspace(1) %a, ptr addrspace(3) %lds, ptr %flat) { ret void }"
    assert answers(session(text, "k.ll"), "may_alias(%a, Other)") == "%a|%flat"
