"""The commands on MLIR that calls a function without a body. `tests/rules/calls/` has what the rules make of it."""

import json
from pathlib import Path

import pytest

from support.asking import loomlog
from support.driver import built, errors, graph, lines_of, lower, marked_line, refusal, unit

DECLARATIONS = """\
func.func private @external(memref<4xi32>) -> memref<4xi32>
func.func private @on_pointer(!llvm.ptr) -> !llvm.ptr
"""
CALL = "%r = func.call @external(%a) : (memref<4xi32>) -> memref<4xi32> // here"
LOAD = "%x = memref.load %r[%i] : memref<4xi32>"
ARGUMENTS = "%a: memref<4xi32>, %i: index"
CALLERS = {
    "straight": f"func.func @f({ARGUMENTS}) {{\n{CALL}\n{LOAD}\nreturn\n}}",
    "loop": f"func.func @f({ARGUMENTS}) {{\naffine.for %j = 0 to 4 {{\n{CALL}\n{LOAD}\n}}\nreturn\n}}",
    "parallel": f"func.func @f({ARGUMENTS}) {{\nscf.forall (%j) in (4) {{\n{CALL}\n{LOAD}\n}}\nreturn\n}}",
    "inlined": f"""func.func private @inner({ARGUMENTS}) {{\n{CALL}\n{LOAD}\nreturn\n}}
        func.func @f({ARGUMENTS}) {{\ncall @inner(%a, %i) : (memref<4xi32>, index) -> ()\nreturn\n}}""",
    "returned": f"func.func @f({ARGUMENTS}) -> memref<4xi32> {{\n{CALL}\n{LOAD}\nreturn %r : memref<4xi32>\n}}",
    "pointer": """func.func @f(%p: !llvm.ptr) {
        %r = call @on_pointer(%p) : (!llvm.ptr) -> !llvm.ptr // here
        %x = llvm.load %r : !llvm.ptr -> i32
        return\n}""",
}
TEXTS = {name: DECLARATIONS + caller for name, caller in CALLERS.items()}
TEXTS["kernel"] = (
    f"gpu.module @m {{\n{DECLARATIONS}gpu.func @f({ARGUMENTS}) kernel {{\n{CALL}\n{LOAD}\ngpu.return\n}}\n}}"
)
OTHER = "func.func @other(%a: memref<i32>, %v: i32) {\nmemref.store %v, %a[] : memref<i32>\nreturn\n}\n"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=TEXTS)
def call_line(request):
    """Of `test.mlir`."""
    Path("test.mlir").write_text(TEXTS[request.param])
    return marked_line(TEXTS[request.param])


def findings(flags="", status=0):
    found = json.loads(loomlog(f"check test.mlir --format json {flags}", status).stdout)["diagnostics"]
    return [(each["severity"], each["code"], each["line"]) for each in found]


def test_questions_take_the_call(call_line):
    goal = f"waits_for(%x, func.call@{call_line})"
    assert loomlog(f"query test.mlir '{goal}'").stdout == "yes\n"
    assert json.loads(loomlog(f"why test.mlir '{goal}' --format json").stdout)["holds"]
    assert loomlog("shell test.mlir", given=goal).stdout == "yes\n"
    loomlog("facts test.mlir -o facts")
    assert Path("facts/opcode.facts").read_text().count("func.call") == 1


def test_a_report_says_why_it_has_no_machine_level(call_line):
    (kernel,) = json.loads(loomlog("report test.mlir --format json").stdout)["kernels"]
    assert (kernel["ir"]["loads"], kernel["ir"]["unclassified"]) == (1, 1)
    assert "machine" not in kernel
    assert "has no body" in kernel["notes"][0]


@pytest.mark.parametrize("flags", ["", "-O"])
def test_check_remarks_on_the_call(call_line, flags):
    assert findings(flags) == [("remark", "race-unchecked", call_line)]


@pytest.mark.parametrize("command", ["lower", "lower -O", "run", "build -o out.hsaco", "draw -o out.dot"])
def test_what_needs_the_body_refuses_the_call(call_line, command):
    first, place, *_ = loomlog(f"{command} test.mlir", status=1).stderr.splitlines()
    assert first.startswith("error[unsupported]") and "has no body" in first
    assert f"test.mlir:{call_line}:" in place


def test_a_thread_with_such_a_call_is_no_kernel():
    signature = "domain(#dataflow.thread_domain<dense>)(%a: memref<4xi32>) ctrl (%start: none)"
    text = f"{DECLARATIONS}dataflow.thread private @t {signature} {{\n{CALL}\ndataflow.thread.yield\n}}"
    diagnostic = refusal(built, text, "mlir")
    assert (diagnostic.code, lines_of(diagnostic)) == ("unsupported", [marked_line(text), 1])


def test_check_runs_the_users_rules():
    Path("test.mlir").write_text(TEXTS["loop"])
    Path("own.dl").write_text('diagnostic("warning", "own", op, "a call") :- opcode(op, "func.call").')
    line = marked_line(TEXTS["loop"])
    assert sorted(findings("--rules own.dl")) == [("remark", "race-unchecked", line), ("warning", "own", line)]


def test_check_goes_on_with_the_other_graphs():
    unfinished = """dataflow.graph private @g(%start: none, %i: index, %v: i32, %m: memref<4xi32>) -> () attributes {
        input_segments = array<i32: 2, 0, 1>, result_segments = array<i32: 0, 0, 0>} {
      %done = dataflow.store %m[%i] %v %start : memref<4xi32>
      dataflow.graph.return %start : none
    }"""
    Path("test.mlir").write_text(f"{TEXTS['straight']}\n{unfinished}")
    assert sorted(code for _, code, _ in findings(status=1)) == ["not-finalized", "race-unchecked"]


def test_check_still_refuses_recursion_beside_the_call():
    text = TEXTS["straight"].replace("return", "call @f(%a, %i) : (memref<4xi32>, index) -> ()\nreturn")
    Path("test.mlir").write_text(text)
    assert findings(status=1) == [("error", "unsupported", marked_line(text) + 2)]


def test_another_function_builds_as_it_would_alone():
    Path("test.mlir").write_text(OTHER + TEXTS["straight"])
    Path("alone.mlir").write_text(OTHER)
    assert findings("--graph other") == []
    loomlog("build test.mlir --graph other -o test.hsaco")
    loomlog("build alone.mlir -o alone.hsaco")
    assert Path("test.hsaco").read_bytes() == Path("alone.hsaco").read_bytes()


def test_a_declaration_that_nothing_calls_is_dropped():
    assert unit(DECLARATIONS + OTHER).lowered_text() == unit(OTHER).lowered_text()


def test_only_the_call_that_stays_has_a_callee():
    observed = unit(TEXTS["inlined"]).subject().observe({"callee"})
    ((call, name),) = observed.rows["callee"]
    assert (dict(observed.rows["opcode"])[call], name) == ("func.call", "external")


def test_a_hand_written_graph_may_have_no_call():
    text = DECLARATIONS + graph("%a: memref<4xi32>", f"{CALL}\ndataflow.graph.return %start : none")
    assert refusal(lower, text).code == "cannot-lower"
    assert [lines_of(error)[0] for error in errors(text)] == [marked_line(text)]
