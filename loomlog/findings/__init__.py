"""Findings as plain data: to print for other programs, to compare between two runs, and to accept in a baseline."""

from loomlog.findings.matching import unmatched
from loomlog.findings.records import Finding, FindingRecord, lasting_record, record_of

__all__ = ["Finding", "FindingRecord", "lasting_record", "record_of", "unmatched"]
