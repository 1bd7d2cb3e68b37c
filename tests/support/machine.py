"""What the rules say about each instruction, and what LLVM's tools say."""

import json
import re
import subprocess
from collections import defaultdict
from functools import cache
from typing import NamedTuple

import yaml
from click.testing import CliRunner

from loomlog.backend.analysis import BUNDLED
from loomlog.cli import commands
from loomlog.datalog.engine import Engine
from loomlog.datalog.parser import parse as parse_rules
from loomlog.diagnostics import Source
from loomlog.files import read_source
from loomlog.frontend.assembly import parse
from support.driver import RULES
from support.needs import tool

TRIPLE = "amdgcn-amd-amdhsa"
_ASKED = ("transfers", "effect_bytes", "effect_space", "instruction_class", "is_external", "next_wait", "listed_under")


class Said(NamedTuple):
    text: str
    opcode: str
    kind: str  # its class
    moves: dict  # the bytes of a "read" and of a "write", or None if they are unknown
    spaces: dict
    is_external: bool
    wait: str | None
    depth: int | None


@cache
def _engine():
    program = parse_rules(read_source(BUNDLED / "machine/all.dl"))
    return Engine(program, _ASKED, optimize=False), program.named_by("input")


def instructions(text, target=None):
    engine, inputs = _engine()
    observed = parse(Source("test.s", text), target).observe(inputs)
    tables = RULES.entry("machine/all").tables
    said = defaultdict(lambda: defaultdict(list))
    for name, rows in engine.run({name: observed.rows[name] for name in inputs} | tables).items():
        for op, *rest in rows:
            said[op][name].append(rest)
    found = []
    for op, opcode in observed.rows["opcode"]:
        ((kind,),) = said[op]["instruction_class"]
        moves = {each: dict(said[op]["effect_bytes"]).get(each) for (each,) in said[op]["transfers"]}
        wait = next((observed.nodes[each].span.text for (each,) in said[op]["next_wait"]), None)
        depth = next((int(key) for _, view, key in said[op]["listed_under"] if view == "by_loop_depth"), None)
        spaces, is_external = dict(said[op]["effect_space"]), bool(said[op]["is_external"])
        found.append(Said(observed.nodes[op].span.text, opcode, kind, moves, spaces, is_external, wait, depth))
    return found


def loomlog(*arguments, status=0, given=None):
    result = CliRunner().invoke(commands, list(map(str, arguments)), input=given, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def report(*arguments, **options):
    return json.loads(loomlog("report", "--format", "json", *arguments, **options).stdout)["kernels"]


def without_places(machine):
    """The figures, without the lines of assembly that they are about."""
    placed = {
        "accesses": [{**each, "line": 0} for each in machine["accesses"]],
        "loops": [{**each, "line": 0, "last_line": 0} for each in machine["loops"]],
        "peak": {**machine.get("peak", {}), "line": 0},
        "findings": {(each["code"], each.get("source")) for each in machine["findings"]},
    }
    return machine | placed


def llc(text, target, *flags):
    return tool("llc-22", "-O3", f"-mtriple={TRIPLE}", f"-mcpu={target}", "-o", "-", *flags, given=text.encode())


def disassembled(words, target):
    """One line for each sequence of 32-bit words that is an instruction."""
    tool("llvm-mc-22", "--version")
    given = "\n".join(str(list(b"".join(word.to_bytes(4, "little") for word in each))) for each in words)
    command = ["llvm-mc-22", f"-triple={TRIPLE}", f"-mcpu={target}", "-disassemble", "--no-warn"]
    done = subprocess.run(command, input=given, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    return [line.strip() for line in done.stdout.splitlines() if "nvalid" not in line]


def analyzer_kinds(lines, target):
    """For each line, which of "read" and "write" llvm-mca says that it may do."""
    flags = [f"-mtriple={TRIPLE}", f"-mcpu={target}", "-instruction-tables", "-resource-pressure=0", "--json"]
    (region,) = json.loads(tool("llvm-mca-22", *flags, given="\n".join(lines).encode()))["CodeRegions"]
    kinds = {"read": "mayLoad", "write": "mayStore"}
    return [{kind for kind in kinds if row[kinds[kind]]} for row in region["InstructionInfoView"]["InstructionList"]]


def machine_ir_accesses(text, target):
    """The opcode of each instruction with memory operands, and the bytes that those read and write."""
    accesses = []
    for line in llc(text, target, "-stop-after=branch-relaxation").decode().splitlines():
        head, _, operands = line.partition(" :: (")
        opcode = re.search(r"\b[A-Z][A-Z0-9]*_\w+|BUNDLE", head)
        if operands and opcode[0] != "BUNDLE":
            moves = {}
            for verbs, size in re.findall(r"(load store|load|store)\b[^,]*? (\([<sp][^)]*\)|unknown-size)", operands):
                for kind in ({"load": "read", "store": "write"}[verb] for verb in verbs.split()):
                    moves[kind] = None if size == "unknown-size" else moves.get(kind, 0) + _bytes(size)
            accesses.append((opcode[0], moves))
    return accesses


def _bytes(type):
    lanes, kind, number = re.match(r"\(<?(?:(\d+) x )?([sp])(\d+)", type).groups()
    bits = int(number) if kind == "s" else {"3": 32, "5": 32, "8": 128}.get(number, 64)
    return (int(lanes or 1) * bits + 7) // 8


def note(path):
    """The metadata of each kernel of a code object, by name."""
    printed = tool("llvm-readelf-22", "--notes", str(path)).decode()
    document = yaml.safe_load(printed[printed.index("---") : printed.rindex("...")])
    return {kernel[".name"]: kernel for kernel in document["amdhsa.kernels"]}
