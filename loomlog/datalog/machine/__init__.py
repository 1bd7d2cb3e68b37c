"""From plans, and from the Python of `runtime`, to machine code in memory."""
