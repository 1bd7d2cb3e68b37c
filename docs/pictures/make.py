"""Draws the README's pictures again. Run it from the project's folder."""

import io
import subprocess
import sys
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import DEFAULT_TERMINAL_THEME

import loomlog
from loomlog.reports.views.kernel import details

# rich's own template loads a font from the web.
FRAME = """<svg viewBox="0 0 {terminal_width} {terminal_height}"
xmlns="http://www.w3.org/2000/svg" xml:space="preserve">
<style>.{unique_id}-matrix {{ font: {char_height}px monospace; }} {styles}</style>
<rect width="100%" height="100%" fill="white"/><defs>{lines}</defs>
<g class="{unique_id}-matrix">{matrix}</g>
</svg>
"""

folder = Path(__file__).parent
draw = [sys.executable, "-m", "loomlog", "draw", "examples/scale.mlir", "-o", str(folder / "graph.svg")]
subprocess.run(draw, check=True)
console = Console(record=True, width=72, file=io.StringIO())
for part in details(loomlog.load("examples/accumulate.ll").report()[0]):
    console.print(part)
console.save_svg(str(folder / "report.svg"), theme=DEFAULT_TERMINAL_THEME, code_format=FRAME, unique_id="report")
