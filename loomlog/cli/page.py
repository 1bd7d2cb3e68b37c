"""`report --format html`."""

from collections.abc import Sequence

from loomlog.batch import find_items, run
from loomlog.cli.measuring import Measure, gathered
from loomlog.diagnostics import Diagnostic
from loomlog.files import shown_name, write_output
from loomlog.reports.data import Report
from loomlog.reports.page import document, gather, require_fit


def write_page(files: Sequence[str], output: str, measure: Measure) -> Report:
    """If every file is refused, there is no page, and an earlier one stays."""
    items = find_items(files, measure.settings.target)
    require_fit(items)
    outcomes = run(gather, items, measure.settings, measure.jobs, measure.scheduler, reuse=measure.reuse)
    measured = (each if isinstance(each, Diagnostic) else each.measured for each in outcomes)
    report = gathered(files, zip((shown_name(item.path) for item in items), measured, strict=True))
    if report["kernels"] or "errors" not in report:
        details = (own for each in outcomes if not isinstance(each, Diagnostic) for own in each.details)
        write_output(output, document(report, details).encode())
    return report
