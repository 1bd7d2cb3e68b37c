"""A cached rule is found by its key, so two rules have one key exactly if they are the same."""

from pathlib import Path

from loomlog.datalog.packing import RuleKeys
from loomlog.datalog.parser import parse
from loomlog.datalog.printer import print_program
from loomlog.datalog.syntax import Program
from loomlog.diagnostics import Source
from loomlog.files import read_source

ALIKE = """
    a(x) :- b(x).  a( x ) :- /* the same */ b(x).  a(x) :- !b(x).  a(y) :- b(y).  a(x) :- b(_).  a(x) :- b("x").
    a(x) :- b(x). .plan 0: (1)  a(x) :- b(x). .plan 1: (1)
    a(1).  a(1u).  a(1.0).  a("1").  a([1]).  a(nil).  a() :- a(x), a(y).  a(x) <= a(y).
    .comp C<T> { .decl r(x: T)  r(as(x, T)) :- b(x), x = count : r(_). }
    .init one = C<number>  .init two = C<number>
    .comp D<T> { a(as(1, T)). }  .init n = D<number>  .init u = D<unsigned>
"""


def test_rules_have_one_key_exactly_if_they_print_alike():
    bundled = parse(read_source(Path(__file__).parents[1] / "rules/llvm/opt.dl"))
    rules, keys = [*parse(Source("t.dl", ALIKE)).rules, *bundled.rules], RuleKeys()
    pairs = {*zip(map(keys.of, rules), print_program(Program(rules=rules)), strict=True)}
    assert len(rules) > len(pairs) == len({key for key, _ in pairs}) == len({text for _, text in pairs})
