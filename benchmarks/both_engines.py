"""Checks that the native engine and the `souffle` on PATH derive the same relations from the bundled rules."""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from loomlog.backend.analysis import Analysis, Rules, programs_for
from loomlog.datalog.engine import Engine
from loomlog.datalog.language.strata import needs_of
from loomlog.datalog.souffle import SouffleEngine
from loomlog.datalog.syntax import Program
from loomlog.diagnostics import LoomlogError, Source
from loomlog.frontend.mlir.pieces import pieces
from loomlog.frontend.subject import Row, Subject
from loomlog.inputs import Input, Settings
from loomlog.pipeline import Unit

RULES = Rules()
MOST_NODES = 100_000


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


def together(analysis: Analysis, batch: list[dict[str, list[Row]]]) -> dict[str, set[Row]]:
    """The facts of many subjects as those of one, since Soufflé takes longer to read a program than to run it."""
    merged: dict[str, set[Row]] = defaultdict(set)
    for position, facts in enumerate(batch):
        for name in analysis.inputs:
            shifts = [is_node * position * MOST_NODES for is_node in analysis.holds_nodes[name]]
            merged[name].update(
                tuple(
                    cell + shift if shift and isinstance(cell, int) else cell
                    for cell, shift in zip(row, shifts, strict=True)
                )
                for row in facts[name]
            )
    return merged


def left_to_choice(program: Program) -> set[str]:
    """Each engine picks its own row for a `choice-domain`. What follows from that may differ, but no output."""
    needs = needs_of(program.rules)
    chosen = {name for name, relation in program.relations.items() if relation.choice_domains}
    while more := {name for name, needed in needs.items() if chosen.intersection(needed)} - chosen:
        chosen |= more
    return chosen - {*program.named_by("output")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", help="MLIR, LLVM IR or assembly")
    batches = defaultdict(list)
    for path in parser.parse_args().files:
        for subject in subjects(Input(path, Settings(RULES))):
            with suppress(LoomlogError):
                facts = RULES.facts(subject)
                batches[subject.language, *facts.get("processor", ())].append(facts)
    rows = differences = 0
    for (language, *_), batch in batches.items():
        for name in programs_for(language):
            analysis = RULES.entry(name)
            program, given = analysis.program, together(analysis, batch)
            every = [
                each for each, relation in program.relations.items() if not relation.qualifiers & {"inline", "magic"}
            ]
            expected, derived = (
                engine(program, every, optimize=False).run(given) for engine in (SouffleEngine, Engine)
            )
            unequal = {each for each in every if set(derived[each]) != set(expected[each])}
            different = sorted(unequal - left_to_choice(program))
            rows += sum(len(expected[each]) for each in every if each not in unequal)
            differences += len(different)
            print(
                f"{name}.dl: {len(every)} relations on {len(batch)} subjects; "
                f"{len(unequal) - len(different)} differ by a choice; different: {different}",
                flush=True,
            )
    print(f"{sum(map(len, batches.values()))} subjects; {rows:,} rows; {differences} relations differ")
    sys.exit(differences > 0 or not rows)


if __name__ == "__main__":
    main()
