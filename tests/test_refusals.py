"""What `lower` refuses, each at its own line, and the nearest inputs that it takes."""

import pytest

from support.driver import Program, as_lists, errors, graph, lines_of, lower, marked_line, refusal, with_layout

PASS = "loom-lower-graph-memory: "
CONSTANTS = " ".join(f"%c{number} = arith.constant {number} : index" for number in (0, 1, 2, 4))
V = "vector<4xi32>"


def plain(body, type="memref<16xi32>", width=None):
    ports = f"%c: i1, %i: index, %v: i32, %k: vector<4xi1>, %p: !llvm.ptr, %q: !llvm.ptr, %m: {type}, %n: {type}"
    text = with_layout(graph(ports, f"{CONSTANTS}\n{body.replace('TYPE', type)}\ndataflow.graph.return %start : none"))
    return text.replace('64"', f'64", dlti.dl_spec = #dlti.dl_spec<index = {width}>') if width else text


def lanes(body, domain="(%l) in (4)"):
    return plain(f"scf.forall {domain} {{\n{body}\n}}")


def switch(*cases, width=None):
    return plain(
        f"scf.index_switch %i // here\n{' '.join(f'case {case} {{}}' for case in cases)} default {{}}", width=width
    )


def read(attributes, type="memref<16xi32>", subscripts="%i", vector=V):
    return plain(f"%x = vector.transfer_read %m[{subscripts}], %v{attributes} : TYPE, {vector} // here", type)


def load(type, width=None):
    return plain(
        f"%x = memref.load %m[{', '.join(['%i'] * type.partition('i32')[0].count('x'))}] : TYPE // here", type, width
    )


CONTRACT = [
    (plain('"other.effect"() : () -> () // here'), "operation 'other.effect' is not a registered"),
    (plain("scf.if %c {\n%x = memref.alloc() : TYPE // here\n}"), "operation 'memref.alloc' is not"),
    (plain("%x = memref.alloca() : TYPE // here"), "operation 'memref.alloca' is not"),
    (plain("memref.copy %m, %n : TYPE to TYPE // here"), "operation 'memref.copy' is not"),
    (plain("%x = builtin.unrealized_conversion_cast %p : !llvm.ptr to TYPE // here"), "conversion_cast' is not"),
    (plain("%x = memref.subview %m[0] [2] [1] : TYPE to memref<2xi32, strided<[1]>> // here"), "subview' is not"),
    (plain('"other.loop"() ({}) : () -> () // here'), "effectful or unmodeled graph operation 'other.loop'"),
    (plain("scf.execute_region { // here\nscf.yield\n}"), "unsupported residual SCF"),
    (plain("scf.execute_region {\n%x = memref.alloca() : TYPE // here\nscf.yield\n}"), "'memref.alloca'"),
    (switch(), "zero-case scf.index_switch"),
    (switch(0, 1, 2, 3, width=2), "lane count exceeds the configured index width"),
    (
        plain("scf.for %j = %i to %i step %i { // here\n} {loom.stream_step_kind = 8}"),
        "invalid 'loom.stream_step_kind'",
    ),
    (plain("scf.for %j = %i to %i step %i { // here\n} {loom.stream_predicate}"), "invalid 'loom.stream_predicate'"),
    (load("memref<?x4xi32>"), "dynamic shape is not exact"),
    (load("memref<4xi32, affine_map<(d0) -> (d0 mod 2)>>"), "layout has no strided interpretation"),
    (load("memref<4xi32, strided<[1], offset: ?>>"), "layout offset is not a static nonnegative value"),
    (load("memref<4xi32, strided<[-1], offset: 3>>"), "layout stride is not a static positive value"),
    (load("memref<1xi32, strided<[1], offset: 8>>", 4), "layout offset exceeds the signed index domain"),
    (load("memref<1xi32, strided<[8]>>", 4), "layout stride exceeds the signed index domain"),
    (load("memref<3x3xi32>", 4), "maximum linear address 8 exceeds the signed index domain"),
    (plain("memref.dealloc %m : TYPE // here"), "only graph-local allocations may be deallocated"),
    (read(" {in_bounds = [true, true]}", "memref<4x4xi32>", "%i, %i", "vector<2x2xi32>"), "fixed rank-one"),
    (read(" {in_bounds = [true]}", "memref<4xi32, strided<[2]>>"), "fixed rank-one minor-identity access"),
    (
        read(" {in_bounds = [true], permutation_map = affine_map<(a, b) -> (a)>}", "memref<4x4xi32>", "%i, %i"),
        "fixed rank-one minor-identity access",
    ),
    (read(""), "requires every lane to be proven in-bounds"),
    (
        read(", %k {in_bounds = [true]}").replace("// here", f"// here\n%y = vector.extract %x[0] : i32 from {V}"),
        "observable vector read padding must be zero",
    ),
    (
        plain("%r = llvm.load %p : !llvm.ptr -> !llvm.ptr\n%x = llvm.load %r : !llvm.ptr -> i32 // here"),
        "residual memory operation 'llvm.load' has no explicit completion event",
    ),
    (
        plain("%r = arith.select %c, %p, %q : !llvm.ptr\nllvm.store %v, %r : i32, !llvm.ptr // here"),
        "residual memory operation 'llvm.store'",
    ),
    (
        plain('"llvm.intr.memcpy"(%p, %q, %v) <{isVolatile = false}> : (!llvm.ptr, !llvm.ptr, i32) -> () // here'),
        "residual memory operation 'llvm.intr.memcpy'",
    ),
    (plain("%x = llvm.atomicrmw add %p, %v monotonic : !llvm.ptr, i32 // here"), "explicit power-of-two alignment"),
    (plain('llvm.fence syncscope("block") seq_cst // here'), "requires a supported ordering/scope"),
    (plain("scf.forall (%l) in (2) { // here\n} {loom.parallel_group = 1}"), "unsupported author metadata"),
    (plain("scf.forall (%l) in (2) { // here\n} {mapping = [#gpu.thread<x>]}"), "execution-resource mapping"),
    (
        plain(
            "%t = ub.poison : tensor<2xi32>\n"
            "%r = scf.forall (%l) in (2) shared_outs(%o = %t) -> tensor<2xi32> { // here\n}"
        ),
        "scf.forall must be in effect form",
    ),
    (
        plain(
            "%r = scf.parallel (%l) = (%c0) to (%c2) step (%c1) init (%v) -> i32 { // here\n"
            "scf.reduce(%v : i32) { ^bb0(%a: i32, %b: i32): scf.reduce.return %a : i32 }\n}"
        ),
        "reductions must be normalized",
    ),
    (plain("scf.forall (%l) in (%i) { // here\n}"), "requires a fixed compile-time lane domain"),
    (plain("scf.parallel (%l) = (%c0) to (%c2) step (%c0) { // here\n}"), "requires positive fixed lane steps"),
    (lanes("llvm.fence seq_cst // here"), "parallel actor 'dataflow.fence' has no completion lowering"),
    (lanes("memref.store %v, %m[%i] : TYPE // here"), "parallel lanes have overlapping plain memory effects"),
    (
        lanes(
            "%j = arith.addi %l, %c1 : index\n%x = memref.load %m[%j] : TYPE\nmemref.store %x, %m[%l] : TYPE // here"
        ),
        "overlapping plain memory effects",
    ),
    (
        lanes("%j = arith.addi %a, %b : index\nmemref.store %v, %m[%j] : TYPE // here", "(%a, %b) in (2, 2)"),
        "overlapping plain memory effects",
    ),
    (
        lanes(
            "%narrow = arith.index_cast %l : index to i1\n%j = arith.index_castui %narrow : i1 to index\n"
            "memref.store %v, %m[%j] : TYPE // here"
        ),
        "overlapping plain memory effects",
    ),
    (
        lanes(
            f"%x = vector.broadcast %v : i32 to {V}\n"
            f"vector.transfer_write %x, %m[%l] {{in_bounds = [true]}} : {V}, TYPE // here",
            "(%l) = (0) to (6) step (3)",
        ),
        "overlapping plain memory effects",
    ),
    (
        lanes(
            "%j = arith.index_cast %l : index to i64\n"
            "%r = llvm.getelementptr %p[%j] : (!llvm.ptr, i64) -> !llvm.ptr, i16\n"
            "llvm.store %v, %r : i32, !llvm.ptr // here"
        ),
        "overlapping plain memory byte ranges",
    ),
    (
        lanes("%x = memref.load %n[%l] : TYPE // here\nmemref.store %x, %m[%l] : TYPE"),
        "parallel memory root is unresolved: `%n` may overlap",
    ),
    (lanes("%u = ub.poison : TYPE\nmemref.store %v, %u[%l] : TYPE // here"), "parallel memory root is unresolved"),
    (lanes("%j = arith.muli %l, %i : index\nmemref.store %v, %m[%j] : TYPE // here"), "no affine lane projection"),
    (
        lanes("%j = arith.addi %l, %i : index\n%x = memref.load %m[%j] : TYPE // here\nmemref.store %x, %m[%l] : TYPE"),
        "no affine lane projection",
    ),
]
CAPABILITIES = [
    (plain("%x = scf.if %c -> TYPE { // here\nscf.yield %m : TYPE\n} else {\nscf.yield %m : TYPE\n}"), "selected"),
    (
        plain(
            "%x = scf.index_switch %i -> TYPE // here\ncase 0 { scf.yield %m : TYPE } default { scf.yield %n : TYPE }"
        ),
        "selected",
    ),
    (
        plain("%x = scf.for %j = %i to %i step %i iter_args(%a = %m) -> TYPE { // here\nscf.yield %a : TYPE\n}"),
        "loop-carried",
    ),
    (
        plain(
            "%x = scf.while (%a = %m) : (TYPE) -> TYPE { // here\nscf.condition(%c) %a : TYPE\n"
            "} do {\n^bb0(%b: TYPE):\nscf.yield %b : TYPE\n}"
        ),
        "loop-carried",
    ),
    (plain("%x = arith.select %c, %m, %m : TYPE // here"), ""),
    (plain("%x = dataflow.invariant %c, %m : TYPE // here"), ""),
    (plain("%x = dataflow.mux %c, %m, %n : (i1, TYPE, TYPE) -> TYPE // here"), ""),
]


@pytest.mark.parametrize(("text", "fragment"), CONTRACT, ids=[fragment for _, fragment in CONTRACT])
def test_refusals_of_the_contract(text, fragment):
    diagnostic = refusal(lower, text)
    assert diagnostic.message.startswith(PASS)
    assert fragment in diagnostic.message
    assert lines_of(diagnostic)[0] == marked_line(text)


@pytest.mark.parametrize(("text", "kind"), CAPABILITIES, ids=range(len(CAPABILITIES)))
def test_a_memref_is_never_routed(text, kind):
    diagnostic = refusal(lower, text)
    assert diagnostic.message.startswith(f"cannot lower {kind}".strip() + " memory capability 'memref<16xi32>' through")
    assert lines_of(diagnostic)[0] == marked_line(text)


def test_parallel_regions_come_first_and_untraced_pointers_last():
    untraced = "%r = llvm.mlir.zero : !llvm.ptr\nllvm.store %v, %r : i32, !llvm.ptr\n"
    unknown, parallel = "%x = memref.alloca() : TYPE\n", "scf.forall (%l) in (%i) {}"
    assert "lane domain" in refusal(lower, plain(untraced + unknown + parallel)).message
    assert "memref.alloca" in refusal(lower, plain(untraced + unknown)).message


@pytest.mark.parametrize(
    "text",
    [
        lanes("memref.store %v, %m[%l] : TYPE", "(%l) in (100000000000)"),
        lanes("scf.forall (%a) in (4000) { scf.forall (%b) in (4000) {} }"),
        lanes(
            "%far = arith.constant 1000000 : index\nscf.for %j = %c0 to %far step %c1 {\n"
            "%at = arith.addi %j, %l : index\nmemref.store %v, %m[%at] : TYPE\n}"
        ),
    ],
    ids=["lanes", "copies", "addresses"],
)
def test_a_parallel_region_has_limits(text):
    assert refusal(lower, text).code == "limit"


def run(text):
    saved = Program(lower(text), check="in (0)" not in text).run(
        True, 1, 7, [True, False, False, True], "arg6+0", "null", range(16), [0] * 16
    )
    return saved["arg6"].tolist()


@pytest.mark.parametrize(
    ("text", "changes"),
    [
        (lanes("memref.store %v, %m[%i] : TYPE", "(%l) in (1)"), {1: 7}),
        (lanes("memref.store %v, %m[%i] : TYPE", "(%l) in (0)"), {}),
        (
            lanes("%j = arith.subi %c4, %l : index\n%at = arith.addi %j, %i : index\nmemref.store %v, %m[%at] : TYPE"),
            dict.fromkeys([2, 3, 4, 5], 7),
        ),
        (
            lanes("%j = arith.addi %l, %c4 : index\n%x = memref.load %m[%j] : TYPE\nmemref.store %x, %m[%l] : TYPE"),
            {0: 4, 1: 5, 2: 6, 3: 7},
        ),
        (
            lanes(
                "scf.for %j = %c0 to %c2 step %c1 {\n%row = arith.shli %j, %c2 : index\n"
                "%at = arith.addi %row, %l : index\nmemref.store %v, %m[%at] : TYPE\n}",
                "(%l) in (2)",
            ),
            dict.fromkeys([0, 1, 4, 5], 7),
        ),
        (
            lanes(
                "dataflow.atomic_rmw %m[%i] %v %start {contract = #dataflow.rmw_contract<kind = add, access = "
                "<ordering = monotonic, sync_scope = <system>, source_alignment_bytes = 4>>} : TYPE"
            ),
            {1: 29},
        ),
        (
            plain(
                f"%x = vector.transfer_read %m[%i], %v, %k {{in_bounds = [true]}} : TYPE, {V}\n"
                f"%y = arith.muli %x, %x : {V}\n"
                f"vector.transfer_write %y, %m[%c4], %k {{in_bounds = [true]}} : {V}, TYPE"
            ),
            {4: 1, 7: 16},
        ),
        (
            plain(
                "%d:2 = memref.distinct_objects %m, %n : TYPE, TYPE\n"
                "%a = memref.assume_alignment %d#0, 4 : TYPE\nmemref.store %v, %a[%i] : TYPE"
            ),
            {1: 7},
        ),
    ],
    ids=["one lane", "no lanes", "reversed", "apart", "inner loop", "atomics", "unseen padding", "assumptions"],
)
def test_what_is_near_a_refusal_but_lowers(text, changes):
    assert run(text) == [changes.get(k, k) for k in range(16)]


def test_lanes_do_not_wait_for_each_other():
    body = "%v = arith.constant 1 : i32 scf.forall (%l) in (8) { memref.store %v, %m[%l] : memref<8xi32> }"
    outcome, _ = Program(graph("%m: memref<8xi32>", f"{body}\ndataflow.graph.return %start : none")).attempt([0] * 8)
    assert outcome.cycles == 10


@pytest.mark.parametrize("on", ["simulator", "cpu"])
def test_strided_layouts(on):
    type = "memref<2x2xi32, strided<[5, 2], offset: 1>>"
    body = f"""%c0 = arith.constant 0 : index
    %own = memref.alloc() : {type}
    %x = memref.load %m[%i, %c0] : {type}
    memref.store %x, %own[%i, %i] : {type}
    %y = memref.load %own[%i, %i] : {type}
    memref.store %y, %m[%c0, %i] : {type}
    dataflow.graph.return %start : none"""
    lowered = lower(graph(f"%i: index, %m: {type}", body))
    assert "memref.alloc() : memref<9xi32>" in lowered
    assert as_lists(Program(lowered).run(1, range(9), on=on)) == {"arg1": [0, 1, 2, 6, 4, 5, 6, 7, 8]}


def test_an_unknown_access_waits_for_every_partition_and_is_not_finalized():
    body = """memref.store %v, %a[] : memref<i32>
    memref.store %v, %b[] : memref<i32>
    %unknown = ub.poison : memref<i32>
    %x = memref.load %unknown[] : memref<i32>
    memref.store %v, %b[] : memref<i32>
    dataflow.graph.return %start : none"""
    lowered = lower(graph("%v: i32, %a: memref<i32> {llvm.noalias}, %b: memref<i32> {llvm.noalias}", body))
    assert "%go.1:2 = dataflow.sync %done.1, %done.2 " in lowered
    assert "] %go.1#0 :" in lowered
    assert "] %v %done.3 :" in lowered
    assert "capability producer 'ub.poison'" in errors(lowered)[0].message


def test_a_global_lowers_in_a_graph_but_is_not_finalized():
    body = """%a = memref.get_global @t : memref<i32>
    %b = memref.get_global @t : memref<i32>
    memref.store %v, %a[] : memref<i32>
    %x = memref.load %b[] : memref<i32>
    dataflow.graph.return %start, %x : none, i32"""
    text = "memref.global @t : memref<i32> = dense<1>\n" + graph("%v: i32", body, "i32")
    assert Program(text, check=False).run(5)["result0"] == 5
    assert "forbidden memory root" in errors(text)[0].message
