"""Fires a flat graph's ops by the dialect's tables, in a random order."""
