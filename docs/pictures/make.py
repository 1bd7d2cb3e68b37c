"""Draws the pictures of the README and the docs again. Run it in the project's folder, with clang-22 and chromium."""

import io
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import DEFAULT_TERMINAL_THEME

import loomlog
from loomlog.render import render

COMPILE = """clang-22 -x hip --offload-arch=gfx942 --offload-device-only -nogpulib -nogpuinc -O3 -gline-tables-only -S
    transpose.hip -o transpose.s"""
BROWSER = """chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --user-data-dir=profile --hide-scrollbars --disable-lcd-text
    --window-size=1280,1120"""
# rich's own template loads a font from the web.
FRAME = """<svg viewBox="0 0 {terminal_width} {terminal_height}"
xmlns="http://www.w3.org/2000/svg" xml:space="preserve">
<style>.{unique_id}-matrix {{ font: {char_height}px monospace; }} {styles}</style>
<rect width="100%" height="100%" fill="white"/><defs>{lines}</defs>
<g class="{unique_id}-matrix">{matrix}</g>
</svg>
"""

folder = Path(__file__).parent.resolve()


def command(*words: str) -> None:
    subprocess.run([sys.executable, "-m", "loomlog", *words], check=True)


def draw_finding() -> None:
    (race,) = loomlog.load("transpose.s", block=[1024], arguments={2: 4096}).check()
    console = Console(record=True, width=76, file=io.StringIO())
    console.print(render(race))
    console.save_svg(str(folder / "finding.svg"), theme=DEFAULT_TERMINAL_THEME, code_format=FRAME, unique_id="finding")


def draw_page() -> None:
    command("report", "transpose.s", "--format=html", "--block=1024", "--arg=2=4096", "-o", "page.html")
    as_root = ["--no-sandbox"] * (os.geteuid() == 0)
    subprocess.run([*BROWSER.split(), *as_root, f"--screenshot={folder / 'page.webp'}", "page.html"], check=True)


command("draw", "examples/scale.mlir", "-o", str(folder / "graph.svg"))
scaled = ["--memref=0=1,2,3,4,5,6,7,8", "--memref=1=0,0,0,0,0,0,0,0", "--arg=2=2"]
command("draw", "examples/scale.mlir", "--profile", *scaled, "-o", str(folder / "profile.svg"))
with tempfile.TemporaryDirectory() as scratch:
    shutil.copytree("examples/hip", scratch, dirs_exist_ok=True)
    with chdir(scratch):
        subprocess.run(COMPILE.split(), check=True)
        draw_finding()
        draw_page()
