"""`run --offload` gives what a plain run gives, by way of the launcher."""

import json

import numpy as np
import pytest

from loomlog import LoomlogError, loads
from loomlog.backend.codegen import toolchain
from loomlog.running import plan_on_cpu
from support.asking import loomlog
from support.driver import ENGINES, Program, assert_same, lines_of, marked_line

on_both = pytest.mark.parametrize("on", ENGINES)


def function(ports, body, results=""):
    return f"""func.func @f({ports}) {results and f"-> ({results})"} {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      {body}
    }}"""


def bump(memory, end, type="memref<?xi64>", by="%one"):
    """A loop for the grid. It goes down from its end, so it cannot change places with a loop in which that varies."""
    return f"""scf.for %i = %c0 to {end} step %c1 {{
        %one = arith.constant 1 : i64
        %past = arith.subi {end}, %i : index
        %at = arith.subi %past, %c1 : index
        %old = memref.load {memory}[%at] : {type}  // here
        %new = arith.addi %old, {by} : i64
        memref.store %new, {memory}[%at] : {type}
      }}"""


TRIANGLE = function("%n: index, %x: memref<?xi64>", f"scf.for %t = %c0 to %n step %c1 {{ {bump('%x', '%t')} }}\nreturn")


def agrees(text, *cases, on, launches):
    plain, offloaded = Program(text), Program(text, offload=True)
    outcomes = [offloaded.attempt(*values, on=on) for values in cases]
    for values, (outcome, saved) in zip(cases, outcomes, strict=True):
        assert not outcome.diagnostics
        assert_same(saved, plain.run(*values))
    assert [outcome.launches for outcome, _ in outcomes] == launches


@on_both
def test_each_launch_has_its_own_sizes(on):
    agrees(TRIANGLE, (70, np.arange(70)), (0, np.arange(3)), on=on, launches=[69, 0])


@on_both
def test_results_of_every_kind(on):
    body = f"""%made = memref.alloc(%n, %m) : memref<?x?xi64>
      scf.for %i = %c0 to %n step %c1 {{
        scf.for %j = %c0 to %m step %c1 {{
          %v = memref.load %x[%j] : memref<?xi64>
          memref.store %v, %made[%i, %j] : memref<?x?xi64>
        }}
      }}
      {bump("%x", "%m")}
      %table = memref.get_global @table : memref<2xi8>
      %row = memref.alloc(%c0) : memref<?xi8>
      return %made, %h, %x, %table, %made, %h, %wide, %odd, %row : {{}}"""
    types = (
        "memref<?x?xi64>, bf16, memref<?xi64>, memref<2xi8>, memref<?x?xi64>, bf16, vector<3xi16>, i24, memref<?xi8>"
    )
    ports = "%n: index, %m: index, %x: memref<?xi64>, %h: bf16, %wide: vector<3xi16>, %odd: i24"
    text = "memref.global constant @table : memref<2xi8> = dense<[4, 5]>\n" + function(
        ports, body.replace("{}", types), types
    )
    rest = np.arange(4), 1.5, [1, -2, 3], -5
    agrees(text, (2, 3, *rest), (0, 3, *rest), on=on, launches=[4, 3])


@on_both
def test_the_host_carries_integers_that_wrap(on):
    body = f"""%three = arith.constant 3 : i8
      %last:2 = scf.for %t = %c0 to %n step %c1 iter_args(%a = %seed, %b = %three) -> (i8, i8) {{
        %small = arith.cmpi ult, %a, %b : i8
        %next = scf.if %small -> i8 {{
          %sum = arith.addi %a, %b : i8
          scf.yield %sum : i8
        }} else {{
          %product = arith.muli %a, %three : i8
          scf.yield %product : i8
        }}
        %end = arith.index_cast %a : i8 to index
        %by = arith.extui %next : i8 to i64
        {bump("%x", "%end", by="%by")}
        scf.yield %b, %next : i8, i8
      }}
      %end = arith.index_castui %last#1 : i8 to index
      {bump("%x", "%end")}
      return"""
    text = function("%n: index, %seed: i8, %x: memref<?xi64>", body)
    outcome, saved = Program(text, offload=True).attempt(9, 100, np.arange(256), on=on)
    assert_same(saved, Program(text).run(9, 100, np.arange(256)))
    assert outcome.launches > 4


@on_both
def test_a_global_lasts_from_launch_to_launch_but_not_from_run_to_run(on):
    body = f"""%g = memref.get_global @g : memref<4xi64>
      scf.for %t = %c0 to %n step %c1 {{ {bump("%g", "%t", "memref<4xi64>")} }}
      %first = memref.load %g[%c0] : memref<4xi64>
      return %first : i64"""
    text = "memref.global @g : memref<4xi64> = dense<10>\n" + function("%n: index", body, "i64")
    agrees(text, (5,), (3,), on=on, launches=[5, 3])


C = """
float *fill(int n, unsigned char k, _Bool twice, float *a, const float *restrict b) {
  for (int t = 0; t <= twice; t++)
    for (int i = 0; i < n - k; i++) a[i - 1] += b[i];
  return a + n;
}"""


@on_both
def test_pointers_of_c(on):
    plain, offloaded = (loads(C, language="c", offload=offload) for offload in (False, True))
    a, b = np.arange(16, dtype=np.float32).reshape(2, 8)
    runs = [each.run(205, 200, True, a[1:], b.copy(), on=on) for each in (plain, offloaded)]
    assert runs[0].results == runs[1].results == ["arg3+820"] and not runs[1].warnings
    assert runs[0].memrefs[3].tolist() == runs[1].memrefs[3].tolist() != a[1:].tolist()
    assert runs[0].launches is None and runs[1].work_items > runs[1].launches
    with pytest.raises(LoomlogError, match="which is null"):
        offloaded.run(5, 0, False, None, b, on=on)


def test_restrict_is_held_to_what_all_launches_touch():
    module, both = loads(C, language="c", offload=True), np.zeros(16, np.float32)
    assert not module.run(4, 0, False, both[1:], both[8:], on="cpu").warnings
    assert [each.code for each in module.run(4, 0, False, both[1:], both[2:], on="cpu").warnings] == ["noalias"]


@on_both
def test_a_fault_names_its_place_and_its_kernel(on):
    outcome, _ = Program(TRIANGLE, offload=True).attempt(9, np.arange(4), on=on)
    (fault,) = outcome.diagnostics
    assert (outcome.status, outcome.launches, outcome.work_items, outcome.cycles) == ("blocked", 5, 15, None)
    assert fault.code == "out-of-range" and lines_of(fault)[0] == marked_line(TRIANGLE)
    assert fault.notes == ["this is in work-item 0,0,0", "the kernel is `f_0`, in launch 5"]


@on_both
@pytest.mark.parametrize(
    ("line", "n", "code"),
    [
        ("%end = arith.divui %c1, %n : index\n%y = memref.alloc(%c1) : memref<?xi64>", 0, "arithmetic"),
        ("%y = memref.alloc(%n) : memref<?xi64>\n%end = arith.minui %c1, %n : index", 2**40, "limit"),
    ],
)
def test_a_fault_of_the_host_has_its_place(on, line, n, code):
    body = f"""{line}
      {bump("%y", "%end")}
      %v = memref.load %y[%c0] : memref<?xi64>
      return %v : i64"""
    fault = Program(function("%n: index", body, "i64"), offload=True).failure(n, on=on)
    assert (fault.code, lines_of(fault), fault.notes) == (code, [4], ["this is on the host"])


def test_a_race_is_found_within_a_launch():
    body = """scf.for %i = %c0 to %n step %c1 {
        %next = arith.addi %i, %c1 : index
        %v = memref.load %x[%i] : memref<?xi64>
        memref.store %v, %y[%next] : memref<?xi64>
      }
      return"""
    text = function("%n: index, %x: memref<?xi64>, %y: memref<?xi64>", body)
    values, aliases = (3, np.arange(4), None), [(2, 1)]
    assert Program(text, offload=True).run(*values, aliases=aliases)["arg1"].tolist() == [0, 0, 0, 0]
    outcome, _ = Program(text, offload=True, assume_noalias=True).attempt(*values, aliases=aliases)
    assert outcome.status == "unsupported" and [each.code for each in outcome.diagnostics] == ["noalias", "race"]


@pytest.mark.parametrize("engine", ["plain", "native"])
def test_the_step_limit_covers_the_whole_plan(engine):
    program = Program(TRIANGLE, offload=True)
    firings = program.attempt(8, np.arange(8), engine=engine)[0].firings.total()
    program.run(8, np.arange(8), engine=engine, max_steps=firings + 8)
    fault = program.failure(8, np.arange(8), engine=engine, max_steps=firings * 3 // 4)
    assert fault.code == "limit" and f"{firings * 3 // 4:,} firings" in fault.message


def test_the_step_limit_ends_a_host_loop_that_launches_nothing():
    body = f"""scf.for %t = %c0 to %n step %c1 {{
        %end = arith.minui %t, %m : index
        {bump("%x", "%end")}
      }}
      return"""
    program = Program(function("%n: index, %m: index, %x: memref<?xi64>", body), offload=True)
    fault = program.failure(2**60, 0, np.arange(8), max_steps=1000)
    assert (fault.code, lines_of(fault), fault.notes) == ("limit", [4], ["this is on the host"])


def report(flags):
    return json.loads(loomlog(f"run - --offload --format json --memref 1=0,0,0,0 {flags}", given=TRIANGLE).stdout)


def test_figures_are_sums_over_the_launches():
    kernel = loads(loads(TRIANGLE, offload=True).lower())
    runs = [kernel.run(4, np.zeros(4), t, block=[t]) for t in (1, 2, 3)]
    whole = report("--arg 0=4")
    assert (whole["launches"], whole["work_items"], whole["cycles"]) == (3, 6, sum(run.cycles for run in runs))
    assert whole["operation_fire_counts"]["dataflow.store"] == 6
    assert report("--arg 0=4 --memory-latency 50 --fifo-depth 2")["cycles"] > whole["cycles"]


@on_both
def test_grid_and_block_replace_the_sizes_of_each_launch(on):
    for flags, items in (("--grid 1 --block 1", 3), ("--grid 2,3 --block 2,1,2", 72), ("--grid 2", 12)):
        whole = report(f"--arg 0=4 --on {on} {flags}")
        assert (whole["launches"], whole["work_items"]) == (3, items)
        assert whole["final_memory_state"]["arg1"] == ["i64:3", "i64:2", "i64:1", "i64:0"]


def test_the_cpu_takes_many_launches_in_few_jobs(monkeypatch):
    jobs, run_on_host = [], toolchain.run_on_host
    monkeypatch.setattr(plan_on_cpu, "_LONGEST_QUEUE", 400)
    monkeypatch.setattr(toolchain, "run_on_host", lambda *job: jobs.append(len(job[1])) or run_on_host(*job))
    assert Program(TRIANGLE, offload=True).run(1001, np.zeros(1000), on="cpu")["arg1"].tolist() == [*range(1000, 0, -1)]
    assert jobs == [400, 400, 200]
