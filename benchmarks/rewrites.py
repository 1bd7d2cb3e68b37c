"""The machine code of each kernel that `opt` changes, beside LLVM's O3; and the time of `opt` beside `llc`."""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from common import LOOMLOG, output_of, print_machine, print_table, seconds

from loomlog.backend.analysis import Rules
from loomlog.diagnostics import LoomlogError
from loomlog.inputs import Input, Settings
from loomlog.reports.measure import measure

METRICS = ("stores", "loads", "in loops", "instructions", "branches", "code_bytes", "vgprs", "sgprs")
RUNS = 21
_ACCESS = re.compile(
    r"^  (?:(%\S+) = )?(?:tail )?call (.+?) @llvm\.amdgcn\.raw\.ptr\.buffer\.(?:load|store)\.[vif]\w+"
    r"\((?:(.+), )?(ptr addrspace\(8\) \S+), (i32 \S+), (i32 \S+), i32 0\).*",
    re.MULTILINE,
)


def with_fat_pointers(text: str) -> str:
    """Every raw access without aux bits, whether or not that is sound. llc aborts if debug information stays."""

    def converted(access: re.Match[str]) -> str:
        result, type, stored, descriptor, voffset, soffset = access.groups()
        name, fat = f"%fat{access.start()}", "ptr addrspace(7)"
        return (
            f"{name}.0 = addrspacecast {descriptor} to {fat}\n"
            f"{name}.1 = getelementptr i8, {fat} {name}.0, {voffset}\n"
            f"{name} = getelementptr i8, {fat} {name}.1, {soffset}\n"
        ) + (f"store {stored}, {fat} {name}, align 4" if stored else f"{result} = load {type}, {fat} {name}, align 4")

    return output_of(["opt-22", "-S", "--strip-debug"], _ACCESS.sub(converted, text).encode()).decode()


def by_llvm(text: str, target: str, rules: Rules) -> Input:
    optimized = output_of(["opt-22", "-O3", f"-mcpu={target}"], text.encode())
    return Input("peer.s", Settings(rules), output_of(["llc-22", "-O3", f"-mcpu={target}"], optimized))


def figures(given: Input) -> dict[str, list[int]]:
    found = {}
    for kernel in measure(given):
        machine = dict(kernel["machine"])
        depths = kernel["machine"].get("by_loop_depth", {})
        machine["in loops"] = sum(each["memory_instructions"] for depth, each in depths.items() if depth != "0")
        found[kernel["name"]] = [machine[metric] for metric in METRICS]
    return found


def changed_kernels(path: Path, rules: Rules) -> Iterator[list[object]]:
    before = None
    for noalias in (False, True):
        given = Input(str(path), Settings(rules, noalias))
        given.llvm.rewritten_text()
        done = [remark.message for remark in given.llvm.remarks if not remark.code.startswith("kept")]
        optimized = Input(str(path), Settings(rules, noalias, optimize=True, fp_contract="on"))  # as the peers
        ours = figures(optimized)
        done += [remark.message for remark in optimized.remarks if not remark.code.startswith("kept")]
        if done and done != before:
            text = re.sub(r" optnone\b", "", str(given.llvm.subject().module))
            plain, fat = (figures(by_llvm(each, given.target, rules)) for each in (text, with_fat_pointers(text)))
            for name in (name for name in ours if ours[name] != plain[name] or len(ours) == 1):
                label = path.stem + f" `{name}`" * (len(ours) > 1) + ", noalias" * noalias
                yield [
                    label,
                    *(" / ".join(map(str, each)) for each in zip(plain[name], fat[name], ours[name], strict=True)),
                ]
        before = done


def times(path: Path, rules: Rules) -> list[object]:
    given = Input(str(path), Settings(rules))
    readable, target = str(given.llvm.subject().module).encode(), given.target
    jobs = [
        lambda: output_of(["llc-22", "-O3", f"-mcpu={target}"], readable),
        lambda: Input(str(path), Settings(rules)).llvm.rewritten_text(),
        lambda: output_of([*LOOMLOG, "opt", "--no-remarks", "--target", target, path]),
    ]
    llc, inside, whole = map(median, zip(*([seconds(job) for job in jobs] for _ in range(RUNS)), strict=True))
    return [path.stem, f"{llc:.2f}", f"{inside:.2f} ({inside / llc:.2f})", f"{whole:.2f} ({whole / llc:.2f})"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="LLVM IR")
    rules, rows, taken = Rules(), [], []
    for path in parser.parse_args().files:
        try:
            rows += changed_kernels(path, rules)
            taken.append(path)
        except LoomlogError as error:
            print(error, file=sys.stderr)
    print_machine()
    print_table(["O3 / O3 in address space 7 / loomlog", *METRICS], rows)
    largest = max(taken, key=lambda path: path.stat().st_size)
    print_table(
        ["Seconds (ratio)", "`llc -O3`", "`opt`, in a running process", "`opt`, whole process"], [times(largest, rules)]
    )


if __name__ == "__main__":
    main()
