"""Register pressure, against the textbook's liveness: sets of registers, iterated over the instructions."""

import json
import random
import re
from collections import defaultdict

import pytest

from loomlog.diagnostics import Source
from loomlog.frontend.assembly import parse
from support.machine import llc, loomlog, report
from support.needs import SHARED, share, shared

COMPILED = sorted(str(path.relative_to(SHARED)) for path in SHARED.glob("corpus/*/*/*.amdgcn")) or ["absent"]


def live_before(takes, gives, successors):
    live = {each: set() for each in takes}
    while True:
        size = sum(map(len, live.values()))
        for each in reversed(takes):
            live[each] = takes[each] | (set().union(*(live[next] for next in successors[each])) - gives[each])
        if size == sum(map(len, live.values())):
            return live


def random_function(chosen, name):
    """Its lines, each with what it takes and gives. Every block is reached, and any may jump back to any other."""
    count, lines = chosen.randint(1, 7), [(f".type {name}_0,@function", (), ())]
    for block in range(count):
        lines.append((f"{name}_{block}:", (), ()))
        for _ in range(chosen.randint(0, 5)):
            x, y, z = (f"v{chosen.randrange(8)}" for _ in range(3))
            a, pair = f"a{chosen.randrange(3)}", chosen.randrange(0, 8, 2)
            choices = [
                (f"v_mov_b32 {x}, 0", (), (x,)),
                (f"v_add_f32 {x}, {y}, {z}", (y, z), (x,)),
                (f"v_fmac_f32 {x}, {y}, {z}", (x, y, z), (x,)),
                (f"v_writelane_b32 {x}, s0, 3", (x,), (x,)),
                (f"v_accvgpr_write_b32 {a}, {y}", (y,), (a,)),
                (f"ds_write_b32 {x}, {a}", (x, a), ()),
                (f"ds_read_b64 v[{pair}:{pair + 1}], {y}", (y,), (f"v{pair}", f"v{pair + 1}")),
                (f"v_cmp_lt_f32 vcc, {y}, {z}", (y, z), ()),
            ]
            lines.append(chosen.choice(choices))
        lines += [(f"s_cbranch_scc1 {name}_{chosen.randrange(count)}", (), ())] * (chosen.random() < 0.7)
    return [*lines, ("s_endpgm", (), ())]


def test_random_functions():
    functions = [random_function(random.Random(seed), f"f{seed}") for seed in range(150)]
    text = "\n".join(line for function in functions for line, _, _ in function)
    found, first = report("-", "--lang", "asm", "--target", "gfx942", given=text), 1
    for lines, kernel in zip(functions, found, strict=True):
        labels = {line[:-1]: at for at, (line, _, _) in enumerate(lines) if line.endswith(":")}
        successors = {at: [at + 1] * (line != "s_endpgm") for at, (line, _, _) in enumerate(lines)}
        for at, (line, _, _) in enumerate(lines):
            successors[at] += [labels[line.split()[1]]] if line.startswith("s_cbranch") else []
        live = live_before(*({at: {*each[side]} for at, each in enumerate(lines)} for side in (1, 2)), successors)
        machine = kernel["machine"]
        assert machine["peak_live_vgprs"] == max(map(len, live.values())), kernel["name"]
        if machine["peak_live_vgprs"]:
            assert len(live[machine["peak"]["line"] - first]) == sum(machine["peak"]["live"].values())
            assert sum(machine["peak"]["live"].values()) == machine["peak_live_vgprs"]
        first += len(lines)
    assert len({each["machine"]["peak_live_vgprs"] for each in found}) > 8


@pytest.mark.parametrize("name", share(COMPILED, 6))
def test_compiled_kernels(name):
    text = shared(name).read_text()
    rows, _ = parse(Source(name, text)).observe(["register_read"])
    ops, takes, gives = defaultdict(list), defaultdict(set), defaultdict(set)
    for op, block in rows["operation"]:
        ops[block].append(op)
    successors = {each: [each + 1] for block, _, _ in rows["block"] for each in (block, *ops[block])}
    for block, _, _ in rows["block"]:
        successors[block + len(ops[block])] = [next for own, next in rows["successor"] if own == block]
    for sets, relations in ((takes, ("register_read", "register_kept")), (gives, ("register_write",))):
        for op, register in (row for relation in relations for row in rows[relation]):
            sets[op] |= {*re.findall(r"^[va]\d+$", register)}
    live = live_before({each: takes[each] for each in successors}, gives, successors)
    (kernel,) = report("-", "--lang", "asm", given=text)
    stated = int(re.search(r"\.vgpr_count: +(\d+)", text)[1])
    assert kernel["machine"]["peak_live_vgprs"] == max(map(len, live.values())) <= stated


def test_an_accumulator_is_charged_to_its_line_in_the_loop():
    text = """.file 1 "k.py"
    k:  .loc 1 2
        v_mov_b32 v1, 0
        v_mov_b32 v2, 0
    again: .loc 1 4
        ds_read_b32 v3, v0
        s_waitcnt lgkmcnt(0)
        .loc 1 5
        v_add_f32 v1, v1, v3
        v_add_f32 v2, v2, v3
        s_cbranch_scc1 again
        ds_write2_b32 v0, v1, v2 offset1:1
        s_endpgm"""
    (kernel,) = report("-", "--lang", "asm", given=text)
    assert kernel["machine"]["peak"] == {
        "line": 9,
        "source": "k.py:5",
        "live": {"k.py:5": 2, "k.py:4": 1, "unknown": 1},
    }


def test_a_spill_warning_stands_at_the_peak(tmp_path):
    loads = [f"%v{line} = load volatile <{8 * line} x i32>, ptr addrspace(1) %p, !dbg !1{line}" for line in (1, 2, 4)]
    stores = [f"store volatile <{8 * line} x i32> %v{line}, ptr addrspace(1) %p, !dbg !15" for line in (4, 2, 1)]
    debug = [f"!1{line} = !DILocation(line: {line}, scope: !2)" for line in (1, 2, 4, 5)]
    head = 'define amdgpu_kernel void @k(ptr addrspace(1) %p) "amdgpu-num-vgpr"="24" !dbg !2 {'
    tail = """!llvm.dbg.cu = !{!0}
        !llvm.module.flags = !{!3}
        !0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: LineTablesOnly)
        !1 = !DIFile(filename: "k.hip", directory: "")
        !2 = distinct !DISubprogram(name: "k", file: !1, type: !DISubroutineType(types: !{}), unit: !0)
        !3 = !{i32 2, !"Debug Info Version", i32 3}"""
    (path := tmp_path / "k.s").write_bytes(
        llc("\n".join([head, *loads, *stores, "ret void }", tail, *debug]), "gfx942")
    )
    (warning,) = json.loads(loomlog("check", path, "--format", "json").stdout)["diagnostics"]
    machine = report(path)[0]["machine"]
    peak, (place, most) = machine["peak"], next(iter(machine["peak"]["live"].items()))
    assert (warning["code"], warning["line"]) == ("spill", peak["line"])
    assert f"most vector registers are live at {peak['source']}: {machine['peak_live_vgprs']}" in warning["notes"]
    assert (place, most) == ("k.hip:4", 32) and "32 of them from k.hip:4" in warning["notes"]
    (first,) = warning["related"]
    assert first["line"] == 1 + next(at for at, line in enumerate(path.read_text().split("\n")) if "Spill" in line)
