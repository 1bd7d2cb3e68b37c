"""The pages about questions say what the product does."""

import ast
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from loomlog.questions.reference import page
from support.asking import loomlog
from support.needs import PROJECT, tool


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("examples", "docs/examples"):
        shutil.copytree(PROJECT / name, name)


def blocks(name, language):
    found = re.findall(rf"```{language}\n(.*?)```", (PROJECT / "docs" / name).read_text(), re.DOTALL)
    assert found
    return found


def words(line):
    """Without the lines of rules, which move."""
    return " ".join(re.sub(r"\.dl:\d+", ".dl", line).split())


@pytest.mark.parametrize(
    "name",
    [
        "tutorial.md",
        "c.md",
        "../README.md",
        "kernel-tutorial.md",
        "questions.md",
        "writing-checks.md",
        "waits.md",
        "banks.md",
        "reports.md",
        "page.md",
        "diff.md",
        "diagnostics.md",
        "ml.md",
        "profiling.md",
        "fabric.md",
        "offloading.md",
    ],
)
def test_each_command_prints_the_lines_that_are_shown(name):
    variables, output = {}, ""
    for needed in {*re.findall(r"(?m)^\$ .*(clang|mlir-opt)", (PROJECT / "docs" / name).read_text())}:
        tool(f"{needed}-22", "--version")
    for path, text in re.findall(
        r"Save this as `(.*?)`:\n\n```\w+\n(.*?)```", (PROJECT / "docs" / name).read_text(), re.DOTALL
    ):
        Path(path).parent.mkdir(exist_ok=True)
        Path(path).write_text(text)
    for session in re.split(r"(?m)^\$ ", "".join(blocks(name, "console")))[1:]:
        command, *shown = session.splitlines()
        command = re.sub(r"\$(\w+)", lambda variable: variables[variable[1]], command)
        if assignment := re.fullmatch(r"([A-Z]+)=(.*)", command):
            (variables[assignment[1]],) = shlex.split(assignment[2])
        elif command.startswith("loomlog "):
            status = int(any(line.startswith("error[") for line in shown))
            output = loomlog(command.removeprefix("loomlog "), status=status).output
        else:
            command = re.sub("^clang ", "clang-22 ", re.sub("^python ", f"{sys.executable} ", command))
            output = subprocess.run(command, shell=True, capture_output=True, text=True, check=True).stdout
        lines = map(words, output.splitlines())
        for line in shown:
            pattern = ".*".join(map(re.escape, words(line).split("...")))
            assert any(re.fullmatch(pattern, each) for each in lines), f"{command}: no {line!r} in\n{output}"


def test_the_python_examples_run():
    for example in blocks("python.md", "python"):
        exec(example, {})


def test_the_reference_is_current():
    current = "\n".join(page()) + "\n"
    assert (PROJECT / "docs/relations.md").read_text() == current, "the page itself says how to write it anew"
    assert "|  |" not in current, "a public relation has no sentence"


def test_every_code_is_explained():
    codes = set()
    for path in (path for folder in ("loomlog", "frontend", "backend") for path in (PROJECT / folder).rglob("*.py")):
        for call in (node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Call)):
            position = {"LoomlogError": 0, "_remark": 0, "Diagnostic": 1}.get(getattr(call.func, "id", None))
            if position is not None and call.args and isinstance(code := call.args[position], ast.Constant):
                codes.add(code.value)
    for path in (PROJECT / "rules").rglob("*.dl"):
        codes.update(re.findall(r'^diagnostic\("\w+", "([^"]+)"', path.read_text(), re.MULTILINE))
    rows = re.findall(r"^\| (`.*?`) \|", (PROJECT / "docs/diagnostics.md").read_text(), re.MULTILINE)
    assert len(codes) > 40
    assert codes - set(re.findall(r"`([^`]+)`", " ".join(rows))) == set()
