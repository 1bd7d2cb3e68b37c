"""Kernels on a grid: where each work-item is, what they share, and how they meet."""

import re
import shlex
import subprocess
import sys

import numpy as np
import pytest

from support.driver import ENGINES, Program, build, errors, fmt, lines_of, lower, marked_line, refusal, unit
from support.grids import examples, source
from support.needs import PROJECT, share, tool
from support.targets import TARGETS

M = "memref<?xi32>"
SHARED = "memref<64xi32, #gpu.address_space<workgroup>>"
OUTLINE = ("--gpu-map-parallel-loops", "--convert-parallel-loops-to-gpu", "--gpu-kernel-outlining")


def kernel(body, arguments=f"%m: {M}", memory="", attributes=""):
    """`%t` is the work-item's id in its workgroup, and `%g` in the grid."""
    return f"""gpu.module @kernels {{ gpu.func @k({arguments}) {memory} kernel attributes {{{attributes}}} {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1 : i32
  %t = gpu.thread_id x
  %g = gpu.global_id x
  {body}
  gpu.return
}} }}"""


@pytest.mark.parametrize("name", examples())
def test_the_examples_equal_numpy(name):
    lowered = lower(source(name))
    assert lower(lowered) == lowered
    assert not errors(lowered)
    for text, on, scale in (
        (lowered, "simulator", 1),
        (source(name), "cpu", 5),
        (lower(source(name), optimize=True), "cpu", 2),
    ):
        values, grid, block, answer = examples(scale)[name]
        saved = Program(text).run(*values, grid=grid, block=block, on=on)
        for key, array in answer.items():
            np.testing.assert_array_equal(saved[key], array)


@pytest.mark.parametrize(
    ("name", "barrier"), [("matmul", 0), ("matmul", 1), ("reduce", 0), ("histogram", 0), ("histogram", 1)]
)
def test_every_barrier_of_the_examples_is_needed(name, barrier):
    parts = source(name).split("gpu.barrier")
    text = "gpu.barrier".join([*parts[:barrier], parts[barrier] + parts[barrier + 1], *parts[barrier + 2 :]])
    values, grid, block, _ = examples()[name]
    found = Program(text).failure(*values, grid=grid, block=block)
    assert found.code == "race"
    assert "two work-items" in found.message
    assert "gpu.barrier" in found.help


@pytest.mark.parametrize("target", share(TARGETS, 2, 1))
def test_one_code_object_has_every_kernel_and_says_how_to_launch_it(target):
    text = "".join(source(name).replace("@kernels", f"@{name}") for name in examples())
    notes = tool("llvm-readelf-22", "--notes", "-", given=build(text, target)).decode()
    described = {re.search(r"\.symbol: +(\w+)\.kd", part)[1]: part for part in notes.split(".args:")[1:]}
    assert list(described) == list(examples())
    assert re.findall(r"value_kind: +(\w+)", described["saxpy"])[:6] == [
        *("by_value", "global_buffer", "by_value", "global_buffer", "by_value", "hidden_block_count_x")
    ]
    assert re.search(r"group_segment_fixed_size: +2048\n", described["matmul"])
    assert re.search(r"max_flat_workgroup_size: +256\n", described["matmul"])
    assert re.search(r"reqd_workgroup_size:\s+- 16\s+- 16\s+- 1\n", described["matmul"])


POSITIONS = [
    *(f"{name} {axis}" for name in ("thread_id", "block_id", "global_id", "block_dim", "grid_dim") for axis in "xyz"),
    *("lane_id", "subgroup_id : index", "subgroup_size : index", "num_subgroups : index"),
]
WHERE = kernel(
    "%y = gpu.global_id y\n%z = gpu.global_id z\n"
    + "".join(
        f"%p{k} = gpu.{op}\n%k{k} = arith.constant {k} : index\n"
        f"memref.store %p{k}, %m[%k{k}, %g, %y, %z] : memref<?x?x?x?xindex>\n"
        for k, op in enumerate(POSITIONS)
    ),
    "%m: memref<?x?x?x?xindex>",
)


@pytest.mark.parametrize("on", ENGINES)
def test_each_work_item_knows_where_it_is(on):
    grid, block = np.array([2, 1, 3]), np.array([5, 4, 2])
    place = np.indices(grid * block)
    blocks, threads = np.divmod(place, block[:, None, None, None])
    member = threads[0] + 5 * threads[1] + 20 * threads[2]
    expected = np.broadcast_arrays(*threads, *blocks, *place, *block, *grid, member % 32, member // 32, 32, 2)
    saved = Program(WHERE).run(np.zeros_like(expected), grid=[*grid], block=[*block], subgroup_size=32, on=on)
    np.testing.assert_array_equal(saved["arg0"], expected)


def shuffle(mode, type):
    return kernel(
        f"""%x = memref.load %m[%g] : memref<?x{type}>
  %y, %valid = gpu.shuffle {mode} %x, %offset, %width : {type} // here
  memref.store %y, %m[%g] : memref<?x{type}>
  memref.store %valid, %ok[%g] : memref<?xi1>""",
        f"%m: memref<?x{type}>, %ok: memref<?xi1>, %offset: i32, %width: i32",
    )


@pytest.mark.parametrize("on", ENGINES)
@pytest.mark.parametrize(("mode", "type"), [("xor", "f32"), ("up", "i8"), ("down", "f64"), ("idx", "vector<3xi16>")])
def test_a_shuffle_stays_within_its_width(mode, type, on):
    program, own = Program(shuffle(mode, type)), np.arange(96) % 48
    data = np.arange(96 * 3).reshape(96, 3) if "vector" in type else np.arange(96)
    for offset, width in ((3, 16), (9, 8)):
        lane = own % width
        wanted = {"xor": lane ^ offset, "up": lane - offset, "down": lane + offset, "idx": lane * 0 + offset}[mode]
        valid = (wanted >= 0) & (wanted < width)
        saved = program.run(data, own < 0, offset, width, grid=2, block=48, subgroup_size=32, on=on)
        np.testing.assert_array_equal(saved["arg0"], data[np.arange(96) + valid * (wanted - lane)])
        np.testing.assert_array_equal(saved["arg1"], valid)


@pytest.mark.parametrize("on", ENGINES)
def test_a_shuffle_needs_the_lanes_that_it_reads(on):
    program, values = Program(shuffle("xor", "i32")), (np.arange(8), np.zeros(8, bool))
    assert "has a width of 65" in program.failure(*values, 1, 65, block=8, on=on).message
    assert "which has no work-item" in program.failure(*values, 8, 16, block=8, on=on).message


WAVE_SUM = kernel(
    f"""%c5 = arith.constant 5 : index
  %c32 = arith.constant 32 : index
  %width = arith.constant 32 : i32
  %x = memref.load %m[%g] : {M}
  %in_first = arith.cmpi ult, %t, %c32 : index
  %sum = scf.for %level = %c0 to %c5 step %c1 iter_args(%s = %x) -> i32 {{
    %k = arith.index_cast %level : index to i32
    %offset = arith.shli %one, %k : i32
    %other, %valid = gpu.shuffle xor %s, %offset, %width : i32
    %next = arith.addi %s, %other : i32
    %kept = scf.if %in_first -> i32 {{
      %same, %ok = gpu.shuffle idx %next, %one, %width : i32
      %back = arith.addi %same, %one : i32
      scf.yield %next : i32
    }} else {{
      scf.yield %next : i32
    }}
    scf.yield %kept : i32
  }}
  memref.store %sum, %m[%g] : {M}"""
)


@pytest.mark.parametrize("on", ENGINES)
def test_shuffles_in_loops_and_branches_meet_their_own_iteration(on):
    data = np.arange(128) ** 2
    saved = Program(WAVE_SUM).run(data, block=128, on=on)
    np.testing.assert_array_equal(saved["arg0"], data.reshape(4, 32).sum(axis=1).repeat(32))


def test_a_shuffle_wider_than_the_targets_wave_is_refused():
    text = WAVE_SUM.replace("32 : i32", "64 : i32")
    assert b"ds_bpermute" in build(text, "gfx942", "asm")
    assert "gfx1100 has 32 lanes" in refusal(build, text, "gfx1100").message


@pytest.mark.parametrize("on", ENGINES)
@pytest.mark.parametrize(
    "body",
    [
        "%is = arith.cmpi ne, %t, %c1 : index\nscf.if %is {\ngpu.barrier // here\n}",
        "%is = arith.cmpi eq, %t, %c0 : index\nscf.if %is {\ngpu.barrier // here\n} else {\ngpu.barrier\n}",
        "scf.for %i = %c0 to %t step %c1 {\ngpu.barrier // here\n}",
        f"""%is = arith.cmpi ne, %t, %c1 : index
        %width = arith.constant 4 : i32
        scf.if %is {{
          %x, %ok = gpu.shuffle idx %one, %one, %width : i32 // here
          memref.store %x, %m[%g] : {M}
        }}""",
    ],
)
def test_a_meeting_that_some_never_reach(body, on):
    text = kernel(body)
    found = Program(text).failure(np.zeros(4), block=4, on=on)
    assert (found.code, lines_of(found)) == ("divergent", [marked_line(text)])


@pytest.mark.parametrize("on", ENGINES)
def test_a_fault_names_its_work_item(on):
    found = Program(kernel(f"gpu.barrier\nmemref.store %one, %m[%g] : {M}")).failure(
        np.zeros(11), grid=3, block=4, on=on
    )
    assert (found.code, found.notes) == ("out-of-range", ["this is in work-item 3,0,0 of workgroup 2,0,0"])


ROTATE = f"""%c3 = arith.constant 3 : index
  %x = memref.load %m[%g] : {M}
  memref.store %x, %own[%c0] : memref<1xi32>
  memref.store %x, %w[%t] : TYPE
  gpu.barrier
  %opposite = arith.subi %c3, %t : index
  %y = memref.load %w[%opposite] : TYPE
  %z = memref.load %own[%c0] : memref<1xi32>
  %difference = arith.subi %y, %z : i32
  memref.store %difference, %m[%g] : {M}"""
PRIVATE = "private(%own: memref<1xi32>)"


@pytest.mark.parametrize("on", ENGINES)
@pytest.mark.parametrize(
    ("type", "memory", "first"),
    [
        (SHARED, "workgroup(%w: TYPE)", ""),
        ("memref<64xi32>", "workgroup(%w: TYPE)", ""),
        ("memref<64xi32, 3>", "", "%w = memref.get_global @w : TYPE\n"),
        (SHARED, "", "%w = memref.alloc() : TYPE\n"),
    ],
)
def test_a_workgroup_shares_its_memory_and_not_the_private(type, memory, first, on):
    text = kernel(first + ROTATE, memory=f"{memory} {PRIVATE}")
    text = text.replace("gpu.func", 'memref.global "private" @w : TYPE gpu.func').replace("TYPE", type)
    data = np.arange(8) ** 2
    for lowered in (lower(text), lower(text, optimize=True)):
        saved = Program(lowered).run(data, grid=2, block=4, on=on)
        np.testing.assert_array_equal(saved["arg0"], data.reshape(2, 4)[:, ::-1].ravel() - data)


def test_a_barrier_does_not_order_workgroups():
    program = Program(kernel(f"memref.store %one, %m[%g] : {M}\ngpu.barrier\n%x = memref.load %m[%c0] : {M}"))
    program.run(np.zeros(4), block=4)
    assert "no barrier orders workgroups" in program.failure(np.zeros(4), grid=2, block=2).help


def test_a_barrier_orders_only_what_is_wired_to_it():
    lowered = lower(kernel(f"memref.store %one, %m[%g] : {M}\ngpu.barrier\n%x = memref.load %m[%c0] : {M}"))
    edited = re.sub(r"dataflow.fence %\S+", "dataflow.fence %start", lowered)
    edited = re.sub(r"(dataflow.load \S+) %\S+", r"\1 %fence.1", edited)
    assert Program(edited, check=False).failure(np.zeros(2), block=2).code == "race"


def test_llvm_carries_nothing_over_a_barrier():
    access = f"%m[%t] : {M}"
    body = (
        f"memref.store %one, {access}\ngpu.barrier\n%x = memref.load {access}\ngpu.barrier\nmemref.store %x, {access}"
    )
    text = build(kernel(body, f"%m: {M} {{llvm.noalias}}"), product="llvm").decode()
    assert re.findall(r"store|load|s\.barrier\(\)\n", text) == [
        "store",
        "s.barrier()\n",
        "load",
        "s.barrier()\n",
        "store",
    ]


def last_one_sums(ordering, before="", after="", scope="system", fence_scope="system"):
    """Each work-item writes its own element and takes a ticket. The last adds up all elements."""
    contract = (
        "#dataflow.rmw_contract<kind = add, "
        f"access = <ordering = {ordering}, sync_scope = <{scope}>, source_alignment_bytes = 4>>"
    )

    def fence(kind):
        stated = f"#dataflow.fence_contract<ordering = {kind}, sync_scope = <{fence_scope}>>"
        return kind and f"dataflow.fence %go {{contract = {stated}}}"

    return kernel(
        f"""%go = ub.poison : none
  %n = memref.dim %m, %c0 : {M}
  memref.store %one, %m[%g] : {M}
  {fence(before)}
  %old, %done = dataflow.atomic_rmw %tickets[%c0] %one %go {{contract = {contract}}} : {M}
  {fence(after)}
  %taken = arith.addi %old, %one : i32
  %count = arith.index_cast %taken : i32 to index
  %is_last = arith.cmpi eq, %count, %n : index
  scf.if %is_last {{
    scf.for %i = %c1 to %n step %c1 {{
      %total = memref.load %m[%c0] : {M}
      %x = memref.load %m[%i] : {M}
      %sum = arith.addi %total, %x : i32
      memref.store %sum, %m[%c0] : {M}
    }}
  }}""",
        f"%m: {M}, %tickets: {M}",
    )


@pytest.mark.parametrize(
    ("orderings", "is_ordered"),
    [
        (["acq_rel"], True),
        (["monotonic", "release", "acquire"], True),
        (["monotonic"], False),
        (["release"], False),
        (["monotonic", "", "acquire"], False),
    ],
)
def test_what_acquires_comes_after_what_released(orderings, is_ordered):
    outcome, saved = Program(last_one_sums(*orderings)).attempt(np.zeros(6), [0], grid=3, block=2)
    assert saved["arg0"][0] == 6 if is_ordered else outcome.diagnostics[0].code == "race"


@pytest.mark.parametrize(
    ("key", "reach"), [("singlethread-one-as", 0), ("wavefront", 1), ("workgroup", 2), ("agent", 3), ("one-as", 3)]
)
def test_a_scope_orders_only_the_work_items_within_it(key, reach):
    scope = f'target, "amdgpu", "{key}"'
    programs = (
        last_one_sums("acq_rel", scope=scope),
        last_one_sums("monotonic", "release", "acquire", fence_scope=scope),
    )
    launches = {"block": 6}, {"block": 6, "subgroup_size": 4}, {"grid": 3, "block": 2}
    for program in map(Program, programs):
        outcomes = [program.attempt(np.zeros(6), [0], **launch)[0] for launch in launches]
        assert [[each.code for each in outcome.diagnostics] for outcome in outcomes] == [[]] * reach + [["race"]] * (
            3 - reach
        )


@pytest.mark.parametrize(
    ("text", "launch", "said"),
    [
        (kernel("", attributes="known_block_size = array<i32: 8, 1, 1>"), {"block": 4}, "`known_block_size` is 8,1,1"),
        (kernel("", attributes="known_grid_size = array<i32: 0, 1>"), {}, "three positive sizes"),
        (kernel(""), {"block": (32, 33)}, "more than 1,024"),
        (kernel(""), {"grid": (2**31, 2)}, "more than 4,294,967,295"),
        (kernel("%b = gpu.block_id y upper_bound 2"), {"grid": (1, 3)}, "reaches 2"),
        (
            f"func.func @f(%m: {M}) -> memref<i32> {{ %a = memref.alloc() : memref<i32> return %a : memref<i32> }}",
            {"grid": 2},
            "returns `%a`",
        ),
    ],
)
def test_a_launch_that_does_not_fit_is_refused(text, launch, said):
    assert said in refusal(Program(text).run, np.zeros(4), **launch).message


def test_the_sizes_that_a_kernel_states_are_the_default():
    sizes = "known_block_size = array<i32: 3, 1, 1>, known_grid_size = array<i32: 2, 1, 1>"
    saved = Program(kernel(f"memref.store %one, %m[%g] : {M}", attributes=sizes)).run(np.zeros(7))
    assert saved["arg0"].tolist() == [1] * 6 + [0]


TWO_LOOPS = """func.func private @print(memref<*xi32>)
func.func @f(%m: memref<?x?xindex>, %n: index, %step: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  scf.parallel (%i) = (%c1) to (%n) step (%step) {
    scf.parallel (%j) = (%c0) to (%c2) step (%c1) {
      memref.store %i, %m[%i, %j] : memref<?x?xindex>
    }
  }
  vector.print %n : index
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    memref.store %n, %m[%i, %c0] : memref<?x?xindex>
  }
  return
}"""


@pytest.mark.parametrize("form", [(), ("--mlir-print-op-generic",), ("--mlir-print-debuginfo",)])
def test_what_mlir_outlines(form):
    text = tool("mlir-opt-22", *OUTLINE, *form, given=TWO_LOOPS.encode()).decode()
    assert [note.message for note in unit(text).notes] == [
        "skipped the host code outside `gpu.module`: `@print`, `@f`",
        "an earlier kernel is called `f_kernel`, so this one is called `f_kernel_0`",
    ]
    for on in ENGINES:  # the arguments are the values that the loops use, in the order of their first use
        saved = Program(lower(text), "f_kernel").run(3, 1, 0, np.zeros((8, 2), int), grid=3, block=2, on=on)
        assert saved["arg3"].T.tolist() == [[0, 1, 0, 0, 4, 0, 0, 7]] * 2
    assert re.findall(rb"amdgpu_kernel void @(\w+)", build(text, product="llvm")) == [b"f_kernel", b"f_kernel_0"]


COMBINED = kernel(
    f"""%x = memref.load %m[%g] : {M}
  %most = gpu.all_reduce maxsi %x uniform {{}} : (i32) -> i32
  %last = gpu.all_reduce %x {{
  ^bb0(%a: i32, %b: i32):
    gpu.yield %b : i32
  }} : (i32) -> i32
  %total = scf.parallel (%i, %j) = (%c0, %c1) to (%g, %t) step (%c1, %c1) init(%most) -> i32 {{
    scf.reduce(%last : i32) {{
    ^bb0(%a: i32, %b: i32):
      %sum = arith.addi %a, %b : i32
      scf.reduce.return %sum : i32
    }}
  }}
  memref.store %total, %m[%g] : {M}"""
)


@pytest.mark.parametrize("on", ENGINES)
@pytest.mark.parametrize("size", [1, 4, 7])
def test_the_reductions_that_outlining_leaves(size, on):
    data = np.random.default_rng(size).integers(-99, 99, (2, size))
    trips = np.arange(2 * size).reshape(2, size) * np.maximum(np.arange(size) - 1, 0)
    saved = Program(lower(COMBINED)).run(data.ravel(), grid=2, block=size, on=on)
    np.testing.assert_array_equal(saved["arg0"], (data.max(axis=1, keepdims=True) + trips * data[:, -1:]).ravel())


@pytest.mark.parametrize("generic", [False, True])
def test_mlir_reads_back_what_fmt_prints(generic):
    outlined = tool("mlir-opt-22", *OUTLINE, given=TWO_LOOPS.replace("vector.print %n : index", "").encode()).decode()
    helper = "gpu.func @twice(%x: f32) -> (f32, f32) { gpu.return %x, %x : f32, f32 } gpu.func"
    memory = f"workgroup(%w: {SHARED} {{llvm.align = 8}}) {PRIVATE}"
    annotated = kernel("%b = gpu.grid_dim z upper_bound 9", f"%m: {M} {{llvm.noalias}}", memory)
    annotated = annotated.replace("gpu.func", helper).replace("@kernels", '@kernels [#rocdl.target<chip = "gfx90a">]')
    for text in (outlined, annotated, WHERE, WAVE_SUM, COMBINED, source("matmul")):
        given = tool("mlir-opt-22", *["--mlir-print-op-generic"] * generic, given=text.encode()).decode()
        assert tool("mlir-opt-22", given=fmt(given, generic=generic).encode()) == tool(
            "mlir-opt-22", given=text.encode()
        )


def test_a_graph_that_was_no_function_has_no_gpu_ops():
    text = re.sub(r"loomlog\.function, ", "", lower(kernel("")))
    assert "unregistered actor 'gpu.thread_id'" in errors(text)[0].message


def test_the_documented_commands_and_the_flags(tmp_path):
    def loomlog(line):
        return subprocess.run([sys.executable, "-m", *shlex.split(line)], cwd=tmp_path, capture_output=True, text=True)

    (tmp_path / "examples").symlink_to(PROJECT / "examples")
    run, built = re.search(r"```sh\n(.*?)\n```", (PROJECT / "docs/grids.md").read_text(), re.DOTALL)[1].splitlines()
    assert "arg2: memref<?xf32> = [2.0, 4.0, 6.0, 8.0, 20.0]" in loomlog(run).stdout
    assert loomlog(built).returncode == 0
    assert (tmp_path / "matmul.hsaco").read_bytes() == build(source("matmul"))
    assert "up to three positive sizes" in loomlog(f"{run} --grid 2,0").stderr


@pytest.mark.parametrize("stated", ['["x"]', "3", "[[1]]"])
def test_malformed_argument_attributes_are_refused(stated):
    text = fmt(kernel("", f"%m: {M} {{llvm.noalias}}"), generic=True).replace("[{llvm.noalias}]", stated)
    assert "array of dictionaries" in refusal(fmt, text).message
