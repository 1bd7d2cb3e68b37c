"""Checks that the native engine and the `souffle` on PATH derive the same relations from the bundled rules."""

import argparse
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from loomlog import pipeline
from loomlog.backend.analysis import BUNDLED, Rules
from loomlog.datalog.engine import Engine, Facts
from loomlog.datalog.parser import parse
from loomlog.datalog.souffle import SouffleEngine
from loomlog.diagnostics import LoomlogError, Source
from loomlog.files import read_source


def facts_for_each_entry(source: Source, rules: Rules) -> Iterator[tuple[str, Facts]]:
    """For as long as the input is not refused."""
    with suppress(LoomlogError):
        yield "lower.dl", pipeline.facts(source, rules, False)
        yield "build.dl", pipeline.facts(Source(source.name, pipeline.lower(source, rules)), rules, False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="MLIR files")
    rules, engines = Rules(), {}
    for entry in ("lower.dl", "build.dl"):
        program = parse(read_source(BUNDLED / entry))
        every = list(program.relations)
        engines[entry] = SouffleEngine(program, every), Engine(program, every), Engine(program, every, optimize=False)
    compared = refused = rows = differences = 0
    for path in parser.parse_args().files:
        for text in re.split(r"^//(?: -----|--- .*)$", read_source(path).text, flags=re.MULTILINE):
            observed = dict(facts_for_each_entry(Source(str(path), text), rules))
            compared, refused = compared + bool(observed), refused + (not observed)
            for entry, facts in observed.items():
                peer, *native = engines[entry]
                given = {name: facts[name] for name in peer.program.named_by("input") if name in facts}
                expected = peer.run(given)
                rows += sum(map(len, expected.values()))
                for name, derived in (item for engine in native for item in engine.run(given).items()):
                    if sorted(derived) != sorted(expected[name]):
                        differences += 1
                        print(f"{path}: `{name}` of {entry} differs")
    print(f"{compared} inputs compared and {refused} that give no facts; {rows:,} rows; {differences} relations differ")
    sys.exit(differences > 0 or not compared)


if __name__ == "__main__":
    main()
