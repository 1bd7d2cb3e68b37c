"""Math through ROCm's device libraries: against MLIR's calls, ROCm's constants, lld, and Python's values."""

import math
import pickle
import re
import shutil
import struct

import llvmlite.binding as llvm
import pytest

import loomlog
from loomlog.backend.codegen import toolchain
from loomlog.backend.codegen.device_libraries import DeviceLibraries
from loomlog.backend.codegen.targets import TARGETS
from loomlog.batch import run
from loomlog.batch.items import Item
from loomlog.batch.tasks import Task
from loomlog.frontend.mlir.extensions.compute import OPS
from loomlog.inputs import Input, Settings
from support.asking import loomlog as command
from support.code_objects import assert_linked_as_lld_does, header_and_symbols, metadata_of
from support.driver import lines_of, marked_line, refusal
from support.llvm_ir import given
from support.needs import device_libraries, share, tool

HYPERBOLIC = ["sinh", "cosh", "tanh", "asinh", "acosh", "atanh"]
ALWAYS = [*HYPERBOLIC, "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "powf"]
ALWAYS += ["cbrt", "erf", "erfc", "expm1", "log1p"]
ON_DOUBLES = ["exp", "exp2", "log", "log2", "log10"]
NOT_OF_FLOATS = {"absi", "ctlz", "cttz", "ctpop", "ipowi"}
EVERY_OP = [name[5:] for name in OPS if name.startswith("math.") and name[5:] not in NOT_OF_FLOATS]
OPERANDS = {"fma": "%a, %b, %a", "clampf": "%a to [%b, %b]", "fpowi": "%a, %n"}
OPERANDS |= dict.fromkeys(["atan2", "powf", "copysign"], "%a, %b")
GLOBAL = "ptr addrspace(1)"


def function(names, type, name="f"):
    """It returns the results of each of these ops."""
    whole, truth = (re.sub(r"b?f\d+", lane, type) for lane in ("i32", "i1"))
    lines, results = [], {}
    for op in names:
        own = [f"%{op}", *["%cosine"] * (op == "sincos")]
        results |= dict.fromkeys(own, truth if op.startswith("is") else type)
        types = f"{type}, {whole}" if op == "fpowi" else type
        lines.append(f"{', '.join(own)} = math.{op} {OPERANDS.get(op, '%a')} : {types}  // here")
    types = ", ".join(results.values())
    header = f"func.func @{name}(%a: {type}, %b: {type}, %n: {whole}) -> ({types}) {{"
    return "\n".join([header, *lines, f"return {', '.join(results)} : {types}", "}\n"])


def calling(result, callee, operands, attributes="", name="k"):
    """A kernel of LLVM IR, with the call on its second line."""
    types = ", ".join(each.rpartition(" ")[0] for each in operands)
    return (
        f"""define amdgpu_kernel void @{name}({GLOBAL} %p, float %f, double %d, i32 %n) {attributes} {{
      %r = call {result} @{callee}({", ".join(operands)})
      store {result} %r, {GLOBAL} %p
      ret void
    }}
    """
        + f"declare {result} @{callee}({types})\n" * (not callee.startswith("llvm.") and name == "k")
    )


def built(text, product="hsaco", **options):
    return loomlog.loads(text, language="llvm" if "define " in text else "mlir", **options).build(product)


def bitcode(text, triple="amdgcn-amd-amdhsa"):
    return llvm.parse_assembly(f'target triple = "{triple}"\n{text}').as_bitcode()


TANH = function(["tanh"], "f32")


@pytest.fixture
def rocm():
    return device_libraries()


@pytest.fixture
def no_rocm(monkeypatch):
    monkeypatch.delenv("ROCM_PATH", raising=False)


@pytest.fixture
def own(tmp_path, no_rocm):
    """Libraries whose one function is `tanh`, which adds a number."""

    def write(folder="own", number=7.0):
        (path := tmp_path / folder).mkdir(parents=True, exist_ok=True)
        body = f"{{ %y = fadd float %x, {number}\n ret float %y }}"
        (path / "ocml.bc").write_bytes(bitcode(f"define linkonce_odr float @__ocml_tanh_f32(float %x) {body}"))
        return path

    return write


@pytest.mark.parametrize(
    ("type", "target"),
    [("f16", "gfx1100"), ("bf16", "gfx950"), ("f32", "gfx9-generic"), ("f64", "gfx942"), ("vector<2xf16>", "gfx1201")],
)
def test_every_op_builds_with_nothing_left_of_the_libraries(rocm, type, target):
    code = built(function(EVERY_OP, type), target=target)
    assert header_and_symbols(code)[1] == {"f": "Function", "f.kd": "Object"}
    assert b"__oc" not in code and b"clang" not in code
    (kernel,) = metadata_of(code)["amdhsa.kernels"]
    assert ".language" not in kernel and not kernel[".uses_dynamic_stack"]


class _Linking(Exception):
    pass


@pytest.mark.parametrize("type", ["f16", "bf16", "f32", "f64", "vector<2xf32>"])
def test_the_functions_are_those_that_mlir_calls(own, monkeypatch, type):
    def stop(text, *_):
        raise _Linking(text)

    monkeypatch.setattr(toolchain, "link_bitcode", stop)
    text = function(ALWAYS + ON_DOUBLES * (type == "f64"), type)
    with pytest.raises(_Linking) as stopped:
        built(text, device_libs=own())
    theirs = tool("mlir-opt-22", "--convert-math-to-rocdl", given=text.encode()).decode()
    assert set(re.findall(r"__ocml_\w+", str(stopped.value))) == set(re.findall(r"__ocml_\w+", theirs))


def stored_doubles(text):
    """What a kernel stores, once LLVM has folded the library's code for constant operands."""
    folded = tool("opt-22", "-O1", "-S", given=built(text, "llvm")).decode()
    stored = re.findall(r"0x\w+|-?\d\.\d+e.\d+", " ".join(re.findall(r"^  store .*", folded, re.MULTILINE)))
    return [struct.unpack(">d", bytes.fromhex(each[2:]))[0] if "x" in each else float(each) for each in stored]


@pytest.mark.parametrize(
    ("result", "callee", "operands", "expected"),
    [
        ("double", "llvm.exp.f64", ["double 0.5"], [math.exp(0.5)]),
        ("double", "llvm.atan2.f64", ["double 1.0", "double -2.0"], [math.atan2(1, -2)]),
        ("<2 x double>", "llvm.tanh.v2f64", ["<2 x double> <double 0.5, double -2.0>"], [*map(math.tanh, (0.5, -2))]),
        ("{ double, double }", "llvm.sincos.f64", ["double 1.0"], [math.sin(1), math.cos(1)]),
        ("{ double, double }", "llvm.modf.f64", ["double -2.25"], math.modf(-2.25)),
        ("{ double, double }", "llvm.modf.f64", ["double 0x7FF0000000000000"], math.modf(math.inf)),
    ],
)
def test_an_intrinsic_that_the_device_lacks_has_its_value(rocm, result, callee, operands, expected):
    assert stored_doubles(calling(result, callee, operands)) == pytest.approx(expected, rel=1e-15)


def test_every_intrinsic_that_the_device_lacks_builds(rocm):
    unary = "sin cos tan asin acos atan sinh cosh tanh exp exp2 exp10 log log2 log10"
    shapes = dict.fromkeys(unary.split(), "T @(T %x)") | dict.fromkeys(["atan2", "pow"], "T @(T %x, T %y)")
    shapes |= dict.fromkeys(["sincos", "sincospi", "modf"], "{ T, T } @(T %x)") | {"powi": "T @(T %x, i32 %n)"}
    for type in share(["double", "<2 x half>", "bfloat", "float"], 2):
        lines = [f"define amdgpu_kernel void @k({GLOBAL} %p, T %x, T %y, i32 %n) {{"]
        for name, shape in shapes.items():
            stored = f"store volatile {shape.partition(' @')[0]} %{name}, {GLOBAL} %p"
            lines += [f"%{name} = call {shape.replace('@', f'@llvm.{name}')}", stored]
        assert b"__oc" not in built("\n".join([*lines, "ret void }"]).replace("T", type))


@pytest.mark.parametrize("optimize", [False, True])
def test_a_function_with_a_table_links_as_lld_does(rocm, optimize, tmp_path):
    image = given(calling("double", "__ocml_j0_f64", ["double %d"]), optimize=optimize).build("object")
    assert b"__ocmltbl_M64_J0" in image and b"__ocml_j0" not in image
    assert_linked_as_lld_does(image, tmp_path)


@pytest.mark.parametrize("optimize", [False, True])
def test_a_barrier_of_the_library_is_protected(rocm, optimize):
    code = built(calling("i32", "__ockl_wgred_add_i32", ["i32 %n"]), "llvm", optimize=optimize).decode()
    assert re.search(r'asm sideeffect "", "~{memory}".*\n.*@llvm.amdgcn.s.barrier', code)


def test_the_sums_of_the_library_are_not_fused(rocm):
    text = function(["powf", "sinh"], "f64")
    assert built(text, fp_contract="fast") == built(text)


def test_kernels_of_two_wave_sizes(rocm):
    def both(*call):
        return calling(*call) + calling(*call, '"target-features"="+wavefrontsize64"', "wide")

    code = built(both("double", "__ocml_tan_f64", ["double %d"]), "asm", target="gfx1100")
    assert re.findall(rb"\.wavefront_size: (\d+)", code) == [b"32", b"64"] and b"s_swappc" not in code
    assert "one wave size" in refusal(built, both("i32", "__ockl_lane_u32", []), target="gfx1100").message


CONSTANTS = {"ISA_version": "i32", "ABI_version": "i32", "wavefrontsize64": "i8", "wavefrontsize_log2": "i32"}
CONSTANTS |= dict.fromkeys(["daz_opt", "correctly_rounded_sqrt32", "finite_only_opt", "unsafe_math_opt"], "i8")


def constants_for(folder, attributes="", **options):
    """As a library sees them that stores each."""
    lines = [f"@__oclc_{name} = external addrspace(4) constant {type}" for name, type in CONSTANTS.items()]
    lines.append(f"define linkonce_odr i32 @__ocml_constants({GLOBAL} %p) {{")
    for name, type in CONSTANTS.items():
        lines.append(
            f"%{name} = load {type}, ptr addrspace(4) @__oclc_{name}\nstore volatile {type} %{name}, {GLOBAL} %p"
        )
    (folder / "ocml.bc").write_bytes(bitcode("\n".join([*lines, "ret i32 0 }"])))
    code = built(
        calling("i32", "__ocml_constants", [f"{GLOBAL} %p"], attributes), "llvm", device_libs=folder, **options
    )
    return dict(zip(CONSTANTS, re.findall(r"store volatile (i\d+ \d+)", code.decode()), strict=True))


def constants_in(folder, *names):
    printed = " ".join(str(llvm.parse_bitcode((folder / f"oclc_{name}.bc").read_bytes())) for name in names)
    return dict(re.findall(r"@__oclc_(\w+) = .* constant (i\d+ \d+)", printed))


SAFE = ["correctly_rounded_sqrt_on", "finite_only_off", "unsafe_math_off"]


@pytest.mark.parametrize("target", [each for each in TARGETS if "generic" in each or each in share(TARGETS, 6)])
def test_the_control_constants_are_rocms(rocm, target, tmp_path):
    wave = f"wavefrontsize64_{'on' if target.startswith('gfx9') else 'off'}"
    expected = constants_in(rocm, f"isa_version_{target[3:]}", wave, "abi_version_600", *SAFE)
    assert constants_for(tmp_path, target=target) == expected | {"daz_opt": "i8 0"}  # which only earlier releases have


def test_the_control_constants_follow_the_modes(rocm, tmp_path):
    modes = '"target-features"="+wavefrontsize64" "denormal-fp-math-f32"="preserve-sign,preserve-sign"'
    expected = constants_in(rocm, "isa_version_1100", "wavefrontsize64_on", "abi_version_500", *SAFE)
    assert constants_for(tmp_path, modes, target="gfx1100", code_object_version=5) == expected | {"daz_opt": "i8 1"}


UNAIDED = [
    (function(["exp", "log2", "sqrt", "rsqrt", "fpowi"], "f32"), False),
    (calling("float", "llvm.sin.f32", ["float %f"]) + "declare float @__ocml_sin_f32(float)", False),
    (calling("double", "llvm.powi.f64.i32", ["double %d", "i32 3"]), False),
    (calling("double", "llvm.pow.f64", ["double %d", "double 2.0"]), True),
]


@pytest.mark.parametrize(("text", "optimize"), UNAIDED)
def test_code_that_needs_none_is_the_same_whatever_is_installed(text, optimize, own, monkeypatch):
    (folder := own()).joinpath("ocml.bc").write_bytes(b"damaged")
    expected = built(text, optimize=optimize)
    for prefix in (folder, folder / "absent"):
        monkeypatch.setenv("ROCM_PATH", str(prefix))
        assert built(text, optimize=optimize) == expected


@pytest.mark.parametrize(("name", "type"), [("exp", "f64"), ("sin", "f32"), ("tanh", "f16")])
def test_without_them_an_op_is_refused_by_name(no_rocm, name, type):
    diagnostic = refusal(built, text := function([name], type))
    assert diagnostic.message == f"`math.{name}` on `{type}` needs ROCm's device libraries"
    assert lines_of(diagnostic) == [marked_line(text)] and "rocm-device-libs" in diagnostic.help


@pytest.mark.parametrize("callee", ["__ocml_tan_f32", "llvm.tan.f32"])
def test_without_them_a_call_is_refused_by_name(callee, monkeypatch, tmp_path):
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    diagnostic = refusal(built, calling("float", callee, ["float %f"]))
    assert diagnostic.message == f"`{callee}` needs ROCm's device libraries" and lines_of(diagnostic) == [2]
    assert list(diagnostic.notes) == [f"`ROCM_PATH` is set, but {tmp_path} has no `ocml.bc`"]


@pytest.mark.parametrize(
    "layout", ["", "amdgcn/bitcode", "lib/amdgcn/bitcode", "lib/llvm/lib/clang/19/lib/amdgcn/bitcode"]
)
def test_the_flag_comes_before_the_environment(own, layout, tmp_path, monkeypatch):
    own(f"given [1]/{layout}", 7.0), own(f"installed/{layout}", 9.0)
    monkeypatch.setenv("ROCM_PATH", str(tmp_path / "installed"))
    assert b"9.0" in built(TANH, "llvm") and b"7.0" in built(TANH, "llvm", device_libs=tmp_path / "given [1]")


def of_a_later_llvm():
    """The name of its writer, and a module of a version that no reader has yet."""

    def record(code, *numbers):  # unabbreviated, with each number in two chunks of six bits
        return [(3, 5), (code, 6), (len(numbers), 6), *((32 | each & 31 | each >> 5 << 6, 12) for each in numbers)]

    def words(fields):
        bits = "".join(f"{value:0{width}b}"[::-1] for value, width in fields)
        return int(bits[::-1], 2).to_bytes(-(-len(bits) // 32) * 4, "little")

    def block(number, *records):
        body = words([*(field for each in records for field in each), (0, 5)])
        return words([(1, 2), (number, 8), (5, 4)]) + struct.pack("<I", len(body) // 4) + body

    return b"BC\xc0\xde" + block(13, record(1, *b"LLVM99.0.0git"), record(2, 0)) + block(8, record(1, 9))


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda data: data[: len(data) // 2], "ocml.bc is damaged"),
        (lambda data: b"", "ocml.bc is damaged"),
        (lambda data: bitcode("", "nvptx64-nvidia-cuda"), "is not bitcode for AMDGPU"),
        (lambda data: of_a_later_llvm(), "ocml.bc is bitcode of LLVM 99, which loomlog's LLVM 22 cannot read"),
        (lambda data: bitcode(""), "do not define `__ocml_tanh_f32`"),
        (lambda data: bitcode("define linkonce_odr void @__ocml_tanh_f32() { ret void }"), "where it is `void ()`"),
    ],
)
def test_libraries_that_will_not_do(own, change, said):
    (path := own() / "ocml.bc").write_bytes(change(path.read_bytes()))
    assert said in refusal(built, TANH, device_libs=path.parent).message


def test_a_wrong_folder(own, tmp_path):
    assert "is not a folder" in refusal(built, TANH, device_libs=tmp_path / "absent").message
    assert "has no `ocml.bc`" in refusal(built, TANH, device_libs=tmp_path).message
    assert "has no `ockl.bc`" in refusal(built, calling("i32", "__ockl_lane_u32", []), device_libs=own()).message


def test_a_kernel_with_the_name_of_a_function_that_it_calls(own):
    assert "also a function" in refusal(built, function(["tanh"], "f32", "__ocml_tanh_f32"), device_libs=own()).message


@pytest.mark.parametrize("by_flag", [False, True])
def test_a_second_run_sees_other_libraries(own, by_flag, tmp_path, monkeypatch):
    monkeypatch.delenv("LOOMLOG_NO_CACHE")
    for name in "ab":
        (tmp_path / f"{name}.ll").write_text(calling("float", "__ocml_tanh_f32", ["float %f"]))
    for number, bits in [(7.0, "0x40e00000"), (9.0, "0x41100000")]:
        folder = own(number=number)
        monkeypatch.setenv("ROCM_PATH", "" if by_flag else str(folder))
        settings = Settings(device_libs=DeviceLibraries.read(folder) if by_flag else None)
        items = [Item(str(path)) for path in tmp_path.glob("*.ll")]
        assert [bits in each for each in run(assembly_of, items, settings, reuse=True)] == [True, True]


def test_the_flag(own):
    assert "7.0" in command(f"build - --emit llvm -o - --device-libs {own()}", given=TANH).stdout


def test_workers_are_sent_the_libraries(own, tmp_path):
    (tmp_path / "a.mlir").write_text(TANH)
    task = Task.of(assembly_of, Settings(device_libs=DeviceLibraries.read(folder := own())))
    shutil.rmtree(folder)
    assert "0x40e00000" in pickle.loads(pickle.dumps(task))(Item(str(tmp_path / "a.mlir")))


def assembly_of(item, settings):
    return Input(item.path, settings).assembly().text
