"""Runs compiled stages on tables in memory."""
