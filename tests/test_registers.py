"""What the frontend says of operands: by example, and against LLVM's machine IR and its analyzer."""

import itertools
import random
import re
import time
from contextlib import suppress

import pytest
from test_instructions import CRASHES_THE_ANALYZER, encodings

from loomlog.backend.analysis import BUNDLED
from loomlog.backend.analysis.folder import copy_bundled
from loomlog.diagnostics import LoomlogError, Source
from loomlog.files import read_source
from loomlog.frontend.assembly import parse
from loomlog.frontend.llvm.spellings import for_llvm_22
from support.driver import refusal
from support.instruction_sweep import REGISTER, accepted, analyzer_uses, every_instruction, vector_encodings
from support.machine import loomlog
from support.machine_ir import compiled
from support.needs import IS_FULL_SWEEP, SHARED, kernel_names, share, shared
from support.operand_facts import stated
from support.targets import TARGETS
from support.unusual_kernels import unusual_kernels

MODELS = ("gfx900", "gfx1010", *TARGETS)
WAVE64 = "-mattr=+wavefrontsize64"


def one(line, target="gfx942"):
    (said,) = stated(f"s_nop 0\n{line}", target)[1:]
    return said


def named(registers):
    return " ".join(sorted(registers - {"exec_lo", "exec_hi"}))


@pytest.mark.parametrize(
    ("target", "line", "reads", "writes", "kept"),
    [
        ("gfx942", "V_ADD_F32 v[ 3 ], -|v [4 : 4]|, abs(v010)", "v10 v4", "v3", ""),
        ("gfx942", "v_add_f32 v[010] -v1 neg(s[0x10])", "s16 v1", "v8", ""),
        ("gfx942", "v_accvgpr_read_b32 v0, acc[1]", "a1", "v0", ""),
        ("gfx942", "s_mov_b64 [s0, s1], [vcc_lo,vcc_hi]", "vcc_hi vcc_lo", "s0 s1", ""),
        ("gfx942", "s_add_u32 ttmp9, 0, s2.b@rel32@lo+4", "", "scc ttmp9", ""),
        ("gfx942", "v_mov_b32 v0, vccz", "vcc_hi vcc_lo", "v0", ""),
        ("gfx942", "v_mov_b32 v0, scc", "scc", "v0", ""),
        ("gfx90a", "global_load_dword a16, v[2:3], off scc", "v2 v3", "a16", ""),
        ("gfx942", "v_cmp_eq_u32 s0, v1", "s0 v1", "vcc_hi vcc_lo", ""),
        ("gfx942", "v_cmp_eq_u32 s[0:1], v1x, v1", "v1", "s0 s1", ""),
        ("gfx1100", "v_cndmask_b32 v0, v1, v2", "v1 v2 vcc_lo", "v0", ""),
        ("gfx1100", "v_add_f16 v0.h, v1.l, v2.h", "v1 v2", "v0", "v0"),
        ("gfx1030", "v_cvt_f16_f32 v0, v1", "v1", "v0", "v0"),
        ("gfx1030", "v_cvt_f32_f16 v0, v1", "v1", "v0", ""),
        ("gfx1030", "v_pk_add_f16 v0, v1, v1", "v1", "v0", ""),
        ("gfx942", "v_cvt_f16_f32 v0, v1", "v1", "v0", ""),
        ("gfx942", "v_mov_b32 v0, v1 quad_perm:[1,0,3,2]", "v1", "v0", "v0"),
        ("gfx942", "v_mov_b32_sdwa v0, sext(v1) dst_sel:WORD_1", "v1", "v0", "v0"),
        ("gfx942", "v_mov_b32_sdwa v0, v1 dst_sel:WORD_1 dst_unused:UNUSED_PAD", "v1", "v0", ""),
        ("gfx942", "v_cmp_eq_u32_sdwa s[0:1], v1, v2 src0_sel:BYTE_0", "v1 v2", "s0 s1", ""),
        ("gfx942", "ds_read_u16_d16_hi v0, v1", "v1", "v0", "v0"),
        ("gfx942", "s_cmov_b32 s0, s1", "s1 scc", "s0", "s0"),
        ("gfx942", "buffer_load_dword v4, s[0:3], 0, offen, lds", "m0 s0 s1 s2 s3 v4", "", ""),
        ("gfx942", "buffer_atomic_cmpswap v[0:1], off, s[0:3], 0 sc0", "s0 s1 s2 s3 v0 v1", "v0", ""),
        ("gfx942", "buffer_atomic_cmpswap v[0:1], off, s[0:3], 0 sc1", "s0 s1 s2 s3 v0 v1", "", ""),
        ("gfx1030", "image_atomic_add v0, v1, s[0:7] dmask:1 dim:1D a16", "s0 s1 s2 s3 s4 s5 s6 s7 v0 v1", "", ""),
        ("gfx1100", "v_dual_mov_b32 v0, v1 :: v_dual_fmac_f32 v3, v2, v4", "v1 v2 v3 v4", "v0 v3", ""),
        ("gfx1201", "s_wait_loadcnt 0", "", "", ""),
    ],
)
def test_the_ways_to_write_an_operand(target, line, reads, writes, kept):
    said = one(line, target)
    assert (named(said.reads), named(said.writes), named(said.kept), said.unknown) == (reads, writes, kept, set())
    assert line in accepted(["v1x = 1", line], target)


@pytest.mark.parametrize(
    ("line", "immediates", "numbers"),
    [
        ("s_waitcnt 0xC07F", {0: 0xC07F}, {}),
        ("s_waitcnt (0b11)", {0: 3}, {}),
        ("s_waitcnt_vscnt null, 010", {1: 8}, {}),
        ("v_add3_u32 v0, -1, 0xffffffffffffffff, 7ull", {1: -1, 2: -1, 3: 7}, {}),
        ("v_fma_f32 v0, 1.0, 1e-3, neg(1)", {}, {}),
        ("v_add3_u32 v0, 1 + 2, ~1, 0x10000000000000000", {}, {}),
        ("v_dual_mov_b32 v0, 1 :: v_dual_mov_b32 v1, 2", {1: 1, 3: 2}, {}),
        ("s_waitcnt vmcnt (1) & lgkmcnt( 0x2 ), expcnt_sat(99)", {}, {"vmcnt": 1, "lgkmcnt": 2, "expcnt_sat": 99}),
        ("s_waitcnt vmcnt(1)lgkmcnt(2)", {}, {"vmcnt": 1, "lgkmcnt": 2}),
        ("s_setreg_imm32_b32 hwreg(26, 0, 2), 1", {1: 1}, {"hwreg": 26}),
        ("ds_read2_b32 v[0:1], v2 offset0 : 4 offset1:8 * 2", {}, {"offset0": 4}),
        ("global_load_dword v0, v[0:1], off offset:-16", {}, {"offset": -16}),
    ],
)
def test_numbers(line, immediates, numbers):
    said = one(line)
    assert (said.immediates, said.numbers, said.unknown) == (immediates, numbers, set())


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("global_load_dword v0, v1, s[2:3] sc0 nt sc1", "nt sc0 sc1"),
        ("flat_store_b32 v[0:1], v2 th:TH_STORE_NT scope : SCOPE_DEV", "SCOPE_DEV TH_STORE_NT scope th"),
        ("s_getreg_b32 m0, hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2)", "HW_REG_WAVE_SCHED_MODE hwreg"),
        ("v_dual_mov_b32 v0, ttmp9 :: v_dual_mov_b32 v1, s3", ""),
    ],
)
def test_modifiers(line, words):
    assert named(one(line).modifiers) == words


@pytest.mark.parametrize(
    ("line", "reason", "reads"),
    [
        ("v_frobnicate_b32 v0, s[2:3]", "unlisted", "s2 s3 v0"),
        ("s_foo", "unlisted", ""),
        (".long 0xbf800000", "unlisted", ""),
        ("v_dual_mov_b32 v0, v1 :: v_frobnicate v3", "unlisted", "v1 v3"),
        ("v_add_u32 v0, v[base + 1], v2", "symbolic", "v2"),
        ("v_mov_b32 result, v2", "symbolic", "v2"),
        ("s_mov_b64 s[0:1], [s2, s[n]]", "symbolic", "s2"),
        ("v_mov_b32 v0, v[0:999999999]", "symbolic", ""),
        ("s_waitcnt vmcnt(N)", "symbolic", ""),
        ("s_waitcnt lgkmcnt(1 + 1)", "symbolic", ""),
        ("s_waitcnt_vscnt null, n", "symbolic", ""),
        ("s_wait_loadcnt 4 - 1", "symbolic", ""),
        ("v_movrels_b32 v0, v1", "indexed", "m0 v1"),
        ("s_set_gpr_idx_on s0, gpr_idx(SRC0)", "indexed", "m0 s0"),
        ("scratch_load_block v[0:31], off, s0", "indexed", "flat_scratch_hi flat_scratch_lo m0 s0"),
    ],
)
def test_what_is_not_known_is_said(line, reason, reads):
    said = one(line)
    assert (said.unknown, named(said.reads)) == ({reason}, reads)


def test_the_wave_size_decides_how_wide_a_mask_is():
    def widths(text):
        return [len(each.reads) for each in stated(text, "gfx1100") if each.text.startswith("s_cbranch")]

    def kernel(name, is_wave32):
        descriptor = f".amdhsa_kernel {name}\n.amdhsa_wavefront_size32 {is_wave32}\n.end_amdhsa_kernel\n"
        return f"{name}: s_cbranch_vccz {name}\ns_endpgm\n{descriptor}"

    callee = ".type f,@function\nf: s_cbranch_execz f\ns_endpgm\n"
    assert widths(callee) == [1]
    assert widths(callee + "s_mov_b64 exec, -1\ns_endpgm") == [2]
    assert widths(callee + kernel("wide", 0) + kernel("narrow", 1)) == [2, 2, 1]


def test_no_operands_give_a_traceback():
    parts = [*"vsal07[]():,-|.'é²\\ ", "ttmp", "0x", "9" * 12, "::", "vcc", "abs(", "vmcnt", "null", "e+"]
    chosen = random.Random(0)
    lines = [
        f"{opcode} {''.join(chosen.choices(parts, k=chosen.randint(0, 9)))}".replace(" :", " ,:")
        for opcode in ("v_mov_b32", "s_waitcnt", "image_bvh8_intersect_ray", "s_atomic_cmpswap glc,") * 1500
    ]
    assert len(stated("\n".join(lines), "gfx1201")) == len(lines)


@pytest.mark.parametrize("part", ["v[", "(", "[v1,", "x(", "x:", "x:(", "x:[", "-", "9", " ", "v1 ", "::", "abs "])
def test_long_operands_take_linear_time(part):
    start = time.process_time()
    one(f"v_mov_b32 v0, {part * 50_000}x")
    assert time.process_time() - start < 2


def edited(folder, old, new):
    copy_bundled(folder)
    table = folder / "tables/register_form.facts"
    assert table.read_text().count(old) == 1
    table.write_text(table.read_text().replace(old, new))
    listing = parse(Source("test.s", "v_readlane_b32 s0, v1, 0"), "gfx942")
    listing.rules_folder = folder
    return listing.observe({"register_write"}).rows["register_write"]


def test_an_edited_table_takes_effect(tmp_path):
    rows = edited(tmp_path, "v_readlane\t-\twrite\t-\t-", "v_readlane\t-\tread write\t-\tm0")
    assert [register for _, register in rows] == ["v1", "m0"]


@pytest.mark.parametrize(("new", "message"), [("\twrit\t", "unknown role `writ`"), ("\t", "expected 5 columns")])
def test_a_bad_row_is_refused(tmp_path, new, message):
    assert message in refusal(edited, tmp_path, "v_readlane\t-\twrite\t", f"v_readlane\t-{new}").message


def test_every_family_has_a_form_and_every_form_a_family():
    def table(name):
        return [line.split("\t") for line in (BUNDLED / f"tables/{name}.facts").read_text().splitlines()]

    families = {family for _, family, _ in table("instruction_family")}
    assert {name for name, traits, *_ in table("register_form") if " " in name and traits == "-"} == families
    assert {name for name, *_ in table("register_form") if " " in name} == families


# Where LLVM's operands are not what the instruction does: its mnemonic, the register, and why.
NOT_AS_LLVM_SAYS = [
    (r"(buffer|image|s|s_buffer)_atomic_f?cmpswap.*", r"writes [vs]\d+", "only the low half comes back"),
    (r"image_atomic_.*", r"writes v\d+", "LLVM has a result also where none is asked for"),
    (r"[sv]_movrel.*|v_swaprel.*|s_cbranch_(._fork|join)", r".*", "they pick registers at run time"),
    (r"s_set_gpr_idx_.*", r"writes m0", "they keep the index in it"),
    (r"s_subvector_loop_.*", r"(reads|writes) (s\d+|exec_..)", "they save a half of exec in their operand"),
    (r"s_setvskip", r"writes scc", "it only shares the encoding of comparisons"),
    (r"v_pk_fmac_f16.*|v_cvt_pkaccum_.*", r"reads v\d+", "LLVM does not tie their accumulator"),
    (r"s_sendmsg.*|ds_nop|v_(nop|illegal|pipeflush|clrexcp).*", r"reads exec_..", "they have no lanes"),
]


def unexplained(said, reads, writes, maybe_read, among=None):
    """LLVM does not tell a source from a register that is partly kept."""
    differences = {f"reads {each}" for each in (said.reads - reads - maybe_read) | (reads - said.reads - said.kept)}
    differences |= {f"reads {each}" for each in maybe_read - said.reads - said.kept}
    differences |= {f"writes {each}" for each in said.writes ^ writes}
    excused = [what for opcode, what, _ in NOT_AS_LLVM_SAYS if re.fullmatch(opcode, said.text.split()[0])]
    return [
        (said.text, each)
        for each in sorted(differences)
        if (among is None or each.split()[1] in among) and not any(re.fullmatch(what, each) for what in excused)
    ]


def compare_with_machine_ir(text, target, *flags):
    """Returns how many instructions it compared, which is none if LLVM cannot compile the text for this target."""
    assembly, uses = compiled(text, target, *flags) or ("s_endpgm", None)
    lines = [each for each in stated(assembly, target) if not each.is_inline]
    is_wave32 = target.startswith("gfx1") and WAVE64 not in flags
    differences = []
    for said, (opcode, reads, writes, tied) in zip(lines, uses, strict=True) if uses else ():
        assert said.unknown <= {"indexed"}, said.text
        for registers in (reads, writes) if is_wave32 else ():  # LLVM often names the whole of a mask
            registers -= {f"{mask}_hi" for mask in ("exec", "vcc") if f"{mask}_hi" not in said.text}
        if "_indirect_" not in opcode:  # a move that the `s_set_gpr_idx_on` before it redirects
            differences += unexplained(said, reads, writes, tied)
        assert said.kept & said.reads <= reads | tied, said.text
    assert differences == []
    return len(uses or ())


@pytest.mark.parametrize("build", [*MODELS, f"gfx1030 {WAVE64}", f"gfx1100 {WAVE64}", f"gfx1201 {WAVE64}"])
def test_unusual_instructions_against_the_machine_ir(build):
    target, *flags = build.split()
    assert compare_with_machine_ir(unusual_kernels(target), target, *flags) > 500


def corpus(*patterns):
    paths = sorted(path for pattern in patterns for path in (SHARED / "corpus").glob(pattern))
    return [str(path.relative_to(SHARED / "corpus")) for path in paths] or ["absent"]


SOURCES = corpus("llvm/*.ll", "traced/*/*.llir", "triton-cache/*/*.llir")


@pytest.mark.parametrize("target", share(MODELS, 2))
def test_the_corpus_against_the_machine_ir(target, record_property):
    """Unless the sweep is full, each target takes its own share of the files."""
    share = slice(None) if IS_FULL_SWEEP else slice(MODELS.index(target), None, len(MODELS))
    texts = []
    for name in SOURCES[share] or SOURCES:
        with suppress(LoomlogError):  # LLVM 22 lacks the asynchronous copies
            texts.append(for_llvm_22(read_source(shared(f"corpus/{name}"))))
    for name in kernel_names()[share][: None if IS_FULL_SWEEP else 1]:
        path = shared(f"corpus/kernels/{name}.mlir")
        texts.append(loomlog("build", path, "--target", target, "--emit", "llvm", "-o", "-").stdout)
    counts = [compare_with_machine_ir(text, target) for text in texts]
    record_property("compared", (sum(map(bool, counts)), len(counts), sum(counts)))
    assert sum(map(bool, counts)) > len(counts) / 3


def test_all_of_the_corpus_assembly_is_known():
    names = corpus("traced/*/*.amdgcn", "triton-cache/*/*.amdgcn")
    said = [each for name in names for each in stated(shared(f"corpus/{name}").read_text())]
    assert said and [each.text for each in said if each.unknown] == []


@pytest.mark.parametrize("target", [*MODELS, "gfx908", "gfx1150"] if IS_FULL_SWEEP else ["gfx950", "gfx1201"])
def test_every_instruction_against_the_analyzer(target, record_property):
    """The analyzer sees no implicit use of m0. The machine IR does."""
    lines = stated("\n".join(every_instruction(itertools.chain(encodings(), vector_encodings()), target)), target)
    assert len(lines) > 1800 and [each.text for each in lines if each.unknown - {"indexed"}] == []
    lines = [each for each in lines if not CRASHES_THE_ANALYZER.match(each.text)]
    ends = [{f"{file}{n}" for file, *numbers in REGISTER.findall(each.text) for n in numbers if n} for each in lines]
    probed = [sorted({*registers, "vcc_lo", "exec_lo", "scc"}) for registers in ends]
    cases = [(each.text, register) for each, registers in zip(lines, probed, strict=True) for register in registers]
    answers, differences = analyzer_uses(cases, target), []
    for said, registers in zip(lines, probed, strict=True):
        found = {register: next(answers) for register in registers}
        reads, writes = ({each for each in found if found[each][column]} for column in (0, 1))
        if "exec_lo" in writes:  # that holds up every probe of a vector register
            writes = {each for each in writes if not re.fullmatch(r"v\d+", each)}
        differences += unexplained(said, reads, writes, set(), among=found)
    record_property("compared", (len(lines), len(cases)))
    assert differences == []
