"""The causes that `why` gives: each is found where it is so, and each help removes it."""

import json
import re
from itertools import product

import pytest

from loomlog.backend.analysis import BUNDLED
from loomlog.datalog.language.checker import check
from loomlog.datalog.syntax import Constant, walk_all
from loomlog.datalog.types import Types
from loomlog.inputs import Input, Settings
from loomlog.questions.causes import cause_program
from loomlog.questions.explanation import explain
from loomlog.questions.explanation_display import explanation_as_text
from loomlog.questions.library import Library
from loomlog.questions.phrases import PHRASES
from loomlog.questions.races import RaceLibrary
from loomlog.questions.session import lowered_subject
from support.asking import VIEWS, answers, loomlog, session, session_of
from support.driver import lower, refusal
from support.needs import PROJECT, share, shared

PROGRAMS = [
    ("asm", "effects"),
    ("asm", "asm_waits"),
    *product(["mlir", "llvm", "races"], ["storage"]),
    *((language, f"{language}_{topic}") for language in ("mlir", "llvm") for topic in ("loops", "waits")),
    ("races", "races"),
]
SCALE = (PROJECT / "examples/scale.mlir").read_text()
MEMORY = "memref<?xi32>"
MACHINE = """k: .amdgcn_target "amdgcn-amd-amdhsa--gfx942"
  global_load_dword v1, v0, s[0:1]
  ds_read_b32 v2, v0
  s_waitcnt vmcnt(0) lgkmcnt(1)
  v_add_u32 v3, v1, v1
  v_mov_b32 v2, 0
  global_store_dword v0, v3, s[0:1]
  s_waitcnt lgkmcnt(0)
  s_waitcnt vmcnt(0)
  s_endpgm"""


def why(text, fact, **settings):
    name = "test.ll" if "define " in text else "test.s" if "s_endpgm" in text else "test.mlir"
    return explain(session(text, name, **settings), fact, needs_tree=False)


def said(explanation):
    return [cause.text for cause in explanation.causes]


def kinds(explanation):
    return {cause.kind for cause in explanation.causes}


def mlir_loop(*lines, read="%i", written="%i"):
    """The loop is on line 5, and `lines` start on line 6."""
    body = "\n".join(lines)
    apart = f"{MEMORY} {{llvm.noalias}}"
    return f"""func.func @f(%a: {apart}, %b: {apart}, %n: index, %m: index, %c: i1) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  scf.for %i = %c0 to %n step %c1 {{
{body}
    %v = memref.load %a[{read}] : {MEMORY}
    memref.store %v, %a[{written}] : {MEMORY}
  }}
  return
}}"""


def llvm_loop(*lines, type="i64"):
    """`lines` start on line 6, and give the subscript `%j`."""
    body = "\n".join(lines)
    return f"""define void @f(ptr noalias %a, ptr noalias %b, {type} %n, {type} %m) {{
entry:
  br label %loop
loop:
  %i = phi {type} [0, %entry], [%next, %loop]
{body}
  %p = getelementptr i32, ptr %a, {type} %j
  store i32 0, ptr %p
  %next = add {type} %i, 1
  %more = icmp slt {type} %next, 1000
  br i1 %more, label %loop, label %exit
exit:
  ret void
}}"""


LOADED = (f"%k = memref.load %b[%i] : {MEMORY}", "%j = arith.index_cast %k : i32 to index")
NARROW = ("%s = arith.index_cast %i : index to i8", "%j = arith.index_castui %s : i8 to index")
ROWS = """define void @f(ptr noalias %a, i32 %n) {
entry:
  %any = icmp sgt i32 %n, 0
  br i1 %any, label %ahead, label %exit
ahead: br label %row
row:
  %i = phi i32 [0, %ahead], [%i1, %end]
  %start = mul i32 %i, %n
  br label %column
column:
  %j = phi i32 [0, %row], [%j1, %column]
  %k = add i32 %start, %j
  %p = getelementptr i32, ptr %a, i32 %k
  store i32 0, ptr %p
  %j1 = add nsw i32 %j, 1
  %right = icmp slt i32 %j1, %n
  br i1 %right, label %column, label %end
end:
  %i1 = add nsw i32 %i, 1
  %down = icmp slt i32 %i1, %n
  br i1 %down, label %row, label %exit
exit:
  ret void
}"""
POINTERS = """@g = global i32 0
@h = global i32 0
@far = external global i32
@near = external global i32
declare void @other(ptr)
define void @f(ptr %a, ptr %b, ptr addrspace(3) %l, ptr addrspace(1) %d, i64 %n, i1 %c) {
  %own = alloca i32, addrspace(5)
  %loaded = load ptr, ptr %a
  %inner = getelementptr i32, ptr %loaded, i64 1
  %made = inttoptr i64 %n to ptr
  %either = select i1 %c, ptr %a, ptr %b
  store i32 0, ptr @g
  store i32 0, ptr @h
  store i32 0, ptr @far
  store i32 0, ptr @near
  store i32 0, ptr addrspace(5) %own
  call void @other(ptr %b)
  store ptr %inner, ptr %either
  ret void
}"""
ORDERS = """define void @f(ptr noalias %a, ptr noalias %b) {
  %x = load volatile i32, ptr %a
  %y = load volatile i32, ptr %b
  store i32 0, ptr %a
  store i32 0, ptr %b
  fence acquire
  %z = load i32, ptr %a
  ret void
}"""
ATOMIC = f"%old = memref.atomic_rmw addi %w, %b[%i] : (i32, {MEMORY}) -> i32"

# The input, the fact, whether it holds, a cause, and edits that follow its help and so turn the answer round.
HELPED = {
    "arguments": (
        SCALE,
        "independent_iterations(_)",
        False,
        "`%target` and `%source` may be bound to the same storage",
        {"%target: memref<8xf32>": "%target: memref<8xf32> {llvm.noalias}"},
    ),
    "loaded": (
        mlir_loop(*LOADED, read="%j", written="%j"),
        "independent_iterations(_)",
        False,
        "the subscript `%j` is loaded at line 6",
        {"%a[%j]": "%a[%i]"},
    ),
    "indirect": (
        mlir_loop(*LOADED, "%s = arith.remui %j, %n : index", read="%s", written="%s"),
        "loop_carried(@5, _, _, _)",
        True,
        "an address depends on `%k`, which is loaded at line 6",
        {"arith.remui %j, %n": "arith.addi %i, %n"},
    ),
    "nonlinear": (
        mlir_loop("%s = arith.muli %i, %i : index", read="%s", written="%s"),
        "independent(@7, @8, @5, _)",
        False,
        "an address depends on `%s` at line 6, which is not linear in the loop counters",
        {"muli %i, %i": "muli %i, %c3"},
    ),
    "stride": (
        mlir_loop("%s = arith.muli %i, %m : index", read="%s", written="%s"),
        "independent_iterations(_)",
        False,
        "`%s` at line 6 has the stride `%m`, which is not known to be large enough",
        {"muli %i, %m": "muli %i, %c3"},
    ),
    "irregular": (
        mlir_loop("").replace("step %c1", "step %m"),
        "independent_iterations(_)",
        False,
        "an address depends on `%i` at line 5, which changes by no known constant step",
        {"step %m": "step %c3"},
    ),
    "offset": (
        mlir_loop("%s = arith.addi %i, %m : index", read="%s"),
        "independent(@8, @7, @5, _)",
        False,
        "the distance between the addresses depends on `%m` at line 1",
        {"%i, %m": "%i, %c3"},
    ),
    "wraps": (
        mlir_loop(*NARROW, read="%j", written="%j"),
        "independent_iterations(_)",
        False,
        "`%s` at line 6 is narrow, and may wrap round",
        {"i8": "i64"},
    ),
    "loaded in LLVM IR": (
        llvm_loop("%q = getelementptr i32, ptr %b, i64 %i", "%k = load i32, ptr %q", "%j = sext i32 %k to i64"),
        "independent_iterations(_)",
        False,
        "the subscript `%j` is loaded at line 7",
        {"sext i32 %k to i64": "mul i64 %i, 2"},
    ),
    "wraps in LLVM IR": (
        llvm_loop("%s = trunc i64 %i to i8", "%j = zext i8 %s to i64"),
        "independent_iterations(_)",
        False,
        "`%s` at line 6 is narrow, and may wrap round",
        {"zext i8 %s to i64": "add i64 %i, 0"},
    ),
    **{
        f"overflow, {name}": (ROWS, "independent_iterations(@7)", False, "may overflow, which hides the row", edits)
        for name, edits in {"nsw": {"mul i32": "mul nsw i32", "add i32": "add nsw i32"}, "wide": {"i32": "i64"}}.items()
    },
    "no root": (
        llvm_loop("%j = add i64 %i, 0", "%v = load i32, ptr %far").replace("entry:", "entry: %far = load ptr, ptr %b"),
        "independent_iterations(_)",
        False,
        "`%far` is loaded at line 2",
        {"entry: %far = load ptr, ptr %b": "entry:", "ptr noalias %b": "ptr noalias %far"},
    ),
    "size": (
        mlir_loop(*(f"%x{k} = memref.load %b[%i] : {MEMORY}" for k in range(127))),
        "independent_iterations(@5)",
        False,
        "the loop at line 5 is not examined: it has too many accesses",
        {"%x64 =": "}\nscf.for %i = %c0 to %n step %c1 {\n%x64 ="},
    ),
    "may_alias": (
        VIEWS,
        "may_alias(%view, %b)",
        True,
        "`%a` and `%b` are arguments, and a caller may bind them to the same storage",
        {"@f(%a: memref<8xf32>": "@f(%a: memref<8xf32> {llvm.noalias}"},
    ),
    "global": (
        POINTERS,
        "may_alias(@g, %a)",
        True,
        "a caller may bind the argument `%a` to the storage of the global `@g`",
        {"@f(ptr %a": "@f(ptr noalias %a"},
    ),
    "separate": (POINTERS, "separate(%b, _)", False, "`%b` is an argument", {"%a, ptr %b, ": "%a, ptr noalias %b, "}),
    "root_of": (
        POINTERS,
        "root_of(%made, _)",
        False,
        "nothing says where `%made` at line 10 points",
        {"%made = inttoptr i64 %n to ptr": "", "i64 %n,": "ptr noalias %made,"},
    ),
    "waits_across": (
        SCALE,
        "waits_across(@3, @4, @6)",
        True,
        "`%source` and `%target` are arguments",
        {"%source: memref<8xf32>": "%source: memref<8xf32> {llvm.noalias}"},
    ),
}


@pytest.mark.parametrize("name", share(HELPED, 2))
def test_following_the_help_turns_the_answer_round(name):
    text, fact, holds, cause, edits = HELPED[name]
    before = why(text, fact)
    assert before.holds == holds
    (found,) = [each for each in before.causes if cause in each.text]
    assert found.help
    if "--assume-noalias" in found.help:
        assert why(text, fact, assume_noalias=True).holds != holds
    for old, new in edits.items():
        assert old in text
        text = text.replace(old, new)
    assert why(text, fact).holds != holds


SHIFTED = mlir_loop("%s = arith.addi %i, %c3 : index", written="%s")
STRIDED = mlir_loop("%s = arith.addi %i, %i : index", "%t = arith.addi %s, %c3 : index", read="%s", written="%t")
BRANCH = mlir_loop(
    "%w = arith.constant 0 : i32",
    "scf.if %c {",
    f"memref.store %w, %b[%i] : {MEMORY}",
    "} else {",
    f"memref.store %w, %b[%i] : {MEMORY}",
    "}",
)


@pytest.mark.parametrize(
    ("text", "fact", "holds", "cause"),
    [
        (SHIFTED, "loop_carried(@5, @8, @7, _)", True, "the subscripts meet 3 iterations apart"),
        (SHIFTED, "loop_carried(@5, @8, @7, 1)", False, "the subscripts meet 3 iterations apart"),
        (SHIFTED, "loop_carried(@5, @7, @8, _)", False, "the address moves on with each iteration"),
        (SHIFTED, "independent_iterations(@6)", False, "the op at line 6 is in a loop, but is not its name"),
        (SHIFTED, "independent_iterations(@2)", False, "the op at line 2 is no sequential loop"),
        (STRIDED, 'independent(@9, @8, @5, "interleaved")', True, "the addresses interleave"),
        (mlir_loop("", read="%m", written="%m"), "independent_iterations(_)", False, "neither address advances"),
        (mlir_loop(""), "independent(@7, @8, -1, _)", False, "the two addresses are the same"),
        (mlir_loop(""), "independent(@8, @7, -1, _)", False, "line 8 does not come before line 7"),
        (mlir_loop(*LOADED), "independent(@6, @9, _, _)", False, "line 6 and line 9 are in distinct partitions"),
        (mlir_loop(*LOADED), "loop_carried(_, @6, @8, _)", False, "neither access writes"),
        (mlir_loop("%w = arith.constant 0 : i32", ATOMIC), "independent_iterations(_)", False, "an atomic access"),
        (BRANCH, "independent(@8, @10, -1, _)", False, "line 8 and line 10 are in different regions of one branch"),
        (llvm_loop("%j = load volatile i64, ptr %b"), "independent_iterations(_)", False, "volatile access at line 6"),
        (POINTERS, "independent_iterations(_)", False, "the input has no sequential loop"),
        (POINTERS, "may_alias(%inner, %own)", True, "`%inner` has no root, and may address anything: `%loaded` is"),
        (POINTERS, "root_of(%either, _)", False, "it comes from `%a` or from `%b`"),
        (POINTERS, "may_alias(@g, @h)", False, "`@g` and `@h` are distinct globals"),
        (POINTERS, "may_alias(@far, @near)", True, "are globals that are only declared here"),
        (POINTERS, "may_alias(%l, %d)", False, "`%l` is in lds memory and `%d` in global memory"),
        (POINTERS, "may_alias(%own, %a)", False, "`%own` is a fresh allocation"),
        (POINTERS, "may_alias(%n, %a)", False, "`%n` is not known to be a pointer"),
        (POINTERS, "partition(%l, _)", False, "nothing accesses `%l`"),
        (POINTERS, "affects(@17, _, %own)", False, "`%own` is never passed on or stored"),
        (POINTERS, 'effect(@17, "write")', True, "line 17 calls code that is not seen here"),
        (POINTERS, 'effect(@8, "write")', False, 'the op at line 8 is known to have no "write" effect'),
        (POINTERS, "is_memory_access(@9)", False, "the op at line 9 is known to have no effect"),
        (POINTERS, "is_memory_access(@8)", True, "line 8 may read the memory behind `%a`"),
        (POINTERS, "waits_for(@13, @12)", False, "`@g` and `@h` are distinct globals"),
        (ORDERS, "waits_for(@3, @2)", True, "line 3 is volatile"),
        (ORDERS, "waits_for(@7, @6)", True, "line 6 acquires or releases"),
        (ORDERS, "must_precede(@5, @7)", True, "line 7 waits for line 5 through other accesses, by a chain of 2"),
        (ORDERS, "waits_for(@2, @4)", False, "line 4 never runs before line 2"),
        (ORDERS, "waits_for(@5, @4)", False, "line 4 and line 5 are in distinct partitions"),
        (VIEWS, "root_of(%view, _)", True, "`%view` is derived from `%a`"),
        (VIEWS, "may_alias(%view, @f::%a)", True, "both address the storage of `%a`"),
        (VIEWS, "may_alias(@g::%a, @f::%a)", False, "one is in `@g` and the other in `@f`"),
        (VIEWS, "partition(%b, _)", True, "share one partition, which is named after `%a`"),
        (VIEWS, "waits_for(@3, _)", False, "nothing that conflicts with line 3 can run before it"),
        (VIEWS, "waits_for(@6, @3)", False, "line 6 waits for line 3 through other accesses"),
        (VIEWS, "effect(@10, _)", False, "has no effect of its own"),
        (MACHINE, "waits_for(@5, @2)", True, "line 5 reads `v1`, which line 2 loads"),
        (MACHINE, "waits_for(@5, @2)", True, "line 4 completes line 2, by waiting until `vmcnt` is at most 0"),
        (MACHINE, "waits_for(@6, @3)", True, "line 6 overwrites `v2`"),
        (MACHINE, "waits_for(@6, @3)", True, "no wait completes line 3 before line 6"),
        (MACHINE, "waits_for(@7, @2)", True, "`v3`, which is computed from what line 2 loads"),
        (MACHINE, "must_precede(@2, @9)", True, "by a chain of 2 waits"),
        (MACHINE, "waits_for(@4, @3)", False, "whose count lets it stay so"),
        (MACHINE, "waits_for(@8, @7)", False, "waits for no counter that counts line 7"),
        (MACHINE, "waits_for(@9, @2)", False, "no path brings line 2 to line 9 still pending"),
        (MACHINE, "waits_for(@7, @3)", False, "line 7 needs no register that line 3 loads"),
        (MACHINE, "waits_for(@7, @5)", False, "no counter counts line 5"),
        (lower(SCALE), "waits_for(%x, _)", True, "the event that starts line 18 comes from the end of line 23"),
        (lower(SCALE), "independent_iterations(_)", False, "only the loops of flat graphs"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_the_cause_is_found(text, fact, holds, cause):
    explanation = why(text, fact)
    assert explanation.holds == holds
    assert any(cause in each for each in said(explanation)), said(explanation)


@pytest.mark.parametrize(
    "fact", ["independent_iterations(_)", "loop_carried(_, _, _, _)", "independent(@6, @8, @3, _)"]
)
def test_a_histogram_ends_at_its_loaded_subscript(fact):
    lines = loomlog(f"why {shared('corpus/faults/library/why_hist.mlir')} '{fact}'").stdout.splitlines()
    assert lines[1] == "because the subscript `%j` is loaded at line 4"
    assert [line.split()[0] for line in lines if re.match(r"\d+ \|", line)] == ["4", "5", "6", "8"]
    assert not any(".dl" in line for line in lines)


@pytest.mark.parametrize("name", ["arguments", "loaded", "stride", "nonlinear", "irregular", "offset", "wraps"])
def test_a_remark_gives_the_same_cause(name):
    text = HELPED[name][0]
    unit = Input("test.mlir", Settings(optimize=True), text.encode()).mlir()
    unit.flat_graphs()
    (note,) = [note for remark in unit.remarks if remark.code == "order-kept" for note in remark.notes]
    pair = "loop_carried(_, @6, @4, _)" if name == "arguments" else "loop_carried(_, _, _, _)"
    assert note in said(why(text, pair))


@pytest.mark.parametrize("kernel", ["jacobi-1d", "trisolv", "seidel-2d"])
def test_a_wait_is_called_needless_only_if_optimizing_drops_it(kernel):
    text = shared(f"corpus/kernels/{kernel}.mlir").read_text() + SCALE
    opened, goal = session(text, assume_noalias=True), "waits_across(Loop, Op, Earlier)"
    settings = Settings(assume_noalias=True, optimize=True)
    lowered = session_of(lowered_subject(Input("test.mlir", settings, text.encode()), None))
    kept = {tuple(node.line for node in row) for row in lowered.query(goal).rows}
    needless = {
        tuple(node.line for node in row)
        for row in opened.query(goal).rows
        if "needless wait" in kinds(explain(opened, "waits_across({}, {}, {})".format(*row), needs_tree=False))
    }
    posted = {(8, 28, 28)} if kernel == "seidel-2d" else set()  # one queue takes all the events from row to row
    assert needless and needless & kept == posted


def test_a_global_is_not_shown_at_the_function_that_uses_it():
    (cause,) = why(POINTERS, "may_alias(@g, %a)").causes
    assert [label.span.text for label in cause.labels] == ["%a"]


def test_json_has_the_causes_beside_the_tree():
    described = json.loads(loomlog("why - 'may_alias(%source, %target)' --format json", given=SCALE).stdout)
    (cause,) = described["causes"]
    assert (described["holds"], described["matches"], cause["kind"]) == (True, 1, "shared storage: arguments")
    assert [place["line"] for place in cause["places"]] == [2, 2]
    assert described["help"] == [cause["help"]] and "llvm.noalias" in cause["help"]
    assert described["step"]["steps"]


def test_the_users_facts_count_and_their_conclusions_get_a_tree():
    opened = session()
    opened.define("noalias(@g::%a) :- true.")
    assert kinds(explain(opened, "separate(@g::%a, _)")) == {"separate: noalias"}
    opened.define('separate(%b, "I know") :- true.')
    explanation = explain(opened, "may_alias(%view, %b)", needs_tree=False)
    assert not explanation.holds and not explanation.causes
    assert 'separate(%b, "I know")' in explanation_as_text(explanation)


@pytest.mark.parametrize(("base", "topic"), PROGRAMS)
def test_each_program_is_well_formed_and_each_cause_has_words(base, topic):
    program = cause_program(RaceLibrary(BUNDLED) if base == "races" else Library(base), topic)
    check(program, Types(program))
    assert {branch.name.text for branch in program.types["Cause"].branches} == {branch for branch, _ in PHRASES}
    ranked = (rule.head for rule in program.rules if rule.head.relation == "obstacle_rank")
    reasons = {node.value for node in walk_all(ranked) if isinstance(node, Constant) and isinstance(node.value, str)}
    assert reasons <= {reason for branch, reason in PHRASES if branch == "CarriedDependence"}


def test_no_other_question_reads_the_rules_for_causes():
    assert not any("causes" in source.name for source in session().library.bundled.sources)


STRAIGHT = """dataflow.graph private @g(%start: none, %i: index, %j: index, %v: i32, %a: memref<8xi32>) -> ()
    attributes {input_segments = array<i32: 3, 0, 1>, result_segments = array<i32: 0, 0, 0>} {
  %c1 = arith.constant 1 : index
  %k = arith.addi %i, %c1 : index
  %stored = dataflow.store %a[%i] %v %start : memref<8xi32>
  %x, %read = dataflow.load %a[%j] %start : memref<8xi32>
  %y, %next = dataflow.load %a[%k] %start : memref<8xi32>
  dataflow.graph.return values() streams() memories() complete(%stored, %read, %next : none, none, none)
}"""
ACROSS = lower(SCALE).replace("%go.1#0 :", "%e.2#1 :")


def races(text, **settings):
    return answers(session(text, **settings), "race(A, B), A <= B")


@pytest.mark.parametrize("fact", ["race(_, _)", "race(5, 6)", "race(6, 5)", "race(%read, @5)"])
def test_a_race_within_an_iteration(fact):
    explanation = why(STRAIGHT, fact)
    assert explanation.holds
    assert said(explanation)[0].startswith("the distance between the addresses depends on")
    assert said(explanation)[-1].startswith("no chain of events leads from line 5 to line 6")
    assert explanation.help[-1] == "start line 6 on a `dataflow.sync` of `%start` and `%stored`"


def test_the_help_for_a_race_works():
    synced = (
        "%go:2 = dataflow.sync %start, %stored : (none, none) -> (none, none) %x, %read = dataflow.load %a[%j] %go#0"
    )
    mended = STRAIGHT.replace("%x, %read = dataflow.load %a[%j] %start", synced)
    assert (races(STRAIGHT), races(mended)) == ("dataflow.store@5:13 dataflow.load@6:15", "")
    assert kinds(why(mended, "race(5, 6)")) == {"ordered"}
    assert "no races" in kinds(why(mended, "race(_, _)"))


def test_a_race_between_a_loop_and_what_follows_needs_more_than_a_sync():
    flat = lower(SCALE.replace("  return", "  affine.store %factor, %target[0] : memref<8xf32>\n  return"))
    racy, edits = re.subn(r"(dataflow.store %target\S+ %factor) \S+", r"\1 %start", flat)
    explanation = why(racy, "race(_, _)", assume_noalias=True)
    assert edits == 1 and explanation.holds and not why(flat, "race(_, _)").holds
    assert "through the branches and loops between the two" in explanation.help[-1]


def test_why_there_is_no_race():
    assert said(why(STRAIGHT, "race(5, 7)")) == [
        "the two addresses, or their subscripts on one axis, have ranges that do not overlap"
    ]
    assert kinds(why(STRAIGHT, "race(6, 7)")) == {"both read"}
    assert kinds(why(lower(SCALE), "race(18, 23)")) == {"ordered", "ordered across"}
    printed = loomlog("why - 'race(6, 6)' --lowered -O --assume-noalias", given=SCALE).stdout
    assert "does not hold\nbecause the address moves on with each iteration" in printed


@pytest.mark.parametrize("fact", ["race(18, 23)", "race_across(23, 18, _, 1)"])
def test_a_race_across_iterations_and_both_its_helps(fact):
    explanation = why(ACROSS, fact)
    assert kinds(explanation) == {"carried dependence: arguments", "unordered across"}
    assert "`%done.2` round the loop with a `dataflow.carry`" in explanation.help[1]
    assert "error[race]" in loomlog("check -", 1, ACROSS).stderr
    assert races(ACROSS) == "dataflow.load@18:19 dataflow.store@23:15"
    assert races(ACROSS, assume_noalias=True) == races(lower(SCALE)) == ""


def test_races_are_asked_of_flat_graphs_and_give_way_to_the_users_relation():
    opened = session(SCALE)
    assert "--lowered" in refusal(opened.query, "race(A, B)").help
    assert "flat graphs of MLIR" in refusal(session(ORDERS, "test.ll").query, "race(A, B)").message
    assert "about races has no" in refusal(session(STRAIGHT).query, "race(A, B), waits_across(_, A, B)").message
    opened.define('race(Op, Op) :- effect(Op, "write").')
    assert answers(opened, "race(A, _)") == "memref.store@6:5"
