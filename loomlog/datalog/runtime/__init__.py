"""The data structures and loops that compiled rules rely on. This is native code: see `machine/subset.py`."""
