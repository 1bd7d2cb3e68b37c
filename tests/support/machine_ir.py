"""The registers of each instruction according to LLVM's machine IR, beside the line that it is printed as."""

import re
import subprocess
from typing import NamedTuple

from support.machine import TRIPLE
from support.needs import tool

_LAST_PASS = "amdgpu-preload-kern-arg-prolog"  # the last that adds an instruction
_INSTRUCTION = re.compile(
    r"^ +(?:(?P<results>[^;\n]*?) = )?(?:[a-z-]+ )*"
    r"(?P<opcode>(?:[SV]|DS|GLOBAL|T?BUFFER|FLAT|SCRATCH|IMAGE)_\w+|SI_CALL|SI_TCRETURN\w*)(?P<operands>.*)",
    re.MULTILINE,
)
_OPERAND = re.compile(r"(?P<implicit>implicit(?P<defines>-def)? )?(?:[a-z-]+ )*\$(?P<name>\w+)(?P<tied>\(tied)?")
_NUMBERED = re.compile(r"(?:([vsa])gpr|(ttmp))(\d+)")


class Uses(NamedTuple):
    opcode: str
    reads: set
    writes: set
    tied: set  # results whose old value is an input too


def _registers(name):
    if numbered := _NUMBERED.findall(name):
        return {f"{file or other}{number}" for file, other, number in numbered}
    name = name.replace("flat_scr", "flat_scratch")
    if name in ("vcc", "exec", "flat_scratch"):
        return {f"{name}_lo", f"{name}_hi"}
    return {name} if re.fullmatch(r"(vcc|exec|flat_scratch)_(lo|hi)|m0|scc", name) else set()


def _uses(found):
    uses = Uses(found["opcode"], set(), set(), set())
    for operand in _OPERAND.finditer(found["results"] or ""):
        uses.writes.update(_registers(operand["name"]))
    for operand in _OPERAND.finditer(re.split(" :: |, debug-location|<regmask", found["operands"])[0]):
        only_records_liveness = _NUMBERED.match(operand["name"]) or uses.opcode.startswith("S_MOV_B")
        if not (operand["implicit"] and only_records_liveness):
            chosen = uses.writes if operand["defines"] else uses.tied if operand["tied"] else uses.reads
            chosen.update(_registers(operand["name"]))
    return uses


def compiled(text, target, *flags):
    """The assembly, and the `Uses` of its instructions but for inline assembly. None if LLVM refuses the text."""
    tool("llc-22", "--version")
    command = ["llc-22", f"-mtriple={TRIPLE}", f"-mcpu={target}", f"-print-after={_LAST_PASS}", *flags]
    text = re.sub(r'"target-(cpu|features)"="[^"]*"', '"retargeted"', text)
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    return None if done.returncode else (done.stdout, list(map(_uses, _INSTRUCTION.finditer(done.stderr))))
