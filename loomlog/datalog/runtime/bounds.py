"""Where an inequality divides a sorted bucket."""

from loomlog.datalog.machine.subset import native
from loomlog.datalog.runtime.indexes import Index, search
from loomlog.datalog.runtime.sorting import FLOAT, sort_key

UPPER, INCLUSIVE = 1, 2
BOUNDS = {">": 0, "<": UPPER, ">=": INCLUSIVE, "<=": UPPER | INCLUSIVE}


@native
def dividing_entry(index: Index, first: int, end: int, limit: int, bound: int) -> int:
    """The first entry within a lower bound, or the first beyond an upper one."""
    key, is_upper = sort_key(limit, index.order), bound & UPPER
    is_past = 1 if is_upper == bound >> 1 else 0
    if index.order == FLOAT:  # 0.0 equals -0.0, which sorts just before it; the test itself follows
        key, is_past = key + 2 * is_upper - 1, is_upper
    return search(index, first, end, key, is_past)
