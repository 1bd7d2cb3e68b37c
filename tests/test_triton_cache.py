"""The names of arguments and the configuration, from the files beside a Triton kernel and from the IR's metadata."""

import ast
import json
import pickle
import re
import shutil
from pathlib import Path

import pytest

from loomlog.batch import find_items
from loomlog.inputs import Input, Settings
from loomlog.triton_cache import ttir
from loomlog.triton_cache.config import config_of
from support.asking import loomlog
from support.machine import report
from support.needs import SHARED, share, shared, tool

GLOBAL = "ptr addrspace(1)"
SCRATCH = ["global_scratch", "profile_scratch"]
# LLVM 22 cannot read those for gfx950, and the corpus lacks the source of `pingpong`.
READABLE = sorted(
    path for path in SHARED.glob("corpus/traced/*/*.llir") if not re.search("gfx950|pingpong", path.parent.name)
)


def triton_ir(parameters, body="", name="k"):
    return f"module {{\n  tt.func public @{name}({parameters}) attributes {{}} {{\n{body}\n    tt.return\n  }}\n}}\n"


def names(tmp_path, beside, types):
    arguments = ", ".join(f"{type} %{number}" for number, type in enumerate([*types, GLOBAL, GLOBAL]))
    (tmp_path / "k.ttir").write_bytes(beside if isinstance(beside, bytes) else beside.encode())
    text = f"define amdgpu_kernel void @k({arguments}) {{\n  ret void\n}}\n"
    return Input(str(tmp_path / "k.llir"), Settings(), text.encode()).argument_names().get("k", {})


@pytest.mark.parametrize("path", share(READABLE, 5) or ["absent"], ids=lambda path: Path(path).parent.name)
def test_pointers_have_the_names_in_the_python_source(path):
    source = ast.parse(shared("corpus/traced/src/kernels.py").read_text())
    (written,) = (each for each in source.body if getattr(each, "name", None) == path.stem)
    expected = [each.arg for each in written.args.args if not each.annotation]
    given = Input(str(path), Settings())
    (kernel,) = given.llvm.subject().functions
    assert given.argument_names() == {
        path.stem: {each.name: name for each, name in zip(kernel.arguments, [*expected, *SCRATCH], strict=True)}
    }


def test_a_report_names_each_root_after_optimizing():
    path = shared("corpus/traced/column_sum-gfx942/column_sum.llir")
    (kernel,) = json.loads(loomlog(f"report {path} -O --format json").stdout)["kernels"]
    stored = {kernel["argument_names"].get(root): each["stores"] > 0 for root, each in kernel["ir"]["by_root"].items()}
    assert (stored["x"], stored["out"], kernel["config"]["tiles"]) == (False, True, "256")


@pytest.mark.parametrize(
    ("parameters", "types", "expected"),
    [
        ('%arg0: !tt.ptr<f32> loc("arg0"(#loc)), %n: i32 {a = 1 : i32, b}', [GLOBAL, "i32"], ["arg0", "n"]),
        (r'%grC3B6C39Fe: !tt.ptr<f32, 1> loc("gr\C3\B6\C3\9Fe"(#loc))', [GLOBAL], ["größe"]),
        ('%p: !tt.ptr<f32> loc("p"(#loc)), %p_0: !tt.ptr<f32> loc("p"(#loc))', [GLOBAL, GLOBAL], ["p", "p#2"]),
        ('%d: !tt.tensordesc<16x32xf16> loc("d"(#loc))', ["{ i32, i32 }"], ["d"]),
        ('%arg0: !tt.ptr<f32> loc("/a, b/k.py":5:0)', [GLOBAL], []),
        ("", [], []),
    ],
)
def test_each_spelling_of_a_parameter(tmp_path, parameters, types, expected):
    assert [*names(tmp_path, triton_ir(parameters), types).values()] == [*expected, *SCRATCH]


POINTER_AND_SIZE = triton_ir("%a: !tt.ptr<f32>, %n: i32")


@pytest.mark.parametrize(
    ("beside", "types"),
    [
        (POINTER_AND_SIZE, ["i32", GLOBAL]),
        (POINTER_AND_SIZE, [GLOBAL, "i64"]),
        (POINTER_AND_SIZE, [GLOBAL]),
        (POINTER_AND_SIZE, [GLOBAL, "i32", GLOBAL]),
        (POINTER_AND_SIZE.replace("@k", "@other"), [GLOBAL, "i32"]),
        (POINTER_AND_SIZE.replace(",", ",,"), [GLOBAL, "i32"]),
        (POINTER_AND_SIZE[:50], [GLOBAL, "i32"]),
        (POINTER_AND_SIZE.replace("i32)", "i32"), [GLOBAL, "i32"]),
        (b"\xff\x00tt.func @k(\n tt.return", [GLOBAL, "i32"]),
    ],
)
def test_what_does_not_line_up_gives_no_name(tmp_path, beside, types):
    assert names(tmp_path, beside, types) == {}


def test_a_byte_order_mark_and_carriage_returns_change_nothing():
    clean = shared("corpus/traced/flip-gfx942/flip.ttir").read_bytes()
    assert ttir.parse(b"\xef\xbb\xbf" + clean.replace(b"\n", b"\r\n")) == ttir.parse(clean) is not None


HIP = """
struct Empty {}; struct Pair { float *p; int n; };
__attribute__((device, noinline)) float split(Empty e, Pair pair) { return pair.p[pair.n]; }
extern "C" __attribute__((global)) void k(Empty e, const float *in, Pair pair, int, float *out) {
  *out = *in + split(e, pair);
}"""
AS_HIP = "-x hip --offload-arch=gfx942 --cuda-device-only -nogpuinc"
AS_OPENCL = "-x cl -target amdgcn-amd-amdhsa"
OPENCL = "kernel void k(global float *a, int n) { a[n] = 0; }"


@pytest.mark.parametrize(
    ("source", "flags", "optimize", "expected"),
    [
        (HIP, f"{AS_HIP} -g -O2", False, {"k": {"%0": "e", "%1": "in", "%2": "pair", "%4": "out"}}),
        (HIP, f"{AS_HIP} -g -O0", True, {"k": {"%0": "e", "%1": "in", "%2": "pair", "%4": "out"}}),
        (HIP, f"{AS_HIP} -gline-tables-only -O2", False, {}),
        (OPENCL, f"{AS_OPENCL} -cl-kernel-arg-info -O2", False, {"k": {"%0": "a", "%1": "n"}}),
    ],
    ids=["hip", "hip-optimized-here", "lines-only", "opencl"],
)
def test_the_names_that_clang_keeps(source, flags, optimize, expected):
    made = tool("clang-22", *flags.split(), "-nogpulib", "-S", "-emit-llvm", "-", "-o", "-", given=source.encode())
    assert Input("k.ll", Settings(optimize=optimize), made).argument_names() == expected


def test_two_versions_of_triton_spell_a_configuration_alike():
    old, new = (
        Input(str(shared(f"corpus/traced/pingpong-triton{version}-gfx942/mm.amdgcn")), Settings()).triton.config()
        for version in ("3.6", "3.9")
    )
    assert (old.pop("triton"), new.pop("triton")) == ("3.6.0", "3.9.0")
    assert old == new
    assert new.items() >= {"num_warps": "8", "dot": "128x128x64", "types": "*f32(3)", "aligned": "0-2"}.items()


@pytest.mark.parametrize(
    ("described", "expected"),
    [
        ({"waves_per_eu": 1, "instruction_sched_variant": "default"}, {}),
        ({"waves_per_eu": 1, "schedule_hint": "none", "triton_version": "3.5.0+git1"}, {}),
        ({"waves_per_eu": 1, "schedule_hint": "", "triton_version": "3.10.0"}, {"waves_per_eu": "1"}),
        ({"instruction_sched_variant": "iglp0", "kpack": None}, {"schedule_hint": "iglp0"}),
        ({"llvm_fn_attrs": [["a", "b"], ["noinline", ""]], "debug": False}, {"llvm_fn_attrs": "a=b,noinline"}),
    ],
)
def test_only_what_was_set_differs_from_the_defaults(described, expected):
    config, usual = config_of(json.dumps(described).encode(), None), config_of(b'{"name": "k"}', None)
    assert {key: value for key, value in config.items() - usual.items() if key != "triton"} == expected


def test_the_shapes_of_each_kind_of_access_and_product():
    body = """
    %0 = tt.load %p : !tt.ptr<f32>
    %1 = tt.load %q {boundaryCheck = array<i32: 0>} : !tt.ptr<tensor<16x32xf32>>
    %2 = tt.descriptor_load %d[%i, %i] : !tt.tensordesc<8x4xf16> -> tensor<8x4xf16>
    %3 = tt.atomic_rmw add, acq_rel, gpu, %a, %b : (tensor<64x!tt.ptr<i32>>, tensor<64xi32>) -> tensor<64xi32>
    %4 = tt.dot %a, %b, %c, inputPrecision = tf32 : tensor<2x16x64xf32> * tensor<2x64x32xf32> -> tensor<2x16x32xf32>
    %5 = tt.dot_scaled %a scale %s, %b, %c : tensor<32x64xi8>, tensor<32x2xi8> * tensor<64x16xi8> -> tensor<32x16xf32>
    tt.store %q, %1 : tensor<16x32x!tt.ptr<f32>>"""
    aligned = "{tt.divisibility = 16 : i32}"
    parameters = f"%p: !tt.ptr<f32> {aligned}, %i: i32 {aligned}, %j: i32, %k: i64 {aligned}"
    config = config_of(b"", ttir.parse(triton_ir(parameters, body).encode()))
    assert [config[key] for key in ("dot", "tiles", "types", "aligned", "pointer_range")] == [
        *("2x16x32x64 32x16x64", "16x32 8x4 64", "*f32 i32(2) i64", "0-1,3", "none")
    ]


def test_the_digest_sees_ops_and_not_names_or_places():
    text = shared("corpus/traced/pingpong-triton3.9-gfx942/mm.ttir").read_text()
    renamed = re.sub(r"#loc(\d+)", r"#loc1\1", text.replace("%acc", "%sum").replace('"a"', '"a)"'))
    swapped = text.replace("arith.addi %i_3, %i_2", "arith.addi %i_2, %i_3")
    same, *others = (ttir.parse(each.encode()).digest() for each in (text, renamed, swapped))
    assert [each == same for each in others] == [True, False]


@pytest.mark.parametrize("name", ["", "flip.amdgcn", "flip.llir"])
def test_a_loaded_item_needs_no_disk(tmp_path, name):
    folder = shutil.copytree(shared("corpus/traced/flip-gfx942"), tmp_path / "flip", copy_function=shutil.copyfile)
    folder.chmod(0o700)
    (item,) = find_items([str(folder / name)])
    sent = pickle.loads(pickle.dumps(item.loaded()))
    shutil.rmtree(folder)
    assert sent.input(Settings()).triton.config().items() >= {"tiles": "64x64", "num_warps": "4"}.items()


def test_the_files_of_another_kernel_give_no_configuration(tmp_path):
    folder = shared("corpus/traced")
    shutil.copyfile(folder / "flip-gfx942/flip.amdgcn", tmp_path / "k.amdgcn")
    for suffix in (".ttir", ".json"):
        shutil.copyfile(folder / f"scan_rows-gfx942/scan_rows{suffix}", tmp_path / f"k{suffix}")
    assert Input(str(tmp_path / "k.amdgcn"), Settings()).triton.config() == {}


@pytest.mark.parametrize("extent", ["%n", "-2"])
def test_opt_writes_a_llir_as_an_earlier_triton_reads_it(tmp_path, extent):
    maker = f"ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1({GLOBAL}"
    given, once, twice, for_22 = (tmp_path / name for name in ("k.llir", "once.llir", "twice.llir", "k.ll"))
    given.write_text(f"""declare {maker}, i16, i32, i32)
    define amdgpu_kernel void @k({GLOBAL} %p, i32 %n) {{
      %r = call {maker} %p, i16 0, i32 {extent}, i32 159744)
      call void @llvm.amdgcn.raw.ptr.buffer.store.i32(i32 1, ptr addrspace(8) %r, i32 0, i32 0, i32 0)
      ret void
    }}""")
    for source, output in ((given, once), (once, twice), (given, for_22)):
        loomlog(f"opt {source} -o {output}")
    too_late = re.compile(r"^attributes.*nocreateundeforpoison|i16( 0)?, i64", re.MULTILINE)
    assert [len(too_late.findall(each.read_text())) for each in (once, twice, for_22)] == [0, 0, 3]
    assert len({Input(str(each), Settings(optimize=True)).build("hsaco") for each in (given, twice)}) == 1


@pytest.mark.parametrize("entry", ["gemm-stages3-gfx950", "gemm-small-gfx942/gemm.hsaco"])
def test_machine_code_has_the_names_without_any_ir(entry):
    tool("llvm-objdump-22", "--version")
    source = shared("corpus/traced/src/kernels.py").read_text()
    parameters = [name for name in re.search(r"def gemm\((.*)\)", source)[1].split(", ") if ":" not in name]
    (kernel,) = report(shared(f"corpus/traced/{entry}"))
    assert "ir" not in kernel and [*kernel["argument_names"].values()][:-2] == parameters
