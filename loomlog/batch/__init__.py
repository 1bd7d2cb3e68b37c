"""Runs one job over many files: in this process, in several, or on a Dask cluster."""

from loomlog.batch.items import Item, find_items
from loomlog.batch.runner import run

__all__ = ["Item", "find_items", "run"]
