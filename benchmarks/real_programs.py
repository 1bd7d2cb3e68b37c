"""Somebody else's program on `loomlog datalog`, beside Soufflé: equal outputs, cold and warm runs, and edits.

The program is copied with its folder, and only the copy is edited. Nothing of Soufflé's is built here.
"""

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from hashlib import sha256
from itertools import count
from pathlib import Path
from statistics import median

from common import LOOMLOG, Run, measured, print_machine, print_table

from loomlog.datalog.language.strata import components, needs_of
from loomlog.datalog.parser import parse
from loomlog.diagnostics import Span
from loomlog.files import read_source

Command = Sequence[str | Path]
Outputs = dict[str, bytes]  # a digest of each file's set of rows


def measure(command: Command, facts: Path, variable: str | None) -> tuple[Run, Outputs]:
    if variable:
        name, _, value = variable.partition("=")
        os.environ[name] = value.replace("{}", str(facts))
    with tempfile.TemporaryDirectory() as output:
        run, printed = measured([*command, "-F", facts, "-D", output])
        lines = {"printed": printed} | {path.name: path.read_bytes().splitlines() for path in Path(output).iterdir()}
    return run, {name: sha256(b"\n".join(sorted({*rows}))).digest() for name, rows in lines.items()}


def as_written(expanded: Span) -> Span | None:
    """The parser's spans are in the preprocessor's output, which keeps only the numbers of the lines."""
    source, (line, _) = read_source(expanded.source.name), expanded.position
    lines = source.text.splitlines(keepends=True)
    if (column := lines[line - 1].find(expanded.text)) < 0:
        return None
    start = sum(map(len, lines[: line - 1])) + column
    return Span(source, start, start + len(expanded.text))


def recursive_atom(program: Path, macros: Sequence[str]) -> Span:
    """The first in the largest recursive stratum that is written out, and does not come from a macro."""
    parsed = parse(read_source(program), (), macros)
    needs = needs_of(parsed.rules)
    strata = components(needs, parsed.named_by("output", "printsize"))
    stratum = {*max(strata, key=lambda names: (len(names), names[0] in needs.get(names[0], ())), default=())}
    for rule in parsed.rules:
        for atom in rule.atoms if rule.head.relation in stratum and not rule.subsumes else ():
            if atom.relation in stratum and atom.span.text.endswith(")") and (place := as_written(atom.span)):
                return place
    sys.exit("the program has no recursive rule to edit")


class Edits:
    """Each is one that no cache has seen, and none changes the outputs."""

    def __init__(self, place: Span) -> None:
        self._place, self._numbers = place, count(1)

    def _write(self, insertion: str) -> None:
        source, _, end = self._place
        Path(source.name).write_text(source.text[:end] + insertion + source.text[end:])

    def undo(self) -> None:
        self._write("")

    def comment(self) -> None:
        self._write(f" /* edit {next(self._numbers)} */")

    def rule(self) -> None:
        """The rule gets a condition that is tested when it runs, and holds."""
        self._write(f', strlen("edit {next(self._numbers)}") > 0')


def turns(
    options: argparse.Namespace, ours: Command, peers: dict[str, Command], edits: Edits, facts: Path
) -> Iterator[tuple[str, Run, Outputs]]:
    def run(label: str, command: Command = ours) -> tuple[str, Run, Outputs]:
        return label, *measure(command, facts, options.variable)

    yield run("Soufflé's interpreter", peers["interpreter"])
    other = next((folder for folder in options.facts if folder != facts), None)
    for _ in range(options.turns):
        yield run("compiled Soufflé", peers["compiled"])
        edits.undo()
        with tempfile.TemporaryDirectory() as os.environ["LOOMLOG_CACHE"]:
            yield run("cold")
            yield run("second run")
            yield run("warm")
            edits.comment()
            yield run("comment edited")
            edits.rule()
            yield run("rule edited")
        edits.undo()
        if other:
            with tempfile.TemporaryDirectory() as os.environ["LOOMLOG_CACHE"]:
                measure(ours, other, options.variable)
                yield run("new input")


def report(facts: Path, found: Sequence[tuple[str, Run, Outputs]]) -> bool:
    """Returns whether all the runs have the outputs of the first."""
    labels = dict.fromkeys(label for label, _, _ in found)
    runs = {
        label: Run(*map(median, zip(*(run for each, run, _ in found if each == label), strict=True)))
        for label in labels
    }
    expected, differing = found[0][2], dict[str, set[str]]()
    for label, _, outputs in found:
        differing.setdefault(label, set()).update(name for name, _ in expected.items() ^ outputs.items())
    compiled, interpreter = runs["compiled Soufflé"], runs["Soufflé's interpreter"]
    print_table(
        [facts.name, "s", "CPU s", "MB", "compiled / this", "interpreter / this", "outputs that differ"],
        (
            [
                *(label, f"{run.seconds:.2f}", f"{run.cpu_seconds:.2f}", f"{run.megabytes:.0f}"),
                *(f"{peer.seconds / run.seconds:.2f}" for peer in (compiled, interpreter)),
                f"{len(differing[label])} of {len(expected) - 1}",
            ]
            for label, run in runs.items()
        ),
    )
    edit, cold = (runs[label].seconds - runs["warm"].seconds for label in ("rule edited", "cold"))
    print(f"To a warm run, the edit to a rule adds {edit:.2f} s, and a cold cache {cold:.2f} s.\n")
    if names := sorted(set().union(*differing.values())):
        print(f"These differ from the interpreter's: {', '.join(names)}\n")
    return not names


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("facts", nargs="+", type=Path, help="folders; as a new input, each follows another of them")
    parser.add_argument("--souffle", default="souffle", help="the interpreter")
    parser.add_argument("--compiled", required=True, help="what `souffle -o` made of the program")
    parser.add_argument("--root", type=Path, help="the folder with all its files, if that is not the program's own")
    parser.add_argument("-M", dest="macros", default="", help="as for Soufflé")
    parser.add_argument("-L", dest="libraries", type=Path, help="the folder of libfunctors.so")
    parser.add_argument("--variable", metavar="NAME=VALUE", help="for the functors; {} is the folder of facts")
    parser.add_argument("--turns", type=int, default=3, help="each figure but the interpreter's is their median")
    options = parser.parse_args()
    flags = ["-w", *(["-M", options.macros] if options.macros else [])]
    if options.libraries:
        flags += ["-L", str(options.libraries)]
        os.environ["LD_LIBRARY_PATH"] = str(options.libraries.resolve())  # for the compiled program
    root = (options.root or options.program.parent).resolve()
    print_machine()
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(root, Path(scratch, "copy"), ignore=shutil.ignore_patterns(".git"))
        program = copy / options.program.resolve().relative_to(root)
        place = recursive_atom(program, options.macros.split())
        if not Path(place.source.name).resolve().is_relative_to(copy.resolve()):
            sys.exit(f"the rule to edit is in {place.source.name}, outside the copy: give `--root`")
        print(f"The edits are at {str(place).removeprefix(f'{copy}/')}.\n")
        peers = {"interpreter": [options.souffle, *flags, options.program], "compiled": [options.compiled]}
        ours, edits = [*LOOMLOG, "datalog", *flags, str(program)], Edits(place)
        are_equal = [report(facts, [*turns(options, ours, peers, edits, facts)]) for facts in options.facts]
    sys.exit(not all(are_equal))


if __name__ == "__main__":
    main()
