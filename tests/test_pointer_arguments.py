"""The pointers of a C function: each is served by one memory port, and takes an array as its bytes."""

import ctypes
import json
import re

import numpy as np
import pytest

import loomlog
from support.asking import loomlog as command
from support.driver import ENGINES, build, lower, refusal

UNTYPED, RESTRICT = ", loomlog.untyped", ", llvm.noalias"


def function(body, source="f32", target=None, marks="", result=""):
    """`f(long n, source *p, target *q)`. The body names the storage `%s` and `%t`, and their types `S` and `T`."""
    numbered = [
        f"%{name} {{loomlog.argument = {k}}}" for k, name in enumerate(["n: i64", "p: !llvm.ptr", "q: !llvm.ptr"])
    ]
    types = {"S": f"memref<?x{source}>", "T": f"memref<?x{target or source}>"}
    services = [
        f"%{name.lower()}: {type} {{loomlog.argument = {k}, loomlog.service{marks}}}"
        for k, (name, type) in enumerate(types.items(), 1)
    ]
    body = re.sub(r"\b[ST]\b", lambda found: types[found[0]], body)
    ending = f"values(%result : {result}) streams() memories() complete(%start : none)" if result else "%start : none"
    return f"""dataflow.graph private @f(%start: none, {", ".join(numbered + services)})
    -> ({result and f"{result} {{loomlog.result = 0}}"}) attributes {{loomlog.function,
      input_segments = array<i32: 3, 0, 2>, result_segments = array<i32: {int(bool(result))}, 0, 0>,
      dlti.dl_spec = #dlti.dl_spec<index = 64 : i64>}} {{
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %count = arith.index_cast %n : i64 to index
  scf.for %unused = %zero to %zero step %one {{}}  // so that it is lowered
  {body}
  dataflow.graph.return {ending}
}}"""


def loop(body, *types, **options):
    return function(f"scf.for %i = %zero to %count step %one {{\n{body}\n}}", *types, **options)


def copying(*types, **options):
    """`q[i] = p[i]`"""
    return loop("%x = memref.load %s[%i] : S\nmemref.store %x, %t[%i] : T", *types, **options)


BACKWARDS = loop("%j = arith.subi %zero, %i : index\n%x = memref.load %s[%j] : S\nmemref.store %x, %t[%i] : T", "i32")
WIDENING = "%x = memref.load %s[%i] : S\n%y = arith.extui %x : i8 to i32\nmemref.store %y, %t[%i] : T"
RECORD = np.dtype([("kind", "u1"), ("weight", "f4"), ("pair", "i2", (2,))], align=True)
ARRAYS = {
    "f32[2, 2] = [0.5, 0.1, -0.0, nan]": np.float32([[0.5, 0.1], [-0.0, np.nan]]),
    "f64[2, 2] = [1.0, 3.0, 2.0, 4.0]": np.array([[1.0, 2], [3, 4]]).T,
    "ui32[1] = [4000000000]": np.uint32([4_000_000_000]),
    "i32[2] = [1, -2]": np.array([1, -2], ">i4"),
    "i64 = [7]": np.array(7),
    "i1[4] = [true, false, false, true]": np.array([True, False, False, True]),
    "complex<f32>[1] = [(1.0, -2.5)]": np.complex64([1 - 2.5j]),
    "struct[1] = [{kind: 200, weight: 1.5, pair: [3, -4]}]": np.array([(200, 1.5, (3, -4))], RECORD),
    "bytes = [b'four']": np.array(b"four"),
}


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(text, *values, **options):
    return loomlog.loads(text).run(*values, **options)


def same(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(("shown", "array"), ARRAYS.items(), ids=range(len(ARRAYS)))
def test_an_array_comes_back_and_is_shown_as_it_was_given(shown, array):
    text, words = copying("i32", marks=UNTYPED), array.nbytes // 4
    same(run(text, words, array, np.zeros_like(array)).memrefs[2], array)
    np.savez("a.npz", arg0=words, arg1=array, arg2=np.zeros_like(array))
    assert command("run - --in a.npz --out a.npz", given=text).stdout.endswith(f"arg2: {shown}\n")
    same(np.load("a.npz")["arg2"], array)


@pytest.mark.parametrize("on", ENGINES)
def test_the_bytes_are_those_that_c_sees(on):
    array = np.array([[1, 2], [3, 4]], ">u2").T
    found = run(copying("i32", marks=UNTYPED), 2, array, np.full(11, 9, np.uint8), on=on).memrefs[2]
    assert found.tolist() == [*bytes((ctypes.c_uint16 * 4)(1, 3, 2, 4)), 9, 9, 9]
    said = refusal(run, copying("i32"), 3, np.zeros(3, np.int32), np.zeros(11, np.uint8), on=on).message
    assert said == "this writes 4 bytes at byte 8 of argument 2, `%t`, which points to an array of 11 bytes"


def test_json_has_the_types_of_the_arrays():
    np.savez("a.npz", arg0=1, arg1=np.float32([0.1, np.inf]), arg2="arg1+4")
    said = command("run - --in a.npz --format json --out b.npz", given=copying("i32", marks=UNTYPED)).stdout
    assert json.loads(said)["final_memory_state"] == {"arg1": ["f32:0.1", "f32:0.1"]}
    assert np.load("b.npz")["arg2"] == "arg1+4"


@pytest.mark.parametrize(
    ("type", "given", "wanted"),
    [
        ("f32", "float64", "float32"),
        ("f32", "int32", "float32"),
        ("f32", "complex128", "complex64"),
        ("i32", "int64", "int32"),
        ("i32", "uint16", "uint32"),
        ("i8", "float32", "int8"),
    ],
)
def test_an_array_that_would_be_misread_is_refused(type, given, wanted):
    module, array = loomlog.loads(copying(type)), np.array([3, 5], given)
    error = refusal(module.run, 1, array, [0])
    assert error.message == f"argument 1, `%s`, points to `{type}`, but `arg1` holds {given}"
    assert f"`.astype(np.{wanted})`" in error.help and "`.view(np.uint8)`" in error.help
    assert module.run(1, array.astype(wanted), [0]).memrefs[2].tolist() == [3]
    found = module.run(1, array.view(np.uint8), [0]).memrefs[2]
    assert array.tobytes().startswith(found.tobytes())


def test_floats_for_integers_of_their_size_are_taken_with_a_warning():
    found = run(copying("i32"), 1, np.float32([1]), [0])
    assert found.memrefs[2].tolist() == [0x3F800000]
    assert [(each.severity, each.code) for each in found.warnings] == [("warning", "argument")]


def test_structures_without_padding_are_taken_with_a_warning():
    module, fields = loomlog.loads(copying("i8")), [("inner", [("flag", "?"), ("pair", "f4", (2,))])]
    assert "`align=True`" in module.run(1, np.zeros(1, fields), [0]).warnings[0].help
    assert module.run(1, np.zeros(1, "f4,u1"), [0]).warnings
    assert not module.run(1, np.zeros(1, np.dtype(fields, align=True)), np.zeros(1, "f4,i2,i2")).warnings


@pytest.mark.parametrize("on", ENGINES)
def test_scalars_are_given_and_shown_as_c_has_them(on):
    module = loomlog.loads("""llvm.func @low(%a: i32) -> (i8 {llvm.zeroext}) {
      %low = llvm.trunc %a : i32 to i8
      llvm.return %low : i8
    }""")
    for given in (4_000_000_200, np.uint32(200), np.array(-56), np.array((200, 1), "u1,u1")):
        same(module.run(given, on=on).results[0], np.uint8(200))


def test_lists_are_converted():
    same(run(copying(), 2, [1, 2.5], [[0], [0]]).memrefs[2], np.float32([[1], [2.5]]))
    said = command("run - --arg 0=1 --memref 1=4000000000 --memref 2=0,7", given=copying("i32")).stdout
    assert said.endswith("arg2: i32[2] = [-294967296, 7]\n")
    assert "NumPy array" in refusal(run, copying("i32", marks=UNTYPED), 1, [0.5], [0]).help
    (warning,) = run(copying("i32", marks=UNTYPED), 1, [1], [0]).warnings
    assert warning.message.startswith("argument 1") and "taken as `i32`" in warning.message
    assert run(copying("bf16"), 1, np.float32([1.5]), [0]).memrefs[2].tolist() == [1.5]


def test_a_list_keeps_all_its_bits():
    found = run(copying("i64"), 2, [2**63 + 1, 1], [0, 0]).memrefs[2]
    assert found.view(np.uint64).tolist() == [2**63 + 1, 1]


def test_only_what_can_change_is_one_storage_if_it_is_given_twice():
    module = loomlog.loads(function("%x = arith.constant 7 : i8\nmemref.store %x, %t[%zero] : T", "i8"))
    reading = loomlog.loads(copying("i8", marks=RESTRICT))
    for value in (0, (0,), b"\0"):
        assert not module.run(0, value, value).memrefs[1].any() and not reading.run(1, value, value).warnings
    for value in (np.zeros(1, np.int8), bytearray(1)):
        assert module.run(0, value, value).memrefs[1].tolist() == [7]


def test_a_pointer_that_is_never_accessed_takes_anything():
    text = function("", "i8")
    found = run(text, 0, np.ones((2, 3)), [0.5, 1e9])
    assert [each.tolist() for each in found.memrefs.values()] == [[[1] * 3] * 2, [0.5, 1e9]]
    assert run(text, 0, None, "null").memrefs == {}
    said = command("run - --arg 0=0 --memref 1=0.5,1000 --arg 2=null", given=text).stdout
    assert said.endswith("arg1: f64[2] = [0.5, 1000.0]\narg2: !llvm.ptr = null\n")


@pytest.mark.parametrize("on", ENGINES)
@pytest.mark.parametrize("optimize", [False, True])
def test_indices_count_from_where_the_pointer_points(on, optimize):
    module, array = loomlog.loads(BACKWARDS, optimize=optimize), np.arange(6, dtype=np.int32)
    assert module.run(3, "arg2+20", array, on=on).memrefs[2].tolist() == [5, 4, 3, 3, 4, 5]
    found = module.run(3, array[2:3], array[:4], on=on).memrefs
    assert (found[1].tolist(), found[2].tolist(), array[0]) == ([2], [2, 1, 2, 3], 0)
    assert module.run(3, array[4:], [0, 0, 0], on=on).memrefs[2].tolist() == [4, 3, 2]
    assert "`argJ+BYTES`" in refusal(module.run, 2, array, [0, 0], on=on).help
    said = refusal(module.run, 4, "arg2+8", array, on=on).message
    assert said == "this reads element -3 of argument 1, `%s`, which points to element 2 of an array of 6 elements"
    assert refusal(module.run, 1, None, array, on=on).message == "this reads through argument 1, `%s`, which is null"


@pytest.mark.parametrize("on", ENGINES)
@pytest.mark.parametrize("offset", [1, 2, 4])
def test_pointers_of_two_types_overlap_at_any_byte(on, offset):
    expected = np.arange(1, 22, dtype=np.uint8)
    found = run(loop(WIDENING, "i8", "i32"), 4, expected, f"arg1+{offset}", on=on).memrefs[1]
    for i in range(4):
        expected[offset : offset + 16].view(np.uint32)[i] = expected[i]
    same(found, expected)


@pytest.mark.parametrize("on", ENGINES)
def test_restrict_pointers_may_share_an_array_but_no_byte_that_is_written(on):
    module, array = loomlog.loads(loop(WIDENING, "i8", "i32", marks=RESTRICT)), np.arange(12, dtype=np.uint8)
    assert not module.run(2, array, "arg1+2", on=on).warnings
    assert not module.run(2, array[8:], array[:8].view(np.int32), on=on).warnings
    if on == "cpu":
        (warning,) = module.run(1, "arg2+3", array, on=on).warnings
        assert warning.code == "noalias" and "byte 3 " in warning.notes[0]
    else:
        race = refusal(module.run, 1, "arg2+3", array)
        assert race.code == "race" and "is `restrict`" in race.notes[0]
    reading = "%x = memref.load %s[%zero] : S\n%y = memref.load %t[%zero] : T\n%result = arith.addi %x, %y : i8"
    found = run(function(reading, "i8", marks=RESTRICT, result="i8"), 0, "arg2+3", array[3:], on=on)
    assert (found.results, found.warnings) == ([9], [])


def test_a_race_is_found_by_the_byte():
    line = "run - --arg 0=1 --arg 1=arg2+3 --memref 2=0,0"
    said = command(line, status=1, given=loop(WIDENING, "i8", "i32", marks=RESTRICT)).stderr
    assert said.startswith("warning[noalias]") and "`%s`, is `restrict`" in said and "error[race]" in said


@pytest.mark.parametrize("on", ENGINES)
def test_addresses_are_aligned_and_agree_with_the_offsets(on):
    array = np.zeros(4, np.int32)
    distance = """%a = llvm.ptrtoint %p : !llvm.ptr to i64
    %b = llvm.ptrtoint %q : !llvm.ptr to i64
    %c = arith.constant 16 : i64
    %low = arith.remui %b, %c : i64
    %apart = arith.subi %a, %b : i64
    %result = arith.addi %apart, %low : i64"""
    assert run(function(distance, result="i64"), 0, array[3:], array, on=on).results == [12]
    returning = function("%result = llvm.getelementptr %p[%n] : (!llvm.ptr, i64) -> !llvm.ptr, i8", result="!llvm.ptr")
    assert run(returning, 4, "arg2", array, on=on).results == ["arg2+4"]
    assert run(returning, -4, array[2:], array, on=on).results == ["arg2+4"]
    assert run(returning, -4, array[2:], None, on=on).results == ["arg1-4"]
    assert run(returning, 0, None, array, on=on).results == ["null"]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--memref 1=1,2", "argument 2, `%t`, is missing"),
        ("--memref 1=1,2 --arg 2=5", "is a pointer, and '5' is no address"),
        ("--arg 1=arg2 --arg 2=arg1", "is a pointer, and 'arg2' is no address"),
        ("--memref 1=1,2 --arg 2=arg1+1", "element 1 is `arg1+4`"),
        ("--memref 1=1,2 --arg 2=null --memref 2=1", "is given twice"),
        ("--memref 0=1", "is not a pointer"),
    ],
)
def test_mistakes_are_named(flags, said):
    error = command(f"run - --arg 0=1 {flags}", status=1, given=copying()).stderr
    assert said in error and "memref" not in error.splitlines()[0]


def test_an_empty_view_has_lost_its_place():
    array = np.zeros(2, np.float32)
    assert "argJ+BYTES" in refusal(run, copying(), 0, array, array[2:]).help


@pytest.mark.parametrize("flags", ["", "--on cpu", "--parallel --grid 2"])
def test_a_lowered_graph_runs_the_same(flags):
    np.savez("a.npz", arg0=np.uint8(2), arg1=np.float32([1.5, 2]).view(np.uint8), arg2=np.zeros((1, 2), np.float32))
    text = copying(marks=RESTRICT)
    said = command(f"run - --in a.npz {flags}", given=text if "parallel" in flags else lower(text)).stdout
    assert said.endswith("arg2: f32[1, 2] = [1.5, 2.0]\n")


@pytest.mark.parametrize("on", ENGINES)
def test_readable_storage_starts_as_zeros(on):
    body = """%own = memref.alloc() {loomlog.readable} : memref<2xi32>
    %result = memref.load %own[%count] : memref<2xi32>"""
    text = function(body, result="i32")
    assert run(text, 1, None, None, on=on).results == [0]
    assert refusal(run, text.replace(" {loomlog.readable}", ""), 1, None, None).code == "uninitialized"


def test_a_kernel_claims_only_what_is_known():
    def code(text):
        return build(text, product="llvm").decode()

    plain = code(BACKWARDS)
    assert not re.search(r"getelementptr[a-z ]* nuw i32, ptr addrspace\(1\) %a1|noalias", plain)
    assert set(re.findall(r"(?:load|store) .*, align (\d+)", plain)) == {"1"}
    known = code(copying("f64", marks=f"{RESTRICT}, llvm.align = 4"))
    assert "align 4" in known and "align 8" not in known and re.search(r"void @f\(.*noalias.*noalias", known)


def test_an_aligned_access_that_may_not_happen_aligns_no_other():
    text = """define i32 @f(ptr %p, i1 %is_aligned) {
      %first = load i32, ptr %p, align 1
      br i1 %is_aligned, label %aligned, label %done
    aligned:
      %next = getelementptr i32, ptr %p, i64 1
      %second = load i32, ptr %next, align 4
      br label %done
    done:
      %last = phi i32 [0, %0], [%second, %aligned]
      %sum = add i32 %first, %last
      ret i32 %sum
    }"""
    text = f'target triple = "x86_64-unknown-linux-gnu"\n{text}'
    for source, claimed in ((text, 1), (text.replace("align 1", "align 4"), 4)):
        assert f"ptr addrspace(1) %a0, align {claimed}" in loomlog.loads(source, language="llvm").build("llvm").decode()
