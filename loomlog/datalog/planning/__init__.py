"""From checked rules to nested loops, in the order in which they run."""
