"""Addresses and races in compilers' output, against traces from an emulator."""

from collections import Counter, defaultdict
from random import Random

import pytest

from loomlog.inputs import Input, Settings
from loomlog.questions.checks import Checks
from support.asking import session_of
from support.needs import IS_FULL_SWEEP, share
from support.traces import TRACED, assembly_path, trace_of
from support.waits import advised, line_of, raised, with_line


def findings(name, text=None):
    path = assembly_path(name)
    found = Checks().of(Input(str(path), Settings(), text and text.encode()))
    return [each for each in found if each.severity != "remark"]


def first_addresses(name, arguments):
    session = session_of(Input(str(assembly_path(name)), Settings(arguments=arguments)).subject())
    lines, found = {op: line for op, line, _ in session.rows("position")}, defaultdict(set)
    for op, item, space, address in session.rows("first_address"):
        found[lines[op], space].add((item, address))
    return found


def traced_addresses(trace):
    return {
        (int(line), space): {
            (item, address) for item, addresses in enumerate(first[space]) for address in addresses or ()
        }
        for line, first in trace["first"].items()
        for space in ("lds", "global")
        if space in first
    }


def some_of(cases, name, count=1):
    return cases if IS_FULL_SWEEP else Random(name).sample(cases, min(count, len(cases)))


def test_first_addresses_are_those_of_the_traces():
    totals = Counter()
    for name in TRACED:
        trace = trace_of(name)
        found = first_addresses(name, dict.fromkeys(range(32), trace["scalar"]))
        for (line, space), traced in traced_addresses(trace).items():
            assert found[line, space] == traced if space == "lds" else found[line, space] <= traced, (name, line)
            totals[space, found[line, space] == traced] += 1
    assert totals["global", True] > 9 * totals["global", False]


@pytest.mark.parametrize("name", some_of(TRACED, "no arguments", 5))
def test_without_arguments_no_address_contradicts_the_trace(name):
    found = first_addresses(name, {})
    assert any(found.values())
    assert all(found[key] <= traced for key, traced in traced_addresses(trace_of(name)).items())


@pytest.mark.parametrize("name", share(TRACED, 2))
def test_a_needed_barrier_is_missed(name):
    text = assembly_path(name).read_text()
    for line in some_of(trace_of(name)["needed_barriers"], name):
        assert "lds-race" in {each.code for each in findings(name, with_line(text, line, ""))}, line


@pytest.mark.parametrize(
    ("name", "line"), [("gemm-large-gfx950", 548), *(("gemm-stages3-gfx950", line) for line in (222, 364, 483, 573))]
)
def test_a_raised_wait_for_a_copy_is_a_race_that_the_advice_mends(name, line):
    text = assembly_path(name).read_text()
    written = text.split("\n")[line - 1]
    races = findings(name, with_line(text, line, raised(written)[0]))
    assert {each.code for each in races} == {"lds-race"}
    assert all(advised(each)[0] in written for each in races)


def test_the_miscompiled_barrier_is_found_and_the_advice_mends_it():
    name = "pingpong-triton3.6-gfx942"
    (found,) = findings(name)
    assert (found.code, line_of(found)) == ("unwaited-barrier", 366)
    assert not findings(name, with_line(assembly_path(name).read_text(), 366, f"{advised(found)[0]}\ns_barrier"))
