"""What a baseline does to one run of `check`."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from loomlog.diagnostics import counted
from loomlog.findings import Finding, FindingRecord
from loomlog.findings.baseline import compared, renewed
from loomlog.findings.baseline_file import read_baseline, read_before_rewriting, write_baseline
from loomlog.questions.codes import is_refusal


class Accepted(NamedTuple):
    remaining: list[Finding]
    summary: str


class Baseline:
    """The file is read at once, so that a fault in it is told before the work. No refusal is ever accepted."""

    def __init__(self, path: str, is_written: bool, is_sought: Callable[[str], bool]) -> None:
        """An entry is neither missed nor dropped unless its code `is_sought` in this run."""
        self._path, self._is_written, self._is_sought = path, is_written, is_sought
        self._entries = read_before_rewriting(path) if is_written else read_baseline(path)

    def accept(self, findings: Sequence[Finding], is_complete: bool) -> Accepted:
        """The run `is_complete` if no input was refused."""

        def stays(entry: FindingRecord) -> bool:
            return not (is_complete and self._is_sought(entry["code"]))

        acceptable = [each for each in findings if not is_refusal(each.diagnostic)]
        if self._is_written:
            write_baseline(self._path, entries := renewed(self._entries, acceptable, stays))
            kept = len({*map(id, entries)} & {*map(id, self._entries)})
            summary = f"wrote {_entries(len(entries))} to {self._path}, for {counted(len(acceptable), 'finding')}"
            summary += f": {len(entries) - kept:,} added, {len(self._entries) - kept:,} removed"
            summary += "" if is_complete else "; none is removed while an input is refused"
            return Accepted([each for each in findings if is_refusal(each.diagnostic)], summary)
        new, accepted, unused = compared(self._entries, acceptable)
        summary = f"{counted(accepted, 'finding')} accepted by {self._path}"
        if gone := sum(not stays(entry) for entry in unused):
            summary += f"; {_entries(gone)} of it no longer {'occurs' if gone == 1 else 'occur'}"
        shown = {*map(id, new)}
        return Accepted([each for each in findings if id(each) in shown or is_refusal(each.diagnostic)], summary)


def _entries(count: int) -> str:
    return "1 entry" if count == 1 else f"{count:,} entries"
