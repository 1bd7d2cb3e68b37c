"""Fuzzes the MLIR parser and printer, and then lowering and code generation, with atheris.

    python tests/fuzz/mlir.py -max_total_time=300 SCRATCH SEED_FOLDER...

Any input must be refused with a diagnostic, or print as text that reads back the same.
"""

import re
import sys
from contextlib import suppress
from random import Random

import atheris

with atheris.instrument_imports(include=["loomlog.dialect", "loomlog.frontend"]):
    from loomlog.backend.analysis import Rules
    from loomlog.backend.codegen import device
    from loomlog.diagnostics import LoomlogError, Source
    from loomlog.frontend.mlir.parser import parse
    from loomlog.frontend.mlir.printer import to_text
    from loomlog.pipeline import Unit

RULES = Rules()
TOKEN = re.compile(rb'"[^"\n]*"|[%@#!^]?[\w.$]+|\s+|.')
NUMBERS = [b"0", b"1", b"-1", b"3", b"65", b"4294967296", b"9223372036854775808"]


def mutate(data: bytes, most: int, seed: int) -> bytes:
    """Mostly swaps a token for another of its kind, since little survives a change of bytes."""
    random, tokens = Random(seed), TOKEN.findall(re.sub(rb"//.*", b"", data))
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


def try_one(data: bytes) -> None:
    source = Source("fuzz.mlir", data.decode(errors="replace"))
    try:
        printed = to_text(parse(source))
    except LoomlogError:
        return
    assert to_text(parse(Source("printed.mlir", printed))) == printed
    with suppress(LoomlogError):
        unit = Unit(source, RULES)
        device.build(unit.flat_graphs(), RULES, "gfx942", "llvm", unit.as_written)


if __name__ == "__main__":
    atheris.Setup(sys.argv, try_one, custom_mutator=mutate)
    atheris.Fuzz()
