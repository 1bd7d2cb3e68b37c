"""Each command on a small input with a warm cache, beside another installation of loomlog."""

import argparse
import shlex
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from common import LOOMLOG, medians, print_machine, print_table

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
COMMANDS = [
    "build smooth.mlir -o out",
    "build accumulate.ll -o out",
    "lower smooth.mlir",
    "run smooth.mlir --memref 0=3,6,9,0 --memref 1=0,0",
    "check smooth.mlir",
    "report accumulate.ll",
    "query smooth.mlir 'access(Op, Kind, %samples)'",
    "opt accumulate.ll",
    "datalog paths.dl -D-",
    "--help",
]


def main(folder: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path, help="the other installation's `python`")
    peer = [parser.parse_args().peer.absolute(), *LOOMLOG[1:]]
    print_machine()
    for name in ("smooth.mlir", "accumulate.ll", "paths.dl"):
        (folder / name).symlink_to(EXAMPLES / name)

    def row(line: str) -> list[str]:
        run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
        own, other = medians(*(partial(run, [*each, *shlex.split(line)]) for each in (LOOMLOG, peer)), rounds=5)
        return [f"`{line}`", f"{own * 1e3:.0f}", f"{other * 1e3:.0f}", f"{own / other:.2f}"]

    print_table(["command", "ms", "the peer's", "ratio"], map(row, COMMANDS))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
