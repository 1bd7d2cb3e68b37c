"""The automata of `match`, against Python's `re`."""

import re
from itertools import product
from random import Random

import pytest

from loomlog.datalog.execution import automata
from loomlog.datalog.execution.automata import automaton_of
from loomlog.datalog.execution.patterns import compiled
from support.datalog import rows_of

TEXTS = [bytes(text) for length in range(5) for text in product(b"abB1\n", repeat=length)]
ATOMS = ["a", "b", ".", "[ab]", "[^a]", r"\d", r"\W", "[[:upper:]]", "()"]


def accepts(automaton, text):
    state = 1
    for byte in text:
        state = state and automaton[256 * state + byte]
    return bool(automaton[state])


def random_pattern(random, depth):
    def item():
        inner = f"({random_pattern(random, depth - 1)})" if depth and random.random() < 0.4 else random.choice(ATOMS)
        return inner + random.choice(["", "", "", "*", "+", "?", "*?", "{2}", "{0,2}", "{2,}", "{0}"])

    return "|".join("".join(item() for _ in range(random.randrange(4))) for _ in range(random.choice([1, 1, 2])))


def test_an_automaton_accepts_what_its_pattern_matches():
    random, made = Random(0), 0
    for _ in range(150):
        pattern = compiled(random.choice(["{}", "{}", "(?i){}", "^({})$"]).format(random_pattern(random, 1)))
        if automaton := automaton_of(pattern):
            made += 1
            assert [text for text in TEXTS if accepts(automaton, text) != bool(pattern.fullmatch(text))] == [], pattern
    assert made > 140


@pytest.mark.parametrize(
    "pattern",
    [r"(a)\1", r"a\bb", "a(?=b).", "a^b", "a$b", "(?>a*)a", "(?i:a)b", "a{5000}", "(){999999999}", ".*a.{12}"],
)
def test_what_is_large_or_not_regular_has_none(pattern):
    assert automaton_of(compiled(pattern)) is None


def test_only_patterns_that_are_used_often_get_one(monkeypatch):
    made = []
    monkeypatch.setattr(automata, "automaton_of", lambda pattern: made.append(pattern.pattern) or automaton_of(pattern))
    patterns, texts = ["1.*7", r"(\d)\1.*", "[0-4]+"], list(map(str, range(20_000)))
    text = """.decl pattern, word(x: symbol) .decl out(p: symbol, x: symbol)
        out(p, x) :- word(x), pattern(p), match(p, x). out("rare", x) :- pattern(x), match("1.+", x)."""
    rows = rows_of(text, pattern=[(each,) for each in patterns], word=[(each,) for each in texts])
    assert rows == {("rare", "1.*7"), *((p, x) for p in patterns for x in texts if re.fullmatch(p, x))}
    assert len(made) == len(patterns)
