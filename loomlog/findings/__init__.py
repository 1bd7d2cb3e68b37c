"""Findings as plain data: to print for other programs, to compare between two runs, and to accept in a baseline."""

from loomlog.findings.matching import unmatched
from loomlog.findings.records import Finding, FindingRecord, record_of

__all__ = ["Finding", "FindingRecord", "record_of", "unmatched"]
