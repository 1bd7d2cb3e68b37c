"""The wait checks on random control flow, against a wave that runs every path."""

from collections import Counter
from random import Random

import pytest

from support.needs import IS_FULL_SWEEP
from support.waits import advised, applied, checked_for_waits, line_of, raised, with_line
from support.wave import PROCESSORS, random_code, run

each_processor = pytest.mark.parametrize("processor", PROCESSORS, ids=lambda each: each.name)


def errors_in(text):
    found = checked_for_waits(text)
    assert {each.code for each in found} <= {"missing-wait"}, text
    return found


def repaired(text):
    """In one go, from the last line up."""
    for error in reversed(errors_in(text)):
        text = applied(text, error)
    return text


@each_processor
def test_an_error_is_given_just_where_some_path_has_a_fault_and_its_wait_is_the_weakest(processor):
    verdicts = Counter()
    for seed in range(80 if IS_FULL_SWEEP else 35):
        text = random_code(Random(seed), processor, 4 + seed % 10)
        found, early = errors_in(text), run(text, processor).early
        verdicts[bool(found)] += 1
        assert bool(found) == bool(early), text
        assert {line_of(each) for each in found} <= early, text
        assert not run(repaired(text), processor).early, text
        for error in found:
            line, waits = line_of(error), advised(error)
            old = text.split("\n")[line - 1]
            for position, wait in enumerate(waits):
                for weaker in raised(wait):
                    edit = "\n".join([*waits[:position], weaker, *waits[position + 1 :], old])
                    assert line + len(waits) in run(with_line(text, line, edit), processor).early, text
    assert min(verdicts[True], verdicts[False]) > 10


@each_processor
def test_following_a_remark_brings_no_fault_and_leaves_no_more_pending_at_a_barrier(processor):
    messages = Counter()
    for seed in range(60):
        text = repaired(random_code(Random(seed), processor, 8 + seed % 8))
        before = run(text, processor)
        assert not before.early, text
        for remark in checked_for_waits(text, remarks=True):
            if remark.code == "needless-wait":
                messages[remark.message] += 1
                assert run(applied(text, remark), processor) == before, (text, remark)
                assert not errors_in(applied(text, remark)), (text, remark)
    assert len(messages) == 4


@each_processor
def test_among_plain_loads_every_wait_that_could_be_weaker_is_found(processor):
    verdicts = Counter()
    for seed in range(40 if IS_FULL_SWEEP else 10):
        text = repaired(random_code(Random(seed), processor, 12, only_loads=True))
        remarks = {line_of(each): each for each in checked_for_waits(text, remarks=True)}
        for number, line in enumerate(text.split("\n"), 1):
            for weaker in raised(line) if line.startswith("s_wait") else ():
                is_needless = not run(with_line(text, number, weaker), processor).early
                verdicts[is_needless] += 1
                assert is_needless == (number in remarks and "later" not in remarks[number].message), (text, number)
    assert min(verdicts[True], verdicts[False]) > 10
