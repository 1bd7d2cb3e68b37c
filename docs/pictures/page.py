"""Takes the screenshot of docs/page.md again. It needs clang-22 and chromium."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

COMPILE = """clang-22 -x hip --offload-arch=gfx942 --offload-device-only -nogpulib -nogpuinc -O3 -gline-tables-only -S
    transpose.hip -o transpose.s"""
BROWSER = """chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --user-data-dir=profile --hide-scrollbars --disable-lcd-text
    --window-size=1280,1120"""

folder = Path(__file__).parent.resolve()
with tempfile.TemporaryDirectory() as scratch:
    shutil.copy(folder / "transpose.hip", scratch)
    report = [sys.executable, "-m", "loomlog", "report", "transpose.s", "--format=html", "--arg=2=1024", "-o", "p.html"]
    browse = [
        *BROWSER.split(),
        *["--no-sandbox"] * (os.geteuid() == 0),
        f"--screenshot={folder / 'page.webp'}",
        "p.html",
    ]
    for command in (COMPILE.split(), report, browse):
        subprocess.run(command, cwd=scratch, check=True)
