"""The initiation interval of each loop in a run, and what sets it."""
