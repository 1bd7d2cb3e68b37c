"""Follows the `RUN` lines of PolyArch/loom's tests, with loomlog's commands in place of its tools."""

import json
import re
import shlex
from pathlib import Path

from click.testing import CliRunner

from loomlog.cli import commands
from support.needs import tool

_DEFINED_KEYS = {
    *("status", "final_outputs", "final_stream_outputs", "final_memory_state"),
    *("operation_fire_counts", "event_count"),
}
_DIRECTIVE = r"// ({})(-[A-Z]+)?: *(.*)"


def loomlog(*arguments, given=None, environment=None):
    result = CliRunner().invoke(commands, [*map(str, arguments)], input=given, env=environment, catch_exceptions=False)
    assert result.exit_code in (0, 1), result.output
    return result


def run_lines(path):
    return re.findall(r"^// RUN: (.*)", re.sub(r"\\\n// RUN:", "", path.read_text()), re.MULTILINE)


def _unsigned(text):
    """Integers are compared modulo their width."""
    return re.sub(
        r'"(i(\d+)|index):(-\d+)"', lambda found: f'"{found[1]}:{int(found[3]) % 2 ** int(found[2] or 32)}"', text
    )


class Session:
    """One test file. `unchecked` names the graphs that are run although they are not finalized."""

    def __init__(self, path, folder, stale=(), unchecked=()):
        self._path, self._folder, self._stale, self._unchecked = path, folder, stale, unchecked
        self._kinds = {}  # what each file that was written holds
        self.judged = 0

    def run(self, line):
        if "--emit-bytecode" in line or any(f"--check-prefix={prefix} " in line for prefix in self._stale):
            return
        line = line.replace("%s", str(self._path)).replace("%t", str(self._folder / "t")).replace("2>&1", "")
        text = kind = None
        for stage in line.split("|"):
            words, environment = shlex.split(stage), {}
            if words[0] == "env":
                environment, words = dict([words[1].split("=")]), words[2:]
            fails = words[0] == "not"
            name, *arguments = words[fails:]
            if "<" in arguments:
                source = arguments.pop()
                text, kind, arguments = Path(source).read_text(), self._kinds[source], arguments[:-1]
            if name == "FileCheck":
                self._match(arguments, text, kind)
            elif name == "split-file":
                self._split(Path(arguments[1]))
            elif name != "rm":
                text, kind = self._tool(name, arguments, text, environment, fails)

    def _split(self, folder):
        folder.mkdir()
        _, *parts = re.split(r"^//--- (.*)\n", self._path.read_text(), flags=re.MULTILINE)
        for name, text in zip(parts[::2], parts[1::2], strict=True):
            (folder / name).write_text(text)

    def _tool(self, name, arguments, given, environment, fails):
        output = None
        for flag in {"-o", "--output"} & {*arguments}:
            output = arguments.pop(arguments.index(flag) + 1)
            arguments.remove(flag)
        expects_errors = "-verify-diagnostics" in arguments
        ignored = ("--loom-", "--mlir-disable", "--mlir-print-ir", "-verify-")
        arguments = [re.sub("^-split", "--split", word) for word in arguments if not word.startswith(ignored)]
        command = {"loom": ["fmt"], "loom-raise-opt": ["lower"], "loom-dfg-sim": ["run", "--format", "json"]}[name]
        command += ["-"] * (given is not None) + ["--skip-check"] * any(word in self._unchecked for word in arguments)
        result = loomlog(*command, *arguments, given=given, environment=environment)
        self.judged += 1
        if expects_errors:
            return self._compare_errors(result), None
        if fails:
            assert result.exit_code == 1
            assert command[0] == "run" or not result.stdout, "a refusal leaves nothing half lowered"
            return re.sub(r"error\[[\w-]+\]", "error", result.stderr), "error"
        text = result.stdout
        if command[0] == "run":
            assert "not-finalized" not in result.stderr, result.stderr
            report = {key: value for key, value in json.loads(text).items() if key in _DEFINED_KEYS}
            assert result.exit_code == (report["status"] != "pass")
            text = _unsigned(json.dumps(report, indent=2, sort_keys=True))
        else:
            assert result.exit_code == 0, result.stderr
        if command[0] == "lower":
            assert not re.search(r"scf\.|memref\.(load|store)|llvm\.(load|store)|spatial", text)
            checked = loomlog("check", "--as-written", "--split-input-file", "-", given=text)
            assert checked.exit_code == 0, checked.stderr
        if output:
            Path(output).write_text(text)
            self._kinds[output] = command[0]
        return text, command[0]

    def _compare_errors(self, result):
        found = re.findall(r"^error\S*: (.*)\n *--> .*:(\d+):\d+$", result.stderr, re.MULTILINE)
        messages = {int(line): message for message, line in found}
        expected = [
            (number + int(directive[1] or 0), directive[2])
            for number, line in enumerate(self._path.read_text().splitlines(), 1)
            if (directive := re.search(r"expected-error *(?:@([+-]\d+))? *\{\{(.*)\}\}", line))
        ]
        assert expected
        assert [(line, fragment) for line, fragment in expected if fragment not in messages.get(line, "")] == []
        assert sorted(messages) == sorted({line for line, _ in expected})
        assert result.exit_code == 1

    def _match(self, arguments, text, kind):
        if kind == "lower":  # the shape of lowered code is loomlog's own
            return
        named = [word.partition("=")[2] for word in arguments if word.startswith("--check-prefix")]
        prefixes = "|".join(named[0].split(",")) if named else "CHECK"
        directives = [found[1:] for found in re.findall(_DIRECTIVE.format(prefixes), self._path.read_text())]
        if kind == "error":  # from the first label on, they describe a dump of the unchanged input
            directives = directives[: [*(suffix for suffix, _ in directives), "-LABEL"].index("-LABEL")]
        if kind == "run":
            directives = [*_defined_only(directives)]
        patterns = self._folder / "patterns"
        patterns.write_text("".join(f"CHECK{suffix}: {pattern}\n" for suffix, pattern in directives))
        tool("FileCheck-22", patterns, given=text.encode())
        self.judged += 1


def _defined_only(directives):
    """Without the keys that the dialect does not define, and without the wording of run-time errors."""
    follows_kept = True
    for suffix, pattern in directives:
        key = re.match(r'"(\w+)":', pattern)
        is_kept = key[1] in _DEFINED_KEYS if key else bool(re.fullmatch(r'[][,]+|"[^ ]+"(,|:.*)?', pattern))
        if is_kept:
            yield ("" if suffix == "-NEXT" and not follows_kept else suffix), _unsigned(pattern)
        follows_kept = is_kept
