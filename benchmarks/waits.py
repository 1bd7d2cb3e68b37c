"""The wait checks as the code grows."""

import argparse
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from common import medians, print_machine, print_table

from loomlog.inputs import Input, Settings
from loomlog.questions.checks import Checks

_INSTRUCTION = re.compile(rb"^\t?[a-z]+_", re.MULTILINE)
HEAD = '.amdgcn_target "amdgcn-amd-amdhsa--gfx942"\nk:\n'


def repeated(assembly: str, times: int) -> str:
    """One kernel, in which each copy of the code goes on to the next."""
    code = "\n".join(re.findall(r"^(?:\t[a-z]|\.LBB).*", assembly, re.MULTILINE))
    copies = (
        code.replace(".LBB", f".L{n}_").replace("s_endpgm", f"s_waitcnt 0\ns_branch .Lend{n}") for n in range(times)
    )
    target = re.findall(r"gfx\w+", assembly)[0]
    return (
        HEAD.replace("gfx942", target) + "".join(f"{each}\n.Lend{n}:\n" for n, each in enumerate(copies)) + "s_endpgm\n"
    )


def each_of(piece: str, last: str = "") -> Callable[[int], str]:
    """In `piece`, `{n}` counts the copies, and `{v}` goes through 64 registers."""
    return lambda times: (
        HEAD + "".join(piece.format(n=n, v=1 + n % 64) for n in range(500 * times)) + last + "s_endpgm\n"
    )


LOAD, SKIP, JOIN = "global_load_dword v{v}, v0, s[0:1]\n", "s_cbranch_execz .L{n}\n", ".L{n}:\n"
SHAPES = {
    "masked loads, one wait": each_of(SKIP + LOAD + JOIN, "s_waitcnt 0\n"),
    "masked stores, no wait": each_of(SKIP + "global_store_dword v0, v{v}, s[0:1]\n" + JOIN),
    "a row of loops": each_of(JOIN + LOAD + "s_waitcnt vmcnt(0)\nv_mov_b32 v0, v{v}\ns_cbranch_scc1 .L{n}\n"),
    "every wait missing": each_of(LOAD + SKIP + "v_mov_b32 v0, v{v}\n" + JOIN),
    "every wait needless": each_of(LOAD + "s_waitcnt vmcnt(0)\n"),
}


def growth(name: str, make: Callable[[int], str]) -> Sequence[object]:
    texts = [make(times).encode() for times in (1, 10)]
    small, large = medians(*(partial(check, text) for text in texts))
    sizes = (f"{len(_INSTRUCTION.findall(text)):,}" for text in texts)
    return name, *sizes, f"{small * 1000:.0f}", f"{large * 1000:.0f}", f"{large / small:.1f}"


def check(text: bytes) -> object:
    return list(Checks(remarks=True).of(Input("k.s", Settings(), text)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("entry", type=Path, help="a folder with one kernel's .amdgcn")
    entry = parser.parse_args().entry
    print_machine()
    shapes = {"the kernel, ten times over": partial(repeated, next(entry.glob("*.amdgcn")).read_text()), **SHAPES}
    print_table(
        ["`check --remarks`", "instructions", "to", "ms", "to", "ratio"], (growth(*each) for each in shapes.items())
    )


if __name__ == "__main__":
    main()
