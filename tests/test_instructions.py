"""The instruction tables and the resource rules, against LLVM's own tools."""

import itertools
import re
import subprocess
from functools import cache

import pytest

from support import machine
from support.machine import instructions, llc, loomlog, report
from support.needs import SHARED, share, shared, tool
from support.targets import TARGETS

CORPUS = sorted(path.name for path in (SHARED / "corpus/llvm").glob("*.ll")) or ["absent"]
ASYNCHRONOUS = ("triton3.9-flash_attention-gfx950.ll", "triton3.9-matmul-gfx950.ll")  # LLVM 22 lacks their intrinsics

# Where llvm-mca's may-load and may-store are not what the instruction does, and what it does.
NOT_AS_THE_ANALYZER_SAYS = {
    r"s_wait.*|s_sleep.*": (set(), "LLVM marks some waits as accesses, to keep them in their place"),
    r"ds_gws_.*": (set(), "they change a semaphore, which LLVM models as memory"),
    r"ds_.*_gs_reg_rtn": (set(), "they change a stream-out register"),
    r"s_wakeup": (set(), "it acts on other waves"),
    r"exp|export": (set(), "they send values to the graphics pipeline"),
    r"s_prefetch_inst.*": (set(), "they fetch code"),
    r"s_(buffer_)?prefetch_data.*": ({"read"}, "a hint writes nothing"),
}
CRASHES_THE_ANALYZER = re.compile(r"t?buffer_load\w*_d16")  # llvm-mca 22 corrupts its heap on their tied operand


def disagreements(said, target):
    said = [each for each in said if not CRASHES_THE_ANALYZER.match(each.opcode)]
    found = {}
    for each, kinds in zip(said, machine.analyzer_kinds([each.text for each in said], target), strict=True):
        excepted = (
            does for pattern, (does, _) in NOT_AS_THE_ANALYZER_SAYS.items() if re.fullmatch(pattern, each.opcode)
        )
        if set(each.moves) != next(excepted, kinds):
            found[each.text] = (set(each.moves), kinds)
    return found


def encodings():
    """Every opcode field of the scalar and memory encodings, and of most vector ones, with operands of zero."""
    memory = {0x30: [0], 0x31: [0, 0x4000, 0x8000, 0xC000], 0x34: [0x101, 0x4001, 0x8001, 0xC001], 0x36: [0], 0x3E: [0]}
    memory |= {
        0x37: [0, 0x4000, 0x8000, 0x2000, 0x6000, 0xA000],
        0x38: [0],
        0x3A: [0, 0x8000],
        0x3C: [0x1100, 0x1101, 0x1300],
    }
    memory |= {
        0x3B: [0x7C, 0x407C, 0x807C, 0xC07C],
        0x3D: list(range(0, 0x10000, 0x2000)),
        0x39: [0, 0x4000, 0x8000, 0xC000],
    }
    memory |= {0x32: [0], 0x33: [0], 0x35: [0]}
    for encoding, lows in memory.items():
        seconds = (0, 0x7F0000, 0x7C0000, 0x7D0000) if encoding == 0x37 else (0,)
        for field, low, second in itertools.product(range(1024), lows, seconds):
            yield encoding << 26 | field << 16 | low, second, 0
    for field in range(384):
        yield field << 23, 0, 0
    for field, (base, shift) in itertools.product(range(128), [(0xBE800000, 8), (0xBF000000, 16), (0xBF800000, 16)]):
        yield base | field << shift, 0, 0


@cache
def swept(target):
    """One line for each mnemonic that the disassembler knows and the assembler takes back, with its modifiers."""
    lines = list(dict.fromkeys(machine.disassembled(encodings(), target)))
    command = ["llvm-mc-22", f"-triple={machine.TRIPLE}", f"-mcpu={target}"]
    errors = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True).stderr
    refused = {int(number) for number in re.findall(r"<stdin>:(\d+):\d+: error", errors)}
    taken = (line.split() for number, line in enumerate(lines, 1) if number not in refused)
    chosen = {(words[0], "lds" in words, "gds" in words): " ".join(words) for words in taken}
    return instructions("\n".join(chosen.values()), target)


@pytest.mark.parametrize("target", share([*TARGETS, "gfx908", "gfx1010"], 4, 1))
def test_every_instruction_is_memory_just_where_llvm_says(target):
    said = swept(target)
    prefixes = {"_".join(each.opcode.split("_")[:2]) for each in said}
    spaces, verbs = ("global", "flat", "buffer"), ("load", "store", "atomic")
    assert prefixes >= {
        *map("_".join, itertools.product(spaces, verbs)),
        "s_load",
        "ds_add",
        "ds_bpermute",
        "s_sendmsg",
    }
    assert [each.text for each in said if each.kind == "unclassified"] == []
    assert disagreements(said, target) == {}


@pytest.mark.parametrize("target", TARGETS)
def test_only_descriptors_and_masks_leave_a_width_unknown(target):
    decided_at_run_time = r".*_format_.*|image_.*|.*_block|.*prefetch.*|l?ds_(direct|param|bvh)_.*"
    for each in swept(target):
        if each.moves:
            assert (None in each.moves.values()) == bool(re.fullmatch(decided_at_run_time, each.opcode)), each.text


def widths_kernel(target):
    """Accesses of every width in every space. Most are volatile, so that each stays an instruction."""
    types = ["i8", "i16", "i32", "i64", "<3 x i32>", "<4 x i32>"]
    pointers = {"g": "ptr addrspace(1)", "f": "ptr", "l": "ptr addrspace(3)", "p": "ptr addrspace(5)"}
    number, body = itertools.count(), []
    for (name, pointer), type in itertools.product(pointers.items(), types):
        value = f"%v{next(number)}"
        body.append(f"{value} = load volatile {type}, {pointer} %{name}, align 16")
        body.append(f"store volatile {type} {value}, {pointer} %{name}, align 16")
    for name, type in itertools.product("gfl", ("i32", "i64")):
        address, scope = f"{pointers[name]} %{name}", 'syncscope("agent") monotonic'
        for verb in ("add", "xchg", "umax"):
            body.append(f"%v{next(number)} = atomicrmw {verb} {address}, {type} 3 {scope}")
        body.append(f"%v{next(number)} = cmpxchg {address}, {type} 3, {type} 4 {scope} monotonic")
    for type in ("i8", "i16", "i32", "<2 x i32>", "<3 x i32>", "<4 x i32>"):
        value, place = f"%v{next(number)}", "ptr addrspace(8) %r, i32 %x, i32 0, i32 -2147483648"
        body.append(f"{value} = call {type} @llvm.amdgcn.raw.ptr.buffer.load({place})")
        body.append(f"call void @llvm.amdgcn.raw.ptr.buffer.store({type} {value}, {place})")
    for type in ("i32", "<2 x i32>", "<4 x i32>", "<8 x i32>", "<16 x i32>"):
        value, offset = f"%v{next(number)}", f"%v{next(number)}"
        body.append(f"{offset} = getelementptr [99 x i64], ptr addrspace(4) %c, i32 {len(body)}")
        body.append(f"{value} = load {type}, ptr addrspace(4) {offset}, align 64")
        body.append(f"store volatile {type} {value}, ptr addrspace(1) %g, align 64")
    for type in ("i32", "i64"):
        first, second, offset = (f"%v{next(number)}" for _ in range(3))
        body.append(f"{offset} = getelementptr {type}, ptr addrspace(3) %l, i32 9")
        body += [f"{first} = load {type}, ptr addrspace(3) %l", f"{second} = load {type}, ptr addrspace(3) {offset}"]
        body += [f"store {type} {second}, ptr addrspace(3) %l", f"store {type} {first}, ptr addrspace(3) {offset}"]
        body.append("call void @llvm.amdgcn.s.barrier()")
    if target in ("gfx90a", "gfx942", "gfx950", "gfx1030"):
        for size in (1, 2, 4, 12, 16)[: 5 if target == "gfx950" else 3]:
            place = f"ptr addrspace(3) null, i32 {size}, i32 %x, i32 0, i32 0, i32 0"
            body.append(f"call void @llvm.amdgcn.raw.ptr.buffer.load.lds(ptr addrspace(8) %r, {place})")
    arguments = [f"{pointer} %{name}" for name, pointer in pointers.items()]
    arguments += ["ptr addrspace(8) inreg %r", "ptr addrspace(4) inreg %c", "i32 %x"]
    return "\n".join([f"define void @widths({', '.join(arguments)}) {{", *body, "ret void", "}"])


def width_differences(text, target, said):
    """The one exception: LLVM 22 records every write of an LDS DMA as 4 bytes, also where it reads 12 or 16."""
    accesses = [each for each in said if each.moves]
    operands = machine.machine_ir_accesses(text, target)
    return [
        (each.text, each.moves, opcode, moves)
        for each, (opcode, moves) in zip(accesses, operands, strict=True)
        if each.moves != moves | ({"write": max(4, moves["read"])} if "_LDS_" in opcode else {})
    ]


@pytest.mark.parametrize("target", TARGETS)
def test_widths_are_those_of_the_machine_ir(target):
    text = widths_kernel(target)
    said = instructions(llc(text, target).decode())
    assert {size for each in said for size in each.moves.values()} == {1, 2, 4, 8, 12, 16, 32, 64}
    assert width_differences(text, target, said) == []


NOTE_KEYS = {
    "vgprs": ".vgpr_count",
    "sgprs": ".sgpr_count",
    "agprs": ".agpr_count",
    "lds_bytes": ".group_segment_fixed_size",
    "scratch_bytes": ".private_segment_fixed_size",
    "vgpr_spills": ".vgpr_spill_count",
    "sgpr_spills": ".sgpr_spill_count",
    "kernarg_bytes": ".kernarg_segment_size",
    "wave_size": ".wavefront_size",
    "workgroup_size": ".max_flat_workgroup_size",
}


def assert_as_in_the_note(kernels, code_object):
    noted = machine.note(code_object)
    found = {kernel["name"]: kernel["machine"] for kernel in kernels if kernel["name"] in noted}
    assert found.keys() == noted.keys()
    for name, figures in found.items():
        assert {key: figures.get(key) for key in NOTE_KEYS} == {
            key: noted[name].get(NOTE_KEYS[key]) for key in NOTE_KEYS
        }
        assert figures["spills"] == noted[name][".vgpr_spill_count"] + noted[name][".sgpr_spill_count"]


def loop_depths(assembly):
    """The depth that LLVM's comments give to each instruction."""
    depths, depth = [], 0
    for line in assembly.splitlines():
        depth = 0 if re.match(r"\.LBB|; %bb", line) else depth
        if found := re.search(r"(?:in Loop: Header=\w+|Loop Header:) Depth=(\d+)", line):
            depth = int(found[1])
        depths += [depth] if re.match(r"\t[a-z]+_", line) else []
    return depths


@pytest.mark.parametrize("name", share(sorted(set(CORPUS) - set(ASYNCHRONOUS)), 4))
def test_the_corpus_against_the_analyzer_the_machine_ir_and_the_note(name, tmp_path):
    path, target = shared(f"corpus/llvm/{name}"), re.search(r"gfx\w+", name)[0]
    optimized = loomlog("build", path, "--target", target, "--emit", "llvm", "-o", "-").stdout
    assembly = llc(optimized, target).decode()
    said = instructions(assembly)
    assert [each.text for each in said if each.kind == "unclassified"] == []
    assert disagreements(said, target) == {}
    # LLVM adds the loads that stand in for preloaded arguments after the machine IR is printed.
    prologue = [each.opcode for each in said].index("s_branch") if re.search("preload_length [1-9]", assembly) else 0
    assert width_differences(optimized, target, said[prologue:]) == []
    for each, depth in zip(said, loop_depths(assembly), strict=True):
        assert each.depth == (depth if each.moves else None), each.text

    assemble = ["llvm-mc-22", f"-triple={machine.TRIPLE}", f"-mcpu={target}", "-filetype=obj", "-o", tmp_path / "k.o"]
    tool(*assemble, given=assembly.encode())
    kernels = report("-", "--lang", "asm", given=assembly)
    assert_as_in_the_note(kernels, tmp_path / "k.o")
    symbols = tool("llvm-readelf-22", "--symbols", tmp_path / "k.o").decode()
    sizes = {name: int(size) for size, name in re.findall(r"(\d+) FUNC .* (\S+)", symbols)}
    error = 0 if target.startswith("gfx9") else 64  # on RDNA, LLVM's count may miss the padding before a loop
    assert {each["name"]: each["machine"]["code_bytes"] for each in kernels} == pytest.approx(sizes, abs=error)


@pytest.mark.parametrize(
    "name",
    [
        "llvm/hip-buffer_accumulate-gfx942-O0.ll",
        "llvm/triton3.9-matmul-gfx1100.ll",
        "witnesses/clock.ll",
        "kernels/gemm.mlir",
    ],
)
def test_a_source_has_the_figures_of_what_build_writes(name, tmp_path):
    path, flags = shared(f"corpus/{name}"), [] if "gfx" in name else ["--target", "gfx1201"]
    loomlog("build", path, *flags, "-o", tmp_path / "k.hsaco")
    loomlog("build", path, *flags, "--emit", "asm", "-o", tmp_path / "k.s")
    kernels = [kernel for kernel in report(path, *flags) if "machine" in kernel]
    assert_as_in_the_note(kernels, tmp_path / "k.hsaco")
    assert [(each["name"], each["target"], each["machine"]) for each in report(tmp_path / "k.s")] == [
        (each["name"], each["target"], each["machine"]) for each in kernels
    ]
