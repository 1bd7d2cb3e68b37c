"""A line for every instruction of a processor, and the registers that llvm-mca takes it to read and write."""

import itertools
import json
import re
import subprocess

from support.machine import TRIPLE, disassembled
from support.needs import tool

REGISTER = re.compile(r"(?<![\w:])([vsa])(?:(\d+)|\[(\d+):(\d+)\])(?!\w)")
_V2, _V4, _V6 = 0x102, 0x104, 0x106
_SPECIAL = (  # a field of zeros does not give these
    "v_mfma_scale_f32_16x16x128_f8f6f4 v[0:3], v[0:7], v[0:7], v[0:3], v0, v0 op_sel_hi:[0,0,0]",
    "image_bvh_intersect_ray v[0:3], v[0:10], s[0:3]",
    "image_bvh_intersect_ray v[0:3], [v0, v0, v[0:2], v[0:2], v[0:2]], s[0:3]",
    "image_bvh8_intersect_ray v[0:9], [v[0:1], v[0:1], v[0:2], v[0:2], v0], s[0:3]",
    "image_bvh_dual_intersect_ray v[0:9], [v[0:1], v[0:1], v[0:2], v[0:2], v[0:1]], s[0:3]",
)
_LATENCY = 24  # longer than any stall for a busy unit
_BATCH = 400  # llvm-mca takes time in the square of the number of latencies that it is given


def vector_encodings():
    """Every opcode field of the vector encodings, with each number of sources."""
    for field in range(64):
        yield field << 25 | _V2, 0
    for field, source in itertools.product(range(256), (0, _V2)):
        yield 0x3F << 25 | field << 9 | source, 0
        yield 0x3E << 25 | field << 17 | source, 0
    sources = (
        0,
        2 | 0x80 << 9,
        _V2,
        _V2 | 2 << 9,
        _V2 | _V4 << 9,
        _V2 | _V4 << 9 | 4 << 18,
        _V2 | _V4 << 9 | _V6 << 18,
    )
    for encoding, field, second in itertools.product((0x33, 0x34, 0x35), range(1024), sources):
        yield encoding << 26 | field << 16, second
        yield encoding << 26 | field << 16 | 0x7E, second
    for first, second in itertools.product((0xCC00, 0xD380), (0x100 | 0x100 << 9 | 0x100 << 18, 0x100 | 0x100 << 9)):
        for field, high in itertools.product(range(128), (0, 1)):
            yield (first | field) << 16 | high << 14, second | 3 * high << 27
    for x, y, second_source in itertools.product(range(16), range(20), (0, 3)):
        if x == 8 or y == 8:  # with a move
            yield 0x32 << 26 | x << 22 | y << 17 | 0x104, 0x105 | second_source << 9 | 8 << 24 | 5 << 17, 0


def _variants(line):
    """What may be another form of it. The assembler sorts them out."""
    opcode, _, operands = line.partition(" ")
    yield line
    if "atomic" in opcode:
        results = ("v0,", "v[0:1],") if opcode.startswith(("flat", "global")) else ("",)
        for modifier, result in itertools.product(("glc", "sc0", "th:TH_ATOMIC_RETURN"), results):
            yield f"{opcode} {result} {operands} {modifier}"
    elif opcode.startswith("buffer_load"):
        yield f"{opcode} {operands.partition(',')[2]} lds"
        yield from (f"{opcode} v[0:{last}], {operands.partition(',')[2]} tfe" for last in range(1, 5))
    elif opcode.endswith("_e32"):
        yield re.sub(r" vcc(_lo)?,|, vcc(_lo)?$", "", line)
        yield f"{opcode[:-4]}_dpp {operands} row_shr:1"
        yield f"{opcode[:-4]}_sdwa {operands}"


def _apart(line):
    """No two operands share a register."""
    counts = {"v": itertools.count(0, 32), "a": itertools.count(0, 32), "s": itertools.count(0, 16)}

    def moved(found):
        first = next(counts[found[1]])
        return f"{found[1]}{first}" if found[2] else f"{found[1]}[{first}:{first + int(found[4]) - int(found[3])}]"

    return line if "::" in line else REGISTER.sub(moved, line)


def accepted(lines, target):
    tool("llvm-mc-22", "--version")
    command = ["llvm-mc-22", f"-triple={TRIPLE}", f"-mcpu={target}"]
    errors = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True).stderr
    refused = {int(number) for number in re.findall(r"<stdin>:(\d+):\d+: error", errors)}
    return [line for number, line in enumerate(lines, 1) if number not in refused]


def _one_of_each(lines):
    def shape(line):
        return line.split()[0], line.count(","), *re.findall(r"\b(?:[gl]ds|glc|sc0|tfe|th|v_dual\w+)\b", line)

    return list({shape(line): line for line in reversed(lines)}.values())


def every_instruction(encodings, target):
    lines = list(dict.fromkeys(map(_apart, dict.fromkeys([*disassembled(encodings, target), *_SPECIAL]))))
    plain = _one_of_each(accepted(lines, target))
    return sorted(_one_of_each(accepted([_apart(each) for line in plain for each in _variants(line)], target)))


def _probe(line, register):
    """If `line` reads the register it is held up by what comes before, and if it writes it, it holds up the next."""
    drain = "v_mov_b32 v255, v255" if re.fullmatch(r"[av]\d+", register) else "s_mov_b32 s101, s101"
    if register == "scc":
        write, read = "s_cmp_eq_u32 0, 0", "s_cselect_b32 s101, 0, 0"
    elif re.fullmatch(r"a\d+", register):
        write, read = f"v_accvgpr_write_b32 {register}, 0", f"v_accvgpr_read_b32 v255, {register}"
    elif re.fullmatch(r"v\d+", register):
        write, read = f"v_mov_b32 {register}, 0", f"v_mov_b32 v255, {register}"
    else:
        write, read = f"s_mov_b32 {register}, 0", f"s_mov_b32 s101, {register}"
    steps = [(_LATENCY, write), (2 * _LATENCY, line), (2 * _LATENCY, read), (1, drain)]
    return "".join(f"# LLVM-MCA-LATENCY {latency}\n{text}\n" for latency, text in steps)


def analyzer_uses(cases, target):
    """For each line and register, whether the line reads it and whether it writes it."""
    flags = [f"-mtriple={TRIPLE}", f"-mcpu={target}", "-iterations=1", "-disable-cb", "--json", "-all-views=0"]
    flags += ["-timeline", "-timeline-max-cycles=0"]
    for start in range(0, len(cases), _BATCH):
        given = "".join(itertools.starmap(_probe, cases[start : start + _BATCH])).encode()
        (region,) = json.loads(tool("llvm-mca-22", *flags, given=given))["CodeRegions"]
        issued = [row["CycleIssued"] for row in region["TimelineView"]["TimelineInfo"]]
        for write, line, read in zip(issued[::4], issued[1::4], issued[2::4], strict=True):
            yield line - write >= _LATENCY - 2, read - line >= 2 * _LATENCY - 2
