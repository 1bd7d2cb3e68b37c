"""`check` of Triton cache entries beside `llc-22 -O3` on their IR, and the race checks as a kernel grows."""

import argparse
import os
import re
import statistics
import subprocess
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from common import LOOMLOG, medians, print_machine, print_table

from loomlog.inputs import Input, Settings
from loomlog.questions.checks import Checks

WAYS: dict[str, Callable[[Path], Sequence[str | Path]]] = {
    "the `.amdgcn`": lambda assembly: [assembly],
    "the `.amdgcn`, with `--remarks`": lambda assembly: [assembly, "--remarks"],
    "the `.hsaco`": lambda assembly: [assembly.with_suffix(".hsaco")],
    "the folder, with its IR": lambda assembly: [assembly.parent],
}
HEAD = '.amdgcn_target "amdgcn-amd-amdhsa--gfx942"\nk:\nv_lshlrev_b32 v1, 2, v0\nv_xor_b32 v2, 0x100, v1\n'
STORE, LOAD = "ds_write_b32 v1, v0 offset:{at}\n", "ds_read_b32 v3, v2 offset:{at}\n"
SYNC = "s_waitcnt lgkmcnt(0)\ns_barrier\n"
SHAPES = {
    "a row of barriers": STORE + SYNC + LOAD + SYNC,
    "a row of loops": ".L{n}:\n" + STORE + SYNC + LOAD + SYNC + "s_cmp_eq_u32 s{s}, 0\ns_cbranch_scc1 .L{n}\n",
    "stores between two barriers": STORE,
    "a race at every barrier": STORE + LOAD + SYNC,
}


def run(*words: str | Path) -> tuple[int, int]:
    """Its status, and its peak memory in MB."""
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    return status, usage.ru_maxrss // 1024


def measured(assembly: Path) -> list[tuple[float, float, int]] | None:
    """For each way, its seconds, its ratio to `llc-22` and its memory. Nothing if that cannot compile the IR."""
    target = re.findall(r"gfx\w+", assembly.read_text())[0]
    ir = assembly.with_suffix(".llir")
    llc = partial(run, "llc-22", "-O3", "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={target}", ir, "-o", "-")
    if llc()[0]:
        return None
    checks = [partial(run, *LOOMLOG, "check", *way(assembly)) for way in WAYS.values()]
    peer, *ours = medians(llc, *checks, rounds=3)
    return [(time, time / peer, check()[1]) for time, check in zip(ours, checks, strict=True)]


def beside_llc(folder: Path) -> Iterator[Sequence[object]]:
    entries = [found for assembly in sorted(folder.glob("*/*.amdgcn")) if (found := measured(assembly))]
    for name, cells in zip(WAYS, zip(*entries, strict=True), strict=True):
        times, ratios, sizes = zip(*cells, strict=True)
        time, ratio = map(statistics.geometric_mean, (times, ratios))
        yield name, len(entries), f"{time:.2f}", f"{ratio:.1f}", f"{min(ratios):.1f} to {max(ratios):.1f}", max(sizes)


def growth(name: str, piece: str) -> Sequence[object]:
    def check(copies: int) -> object:
        text = HEAD + "".join(piece.format(n=n, s=n % 100, at=1024 * (n % 64)) for n in range(copies)) + "s_endpgm\n"
        return list(Checks().of(Input("k.s", Settings(block=(256, 1, 1)), text.encode())))

    small, large = medians(partial(check, 50), partial(check, 500), rounds=3)
    return name, f"{small * 1000:.0f}", f"{large * 1000:.0f}", f"{large / small:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a Triton cache: folders with an .amdgcn, a .llir and a .hsaco")
    folder = parser.parse_args().folder
    print_machine()
    print_table(["`check` of", "entries", "s", "times `llc-22`'s", "range", "most MB"], beside_llc(folder))
    print_table(["50 and 500 copies of", "ms", "to", "ratio"], (growth(*each) for each in SHAPES.items()))


if __name__ == "__main__":
    main()
