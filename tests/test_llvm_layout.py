"""Sizes and offsets against LLVM's constant folder, and what becomes of a file's triple, layout and target."""

import re
from random import Random

import pytest

from loomlog.backend.codegen import toolchain
from loomlog.frontend.llvm.layout import Layout
from support.driver import refusal
from support.llvm_ir import GLOBAL, given, opt
from support.needs import fault, tool

LEAVES = ["i1", "i7", "i8", "i16", "i24", "i48", "i64", "i96", "i128", "i200", "half", "bfloat", "float", "double"]
LEAVES += ["fp128", "ptr", *(f"ptr addrspace({space})" for space in (1, 2, 3, 4, 5, 6, 7, 8, 9, 15))]
NAMED = '%0 = type { i8, <{ i16, i64 }> }\n%"a %b" = type { [3 x %0], i1 }\n'
LAYOUTS = ["", "e-p:32:32-p1:64:64:64:32-p3:16:16-i16:64-i64:32-v96:32-f64:32-a:64-A5"]
KERNEL = f"define amdgpu_kernel void @k({GLOBAL} %p) {{}} {{{{\n  store i32 1, {GLOBAL} %p\n  ret void\n}}}}\n"
PLAIN = KERNEL.format("")


def random_type(random, depth):
    """With the indices of a path into it."""
    form = random.choice(["leaf", "vector", "named", *["array", "struct", "packed"] * depth])
    if form in ("leaf", "vector"):
        leaf, lanes = random.choice(LEAVES), random.randint(1, 6)
        if form == "leaf":
            return leaf, []
        return f"<{lanes} x {leaf}>", [] if leaf in ("i1", "i7") else [f"i64 {random.randrange(lanes)}"]
    if form == "named":
        return '%"a %b"', ["i32 0", "i8 2", "i32 1", "i32 1"]
    members = [random_type(random, depth - 1) for _ in range(random.randint(1, 4))]
    index = random.randrange(len(members))
    if form == "array":
        return f"[{index} x {members[0][0]}]", [f"i16 {random.randint(-2, 3)}", *members[0][1]]
    body = f"{{ {', '.join(type for type, _ in members)} }}"
    return body if form == "struct" else f"<{body}>", [f"i32 {index}", *members[index][1]]


def header(layout):
    return f'target datalayout = "{layout or toolchain.device_layout()}"\n{NAMED}'


@pytest.mark.parametrize("layout", LAYOUTS)
def test_opt_finds_the_byte_that_llvm_does(layout):
    random, addresses = Random(1), []
    for _ in range(150):
        (type, path), pointer = random_type(random, 2), f"ptr addrspace({random.choice([0, 1, 3, 5])})"
        first = random.choice(["i64 1", "i8 -1", "i64 0", "i64 4294967298"])
        addresses.append((pointer, f"getelementptr {type}, {pointer} BASE, {', '.join([first, *path])}"))
    asked = "".join(
        f"define i64 @f{number}() {{\n%a = {address.replace('BASE', 'null')}\n"
        f"%n = ptrtoint {pointer} %a to i64\nret i64 %n\n}}\n"
        for number, (pointer, address) in enumerate(addresses)
    )
    folded = tool("opt-22", "-S", "-passes=instsimplify", given=(header(layout) + asked).encode()).decode()
    text = "".join(
        f"define i8 @f{number}({pointer} %p) {{\n%a = {address.replace('BASE', '%p')}\n"
        f"%b = getelementptr i8, {pointer} %p, i64 {offset}\n"
        f"store i8 5, {pointer} %b\nstore i8 1, {pointer} %a\n%r = load i8, {pointer} %b\nret i8 %r\n}}\n"
        for number, ((pointer, address), offset) in enumerate(
            zip(addresses, re.findall(r"ret i64 (-?\d+)", folded), strict=True)
        )
    )
    assert re.findall(r"ret i8 (\S+)", opt(header(layout) + text)) == ["1"] * len(addresses)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_store_has_the_size_that_llvms_alias_analysis_gives_it(layout):
    random = Random(2)
    types = [*LEAVES, *(random_type(random, 2)[0] for _ in range(100))]
    text = header(layout) + "".join(
        f"define void @f{number}(ptr %p) {{\nstore {type} poison, ptr %p\nret void\n}}\n"
        for number, type in enumerate(types)
    )
    arguments = "opt-22 -passes=print-alias-sets -disable-output 2>&1"
    sizes = re.findall(r"precise\((\d+)\)", tool("sh", "-c", arguments, given=text.encode()).decode())
    module = given(text).subject().module
    own = Layout(module.data_layout, module.definitions, toolchain.measure_type)
    for type, size in zip(types, sizes, strict=True):
        may_be_unknown = layout and not re.fullmatch(r"<\d.*|[a-z].*", type)
        assert own.stored_bytes(type) in (int(size), None if may_be_unknown else int(size)), type


def test_the_elements_of_a_vector_have_no_padding():
    assert "ret i8 1" in opt(fault("vector-gep-stride.ll"))


@pytest.mark.parametrize("type", ["<vscale x 4 x i8>", "{ <vscale x 4 x i8>, <vscale x 4 x i8> }"])
def test_a_type_without_a_fixed_size_sets_nothing_apart(type):
    text = f"""define i8 @f(ptr %p, {type} %v) {{
      %a = getelementptr <vscale x 4 x i8>, ptr %p, i64 1
      store i8 5, ptr %a
      store {type} %v, ptr %p
      %r = load i8, ptr %a
      ret i8 %r
    }}"""
    assert "ret i8 %r" in opt(text)


@pytest.mark.parametrize("target", [None, "gfx1100"])
@pytest.mark.parametrize("triple", ["amdgcn-amd-amdpal", "amdgcn-mesa-mesa3d", "amdgcn--", "amdgcn"])
def test_another_system_is_rewritten_but_not_built(triple, target):
    text = f'; not "{triple}"\n' + fault("opt_changes_triple.ll").replace("amdgcn-amd-amdpal", triple)
    assert f'target triple = "{triple}"' in opt(text, target=target)
    for optimize in (False, True):
        refused = refusal(given(text, target=target, optimize=optimize).build, "asm")
        assert (refused.code, refused.labels[0].span.position[0]) == ("target", 2)


@pytest.mark.parametrize(
    ("triple", "kept", "target"),
    [
        ("amdgcn-unknown-amdhsa-opencl", "amdgcn-unknown-amdhsa-opencl", "gfx942"),
        ("amdgpu9.0a-amd-amdhsa", "amdgcn-amd-amdhsa", "gfx90a"),
        ("amdgpu11.00-amd-amdpal", "amdgcn-amd-amdpal", "gfx1100"),
        ("amdgpu11-amd-amdhsa", "amdgcn-amd-amdhsa", "gfx11-generic"),
        ("amdgpu10.3-amd-amdhsa", "amdgcn-amd-amdhsa", "gfx10-3-generic"),
    ],
)
def test_what_opt_writes_is_for_the_same_target(triple, kept, target):
    text = f'target triple = "{triple}"\n{PLAIN}'
    assert f'target triple = "{kept}"' in opt(text)
    assert given(text).target == given(opt(text)).target == target


def test_a_triple_and_a_function_that_disagree_are_two_targets():
    text = 'target triple = "amdgpu9.42-amd-amdhsa"\n' + KERNEL.format('"target-cpu"="gfx90a"')
    text += PLAIN.replace("@k", "@other")
    assert "gfx90a, gfx942" in refusal(given(text).build, "hsaco").message
    assert given(text, target="gfx942").build("hsaco")


@pytest.mark.parametrize(
    ("old", "new", "differing"),
    [
        ("-m:e", "", None),
        ("p8:128:128:128:48", "p8:128:128", None),
        ("-p9:192:256:256:32", "", None),
        ("-p3:32:32", "", "ptr addrspace(3)"),
        ("p1:64:64", "p1:64:64:64:32", "ptr addrspace(1)"),
        ("-i64:64", "", "i64"),
        ("-i64:64", "-i64:64-a:64", "{ i8 }"),
    ],
)
def test_a_layout_is_kept_by_opt_and_built_only_if_it_means_the_same(old, new, differing):
    layout = toolchain.device_layout().replace(old, new)
    code = PLAIN.replace("%p) ", "%p, i64 %n, ptr addrspace(3) %lds, ptr addrspace(8) %r) ")
    text = f'target datalayout = "{layout}"\n{code}'
    assert layout != toolchain.device_layout() and f'"{layout}"' in opt(text, target="gfx942")
    if differing:
        assert f"`{differing}`" in refusal(given(text).build, "hsaco").message
    else:
        assert given(text).build("hsaco") == given(code).build("hsaco")


def test_bitcode_without_a_layout_gets_amdgpus():
    text = f'target triple = "amdgcn-amd-amdhsa"\n{PLAIN.replace("%p) ", "%p, i64 %n) ")}'
    assert given(tool("llvm-as-22", "-o", "-", given=text.encode())).build("hsaco") == given(text).build("hsaco")


def test_big_endian_is_refused():
    assert "big-endian" in refusal(opt, f'target datalayout = "E-A5"\n{PLAIN}').message


def test_only_a_module_flag_gives_the_version():
    text = PLAIN + '!notes = !{!0}\n!0 = !{i32 1, !"amdhsa_code_object_version", i32 400}'
    assert given(text).build("hsaco") == given(PLAIN).build("hsaco")
    assert given(text, code_object_version=5).build("hsaco") == given(PLAIN, code_object_version=5).build("hsaco")


def test_no_comment_string_or_name_chooses_the_target():
    text = r"""; "target-cpu"="gfx90a"
    /* target triple = "amdgpu9.50-amd-amdhsa"
    define void @"f #0"() { */
    %"@g(amdgpu_kernel" = type { i32 }
    @text = constant [24 x i8] c" \22target-cpu\22=\22gfx90a\22  "
    define %"@g(amdgpu_kernel" @"f #0"() "note"=" \22target-cpu\22=\22gfx90a\22 optnone " "target-cpu"="gfx1100" {
      ret %"@g(amdgpu_kernel" zeroinitializer
    }"""
    read = given(text, target="gfx1101", optimize=True)
    assert read.named_target == "gfx1100"
    assert [each.labels[0].span.position[0] for each in read.target_remarks] == [6]
    assert b' optnone "' in read.build("llvm")
    assert [(each.name, each.span.position[0]) for each in given(text).subject().functions] == [("f #0", 6)]


@pytest.mark.parametrize(
    ("lines", "is_tritons"),
    [
        ("@global_smem = external addrspace(3) global [0 x i8]", True),
        ("@global_smem = external addrspace(1) global i32", False),
        ('@global_smem = external addrspace(3) global [0 x i8]\n!llvm.ident = !{!0}\n!0 = !{!"clang"}', False),
    ],
)
def test_a_name_alone_does_not_make_a_file_tritons(lines, is_tritons):
    assert given(f"{lines}\n{PLAIN}").llvm.is_from_triton == is_tritons
