"""The rules against the comments of the inputs in `tests/rules/`, and the harness that reads those comments."""

from pathlib import Path

import pytest
from click.testing import CliRunner

from loomlog import render
from loomlog.cli import commands
from support.asking import loomlog

FOLDER = Path(__file__).parent / "rules"
FILES = sorted(path for path in FOLDER.rglob("*") if path.is_file() and not path.name.startswith("."))


@pytest.mark.parametrize("path", FILES, ids=lambda path: str(path.relative_to(FOLDER)))
def test_rules(path):
    assert "expect" in path.read_text()
    result = loomlog(f"test '{path}'")
    assert (result.stdout, result.stderr) == ("1 file passed\n", "")


MLIR = """\
// ABOVE
func.func @loads(%a: memref<4xi32>, %b: memref<4xi32>, %i: index) {
  // BEFORE
  %x = memref.load %a[%i] : memref<4xi32>  // BESIDE

  // AFTER
  return
  // LAST
}
// BETWEEN

// NEXT
func.func @stores(%a: memref<4xi32>, %i: index, %v: i32) {
  memref.store %v, %a[%i] : memref<4xi32>  // OTHER
  return
}
"""
LLVM = """\
@g = global i32 0
define void @loads() {
entry:
  %x = load i32, ptr @g  ; BESIDE
  ret void
}
; NEXT
define void @stores() {
entry:
  store i32 0, ptr @g
  ret void
}
"""
ASSEMBLY = """\
  .amdgcn_target "amdgcn-amd-amdhsa--gfx942"
  .type kernel,@function
kernel:
  ds_read_b32 v0, v1  ; BESIDE
  // AFTER
  s_endpgm
"""
TEXTS = {".mlir": MLIR, ".ll": LLVM, ".s": ASSEMBLY}


@pytest.fixture
def failures_with(tmp_path, monkeypatch):
    """Of one of the texts above, with comments in the places that it names."""
    monkeypatch.chdir(tmp_path)

    def run(suffix=".mlir", text=None, flags="", **comments):
        path, text = Path(f"test{suffix}"), text or TEXTS[suffix]
        for place, comment in comments.items():
            assert place.upper() in text
            text = text.replace(place.upper(), comment)
        path.write_text(text)
        with monkeypatch.context() as patch:
            patch.setattr(render, "show", (shown := []).append)
            result = CliRunner().invoke(
                commands, f"test {path} --ignore race-unchecked {flags}", catch_exceptions=False
            )
        failed = any(each.severity == "error" for each in shown)
        assert (result.exit_code, result.stdout) == ((1, "1 of 1 file failed\n") if failed else (0, "1 file passed\n"))
        return [
            "; ".join(filter(None, [f"{each.labels[0].span.position[0]}: {each.message}", *each.notes, each.help]))
            for each in shown
        ]

    return run


@pytest.mark.parametrize(
    ("suffix", "place", "line", "goal"),
    [
        (".mlir", "above", 1, 'access(_, "read", %a)'),
        (".mlir", "last", 8, 'access(_, "read", %a)'),
        (".mlir", "next", 12, 'access(_, "write", %a)'),
        (".mlir", "other", 14, 'access(_, "read", @loads::%a), function_of(%x@4, @loads)'),
        (".mlir", "between", 10, "may_alias(%b, %b)"),
        (".mlir", "beside", 4, 'effect(@+0, "read"), !effect(@+0, "write"), "@+0" = cat("@", "+0")'),
        (".mlir", "before", 3, "result(@below, 0, %x), result(memref.load@+1, 0, %x)"),
        (".mlir", "after", 6, "result(@above, 0, %x), result(@-2, 0, %x)"),
        (".mlir", "after", 6, "1 = count : { operand(%x, _N, %a), _N % 2 = 0 }"),
        (".mlir", "after", 6, 'classified("memref.load")'),
        (".ll", "beside", 4, 'access(@+0, "read", @g), operation(%x, ^entry)'),
        (".ll", "next", 7, 'access(_, "read", @g); access(_, "write", @g)'),
        (".s", "beside", 4, 'effect_bytes(@+0, "read", 4)'),
        (".s", "after", 5, 'effect_bytes(@above, "read", 4)'),
    ],
)
def test_a_goal_that_holds(failures_with, suffix, place, line, goal):
    assert failures_with(suffix, **{place: f"expect: {goal}"}) == []
    assert failures_with(suffix, **{place: f"expect-not: {goal}"}) == [f"{line}: this goal holds"]


def test_every_failure_is_told_with_its_rows(failures_with):
    assert failures_with(
        above='expect: access(_, "write", %a)',
        before='expect-not: access(_, "write", %a)',
        after="expect-not: access(Op, Kind, _)",
    ) == [
        "1: this goal does not hold",
        "6: this goal holds; for Op = memref.load@4:8, Kind = read; for Op = memref.store@14:3, Kind = write",
    ]


@pytest.mark.parametrize("directive", ["expect", "expect-not"])
@pytest.mark.parametrize(
    ("place", "goal", "cause"),
    [
        ("after", "may_alias(%a, ", "expected"),
        ("after", "", "expected"),
        ("after", "may_alais(%a, %b)", "there is no relation `may_alais`; did you mean `may_alias`?"),
        ("after", "may_alias(%a)", "`may_alias`"),
        ("after", "may_alias(%a, %c)", "the input has no value `@loads::%c`"),
        ("other", "may_alias(%a, %b)", "the input has no value `@stores::%b`"),
        ("between", "may_alias(%a, %b)", "`%a` could be any of 2 values"),
        ("after", "effect(@-1, _)", "the input has no operation `@5`"),
    ],
)
def test_a_wrong_goal_fails_either_way(failures_with, directive, place, goal, cause):
    (failure,) = failures_with(**{place: f"{directive}: {goal}"})
    assert cause in failure


@pytest.mark.parametrize(
    "slip",
    ["expect-nto:", "expct:", "Expect:", "expect", "expect not:", "expect_not:", "expect :", "so expect:", "check:"],
)
def test_a_misspelt_directive_fails(failures_with, slip):
    (failure,) = failures_with(above="expect: effect(%x, _)", after=f"{slip} effect(%x, _)")
    assert failure.startswith("6: this comment is not quite an expectation")


@pytest.mark.parametrize(
    "slip",
    [
        "expected-warning",
        "expected-warning @+1 {a}",
        "expect-error {{a}}",
        "expected-warnin {{a}}",
        "expected-error @+ {{a}}",
    ],
)
def test_a_misspelt_finding_fails(failures_with, slip):
    (failure,) = failures_with(after=slip)
    assert failure.startswith("6: this comment is not quite an expectation")


@pytest.mark.parametrize(
    "prose",
    ["One would expect a load: it reads.", "expected to stay", "CHECK: f(%{{.*}})", "RUN: not(x)", "Flags are kept"],
)
def test_prose_is_no_expectation(failures_with, prose):
    assert failures_with(above=prose) == []


def test_a_string_starts_no_comment(failures_with):
    attributes = '"a"="; expect: race(_, _)" ' + " ".join(f'"k{n}"="v"' for n in range(50))
    assert failures_with(".ll", text=f"{LLVM}attributes #0 = {{ {attributes} }}") == []


def test_a_goal_that_could_never_hold_gets_a_warning(failures_with):
    assert failures_with(after='expect-not: effect(%x, "Read")') == [
        '6: column `kind` of `effect` never holds "Read"; did you mean "read"?'
    ]


def test_flags(failures_with):
    apart, lowered = "expect-not: may_alias(%a, %b)", 'expect: opcode(%x, "dataflow.load")'
    assert len(failures_with(before=apart, after=lowered)) == 2
    assert failures_with(above="flags: --assume-noalias", next="flags: --lowered", before=apart, after=lowered) == []
    (unknown,) = failures_with(next="flags: --assume-nothing", before=apart)
    assert unknown.startswith("12: No such option")
    (misspelt,) = failures_with(above="flag: --assume-noalias", before="expect: may_alias(%a, %b)")
    assert misspelt.startswith("1: this comment is not quite")


def test_an_input_that_does_not_parse_fails_unless_that_is_expected(failures_with):
    assert {each[:2] for each in failures_with(text="// expect-not: effect(_, _)\nfunc.func @f(\n")} == {"2:"}
    assert failures_with(text="// expected-error @below {{mlir-syntax}}\nfunc.func @f(") == []


READS = """\
diagnostic("warning", "read", op, "it reads 4 bytes") :- effect(op, "read").
diagnostic_label("read", op, other, "in here") :- effect(op, "read"), function(other, "loads").
"""
UNEXPECTED = "4: nothing expects warning[read]: it reads 4 bytes"


@pytest.mark.parametrize(
    ("comments", "failures"),
    [
        ({"beside": "expected-warning {{reads 4}}"}, []),
        ({"beside": "expected-warning {{read}}", "above": "expected-note @below {{in here}}"}, []),
        ({"before": "expected-warning@+1{{it reads}}"}, []),
        ({"after": "expected-warning @above {{bytes}} expected-warning @-2 {{it}}"}, []),
        ({"beside": "expected-warning-re {{reads {{[0-9]{1}}} bytes}}"}, []),
        ({}, [UNEXPECTED]),
        ({"beside": "expected-warning {{reads . bytes}}"}, ["4: there is no such warning on line 4", UNEXPECTED]),
        ({"beside": "expected-error {{reads}}"}, ["4: there is no such error on line 4", UNEXPECTED]),
        ({"before": "expected-warning {{reads}}"}, ["3: there is no such warning on line 3", UNEXPECTED]),
        (
            {"beside": "expected-warning {{read}}", "other": "expected-warning {{read}}"},
            ["14: there is no such warning on line 14"],
        ),
        ({"beside": "expected-warning {{read}} expected-note {{here}}"}, ["4: there is no such note on line 4"]),
    ],
)
def test_findings_are_expected_as_in_mlir(failures_with, comments, failures):
    Path("my.dl").write_text(READS)
    assert failures_with(flags="--rules my.dl", **comments) == failures


@pytest.mark.parametrize("suffix", [".ll", ".s"])
def test_findings_in_the_other_languages(failures_with, suffix):
    Path("test.dl").write_text(READS)
    assert failures_with(suffix, beside="expected-warning {{reads}}") == []
    assert failures_with(suffix) == [UNEXPECTED]


def test_which_rules_a_test_gets(tmp_path):
    (tmp_path / "inputs").mkdir()
    (tmp_path / "reads.dl").write_text(READS)
    (tmp_path / "writes.dl").write_text(READS.replace('"read"', '"write"'))
    expecting = MLIR.replace("BESIDE", "expected-warning {{read}}")
    (tmp_path / "reads.mlir").write_text(expecting)
    (tmp_path / "inputs/both.mlir").write_text(expecting.replace("OTHER", "expected-warning {{write}}"))
    (tmp_path / "inputs/named.mlir").write_text(expecting.replace("ABOVE", "flags: --rules ../reads.dl"))
    assert loomlog(f"test {tmp_path}").stdout == "3 files passed\n"
    assert loomlog(f"test {tmp_path} --rules {tmp_path}", 1).stdout == "2 of 3 files failed\n"
    (tmp_path / "writes.dl").write_text("diagnostic(")
    result = loomlog(f"test {tmp_path}", 1)
    assert result.stdout == "1 of 3 files failed\n" and "both.mlir was not checked by" in result.stderr
