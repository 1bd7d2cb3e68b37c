"""The rules against the comments of the inputs in `tests/rules/`, and the harness that reads those comments."""

from pathlib import Path

import pytest

from support.expectations import COMMENT_MARKERS, failures

FOLDER = Path(__file__).parent / "rules"
FILES = sorted(path for path in FOLDER.rglob("*") if path.is_file() and not path.name.startswith("."))


@pytest.mark.parametrize("path", FILES, ids=lambda path: str(path.relative_to(FOLDER)))
def test_rules(path):
    assert path.suffix in COMMENT_MARKERS
    if found := list(failures(path)):
        pytest.fail("\n".join(found), pytrace=False)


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

    def run(suffix=".mlir", text=None, **comments):
        path, text = Path(f"test{suffix}"), text or TEXTS[suffix]
        for place, comment in comments.items():
            assert place.upper() in text
            text = text.replace(place.upper(), comment)
        path.write_text(text)
        return list(failures(path))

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
    assert failures_with(suffix, **{place: f"expect-not: {goal}"}) == [
        f"test{suffix}:{line}: expect-not: {goal}\n  it holds"
    ]


def test_every_failure_is_told_with_its_rows(failures_with):
    assert failures_with(
        above='expect: access(_, "write", %a)',
        before='expect-not: access(_, "write", %a)',
        after="expect-not: access(Op, Kind, _)",
    ) == [
        'test.mlir:1: expect: access(_, "write", %a)\n  it does not hold',
        "test.mlir:6: expect-not: access(Op, Kind, _)\n  it holds for\n"
        "    Op = memref.load@4:8, Kind = read\n    Op = memref.store@14:3, Kind = write",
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
    assert cause in failure.split("\n")[1]


@pytest.mark.parametrize(
    "slip",
    ["expect-nto:", "expct:", "Expect:", "expect", "expect not:", "expect_not:", "expect :", "so expect:", "check:"],
)
def test_a_misspelt_directive_fails(failures_with, slip):
    assert failures_with(above="expect: effect(%x, _)", after=f"{slip} effect(%x, _)") == [
        "test.mlir:6: this comment is not quite `expect:`, `expect-not:` or `flags:`"
    ]


def test_prose_is_no_expectation(failures_with):
    assert failures_with(above="One would expect a load: it reads.") == ["test.mlir:1: the file expects nothing"]


def test_flags(failures_with):
    apart, lowered = "expect-not: may_alias(%a, %b)", 'expect: opcode(%x, "dataflow.load")'
    assert len(failures_with(before=apart, after=lowered)) == 2
    assert failures_with(above="flags: --assume-noalias", next="flags: --lowered", before=apart, after=lowered) == []
    (unknown,) = failures_with(next="flags: --assume-nothing", before=apart)
    assert unknown.startswith("test.mlir:12: No such option")
    (misspelt,) = failures_with(above="flag: --assume-noalias", before="expect: may_alias(%a, %b)")
    assert misspelt.startswith("test.mlir:1: this comment is not quite")


def test_an_input_that_does_not_parse_fails(failures_with):
    (failure,) = failures_with(text="// expect-not: effect(_, _)\nfunc.func @f(\n")
    assert failure.startswith("test.mlir:2:")
