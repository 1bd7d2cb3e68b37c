"""Checks that the native engine and the `souffle` on PATH derive the same relations from the bundled rules."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from loomlog.backend.analysis import Rules, programs_for
from loomlog.datalog.engine import Engine
from loomlog.datalog.souffle import SouffleEngine
from loomlog.diagnostics import LoomlogError, Source
from loomlog.frontend.mlir.pieces import pieces
from loomlog.frontend.subject import Subject
from loomlog.inputs import Input, Settings
from loomlog.pipeline import Unit

RULES = Rules()


def subjects(given: Input) -> Iterator[Subject]:
    """At each level, and MLIR also after lowering, for as long as the input is not refused."""
    for _, piece in pieces(given.source) if given.language == "mlir" else ():
        with suppress(LoomlogError):
            yield Unit(piece, RULES).subject()
            yield Unit(Source(given.name, Unit(piece, RULES).lowered_text()), RULES).subject()
    with suppress(LoomlogError):
        if given.language == "llvm":
            yield given.subject("ir")
        if given.language != "mlir":
            yield given.subject("machine")


@cache
def engines(name: str) -> tuple[SouffleEngine, Engine]:
    program = RULES.entry(name).program
    every = [each for each, relation in program.relations.items() if "inline" not in relation.qualifiers]
    return SouffleEngine(program, every), Engine(program, every, optimize=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", help="MLIR, LLVM IR or assembly")
    compared = rows = differences = 0
    for path in parser.parse_args().files:
        for subject in subjects(Input(path, Settings(RULES))):
            compared, facts = compared + 1, RULES.facts(subject)
            for name in programs_for(subject.language):
                given = {each: facts[each] for each in RULES.entry(name).inputs}
                expected, derived = (engine.run(given) for engine in engines(name))
                rows += sum(map(len, expected.values()))
                for relation in (each for each in expected if set(derived[each]) != set(expected[each])):
                    differences += 1
                    print(f"{path}: `{relation}` of {name}.dl differs", flush=True)
    print(f"{compared} subjects compared; {rows:,} rows; {differences} relations differ")
    sys.exit(differences > 0 or not compared)


if __name__ == "__main__":
    main()
