"""The SSA form of assembly, against running the code."""

import cProfile
import pstats
import random
from collections import defaultdict

import pytest

from loomlog.diagnostics import Source
from loomlog.frontend.assembly import parse
from support.machine import loomlog

REGISTERS = ("s0", "s1", "s2", "s3", "s4", "s5")
LOOP = """.type f,@function
f:
  s_mov_b32 s0, 0
  s_mov_b32 s1, 0
again:
  s_add_u32 s0, s0, s2
  s_mov_b32 s1, 1
  s_cbranch_scc0 again
  s_endpgm
"""


def observed(text, wanted=("operand",)):
    return parse(Source("test.s", text), "gfx942").observe(wanted)


def random_function(chosen):
    """Its text, and what each line takes and gives. Any block may jump to any other, and to the entry."""
    count, lines = chosen.randint(1, 9), [(".type b0,@function", (), ())]
    for block in range(count):
        lines.append((f"b{block}:", (), ()))
        for _ in range(chosen.randint(0, 3)):
            x, y, z = chosen.choices(REGISTERS, k=3)
            choices = {
                (f"s_mov_b32 {x}, 0", (), (x,)): 6,
                (f"s_add_u32 {x}, {y}, {z}", (y, z), (x, "scc")): 6,
                (f"s_cmov_b32 {x}, {y}", (x, y, "scc"), (x,)): 2,
                ("s_mov_b64 s[0:1], s[2:3]", ("s2", "s3"), ("s0", "s1")): 2,
                ("s_swappc_b64 s[4:5], s[4:5]", None, None): 0.5,
            }
            lines += chosen.choices(list(choices), list(choices.values()))
        target = chosen.randrange(count)
        endings = [[], [(f"s_cbranch_scc1 b{target}", ("scc",), ())], [(f"s_branch b{target}", (), ())]]
        lines += chosen.choices([*endings, [("s_endpgm", (), ())]], [2, 8, 2, 1])[0]
    lines.append(("s_endpgm", (), ()))
    every = {register for _, taken, given in lines for register in (*(taken or ()), *(given or ()))}
    every |= {"s4", "s5"} if any(taken is None for _, taken, _ in lines) else set()
    uses = {text: [every if each is None else {*each} for each in both] for text, *both in lines}
    return "\n".join(text for text, _, _ in lines), uses


class Form:
    def __init__(self, text):
        self.rows, self.nodes = observed(text)
        self.register = dict(self.rows["value_register"])
        self.operands, self.results, self.arguments, self.successors = (
            self._lists((row[0], row[-1]) for row in self.rows[name])
            for name in ("operand", "result", "block_argument", "successor")
        )
        self.ops = self._lists(row[::-1] for row in self.rows["operation"])
        self.incoming = {(phi, block): source for phi, block, source in self.rows["incoming"]}
        self.sources = self._lists((phi, source) for phi, _, source in self.rows["incoming"])
        self.entry = self.rows["block"][0][0]

    @staticmethod
    def _lists(pairs):
        lists = defaultdict(list)
        for key, member in pairs:
            lists[key].append(member)
        return lists

    def behind(self, values):
        """Those values, and all that reach them through phis."""
        found = list(dict.fromkeys(values))
        for value in found:
            found += {*self.sources[value]}.difference(found)
        return set(found)

    def run(self, uses, chosen):
        """Takes any path. Each write makes a new object, which must be in the register and in the value alike."""
        machine, block = {register: object() for register in (*REGISTERS, "scc")}, self.entry
        values = {value: machine[self.register[value]] for value in self.arguments[block]}
        for _ in range(40):
            for op in self.ops[block]:
                taken, given = uses[self.nodes[op].span.text]
                assert {self.register[each]: values[each] for each in self.operands[op]} == {
                    register: machine[register] for register in taken
                }
                assert {self.register[each] for each in self.results[op]} == given
                for value in self.results[op]:
                    values[value] = machine[self.register[value]] = object()
            if not self.successors[block]:
                return
            before, block = block, chosen.choice(self.successors[block])
            phis = [each for each in self.arguments[block] if block != self.entry or self.sources[each]]
            values |= {phi: values[self.incoming[phi, before]] for phi in phis}


def test_values_are_what_the_registers_hold_and_no_phi_is_needless():
    seen = set()
    for seed in range(600):
        chosen = random.Random(seed)
        text, uses = random_function(chosen)
        form = Form(text)
        for _ in range(6):
            form.run(uses, chosen)
        defined = [row[-1] for name in ("result", "block_argument") for row in form.rows[name]]
        assert sorted(defined) == sorted(form.register) == list(range(len(form.nodes) - len(defined), len(form.nodes)))
        used = form.behind(value for _, _, value in form.rows["operand"])
        assert used <= {*defined} and {value for _, _, value in form.rows["block_argument"]} <= used, text
        phis = {phi for phi, _ in form.incoming}
        for phi in phis:
            assert len(form.behind([phi]) - (phis - {*form.arguments[form.entry]})) > 1, text
        cases = {
            "irreducible": form.rows["irreducible"],
            "unreachable": len(form.rows["dominator_interval"]) < len(form.rows["block"]),
            "loop at entry": phis.intersection(form.arguments[form.entry]),
        }
        seen.update(case for case, holds in cases.items() if holds)
    assert seen == cases.keys()


@pytest.mark.parametrize(
    ("between", "is_same"),
    [
        ("s_waitcnt vmcnt(N)", True),
        ("v_movrels_b32 v2, v3", True),
        ("v_movreld_b32 v2, v3", False),
        ("v_mov_b32 v[n], 0", False),
        ("v_frobnicate", False),
    ],
)
def test_no_value_outlives_what_may_write_any_register(between, is_same):
    form = Form(f"v_mov_b32 v0, 0\n{between}\nv_mov_b32 v1, v0")
    first, _, last = form.ops[form.entry]
    assert (form.results[first][0] == form.operands[last][0]) == is_same


def test_values_come_last_and_only_if_wanted():
    plain, with_values = observed(LOOP, ("position",)), observed(LOOP, ("position", "result"))
    assert all(with_values.rows[name] == rows for name, rows in plain.rows.items())
    assert min(with_values.rows["value_register"])[0] == len(plain.nodes) and "register_read" not in plain.rows


def test_values_have_names_that_a_question_takes_back():
    def ask(goal):
        return loomlog("query", "-", "--lang", "asm", "--format", "csv", goal, given=LOOP).stdout.split()[1:]

    assert sorted(ask("incoming(%s0@5, _, Source)")) == ["%s0@3", "%s0@6"]
    assert ask("block_argument(^f, _, Value)") == ["%s2"]


def test_a_deep_function_takes_linear_work():
    def calls(count):
        text = "".join(f"b{n}: s_add_u32 s{n % 90}, s0, 1\ns_cbranch_scc0 end\n" for n in range(count))
        listing = parse(Source("test.s", f"{text}end: s_mov_b64 s[0:1], s[2:3]\ns_endpgm"), "gfx942")
        with cProfile.Profile() as profile:
            assert len(listing.observe({"incoming"}).rows["incoming"]) >= 2 * count
        return pstats.Stats(profile).total_calls

    calls(100)  # reads the tables
    assert calls(4_000) < 10 * calls(500)
