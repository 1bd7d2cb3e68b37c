"""Writes what one work-item computes as values in SSA form. docs/registers.md has the table and the assumptions."""
