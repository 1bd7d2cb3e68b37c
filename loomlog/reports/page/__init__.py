"""A report as one HTML file. `gather` is a job for each item, and `document` puts the results together."""

from loomlog.reports.page.document import document
from loomlog.reports.page.gathering import Gathered, gather, require_fit

__all__ = ["Gathered", "document", "gather", "require_fit"]
