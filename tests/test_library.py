"""One library answers for every language and command, and the optimizers agree on what it can prove."""

import re

import pytest

from loomlog.backend.analysis import BUNDLED
from support.asking import loomlog as command
from support.driver import lower
from support.needs import PROJECT, share, shared

MLIR = """func.func @f(%a: memref<i32{0}>, %b: memref<i32{1}>, %v: i32) {{
  memref.store %v, %a[] : memref<i32{0}>
  %x = memref.load %b[] : memref<i32{1}>
  memref.store %x, %a[] : memref<i32{0}>
  return
}}"""
LLVM = """define void @f(ptr addrspace(1) %a, ptr addrspace({1}) %b, i32 %v) {{
  store i32 %v, ptr addrspace(1) %a
  %x = load i32, ptr addrspace({1}) %b
  store i32 %x, ptr addrspace(1) %a
  ret void
}}"""
ARGUMENTS = 'kinds_may_alias("argument", "argument").'
SPACES = "space_memory(other, second), first != second."
EDITS = [
    pytest.param("alias.dl", ARGUMENTS, "", 1, False, id="arguments"),
    pytest.param("spaces.dl", SPACES, "space_memory(other, second), false.", 3, True, id="spaces"),
]


@pytest.mark.parametrize(
    ("file", "old", "new", "space", "apart_at_first"),
    share(EDITS, 2),  # each compiles most of the programs again
)
def test_one_edit_to_an_alias_rule_changes_every_command(file, old, new, space, apart_at_first, tmp_path):
    command(f"rules --copy {tmp_path}/rules")
    edited = tmp_path / "rules/analysis" / file
    assert edited.read_text().count(old) == 1
    edited.write_text(edited.read_text().replace(old, new))
    text = MLIR.format(", 1", f", {space}")
    (tmp_path / "f.mlir").write_text(text)
    (tmp_path / "f.ll").write_text(LLVM.format(1, space))
    # The load no longer waits for the first store, and the last store waits for both.
    lowered = re.sub(r"(load \S+) %done\S*", r"\1 %start", lower(text))
    last = re.search(r"(%done\S*) = dataflow.load", lowered)[1]
    both = f"%both:2 = dataflow.sync {last}, %done.1 : (none, none) -> (none, none)"
    racy = re.sub(rf"( +\S+ = dataflow.store \S+ %x) {last}", rf"{both}\n\1 %both#0", lowered)
    (tmp_path / "flat.mlir").write_text(racy)

    for flag, are_apart in (("", apart_at_first), (f"--rules-dir {tmp_path}/rules", not apart_at_first)):
        stores = 1 if are_apart else 2
        assert command(f"lower -O {tmp_path}/f.mlir {flag}").stdout.count("dataflow.store") == stores
        assert command(f"opt {tmp_path}/f.ll {flag}").stdout.count("  store ") == stores
        checked = command(f"check {tmp_path}/flat.mlir {flag}", status=0 if are_apart else 1)
        assert ("error[race]" in checked.output) != are_apart
        assert ("repeated-store" in command(f"check {tmp_path}/f.ll --level ir {flag}").output) != are_apart
        for name in ("f.mlir", "f.ll"):
            answer = command(f"query {tmp_path}/{name} 'may_alias(%a, B), B = %b' --format csv {flag}").stdout
            assert ("%b" in answer) != are_apart


@pytest.mark.parametrize(
    ("line", "name", "start", "store"),
    [
        ("lower -O", "mlir", "dataflow.graph private", r"dataflow\.store"),
        ("opt", "ll", "define ", r"  store|void @\S+store"),
    ],
)
def test_both_optimizers_find_the_same_dead_stores(line, name, start, store):
    text = command(f"{line} {shared('corpus/faults/library')}/four_dead_stores.{name}").stdout.partition("\ndeclare")[0]
    assert [len(re.findall(store, function)) for function in text.split(start)[1:]] == [1] * 4


@pytest.mark.parametrize("optimize", [False, True])
def test_lowering_keeps_the_order_that_a_query_shows_between_pointers(optimize):
    text = shared("corpus/faults/library/two_pointers.mlir").read_text()
    for assume_noalias in (False, True):
        answer = command(f"query - 'waits_for(A, B)' --format csv {'--assume-noalias' * assume_noalias}", given=text)
        controls = re.findall(
            r"dataflow.store \S+ \S+ (\S+)", lower(text, optimize=optimize, assume_noalias=assume_noalias)
        )
        assert (controls == ["%start"] * 2) == ("store" not in answer.stdout) == assume_noalias


def test_noalias_pointers_need_no_order_with_several_element_types():
    accesses = (f"llvm.store %{type}, %{p} : {type}, !llvm.ptr" for p in "pq" for type in ("i32", "i8"))
    text = f"""module attributes {{llvm.data_layout = "e-p:64:64"}} {{
      func.func @f(%p: !llvm.ptr {{llvm.noalias}}, %q: !llvm.ptr, %i32: i32, %i8: i8) {{
        {chr(10).join(accesses)}
        return
      }}
    }}"""
    lowered = lower(text, optimize=True)
    controls = re.findall(r"dataflow.store \S+ \S+ (\S+)", lowered)
    assert [each == "%start" for each in controls] == [True, False, True, False]
    assert command("check -", given=lowered).exit_code == 0


def test_the_library_knows_no_language():
    """It includes only itself and the facts that the languages share."""
    files = [*(BUNDLED / "analysis").rglob("*.dl")]
    included = {
        (path.parent / name).resolve() for path in files for name in re.findall(r'\.include "(.*)"', path.read_text())
    }
    outside = {path.relative_to(BUNDLED.resolve()).as_posix() for path in included - {path.resolve() for path in files}}
    shared = ("arithmetic", "debug", "flow", "launch", "memory", "processors", "reductions", "structure", "tables")
    assert outside <= {f"schema/{name}.dl" for name in shared}


def test_only_whole_programs_are_at_the_top():
    for path in BUNDLED.glob("*.dl"):
        statements = {line.split()[0] for line in path.read_text().splitlines() if line and not line.startswith("//")}
        assert statements == {".include", ".output"}, path.name


def test_each_folder_of_expectations_is_about_a_file_of_rules():
    names = {path.stem for path in BUNDLED.rglob("*")}
    assert {folder.name for folder in (PROJECT / "tests/rules").iterdir()} - {"calls"} <= names
