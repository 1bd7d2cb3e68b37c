"""What the fuzzers share."""

import re
from random import Random

import atheris

TOKEN = re.compile(rb'"[^"\n]*"|[%@#!^]?[\w.$]+|\s+|.')
NUMBERS = [b"0", b"1", b"-1", b"3", b"65", b"4294967296", b"9223372036854775808"]


def mutate(data: bytes, most: int, seed: int) -> bytes:
    """Mostly swaps a token for another of its kind, since little survives a change of bytes."""
    random, tokens = Random(seed), TOKEN.findall(re.sub(rb"(?m)//.*|^\s*;.*", b"", data))
    places = [at for at, token in enumerate(tokens) if token.strip()]
    if not places or random.random() < 0.1:
        return atheris.Mutate(data, most)
    at = random.choice(places)
    first = tokens[at][:1]
    alike = [token for token in tokens if token[:1] == first or (first.isalpha() and token[:1].isalpha())]
    length = random.choice([1, 1, 1, 2, 3, 8])
    start = random.choice(places)
    tokens[at : at + length] = random.choice(
        [[random.choice(NUMBERS if first.isdigit() else alike), *tokens[at + 1 : at + length]]] * 4
        + [[], tokens[start : start + length]]
    )
    return b"".join(tokens)[:most]
