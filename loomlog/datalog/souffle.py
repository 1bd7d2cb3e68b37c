"""Runs a program on an installed Soufflé, as a second opinion."""

import shutil
import subprocess
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import dropwhile
from pathlib import Path

from loomlog.datalog.execution.values import encoded
from loomlog.datalog.fact_files import Options, format_rows, read_rows, require_readable
from loomlog.datalog.language.checker import check
from loomlog.datalog.language.plans import with_portable_plans
from loomlog.datalog.outline import functor_calls
from loomlog.datalog.printer import flat_name, print_program
from loomlog.datalog.stated import declared
from loomlog.datalog.syntax import PRIMITIVES, Program, Row
from loomlog.datalog.types import Types
from loomlog.diagnostics import LoomlogError, Source

_OPTIONS = {"rfc4180": "true"}  # so that a symbol can have any character
_MOST_NOTES = 12


class SouffleEngine:
    """Used like `Engine`. `optimize` changes nothing: Soufflé's interpreter always runs.

    `libraries` are the files that have the functors.
    """

    def __init__(
        self,
        program: Program,
        wanted: Sequence[str],
        *,
        optimize: bool = True,
        threads: int = 1,
        libraries: Sequence[str] = (),
    ) -> None:
        self.program, self.wanted, self.types = program, wanted, Types(program)
        self._threads, self._libraries = threads, libraries
        for name in wanted:
            declared(program, name, None)
        check(program, self.types)  # to point into the user's own files
        for call in () if libraries else functor_calls(program).values():
            raise LoomlogError("datalog-unsupported", "Soufflé cannot call a Python functor", call.span)
        for declaration in program.types.values():
            if declaration.branches and "." in declaration.name.text:
                message = "with `--engine souffle`, an algebraic data type inside a component is not supported"
                raise LoomlogError("datalog-unsupported", message, declaration.name.span)
        if not (executable := shutil.which("souffle")):
            help = "install Soufflé 2.5 with 64-bit words, or use `--engine native`"
            raise LoomlogError("souffle", "there is no `souffle` on PATH", help=help)
        self._executable = executable
        if "Word size: 32" in self._souffle("--version"):
            raise LoomlogError("souffle", f"{executable} has 32-bit words", help="install a build with 64-bit words")

    def _souffle(self, *arguments: str | Path) -> str:
        try:
            done = subprocess.run([self._executable, *arguments], capture_output=True, text=True, errors="replace")
        except OSError as error:
            raise LoomlogError("souffle", f"cannot run {self._executable}: {error.strerror}") from error
        if done.returncode:
            ending = (
                f"failed with status {done.returncode}" if done.returncode > 0 else f"got signal {-done.returncode}"
            )
            lines = done.stderr.splitlines()
            errors = [*dropwhile(lambda line: not line.startswith("Error"), lines)]  # warnings come first, despite -w
            raise LoomlogError("souffle", f"{self._executable} {ending}", notes=(errors or lines)[:_MOST_NOTES])
        return done.stdout

    def _text(self, inputs: Collection[str]) -> Iterator[str]:
        yield from print_program(with_portable_plans(self.program))
        yield from (f".input {flat_name(name)}(rfc4180=true)" for name in inputs)
        yield from (f".output {flat_name(name)}(rfc4180=true)" for name in dict.fromkeys(self.wanted))
        for kind, relation, options in self.program.directives:
            if kind == "limitsize":
                yield f".limitsize {flat_name(relation.text)}(n={options['n']})"

    def run(self, facts: Mapping[str, Collection[Row]]) -> dict[str, list[Row]]:
        inputs = {declared(self.program, name, None).name.text: rows for name, rows in facts.items() if rows}
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            for name, rows in inputs.items():
                (folder / f"{flat_name(name)}.facts").write_bytes(encoded(format_rows(rows, ",", quoted=True)))
            (folder / "program.dl").write_bytes("".join(f"{line}\n" for line in self._text(inputs)).encode())
            flags = ["--no-preprocessor", "-w", f"-j{self._threads}", *(f"-{flag}{folder}" for flag in "FDL")]
            for number, library in enumerate(self._libraries):  # Soufflé takes no paths
                (folder / f"lib{number}.so").symlink_to(Path(library).absolute())
                flags.append(f"-l{number}")
            self._souffle(*flags, folder / "program.dl")
            return {name: self._read(name, folder / f"{flat_name(name)}.csv") for name in self.wanted}

    def _read(self, name: str, path: Path) -> list[Row]:
        if not path.exists():
            raise LoomlogError("souffle", f"{self._executable} did not write `{name}`")
        text = path.read_bytes().decode(errors="surrogateescape")
        primitives = self.types.primitives(name)
        if "\\" in text and not {*primitives} <= {*PRIMITIVES}:
            message = f"`{name}` has records, and Soufflé writes those ambiguously beside a quote or a backslash"
            raise LoomlogError("souffle", message)
        rows = read_rows(Source(path.name, text), primitives, _OPTIONS, self.types)
        # Soufflé puts a backslash before each quote of a symbol, besides doubling it.
        return (
            [tuple(v.replace('\\"', '"') if isinstance(v, str) else v for v in row) for row in rows]
            if "\\" in text
            else rows
        )


class SouffleDatabase:
    """Gathers facts and keeps results, for `load_inputs` and `write_outputs`."""

    def __init__(self, engine: SouffleEngine) -> None:
        self._engine = engine
        self._relations: dict[str, list[Row]] = {}

    def add_rows(self, name: str, rows: list[Row]) -> None:
        self._relations.setdefault(name, []).extend(rows)

    def add_lines(self, name: str, lines: str, options: Options) -> int:
        return 0

    def evaluate(self) -> None:
        self._relations = self._engine.run(self._relations)

    def size(self, name: str) -> int:
        return len(self._relations[name])

    def rows(self, name: str) -> list[Row]:
        return self._relations[name]

    def sorted_lines(self, name: str, options: Options) -> None:
        types = self._engine.types
        require_readable(self.rows(name), types.primitives(name), options, types)
