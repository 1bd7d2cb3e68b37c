"""`run` asks the rules what storage a memref names, and refuses to share storage that they take to be disjoint."""

import numpy as np
import pytest

import loomlog
from loomlog.backend.analysis import Rules
from loomlog.backend.analysis.folder import copy_bundled
from support.asking import loomlog as command
from support.driver import ENGINES, Program, graph, lower, refusal, with_layout

THROUGH_A_CAST = graph(
    "%i: index, %v: i32, %a: memref<2xi32>, %b: memref<2xi32>",
    """%view = memref.cast %a : memref<2xi32> to memref<?xi32>
    %done = dataflow.store %view[%i] %v %start : memref<?xi32>
    dataflow.graph.return %done : none""",
)
NOALIAS, GLOBAL, LDS = " {llvm.noalias}", "#gpu.address_space<global>", "#gpu.address_space<workgroup>"


def warning(program, *values, **options):
    found, *_ = [each for each in program.attempt(*values, **options)[0].diagnostics if each.code == "noalias"]
    assert found.severity == "warning"
    return found.message


def copying(source="", target="", mark=""):
    a, b = (f"memref<2xi32{', ' * bool(space)}{space}>" for space in (source, target))
    return f"""func.func @f(%a: {a}{mark}, %b: {b}) {{
      %x = affine.load %a[0] : {a}
      affine.store %x, %b[1] : {b}
      return
    }}"""


def copying_by_pointers(mark="", source="!llvm.ptr", target="!llvm.ptr"):
    return with_layout(f"""func.func @f(%p: {source}{mark}, %q: {target}) {{
      %x = llvm.load %p : {source} -> i32
      llvm.store %x, %q : i32, {target}
      return
    }}""")


def test_editing_points_to_changes_where_the_simulator_stores(tmp_path):
    copy_bundled(tmp_path)
    path, rule = tmp_path / "analysis/points_to.dl", "view(value, source), root_of(source, root)."
    assert path.read_text().count(rule) == 1
    path.write_text(path.read_text().replace(rule, 'view(value, source), port(root, _, "memory"), root != source.'))
    for rules, expected in ((Rules(), [[0, 7], [0, 0]]), (Rules(tmp_path), [[0, 0], [0, 7]])):
        saved = Program(THROUGH_A_CAST, rules=rules, check=False).run(1, 7, [0, 0], [0, 0])
        assert [saved["arg2"].tolist(), saved["arg3"].tolist()] == expected


@pytest.mark.parametrize("on", ENGINES)
def test_two_names_of_a_global_are_one_storage(on):
    text = """memref.global "private" @g : memref<2xi32> = dense<[1, 2]>
    func.func @f(%v: i32) -> i32 {
      %first = memref.get_global @g : memref<2xi32>
      affine.store %v, %first[1] : memref<2xi32>
      %x = affine.load %first[1] : memref<2xi32>
      return %x : i32
    }"""
    renamed = lower(text).replace("dataflow.load %first", "dataflow.load %second")
    flat = renamed.replace("%first = ", "%second = memref.get_global @g : memref<2xi32>\n%first = ")
    assert flat.count("%second") == 2
    assert Program(flat).run(9, on=on)["result0"] == 9


def test_a_cast_of_itself_has_no_root():
    text = THROUGH_A_CAST.replace("%a : memref<2xi32> to", "%view : memref<?xi32> to")
    assert "no root for `%view`" in refusal(Program(text, check=False).run, 1, 7, [0, 0], [0, 0]).message


@pytest.mark.parametrize("on", ENGINES)
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (copying(mark=NOALIAS), "`%a` is `llvm.noalias`"),
        (copying(1, 3), "`%a` is in device memory and `%b` is not"),
        (copying(LDS, 5), "`%a` is in lds memory and `%b` is not"),
        (copying(GLOBAL, LDS), "`%a` is in device memory and `%b` is not"),
    ],
)
def test_memrefs_that_are_disjoint_must_not_share_storage(text, cause, on):
    for each in (text, lower(text)):
        program = Program(each)
        assert program.run([4, 0], [0, 0], on=on)["arg1"].tolist() == [0, 4]
        said = warning(program, [4, 0], None, aliases=[(1, 0)], on=on)
        assert said == f"arguments 0 and 1 are bound to one storage, but {cause}"


@pytest.mark.parametrize("spaces", [("", ""), ("", 3), ("0", 3), (1, GLOBAL), (3, LDS), (4, 1)], ids=str)
def test_memrefs_that_may_overlap_can(spaces):
    outcome, saved = Program(copying(*spaces)).attempt([4, 0], None, aliases=[(1, 0)])
    assert (outcome.diagnostics, saved["arg0"].tolist()) == ([], [4, 4])


def test_storage_that_is_shared_by_way_of_a_third_argument():
    program = Program("func.func @f(%a: memref<i32, 1>, %b: memref<i32>, %c: memref<i32, 3>) { return }")
    assert "arguments 0 and 2" in warning(program, None, 0, None, aliases=[(0, 1), (2, 1)])


@pytest.mark.parametrize("prepare", [str, lower])
@pytest.mark.parametrize(
    "text", [copying_by_pointers(NOALIAS), copying_by_pointers("", "!llvm.ptr<1>", "!llvm.ptr<3>")]
)
def test_pointers_that_are_disjoint_must_not_share_storage(text, prepare):
    program = Program(prepare(text))
    assert program.run("arg2", "arg3+4", [4, 0], [0, 0])["arg3"].tolist() == [0, 4]
    assert "one storage" in warning(program, "arg2", "arg2+4", [4, 0], None, aliases=[(3, 2)])
    assert "one storage" in warning(program, "arg2", "arg2+4", [4, 0], [0, 0])


def test_pointers_that_may_overlap_can():
    outcome, saved = Program(copying_by_pointers()).attempt("arg2", "arg2+4", [4, 0], None, aliases=[(3, 2)])
    assert (outcome.diagnostics, saved["arg2"].tolist()) == ([], [4, 4])


def test_a_noalias_pointer_must_not_point_into_a_memref_that_is_indexed():
    text = with_layout("""func.func @f(%p: !llvm.ptr {llvm.noalias}, %m: memref<2xi32>) {
      %x = llvm.load %p : !llvm.ptr -> i32
      affine.store %x, %m[1] : memref<2xi32>
      return
    }""")
    assert Program(text).run("arg2", [0, 0], [4])["arg1"].tolist() == [0, 4]
    assert "`%p` is `llvm.noalias`" in warning(Program(text), "arg1", [4, 0], [0])


def test_the_noalias_pointer_of_a_kernel_that_has_two_element_types():
    text = """module attributes {llvm.data_layout = "e-p:64:64"} { gpu.module @m {
      gpu.func @k(%p: !llvm.ptr {llvm.noalias}, %q: !llvm.ptr) kernel {
        %x = llvm.load %p : !llvm.ptr -> i32
        %y = llvm.load %p : !llvm.ptr -> i8
        llvm.store %x, %q : i32, !llvm.ptr
        gpu.return
      }
    } }"""
    assert Program(text).run([4], [0])["arg1"].tolist() == [4]
    assert "`%p` is `llvm.noalias`" in warning(Program(text), [4], None, aliases=[(1, 0)])


def test_the_command_and_the_api_warn_alike():
    line, twice = "run - --assume-noalias --memref 0=4,0 --alias 1=0", np.array([4, 0])
    assert command(line, given=copying()).stderr.startswith("warning[noalias]: arguments 0 and 1")
    assert [each.code for each in loomlog.loads(copying(), assume_noalias=True).run(twice, twice).warnings] == [
        "noalias"
    ]
    assert not loomlog.loads(copying()).run(twice, twice).warnings


def test_the_race_that_follows_is_shown():
    text = copying(mark=NOALIAS).replace("%b[1]", "%b[0]")
    said = command("run - --memref 0=4,0 --alias 1=0", status=1, given=text).stderr
    assert said.startswith("warning[noalias]") and "error[race]" in said


@pytest.mark.parametrize("line", ["lower", "run --memref 0=4,0 --memref 1=0,0"])
def test_lower_and_run_tell_the_language_as_other_commands_do(line, tmp_path):
    (path := tmp_path / "copy.ll").write_text(copying())
    assert "expected top-level entity" in command(f"{line} {path}", status=1).stderr
    assert command(f"{line} {path} --lang mlir").stdout == command(f"{line} -", given=copying()).stdout
