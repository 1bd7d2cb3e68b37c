"""The user's rules over many inputs: languages, private relations, faults, and the choice of findings."""

import csv
import json
import re
from pathlib import Path

import click
import pytest

from loomlog import load
from loomlog.cli import commands
from loomlog.frontend.mlir.facts import Graphs
from loomlog.questions.codes import BUNDLED_CODES
from support.asking import answers, loomlog, session, session_of
from support.driver import refusal
from support.needs import PROJECT

INPUTS = {
    "a.mlir": "func.func @f(%m: memref<f32>) {\n  %x = memref.load %m[] : memref<f32>\n  return\n}",
    "b.ll": "define void @f(ptr %m) {\n  %x = load float, ptr %m\n  ret void\n}",
    "c.s": 'k: .amdgcn_target "amdgcn-amd-amdhsa--gfx942"\n  s_load_dword s0, s[0:1], 0\n  s_mov_b32 s1, s0\ns_endpgm',
}
BUNDLED = ("c.s", "missing-wait")


def reads(code, more=""):
    return f'diagnostic("warning", "{code}", op, "") :- effect(op, "read"){more}.\n'


def write(**files):
    for name, text in files.items():
        Path("rules", f"{name}.dl").write_text(text)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rules").mkdir()
    Path("in").mkdir()
    for name, text in INPUTS.items():
        Path("in", name).write_text(text)


def diagnostics(line, status):
    return json.loads(loomlog(f"check {line} --format json", status).stdout)["diagnostics"]


def found(line="in --rules rules", status=1):
    return sorted((Path(each["file"]).name, each["code"]) for each in diagnostics(line, status))


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_file_is_skipped_by_other_languages(jobs):
    write(
        all=reads("all") + '// .pragma "language" "mlir"',
        ir='.pragma "language" "mlir"\n.pragma "language" "llvm"\n' + reads("ir", ", access(op, _, _)"),
        code='\ufeff.pragma "language" "asm"\r\n' + reads("code", ", register_write(op, _)"),
    )
    assert found(f"in --rules rules -j {jobs}") == [
        *[("a.mlir", "all"), ("a.mlir", "ir"), ("b.ll", "all"), ("b.ll", "ir"), ("c.s", "all"), ("c.s", "code")],
        BUNDLED,
    ]


def test_a_triton_kernel_gives_each_file_its_level():
    Path("in/c.s").rename("in/k.amdgcn")
    Path("in/b.ll").rename("in/k.llir")
    Path("in/a.mlir").unlink()
    write(all=reads("all"), ir='.pragma "language" "llvm"\n' + reads("ir"))
    assert found("in --rules rules --ignore missing-wait", 0) == [("k.amdgcn", "all"), ("k.llir", "ir")]
    Path("in/k.llir").write_text("from a later LLVM")
    assert "in/k.llir was not checked by rules/ir.dl" in loomlog("check in --rules rules --select ir").stderr


def test_an_included_file_may_be_for_one_language():
    Path("llvm.dl").write_text(
        '.pragma "language" "llvm"\nmine(op) :- alignment(op, 4), in_loop(_, _); opcode(op, "load").'
    )
    write(
        check='.decl mine(op: Op)\nmine(op) :- opcode(op, "none.such").\n.include "../llvm.dl"\n'
        + reads("x", ", mine(op)")
    )
    assert found() == [("b.ll", "x"), BUNDLED]


def test_rules_that_meet_no_input_are_mentioned():
    write(code='.pragma "language" "asm"\n' + reads("code"))
    assert "none of your rules is for MLIR" in loomlog("check in/a.mlir --rules rules").stderr
    assert "none of your rules" not in loomlog("check in --rules rules", 1).stderr


def test_each_file_of_a_folder_keeps_its_own_names():
    """Two have one name for other things, one of them is also ours, and both feed a relation that they include."""
    Path("rules/common.dl").write_text(".once\n.decl fed(op: Op)\n")
    Path("rules/acts.facts").write_text("memref.load\n")
    start = '.include "common.dl"\n.type Loop <: symbol\n'
    write(
        one=start
        + ".decl acts(name: Loop)\n.input acts\nfed(op) :- acts(name), opcode(op, name).\n"
        + reads("one", ", fed(op)"),
        two=start
        + '.decl acts(op: Op)\nacts(op) :- opcode(op, "load").\nfed(op) :- acts(op).\n'
        + reads("two", ", fed(op)"),
    )
    assert found() == [("a.mlir", "one"), ("b.ll", "two"), BUNDLED]
    assert loomlog("query in/a.mlir 'one.acts(N), acts(Op)' --rules rules --format csv").stdout.endswith(
        "memref.load,memref.load@2:8\n"
    )
    assert "`one.fed` or `two.fed`" in loomlog("query in/a.mlir 'fed(Op)' --rules rules", 1).stderr


def test_only_files_that_are_named_share_their_relations():
    write(a=".decl helper(op: Op)\nhelper(op) :- effect(op, _).", b=reads("b", ", helper(op)"))
    assert found("in/a.mlir --rules rules/a.dl --rules rules/b.dl", 0) == [("a.mlir", "b")]
    (error,) = diagnostics("in/a.mlir --rules rules", 1)
    assert error["message"] == "`helper` is private to rules/a.dl"
    assert loomlog("query in/a.mlir 'helper(%x)' --rules rules/a.dl").stdout == "yes\n"


@pytest.mark.parametrize(
    "name", ["attribute", "calls", "loop_depth", "loop_invariant", "depends_on", "escapes", "alignment"]
)
def test_a_file_that_declares_a_helpers_name_keeps_its_own(name):
    write(my=f'.decl {name}(a: symbol, b: float, c: Op, d: Op)\n{name}("", 1.0, op, op) :- effect(op, _).\n')
    write(my=Path("rules/my.dl").read_text() + reads("mine", f", {name}(_, _, op, _)"))
    assert found("in --rules rules/my.dl --select mine", 0) == [(file, "mine") for file in INPUTS]


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("diagnostic(", "datalog-syntax"),
        ('.pragma "language" "LLVM"', "rules"),
        ('.include "absent.dl"', "file"),
        (".decl effect(op: Op)", "datalog-name"),
        (".decl r(x: number)\n.input r", "file"),
        (reads("x", ", efect(op, _)"), "question"),
        (reads("x", ', op = "%absent"'), "question"),
        (reads("x", ', !diagnostic(_, "y", op, _)'), "datalog-stratification"),
        (reads("x", ", position(op, line, _), 1 / (line - 2) = 0"), "datalog-fault"),
        (".functor f(x: number): number\n" + reads("x", ", @f(1) = 1"), "datalog-unsupported"),
        (reads("x").replace('"warning"', 'cat("fa", "tal")'), "rules"),
    ],
)
def test_a_faulty_file_hides_nothing_and_names_what_it_missed(text, code):
    write(a=reads("a"), faulty=text, z=reads("z"))
    listed = diagnostics("in/a.mlir in/c.s --rules rules", 1)
    faults = [each for each in listed if each["code"] == code]
    assert [each["code"] for each in listed if each not in faults] == ["a", "z", "a", "z", "missing-wait"]
    assert [note for each in faults for note in each["notes"] if "not checked" in note] == [
        f"in/{name} was not checked by rules/faulty.dl" for name in ("a.mlir", "c.s")
    ]
    check = commands.get_command(click.Context(commands), "check")
    flags = {flag for parameter in check.params for flag in parameter.opts}
    assert {flag for each in faults for flag in re.findall(r"--[a-z-]+", each.get("help", ""))} <= flags


def test_a_function_that_cannot_be_lowered_still_gets_the_users_checks():
    Path("in/a.mlir").write_text(INPUTS["a.mlir"].replace("return", '"other.op"() : () -> ()\n  return'))
    write(my=reads("mine", ', opcode(op, "other.op")'))
    assert found("in/a.mlir --rules rules") == [("a.mlir", "cannot-lower"), ("a.mlir", "mine")]


def test_the_choice_of_findings_and_of_the_status():
    write(a=reads("a"), b='diagnostic_remark("b", op, "", 1) :- effect(op, "read").')
    line = "in/c.s --rules rules"
    assert found(f"{line} --select a", 0) == found(f"{line} --ignore missing-wait", 0) == [("c.s", "a")]
    assert found(f"{line} --select a,missing-wait --ignore a") == [BUNDLED]
    assert found(f"{line} --select a --fail-on warning") == [("c.s", "a")]
    assert (
        found(f"{line} --select b --fail-on warning", 0)
        == found(f"{line} --select b --fail-on remark")
        == [("c.s", "b")]
    )
    assert "did you mean `missing-wait`?" in loomlog(f"check {line} --select mising-wait", 2).stderr
    assert "no check has the code `other`" in loomlog(f"check {line} --ignore other", 1).stderr
    Path("in/a.mlir").write_text("func.func @")
    assert found(f"in/a.mlir {line} --select a") == [("a.mlir", "mlir-syntax"), ("c.s", "a")]


def test_every_code_that_can_be_chosen_is_documented():
    text = (PROJECT / "docs/diagnostics.md").read_text()
    faults = text.partition("### Faults in a program")[2].partition("###")[0]

    def codes(part):
        return {
            code for row in re.findall(r"^\| (`.*?`) \|", part, re.MULTILINE) for code in re.findall("`(.*?)`", row)
        }

    assert codes(faults) - {"regression", "test"} <= BUNDLED_CODES <= codes(text)
    refusals = codes(text.partition("### Refusals")[2].partition("### Remarks")[0])
    assert refusals - BUNDLED_CODES == {
        "not-parallel",
        "interrupted",
        "cluster",
        "cache",
        "datalog-pattern",
        "datalog-library",
    }
    bundled = "".join(path.read_text() for path in (PROJECT / "rules").rglob("*.dl"))
    assert {*re.findall(r'^diagnostic(?:\("\w+", |_remark\()"([^"]+)"', bundled, re.MULTILINE)} <= BUNDLED_CODES


def test_findings_as_csv():
    write(my='diagnostic("warning", "mine", op, "=1,\\"\\n") :- effect(op, "read").')
    rows = csv.DictReader(loomlog("check in/a.mlir absent.ll --rules rules --format csv", 1).stdout.splitlines())
    assert [(row["file"], row["line"], row["column"], row["code"], row["message"][:7]) for row in rows] == [
        ("in/a.mlir", "2", "8", "mine", "'=1,\"\\n"),
        ("absent.ll", "", "", "file", "cannot "),
    ]


def test_a_folder_without_rules_is_refused():
    assert "rules has no `.dl` file" in loomlog("check in --rules rules", 1).stderr


def test_a_part_of_the_input_is_shown_by_name():
    opened = session(INPUTS["a.mlir"])
    assert answers(opened, "access(_O, _, _P), S = cat(to_string(_O), to_string(_P))") == "memref.load@2:8%m"
    assert answers(opened, "position(%x, _L, _), S = to_string(_L), T = to_string(%m)") == "2 %m"
    assert answers(opened, "access(_O, _, _), to_string(as(_O, number)) = to_string(_O + 0), Y = 1") == "1"
    assert answers(opened, "N = sum strlen(to_string(V)) : { access(_, _, V) }") == "2"
    opened.define(
        ".decl shown(op: Op, text: symbol) .decl none(op: Op) none(-1). shown(op, to_string(op)) :- none(op)."
    )
    assert answers(opened, "shown(_, Text)") == "-1"


def test_a_typed_rule_adds_to_a_public_relation_and_hides_an_internal_one():
    opened = session()
    before = answers(opened, "waits_for(A, B)")
    opened.define("acts(N) :- N = 7.")
    assert (answers(opened, "acts(X)"), answers(opened, "waits_for(A, B)")) == ("7", before)
    opened.define("user(Op) :- unclassified(Op).")
    assert "would hide" in refusal(opened.define, "unclassified(Op) :- effect(Op, _).").message
    opened.define("more(N) :- acts(N).")
    texts = [each.text for each in opened.typed.definitions]
    assert "needs your `acts`" in refusal(opened.redefine, texts[1:]).message
    assert answers(opened, "more(N)") == "7"


def test_the_api_takes_a_folder_and_warns_of_its_mistakes():
    write(code='.pragma "language" "asm"\n.decl last(op: Op)\nlast(op) :- terminator(block, op).', ir=reads("ir"))
    module = load("in/a.mlir", rules=["rules"])
    assert [each.code for each in module.check()] == ["ir"]
    with pytest.warns(RuntimeWarning, match="`block` is used only once"):
        assert module.query('last(Op), opcode(Op, "s_endpgm")', level="machine")
    with pytest.warns(RuntimeWarning, match='did you mean "read"'):
        module.define('mine(op) :- effect(op, "Read").')


def test_places_have_their_columns_without_any_answer():
    printed = loomlog("query in/a.mlir 'effect(Op, Kind), Kind = \"write\"' --places --format csv").stdout
    assert printed == "Op,Op.line,Op.origin,Kind\n"


def test_json_has_no_bare_infinity():
    Path("inf.ll").write_text("define float @f() {\n  ret float 0x7FF0000000000000\n}")
    assert json.loads(loomlog("query inf.ll 'float_constant(_, N)' --format json").stdout) == [{"N": "inf"}]


def test_the_facts_of_helpers_are_observed_only_when_a_rule_asks():
    class Watched(Graphs):
        def observe(self, wanted):
            asked.append("attribute" in wanted)
            return super().observe(wanted)

    asked = []
    opened = session_of(Watched(session().subject.functions))
    opened.prepare()
    assert answers(opened, "noalias(V)") == "%apart" and asked == [False]
    for _ in range(2):
        opened.query("attribute(Op, Name, _)")
    assert asked == [False, True]


@pytest.mark.parametrize("extra", ["", ", effect(op, _), strlen(to_string(op)) > 0"])
def test_autoinc_in_a_recursive_rule_is_refused(extra):
    write(count=f".decl n(a: number)\nn(0).\nn(autoinc()) :- n(a), a < 9{extra}.")
    shown = loomlog("query in/a.mlir --rules rules 'n(A)'", 1).stderr
    assert "a recursive rule cannot use `autoinc`" in shown and "count.dl:3:3" in shown
