"""How MLIR's kernels reach the analysis of lanes: addresses through views and vectors, and what `check` then says."""

import numpy as np
import pytest

import loomlog
from loomlog.inputs import Input, Settings
from loomlog.questions.checks import Checks
from support.needs import PROJECT, fault

LDS = "memref<64xi32, 3>"


def kernel(body, arguments="%m: memref<64xi32>", name="k"):
    constants = " ".join(f"%c{each} = arith.constant {each} : index" for each in (0, 1, 2, 3, 4, 62))
    return f"""gpu.module @{name}_module {{
gpu.func @{name}({arguments}) workgroup(%w: {LDS}) kernel attributes {{known_block_size = array<i32: 4, 1, 1>}} {{
%t = gpu.thread_id x {constants} %v = arith.index_cast %t : index to i32
{body}
gpu.return
}} }}
"""


def found(text, **settings):
    diagnostics = Checks().of(Input("k.mlir", Settings(**settings), text.encode()))
    return [(each.severity, each.code) for each in diagnostics]


def test_the_rows_of_the_faults():
    assert found(fault("no_barrier.mlir"), block=(4, 1, 1)) == [("error", "lds-race")]
    assert found(fault("no_barrier.mlir")) == [("warning", "race-unchecked")]
    assert found(fault("ring-refill-buggy.mlir")) == [("error", "lds-race")]
    assert found(fault("ring-refill-fixed.mlir")) == []


def test_a_plain_function_is_not_asked_about(monkeypatch):
    monkeypatch.setattr("loomlog.questions.checks.opened_for", None)
    assert found("// no gpu.func\n" + (PROJECT / "examples/smooth.mlir").read_text()) == []


SPLAT = "%x = vector.broadcast %v : i32 to vector<{}xi32>\n"
SQUARE = "%q = memref.expand_shape %m [[0, 1]] output_shape [8, 8] : memref<64xi32> into memref<8x8xi32>\n"
# Each work-item stores its id, and no two meet.
STORES = {
    "column": SQUARE
    + """%s = memref.subview %q[1, %t] [3, 1] [2, 1] : memref<8x8xi32> to memref<3xi32, strided<[16], offset: ?>>
    memref.store %v, %s[%c2] : memref<3xi32, strided<[16], offset: ?>>""",
    "computed_stride": """%s = memref.reinterpret_cast %m to offset: [%t], sizes: [%c4], strides: [%c4]
        : memref<64xi32> to memref<?xi32, strided<[?], offset: ?>>
    %n = memref.dim %s, %c0 : memref<?xi32, strided<[?], offset: ?>>
    %i = arith.subi %n, %c1 : index
    memref.store %v, %s[%i] : memref<?xi32, strided<[?], offset: ?>>""",
    "collapsed": SQUARE
    + """%s = memref.subview %q[%t, 0] [2, 8] [1, 1] : memref<8x8xi32> to memref<2x8xi32, strided<[8, 1], offset: ?>>
    %f = memref.collapse_shape %s [[0, 1]]
        : memref<2x8xi32, strided<[8, 1], offset: ?>> into memref<16xi32, strided<[1], offset: ?>>
    memref.store %v, %f[%c3] : memref<16xi32, strided<[1], offset: ?>>""",
    "transposed": SQUARE
    + SPLAT.format(3)
    + """vector.transfer_write %x, %q[%c1, %t] {in_bounds = [true], permutation_map = affine_map<(i, j) -> (i)>}
        : vector<3xi32>, memref<8x8xi32>""",
    "masked": SPLAT.format(1)
    + """%n = arith.andi %t, %c1 : index
    %on = vector.create_mask %n : vector<1xi1>
    vector.maskedstore %m[%t], %on, %x : memref<64xi32>, vector<1xi1>, vector<1xi32>""",
    "signed": """%a = arith.subi %t, %c3 : index
    %b = arith.index_cast %a : index to i8
    %c = arith.index_cast %b : i8 to index
    %d = arith.floordivsi %c, %c2 : index
    %e = arith.ceildivsi %c, %c2 : index
    %f = arith.ceildivui %t, %c3 : index
    %g = arith.maxsi %d, %c : index
    %i = affine.apply affine_map<()[t, d, e, f, g] -> (t * 12 + d + e * 2 + f * 3 + g + 9)>()[%t, %d, %e, %f, %g]
    memref.store %v, %m[%i] : memref<64xi32>""",
    "lanes": """%a = vector.step : vector<4xindex>
    %b = vector.broadcast %t : index to vector<4xindex>
    %c = arith.muli %a, %b : vector<4xindex>
    %d = vector.insert %c1, %c[0] : index into vector<4xindex>
    %i = vector.reduction <add>, %d : vector<4xindex> into index
    memref.store %v, %m[%i] : memref<64xi32>""",
    "yielded": """%a = scf.for %k = %c0 to %t step %c1 iter_args(%s = %c1) -> index {
        %n = arith.addi %s, %s : index
        scf.yield %n : index }
    %i = scf.index_switch %t -> index case 1 { scf.yield %c62 : index } default { scf.yield %a : index }
    memref.store %v, %m[%i] : memref<64xi32>""",
}


@pytest.mark.parametrize("name", STORES)
def test_each_address_is_where_the_simulator_stores(name):
    module = loomlog.loads(kernel(STORES[name]))
    stored = module.run(np.full(64, -1, np.int32)).memrefs[0]
    answers = module.query('first_address(Op, Item, "global", Address)')
    assert {(each["Item"], each["Address"]) for each in answers} == {
        (item, 4 * at) for at, item in enumerate(stored) if item >= 0
    }


STORE = f"memref.store %v, %w[%t] : {LDS}\n"
LOAD = f"%y = memref.load %w[%c0] : {LDS}\n"
UNCHECKED = [("warning", "race-unchecked")]
VERDICTS = {
    "a_shuffle_orders_nothing": (
        STORE + "%one = arith.constant 1 : i32 %s, %ok = gpu.shuffle xor %v, %one, %one : i32\n" + LOAD,
        [("error", "lds-race")],
    ),
    "a_reduction_has_barriers": (STORE + "%s = gpu.all_reduce add %v {} : (i32) -> i32\n" + LOAD, []),
    "private_memory_is_apart": ("%p = memref.alloca() : memref<1xi32> memref.store %v, %p[%c0] : memref<1xi32>", []),
    "an_atomic_may_order": (
        STORE + "%o = memref.atomic_rmw addi %v, %m[%c0] : (i32, memref<64xi32>) -> i32\n" + LOAD,
        UNCHECKED,
    ),
    "vectors_overlap": (STORE + f"%x = vector.load %w[%t] : {LDS}, vector<2xi32>", [("error", "lds-race")]),
    "past_its_own_array": (
        f"%i = arith.addi %t, %c62 : index memref.store %v, %w[%i] : {LDS}",
        [("error", "out-of-range")],
    ),
    "a_transfer_stops_at_the_end": (
        SPLAT.format(4)
        + f"""%first = arith.cmpi eq, %t, %c0 : index
        scf.if %first {{ vector.transfer_write %x, %w[%c62] : vector<4xi32>, {LDS} }}""",
        [],
    ),
    "a_forall_reaches_its_last_iteration": (
        f"""scf.forall (%i, %j) = (0, 1) to (2, 4) step (1, 2) {{
        %at = affine.apply affine_map<(i, j)[t] -> (i * 52 + j * 3 + t)>(%i, %j)[%t]
        %y = memref.load %w[%at] : {LDS} }}""",
        [("error", "out-of-range")],
    ),
    "a_scatter_is_not_followed": (
        SPLAT.format(2)
        + f"""%on = vector.constant_mask [2] : vector<2xi1>
        vector.scatter %w[%c0] [%x], %on, %x : {LDS}, vector<2xi32>, vector<2xi1>, vector<2xi32>""",
        UNCHECKED,
    ),
}


@pytest.mark.parametrize("name", VERDICTS)
def test_what_check_says(name):
    body, expected = VERDICTS[name]
    assert found(kernel(body)) == expected


def test_a_subgroup_is_a_wave_of_the_target():
    text = kernel(f"%s = gpu.lane_id memref.store %v, %w[%s] : {LDS}")
    assert found(text, block=(64, 1, 1)) == []
    assert found(text, block=(64, 1, 1), target="gfx1100") == [("error", "lds-race")]


def test_a_flat_kernel_does_not_pass_in_silence():
    assert found(loomlog.loads(kernel(STORE + LOAD)).lower()) == UNCHECKED
