"""Atomics, fences and volatile accesses: the orders that must hold, and those that must not be added."""

import re

import numpy as np
import pytest

from loomlog.dialect.contracts import UPDATE_KINDS
from support.driver import ENGINES, Program, as_lists, atomic, build, graph, lower, refusal
from support.needs import share
from support.orders import Sample, observed
from support.targets import TARGETS

END = "dataflow.graph.return %start : none"


@pytest.mark.parametrize("seed", share(range(60), 2))
def test_each_firing_waits_for_exactly_what_the_contract_says(seed):
    sample = Sample(seed)
    after, completed = observed(Program(lower(sample.text)).interface.graph)
    assert after == sample.required()
    assert completed == after.keys()


@pytest.mark.parametrize(("orderings", "cycles"), [(("release", "acquire"), 40), (("monotonic", "monotonic"), 20)])
def test_publishing_through_a_flag(orderings, cycles):
    release, acquire = (f"{{contract = #dataflow.atomic_access{atomic(each)}}}" for each in orderings)
    body = f"""memref.store %v, %data[%i] : memref<1xi32>
    dataflow.store %flag[%i] %v %start {release} : memref<1xi32>
    dataflow.load %flag[%i] %start {acquire} : memref<1xi32>
    %x = memref.load %data[%i] : memref<1xi32>
    dataflow.graph.return %start, %x : none, i32"""
    ports = "%i: index, %v: i32, %data: memref<1xi32> {llvm.noalias}, %flag: memref<1xi32> {llvm.noalias}"
    outcome, saved = Program(graph(ports, body, "i32")).attempt(0, 7, [0], [0])
    assert (outcome.cycles, saved["result0"]) == (cycles, 7)


def test_releases_cost_ops_in_proportion():
    def ops(count):
        fence = "dataflow.fence %start {contract = #dataflow.fence_contract<ordering = release, sync_scope = <system>>}"
        steps = [
            f"%m{k} = memref.alloc() : memref<i32> memref.store %v, %m{k}[] : memref<i32> {fence}" for k in range(count)
        ]
        return lower(graph("%v: i32", "\n".join([*steps, END]))).count("%")

    assert ops(80) < 4.2 * ops(20)


def update(kind, type, alignment, extra=""):
    contract = f"#dataflow.rmw_contract<kind = {kind}, access = {atomic('monotonic', alignment, extra)}>"
    return f"{{contract = {contract}}} : memref<?x{type}>"


def every_update(kinds, type, alignment, extra=""):
    """Each kind updates an element of its own."""
    lines = [
        f"%at{k} = arith.constant {k} : index "
        f"dataflow.atomic_rmw %m[%at{k}] %v %start {update(kind, type, alignment, extra)}"
        for k, kind in enumerate(kinds)
    ]
    return lower(graph(f"%v: {type}, %m: memref<?x{type}>", "\n".join([*lines, END])))


INTEGER_KINDS, FLOAT_KINDS = UPDATE_KINDS[:15], UPDATE_KINDS[15:]
NAN = float("nan")
UPDATES = [  # the old value, the operand, and what each kind leaves
    ("i8", 5, -3, [-3, 2, 8, 5, -6, -3, -8, 5, -3, -3, 5, 6, 4, 5, 0]),
    ("i8", -3, 5, [5, 2, -8, 5, -6, -3, -8, 5, -3, -3, 5, 0, 5, -8, -8]),
    ("i8", 0, 0, [0, 0, 0, 0, -1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]),
    ("f32", 1.5, -2.0, [-0.5, 3.5, 1.5, -2, 1.5, -2, 1.5, -2]),
    ("f32", NAN, 2.0, [NAN, NAN, 2, 2, NAN, NAN, 2, 2]),
]


@pytest.mark.parametrize("on", ENGINES)
@pytest.mark.parametrize(("type", "old", "operand", "expected"), UPDATES)
def test_every_kind_of_update(type, old, operand, expected, on):
    kinds = INTEGER_KINDS if type == "i8" else FLOAT_KINDS
    scalars = Program(every_update(kinds, type, 4)).run(operand, [old] * len(kinds), on=on)
    np.testing.assert_array_equal(scalars["arg1"], expected)
    pairs = Program(every_update(kinds, f"vector<2x{type}>", 8, ", vector_granularity = whole_payload"))
    saved = pairs.run([operand] * 2, [[old] * 2] * len(kinds), on=on)
    np.testing.assert_array_equal(saved["arg1"].T, [expected] * 2)


@pytest.mark.parametrize("target", TARGETS)
def test_every_kind_of_update_builds(target):
    whole = ", vector_granularity = whole_payload"
    forms = [
        every_update(INTEGER_KINDS, "i32", 4),
        every_update(FLOAT_KINDS, "f32", 4),
        every_update(["add", "usub_sat"], "vector<2xi16>", 4, whole),
    ]
    text = "\n".join(form.replace("@g", f"@g{number}") for number, form in enumerate(forms))
    assert build(text, target, "asm").count(b"global_atomic_") >= len(UPDATE_KINDS) + 2


def test_the_code_keeps_each_ordering_scope_and_volatile_flag():
    exchange = (
        "success_ordering = acq_rel, failure_ordering = acquire, sync_scope = <system>, source_alignment_bytes = 4"
    )
    body = f"""%x, %d1 = dataflow.load %m[%i] %start {{contract = #dataflow.plain_access<is_volatile = true>}} : TYPE
    dataflow.load %m[%i] %start {{contract = #dataflow.plain_access<is_volatile = true>}} : TYPE
    %y, %d2 = dataflow.load %m[%j] %start {{contract = #dataflow.atomic_access{atomic("acquire")}}} : TYPE
    dataflow.store %m[%i] %y %start
      {{contract = #dataflow.atomic_access{atomic("release", 4, ", is_volatile = true", "single_thread")}}} : TYPE
    dataflow.fence %start {{contract = #dataflow.fence_contract<ordering = seq_cst, sync_scope = <system>>}}
    dataflow.cmpxchg %m[%j] %x %y %start {{contract = #dataflow.cmpxchg_contract<{exchange}, weak = true>}} : TYPE -> i1
    dataflow.atomic_rmw %m[%i] %x %start {update("umax", "i32", 4, ", is_volatile = true")}
    {END}"""
    text = graph(
        "%i: index, %j: index, %m: TYPE".replace("TYPE", "memref<?xi32>"), body.replace("TYPE", "memref<?xi32>")
    )
    text = lower(text)
    code = build(text, product="llvm").decode()
    words = (
        "load|store|atomic|volatile|weak|fence|cmpxchg|atomicrmw|umax|singlethread|monotonic|acq\\w+|release|seq_cst"
    )
    found = [" ".join(re.findall(rf"\b(?:{words})\b", line)) for line in code.splitlines() if line.startswith("  ")]
    assert [line for line in found if line] == [
        *["load volatile"] * 2,
        "load atomic acquire",
        "store atomic volatile singlethread release",
        "fence seq_cst",
        "cmpxchg weak acq_rel acquire",
        "atomicrmw volatile umax monotonic",
    ]
    assembly = build(text, product="asm").decode()
    assert assembly.count("global_load_dword ") >= 3  # the update may be a loop with one more
    assert assembly.count("global_atomic_") == 2
    assert "buffer_wbl2" in assembly  # the release of the fence
    assert "buffer_inv" in assembly


def test_an_atomic_that_the_hardware_lacks_runs_but_does_not_build():
    text = every_update(["add"], "i64", 4)
    assert as_lists(Program(text).run(2, [3], on="cpu")) == {"arg1": [5]}
    assert "no atomic access to 8 bytes that are aligned to 4" in refusal(build, text).message


@pytest.mark.parametrize(
    ("first", "second", "races"),
    [
        ("update", "update", False),
        ("update", "atomic load", False),
        ("atomic load", "load", False),
        ("failing exchange", "load", False),
        ("update", "load", True),
        ("update", "store", True),
        ("atomic load", "store", True),
    ],
)
def test_only_atomics_may_be_unordered_among_themselves(first, second, races):
    orders = "success_ordering = seq_cst, failure_ordering = seq_cst, sync_scope = <system>, source_alignment_bytes = 4"
    forms = {
        "update": f"%x#, %d# = dataflow.atomic_rmw %m[%i] %v %start {update('add', 'i32', 4)}",
        "atomic load": "%x#, %d# = dataflow.load %m[%i] %start "
        f"{{contract = #dataflow.atomic_access{atomic('acquire')}}} : M",
        "failing exchange": "%x#, %ok#, %d# = dataflow.cmpxchg %m[%i] %v %v %start "
        f"{{contract = #dataflow.cmpxchg_contract<{orders}>}} : M -> i1",
        "load": "%x#, %d# = dataflow.load %m[%i] %start : M",
        "store": "%d# = dataflow.store %m[%i] %v %start : M",
    }
    lines = [re.sub(r"(?<=\w)#", str(k), forms[form]) for k, form in enumerate([first, second])]
    lines.append("dataflow.graph.return values() streams() memories() complete(%d0, %d1 : none, none)")
    program = Program(
        graph("%i: index, %v: i32, %m: memref<?xi32>", "\n".join(lines).replace(": M", ": memref<?xi32>"))
    )
    for seed in range(4):
        outcome, saved = program.attempt(0, 3, [1], seed=seed)
        assert outcome.status == ("unsupported" if races else "pass")
        assert races or saved["arg2"][0] == 1 + 3 * [first, second].count("update")
