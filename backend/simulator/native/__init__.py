"""The firing loop as machine code, for long runs."""
