"""A source file, and entries of a Triton cache whose missing waits are on its lines."""

import base64
import hashlib
import shutil
from pathlib import Path

STATEMENTS = ("x = load(a)", "y = load(b)", "z = load(c)")


def compile_variants(*variants, above=0, name="k"):
    """Each variant lists the statements that lack a wait. Registers, lines and folders differ with all of this."""
    Path("src").mkdir(exist_ok=True)
    Path("src/k.py").write_text("import x\n" * above + "".join(f"{each}\n" for each in STATEMENTS))
    shutil.rmtree("cache", ignore_errors=True)
    for number, faulty in enumerate(variants):
        lines = ['.amdgcn_target "amdgcn-amd-amdhsa--gfx942"', f'.file 1 "{Path("src").absolute()}" "k.py"', f"{name}:"]
        lines += ["s_nop 0"] * (above + number)
        for register, letter in enumerate(faulty, 2 + above + number):
            lines += [f".loc 1 {above + 1 + 'xyz'.index(letter)} 1", f"ds_read_b32 v{register}, v0"]
            lines += [f"v_mov_b32 v1, v{register}", "s_waitcnt lgkmcnt(0)"]
        text = "\n".join([*lines, "s_endpgm\n"])
        folder = Path("cache", base64.b32encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("="))
        folder.mkdir(parents=True)
        (folder / "k.amdgcn").write_text(text)
