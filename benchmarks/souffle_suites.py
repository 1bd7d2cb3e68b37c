"""Runs the test programs of Soufflé's repository through `loomlog datalog`, and compares with what they expect."""

import argparse
import gzip
import io
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

from loomlog.cli import commands

AGREES, REFUSED = "agrees", "valid but refused"
_LISTED = re.compile(r"^\s*(\w*_test\w*)\(\s*(?:TEST_NAME\s+)?([\w-]+)([^)]*)\)", re.MULTILINE)
_DISABLED = re.compile(r"^if \(FALSE\).*?^endif|^function.*?^endfunction", re.MULTILINE | re.DOTALL)


class Case(NamedTuple):
    folder: Path
    is_in_error: bool
    flags: list[str]


def cases_of(suite: Path) -> Iterator[Case]:
    """Those that its CMakeLists.txt runs."""
    for function, name, options in _LISTED.findall(_DISABLED.sub("", (suite / "CMakeLists.txt").read_text())):
        folder = suite / name
        flags = [f"-F{folder / 'facts'}", "-D-" if "stdout" in function else "-D."]
        flags += [f"-I{folder / each}" for each in options.partition("INCLUDE_DIRS")[2].split() if not each.isupper()]
        yield Case(folder, "negative" in function or "NEGATIVE" in options, flags)


def run(case: Case, flags: list[str]) -> tuple[bool, str, str]:
    """Whether it succeeded, and its standard output and error."""
    printed, messages = io.TextIOWrapper(io.BytesIO(), write_through=True), io.StringIO()
    with redirect_stdout(printed), redirect_stderr(messages):
        try:
            commands(["datalog", "-w", str(case.folder / f"{case.folder.name}.dl"), *case.flags, *flags])
        except SystemExit as ending:
            status = ending.code
    return not status, printed.buffer.getvalue().decode(), messages.getvalue()


def rows_of(text: str) -> list[str]:
    return sorted(text.splitlines())


def verdict(case: Case, flags: list[str]) -> tuple[str, str]:
    with tempfile.TemporaryDirectory() as work, chdir(work):
        succeeded, printed, messages = run(case, flags)
        written = {path.name: path.read_bytes() for path in Path().glob("*.csv")}
        for path in Path().glob("*.gz.output"):
            written[path.name.removesuffix(".gz.output")] = gzip.decompress(path.read_bytes())
    if case.is_in_error:
        return ("wrongly accepted" if succeeded else AGREES), ""
    if not succeeded:
        return REFUSED, messages.partition("\n")[0]
    expected = {path.name: rows_of(path.read_text(errors="replace")) for path in case.folder.glob("*.csv")}
    found = {name: rows_of(content.decode(errors="replace")) for name, content in written.items()}
    expected["standard output"] = rows_of((case.folder / f"{case.folder.name}.out").read_text())
    found["standard output"] = rows_of(printed)
    differing = sorted(name for name in expected | found if expected.get(name) != found.get(name))
    return ("wrong rows" if differing else AGREES), ", ".join(differing)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tests", type=Path, help="the folder `tests` of Soufflé's repository")
    parser.add_argument("suites", nargs="*", default=["syntactic", "semantic", "evaluation"])
    parser.add_argument("--only", default="", help="a pattern for the names of the programs")
    parser.add_argument("--built", type=Path, help="the folder `tests` of its build, with the libraries of functors")
    arguments = parser.parse_args()
    verdicts = set()
    for suite in arguments.suites:
        totals = Counter[str]()
        for case in cases_of(arguments.tests.resolve() / suite):
            if re.search(arguments.only, case.folder.name):
                flags = [f"-L{arguments.built.resolve() / suite / case.folder.name}"] if arguments.built else []
                outcome, detail = verdict(case, flags)
                totals[outcome] += 1
                if outcome != AGREES:
                    print(f"{suite}/{case.folder.name}: {outcome}", detail, sep="\n    " if detail else "", flush=True)
        print(f"{suite}: {totals.total()} programs;", "; ".join(f"{name}: {n}" for name, n in totals.most_common()))
        verdicts |= totals.keys()
    sys.exit(bool(verdicts - {AGREES, REFUSED}))


if __name__ == "__main__":
    main()
