"""Helpers and oracles for the tests."""
