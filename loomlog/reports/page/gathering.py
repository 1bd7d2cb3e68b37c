"""All that the page shows of one item, bar its source, which a worker may have no disk to find."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from loomlog.batch import Item
from loomlog.diagnostics import LoomlogError
from loomlog.frontend.assembly.listing import Listing
from loomlog.frontend.launch import Launched
from loomlog.frontend.subject import Subject
from loomlog.inputs import Input, Level, Settings
from loomlog.questions.checks import Checks
from loomlog.reports.data import Report
from loomlog.reports.measure import Measured, measure_item, saved_report
from loomlog.reports.page.code import Code, code_of
from loomlog.reports.page.findings import Finding, findings_of

MOST_ITEMS, MOST_MEGABYTES, MOST_INSTRUCTIONS = 200, 32, 100_000
_ADVICE = "`--format text` and `--format json` have no such limit"


class Details(NamedTuple):
    code: Code | None  # none without a machine level
    findings: list[Finding]


class Gathered(NamedTuple):
    """The `details` of each kernel are none if it is from a saved report."""

    measured: list[Measured] | Report
    details: Sequence[Details | None]


def require_fit(items: Sequence[Item]) -> None:
    def size(item: Item) -> int:
        if isinstance(data := item.contents.get(item.path), bytes):
            return len(data)
        return os.path.getsize(item.path) if os.path.isfile(item.path) else 0  # noqa: PTH113, PTH202

    advice = f"name fewer files, or choose a library's code with `--target`; {_ADVICE}"
    if len(items) > MOST_ITEMS:
        message = f"a page takes at most {MOST_ITEMS} files or code objects, and there are {len(items):,}"
        raise LoomlogError("limit", message, help=advice)
    if (megabytes := sum(map(size, items)) / 1e6) > MOST_MEGABYTES:
        message = f"a page takes at most {MOST_MEGABYTES} MB of input, and there are {megabytes:,.1f} MB"
        raise LoomlogError("limit", message, help=advice)


@dataclass(frozen=True)
class _ReadOnce(Item):
    """The figures, the checks and the listing share its inputs, and so what those have parsed and compiled."""

    inputs: dict[bool, Input] = field(default_factory=dict)

    def input(self, settings: Settings, level: Level | None = None) -> Input:
        if (is_ir := level == "ir" and self.ir_path is not None) not in self.inputs:
            self.inputs[is_ir] = super().input(settings, level)
        return self.inputs[is_ir]


def gather(item: Item, settings: Settings) -> Gathered:
    if saved := saved_report(item):
        return Gathered(saved, [None] * len(saved["kernels"]))
    item = _ReadOnce(**vars(item))
    subjects = [(given.name, _machine_code(given)) for given in item.input(settings).split()]
    measured = measure_item(item, settings, is_whole=False)
    assert isinstance(measured, list)
    diagnostics = Checks(remarks=True).of_item(item, settings)
    codes: dict[tuple[str, str], list[Code]] = {}
    for file, subject in subjects:
        for code in code_of(subject, settings.rules) if subject else ():
            codes.setdefault((file, code.name), []).append(code)
    details = []
    for kernel in (each.figures for each in measured):
        own = codes[kernel["file"], kernel["name"]].pop(0) if "machine" in kernel else None
        details.append(Details(own, findings_of(kernel["name"], own, diagnostics)))
    return Gathered(measured, details)


def _machine_code(given: Input) -> Subject | None:
    """If it does not compile, the report has a note on why."""
    try:
        subject = given.subject("machine")
    except LoomlogError as error:
        if given.language == "asm" or not error.is_about_input:
            raise
        return None
    listing = subject.subject if isinstance(subject, Launched) else subject
    assert isinstance(listing, Listing)
    count = sum(len(block.instructions) for function in listing.functions for block in function.blocks)
    if count > MOST_INSTRUCTIONS:
        message = f"{given.name} has {count:,} instructions, and a page takes at most {MOST_INSTRUCTIONS:,} of one file"
        raise LoomlogError("limit", message, help=_ADVICE)
    return subject
